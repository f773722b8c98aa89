"""The web tools against a real searx and a real TLS server. Everything is on loopback."""

import contextlib
import http.server
import json
import os
import socket
import ssl
import subprocess
import threading
import time
import urllib.parse

import pytest

# Debian's packages are for the system's Python, and not for the one that runs the tests.
PYTHON = "/usr/bin/python3"


class Engine(http.server.BaseHTTPRequestHandler):
    """A search engine that finds three pages for any words but two."""

    def do_GET(self):
        asked = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        words, page = asked.get("q", "nothing"), asked.get("page", "1")
        hits = [
            {
                "name": f"{words} {page}.{n}",
                "link": f"https://a.example/{page}/{n}",
                "text": "a & b",
            }
            for n in range(0 if words == "nothing" else 3)
        ]
        body = b"not JSON" if words == "broken" else json.dumps({"hits": hits}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def engine(tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Engine) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture(scope="module")
def searx(tmp_path_factory):
    folder = tmp_path_factory.mktemp("searx")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with engine() as stub, (folder / "log").open("w") as log:
        settings = {
            "general": {"debug": False, "instance_name": "test", "contact_url": False},
            "brand": {},
            "search": {"safe_search": 0, "autocomplete": "", "default_lang": "en"}
            | {"ban_time_on_fail": 0, "max_ban_time_on_fail": 0},
            "server": {"port": port, "bind_address": "127.0.0.1", "secret_key": "test"}
            | {"base_url": False, "image_proxy": False, "http_protocol_version": "1.0"},
            "ui": {
                "static_path": "/usr/share/python3-searx/static",
                "templates_path": "/usr/share/python3-searx/templates",
                "default_theme": "oscar",
                "default_locale": "",
            },
            "outgoing": {"request_timeout": 30.0, "useragent_suffix": ""},
            "engines": [
                {
                    "name": "stub",
                    "shortcut": "st",
                    "categories": "general",
                    "engine": "json_engine",
                    "enable_http": True,
                    "paging": True,
                    "search_url": f"http://127.0.0.1:{stub}/?q={{query}}&page={{pageno}}",
                    "results_query": "hits",
                    "url_query": "link",
                    "title_query": "name",
                    "content_query": "text",
                }
            ],
            "locales": {"en": "English"},
            "doi_resolvers": {"none": "https://doi.example/"},
            "default_doi_resolver": "none",
        }
        # JSON is YAML too.
        (folder / "settings.yml").write_text(json.dumps(settings))
        variables = {"SEARX_SETTINGS_PATH": str(folder / "settings.yml"), "HOME": str(folder)}
        command = [PYTHON, "-m", "searx.webapp"]
        with subprocess.Popen(command, env=variables, stdout=log, stderr=log) as server:
            try:
                wait_for(port, server, folder / "log")
                yield f"http://127.0.0.1:{port}"
            finally:
                server.kill()


def wait_for(port, server, log):
    for _ in range(1200):
        assert server.poll() is None, log.read_text()
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.1)
    pytest.fail(f"searx did not start: {log.read_text()}")


@pytest.fixture
def call(haft, tmp_path):
    def call(tool, arguments, *flags, **variables):
        command = [haft, "call", tool, json.dumps(arguments), "--json", "--root", tmp_path, *flags]
        variables |= {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
        ran = subprocess.run(command, env=variables, capture_output=True, check=False)
        return json.loads(ran.stdout)

    return call


def test_searx_gives_results_in_pages(call, searx):
    arguments = {"q": "c++ & größe", "pageno": 2, "max_results": 2, "categories": "general"}
    found = call("web_search", arguments | {"language": "pt_br"}, SEARXNG_URL=searx)
    first, second = found["data"]["results"]
    assert first.pop("score") > second["score"]
    assert first == {
        "title": "c++ & größe 2.0",
        "url": "https://a.example/2/0",
        "snippet": "a & b",
        "engine": "stub",
    }


def test_searx_tells_no_match_from_failure(call, searx):
    def search(query, **more):
        return call("web_search", {"query": query} | more, SEARXNG_URL=searx)

    assert search("nothing")["data"] == {"results": []}
    failed = search("broken")["error"]
    assert failed["kind"] == "failed" and "stub (" in failed["message"]
    refused = search("a", language="simple")["error"]
    assert refused["kind"] == "invalid_arguments" and "refused the search" in refused["message"]
    assert "`!!`" in search("!!g rust")["error"]["message"]


def certificate(folder, name):
    files = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    command += f" -subj /CN={name} -addext subjectAltName=DNS:localhost"
    command += " -addext basicConstraints=critical,CA:FALSE"
    output = ["-out", files[0], "-keyout", files[1]]
    subprocess.run(command.split() + output, check=True, capture_output=True)
    return files


def test_https_needs_a_trusted_certificate_for_the_name(call, tmp_path):
    own, other = certificate(tmp_path, "own"), certificate(tmp_path, "other")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*own)
    with engine(tls) as port:

        def fetch(host, trusted):
            url, rule = f"https://{host}:{port}/", f"net(localhost:{port})"
            return call("fetch", {"url": url}, "--allow", rule, SSL_CERT_FILE=str(trusted[0]))

        assert fetch("localhost", own)["text"] == '{"hits": []}'
        assert "certificate" in fetch("localhost", other)["error"]["message"]
        assert "certificate" in fetch("127.0.0.1", own)["error"]["message"]


HTTP2_ONLY = """
const { readFileSync } = require("fs");
const [cert, key] = process.argv.slice(1).map((file) => readFileSync(file));
const server = require("http2").createSecureServer({ cert, key }, (request, reply) => {
  if (!request.headers.cookie) {
    return reply.writeHead(302, { location: "/", "set-cookie": "seen=1" }).end();
  }
  reply.writeHead(200, { "content-encoding": "br", "content-security-policy": "a".repeat(30000) });
  reply.end(require("zlib").brotliCompressSync(`HTTP/${request.httpVersion} `.repeat(9000)));
});
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
"""


def test_a_site_that_speaks_only_http2_is_read(call, tmp_path):
    files = certificate(tmp_path, "own")
    with subprocess.Popen(["node", "-e", HTTP2_ONLY, *files], stdout=subprocess.PIPE) as server:
        try:
            port = int(server.stdout.readline())
            url, rule = f"https://localhost:{port}/", f"net(localhost:{port})"
            page = call("fetch", {"url": url}, "--allow", rule, SSL_CERT_FILE=str(files[0]))
        finally:
            server.kill()
    assert page["data"]["content"] == "HTTP/2.0 " * 9000
