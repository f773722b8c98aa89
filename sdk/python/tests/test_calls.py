import base64
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import haft
import pytest

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def names(runtime):
    return {tool.name for tool in runtime.tools()}


def test_tools_are_chosen_by_name_and_group(open_runtime):
    assert {"read", "bash", "undo"} <= names(open_runtime())
    assert names(open_runtime(tools=["read", "grep"])) == {"read", "grep"}
    assert names(open_runtime(tools=[])) == set()
    chosen = names(open_runtime(tools=["files"], exclude=["write"]))
    assert "edit" in chosen
    assert not chosen & {"write", "bash"}


def test_a_spec_has_what_a_model_needs(open_runtime):
    runtime = open_runtime(tools=["read"])
    [spec] = runtime.tools()
    assert spec.description.startswith("Reads")
    assert spec.schema["required"] == ["path"]
    assert (spec.category, spec.read_only) == ("files", True)
    assert "read" in runtime.guidance()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"tools": ["raed"]}, "raed"),
        ({"deny": ["raed(x)"]}, "raed"),
        ({"config": "no-such.toml"}, "no-such.toml"),
    ],
)
def test_wrong_settings_fail_at_once(open_runtime, settings, words):
    with pytest.raises(ValueError, match=words):
        open_runtime(**settings)


def test_a_wrong_flag_is_explained(open_runtime):
    with pytest.raises(haft.Error, match="read-only"):
        open_runtime(mode="careful")


def test_a_failure_is_an_outcome(runtime):
    outcome = runtime.call("read", '{"path": "none.txt"}', id="call_1")
    assert (outcome.ok, outcome.id, outcome.error.kind) == (False, "call_1", "not_found")
    assert "none.txt" in outcome.text
    with pytest.raises(FileNotFoundError):
        outcome.check()


def nested(depth):
    return {"path": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    "arguments", [{"path": "\ud800"}, {"path": float("nan")}, {"path": object()}, nested(200)]
)
def test_arguments_that_json_cannot_carry_fail_their_call(runtime, arguments):
    assert runtime.call("read", arguments).error.kind == "invalid_arguments"
    assert runtime.call("ls").ok


def test_a_message_that_is_too_large_fails_its_call(runtime):
    assert runtime.call("write", {"path": "a", "content": "x" * (64 << 20)}).error.kind == "limit"
    assert runtime.call("ls").ok


def test_an_image_comes_as_bytes(runtime):
    runtime.write_bytes("a.png", PIXEL)
    assert runtime.call("read", "a.png").content == [haft.Content("image", "image/png", PIXEL)]


def test_a_batch_keeps_the_order_of_calls_that_conflict(open_either):
    write = haft.Call("write", {"path": "a", "content": "new"}, id="first")
    written, read, missing = open_either().batch([write, ("read", "a"), ("read", "b")])
    assert (written.id, written.ok) == ("first", True)
    assert "new" in read.text
    assert missing.error.kind == "not_found"


def test_threads_each_get_their_own_answers(runtime):
    def round_trip(number):
        runtime.write_text(f"{number}.txt", str(number))
        return int(runtime.read_text(f"{number}.txt"))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(round_trip, range(50))) == list(range(50))


def test_explain_runs_nothing(open_runtime, root):
    explained = open_runtime(mode="ask").explain("write", {"path": "a", "content": "new\n"})
    assert explained.decision == "ask"
    assert explained.effects == [{"effect": "write", "path": str(root / "a"), "extent": "file"}]
    assert "+new" in explained.preview
    assert not (root / "a").exists()


def test_the_history_says_who_did_what(runtime):
    scope = runtime.scope(caller="ann", conversation="shop").turn("7")
    scope.write_text("a", "text")
    scope.move("a", "b")
    runtime.read_text("b")
    assert [it.tool for it in runtime.history()] == ["read", "move", "write"]
    [moved] = runtime.history(1, changes=True)
    assert (moved.caller, moved.conversation, moved.turn) == ("ann", "shop", "7")
    assert moved.files == [haft.FileChange("renamed", "b", renamed_from="a")]
    assert abs(datetime.now(timezone.utc) - moved.time) < timedelta(hours=1)


def test_undo_takes_back_the_last_change_or_a_chosen_one(runtime, root):
    first = runtime.call("write", {"path": "a", "content": "one\n"})
    runtime.run("echo two > b")
    runtime.write_text("c", "three\n")
    assert "+three" in runtime.diff()
    assert "+one" in runtime.diff(first.id)
    runtime.undo()
    runtime.undo(first.id)
    assert [it.name for it in root.iterdir()] == ["b"]


def test_an_undo_that_would_lose_work_raises_unless_it_is_forced(runtime, root):
    runtime.write_text("a", "the agent's")
    (root / "a").write_text("the user's own")
    with pytest.raises(haft.Error) as raised:
        runtime.undo()
    assert raised.value.kind == "conflict"
    runtime.undo(force=True)
    assert not (root / "a").exists()


def test_one_turn_is_undone_while_two_other_conversations_write(open_either, root):
    runtime = open_either()
    (root / "old").write_text("old\n")

    def write_on(name):
        # The same name for a turn, in another conversation.
        turn = runtime.scope(conversation=name).turn("1")
        for number in range(20):
            turn.write_text(f"{name}/{number}", name)

    with ThreadPoolExecutor() as pool:
        others = [pool.submit(write_on, name) for name in ("left", "right")]
        with runtime.turn("1") as turn:
            turn.write_text("new", "new\n")
            turn.run(["rm", "old"])
        runtime.write_text("later", "")
        diff = turn.diff()
        turn.undo()
        for other in others:
            other.result()

    assert "+new" in diff and "-old" in diff and "left" not in diff
    assert sorted(it.name for it in root.iterdir()) == ["later", "left", "old", "right"]
    assert len(list(root.glob("*/*"))) == 40


def test_a_turn_that_changed_nothing_has_nothing_to_undo(open_either, root):
    runtime = open_either()
    runtime.write_text("a.txt", "kept")
    turn = runtime.turn()
    turn.run("cat a.txt")
    assert turn.diff() == ""
    outcome = turn.undo()
    assert outcome.ok and "nothing to undo" in outcome.text
    assert (root / "a.txt").exists()


def test_whatever_else_is_not_found_raises_not_found(runtime, serve):
    runtime.write_text("file", "")
    server = serve("--tools=read")
    with haft.Runtime.connect(server.url, token=server.token) as client:
        for attempt in [
            lambda: runtime.turn().undo("no-such-call"),
            lambda: runtime.undo(turn="misspelt"),
            lambda: runtime.scope(conversation="idle").undo(),
            lambda: runtime.scope(conversation="idle").diff(),
        ]:
            with pytest.raises(haft.NotFound) as raised:
                attempt()
            assert raised.value.kind == "not_found"
        with pytest.raises(haft.Error, match="undo"):
            client.turn().undo()


def test_a_misspelt_setting_is_named_with_what_was_called():
    with pytest.raises(TypeError, match=r"^Runtime\(\) has no setting 'denny'.*'deny'"):
        haft.Runtime(denny=[])
    with pytest.raises(TypeError, match=r"^AsyncRuntime.connect\(\) has no setting 'mode'"):
        haft.AsyncRuntime.connect("http://127.0.0.1", mode="ask")
