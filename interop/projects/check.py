"""Checks that everyday projects work through haft with no set-up, needless question or noise.

Each recipe sets a project up as its user would, in a fresh home folder, and then works on it
through `haft serve`. The home folder must come out unchanged. Run this with `.ci/projects`, which
fetches the tools into the folder `$PROJECTS`.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import recipes_compiled
import recipes_node
import recipes_python
from trial import Trial
from user import Failure, User

HAFT = os.environ["HAFT"]
WAYS = {
    "namespaces": [HAFT],
    "none": [sys.executable, str(Path(__file__).with_name("no_namespaces.py")), HAFT],
}
RECIPES: dict[str, Callable[[Trial], None]] = {
    "pip": recipes_python.pip,
    "uv": recipes_python.uv,
    "poetry": recipes_python.poetry,
    "pre-commit": recipes_python.pre_commit,
    "npm": recipes_node.npm,
    "pnpm": recipes_node.pnpm,
    "yarn": recipes_node.yarn,
    "husky": recipes_node.husky,
    "vite": recipes_node.vite,
    "cargo": recipes_compiled.cargo,
    "go": recipes_compiled.go,
    "maven": recipes_compiled.maven,
    "cmake": recipes_compiled.cmake,
}
HEADER = """
| Project | Way | Questions | On the second install | Seconds | Result |
|---|---|---|---|---|---|"""


def is_in_effect(way: str, home: Path) -> bool:
    report = User(home).run(shlex.join([*WAYS[way], "doctor"]))
    is_guarded = "yes: secret and protected files are closed" in report
    if is_guarded and ("There are no user namespaces" in report) == (way == "none"):
        return True
    print(f"The way `{way}` is not in effect:\n{report}")
    return False


def check(name: str, way: str, home: Path) -> tuple[bool, str]:
    """Gives whether the project passed, and its row of the table."""
    print(f"==> {name}, {way}", flush=True)
    began = time.monotonic()
    trial = Trial(User(home), WAYS[way])
    problems = []
    try:
        RECIPES[name](trial)
    except (Failure, OSError, subprocess.SubprocessError) as error:
        problems.append(str(error))
    finally:
        trial.close()
    problems += [problem for session in trial.sessions for problem in session.problems]
    for problem in problems:
        print(problem, end="\n\n", flush=True)

    first, second, *_ = [*(str(session.questions) for session in trial.sessions), "-", "-"]
    kinds = dict.fromkeys(problem.split(":")[0] for problem in problems)
    result = f"FAILED: {'; '.join(kinds)}" if problems else "passed"
    seconds = time.monotonic() - began
    return not problems, f"| {name} | {way} | {first} | {second} | {seconds:.1f} | {result} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog=".ci/projects", description=__doc__)
    parser.add_argument("--way", choices=WAYS, help="only with namespaces, or only with none")
    parser.add_argument("--keep", action="store_true", help="leave the home folders")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(RECIPES))
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in RECIPES]:
        parser.error(f"no project is named {unknown[0]}: choose from {', '.join(RECIPES)}")

    # Not in /tmp, where the sandbox lets a command write what it could not in a real home folder.
    homes = Path(tempfile.mkdtemp(prefix="homes-", dir=os.environ["PROJECTS"]))
    results = []
    try:
        for way in [options.way] if options.way else WAYS:
            if not is_in_effect(way, homes / f"doctor-{way}"):
                results.append((False, f"| all | {way} | - | - | - | FAILED: Not in effect |"))
                continue
            for name in options.names or RECIPES:
                results.append(check(name, way, homes / f"{name}-{way}"))
    finally:
        if options.keep:
            print(f"The home folders are in {homes}.")
        else:
            # Go's modules and an overlay's work folder are not writable.
            subprocess.run(["chmod", "-R", "u+rwX", homes], check=True)
            subprocess.run(["rm", "-rf", homes], check=True)
    print(HEADER, *(row for _, row in results), sep="\n")
    return 0 if all(passed for passed, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
