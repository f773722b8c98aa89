"""A haft that serves over HTTP."""

from __future__ import annotations

import http.client
import json
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

from ._connection import Connection
from ._errors import Disconnected, Error, InvalidArguments, decode_error
from ._threads import log, spawn

CONNECT_TIMEOUT = 30.0
REFUSAL_BYTES = 2000
KIND_OF_STATUS = {401: "denied", 403: "denied", 413: "limit", 429: "limit"}


class Remote(Connection):
    """Each message is a POST on a connection of its own, so none ever has to be sent again.

    `http.client` follows no redirect and uses no proxy, so the token goes to one place only.
    """

    max_message_bytes = 24 << 20

    def __init__(self, url: str, token: str | None) -> None:
        super().__init__()
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            problem = "Give a URL like http://127.0.0.1:8080/mcp, and any token apart from it."
            raise InvalidArguments(problem, "invalid_arguments")
        if token is not None and not (token.isascii() and token.isprintable()):
            raise InvalidArguments("A token is one line of ASCII.", "invalid_arguments")
        self._address = parts.netloc
        self._path = parts.path if parts.path.strip("/") else "/mcp"
        if parts.query:
            self._path += f"?{parts.query}"
        self._tls = ssl.create_default_context() if parts.scheme == "https" else None
        self._token = token
        # For each open request, whether the server has it yet.
        self._arrived: dict[str, threading.Event] = {}
        self._sockets: set[socket.socket] = set()

    def close(self) -> None:
        self._ended = self._ended or "The runtime is closed."
        if self.is_inherited:
            return
        # That cancels their requests, and wakes the threads that read them.
        for stream in self._sockets.copy():
            with suppress(OSError):
                stream.shutdown(socket.SHUT_RDWR)

    def wait_closed(self) -> None:
        if not self.is_inherited:
            self._end("The runtime is closed.")

    def _send_request(self, id: str, message: bytes) -> None:
        self._arrived[id] = threading.Event()
        spawn("request", self._request, id, message)

    def _send_about(self, request: str | None, message: bytes) -> None:
        spawn("post", self._notify, self._arrived.get(request or ""), message)

    def _request(self, id: str, message: bytes) -> None:
        try:
            with self._post(message) as response:
                self._arrived[id].set()
                for data in _messages(response):
                    self._receive(json.loads(data))
            failure = self._lost("the answer was cut short")
        except Error as error:
            failure = error
        except Exception as error:  # noqa: BLE001
            failure = self._lost(str(error) or type(error).__name__)
        self._arrived.pop(id).set()
        # This does nothing if the response has come.
        self._finish(id, failure)

    def _notify(self, after: threading.Event | None, message: bytes) -> None:
        if after:
            after.wait()
        try:
            with self._post(message):
                pass
        except (Error, OSError, http.client.HTTPException) as error:
            if not self._ended:
                log.warning("A message did not reach haft: %s", self._masked(str(error)))

    @contextmanager
    def _post(self, message: bytes) -> Iterator[http.client.HTTPResponse]:
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        with closing(self._connect()) as connection:
            stream = connection.sock
            self._sockets.add(stream)
            try:
                self.check()
                connection.request("POST", self._path, message, headers)
                with connection.getresponse() as response:
                    if response.status >= 300:
                        raise self._refusal(response)
                    yield response
            finally:
                self._sockets.discard(stream)

    def _connect(self) -> http.client.HTTPConnection:
        connection = (
            http.client.HTTPSConnection(self._address, timeout=CONNECT_TIMEOUT, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._address, timeout=CONNECT_TIMEOUT)
        )
        connection.connect()
        # A call can be silent for as long as it runs, so only the system can tell a dead peer.
        connection.sock.settimeout(None)
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return connection

    def _refusal(self, response: http.client.HTTPResponse) -> Error:
        if response.status < 400:
            reason = "Redirects are not followed, so give the final URL."
        else:
            reason = self._masked(response.read(REFUSAL_BYTES).decode(errors="replace").strip())
            with suppress(ValueError, LookupError, TypeError):
                reason = json.loads(reason)["error"]["message"]
        message = f"{self._address} answered with status {response.status}. {reason}"
        return decode_error(message, {"kind": KIND_OF_STATUS.get(response.status, "failed")})

    def _lost(self, why: str) -> Error:
        message = f"The connection to {self._address} failed: {self._masked(why)}."
        return Disconnected(self._ended or message)

    def _masked(self, text: str) -> str:
        return text.replace(self._token, "[token]") if self._token else text


def _messages(response: http.client.HTTPResponse) -> Iterator[bytes]:
    if response.headers.get_content_type() != "text/event-stream":
        yield response.read()
        return
    for line in response:
        if line.startswith(b"data:") and (data := line.removeprefix(b"data:").strip()):
            yield data
