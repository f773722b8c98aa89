"""pydantic-ai's own tests of a workspace backend, unchanged."""

import asyncio

import pytest
from haft.pydantic_ai import HaftWorkspace
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite


class TestHaftWorkspace(WorkspaceBackendSuite):
    @pytest.fixture
    def runtime(self, request, shared_runtime, open_runtime):
        """A test destroys the environment by closing the runtime, and so needs one of its own."""
        return open_runtime() if "destroy_environment" in request.fixturenames else shared_runtime

    @pytest.fixture
    def backend(self, runtime):
        return HaftWorkspace(runtime)

    @pytest.fixture
    def fresh_backend(self, runtime):
        return lambda: HaftWorkspace(runtime)

    @pytest.fixture
    def attach_backend(self, runtime):
        return lambda ref: HaftWorkspace(runtime, ref=ref)

    @pytest.fixture
    def destroy_environment(self, runtime):
        return lambda _: asyncio.to_thread(runtime.close)
