"""Ordinary development in the sandbox, with no prompt and no config."""

import functools
import http.server
import json
import shutil
import subprocess
import sys
import sysconfig
import threading
import zipfile
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

PROJECT = Path(__file__).parent.parent


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def call(haft, root, tmp_path):
    (tmp_path / "empty.toml").touch()

    def call(tool, *flags, config="empty.toml", **arguments):
        places = ["--root", root, "--state-dir", tmp_path / "state", "--config", tmp_path / config]
        command = [haft, "call", tool, json.dumps(arguments), "--json", *places, *flags]
        return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)

    return call


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def test_cargo_with_fetched_dependencies(root, call):
    manifest = "[package]\nname = 'sample'\nedition = '2021'\n[dependencies]\nmemchr = '2'\n"
    source = "#[test]\nfn finds() { assert_eq!(memchr::memchr(b'b', b\"ab\"), Some(1)); }\n"
    write(root, {"Cargo.toml": manifest, "src/lib.rs": source})
    subprocess.run(["cargo", "fetch", "--offline", "--quiet"], cwd=root, check=True)
    outcome = call("test")
    assert outcome["ok"] and outcome["data"]["passed"] == 1, outcome["text"]


CONCURRENT_TESTS = """
import asyncio, multiprocessing, threading

def test_threads():
    thread = threading.Thread(target=print)
    thread.start()
    thread.join()

def test_asyncio():
    async def talk():
        server = await asyncio.start_server(lambda _, w: w.write(b"hi"), "localhost", 0)
        reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname()[:2])
        return await reader.read(2)
    assert asyncio.run(talk()) == b"hi"

def test_multiprocessing():
    for method in ["fork", "spawn", "forkserver"]:
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
"""


def test_pytest_in_a_virtual_environment(root, call):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    ours, theirs = Path(sysconfig.get_path("purelib")), next(root.glob(".venv/lib/*/site-packages"))
    for package in ["pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"]:
        for folder in [ours / package, *ours.glob(f"{package}-*.dist-info")]:
            shutil.copytree(folder, theirs / folder.name)
    shutil.copy(ours / "py.py", theirs)
    write(root, {"pytest.ini": "", "test_it.py": CONCURRENT_TESTS})
    outcome = call("test")
    assert outcome["ok"] and outcome["data"]["passed"] == 3, outcome["text"]


def test_npm(root, call):
    package = {"scripts": {"test": "node -e \"console.log(require('fs').readdirSync('.'))\""}}
    write(root, {"package.json": json.dumps(package)})
    outcome = call("test")
    assert outcome["ok"] and "package.json" in outcome["text"], outcome["text"]


def test_make(root, call):
    write(root, {"Makefile": "hello: hello.c\n", "hello.c": "int main(void) { return 0; }\n"})
    assert call("build")["ok"]
    assert call("bash", command="./hello")["ok"]


def test_pip_installs_from_an_allowed_index(root, call, tmp_path):
    (tmp_path / "index/sample").mkdir(parents=True)
    with zipfile.ZipFile(tmp_path / "index/sample/sample-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("sample.py", "print('installed')\n")
        info = "sample-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: sample\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "index")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"localhost:{server.server_port}"
        assert call("bash", command="python3 -m venv .venv")["ok"]
        install = f".venv/bin/pip --isolated install --retries 0 -i http://{host} sample"
        install += " --disable-pip-version-check && .venv/bin/python -m sample"
        # Only a verbose pip says why it found nothing.
        refused = call("bash", command=install.replace("--isolated", "--isolated -vv"))
        assert not refused["ok"] and "Connection refused" in refused["text"], refused["text"]
        outcome = call("bash", "--allow", f"net({host})", command=install)
        server.shutdown()
    assert "installed" in outcome["text"].splitlines(), outcome["text"]


@pytest.mark.anyio
async def test_curl_reaches_a_server_that_is_a_job(haft, root, tmp_path):
    write(root, {"page": "served"})
    flags = ["serve", "--root", str(root), "--state-dir", str(tmp_path / "state")]
    async with Client(StdioServerParameters(command=haft, args=flags)) as client:
        serve = "python3 -m http.server --bind 127.0.0.1 8000"
        await client.call_tool("bash", {"command": serve, "background": True})
        await client.call_tool("job", {"action": "wait", "id": 1, "until": "Serving"})
        result = await client.call_tool("bash", {"command": "curl -sS localhost:8000/page"})
    assert result.content[0].text == "served"


def test_python_cannot_open_what_a_rule_denies(root, call):
    write(root, {"k.txt": "hidden"})
    outcome = call("bash", "--deny", "read(k.txt)", command="python3 -c 'open(\"k.txt\")'")
    assert "PermissionError" in outcome["text"]


def test_the_example_process_tool(call, tmp_path):
    example = PROJECT / "examples/word_count.py"
    config = example.read_text().split('"""')[1].split("\n\n")[1]
    (tmp_path / "tool.toml").write_text(config.replace("/path/to/word_count.py", str(example)))
    outcome = call("word_count", config="tool.toml", input="to be or not to be")
    assert (outcome["text"], outcome["data"]["be"]) == ("6 words", 2)
