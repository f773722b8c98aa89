import asyncio
import importlib.util
import sys
import threading

import haft
import pytest
from deepagents import create_deep_agent
from haft.langchain import HaftSandbox, tools
from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from scripted_model import call

MODEL = "anthropic:claude-sonnet-5-6"
THREAD = {"configurable": {"thread_id": "1"}}
GO = {"messages": "Go."}
APPROVE = Command(resume={"type": "approve"})


def plain_agent(scope, saver=None):
    return create_agent(MODEL, tools(scope), checkpointer=saver)


def deep_agent(scope, saver=None):
    return create_deep_agent(MODEL, backend=HaftSandbox(scope), checkpointer=saver)


def own_graph(scope, saver=None):
    offered = tools(scope)
    chat = init_chat_model(MODEL).bind_tools(offered)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [chat.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(offered))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer=saver)


def write(build, path, content="new\n"):
    if build is deep_agent:
        return call("write_file", file_path=str(path), content=content)
    return call("write", path=str(path), content=content)


def shell(build, command):
    return call("execute" if build is deep_agent else "bash", command=command)


def read(build, path):
    if build is deep_agent:
        return call("read_file", file_path=str(path))
    return call("read", path=str(path))


def answer(paused, **reply):
    [interrupt] = paused["__interrupt__"]
    return Command(resume={interrupt.id: reply})


def shown(paused):
    [interrupt] = paused["__interrupt__"]
    return interrupt.value["description"]


@pytest.fixture(params=["sync", "async"])
def run(request):
    if request.param == "sync":
        return lambda agent, input: agent.invoke(input, THREAD)
    loop = asyncio.new_event_loop()
    request.addfinalizer(loop.close)
    return lambda agent, input: loop.run_until_complete(agent.ainvoke(input, THREAD))


@pytest.mark.parametrize("build", [plain_agent, deep_agent, own_graph])
def test_a_file_that_changes_during_the_pause_is_asked_about_again(
    build, run, model, open_runtime, root
):
    file = root / "a.txt"
    file.write_text("old\n")
    saver = InMemorySaver()
    model.will(write(build, file))
    with open_runtime(mode="ask") as first:
        assert "-old\n+new" in shown(run(build(first, saver), GO))

    agent = build(open_runtime(mode="ask"), saver)
    for text in ["the user's work\n", "more of it\n"]:
        file.write_text(text)
        assert f"-{text}+new" in shown(run(agent, APPROVE))
        assert file.read_text() == text

    assert run(agent, APPROVE)["messages"][-1].text == "Done."
    assert file.read_text() == "new\n"


@pytest.mark.parametrize("build", [plain_agent, deep_agent])
def test_an_old_resume_never_approves_a_later_diff(build, model, open_runtime, root):
    file = root / "a.txt"
    agent = build(open_runtime(mode="ask"), InMemorySaver())
    model.will(write(build, file))
    old = answer(agent.invoke(GO, THREAD), type="approve")
    file.write_text("the user's work\n")
    for _ in range(3):
        paused = agent.invoke(old, THREAD)
        assert "-the user's work" in shown(paused)
    assert file.read_text() == "the user's work\n"

    # A client may send the answers so far along with the new one.
    [same] = old.resume.values()
    [interrupt] = paused["__interrupt__"]
    agent.invoke(Command(resume={**old.resume, interrupt.id: same}), THREAD)
    assert file.read_text() == "new\n"


@pytest.mark.parametrize("build", [plain_agent, deep_agent, own_graph])
def test_the_calls_of_a_reply_keep_their_order(build, run, model, runtime, root):
    (root / "a.txt").write_text("old\n")
    model.will(
        [
            shell(build, "sleep 0.1; cp a.txt backup"),
            read(build, root / "backup"),
            write(build, root / "a.txt"),
            shell(build, "cat a.txt"),
        ]
    )
    run(build(runtime), GO)
    assert "old" in model.results[1].text
    assert "new" in model.results[3].text


@pytest.mark.parametrize("build", [plain_agent, deep_agent])
def test_later_calls_wait_for_an_answer_and_get_their_own(
    build, run, model, open_runtime, root, monkeypatch
):
    # The calls that have finished do not come again after a resume.
    monkeypatch.setattr("haft._order.ARRIVAL_TIMEOUT", 0.3)
    agent = build(open_runtime(ask=["write(*.txt)"]), InMemorySaver())
    yes, no = (write(build, root / name) for name in ["yes.txt", "no.txt"])
    model.will([yes, no, shell(build, "ls >> log")])
    paused = run(agent, GO)
    assert "yes.txt" in shown(paused)
    paused = run(agent, answer(paused, type="approve"))
    assert not (root / "log").exists()
    run(agent, answer(paused, type="reject", message="Not that file."))
    assert (root / "log").read_text() == "log\nyes.txt\n"
    assert model.results[1].is_error
    assert "Not that file." in model.results[1].text


def test_reads_and_other_tools_do_not_hold_each_other_up(run, model, open_runtime):
    all_three = threading.Barrier(3, timeout=30)

    @haft.tool(read_only=True, pure=True)
    def look() -> None:
        """Looks."""
        all_three.wait()

    def other() -> str:
        """Is not haft's."""
        return str(all_three.wait())

    model.will([call("other"), call("look"), call("look")])
    run(create_agent(MODEL, [other, *tools(open_runtime(tools=[look]))]), GO)
    assert [result.is_error for result in model.results] == [False, False, False]


def test_an_answer_that_is_not_understood_approves_nothing(model, open_runtime, root):
    agent = plain_agent(open_runtime(mode="ask"), InMemorySaver())
    model.will(write(plain_agent, "a.txt"))
    agent.invoke(GO, THREAD)
    with pytest.raises(ValueError, match="maybe"):
        agent.invoke(Command(resume={"type": "maybe"}), THREAD)
    assert not (root / "a.txt").exists()
    agent.invoke(APPROVE, THREAD)
    assert (root / "a.txt").exists()


def test_calls_that_share_a_node_are_told_to_come_alone(model, open_runtime, root):
    graph = own_graph(open_runtime(mode="ask"), InMemorySaver())
    first = write(own_graph, "a.txt")
    model.will([first, write(own_graph, "b.txt")], first)
    assert "a.txt" in shown(graph.invoke(GO, THREAD))
    assert ["on its own" in result.text for result in model.results] == [True, True]
    graph.invoke(APPROVE, THREAD)
    assert [file.name for file in root.iterdir()] == ["a.txt"]


@pytest.mark.parametrize("build", [plain_agent, deep_agent])
def test_the_runtimes_approver_is_asked_in_place_of_a_pause(build, model, open_runtime, root):
    asked = []
    runtime = open_runtime(mode="ask", approver=lambda ask: asked.append(ask) or True)
    model.will(write(build, root / "a.txt"))
    assert build(runtime).invoke(GO)["messages"][-1].text == "Done."
    assert len(asked) == 1
    assert (root / "a.txt").read_text() == "new\n"


def test_failures_and_images_reach_the_model(run, model, runtime, image):
    model.will(
        call("bash", command="echo one; exit 1"),
        call("read", wrong=1),
        call("read", path="dot.png"),
    )
    messages = run(plain_agent(runtime), GO)["messages"]
    failed, invalid, read = model.results
    assert failed.is_error and "one" in failed.text
    assert invalid.is_error and "wrong" in invalid.text
    assert read.images == [image]
    assert messages[-1].text == "Done."


def test_a_trace_has_only_the_models_arguments(model, runtime):
    traced = []

    class Tracer(BaseCallbackHandler):
        def on_tool_start(self, *_, inputs, **__):
            traced.append(inputs)

    model.will(call("ls", path="."))
    plain_agent(runtime).invoke(GO, {"callbacks": [Tracer()]})
    assert traced == [{"path": "."}]


def test_a_tool_works_outside_a_graph_and_carries_its_data(runtime):
    [bash] = [tool for tool in tools(runtime) if tool.name == "bash"]
    request = {"type": "tool_call", "id": "1", "name": "bash", "args": {"command": "echo hi"}}
    assert bash.invoke(request).artifact["exit_code"] == 0


def test_a_tool_can_have_the_names_that_langchain_uses_for_its_own(run, model, open_runtime):
    def deploy(runtime: str, config: str) -> str:
        """Deploys."""
        return f"{runtime} {config}"

    model.will(call("deploy", runtime="a", config="b"))
    run(plain_agent(open_runtime(tools=[deploy])), GO)
    assert model.results[0].text == "a b"


def test_a_deep_agents_files_and_commands_share_one_file_system(model, runtime, root, image):
    model.will(
        call("write_file", file_path=f"{root}/a.txt", content="from a tool\n"),
        call("execute", command="ls; cat a.txt; echo from a command > b.txt"),
        call("ls", path=str(root)),
        call("read_file", file_path=f"{root}/b.txt"),
        call("read_file", file_path=f"{root}/dot.png"),
        call("delete", file_path=f"{root}/dot.png"),
    )
    turn = runtime.turn()
    deep_agent(turn).invoke(GO)
    _, executed, listed, read, seen, _ = model.results
    assert "a.txt\ndot.png\nfrom a tool" in executed.text
    assert f"{root}/a.txt" in listed.text and f"{root}/b.txt" in listed.text
    assert "from a command" in read.text
    assert seen.images == [image]
    assert sorted(file.name for file in root.iterdir()) == ["a.txt", "b.txt"]
    turn.undo()
    assert [file.name for file in root.iterdir()] == ["dot.png"]


def test_a_deep_agent_asks_about_a_command_and_runs_it_once(model, open_runtime, root):
    agent = deep_agent(open_runtime(mode="ask"), InMemorySaver())
    # The output is so long that deepagents tries to save it, which would need approval too.
    model.will(call("execute", command="echo ran >> log; seq 50000"))
    assert "echo ran >> log" in shown(agent.invoke(GO, THREAD))
    assert agent.invoke(APPROVE, THREAD)["messages"][-1].text == "Done."
    assert (root / "log").read_text() == "ran\n"


def test_a_long_result_is_saved_outside_the_workspace(model, runtime, root):
    model.will(
        call("execute", command="seq 50000"),
        call("read_file", file_path="/large_tool_results/call_0", offset=24999, limit=1),
    )
    deep_agent(runtime).invoke(GO)
    executed, read = model.results
    assert "/large_tool_results/call_0" in executed.text
    assert "25000" in read.text and not read.is_error
    assert list(root.iterdir()) == []


def test_rules_hold_for_each_of_the_sandboxs_methods(open_runtime, root):
    (root / "private").mkdir()
    (root / "private/a.txt").write_text("needle\n")
    (root / "open:1:.txt").write_text("needle\n")
    sandbox = HaftSandbox(open_runtime(deny=["read(private/)"]))
    closed = f"{root}/private/a.txt"
    for result in [
        sandbox.ls(f"{root}/private"),
        sandbox.read(closed),
        sandbox.write(closed, "x"),
        sandbox.edit(closed, "needle", "x"),
        sandbox.delete(closed),
    ]:
        assert "read(private/)" in result.error
    assert sandbox.download_files([closed])[0].error == "permission_denied"
    assert sandbox.upload_files([(closed, b"x")])[0].error == "permission_denied"
    assert "needle" not in sandbox.execute(f"cat {closed}").output
    found = {"path": f"{root}/open:1:.txt", "line": 1, "text": "needle"}
    assert sandbox.grep("needle").matches == [found]
    assert [it["path"] for it in sandbox.glob("*.txt").matches] == [found["path"]]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", [".ci/c.py", "a.py", "src/b.py"]),
        ("**/*.py", ["a.py", "src/b.py"]),
        ("/*.py", ["a.py"]),
        ("src/?.{py,rs}", ["src/b.py"]),
        ("[ab].py", ["a.py", "src/b.py"]),
        (".*", [".d.py"]),
    ],
)
def test_glob_follows_deepagents_rules(pattern, expected, runtime, root):
    for name in ["a.py", "src/b.py", ".ci/c.py", ".d.py"]:
        runtime.write_text(name, "")
    matches = HaftSandbox(runtime).glob(pattern, str(root)).matches
    assert sorted(it["path"] for it in matches) == [f"{root}/{name}" for name in expected]


def test_grep_says_when_it_left_matches_out(runtime):
    runtime.write_text("a.txt", "x\n" * 3)
    sandbox = HaftSandbox(runtime)
    assert sandbox.grep("x", max_count=2).truncated
    assert not sandbox.grep("x", max_count=3).truncated


def test_a_command_that_runs_out_of_time_keeps_its_output(runtime):
    result = HaftSandbox(runtime).execute("echo begun; sleep 60", timeout=1)
    assert result.output.startswith("begun\n[")
    assert result.exit_code != 0


@pytest.mark.anyio
async def test_cancelling_a_command_ends_it(runtime, sleeper):
    task = asyncio.create_task(HaftSandbox(runtime).aexecute(sleeper.command))
    await asyncio.to_thread(sleeper.wait_for_start)
    task.cancel()
    await asyncio.to_thread(sleeper.wait_for_end)
    assert task.cancelled()


def test_only_the_sandbox_needs_deepagents(monkeypatch, runtime):
    for name in [name for name in sys.modules if "deepagents" in name]:
        monkeypatch.setitem(sys.modules, name, None)
    spec = importlib.util.find_spec("haft.langchain")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert module.tools(runtime)
    with pytest.raises(ImportError, match="deepagents"):
        _ = module.HaftSandbox
