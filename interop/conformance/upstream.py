"""The prompts and resources that the conformance suite asks for, for haft's gateway to pass on."""

import base64
import itertools
import json

from mcp import types
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.prompts.base import UserMessage

# One grey pixel.
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="

server = MCPServer("fixtures", log_level="WARNING")
numbers = itertools.count()


@server.resource("test://static-text", description="Text.")
def static_text() -> str:
    return "This is the content of the static text resource."


@server.resource("test://static-binary", description="A picture.", mime_type="image/png")
def static_binary() -> bytes:
    return base64.b64decode(PNG)


@server.resource("test://watched-resource", description="For subscriptions.")
def watched() -> str:
    return "Watched."


@server.resource("test://template/{id}/data", description="By id.", mime_type="application/json")
def by_id(id: str) -> str:
    return json.dumps({"id": id, "templateTest": True, "data": f"Data for ID: {id}"})


@server.prompt(description="Has no arguments.")
def test_simple_prompt() -> str:
    return "This is a simple prompt for testing."


@server.prompt(description="Has two arguments.")
def test_prompt_with_arguments(arg1: str, arg2: str) -> str:
    return f"Prompt with arguments: arg1='{arg1}', arg2='{arg2}'"


@server.prompt(description="Has a resource.")
def test_prompt_with_embedded_resource(resourceUri: str) -> list[UserMessage]:
    contents = types.TextResourceContents(uri=resourceUri, mime_type="text/plain", text="Embedded.")
    return [UserMessage(types.EmbeddedResource(resource=contents)), UserMessage("Process it.")]


@server.prompt(description="Has a picture.")
def test_prompt_with_image() -> list[UserMessage]:
    picture = types.ImageContent(data=PNG, mime_type="image/png")
    return [UserMessage(picture), UserMessage("Analyze it.")]


@server.prompt(description="Asks a question first.")
def test_input_required_result_prompt(context: Context) -> str | types.InputRequiredResult:
    if context.input_responses:
        return f"The context is {context.input_responses['user_context'].content}."
    form = {"type": "object", "properties": {"context": {"type": "string"}}}
    params = types.ElicitRequestFormParams(message="What is the context?", requested_schema=form)
    question = types.ElicitRequest(params=params)
    return types.InputRequiredResult(input_requests={"user_context": question})


@server.tool(description="Adds a tool.")
async def change_tools(context: Context) -> str:
    server.add_tool(lambda: "New.", name=f"tool_{next(numbers)}", description="Added later.")
    await context.notify_tools_changed()
    return "Changed."


@server.tool(description="Adds a prompt.")
async def change_prompts(context: Context) -> str:
    server.prompt(f"prompt_{next(numbers)}", description="Added later.")(lambda: "New.")
    await context.notify_prompts_changed()
    return "Changed."


@server.completion()
async def complete(_ref, argument, _context) -> types.Completion:
    return types.Completion(values=[f"{argument.value}Value1"])


if __name__ == "__main__":
    server.run()
