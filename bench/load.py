"""Puts `haft serve --http` under the load of many clients, on loopback.

Usage: python3 bench/load.py [--haft PATH] [--clients N] [--seconds N]

Half of the clients have a session, and half speak 2026-07-28. Each reads, lists, searches, writes
and edits, and all edit one file. It fails on any error, and on an acknowledged edit that is missing.
Memory in the last quarter of the run is compared with that in the second.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ratios import report

FILES = 50
MODERN, LEGACY = "2026-07-28", "2025-11-25"
META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
}


class Client:
    """One connection. A client library would take more of the machine than the server does."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def __init__(self, number: int) -> None:
        self.number, self.is_modern = number, number % 2 == 0
        self.headers = {"MCP-Protocol-Version": MODERN if self.is_modern else LEGACY}
        self.edits = 0
        self.times: list[float] = []

    async def post(self, message: dict[str, Any], **headers: str) -> bytes:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        fields = {
            "Host": "localhost",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "Content-Length": str(len(body)),
        }
        lines = (
            f"{name}: {value}\r\n" for name, value in (fields | self.headers | headers).items()
        )
        self.writer.write(f"POST /mcp HTTP/1.1\r\n{''.join(lines)}\r\n".encode() + body)

        head = (await self.reader.readuntil(b"\r\n\r\n")).decode()
        assert head.startswith("HTTP/1.1 2"), head
        if session := re.search(r"mcp-session-id: (\S+)", head):
            self.headers["Mcp-Session-Id"] = session[1]
        if length := re.search(r"content-length: (\d+)", head):
            return await self.reader.readexactly(int(length[1]))
        chunks = []
        while size := int(await self.reader.readline(), 16):
            chunks.append((await self.reader.readexactly(size + 2))[:-2])
        await self.reader.readline()
        return b"".join(chunks)

    async def call(self, tool: str, **arguments: object) -> None:
        began = time.perf_counter()
        params = {"name": tool, "arguments": arguments} | (
            {"_meta": META} if self.is_modern else {}
        )
        message = {"id": len(self.times) + 1, "method": "tools/call", "params": params}
        body = await self.post(message, **{"Mcp-Method": "tools/call", "Mcp-Name": tool})
        reply = json.loads(re.findall(rb"(?m)^(?:data: )?(\{.*)", body)[-1])
        assert "result" in reply and not reply["result"].get("isError"), reply
        self.times.append(time.perf_counter() - began)

    def line(self) -> str:
        return f"<{self.number}:{self.edits}>"

    async def run(self, port: int, until: float) -> None:
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", port)
        if not self.is_modern:
            info = {"name": "bench", "version": "0"}
            hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": info}
            await self.post({"id": 0, "method": "initialize", "params": hello})
            await self.post({"method": "notifications/initialized"})
        dice = random.Random(self.number)
        while time.monotonic() < until:
            match dice.randrange(10):
                case 0 | 1:
                    old = self.line()
                    self.edits += 1
                    await self.call("edit", path="shared.txt", old=old, new=self.line())
                case 2:
                    await self.call("write", path=f"own/{self.number}", content=self.line())
                case 3:
                    await self.call("grep", pattern=f"line {dice.randrange(FILES)} ", path="src")
                case 4:
                    await self.call("ls", path="src")
                case _:
                    await self.call("read", path=f"src/{dice.randrange(FILES)}.txt")
        self.writer.close()


async def load(clients: list[Client], port: int, pid: int, seconds: int) -> list[float]:
    """Gives the server's resident memory in MiB, second by second."""
    until, memory = time.monotonic() + seconds, []
    async with asyncio.TaskGroup() as group:
        for client in clients:
            group.create_task(client.run(port, until))
        while time.monotonic() < until:
            status = Path(f"/proc/{pid}/status").read_text()
            memory.append(int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024)
            await asyncio.sleep(1)
    return memory


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    clients = [Client(number) for number in range(options.clients)]

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        (root / "src").mkdir(parents=True)
        for number in range(FILES):
            (root / f"src/{number}.txt").write_text(f"line {number} of a file\n" * 40)
        (root / "shared.txt").write_text("".join(client.line() + "\n" for client in clients))
        command = [options.haft, "serve", "--http", "0", "--root", root]
        command += ["--state-dir", Path(scratch, "state")]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                assert server.stderr
                port = int(re.findall(r":(\d+)/mcp", server.stderr.readline())[0])
                memory = asyncio.run(load(clients, port, server.pid, options.seconds))
            finally:
                server.terminate()
        lines = (root / "shared.txt").read_text().split()

    lost = sum(client.line() not in lines for client in clients)
    times = [each for client in clients for each in client.times]
    cuts, step = statistics.quantiles(times, n=100), len(memory) // 4
    quarters = [statistics.median(memory[n * step : (n + 1) * step]) for n in range(4)]
    print(f"{len(times)} calls, {len(times) / options.seconds:.0f} a second, with no error")
    print(f"median {cuts[49] * 1000:.0f} ms, 99th percentile {cuts[98] * 1000:.0f} ms")
    print(f"{sum(client.edits for client in clients)} edits of one file, {lost} lost")
    print("MiB in each quarter:", *(f"{quarter:.1f}" for quarter in quarters))
    report("Memory late under load, against early", quarters[3] / quarters[1], "×", most=1.1)
    return int(lost > 0)


if __name__ == "__main__":
    sys.exit(main())
