"""`haft login`, against a protected server that is built on the official Python SDK."""

import json
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest
from mcp import Client, StdioServerParameters

LIFE = 3


def curl(*arguments):
    return subprocess.check_output(["curl", "--silent", "--noproxy", "*", *arguments], text=True)


@pytest.fixture(params=[False, True], ids=["2026-07-28", "legacy"])
def world(request, haft, repository, monkeypatch):
    """A protected server, and a home folder whose haft knows it as `notes`."""
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "BROWSER", "DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(repository)
    command = [sys.executable, Path(__file__).parent / "protected_server.py", str(LIFE)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        origin = server.stdout.readline().strip()
        file = repository.parent / "mcp servers.json"
        entry = {"url": f"{origin}/mcp", "legacy": request.param}
        file.write_text(json.dumps({"mcpServers": {"notes": entry}}))
        flags = ["--mcp-config", str(file)]

        def run(*arguments):
            command = [haft, *arguments, *flags]
            return subprocess.run(
                command, check=False, capture_output=True, text=True, input="", timeout=60
            )

        def paste(*lines):
            command = [haft, "login", "notes", *flags]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            with subprocess.Popen(command, text=True, **pipes) as login:
                url = login.stdout.readline().strip()
                answer = curl("--write-out", "%{redirect_url}", url)
                _, said = login.communicate("\n".join([*lines, answer, ""]), timeout=60)
            assert login.returncode == 0, said
            return said

        yield SimpleNamespace(
            run=run,
            paste=paste,
            flags=flags,
            logins=repository.parent / ".local/state/haft/logins",
            state=lambda: json.loads(curl(f"{origin}/state")),
        )
        server.kill()


def test_log_in_call_outlive_a_token_and_log_out(world, tmp_path, monkeypatch):
    refused = world.run("call", "notes__whoami")
    advice = shlex.split(refused.stderr.split("`")[3])
    assert (refused.returncode, advice) == (1, ["haft", "login", "notes", *world.flags])

    browser = tmp_path / "browser"
    browser.write_text("#!/bin/sh\nexec curl --silent --noproxy '*' --location \"$1\"\n")
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", f"/no/such:{browser} %s --new-window")
    assert "Logged in to `notes`." in world.run("login", "notes").stderr
    assert world.run("call", "notes__whoami").stdout.strip() == "notes with [secret:login.notes]"

    # Each of these finds the token expired, and only one of them may use the refresh token.
    time.sleep(LIFE + 1.1)
    before = world.state()["refreshes"]
    with ThreadPoolExecutor() as pool:
        calls = list(pool.map(lambda _: world.run("call", "notes__whoami"), range(4)))
    assert [call.stdout.strip() for call in calls] == ["notes with [secret:login.notes]"] * 4
    assert world.state()["refreshes"] > before

    assert "Logged out" in world.run("logout", "notes").stderr
    assert world.state()["refresh"] == [] and not list(world.logins.glob("*.key"))
    assert "haft login notes" in world.run("call", "notes__whoami").stderr
    assert "no login" in world.run("logout", "notes").stderr


def test_no_tool_reaches_the_tokens(world):
    assert "not the answer to this login" in world.paste("http://127.0.0.1/?code=a&state=b")
    [file] = world.logins.glob("*.key")
    assert (file.stat().st_mode & 0o777, world.logins.stat().st_mode & 0o777) == (0o600, 0o700)
    [token] = world.state()["refresh"]
    assert token in file.read_text()

    for arguments in (
        ["read", f"path={file}", "--allow", "read(/**)"],
        ["read", f"path={file}", "--mode", "unrestricted"],
        ["grep", "pattern=token", f"path={world.logins}", "--mode", "unrestricted"],
        ["bash", f"command=cat {file}"],
        ["bash", f"command=cat {file}", "--mode", "unrestricted"],
        ["bash", f"command=cat {file}", "--state-dir", str(world.logins.parents[1] / "other")],
    ):
        ran = world.run("call", *arguments)
        assert token not in ran.stdout + ran.stderr, arguments


@pytest.mark.anyio
async def test_a_running_gateway_follows_a_login_and_a_logout(world, haft):
    server = StdioServerParameters(command=haft, args=["serve", *world.flags])
    async with Client(server, mode="legacy") as client:
        with pytest.raises(Exception, match="haft login notes"):
            await client.call_tool("notes__whoami", {})
        await anyio.to_thread.run_sync(world.paste)
        with anyio.fail_after(30):
            while "notes__whoami" not in [tool.name for tool in (await client.list_tools()).tools]:
                await anyio.sleep(0.1)
        for pause in (0, LIFE + 1.1):
            await anyio.sleep(pause)
            result = await client.call_tool("notes__whoami", {})
            assert result.structured_content == {"result": "notes with [secret:login.notes]"}

        world.run("logout", "notes")
        result = await client.call_tool("notes__whoami", {})
        assert result.is_error and "haft login notes" in result.content[0].text
