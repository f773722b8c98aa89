"""What is particular to a server. Tests that take `open_either` run over HTTP too."""

import http.server
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import haft
import pytest


def test_each_client_has_its_own_conversation(serve, root):
    server = serve()
    with (
        haft.Runtime.connect(server.url, token=server.token) as one,
        haft.Runtime.connect(server.url.removesuffix("/mcp"), token=server.token) as other,
    ):
        one.write_text("a", "")
        other.write_text("b", "")
        one.undo()
        assert {it.caller for it in one.history()} == {"bot"}
    assert [it.name for it in root.iterdir()] == ["b"]


def test_a_client_cannot_do_more_than_its_tools_could(serve):
    server = serve("--tools=read")
    with haft.Runtime.connect(server.url, token=server.token) as runtime:
        with pytest.raises(haft.Denied):
            runtime.run("true")
        with pytest.raises(haft.Error, match="caller"):
            runtime.scope(caller="admin").tools()


def test_a_wrong_token_is_refused_and_never_shown(serve):
    server = serve()
    for token, error in [("not-the-right-token-at-all", PermissionError), ("se\ncret", ValueError)]:
        with pytest.raises(error) as raised:
            haft.Runtime.connect(server.url, token=token)
        assert token[3:] not in "".join(traceback.format_exception(raised.type, raised.value, None))
    with haft.Runtime.connect(server.url, token=server.token) as runtime:
        assert server.token not in repr(vars(runtime))


def test_a_redirect_is_not_followed():
    paths = []

    class Redirect(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(307)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Redirect) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(haft.Error, match="Redirects are not followed"):
            haft.Runtime.connect(f"http://127.0.0.1:{server.server_port}", token="a-token")
        server.shutdown()
    assert paths == ["/mcp"]


def test_if_the_server_dies_its_calls_fail(serve, sleeper):
    server = serve()
    with haft.Runtime.connect(server.url, token=server.token) as runtime:
        with ThreadPoolExecutor() as pool:
            outcome = pool.submit(runtime.call, "bash", {"command": sleeper.command})
            sleeper.wait_for_start()
            server.process.kill()
            with pytest.raises(haft.Disconnected, match="127.0.0.1"):
                outcome.result()
        sleeper.wait_for_end()
        assert sleeper.starts() == 1


def test_closing_a_client_ends_its_commands(serve, sleeper):
    server = serve()
    with ThreadPoolExecutor() as pool:
        with haft.Runtime.connect(server.url, token=server.token) as runtime:
            ran = pool.submit(runtime.run, sleeper.command)
            sleeper.wait_for_start()
        with pytest.raises(haft.Disconnected, match="closed"):
            ran.result()
    sleeper.wait_for_end()


@pytest.mark.asyncio
async def test_the_async_twin_connects_too(serve, root):
    server = serve()
    async with haft.AsyncRuntime.connect(server.url, token=server.token) as runtime:
        assert runtime.cwd == str(root)
        assert (await runtime.run(["echo", "hi"])).stdout == b"hi\n"
