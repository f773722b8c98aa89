"""What passes through the gateway besides tools, from a server on the official Python SDK."""

import json
import sys
import time
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

pytestmark = pytest.mark.anyio

PROGRAMS = Path(__file__).parent / "node_modules/.bin"
FIXTURES = {
    "command": sys.executable,
    "args": [str(Path(__file__).parent / "conformance/upstream.py")],
}
EVERYTHING = {"command": str(PROGRAMS / "mcp-server-everything")}


@pytest.fixture(params=["legacy", "2026-07-28"])
def gateway(request, haft, repository):
    def connect(servers, *flags):
        file = repository.parent / "mcp.json"
        file.write_text(json.dumps({"mcpServers": servers}))
        arguments = ["serve", "--root", str(repository), "--mcp-config", str(file), *flags]
        return Client(StdioServerParameters(command=haft, args=arguments), mode=request.param)

    return connect


async def until(holds):
    with anyio.fail_after(30):
        while not await holds():
            await anyio.sleep(0.1)


async def test_prompts_and_resources_of_two_servers_are_one_list_each(gateway):
    async def has_both():
        names = {prompt.name for prompt in (await client.list_prompts()).prompts}
        return {"own__test_simple_prompt", "all__simple-prompt"} <= names

    async with gateway({"own": FIXTURES, "all": EVERYTHING}) as client:
        await until(has_both)
        arguments = {"arg1": "a", "arg2": "b"}
        prompt = await client.get_prompt("own__test_prompt_with_arguments", arguments)
        assert "arg1='a', arg2='b'" in prompt.messages[0].content.text

        resources = (await client.list_resources()).resources
        assert {"test", "demo"} == {resource.uri.split(":")[0] for resource in resources}
        for resource in resources:
            assert (await client.read_resource(resource.uri)).contents[0].uri == resource.uri
        assert "ID: 7" in (await client.read_resource("test://template/7/data")).contents[0].text

        links = await client.call_tool("all__get-resource-links", {"count": 2})
        uri = links.content[0].text.split("Link: ")[-1].split(" ")[0]
        assert (await client.read_resource(uri)).contents


async def test_a_call_that_reports_progress_outlasts_its_time_limit(gateway):
    async def has_tool():
        return tool in [tool.name for tool in (await client.list_tools()).tools]

    async def note(progress, total, _message):
        reports.append((progress, total))

    tool, reports = "all__trigger-long-running-operation", []
    async with gateway({"all": {**EVERYTHING, "timeout_ms": 3000}}) as client:
        await until(has_tool)
        began = time.monotonic()
        result = await client.call_tool(tool, {"duration": 4, "steps": 8}, progress_callback=note)
        assert not result.is_error and time.monotonic() - began > 3
        assert reports[:7] == [(step, 8) for step in range(1, 8)]
