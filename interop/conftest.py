import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def haft():
    return str(Path(os.environ["HAFT"]).resolve())


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A git repository, in a home folder of its own."""
    monkeypatch.setenv("HOME", str(tmp_path))
    root = tmp_path / "project"
    (root / "src").mkdir(parents=True)
    (root / "src/app.py").write_bytes(b"port = 80\r\nhost = 'a'\r\n")
    (root / "ignored.py").write_text("port = 1\n")
    (root / ".gitignore").write_text("ignored.py\n")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    return root
