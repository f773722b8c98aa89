import json

import pytest
from agents import (
    Agent,
    Runner,
    RunState,
    ToolGuardrailFunctionOutput,
    function_tool,
    tool_input_guardrail,
)
from haft.openai_agents import apply_patch_tool, asks, describe, function_tools, shell_tool
from scripted_model import Call, call

pytestmark = pytest.mark.anyio

WRITE = call("write", path="a.txt", content="new\n")
ADD = call("apply_patch", type="update_file", path="a.txt", diff="@@\n old\n+new\n")
ECHO = call("shell", commands=["true", "echo new >> a.txt"])


def agent_on(scope):
    tools = [shell_tool(scope), apply_patch_tool(scope), *function_tools(scope)]
    return Agent(name="Test", model="gpt-6.2-sol", tools=tools)


async def resume(scope, paused, *, approve=True, **options):
    """Goes on from saved state, as another process would."""
    agent = agent_on(scope)
    state = await RunState.from_json(agent, json.loads(paused.to_state().to_string()))
    [interruption] = state.get_interruptions()
    (state.approve if approve else state.reject)(interruption, **options)
    return await Runner.run(agent, state)


async def test_a_command_of_seven_seconds_finishes(model, runtime):
    command = "sleep 7; echo finished"
    model.will([call("bash", command=command), call("shell", commands=[command])])
    await Runner.run(agent_on(runtime), "Go.")
    assert [result.text.strip() for result in model.results] == ["finished", "finished"]


async def test_each_command_has_its_streams_and_its_exit_code(model, runtime):
    model.will(call("shell", commands=["printf out; printf err >&2; exit 7", "printf next"]))
    await Runner.run(agent_on(runtime), "Go.")
    assert model.results[0].commands == [
        {"stdout": "out", "stderr": "err", "outcome": {"type": "exit", "exit_code": 7}},
        {"stdout": "next", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}},
    ]


async def test_a_timeout_or_a_refusal_stops_the_later_commands(model, open_runtime, root):
    model.will(
        call("shell", commands=["echo begun; sleep 60", "touch a"], timeout_ms=1000),
        call("shell", commands=["git push", "touch a"]),
    )
    await Runner.run(agent_on(open_runtime(deny=["run(git push *)"])), "Go.")
    [timed_out], [refused] = (result.commands for result in model.results)
    assert (timed_out["stdout"], timed_out["outcome"]) == ("begun\n", {"type": "timeout"})
    assert "run(git push *)" in refused["stderr"]
    assert refused["outcome"]["exit_code"] == 126
    assert not (root / "a").exists()


async def test_long_output_keeps_its_beginning_and_its_end(model, runtime):
    model.will(call("shell", commands=["seq 100000"]))
    await Runner.run(agent_on(runtime), "Go.")
    text = model.results[0].text
    assert text.startswith("1\n2\n") and text.endswith("\n100000\n")
    assert "characters are left out" in text and len(text) < 31_000


async def test_patches_create_change_move_and_delete_files(model, runtime, root):
    (root / "gone.txt").write_text("gone\n")
    model.will(
        call("apply_patch", type="create_file", path="src/a.txt", diff="+one\n+two\n"),
        call("apply_patch", type="update_file", path="src/a.txt", diff="-two\n+2", move_to="b.txt"),
        call("apply_patch", type="delete_file", path="gone.txt"),
        call("apply_patch", type="update_file", path="b.txt", diff="@@\n-absent\n+x\n"),
    )
    turn = runtime.turn()
    await Runner.run(agent_on(turn), "Go.")
    assert [result.is_error for result in model.results] == [False, False, False, True]
    assert {it.name: it.read_text() for it in root.rglob("*.txt")} == {"b.txt": "one\n2\n"}
    turn.undo()
    assert [file.name for file in root.iterdir()] == ["gone.txt"]


async def test_failures_and_images_reach_the_model(model, runtime, image):
    model.will(call("read", path="absent"), call("read", wrong=1), call("read", path="dot.png"))
    await Runner.run(agent_on(runtime), "Go.")
    absent, invalid, read = model.results
    assert absent.text.startswith("Error (not_found): ")
    assert invalid.text.startswith("Error (invalid_arguments): ")
    assert read.images == [image]


async def test_broken_json_never_runs_even_if_approved(model, runtime, root):
    model.will(Call("bash", "touch a"))
    # The SDK itself asks about arguments that it cannot parse.
    paused = await Runner.run(agent_on(runtime), "Go.")
    assert "touch a" in await describe(runtime, paused.interruptions[0])
    await resume(runtime, paused)
    assert "must be a JSON object" in model.results[0].text
    assert not (root / "a").exists()


@pytest.mark.parametrize("step", [WRITE, ADD, ECHO], ids=lambda step: step.tool)
async def test_a_call_waits_for_approval_across_a_restart(step, model, open_runtime, root):
    (root / "a.txt").write_text("old\n")
    model.will(step, step)
    with open_runtime(mode="ask") as first:
        paused = await Runner.run(agent_on(first), "Go.")
    second = open_runtime(mode="ask")
    assert "new" in await describe(second, paused.interruptions[0])

    paused = await resume(second, paused, approve=False)
    assert (root / "a.txt").read_text() == "old\n"
    assert (await resume(second, paused)).final_output == "Done."
    assert (root / "a.txt").read_text().endswith("new\n")


@pytest.mark.parametrize("step", [WRITE, ADD], ids=lambda step: step.tool)
async def test_a_file_that_changes_during_the_pause_is_asked_about_again(
    step, model, open_runtime, root
):
    runtime = open_runtime(mode="ask")
    (root / "a.txt").write_text("old\n")
    model.will(step, step)
    paused = await Runner.run(agent_on(runtime), "Go.")

    (root / "a.txt").write_text("old\nthe user's work\n")
    paused = await resume(runtime, paused)
    assert "make the same call again" in model.results[0].text
    assert (root / "a.txt").read_text() == "old\nthe user's work\n"
    [ask] = await asks(runtime, paused.interruptions[0])
    assert "the user's work" in ask.preview

    await resume(runtime, paused)
    assert "new\n" in (root / "a.txt").read_text()


@pytest.mark.parametrize("step", [WRITE, ADD, ECHO], ids=lambda step: step.tool)
async def test_always_approve_covers_the_tools_later_calls(step, model, open_runtime, root):
    runtime = open_runtime(mode="ask")
    (root / "a.txt").write_text("old\n")
    later = Call(step.tool, json.loads(json.dumps(step.arguments).replace("new", "later")))
    model.will(step, later)
    paused = await Runner.run(agent_on(runtime), "Go.")
    assert (await resume(runtime, paused, always_approve=True)).final_output == "Done."
    assert "later\n" in (root / "a.txt").read_text()


async def test_the_calls_of_a_reply_keep_their_order(model, runtime, root):
    (root / "a.txt").write_text("old\n")
    backup = call("bash", command="sleep 0.1; cp a.txt backup")
    model.will([backup, call("read", path="backup"), WRITE, call("bash", command="cat a.txt")])
    await Runner.run(agent_on(runtime), "Go.")
    assert "old" in model.results[1].text
    assert "new" in model.results[3].text


async def test_a_call_does_not_overtake_one_that_has_paused(model, open_runtime, root):
    agent = agent_on(open_runtime(ask=["write(a.txt)", "run(cat *)"]))
    touch = call("bash", command="touch ran")
    model.will([WRITE, call("bash", command="cat a.txt"), touch], touch)
    state = (await Runner.run(agent, "Go.")).to_state()
    assert list(root.iterdir()) == []
    for interruption in state.get_interruptions():
        state.approve(interruption)
    await Runner.run(agent, state)
    assert "new" in model.results[1].text
    assert "Make this call again" in model.results[2].text
    assert (root / "ran").exists()


async def test_a_call_that_a_guardrail_stops_holds_up_no_other(model, runtime, root, monkeypatch):
    monkeypatch.setattr("haft._order.ARRIVAL_TIMEOUT", 0.01)
    agent = agent_on(runtime)
    [bash] = [tool for tool in agent.tools if tool.name == "bash"]
    refuse = tool_input_guardrail(lambda _: ToolGuardrailFunctionOutput.reject_content("No."))
    bash.tool_input_guardrails = [refuse]
    model.will([call("bash", command="touch ran"), WRITE])
    await Runner.run(agent, "Go.")
    assert [file.name for file in root.iterdir()] == ["a.txt"]


async def test_the_runtimes_approver_is_asked_in_place_of_a_pause(model, open_runtime, root):
    asked = []
    runtime = open_runtime(mode="ask", approver=lambda ask: asked.append(ask.tool) or True)
    (root / "a.txt").write_text("old\n")
    model.will(ADD, WRITE, ECHO)
    assert (await Runner.run(agent_on(runtime), "Go.")).final_output == "Done."
    assert asked == ["patch", "write", "bash", "bash"]


async def test_an_interruption_of_another_tool_is_described_too(model, runtime):
    @function_tool(needs_approval=True)
    def pay(amount: int) -> str:
        return f"Paid {amount}."

    model.will(call("pay", amount=5))
    [interruption] = (await Runner.run(Agent(name="Test", tools=[pay]), "Go.")).interruptions
    assert await asks(runtime, interruption) == []
    assert await describe(runtime, interruption) == """pay '{"amount": 5}'"""
