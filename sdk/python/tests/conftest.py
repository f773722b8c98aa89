"""Every test runs against the real `haft`: the installed one, or the one in `$HAFT_BINARY`."""

import re
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import haft
import pytest

TOKEN = "a-token-for-tests-0123456789"


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """Keeps haft away from the user's config file and history."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def root(tmp_path):
    """An empty workspace."""
    folder = tmp_path.resolve() / "workspace"
    folder.mkdir()
    return folder


@pytest.fixture
def open_runtime(root, tmp_path):
    """Opens runtimes on `root`, which are closed after the test."""
    with ExitStack() as opened:
        yield lambda **settings: opened.enter_context(
            haft.Runtime(root, state_dir=tmp_path / "state", **settings)
        )


@pytest.fixture
def runtime(open_runtime):
    return open_runtime()


@pytest.fixture
def serve(root, tmp_path):
    """Starts `haft serve --http` on `root`, on a free port of loopback, for the caller `bot`."""
    servers = []

    def start(*flags, config=""):
        file = tmp_path / "server.toml"
        file.write_text(f'{config}\n[[serve.token]]\nname = "bot"\ntoken = "{TOKEN}"\n')
        places = [f"--root={root}", f"--config={file}", f"--state-dir={tmp_path / 'state'}"]
        log = tmp_path / "server.log"
        with log.open("w") as stderr:
            argv = [haft.find_binary(), "serve", "--http=127.0.0.1:0", *places, *flags]
            process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stderr=stderr)
        servers.append(process)

        def url():
            assert process.poll() is None, log.read_text()
            return re.search(r"http://127\.0\.0\.1:\d+/mcp", log.read_text())

        return SimpleNamespace(url=_eventually(url)[0], token=TOKEN, process=process)

    yield start
    for process in servers:
        process.terminate()
        process.wait()


@pytest.fixture(params=["child", "http"])
def open_either(request, open_runtime, serve, tmp_path):
    """Opens a runtime over each transport in turn, with haft's own tools beside those given."""
    with ExitStack() as opened:

        def start(*, config="", tools=(), **hooks):
            if request.param == "http":
                server = serve(config=config)
                client = haft.Runtime.connect(server.url, token=server.token, tools=tools, **hooks)
                return opened.enter_context(client)
            file = tmp_path / "haft.toml"
            file.write_text(config)
            return open_runtime(config=file, tools=["files", "bash", "undo", *tools], **hooks)

        yield start


def _eventually(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
    return value


@pytest.fixture
def eventually():
    """Waits until a function returns something true, and returns that."""
    return _eventually


@pytest.fixture
def sleeper(root):
    """A command that runs until it is killed, and ways to tell how far it has got."""
    marker = f"sleeper-in-{root}"

    def is_running():
        for process in Path("/proc").glob("[0-9]*/cmdline"):
            try:
                if process.read_bytes().startswith(marker.encode()):
                    return True
            except OSError:
                continue
        return False

    return SimpleNamespace(
        command=f"echo once >> started; exec -a {marker} sleep 600",
        wait_for_start=lambda: _eventually(is_running),
        wait_for_end=lambda: _eventually(lambda: not is_running()),
        starts=lambda: len((root / "started").read_text().split()),
    )
