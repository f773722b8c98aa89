import asyncio
import contextvars
import inspect
import sys

import haft
import pytest


@pytest.mark.parametrize(
    ("blocking", "twin"),
    [(haft.Runtime, haft.AsyncRuntime), (haft.Turn, haft.AsyncTurn), (haft.Cx, haft.AsyncCx)],
)
def test_the_twins_have_the_same_methods(blocking, twin):
    def methods(cls):
        return {
            name: inspect.signature(member).parameters if callable(member) else None
            for name, member in inspect.getmembers(cls)
            if not name.startswith("_")
        }

    assert methods(blocking) == methods(twin)


@pytest.mark.asyncio
async def test_every_kind_of_method_works(root):
    async def pieces():
        yield b"one "
        yield b"two\n"

    async def keep(piece):
        kept.append(piece)

    kept = []
    async with haft.AsyncRuntime(root) as runtime:
        async with runtime.turn() as turn:
            await turn.mkdir("a")
            await turn.write_from("a/one", pieces())
            await turn.copy("a/one", "a/two")
            await turn.move("a/two", "a/three")
            await turn.remove("a/one")
            await turn.write_text("b", "b")
            await turn.write_bytes("c", b"c")
        await runtime.read_into("a/three", keep)
        assert kept == [b"one two\n"]
        assert await runtime.list("a") == [haft.Entry("three", "file", 8)]
        assert await runtime.realpath("b") == str(root / "b")
        assert (await runtime.run(["cat", "b", "c"])).stdout == b"bc"
        assert [it.ok for it in await runtime.batch([("read", "b"), ("read", "d")])] == [
            True,
            False,
        ]
        assert (await runtime.explain("read", "b")).decision == "allow"
        assert await runtime.prepare("t1", "read", "b") == []
        assert (await runtime.history(1, changes=True))[0].turn == turn.name
        assert "+one two" in await turn.diff()
        await turn.undo()
        assert not await runtime.exists("a")


def test_it_opens_on_first_use_and_outlives_a_loop(root, monkeypatch):
    monkeypatch.chdir(root)
    runtime = haft.AsyncRuntime(".")
    monkeypatch.chdir(root.parent)

    async def write_all():
        await asyncio.gather(*(runtime.write_text(name, name) for name in "abc"))

    asyncio.run(write_all())
    assert asyncio.run(runtime.read_text(root / "b")) == "b"
    assert len({it.conversation for it in runtime.sync.history(4)}) == 1
    asyncio.run(runtime.close())


@pytest.mark.asyncio
async def test_wrong_settings_fail_on_each_use(root):
    runtime = haft.AsyncRuntime(root, tools=["raed"])
    for _ in range(2):
        with pytest.raises(ValueError, match="raed"):
            await runtime.tools()
    await runtime.close()


@pytest.mark.asyncio
async def test_either_twin_gives_the_other_with_the_same_scope(runtime, root):
    turn = runtime.turn()
    await turn.aio.write_text("a", "")
    turn.aio.sync.write_text("b", "")
    await turn.aio.undo()
    assert list(root.iterdir()) == []


@pytest.mark.asyncio
async def test_async_callbacks_run_on_the_callers_loop_in_its_context(open_either):
    user = contextvars.ContextVar("user")
    seen = set()

    async def note(_):
        seen.add((asyncio.get_running_loop(), user.get()))
        return True

    @haft.tool(write="path")
    async def inner(cx: haft.AsyncCx, path: str):
        """Writes through both its context and the runtime."""
        await note(None)
        await cx.write_text(path, "one")
        await runtime.write_text(path, await cx.read_text(path) + " two")

    @haft.tool(delegate=True, confirm=True)
    def outer(cx: haft.Cx):
        """Blocks on an async tool."""
        cx.call("inner", {"path": "a"}).check()

    runtime = open_either(tools=[inner, outer], policy=note, approver=note, listener=note).aio
    user.set("ann")
    (await runtime.call("outer")).check()
    assert await runtime.read_text("a") == "one two"
    assert seen == {(asyncio.get_running_loop(), "ann")}


@pytest.mark.asyncio
async def test_a_blocking_call_on_a_loop_can_reach_an_async_tool(open_runtime):
    async def answer():
        """Answers."""
        return 42

    assert open_runtime(tools=[answer]).call("answer").data == 42


@pytest.mark.asyncio
async def test_cancelling_a_task_ends_its_command(open_either, sleeper):
    runtime = open_either().aio
    task = asyncio.create_task(runtime.run(sleeper.command))
    await asyncio.to_thread(sleeper.wait_for_start)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    sleeper.wait_for_end()
    assert (await runtime.run("true")).exit_code == 0


@pytest.mark.asyncio
async def test_an_async_tool_is_cancelled_with_its_call(open_either):
    began = asyncio.Event()
    ended = asyncio.Event()

    async def stuck():
        """Never returns."""
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    cancel = haft.Cancel()
    task = asyncio.create_task(open_either(tools=[stuck]).aio.call("stuck", cancel=cancel))
    await asyncio.wait_for(began.wait(), 30)
    cancel.cancel()
    assert (await task).error.kind == "cancelled"
    await asyncio.wait_for(ended.wait(), 30)


@pytest.mark.asyncio
async def test_an_async_tool_that_exits_does_not_stop_the_loop(open_runtime):
    async def leave():
        """Exits."""
        sys.exit(2)

    assert "exit" in (await open_runtime(tools=[leave]).aio.call("leave")).error.message
