"""A model that follows a script, behind OpenAI's Responses API and Anthropic's Messages API.

It refuses what the providers are documented to refuse, so that a run which passes here would not
end in a 400 there.
"""

import base64
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
ANTHROPIC_TOOLS = {"bash_20250124": "bash", "text_editor_20250728": "str_replace_based_edit_tool"}


@dataclass
class Call:
    tool: str
    # A string is sent as it is, which is how to send broken JSON.
    arguments: dict | str


def call(tool, /, **arguments):
    return Call(tool, arguments)


@dataclass
class Result:
    """What the model was told about one call."""

    text: str = ""
    # Always false where the API has no way to say so.
    is_error: bool = False
    images: list = field(default_factory=list)
    # For OpenAI's shell: the output of each command.
    commands: list = field(default_factory=list)


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


class ScriptedModel:
    def __init__(self):
        self.requests = []
        self.refusals = []
        self._steps = []
        self._call_ids = []
        self._results = {}
        # The request that each of Anthropic's replies would go on from, by the reply's id.
        self._threads = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def will(self, *steps):
        """Each step is one reply, with a call or a list of calls. After them it says "Done."."""
        self._steps += [step if isinstance(step, list) else [step] for step in steps]

    @property
    def results(self):
        """The result of each call, in the order of the script."""
        return [self._results[id] for id in self._call_ids if id in self._results]

    def reply(self, path, request):
        api = {"/v1/responses": Responses, "/v1/messages": Messages}.get(path)
        require(api, f"there is nothing at {path}")
        require(not request.get("stream"), "this model does not stream")
        request = self._with_thread(request)
        self.requests.append(request)
        tools = [api.tool_name(tool) for tool in request.get("tools", [])]
        require(len(set(tools)) == len(tools), f"tool names must be unique: {tools}")
        self._results |= api.results(request)

        calls = {}
        for step in self._steps.pop(0) if self._steps else []:
            require(step.tool in tools, f"the script calls {step.tool}, which is not in {tools}")
            id = f"call_{len(self._call_ids)}"
            self._call_ids.append(id)
            calls[id] = step
        reply = api.reply(len(self.requests), request["model"], calls)
        if "thread" in request:
            said = {"role": "assistant", "content": reply["content"]}
            self._threads[reply["id"]] = {**request, "messages": [*request["messages"], said]}
        return reply

    def _with_thread(self, request):
        """Anthropic's runner sends only what is new, and the server has the rest."""
        thread = request.get("thread", {})
        if thread.get("type") != "continue":
            return request
        earlier = self._threads.get(thread["previous_message_id"])
        require(earlier, "there is no such thread")
        require("tools" not in request, "a thread's tools are set when it is created")
        return {**earlier, **request, "messages": earlier["messages"] + request["messages"]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            reply = model.reply(self.path.partition("?")[0], request)
            self.send_response(200)
        except Refused as refusal:
            model.refusals.append(str(refusal))
            reply = {"error": {"type": "invalid_request_error", "message": str(refusal)}}
            self.send_response(400)
        body = json.dumps(reply).encode()
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def check_function(name, schema):
    require(TOOL_NAME.fullmatch(name), f"{name!r} is not a valid name for a tool")
    require(schema.get("type") == "object", f"the schema of {name} must be of type object")
    choices = {"oneOf", "anyOf", "allOf"} & schema.keys()
    require(not choices, f"the schema of {name} has {choices} at its top level")


def decode_image(mime_type, data):
    require(mime_type in IMAGE_TYPES, f"{mime_type} is not a supported image type")
    return base64.b64decode(data, validate=True)


class Responses:
    @staticmethod
    def tool_name(tool):
        if tool["type"] != "function":
            require(tool["type"] in ("shell", "apply_patch"), f"unknown tool type {tool['type']}")
            return tool["type"]
        schema = tool["parameters"]
        check_function(tool["name"], schema)
        if tool.get("strict"):
            is_closed = schema.get("additionalProperties") is False
            has_no_options = set(schema.get("required", [])) == set(schema.get("properties", []))
            require(is_closed and has_no_options, f"the schema of {tool['name']} is not strict")
        return tool["name"]

    @classmethod
    def results(cls, request):
        unanswered = {}
        results = {}
        for item in request["input"]:
            kind = item.get("type", "message")
            if kind.endswith("_call"):
                unanswered[item["call_id"]] = kind
            elif kind.endswith("_call_output"):
                asked = unanswered.pop(item["call_id"], None)
                require(f"{asked}_output" == kind, f"no call found for {item['call_id']}")
                results[item["call_id"]] = cls.result(item)
        require(not unanswered, f"no tool output found for {list(unanswered)}")
        return results

    @staticmethod
    def result(item):
        output = item.get("output", "")
        if item["type"] == "apply_patch_call_output":
            require(item["status"] in ("completed", "failed"), "unknown status")
            return Result(output, is_error=item["status"] == "failed")
        if item["type"] == "shell_call_output":
            for ran in output:
                require(ran.keys() == {"stdout", "stderr", "outcome"}, f"bad shell output: {ran}")
                has_code = isinstance(ran["outcome"].get("exit_code"), int)
                require(has_code == (ran["outcome"]["type"] == "exit"), f"bad outcome: {ran}")
            return Result("".join(ran["stdout"] + ran["stderr"] for ran in output), commands=output)
        if isinstance(output, str):
            return Result(output)
        result = Result()
        for part in output:
            if part["type"] == "input_image":
                mime_type, data = part["image_url"].removeprefix("data:").split(";base64,")
                result.images.append(decode_image(mime_type, data))
            else:
                require(part["type"] == "input_text", f"unknown content type {part['type']}")
                result.text += part["text"]
        return result

    @classmethod
    def reply(cls, number, model, calls):
        text = {"type": "output_text", "text": "Done.", "annotations": []}
        done = {"type": "message", "role": "assistant", "content": [text]}
        items = [{"call_id": id, **cls.item(call)} for id, call in calls.items()] or [done]
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 0,
            "model": model,
            "status": "completed",
            "output": [
                {"id": f"item_{number}_{index}", "status": "completed", **item}
                for index, item in enumerate(items)
            ],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    @staticmethod
    def item(call):
        if call.tool == "shell":
            return {"type": "shell_call", "action": call.arguments}
        if call.tool == "apply_patch":
            return {"type": "apply_patch_call", "operation": call.arguments}
        text = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
        return {"type": "function_call", "name": call.tool, "arguments": text}


class Messages:
    @staticmethod
    def tool_name(tool):
        kind = tool.get("type", "custom")
        if kind == "custom":
            check_function(tool["name"], tool["input_schema"])
        else:
            require(ANTHROPIC_TOOLS.get(kind) == tool["name"], f"{kind} has another name")
            require("input_schema" not in tool, f"{kind} takes no schema")
        return tool["name"]

    @classmethod
    def results(cls, request):
        require("max_tokens" in request, "max_tokens is required")
        unanswered = []
        results = {}
        for message in request["messages"]:
            require(message["content"], "a message must not be empty")
            blocks = cls.blocks(message["content"])
            answers = [block for block in blocks if block["type"] == "tool_result"]
            require(answers == blocks[: len(answers)], "tool results must come first")
            answered = sorted(block["tool_use_id"] for block in answers)
            require(answered == sorted(unanswered), f"{unanswered} were answered by {answered}")
            results |= {block["tool_use_id"]: cls.result(block) for block in answers}
            unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
        require(not unanswered, f"{unanswered} have no results")
        return results

    @staticmethod
    def blocks(content):
        if isinstance(content, str):
            return [{"type": "text", "text": content}] if content else []
        for block in content:
            require(block["type"] != "text" or block["text"].strip(), "text must not be blank")
        return content

    @classmethod
    def result(cls, answer):
        result = Result(is_error=answer.get("is_error", False))
        blocks = cls.blocks(answer.get("content", ""))
        require(blocks or not result.is_error, "an error must have content")
        for block in blocks:
            if block["type"] == "image":
                source = block["source"]
                result.images.append(decode_image(source["media_type"], source["data"]))
            else:
                require(block["type"] == "text", f"unknown content type {block['type']}")
                result.text += block["text"]
        return result

    @staticmethod
    def reply(number, model, calls):
        uses = [
            {"type": "tool_use", "id": id, "name": call.tool, "input": call.arguments}
            for id, call in calls.items()
        ]
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": uses or [{"type": "text", "text": "Done."}],
            "stop_reason": "tool_use" if uses else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
