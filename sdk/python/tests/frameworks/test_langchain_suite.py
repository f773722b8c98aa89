"""LangChain's own tests of a sandbox, unchanged, in their default folder under `/tmp`."""

import pytest
from haft.langchain import HaftSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests

pytestmark = pytest.mark.anyio

RELATIVE = "deepagents requires absolute paths from `glob`, or its permissions would not hold"

# A plain subprocess under deepagents' `BaseSandbox` fails these seven too.
EXPECTED_FAILURES = {
    "test_glob": RELATIVE,
    "test_glob_basic_pattern": RELATIVE,
    "test_glob_hidden_files_explicitly": RELATIVE,
    "test_glob_with_character_class": RELATIVE,
    "test_glob_with_question_mark": RELATIVE,
    "test_glob_with_directories": "deepagents documents that `glob` never matches a folder",
    "test_write_existing_file_fails": "deepagents documents that `write` replaces a file",
}


@pytest.fixture(autouse=True)
def expected_failures(request):
    if reason := EXPECTED_FAILURES.get(request.node.name):
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))


class TestHaftSandbox(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, shared_runtime):
        return HaftSandbox(shared_runtime)
