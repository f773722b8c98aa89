"""Real MCP servers behind `haft serve`, used by the official Python client."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters, types

pytestmark = pytest.mark.anyio

BOTH_STYLES = pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
PROGRAMS = Path(os.environ.get("MCP_SERVERS", Path(__file__).parent / "node_modules/.bin"))
APPROVE = types.ElicitResult(action="accept", content={"decision": "approve"})
DECLINE = types.ElicitResult(action="decline")


@pytest.fixture
def config(repository):
    servers = {
        "fs": {"command": str(PROGRAMS / "mcp-server-filesystem"), "args": [str(repository)]},
        "all": {"command": str(PROGRAMS / "mcp-server-everything")},
    }
    file = repository.parent / "mcp.json"
    file.write_text(json.dumps({"mcpServers": servers}))
    return file


@pytest.fixture
def gateway(haft, repository, config):
    def connect(mode, *flags, replies=()):
        replies = iter(replies)

        async def answer(_context, _form):
            return next(replies)

        arguments = ["serve", "--root", str(repository), "--mcp-config", str(config), *flags]
        server = StdioServerParameters(command=haft, args=arguments)
        return Client(server, mode=mode, elicitation_callback=answer)

    return connect


def text(result):
    return result.content[0].text


def error(result):
    return (result.meta or {}).get("haft/error")


def denial(result):
    """The message of a call that must have been denied."""
    assert error(result) == "denied", result
    return text(result)


@BOTH_STYLES
async def test_a_deny_rule_stops_calls(gateway, repository, mode):
    file = repository / "notes.txt"
    async with gateway(mode, "--deny", "tool(fs__write_*)", "--deny", "tool(all__echo)") as client:
        written = await client.call_tool("fs__write_file", {"path": str(file), "content": "x"})
        echoed = await client.call_tool("all__echo", {"message": "hi"})
        read = await client.call_tool("fs__read_text_file", {"path": "ignored.py"})
    assert "the deny rule `tool(fs__write_*)`" in denial(written)
    assert "the deny rule `tool(all__echo)`" in denial(echoed)
    assert not file.exists()
    assert text(read) == "port = 1\n"


@BOTH_STYLES
async def test_an_approval_stops_calls_until_it_is_given(gateway, repository, mode):
    file = repository / "notes.txt"
    write = ("fs__write_file", {"path": str(file), "content": "x"})
    async with gateway(mode, "--mode", "ask", replies=[DECLINE, APPROVE] * 2) as client:
        assert "The user refused" in denial(await client.call_tool(*write))
        assert not file.exists()
        assert (error(await client.call_tool(*write)), file.read_text()) == (None, "x")
        assert "The user refused" in denial(await client.call_tool("all__echo", {"message": "hi"}))
        assert text(await client.call_tool("all__echo", {"message": "hi"})) == "Echo: hi"


@BOTH_STYLES
async def test_images_structure_progress_and_questions(gateway, mode):
    steps = []

    async def progress(_done, _total, message):
        steps.append(message)

    filled = types.ElicitResult(action="accept", content={"name": "Ada"})
    async with gateway(mode, replies=[filled]) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        image = await client.call_tool("all__get-tiny-image", {})
        weather = await client.call_tool("all__get-structured-content", {"location": "Chicago"})
        slow = ("all__trigger-long-running-operation", {"duration": 1, "steps": 4})
        await client.call_tool(*slow, progress_callback=progress)
        asked = await client.call_tool("all__trigger-elicitation-request", {})
    assert {"fs__read_text_file", "all__echo"} <= set(names)
    assert image.content[1].mime_type == "image/png"
    assert "temperature" in weather.structured_content
    assert "1 of 4" in steps
    assert "Ada" in text(asked)


def test_what_a_server_wrote_can_be_undone(haft, repository, config):
    def run(*words):
        subprocess.run([haft, *words, "--mcp-config", config], cwd=repository, check=True)

    file = repository / "src/app.py"
    before = file.read_bytes()
    run("call", "fs__write_file", f"path={file}", "content=gone")
    assert file.read_text() == "gone"
    # haft only compared, so it lists the change before it takes it back.
    with pytest.raises(subprocess.CalledProcessError):
        run("undo")
    assert file.read_text() == "gone"
    run("undo")
    assert file.read_bytes() == before


def test_the_one_line_constructor(haft, repository):
    example = Path(haft).parent / "examples/filesystem"
    env = os.environ | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    assert "[FILE] ignored.py" in subprocess.check_output([example, repository], env=env, text=True)


ADDER = """
import sys
from mcp.server.mcpserver import MCPServer

server = MCPServer("adder")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

if sys.argv[1:]:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()
"""


@contextmanager
def adder_on(port):
    with subprocess.Popen([sys.executable, "-c", ADDER, str(port)]) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield
        finally:
            server.kill()


@pytest.mark.parametrize("legacy", [True, False])
async def test_the_python_sdk_on_both_transports_and_after_a_restart(gateway, config, legacy):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    servers = {
        "near": {"command": sys.executable, "args": ["-c", ADDER], "legacy": legacy},
        "far": {"type": "http", "url": f"http://127.0.0.1:{port}/mcp", "legacy": legacy},
    }
    config.write_text(json.dumps({"mcpServers": servers}))
    numbers = {"a": 2, "b": 3}
    with ExitStack() as first:
        first.enter_context(adder_on(port))
        async with gateway("legacy") as client:
            for tool in ["near__add", "far__add"]:
                assert (await client.call_tool(tool, numbers)).structured_content == {"result": 5}
            first.close()
            with adder_on(port):
                # While the server was down, haft may have begun a pause between its tries.
                while "Try again in" in text(again := await client.call_tool("far__add", numbers)):
                    await anyio.sleep(0.5)
                assert text(again) == "5"
