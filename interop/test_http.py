"""The official Python client against `haft serve --http`, with a token and a server behind it."""

import json
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from mcp import Client, types
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])]

TOKEN = "0123456789abcdef0123"
FILESYSTEM = Path(__file__).parent / "node_modules/.bin/mcp-server-filesystem"
CONFIG = f"""
[[serve.token]]
name = "agent"
token = "{TOKEN}"
mode = "ask"
policy.deny = ["tool(fs__move_file)"]
"""


@pytest.fixture
def connect(haft, repository, mode):
    config, servers = repository.parent / "haft.toml", repository.parent / "mcp.json"
    config.write_text(CONFIG)
    filesystem = {"command": str(FILESYSTEM), "args": [str(repository)]}
    servers.write_text(json.dumps({"mcpServers": {"fs": filesystem}}))
    command = [haft, "serve", "--http", "0", "--config", config, "--mcp-config", servers]

    @asynccontextmanager
    async def connect(*actions):
        actions = iter(actions)

        async def review(_context, _form):
            action = next(actions)
            content = {"decision": "approve"} if action == "accept" else None
            return types.ElicitResult(action=action, content=content)

        async with create_mcp_http_client(headers={"Authorization": f"Bearer {TOKEN}"}) as http:
            transport = streamable_http_client(url, http_client=http)
            async with Client(transport, mode=mode, elicitation_callback=review) as client:
                yield client

    with subprocess.Popen(command, cwd=repository, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr if "http://" in line).split()[-1]
            yield connect
            server.terminate()
            server.wait(timeout=60)
        finally:
            server.kill()
    assert server.returncode == 0


def denial(result):
    """The message of a call that must have been denied."""
    assert result.meta["haft/error"] == "denied", result
    return result.content[0].text


async def test_an_edit_waits_for_its_approval(connect, repository):
    edit = {"path": "src/app.py", "old": "80", "new": "8080"}
    async with connect("decline", "accept") as client:
        assert "The user refused" in denial(await client.call_tool("edit", edit))
        assert b"8080" not in (repository / "src/app.py").read_bytes()
        assert "+port = 8080" in (await client.call_tool("edit", edit)).content[0].text


async def test_imported_tools_obey_the_callers_rules(connect, repository):
    file = repository / "new.txt"
    async with connect("accept") as client:
        written = await client.call_tool("fs__write_file", {"path": str(file), "content": "x"})
        assert not written.is_error, written
        move = {"source": str(file), "destination": f"{file}.moved"}
        assert "the deny rule" in denial(await client.call_tool("fs__move_file", move))
    assert file.read_text() == "x"
