"""An MCP client on standard input and output, whose user can be asked in the middle of a call."""

import json
import subprocess
import threading
from collections.abc import Callable
from typing import Any

# Seconds after which a server that has not replied is killed.
TIMEOUT = 360


class Client:
    def __init__(self, server: subprocess.Popen[str], answer: Callable[[str], object]) -> None:
        """`answer` takes the message of a form, and gives the reply."""
        assert server.stdin and server.stdout
        self.server = server
        self.input = server.stdin
        self.output = server.stdout
        self.answer = answer
        self.sent = 0
        self.request(
            "initialize",
            protocolVersion="2025-11-25",
            capabilities={"elicitation": {"form": {}}},
            clientInfo={"name": "projects", "version": "0"},
        )
        self.send(method="notifications/initialized")

    def send(self, **message: object) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.input, flush=True)

    def request(self, method: str, **params: object) -> Any:
        self.sent += 1
        self.send(id=self.sent, method=method, params=params)
        watchdog = threading.Timer(TIMEOUT, self.server.kill)
        watchdog.start()
        try:
            for message in map(json.loads, self.output):
                if message.get("method") == "elicitation/create":
                    self.send(id=message["id"], result=self.answer(message["params"]["message"]))
                elif "error" in message:
                    raise ConnectionError(f"{method} {params} was refused: {message['error']}")
                elif "result" in message:
                    return message["result"]
        finally:
            watchdog.cancel()
        raise ConnectionError(f"The server ended or hung during {method} {params}.")
