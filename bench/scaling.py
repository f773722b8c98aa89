"""Measures what ten times as much of each thing costs, in time and in the server's peak memory.

Usage: python3 bench/scaling.py [--haft PATH]
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ratios import report
from server import Server

RUNS = 3
WORDS = [f"{random.Random(seed).getrandbits(32):x}" for seed in range(5000)]

Costs = dict[str, float]


@dataclass
class Place:
    haft: Path
    scratch: Path

    @property
    def root(self) -> Path:
        return self.scratch / "project"

    def serve(self, *flags: object) -> Server:
        return Server.haft(self.haft, self.root, self.scratch / "state", *flags)

    def command(self, *words: str) -> float:
        flags = ["--root", str(self.root), "--state-dir", str(self.scratch / "state")]
        began = time.perf_counter()
        subprocess.run([self.haft, *words, *flags], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    def fill(self, count: int) -> None:
        choose = random.Random(1).choices
        for number in range(count):
            file = self.root / f"d{number // 1000}/e{number // 25}/f{number}.c"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(" ".join(choose(WORDS, k=100)) + "\n")


def usual(server: Server, tool: str, **arguments: object) -> float:
    return statistics.median(server.timed(tool, **arguments) for _ in range(9))


def files(place: Place, count: int) -> Costs:
    place.fill(count)
    with place.serve() as server:
        return {
            "a cold grep": server.timed("grep", pattern=WORDS[0]),
            "the index": server.index(),
            "a warm grep": usual(server, "grep", pattern=WORDS[1]),
            "a warm find": usual(server, "find", pattern="*1.c"),
            "the first command": server.timed("bash", command="true"),
            "a later command": usual(server, "bash", command="date +%N > d0/now"),
            "a move": server.timed("move", source="d0", destination="moved"),
            "MiB": server.peak_mib(),
        }


def size(place: Place, megabytes: int) -> Costs:
    lines = megabytes * 10_000
    (place.root / "file").write_text("".join(f"{n:>98};\n" for n in range(lines)))
    with place.serve() as server:
        return {
            "a read": usual(server, "read", path="file", offset=lines // 2, limit=100),
            "a grep": usual(server, "grep", pattern=" 777;"),
            "an edit": server.timed("edit", path="file", old=" 777;", new=" 778;"),
            "its undo": server.timed("undo"),
            "a copy": server.timed("copy", source="file", destination="copy"),
            "MiB": server.peak_mib(),
        }


def rules(place: Place, count: int) -> Costs:
    place.fill(1000)
    kinds = ["read(p{}/**)", "write(**/*.e{})", "read(*.s{})", "run(p{} *)", "tool(t{}__*)"]
    kinds += ["net(h{}.example.com)"]
    denied = [kinds[number % len(kinds)].format(number) for number in range(count)]
    (config := place.scratch / "haft.toml").write_text(f"policy.deny = {json.dumps(denied)}")
    began = time.perf_counter()
    with place.serve("--config", config) as server:
        return {
            "the start": time.perf_counter() - began,
            "a read": usual(server, "read", path="d0/e0/f0.c"),
            "a write": usual(server, "write", path="new", content="new"),
            "a grep": usual(server, "grep", pattern=WORDS[0]),
            "a command": usual(server, "bash", command="true"),
            "MiB": server.peak_mib(),
        }


def concurrent(place: Place, count: int) -> Costs:
    place.fill(1)
    (place.root / "one").write_text("")
    numbers = range(count)
    calls: dict[str, tuple[str, list[dict[str, object]]]] = {
        "reads": ("read", [{"path": "d0/e0/f0.c"} for _ in numbers]),
        "writes": ("write", [{"path": f"new/{n}", "content": "new"} for n in numbers]),
        "writes to one file": ("write", [{"path": "one", "content": str(n)} for n in numbers]),
    }
    with place.serve() as server:
        costs = {name: server.flood(tool, each, count)[0] for name, (tool, each) in calls.items()}
        return costs | {"MiB": server.peak_mib()}


def entries(place: Place, count: int) -> Costs:
    writes = [{"path": f"f{n % 100}", "content": str(n)} for n in range(count)]
    with place.serve() as server:
        costs = {
            "making them": server.flood("write", writes, 16)[0],
            "one more": usual(server, "write", path="new", content="new"),
            "an undo": usual(server, "undo"),
            "MiB": server.peak_mib(),
        }
    return costs | {f"haft {name}": place.command(name) for name in ["log", "diff", "undo"]}


AXES: dict[str, tuple[Callable[[Place, int], Costs], int]] = {
    "files": (files, 5000),
    "file size": (size, 5),
    "rules": (rules, 300),
    "concurrent calls": (concurrent, 900),
    "journal entries": (entries, 3000),
}


def measure(haft: Path, axis: Callable[[Place, int], Costs], amount: int) -> Costs:
    with tempfile.TemporaryDirectory() as scratch:
        place = Place(haft, Path(scratch))
        place.root.mkdir()
        return axis(place, amount)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    parser.add_argument("--only", choices=AXES)
    options = parser.parse_args()
    for name, (axis, amount) in AXES.items():
        if options.only not in (None, name):
            continue
        runs = [[measure(options.haft, axis, amount * n) for n in (1, 10)] for _ in range(RUNS)]
        print(f"{name:24}{amount:10}{amount * 10:10}")
        growth = {}
        for cost in runs[0][0]:
            small, large = (statistics.median(run[n][cost] for run in runs) for n in (0, 1))
            scale, unit = (1, "") if cost == "MiB" else (1000, " ms")
            growth[cost] = large / small
            print(
                f"  {cost + unit:22}{small * scale:10.1f}{large * scale:10.1f}{growth[cost]:7.1f}"
            )
        report(f"Ten times the {name}: memory", growth.pop("MiB"), "×", most=10)
        report(f"Ten times the {name}: the worst time", max(growth.values()), "×", most=15)


if __name__ == "__main__":
    main()
