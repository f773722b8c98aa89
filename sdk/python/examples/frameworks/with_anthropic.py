"""Claude fixes the tests in the current folder. It needs ANTHROPIC_API_KEY."""

import haft
from anthropic import Anthropic
from haft.anthropic import describe, tools


@haft.tool(write="path")
def log_change(cx: haft.Cx, path: str, summary: str) -> str:
    """Adds a line to a changelog."""
    cx.write_text(path, f"{cx.read_text(path)}- {summary}\n")
    return "Logged."


def approve(ask: haft.Ask) -> bool:
    print(describe(ask))
    return input("Approve? ") == "y"


with haft.Runtime(
    root=".", tools=["base", log_change], ask=["write(*.py)"], approver=approve
) as runtime:
    with runtime.turn() as turn:
        runner = Anthropic().beta.messages.tool_runner(
            model="claude-sonnet-5-6",
            max_tokens=8000,
            tools=tools(turn),
            messages=[{"role": "user", "content": "Fix the tests, and log the change."}],
        )
        answer = runner.until_done()

    print(*(block.text for block in answer.content if block.type == "text"))
    if input("Keep the changes? ") != "y":
        print(turn.undo().text)
