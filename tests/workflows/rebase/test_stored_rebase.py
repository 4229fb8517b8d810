"""A rebase that vpatch's first release stopped can still be continued or aborted.

The files in tests/stored/format-1/rebase are never regenerated. The set `limit` was rebased to
demo 2.0, and the rebase stopped at a conflict in the set `share`.
"""

import json
import shutil

import pytest
from helpers.fork_cases import (
    CORE_PATH,
    get_set_statuses,
    load_patch_set,
    publish_release,
    read_patched_file,
    rebase_onto,
)
from helpers.support import ROOT, take_snapshot

import patcher

STORED_DIRECTORY = ROOT / "tests/stored/format-1/rebase"
STATE_PATH = ".vpatch/rebase.json"
RESOLVED_SOURCE = "def start(task):\n    task.open(shared=None)\n    return task\n"


@pytest.fixture
def stopped_tree(work, patches):
    for release_directory in (STORED_DIRECTORY / "releases").iterdir():
        files = {
            path: entry[1] for path, entry in take_snapshot(release_directory).items() if entry
        }
        publish_release(release_directory.name, files=files)
    shutil.copytree(STORED_DIRECTORY / "patches", patches)
    root = shutil.copytree(STORED_DIRECTORY / "tree", work / "build/rebase-demo-2.0")
    (root / "receipt").rename(root / ".vpatch")
    state_file = root / STATE_PATH
    state_file.write_text(state_file.read_text().replace('"/PATCHES"', json.dumps(str(patches))))
    return root


def test_continue_stored_rebase_records_resolution(stopped_tree):
    (stopped_tree / CORE_PATH).write_text(RESOLVED_SOURCE)
    report = patcher.continue_rebase(patcher.find_rebase())
    assert get_set_statuses(report) == [("limit", "applied"), ("share", "applied")]
    assert not report.problems
    assert not (stopped_tree / STATE_PATH).exists()
    assert read_patched_file("2.0") == RESOLVED_SOURCE


def test_abort_stored_rebase_restores_sets(stopped_tree, patches):
    assert patcher.abort_rebase(stopped_tree).written
    assert not stopped_tree.exists()
    assert [step.file_name for step in load_patch_set("limit").steps] == ["1.0.diff"]
    assert not (patches / "limit/2.0.diff").exists()


def test_rebase_state_matches_stored_state(stopped_tree):
    stored_state = (stopped_tree / STATE_PATH).read_text()
    patcher.abort_rebase(stopped_tree)
    assert rebase_onto("2.0").problems
    assert (stopped_tree / STATE_PATH).read_text() == stored_state


@pytest.mark.parametrize(
    "overrides",
    [{"unknown": 1}, {"has_conflict": "yes"}, {"stopped_at": "\ud800"}, {"replaced": {"a": []}}],
    ids=["unknown key", "wrong type", "lone surrogate", "short pair"],
)
def test_continue_invalid_state_raises_bad_input(stopped_tree, overrides):
    state_file = stopped_tree / STATE_PATH
    state_file.write_text(json.dumps(json.loads(state_file.read_text()) | overrides))
    with pytest.raises(patcher.BadInputError, match=r"rebase\.json is damaged"):
        patcher.continue_rebase(stopped_tree)
