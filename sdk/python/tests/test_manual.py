"""Runs the examples, and the code in the manual. Each checks its own results."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parent.parent
EXAMPLES = ["own_tools.py", "filter_and_listen.py", "choose_tools.py", "own_store.py"]
PAGES = [PACKAGE / "README.md", PACKAGE.parent.parent / "docs/python.md"]


def run(program, folder, **env):
    path = os.pathsep.join(os.path.abspath(it) for it in sys.path)
    env = {**os.environ, "PYTHONPATH": path, **env}
    argv = [sys.executable, program]
    ran = subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stderr) == (0, "")


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, root):
    run(PACKAGE / "examples" / name, root)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_block_of_a_page_runs(page, root, tmp_path, serve):
    server = serve()
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    for number, block in enumerate(blocks):
        folder = tmp_path / f"block-{number}"
        folder.mkdir()
        program = tmp_path / f"block_{number}.py"
        program.write_text(block)
        run(program, folder, HAFT_URL=server.url, HAFT_TOKEN=server.token)
