"""Measures the memory that the json tool takes to query a file of 50 MB.

Usage: python3 bench/json_memory.py [--haft PATH]

It fails if an answer is wrong.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ratios import report

SIZE = 50_000_000


def record(n: int) -> str:
    return f'{{"id":{n},"name":"u{n % 100}","tags":["a","b"],"ok":true}}'


# For each array: its nth item, and paths with a part of what each must give.
ARRAYS: dict[str, tuple[Callable[[int], str], dict[str, str]]] = {
    "records": (
        record,
        {
            "900000.id": "900000",
            "$[?@.id == 900007].name": '["u7"]',
            "$..name": '["u0", "u1", ',
            "$..*..*..*": '["a", "b", ',
            "[.[].id] | add > 0": "true",
            "max_by(.id) | .ok": "true",
        },
    ),
    "numbers": (
        lambda n: str(n % 10),
        {
            "[20000003]": "3",
            "$[?@ > 9]": "[]",
            "$..id": "[]",
            "$[::-1]": "The result is over",
            "length": "25000",
            "add": "1125",
        },
    ),
}


def write_array(file: Path, item: Callable[[int], str]) -> None:
    with file.open("w") as out:
        size, n = out.write("[" + item(0)), 1
        while size < SIZE:
            size += out.write("," + ",".join(map(item, range(n, n + 1000))))
            n += 1000
        out.write("]")


def query(haft: str, file: Path, path: str) -> tuple[str, float, int]:
    """Gives what a query prints, its seconds and its peak memory in bytes."""
    arguments = json.dumps({"file": file.name, "path": path})
    # GNU time, since a child of this process would count this process's memory too.
    measure = ["time", "--quiet", "--format=%M", "--output=peak"]
    command = [*measure, haft, "call", "json", arguments, "--root", ".", "--state-dir", "state"]
    began = time.perf_counter()
    ran = subprocess.run(command, cwd=file.parent, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - began
    return ran.stdout + ran.stderr, seconds, int((file.parent / "peak").read_text()) * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    haft = str(parser.parse_args().haft.resolve())
    worst = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "array.json"
        for name, (item, paths) in ARRAYS.items():
            write_array(file, item)
            for path, expected in paths.items():
                text, seconds, peak = query(haft, file, path)
                if expected not in text:
                    sys.exit(f"{name}, {path}: expected {expected}, not {text[:200]}")
                ratio = peak / file.stat().st_size
                worst = max(worst, ratio)
                print(f"{name:9}{path:26}{seconds:6.1f} s{peak / 1e6:6.0f} MB{ratio:6.1f} times")
    report("The memory of a JSON query, against its file", worst, "×", most=10)


if __name__ == "__main__":
    main()
