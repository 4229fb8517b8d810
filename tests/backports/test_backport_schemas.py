"""The JSON output and the state file of a backport, as written by the first release of vpatch.

The stored examples are never regenerated.
"""

import json
from pathlib import Path

import pytest
from helpers.backport_repository import (
    CONFLICTING,
    ENGINE_PATH,
    FIXED,
    RELEASE_BRANCH,
    BackportRepository,
)
from helpers.support import (
    ROOT,
    run_git,
    run_vpatch,
    write_files,
)

import patcher

STORED = ROOT / "tests/stored/format-1"
STATE_FILE = "vpatch-backport.json"


@pytest.fixture
def repository(work, monkeypatch):
    """The repository of the stored examples. A fixed date reproduces its commit IDs."""
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-02-03T04:05:06+08:00")
    repository = BackportRepository(work / "repo")
    repository.commit_files({ENGINE_PATH: CONFLICTING}, on=RELEASE_BRANCH)
    repository.commit_files({"a.txt": "a\n"}, "One")
    repository.commit_files({ENGINE_PATH: FIXED}, "Two")
    repository.commit_files({"b.txt": "b\n"}, "Three")
    return repository


def read_stored_json(name, repository):
    return json.loads(
        (STORED / "backport" / name).read_text().replace("/repo", str(repository.root))
    )


def mask_messages(value, key=None):
    """Return `value` with each message replaced by its type. Wording is not part of the format."""
    if isinstance(value, dict):
        return {name: mask_messages(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [mask_messages(item, key) for item in value]
    return type(value) if key in ("notes", "problems") else value


def stop_backport(repository):
    """Run a backport up to its conflict, and return the path of its state file."""
    repository.backport("main~3..main", check="true")
    (state_file,) = repository.root.glob(f".git/worktrees/*/{STATE_FILE}")
    return state_file


def test_backport_json_equals_stored_output(repository):
    arguments = "main~3..main", "--to", RELEASE_BRANCH, "--check", "true", "--json"
    output = json.loads(run_vpatch("backport", *arguments, cwd=repository.root).stdout)
    expected = read_stored_json("output.json", repository)
    assert mask_messages(output["backports"]) == mask_messages(expected["backports"])


def test_backport_state_equals_stored_state(repository):
    assert json.loads(stop_backport(repository).read_text()) == read_stored_json(
        STATE_FILE, repository
    )


def test_continue_backport_with_stored_state_finishes(repository):
    state = read_stored_json(STATE_FILE, repository)
    stop_backport(repository).write_text(json.dumps(state))
    run_git(write_files(Path(state["worktree"]), {ENGINE_PATH: FIXED}), "add", "--all")
    report = patcher.continue_backport(repository.root)
    assert repository.list_subjects(report) == ["[v1.0] One", "[v1.0] Two", "[v1.0] Three"]


def test_continue_backport_with_invalid_state_is_rejected(repository):
    state_file, state = stop_backport(repository), read_stored_json(STATE_FILE, repository)
    for overrides in ({"commits": "abc"}, {"tip": None}, {"unknown": 1}, {"prefix": "\ud800"}):
        state_file.write_text(json.dumps(state | overrides))
        with pytest.raises(patcher.BadInputError, match="is damaged"):
            patcher.continue_backport(repository.root)


def test_backport_json_lists_diagnostics_with_their_target(repository):
    arguments = "main~3..main", "--to", RELEASE_BRANCH, "--json"
    output = json.loads(run_vpatch("backport", *arguments, cwd=repository.root).stdout)
    (diagnostic,) = output["diagnostics"]
    location = diagnostic["set"], diagnostic["path"], diagnostic["symbol"]
    assert (diagnostic["status"], location) == ("conflict", (RELEASE_BRANCH, ENGINE_PATH, "stop"))
