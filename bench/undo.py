"""Measures what saving ahead costs real commands, and how undo does with large trees and files.

Usage: python3 bench/undo.py TREE [--haft PATH] [--before PATH] [--only NAME]

TREE is the Linux source, of which some is packed and unpacked. Each command runs in the sandbox,
in turn with the journal on and off. Needs cargo, npm and pip, and a way to their packages.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ratios import report
from server import Server

CHECKOUT = Path(__file__).resolve().parent.parent
MIB = 1 << 20


@dataclass
class Place:
    haft: Path
    before: Path | None
    tree: Path
    root: Path

    def sh(self, script: str) -> float:
        began = time.perf_counter()
        subprocess.run(
            ["bash", "-ec", script], cwd=self.root, check=True, stdout=subprocess.DEVNULL
        )
        return time.perf_counter() - began

    def serve(self, name: str, *flags: str) -> Server:
        return Server.haft(self.haft, self.root, self.root.with_name(name), *flags)

    def compare(self, work: str, command: str, reset: str, rounds: int, most: float) -> None:
        times: dict[str, list[float]] = {"disk": [], "off": []}
        with self.serve("disk") as disk, self.serve("off", "--journal", "off") as off:
            turns = [("disk", disk), ("off", off)]
            # The first round only warms up.
            for _ in range(rounds + 1):
                turns.reverse()
                for name, server in turns:
                    self.sh(f"{reset}; sync")
                    times[name].append(server.timed("bash", command=command, timeout=600))
        ours, bare = (statistics.median(each[1:]) for each in times.values())
        print(f"{work}: {ours:.2f} s, and {bare:.2f} s with no journal")
        report(f"{work}, against the journal off", ours / bare, "×", most=most)

    def fill(self, folder: str, files: int) -> None:
        for n in range(files):
            path = self.root / folder / str(n // 200) / f"{n}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"file {n}\n" * 20)
        os.sync()


def cargo(place: Place) -> None:
    place.sh(f"git -C '{CHECKOUT}' archive HEAD | tar -x")
    command = "cargo build --offline --quiet --package haft-shell --target-dir target"
    place.compare("cargo build", command, "rm -rf target", 5, 1.05)


def pytest(place: Place) -> None:
    place.sh(
        f"'{sys.executable}' -m venv .venv; .venv/bin/pip -q install pytest==8.3.5;"
        ".venv/bin/pip -q download --no-deps --no-binary click click==8.1.8;"
        "tar -xf click-*.tar.gz --strip-components=1; .venv/bin/pip -q install ."
    )
    reset = "rm -rf .pytest_cache tests/__pycache__"
    place.compare("pytest", ".venv/bin/pytest -q tests || test $? = 1", reset, 11, 1.05)


def npm(place: Place) -> None:
    # A cache in the home folder is as far from the journal as this one, but the sandbox has its own.
    tag = "mkdir cache; echo 'Signature: 8a477f597d28d172789f06886806bc55' > cache/CACHEDIR.TAG"
    place.sh(f"{tag}; npm init -y; npm install --cache cache --silent express@4 eslint@8 lodash@4")
    place.sh("rm -r node_modules; npm install --cache cache --silent")
    command = "npm install --cache cache --offline --silent --no-audit --no-fund"
    place.compare("npm install", command, "rm -rf node_modules", 7, 1.3)


def unpack(place: Place) -> None:
    listing = "find fs net sound -type f | sort | sed -n 1,4000p"
    place.sh(f"(cd '{place.tree}'; {listing} | tar -cT -) > source.tar")
    # These are tar's defaults for the two.
    for user, flags in [
        ("an ordinary user", "--no-same-owner --no-same-permissions"),
        ("root", "--same-permissions"),
    ]:
        work, command = f"Unpacking 4,000 files as {user} does", f"tar -xf source.tar {flags}"
        place.compare(work, command, "rm -rf fs net sound", 11, 2)


def untracked(place: Place) -> None:
    place.sh("git init -q; mkdir data; head -c 1000M /dev/urandom | split -b 1M - data/; sync")
    with place.serve("state") as server:
        ours = server.timed("bash", command="echo new > file")
    state = sum(file.stat().st_blocks * 512 for file in place.root.with_name("state").rglob("*"))
    if place.before:
        with Server.haft(place.before, place.root, place.root.with_name("before")) as server:
            peer, theirs = "the earlier haft", server.timed("bash", command="echo newer > file")
    else:
        peer, theirs = "copying them", place.sh("cp -r data ../copy")
    print(f"the first command: {ours * 1e3:.0f} ms, and {peer} {theirs * 1e3:.0f} ms")
    report(f"The first command beside 1 GB of files, against {peer}", ours / theirs, "×", most=0.2)
    report("The state folder after it", state / MIB, "MiB", most=4)


def move(place: Place) -> None:
    place.fill("old", 100_000)
    with place.serve("state") as server:
        server.call("bash", command="mv old new")
        by_command = server.timed("undo")
        server.call("move", source="old", destination="new")
        by_tool = server.timed("undo")
    assert (place.root / "old/499/99999.txt").exists()
    report("Undoing a move of 100,000 files", max(by_command, by_tool), "s", most=2.5)


def delete(place: Place) -> None:
    ours, bare = [], []
    with place.serve("state") as server:
        for _ in range(3):
            place.fill("many", 60_000)
            ours.append(server.timed("delete", path="many", recursive=True))
            server.call("undo")
            bare.append(place.sh("rm -rf many"))
    print(f"delete: {statistics.median(ours):.2f} s, rm -rf {statistics.median(bare):.2f} s")
    ratio = statistics.median(ours) / statistics.median(bare)
    report("delete of 60,000 files, against rm -rf", ratio, "×", most=3)


def large(place: Place) -> None:
    place.sh("head -c 1000M /dev/urandom > big; sha1sum big > ../sum")
    with place.serve("state") as server:
        for command in ["rm big", "echo > big"]:
            saving, undoing = server.timed("bash", command=command), server.timed("undo")
            print(f"{command}: {saving:.1f} s, and its undo {undoing:.1f} s")
        peak = server.peak_mib()
    place.sh("sha1sum -c ../sum")
    report("Peak memory in saving and undoing a file of 1 GB", peak, "MiB", most=100)


WORK: list[Callable[[Place], None]] = [unpack, untracked, move, delete, large, npm, pytest, cargo]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    parser.add_argument("--before", type=Path, help="an earlier haft, for the first command")
    parser.add_argument("--only", action="append", choices=[work.__name__ for work in WORK])
    options = parser.parse_args()
    for work in WORK:
        if options.only and work.__name__ not in options.only:
            continue
        scratch = Path(tempfile.mkdtemp())
        (scratch / "w").mkdir()
        try:
            work(Place(options.haft, options.before, options.tree.resolve(), scratch / "w"))
        finally:
            shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
