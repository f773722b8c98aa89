"""Compares a sandboxed `bash` call over MCP with bubblewrap, and measures a flood of output.

Usage: python3 bench/commands.py [--haft PATH]
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BUBBLEWRAP = "bwrap --ro-bind / / --unshare-all --die-with-parent --proc /proc --dev /dev"
RUNS = 300


class Server:
    def __init__(self, haft: Path, root: Path, state: Path) -> None:
        command = [haft, "serve", "--root", root, "--state-dir", state]
        self.process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        client = {"name": "bench", "version": "0"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)

    def ask(self, method: str, **params: object) -> str:
        assert self.process.stdin and self.process.stdout
        request = {"jsonrpc": "2.0", "id": time.time_ns(), "method": method, "params": params}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return str(self.process.stdout.readline())

    def bash(self, command: str) -> float:
        began = time.perf_counter()
        reply = self.ask("tools/call", name="bash", arguments={"command": command})
        assert '"isError":false' in reply, reply
        return time.perf_counter() - began

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def bubblewrap() -> float:
    began = time.perf_counter()
    subprocess.run([*BUBBLEWRAP.split(), "bash", "-c", "true"], check=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "project"
        subprocess.run(["git", "init", "-q", root], check=True)
        (root / ".env").touch()
        server = Server(parser.parse_args().haft, root, Path(scratch) / "state")
        print(f"the first call: {server.bash('true') * 1e3:.1f} ms")
        pairs = [(server.bash("true"), bubblewrap()) for _ in range(RUNS)]
        ours, theirs = (statistics.median(times) * 1e3 for times in zip(*pairs, strict=True))
        print(f"true: {ours:.2f} ms, bubblewrap {theirs:.2f} ms, ratio {ours / theirs:.2f}")
        seconds = server.bash("yes 'a line of a log' | head -c 1000000000")
        print(f"1 GB of output: {seconds:.1f} s, and haft's peak is {server.peak_mib():.1f} MiB")
        server.process.communicate()


if __name__ == "__main__":
    main()
