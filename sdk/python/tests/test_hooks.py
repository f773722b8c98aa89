import contextvars
import threading

import haft
import pytest
from haft import Answer, Decision

WRITE = {"path": "a.txt", "content": "new\n"}
ASK = 'mode = "ask"'


@pytest.fixture
def hang():
    """A callback that does not return while the test lasts."""
    release = threading.Event()
    yield lambda *_: release.wait()
    release.set()


def broken(*_):
    raise RuntimeError("it broke")


def test_a_policy_sees_the_call_and_its_effects(open_either, root):
    seen = []
    runtime = open_either(policy=lambda request: seen.append(request) or True)
    assert runtime.call("write", WRITE).ok
    request = seen[0]
    assert (request.tool, request.category, request.read_only) == ("write", "files", False)
    assert request.arguments == WRITE
    assert request.effects == [{"effect": "write", "path": str(root / "a.txt"), "extent": "file"}]


@pytest.mark.parametrize(
    ("decision", "kind", "words"),
    [
        (False, "denied", ""),
        (Decision.block(), "denied", ""),
        (Decision.guide("Keep it short."), "denied", "Keep it short."),
        (Decision.fallback("edit"), "denied", "edit"),
        (Decision.ask("It is Friday."), "approval_required", "It is Friday."),
        (None, "denied", ""),
        ("allow", "denied", ""),
        (1, "denied", ""),
    ],
)
def test_all_but_a_clear_yes_bars_the_call(open_runtime, root, decision, kind, words):
    runtime = open_runtime(policy=lambda it: decision if it.tool == "write" else Decision.allow())
    outcome = runtime.call("write", WRITE)
    assert outcome.error.kind == kind
    assert words in outcome.text
    assert not (root / "a.txt").exists()
    assert runtime.call("ls").ok


def test_a_policy_that_raises_refuses_and_is_logged(open_either, caplog):
    runtime = open_either(policy=lambda it: broken() if it.tool == "bash" else True)
    with pytest.raises(haft.Denied):
        runtime.run("true")
    assert "it broke" in caplog.text
    assert runtime.call("ls").ok


def test_a_policy_that_hangs_refuses_only_its_call(open_either, hang):
    runtime = open_either(
        config="limits.callback_timeout = 1", policy=lambda it: it.tool == "ls" or hang()
    )
    assert runtime.call("write", WRITE).error.kind == "denied"
    assert runtime.call("ls").ok


def test_an_approver_sees_the_diff(open_either, root):
    asks = []
    runtime = open_either(config=ASK, approver=lambda ask: asks.append(ask) or True)
    assert runtime.call("write", WRITE, id="call_1").ok
    [ask] = asks
    assert (ask.call_id, ask.tool, ask.arguments) == ("call_1", "write", WRITE)
    assert "+new" in ask.preview
    assert (root / "a.txt").read_text() == "new\n"


@pytest.mark.parametrize(
    ("approver", "kind", "words", "stop"),
    [
        (lambda _: False, "denied", "", False),
        (lambda _: Answer.refuse("Not today."), "denied", "Not today.", False),
        (lambda _: Answer.stop(), "denied", "", True),
        (lambda _: Answer.unanswered(), "approval_required", "", False),
        (lambda _: "no", "approval_required", "", False),
        (broken, "approval_required", "", False),
        (None, "approval_required", "", False),
    ],
)
def test_all_but_a_clear_yes_leaves_it_undone(open_runtime, root, approver, kind, words, stop):
    outcome = open_runtime(mode="ask", approver=approver).call("write", WRITE)
    assert (outcome.error.kind, outcome.stop) == (kind, stop)
    assert words in outcome.text
    assert not (root / "a.txt").exists()


def test_an_approver_that_hangs_holds_up_only_its_call(open_runtime, tmp_path, hang):
    (tmp_path / "haft.toml").write_text("limits.approval_timeout = 1")
    runtime = open_runtime(config=tmp_path / "haft.toml", mode="ask", approver=hang)
    assert runtime.call("write", WRITE).error.kind == "approval_required"
    assert runtime.call("ls").ok


def test_an_approver_can_edit_the_call(open_runtime, root):
    edited = {**WRITE, "path": "b.txt"}
    runtime = open_runtime(ask=["write(a.txt)"], approver=lambda _: Answer.edit(edited))
    assert runtime.call("write", WRITE).ok
    assert [it.name for it in root.iterdir()] == ["b.txt"]


def test_remember_lasts_until_haft_stops_and_always_beyond(open_runtime):
    answers = [Answer.remember(), Answer.always()]
    for _ in range(2):
        with open_runtime(mode="ask", approver=lambda _: answers.pop(0)) as runtime:
            runtime.write_text("a.txt", "one")
            runtime.write_text("a.txt", "two")
    assert answers == []
    open_runtime(mode="ask").write_text("a.txt", "three")


def test_an_approver_can_use_the_runtime(open_runtime, root):
    (root / "a.txt").write_text("yes")
    runtime = open_runtime(mode="ask", approver=lambda _: runtime.read_text("a.txt") == "yes")
    runtime.write_text("a.txt", "no")
    with pytest.raises(haft.Denied):
        runtime.write_text("a.txt", "yes")


def test_a_listener_has_heard_everything_in_order_when_the_call_returns(open_either):
    events = []

    def slow(event):
        threading.Event().wait(0.02)
        events.append(event)

    outcome = open_either(config=ASK, approver=lambda _: True, listener=slow).call("write", WRITE)
    started, asked, answered, finished = events
    assert [it.stage for it in events] == ["started", "asked", "answered", "finished"]
    assert (started.id, started.tool, started.arguments) == (outcome.id, "write", WRITE)
    assert "+new" in asked.ask.preview
    assert answered.answer == "approve"
    assert finished.outcome.text == outcome.text


def test_a_listener_that_raises_or_hangs_fails_nothing(open_runtime, hang, caplog):
    assert open_runtime(listener=broken).call("ls").ok
    assert caplog.text.count("The listener raised.") == 2
    assert open_runtime(listener=hang).call("ls").ok


def test_callbacks_have_the_callers_context_variables(open_either):
    user = contextvars.ContextVar("user")
    seen = set()

    def noting(name):
        return lambda _: seen.add((name, user.get())) or True

    hooks = {name: noting(name) for name in ("policy", "approver", "listener")}
    runtime = open_either(config=ASK, **hooks)
    user.set("ann")
    runtime.write_text("a.txt", "")
    assert seen == {(name, "ann") for name in hooks}


def test_a_blocking_runtime_takes_async_callbacks(open_runtime):
    async def yes(_):
        return True

    assert open_runtime(mode="ask", policy=yes, approver=yes).call("write", WRITE).ok
