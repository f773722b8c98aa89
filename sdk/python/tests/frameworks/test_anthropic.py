import asyncio

import pytest
from anthropic import Anthropic, AsyncAnthropic
from anthropic.lib.tools import ToolError
from haft.anthropic import BashTool, async_tools, describe, tools
from scripted_model import call

REQUEST = {
    "model": "claude-sonnet-5-6",
    "max_tokens": 1000,
    "messages": [{"role": "user", "content": "Go."}],
}


def bash(command):
    return call("bash", command=command)


def editor(command, path, **fields):
    return call("str_replace_based_edit_tool", command=command, path=path, **fields)


@pytest.fixture(params=["sync", "async"])
def play(request, model):
    """Has the model take these steps through the tool runner, and gives their results."""

    async def run_async(scope):
        async with AsyncAnthropic() as client:
            await client.beta.messages.tool_runner(tools=async_tools(scope), **REQUEST).until_done()

    def play(scope, *steps):
        model.will(*steps)
        if request.param == "async":
            asyncio.run(run_async(scope))
        else:
            with Anthropic() as client:
                client.beta.messages.tool_runner(tools=tools(scope), **REQUEST).until_done()
        return model.results

    return play


def shell_on(scope, **options):
    tool = BashTool(scope, **options)
    return lambda command: tool.call({"command": command})


def test_claudes_own_tools_replace_only_what_is_offered(open_runtime):
    def kinds(offered, **options):
        chosen = tools(open_runtime(tools=offered), **options)
        return sorted(tool.to_dict().get("type", tool.name) for tool in chosen)

    everyday = ["bash", "edit", "grep", "read", "write"]
    assert kinds(everyday) == ["bash_20250124", "grep", "text_editor_20250728"]
    assert kinds(everyday, builtin=False) == everyday
    assert kinds(["grep", "read"]) == ["grep", "read"]


def test_the_shell_lasts_until_it_is_restarted(play, runtime, root):
    show = bash("""echo "$PWD [$plain] [$EXPORTED]"; sh -c 'echo "[$plain] [$EXPORTED]"'""")
    changed, before, _, after = play(
        runtime,
        bash("mkdir src; cd src; plain=1; export EXPORTED=2; echo out; echo err >&2; false"),
        show,
        call("bash", restart=True),
        show,
    )
    assert changed.is_error
    assert changed.text.startswith("out\nerr\n") and changed.text.endswith("[Exit code 1.]")
    assert before.text == f"{root}/src [1] [2]\n[] [2]\n"
    assert after.text == f"{root} [] []\n[] []\n"


def test_values_carry_over_as_data(runtime, root):
    shell = shell_on(runtime)
    shell(r"""odd=$'\'$(touch ran)\n"\xff'; unset HOME; IFS=:; cd /usr; cd /tmp; set -eux""")
    assert shell('printf %q "$odd"') == r"""$'\'$(touch ran)\n"\377'"""
    assert shell('echo "${HOME-unset} $IFS"; cd -; cat') == "unset :\n/usr\n"
    assert list(root.iterdir()) == []


def test_rules_see_each_command_as_itself(open_runtime, tmp_path):
    config = tmp_path / "haft.toml"
    config.write_text('policy.default.run = "deny"')
    runtime = open_runtime(config=config, allow=["run(echo *)", "run(export *)"])
    shell = shell_on(runtime)
    shell("export NAME=value")
    assert shell("echo $NAME") == "value\n"
    with pytest.raises(ToolError, match="touch"):
        shell("touch a")
    commands = [record.arguments["command"] for record in runtime.history()]
    assert commands == ["touch a", "echo $NAME", "export NAME=value"]


def test_a_function_cannot_change_what_a_later_command_means(runtime):
    shell = shell_on(runtime)
    shell("uname() { echo replaced; }; export -f uname")
    assert "replaced" not in shell("uname")


def test_a_secret_is_not_carried_over_as_its_mask(open_runtime, root):
    (root / "settings").write_text("KEY=hunter2-hunter2\nPORT=80\n")
    shell = shell_on(open_runtime(secrets={"KEY": "hunter2-hunter2"}))
    assert "KEY holds a secret" in shell("source settings")
    assert "mask" not in shell("source settings")
    assert "mask" in shell("cat settings")
    assert shell('echo "${KEY-unset} $PORT"') == "unset 80\n"


def test_the_shell_outlives_a_timeout_a_job_and_its_own_folder(runtime, root):
    shell = shell_on(runtime, timeout=1)
    shell("mkdir src; cd src; kept=1; sleep 60 &")
    with pytest.raises(ToolError, match="begun"):
        shell("kept=2; echo begun; sleep 60")
    assert shell("echo $kept") == "1\n"
    (root / "src").rmdir()
    with pytest.raises(ToolError, match="now back in"):
        shell("touch a")
    assert shell("pwd") == f"{root}\n"


def test_the_shell_leaves_a_folder_where_nothing_may_start(play, open_runtime, root):
    *_, denied, inside, _, refused, back = play(
        open_runtime(deny=["run(git push *)"]),
        bash("mkdir src; cd src"),
        bash("git push"),
        bash("pwd"),
        bash("cd ../.."),
        bash("pwd"),
        bash("pwd"),
    )
    assert denied.is_error and inside.text == f"{root}/src\n"
    assert "needs approval" in refused.text and "now back in" in refused.text
    assert back.text == f"{root}\n"


def test_the_editor_views_creates_replaces_and_inserts(play, runtime, root, image):
    turn = runtime.turn()
    *changes, whole, middle, rest, folder, picture = play(
        turn,
        editor("create", "src/a.txt", file_text="one\ntwo\nspare\n"),
        editor("str_replace", "src/a.txt", old_str="two", new_str="2"),
        editor("str_replace", "src/a.txt", old_str="spare\n"),
        editor("insert", "src/a.txt", insert_line=0, insert_text="zero"),
        editor("insert", "src/a.txt", insert_line=3, insert_text="three\n"),
        editor("view", "src/a.txt"),
        editor("view", "src/a.txt", view_range=[2, 3]),
        editor("view", "src/a.txt", view_range=[4, -1]),
        editor("view", str(root)),
        editor("view", "dot.png"),
    )
    assert not any(change.is_error for change in changes)
    assert (root / "src/a.txt").read_text() == "zero\none\n2\nthree\n"
    assert whole.text.split() == ["1", "zero", "2", "one", "3", "2", "4", "three"]
    assert middle.text.partition("[")[0].split() == ["2", "one", "3", "2"]
    assert rest.text.partition("[")[0].split() == ["4", "three"]
    assert "a.txt" in folder.text
    assert picture.images == [image]
    turn.undo()
    assert not (root / "src").exists()


def test_mistakes_are_errors_that_say_what_to_do(play, runtime, root):
    (root / "a.txt").write_text("x\nx\n")
    mistakes = {
        "2 places": editor("str_replace", "a.txt", old_str="x", new_str="y"),
        "`view_range` is": editor("view", "a.txt", view_range=[2, 1]),
        "`insert_text`": editor("undo_edit", "a.txt"),
        "no such file": editor("view", "absent"),
        "Give `command`": call("bash"),
        "wrong": call("grep", wrong=1),
    }
    results = play(runtime, list(mistakes.values()))
    for advice, result in zip(mistakes, results, strict=True):
        assert result.is_error
        assert advice in result.text
    assert (root / "a.txt").read_text() == "x\nx\n"


def test_the_approver_sees_the_command_or_the_diff(play, open_runtime, root):
    previews = []

    def approve(ask):
        previews.append(ask.preview)
        return "refused" not in ask.preview

    *_, refused = play(
        open_runtime(mode="ask", approver=approve),
        bash("name=a"),
        bash("touch $name"),
        editor("create", "b", file_text="new\n"),
        bash("touch refused"),
    )
    command, diff, _ = previews[-3:]
    assert command.startswith("touch $name\n") and "name=a" in command
    assert "+new" in diff
    assert refused.is_error
    assert sorted(file.name for file in root.iterdir()) == ["a", "b"]


def test_a_reviewer_is_shown_the_command_its_folder_and_its_variables(open_runtime, root):
    shown = []
    runtime = open_runtime(
        ask=["run(touch *)"], approver=lambda ask: not shown.append(describe(ask))
    )
    shell = shell_on(runtime)
    shell("touch a; mkdir src; cd src; export X=1")
    shell("touch b")
    first, second = (text.partition("\n\n")[2] for text in shown)
    assert first == "touch a; mkdir src; cd src; export X=1"
    assert second == f"touch b\n(in {root}/src)\n(after export OLDPWD={root}\nexport X=1)"


def test_a_failure_has_no_note_on_a_variable_that_it_did_not_name(open_runtime, monkeypatch):
    monkeypatch.setenv("OLDPWD", "/")
    shell = shell_on(open_runtime())
    shell("cd .")
    with pytest.raises(ToolError) as raised:
        shell("exit 3")
    assert raised.value.content == "[Exit code 3.]"
