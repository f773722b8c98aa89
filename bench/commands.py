"""Compares a sandboxed `bash` call over MCP with bubblewrap, and measures a flood of output.

Usage: python3 bench/commands.py REPOSITORY [--haft PATH]

REPOSITORY is a large git checkout, whose index is in memory while the calls are timed.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ratios import report, slower
from server import Server

BUBBLEWRAP = "bwrap --ro-bind / / --unshare-all --die-with-parent --proc /proc --dev /dev"
RUNS = 300


def bubblewrap() -> float:
    began = time.perf_counter()
    subprocess.run([*BUBBLEWRAP.split(), "bash", "-c", "true"], check=True)
    return time.perf_counter() - began


def rested(run: Callable[[], float]) -> float:
    """Both leave work for later, which is not to slow the other."""
    time.sleep(0.02)
    return run()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path, help="the Linux source tree, committed to git")
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        with Server.haft(options.haft, options.tree, Path(scratch, "state")) as server:
            server.index()
            ways = [lambda: server.timed("bash", command="true"), bubblewrap]
            pairs = [[rested(run) for run in ways] for _ in range(RUNS)]
        ours, theirs = (statistics.median(times) * 1e3 for times in zip(*pairs, strict=True))
        print(f"true: {ours:.2f} ms, bubblewrap {theirs:.2f} ms")
        slower("A sandboxed command, against bubblewrap", ours, theirs, 1)

        (root := Path(scratch, "project")).mkdir()
        with Server.haft(options.haft, root, Path(scratch, "state")) as server:
            print(f"the first call: {server.timed('bash', command='true') * 1e3:.1f} ms")
            seconds = server.timed("bash", command="yes 'a line of a log' | head -c 1000000000")
            print(f"1 GB of output: {seconds:.1f} s")
            report("The server's peak with 1 GB of output", server.peak_mib(), "MiB", most=50)


if __name__ == "__main__":
    main()
