"""Codex's public patch scenarios. `TEST_DATA` names the folder that holds them."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

# Where haft is stricter on purpose, it refuses the whole patch.
REFUSED = {
    "010_move_overwrites_existing_destination",
    "011_add_overwrites_existing_file",
    "015_failure_after_partial_success_leaves_changes",
}
# Why each scenario that fails does so, by its number. The rest must succeed.
REASONS = {
    "005": "holds no change",
    "006": "the text to replace is not there",
    "007": "no such file or folder",
    "008": "has no lines",
    "009": "no such file or folder",
    "010": "nothing can move there",
    "011": "it exists and is not empty",
    "012": "this is a folder",
    "013": "expected `*** Add File: `",
    "015": "no such file or folder",
}
# A line that is replaced keeps its own ending, where the scenario gives it the first line's.
OWN_ENDING = {"024_preserves_mixed_line_endings": (b"THREE\r\n", b"THREE\n")}


def files(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.mark.skipif("TEST_DATA" not in os.environ, reason="TEST_DATA is not set")
def test_every_scenario(haft, tmp_path):
    with tarfile.open(Path(os.environ["TEST_DATA"]) / "patches/scenarios.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    scenarios = sorted(patch.parent for patch in tmp_path.rglob("patch.txt"))
    assert len(scenarios) >= 25

    for scenario in scenarios:
        root = scenario / "input"
        root.mkdir(exist_ok=True)
        expected = files(root if scenario.name in REFUSED else scenario / "expected")
        if scenario.name in OWN_ENDING:
            expected = {k: v.replace(*OWN_ENDING[scenario.name]) for k, v in expected.items()}
        arguments = json.dumps({"edits": (scenario / "patch.txt").read_bytes().decode()})
        ran = subprocess.run(
            [haft, "call", "patch", arguments, "--root", root], capture_output=True, check=False
        )
        assert files(root) == expected, (scenario.name, ran.stderr)
        reason = REASONS.get(scenario.name[:3], "")
        assert ran.returncode == (1 if reason else 0), (scenario.name, ran.stderr)
        assert reason in ran.stderr.decode(), scenario.name
