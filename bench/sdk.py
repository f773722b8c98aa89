"""The Python package, beside the official MCP client and the import of a framework.

Usage: python3 bench/sdk.py --haft PATH

It needs the packages in sdk/python/requirements-dev.txt.
"""

import argparse
import asyncio
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from statistics import median

import haft
from mcp import ClientSession, StdioServerParameters, stdio_client
from ratios import report, slower

READS, ROUNDS, STARTS = 200, 10, 11
MEGABYTES = 500


async def timed(read: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(READS):
        began = time.perf_counter()
        await read()
        times.append(time.perf_counter() - began)
    return median(times)


async def small_reads(root: Path) -> None:
    text = "".join(f"line {number:5} of a file that is four kilobytes.\n" for number in range(91))
    (root / "small.txt").write_text(text[:4096])
    arguments = {"path": "small.txt"}
    server = StdioServerParameters(
        command=haft.find_binary(), args=["serve", "--root", str(root)], env=dict(os.environ)
    )
    async with (
        haft.AsyncRuntime(root) as runtime,
        stdio_client(server) as streams,
        ClientSession(*streams) as session,
    ):
        await session.initialize()

        async def blocking() -> bytes:
            return runtime.sync.read_bytes("small.txt")

        ways: dict[str, Callable[[], Awaitable[object]]] = {
            "mcp": lambda: session.call_tool("read", arguments),
            "AsyncRuntime.call": lambda: runtime.call("read", arguments),
            "AsyncRuntime.read_bytes": lambda: runtime.read_bytes("small.txt"),
            "Runtime.read_bytes": blocking,
        }
        for read in ways.values():
            assert "line    80 of" in repr(await read())
        rounds = [{name: await timed(read) for name, read in ways.items()} for _ in range(ROUNDS)]
    times = {name: median(each[name] for each in rounds) for name in ways}
    print({name: f"{seconds * 1e3:.3f} ms" for name, seconds in times.items()})
    theirs = times.pop("mcp")
    for name, ours in times.items():
        slower(f"A 4 KB {name}, to the MCP client's read", ours, theirs, most=1)


def opening(root: Path) -> None:
    """Each is a whole Python process, so ours includes `import haft`, and closing."""
    programs = ["import haft\nwith haft.Runtime(): pass", "import pydantic_ai"]
    times: list[list[float]] = [[], []]
    for _ in range(STARTS):
        for program, own in zip(programs, times, strict=True):
            began = time.perf_counter()
            subprocess.run([sys.executable, "-c", program], cwd=root, check=True)
            own.append(time.perf_counter() - began)
    ours, theirs = map(median, times)
    print(f"{ours * 1e3:.0f} ms, and {theirs * 1e3:.0f} ms")
    report("Opening a runtime, to importing pydantic_ai", ours / theirs, "×", most=0.5)


def large_file(root: Path) -> None:
    sent, read, piped = hashlib.sha256(), hashlib.sha256(), hashlib.sha256()

    def content() -> Iterator[bytes]:
        for _ in range(MEGABYTES):
            piece = os.urandom(1_000_000)
            sent.update(piece)
            yield piece

    with haft.Runtime(root) as runtime:
        steps: dict[str, Callable[[], object]] = {
            "write_from": lambda: runtime.write_from("large.bin", content()),
            "read_into": lambda: runtime.read_into("large.bin", read.update),
            "run cat": lambda: runtime.run(["cat", "large.bin"], stdout=piped.update),
            "overwrite": lambda: runtime.write_bytes("large.bin", b""),
            "undo": runtime.undo,
        }
        for name, step in steps.items():
            began = time.perf_counter()
            step()
            print(f"{name}: {time.perf_counter() - began:.1f} s")
        assert sent.digest() == read.digest() == piped.digest()
        assert runtime.stat("large.bin").size == MEGABYTES * 1_000_000
        [child] = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        [peak] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())
    report(f"haft's peak, streaming {MEGABYTES} MB each way", int(peak) / 1024, "MiB", most=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--haft", type=Path, required=True)
    os.environ["HAFT_BINARY"] = str(parser.parse_args().haft.resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = os.environ["XDG_CONFIG_HOME"] = f"{folder}/own"
        root = Path(folder, "project")
        root.mkdir()
        asyncio.run(small_reads(root))
        opening(root)
        large_file(root)


if __name__ == "__main__":
    main()
