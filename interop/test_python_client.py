"""The official Python client against `haft serve`, in both styles of the protocol."""

import json

import pytest
from mcp import Client, MCPError, StdioServerParameters, types

pytestmark = pytest.mark.anyio

BOTH_STYLES = pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
WRITE = {"path": "notes.txt", "content": "from the model\n"}
APPROVE = types.ElicitResult(action="accept", content={"decision": "approve"})


def connect(haft, repository, mode, *flags, **options):
    server = StdioServerParameters(command=haft, args=["serve", "--root", str(repository), *flags])
    return Client(server, mode=mode, **options)


@BOTH_STYLES
async def test_finds_greps_reads_and_edits(haft, repository, mode):
    async with connect(haft, repository, mode) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.content[0].text

        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names[:5] == ["read", "ls", "find", "grep", "edit"]
        assert await call("find", pattern="*.py") == "src/app.py\n"
        assert await call("grep", pattern="port") == "src/app.py:1:port = 80\n"
        assert await call("read", path="src/app.py", offset=2) == "host = 'a'\r\n"
        assert "+port = 8080" in await call("edit", path="src/app.py", old="80", new="8080")
    assert (repository / "src/app.py").read_bytes() == b"port = 8080\r\nhost = 'a'\r\n"


EDIT = types.ElicitResult(
    action="accept",
    content={"decision": "edit", "arguments": json.dumps({"content": "from the user\n"})},
)


@BOTH_STYLES
@pytest.mark.parametrize(
    ("replies", "content"),
    [
        ([APPROVE], "from the model\n"),
        ([EDIT, APPROVE], "from the user\n"),
        ([types.ElicitResult(action="decline")], None),
    ],
    ids=["approve", "edit", "decline"],
)
async def test_reviews_a_write(haft, repository, mode, replies, content):
    shown = []

    async def review(_context, params):
        shown.append(params.message)
        return replies[len(shown) - 1]

    async with connect(haft, repository, mode, "--mode=ask", elicitation_callback=review) as client:
        result = await client.call_tool("write", WRITE)

    file = repository / "notes.txt"
    assert len(shown) == len(replies)
    assert f"+{content or WRITE['content']}" in shown[-1]
    assert (file.read_text() if file.exists() else None) == content
    assert result.meta.get("haft/error") == (None if content else "denied")
    assert content or "The user refused" in result.content[0].text


async def test_an_altered_or_replayed_approval_is_refused(haft, repository):
    async def never(_context, _params):
        raise AssertionError("the test answers by itself")

    file = repository / "notes.txt"
    options = {"elicitation_callback": never}
    async with connect(haft, repository, "2026-07-28", "--mode=ask", **options) as client:
        first = await client.session.call_tool("write", WRITE, allow_input_required=True)

        async def retry(arguments, state):
            answers = {name: APPROVE for name in first.input_requests}
            return await client.call_tool(
                "write", arguments, input_responses=answers, request_state=state
            )

        token = first.request_state
        for forged in [(WRITE | {"content": "altered"}, token), (WRITE, token[:-4] + "AAAA")]:
            with pytest.raises(MCPError, match="was altered"):
                await retry(*forged)
        assert not file.exists()
        assert "haft/error" not in (await retry(WRITE, token)).meta
        file.unlink()
        replayed = await retry(WRITE, token)
        assert replayed.meta["haft/error"] == "denied"
        assert "has been used" in replayed.content[0].text
        assert not file.exists()
