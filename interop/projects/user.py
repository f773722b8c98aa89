"""A user with a fresh home folder and one project, and what they do outside haft."""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

TOOLS = Path(os.environ["PROJECTS"], "tools")


class Failure(Exception):
    """A step did not do what it should, so the recipe cannot go on."""


@functools.cache
def search_path() -> str:
    """Version managers' shims look in the home folder, so this names the toolchains themselves."""
    rust = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    node = Path(shutil.which("node") or "/usr/bin/node").resolve().parent.parent
    prefixes = [TOOLS, TOOLS / "node", TOOLS / "conda", rust, sys.base_prefix, "/usr/local", node]
    return ":".join(dict.fromkeys(f"{prefix}/bin" for prefix in [*prefixes, "/usr"]))


class User:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.project = home / "project"
        self.env = {"HOME": str(home), "PATH": search_path(), "LANG": "C.UTF-8"}
        self.project.mkdir(parents=True)
        self.write("~/.gitconfig", "[user]\nname = User\nemail = user@example.com\n")
        self.run("git init")

    def write(self, name: str, text: str) -> None:
        path = self.home / name[2:] if name.startswith("~/") else self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))

    def run(self, command: str) -> str:
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        if done.returncode != 0:
            raise Failure(f"A step outside haft failed:\n{command}\n{done.stdout}{done.stderr}")
        return done.stdout

    def commit(self, *ignored: str) -> None:
        self.write(".gitignore", "".join(f"{name}\n" for name in ignored))
        self.run("git add --all && git commit --message Start")

    def snapshot(self) -> dict[str, str]:
        """What is in the home folder, apart from the project and haft's state."""
        state = self.home / ".local/state/haft"
        found = {}
        for parent, folders, files in os.walk(self.home):
            folders[:] = [it for it in folders if Path(parent, it) not in (self.project, state)]
            for path in (Path(parent, name) for name in folders + files):
                name = f"~/{path.relative_to(self.home)}"
                if path.is_symlink():
                    found[name] = f"a link to {path.readlink()}"
                elif path.is_file():
                    found[name] = hashlib.sha256(path.read_bytes()).hexdigest()
                elif path not in state.parents:
                    found[name] = "no content"
        return found
