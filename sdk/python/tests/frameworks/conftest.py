"""The frameworks use their real clients, and reach only a scripted model on loopback."""

import base64
import os
import sys

import haft
import pytest
from pytest_socket import socket_allow_hosts
from scripted_model import ScriptedModel

# Some frameworks read these as they are imported.
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
os.environ["LANGSMITH_TRACING"] = "false"
os.environ["LANGSMITH_TRACING_V2"] = "false"
os.environ["LANGCHAIN_TRACING_V2"] = "false"


@pytest.fixture
def model(monkeypatch):
    # pytest-socket lifts this after the test.
    socket_allow_hosts(["127.0.0.1"], allow_unix_socket=True)
    model = ScriptedModel()
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("ANTHROPIC_API_URL", model.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield model
    model.close()
    assert model.refusals == []


@pytest.fixture(scope="module")
def shared_runtime(tmp_path_factory):
    """One runtime, with the default rules, for the whole of a framework's own suite."""
    root = tmp_path_factory.mktemp("workspace")
    with pytest.MonkeyPatch.context() as patch:
        # LangChain's suite runs `python`.
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        with haft.Runtime(root, state_dir=tmp_path_factory.mktemp("state")) as runtime:
            yield runtime


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def image(root):
    """The bytes of `dot.png`, which is in the workspace."""
    data = base64.b64decode(
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
    )
    (root / "dot.png").write_bytes(data)
    return data
