import io
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import haft
import pytest


def test_the_exit_code_and_each_streams_bytes_are_apart(open_either):
    runtime = open_either()
    ran = runtime.run("printf out; printf err >&2; exit 7")
    assert (ran.exit_code, ran.stdout, ran.stderr) == (7, b"out", b"err")
    ran = runtime.run(r"printf 'a\0b'; printf '\377\0' >&2")
    assert (ran.exit_code, ran.stdout, ran.stderr) == (0, b"a\0b", b"\xff\0")


def test_no_shell_reads_a_list_of_arguments(runtime):
    ran = runtime.run(["printf", "%s|", "$HOME; *", "", Path("a b")])
    assert ran.stdout == b"$HOME; *||a b|"
    assert runtime.run(["no-such-program"]).exit_code == 127


def test_a_command_has_its_own_folder_variables_and_input(runtime, root):
    runtime.mkdir("sub")
    ran = runtime.run('pwd; echo "$WORD"; cat', cwd="sub", env={"WORD": "é"}, input="in")
    assert ran.stdout.decode() == f"{root}/sub\né\nin"


def test_long_input_and_output_are_whole(open_either):
    data = bytes(range(256)) * 6000
    assert open_either().run(["cat"], input=data).stdout == data


@pytest.mark.parametrize("source", [bytes, io.BytesIO])
def test_input_that_is_too_long_for_the_request_follows_it(source, runtime, monkeypatch):
    monkeypatch.setattr("haft._streams.WHOLE_BYTES", 600_000)
    data = bytes(range(256)) * 6000
    assert runtime.run(["cat"], input=source(data)).stdout == data


def test_a_result_says_whether_it_was_masked(open_runtime, root):
    (root / "key").write_text("hunter2-hunter2")
    runtime = open_runtime(secrets={"KEY": "hunter2-hunter2"})
    ran = runtime.run("cat key")
    assert (ran.stdout, ran.masked, len(ran.notes)) == (b"[secret:KEY]", True, 1)
    assert not runtime.run("echo plain").masked


def test_input_can_answer_output_while_the_command_runs(open_either):
    heard = queue.SimpleQueue()

    def answers():
        yield b"you said " + heard.get(timeout=30)

    errors = io.BytesIO()
    ran = open_either().run("echo hi; cat >&2", input=answers(), stdout=heard.put, stderr=errors)
    assert errors.getvalue() == b"you said hi\n"
    assert (ran.exit_code, ran.stdout, ran.stderr) == (0, b"", b"")


def test_a_command_can_end_while_its_input_hangs(runtime):
    release = threading.Event()

    def slow():
        release.wait()
        yield b""

    assert runtime.run("sleep 0.1; echo done", input=slow()).stdout == b"done\n"
    release.set()


def test_a_timeout_keeps_what_was_printed(runtime):
    with pytest.raises(TimeoutError) as raised:
        runtime.run("printf out; printf err >&2; sleep 600", timeout=1)
    error = raised.value
    assert (error.kind, error.stdout, error.stderr) == ("timeout", b"out", b"err")


def test_what_a_command_leaves_running_is_a_job(runtime, sleeper):
    assert runtime.run(f"({sleeper.command}) > /dev/null 2>&1 &").job is not None
    sleeper.wait_for_start()
    runtime.forget()
    sleeper.wait_for_end()


def test_a_rule_refuses_a_command(open_runtime, root):
    runtime = open_runtime(deny=["run(touch *)"])
    with pytest.raises(haft.Denied, match="touch"):
        runtime.run(["touch", "a"])
    assert not (root / "a").exists()
    assert open_runtime().run(["touch", "a"]).exit_code == 0


def test_a_handle_cancels_a_command(open_either, sleeper):
    runtime = open_either()
    cancel = haft.Cancel()
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(runtime.call, "bash", {"command": sleeper.command}, cancel=cancel)
        sleeper.wait_for_start()
        cancel.cancel()
        assert outcome.result().error.kind == "cancelled"
    sleeper.wait_for_end()
    assert runtime.run("true").exit_code == 0


def test_nothing_starts_once_its_handle_is_cancelled(runtime, root):
    cancel = haft.Cancel()
    cancel.cancel()
    scope = runtime.scope(cancel=cancel)
    assert scope.call("bash", "touch a").error.kind == "cancelled"
    assert [it.error.kind for it in scope.batch([("bash", "touch a")])] == ["cancelled"]
    with pytest.raises(haft.Error, match="cancelled"):
        scope.write_text("a", "")
    assert not (root / "a").exists()
