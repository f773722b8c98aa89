"""Measures what the guard costs real work, in a project that has a secret file.

Usage: python3 bench/sandbox.py [--haft PATH] [--only NAME]

Each command runs in turn bare, in the sandbox, and in the sandbox with no namespaces. The journal is
on. Needs cargo, make, a C compiler and pip, and a way to their packages.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ratios import report
from server import Server

CHECKOUT = Path(__file__).resolve().parent.parent
NO_NAMESPACES = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
MAKEFILE = r"""
libbrotli.a: $(patsubst %.c,%.o,$(wildcard c/common/*.c c/dec/*.c c/enc/*.c))
	$(AR) rcs $@ $^
CFLAGS = -O1 -Ic/include
"""
GET_BROTLI = (
    f"'{sys.executable}' -m pip -q download --no-deps --no-binary brotli brotli==1.1.0;"
    'tar -xof [Bb]rotli-*.tar.gz --strip-components=1; echo "$0" > Makefile'
)
GET_HAFT = f"git -C '{CHECKOUT}' archive HEAD | tar -x"

# What sets each up, the command, what undoes it, and the most that it may cost.
WORK = {
    "cargo build": (
        GET_HAFT,
        "cargo build --offline --quiet --package haft-shell --target-dir target",
        "rm -rf target",
        1.25,
    ),
    "make": (GET_BROTLI, "make -s -j2", "rm -f c/*/*.o libbrotli.a", 1.25),
    "grep -r": (
        GET_HAFT,
        "for i in {1..20}; do grep -rc needle . > /dev/null; done; true",
        "",
        None,
    ),
}


def sh(root: Path, script: str) -> float:
    began = time.perf_counter()
    subprocess.run(["bash", "-c", script, MAKEFILE], cwd=root, check=True)
    return time.perf_counter() - began


def measure(haft: Path, scratch: Path, name: str) -> None:
    setup, command, reset, most = WORK[name]
    (root := scratch / "project").mkdir()
    sh(root, f"set -e; {setup}; git init -q; echo API_KEY=sk-live-4f9a1c > .env")
    serve = [haft, "serve", "--root", root, "--state-dir", scratch / "state"]
    alone = ["unshare", "-Ur", "sh", "-c", NO_NAMESPACES, "sh", *serve]
    with Server(serve) as usual, Server(alone) as bare:
        ways: dict[str, Callable[[], float]] = {
            "": lambda: sh(root, command),
            "beside a secret file": lambda: usual.timed("bash", command=command, timeout=600),
            "with no namespaces": lambda: bare.timed("bash", command=command, timeout=600),
        }
        times: dict[str, list[float]] = {way: [] for way in ways}
        # The first round only warms up.
        for _ in range(6):
            for way, run in ways.items():
                sh(root, f"{reset}\nsync")
                times[way].append(run())
    medians = {way: statistics.median(each[1:]) for way, each in times.items()}
    plain = medians.pop("")
    for way, seconds in medians.items():
        print(f"{name} {way}: {seconds:.2f} s, and {plain:.2f} s bare")
        if most:
            report(f"{name} {way}, against bare", seconds / plain, "×", most=most)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    parser.add_argument("--only", choices=WORK)
    options = parser.parse_args()
    for name in [options.only] if options.only else WORK:
        with tempfile.TemporaryDirectory() as scratch:
            measure(options.haft.resolve(), Path(scratch), name)


if __name__ == "__main__":
    main()
