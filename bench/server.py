"""An MCP server on standard input and output, with as little as possible between it and a clock."""

import json
import re
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self


class Server:
    def __init__(self, command: Sequence[object], env: dict[str, str] | None = None) -> None:
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        self.process = subprocess.Popen(
            list(map(str, command)), 1 << 20, stdin=pipe, stdout=pipe, stderr=quiet, env=env
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        self.sent = 0
        client = {"name": "bench", "version": "0"}
        self.send("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.receive()
        self.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')

    @classmethod
    def haft(cls, haft: Path, root: Path, state: Path, *flags: object) -> Self:
        return cls([haft, "serve", "--root", root, "--state-dir", state, *flags])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def write(self, line: bytes) -> None:
        self.input.write(line)
        self.input.flush()

    def request(self, method: str, **params: object) -> bytes:
        self.sent += 1
        message = {"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}
        return json.dumps(message).encode() + b"\n"

    def send(self, method: str, **params: object) -> int:
        """Sends a request, and gives its id."""
        self.write(self.request(method, **params))
        return self.sent

    def receive(self) -> Any:
        return json.loads(self.output.readline())

    def exchange(self, tool: str, **arguments: object) -> tuple[float, str]:
        """Makes a call that must succeed. Gives its time, less the client's work, and its text."""
        request = self.request("tools/call", name=tool, arguments=arguments)
        began = time.perf_counter()
        self.write(request)
        reply = self.output.readline()
        return time.perf_counter() - began, text_of(reply)

    def call(self, tool: str, **arguments: object) -> str:
        return self.exchange(tool, **arguments)[1]

    def timed(self, tool: str, **arguments: object) -> float:
        return self.exchange(tool, **arguments)[0]

    def flood(
        self, tool: str, calls: Sequence[dict[str, Any]], in_flight: int
    ) -> tuple[float, list[str]]:
        """Like `exchange`, for many calls of which so many are in flight at all times."""
        requests = [self.request("tools/call", name=tool, arguments=each) for each in calls]
        began, replies = time.perf_counter(), []
        self.write(b"".join(requests[:in_flight]))
        for request in requests[in_flight:]:
            replies.append(self.output.readline())
            self.write(request)
        replies += [self.output.readline() for _ in requests[:in_flight]]
        return time.perf_counter() - began, list(map(text_of, replies))

    def index(self, tool: str = "grep") -> float:
        """Has haft index a large tree. Gives the time from the last slow search until it is done."""
        for _ in range(2):
            self.call(tool, pattern="zq_warm_up_qz")
        began = seen = time.perf_counter()
        # A thread has no name of its own until it first runs.
        while time.perf_counter() - seen < 0.5:
            time.sleep(0.002)
            if "index" in self.threads():
                seen = time.perf_counter()
        return seen - began

    def threads(self) -> list[str]:
        names = []
        for name in Path(f"/proc/{self.process.pid}/task").glob("*/comm"):
            with suppress(OSError):
                names.append(name.read_text().strip())
        return names

    def mib(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024

    def peak_mib(self) -> float:
        return self.mib("VmHWM")


def text_of(line: bytes) -> str:
    reply = json.loads(line)
    assert "result" in reply and not reply["result"].get("isError"), reply
    return str(reply["result"]["content"][0]["text"])
