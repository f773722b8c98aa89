"""A deep agent fixes the tests in the current folder. It needs ANTHROPIC_API_KEY."""

import haft
from deepagents import create_deep_agent
from haft.langchain import HaftSandbox, tools
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command


@haft.tool(write="path")
def log_change(cx: haft.Cx, path: str, summary: str) -> str:
    """Adds a line to a changelog."""
    cx.write_text(path, f"{cx.read_text(path)}- {summary}\n")
    return "Logged."


# The file tools and `execute` are deepagents' own, so haft offers only the one above.
with haft.Runtime(root=".", tools=[log_change], ask=["write(*.py)"]) as runtime:
    with runtime.turn() as turn:
        agent = create_deep_agent(
            "anthropic:claude-sonnet-5-6",
            system_prompt=f"The project is in {runtime.cwd}.",
            backend=HaftSandbox(turn),
            tools=tools(turn),
            checkpointer=InMemorySaver(),
        )
        config: RunnableConfig = {"configurable": {"thread_id": "fix"}}
        task = {"role": "user", "content": "Fix the tests, and log the change."}
        result = agent.invoke({"messages": [task]}, config)
        while interrupts := result.get("__interrupt__"):
            answers = {}
            for interrupt in interrupts:
                print(interrupt.value["description"])
                answers[interrupt.id] = {
                    "type": "approve" if input("Approve? ") == "y" else "reject"
                }
            result = agent.invoke(Command(resume=answers), config)

    print(result["messages"][-1].text)
    if input("Keep the changes? ") != "y":
        print(turn.undo().text)
