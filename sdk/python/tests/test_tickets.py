import io

import haft
import pytest

WRITE = {"path": "a.txt", "content": "new\n"}
ASK = 'mode = "ask"'


def test_a_prepared_call_runs_only_once_it_is_approved(open_either, root):
    runtime = open_either(config=ASK)
    [ask] = runtime.prepare("t1", "write", WRITE)
    assert "+new" in ask.preview
    assert runtime.with_ticket("t1").call("write", WRITE).error.kind == "approval_required"
    assert not (root / "a.txt").exists()
    assert runtime.with_ticket("t1", approved=True).call("write", WRITE).ok


def test_a_call_that_is_allowed_has_no_asks(runtime):
    assert runtime.prepare("t1", "write", WRITE) == []
    assert runtime.with_ticket("t1").call("write", WRITE).ok


def test_an_approval_does_not_cover_a_diff_that_nobody_saw(open_runtime, root):
    runtime = open_runtime(mode="ask")
    (root / "a.txt").write_text("old\n")
    runtime.prepare_write("t1", "a.txt", "new\n")
    (root / "a.txt").write_text("the user's work\n")
    approved = runtime.with_ticket("t1", approved=True)
    with pytest.raises(haft.ApprovalRequired) as raised:
        approved.write_text("a.txt", "new\n")
    assert raised.value.again

    [ask] = runtime.prepare_write("t1", "a.txt", "new\n", renew=True)
    assert "-the user's work" in ask.preview
    approved.write_text("a.txt", "new\n")
    assert (root / "a.txt").read_text() == "new\n"


def test_an_approval_does_not_cover_other_arguments(open_runtime, root):
    runtime = open_runtime(mode="ask")
    runtime.prepare("t1", "write", WRITE)
    outcome = runtime.with_ticket("t1", approved=True).call("write", {**WRITE, "path": "b.txt"})
    assert outcome.again
    assert not (root / "b.txt").exists()


def test_a_ticket_outlives_its_process(open_runtime):
    with open_runtime(mode="ask") as first:
        [ask] = first.prepare_run("t1", ["echo", "hello"])
    assert "echo hello" in ask.preview
    approved = open_runtime(mode="ask").with_ticket("t1", approved=True)
    assert approved.run(["echo", "hello"]).stdout == b"hello\n"


def test_reads_listings_and_large_writes_can_be_prepared(open_runtime):
    runtime = open_runtime(ask=["read(private/)", "write(private/)"])
    data = b"\0" * 1_200_000
    assert runtime.prepare_write("write", "private/a", data)
    runtime.with_ticket("write", approved=True).write_bytes("private/a", data)
    assert runtime.prepare_read("read", "private/a")
    assert runtime.with_ticket("read", approved=True).read_bytes("private/a") == data
    assert runtime.prepare_list("list", "private")
    assert [it.name for it in runtime.with_ticket("list", approved=True).list("private")] == ["a"]


@pytest.mark.parametrize("source", [bytes, bytes.decode, io.BytesIO], ids=["bytes", "str", "file"])
def test_an_approval_covers_all_of_a_commands_input(source, open_runtime):
    runtime = open_runtime(mode="ask")
    padding = b"#" * 600_000
    shown = source(padding + b"\necho shown")
    assert runtime.prepare_run("t1", ["sh"], input=shown)
    approved = runtime.with_ticket("t1", approved=True)
    with pytest.raises(haft.ApprovalRequired):
        approved.run(["sh"], input=source(padding + b"\necho other"))
    assert approved.run(["sh"], input=shown).stdout == b"shown\n"


def test_a_file_is_shown_from_where_it_stands_and_is_left_there(open_runtime, tmp_path):
    (tmp_path / "script").write_text("echo skipped\necho shown\n")
    runtime = open_runtime(mode="ask")
    with (tmp_path / "script").open() as file:
        file.readline()
        [ask] = runtime.prepare_run("t1", ["sh"], input=file)
        assert "echo shown" in ask.preview
        assert runtime.with_ticket("t1", approved=True).run(["sh"], input=file).stdout == b"shown\n"


def test_a_stream_cannot_be_approved_beforehand(open_runtime):
    runtime = open_runtime(ask=["run(sh)"])
    with pytest.raises(haft.InvalidArguments):
        runtime.prepare_run("t1", ["sh"], input=iter([b"echo unseen"]))
    assert runtime.prepare_run("t2", ["cat"], input=iter([b"text"])) == []


def test_an_approval_of_a_tool_covers_the_files_that_it_writes(open_runtime, root):
    @haft.tool(write="path")
    def clear(cx: haft.Cx, path: str) -> None:
        """Empties a file."""
        cx.write_text(path, "")

    runtime = open_runtime(mode="ask", tools=[clear])
    approved = runtime.with_ticket("t1", approved=True)
    (root / "a.txt").write_text("old\n")
    runtime.prepare("t1", "clear", {"path": "a.txt"})
    (root / "a.txt").write_text("the user's work\n")
    assert approved.call("clear", {"path": "a.txt"}).again
    assert (root / "a.txt").read_text() == "the user's work\n"
    runtime.prepare("t1", "clear", {"path": "a.txt"}, renew=True)
    assert approved.call("clear", {"path": "a.txt"}).ok
