"""A web server on loopback that stands in for a package index."""

import hashlib
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import unquote, urlsplit


# Not an `HTTPServer`, which asks DNS for the name of its address.
class Mirror(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, host: str) -> None:
        super().__init__((host, 0), Handler)
        self.address = f"{host}:{self.server_address[1]}"
        self.url = f"http://{self.address}"
        # What it serves, by the path of its URL without the first slash.
        self.files: dict[str, bytes | Path] = {}
        self.requests: list[str] = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def find(self, path: str) -> bytes | None:
        # Maven warns of any file that has no checksum beside it.
        if path.endswith(".sha1") and (body := self.find(path.removesuffix(".sha1"))):
            return hashlib.sha1(body).hexdigest().encode()
        found = self.files.get(path)
        return found.read_bytes() if isinstance(found, Path) else found


class Handler(BaseHTTPRequestHandler):
    server: Mirror
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = unquote(urlsplit(self.path).path).removeprefix("/")
        self.server.requests.append(path)
        body = self.server.find(path)
        self.send_response(HTTPStatus.NOT_FOUND if body is None else HTTPStatus.OK)
        kind = "text/html" if path.endswith("/") else "application/octet-stream"
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if body and self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass
