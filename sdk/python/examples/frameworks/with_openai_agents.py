"""An OpenAI agent fixes the tests in the current folder. It needs OPENAI_API_KEY."""

import asyncio

import haft
from agents import Agent, ModelSettings, Runner, Tool
from haft.openai_agents import apply_patch_tool, describe, function_tools, shell_tool


@haft.tool(write="path")
def log_change(cx: haft.Cx, path: str, summary: str) -> str:
    """Adds a line to a changelog."""
    cx.write_text(path, f"{cx.read_text(path)}- {summary}\n")
    return "Logged."


async def main() -> None:
    async with haft.AsyncRuntime(root=".", tools=[log_change], ask=["write(*.py)"]) as runtime:
        async with runtime.turn() as turn:
            tools: list[Tool] = [shell_tool(turn), apply_patch_tool(turn), *function_tools(turn)]
            # The SDK would run a reply's patches and commands side by side.
            settings = ModelSettings(parallel_tool_calls=False)
            agent = Agent(name="Fixer", model="gpt-6.2-sol", tools=tools, model_settings=settings)
            result = await Runner.run(agent, "Fix the tests, and log the change.")
            while result.interruptions:
                state = result.to_state()
                for interruption in result.interruptions:
                    print(await describe(turn, interruption))
                    if input("Approve? ") == "y":
                        state.approve(interruption)
                    else:
                        state.reject(interruption)
                result = await Runner.run(agent, state)

        print(result.final_output)
        if input("Keep the changes? ") != "y":
            print((await turn.undo()).text)


asyncio.run(main())
