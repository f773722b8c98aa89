"""Projects in Python."""

import packages
from trial import Trial
from user import TOOLS

WHEELS = TOOLS / "wheels"
PYPROJECT = """
[project]
name = "project"
version = "1.0"
requires-python = ">=3.11"
"""
TEST_ALPHA = """
import alpha

def test_alpha():
    assert alpha.NAME == "alpha"
"""
TEST_BOTH = """
import alpha, beta

def test_both():
    assert (alpha.NAME, beta.NAME) == ("alpha", "beta")
"""


def pip(trial: Trial) -> None:
    """The virtual environment is not activated, and an install needs two hosts."""
    index = trial.mirror("127.0.0.2")
    downloads = trial.mirror("127.0.0.3")
    packages.python(index, downloads, WHEELS)
    user = trial.user
    user.write("~/.config/pip/pip.conf", f"[global]\nindex-url = {index.url}/simple\n")
    user.write("requirements.txt", "alpha\npytest\n")
    user.write("test_alpha.py", TEST_ALPHA)
    user.run("python3 -m venv .venv && .venv/bin/pip install -r requirements.txt")
    user.commit(".venv", "__pycache__")

    with trial.haft(index, downloads) as haft:
        with haft.offline(index):
            haft.bash("pytest", shows="1 passed")
            haft.test(passed=1)
        haft.bash(".venv/bin/pip install beta", shows="Successfully installed beta-1.0")
        haft.bash(".venv/bin/pip freeze > requirements.txt && beta", shows="beta ran")
        haft.write("test_both.py", TEST_BOTH)
        haft.test(passed=2)
        haft.commit("requirements.txt", "test_both.py")
    with trial.haft() as haft:
        haft.bash(".venv/bin/pip install gamma && gamma", shows="gamma ran")


def uv(trial: Trial) -> None:
    index = trial.mirror()
    packages.python(index, index, WHEELS)
    user = trial.user
    user.write("~/.config/uv/uv.toml", f'[[index]]\nurl = "{index.url}/simple"\ndefault = true\n')
    user.write("pyproject.toml", PYPROJECT)
    user.write("test_alpha.py", TEST_ALPHA)
    user.run("uv add alpha && uv add --dev pytest")
    user.commit(".venv", "__pycache__")

    with trial.haft(index) as haft:
        with haft.offline(index):
            haft.test(passed=1, command="uv run pytest")
        haft.bash("uv add beta", shows=r"\+ beta==1.0")
        haft.bash("uv run beta", shows="beta ran")
        haft.write("test_both.py", TEST_BOTH)
        haft.test(passed=2)
        haft.commit("pyproject.toml", "test_both.py", "uv.lock")
    with trial.haft() as haft:
        haft.bash("uv add gamma && uv run gamma", shows="gamma ran")


def poetry(trial: Trial) -> None:
    """The virtual environment is in its default place, under ~/.cache."""
    index = trial.mirror()
    packages.python(index, index, WHEELS)
    user = trial.user
    user.write("pyproject.toml", PYPROJECT + "\n[tool.poetry]\npackage-mode = false\n")
    user.write("test_alpha.py", TEST_ALPHA)
    user.run(f"poetry source add mirror {index.url}/simple")
    user.run("poetry add alpha pytest && ls ~/.cache/pypoetry/virtualenvs/*/bin/pytest")
    user.commit("__pycache__")

    with trial.haft(index) as haft:
        with haft.offline(index):
            haft.test(passed=1, command="poetry run pytest")
        haft.bash("poetry add beta", shows="Installing beta")
        haft.bash("poetry run beta", shows="beta ran")
        haft.write("test_both.py", TEST_BOTH)
        haft.test(passed=2, command="poetry run pytest")
        haft.commit("poetry.lock", "pyproject.toml", "test_both.py")
    with trial.haft() as haft:
        haft.bash("poetry add gamma && poetry run gamma", shows="gamma ran")


PRE_COMMIT_CONFIG = """
repos:
  - repo: local
    hooks:
      - id: finished
        name: finished
        language: python
        additional_dependencies: [alpha]
        entry: python finished.py
        files: txt$
"""
HOOK = """
import sys, alpha

for name in sys.argv[1:]:
    if "FIXME" in open(name).read():
        sys.exit(f"{alpha.NAME} rejects {name}")
"""


def pre_commit(trial: Trial) -> None:
    """The hook needs a package that only its own environment has."""
    index = trial.mirror()
    packages.python(index, index, WHEELS)
    user = trial.user
    user.write("~/.config/pip/pip.conf", f"[global]\nindex-url = {index.url}/simple\n")
    # Or else a process stays behind to look for newer wheels on the internet.
    user.write("~/.config/virtualenv/virtualenv.ini", "[virtualenv]\nno_periodic_update = true\n")
    user.write(".pre-commit-config.yaml", PRE_COMMIT_CONFIG)
    user.write("finished.py", HOOK)
    user.run("pre-commit install --install-hooks")
    user.commit()

    with trial.haft() as haft, haft.offline(index):
        haft.write("notes.txt", "FIXME\n")
        haft.commit_is_rejected(shows="alpha rejects notes.txt")
        haft.edit("notes.txt", "FIXME", "Done")
        haft.commit("notes.txt", shows=r"finished\.+Passed")
