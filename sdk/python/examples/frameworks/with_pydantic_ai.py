"""A pydantic-ai agent fixes the tests in the current folder. It needs OPENAI_API_KEY."""

import haft
from haft.pydantic_ai import HaftToolset
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults


@haft.tool(write="path")
def log_change(cx: haft.Cx, path: str, summary: str) -> str:
    """Adds a line to a changelog."""
    cx.write_text(path, f"{cx.read_text(path)}- {summary}\n")
    return "Logged."


agent = Agent("openai:gpt-6.2-sol", output_type=[str, DeferredToolRequests])

with haft.Runtime(root=".", tools=["base", log_change], ask=["write(*.py)"]) as runtime:
    with runtime.turn() as turn:
        toolsets = [HaftToolset(turn)]
        result = agent.run_sync("Fix the tests, and log the change.", toolsets=toolsets)
        while isinstance(result.output, DeferredToolRequests):
            answers = DeferredToolResults()
            for call in result.output.approvals:
                print(result.output.metadata[call.tool_call_id]["description"])
                answers.approvals[call.tool_call_id] = input("Approve? ") == "y"
            result = agent.run_sync(
                message_history=result.all_messages(),
                deferred_tool_results=answers,
                toolsets=toolsets,
            )

    print(result.output)
    if input("Keep the changes? ") != "y":
        print(turn.undo().text)
