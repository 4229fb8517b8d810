"""Backports that stop for a conflict, a review or a failed check."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.backport_repository import (
    CONFLICTING,
    ENGINE_PATH,
    FIXED,
    ORIGINAL,
    RELEASE_BRANCH,
    BackportRepository,
)
from helpers.report_codes import list_problem_codes
from helpers.support import run_git, run_vpatch, write_files

from patcher.backports.worktree import list_stopped_backports
from patcher.diagnostics.codes import backport as codes
from patcher.git.runner import Repository
from patcher.workflows.backport import continue_backport

RESOLVED = CONFLICTING.replace("(marker)", "(marker, 1)")


@pytest.fixture
def repository(work):
    return BackportRepository(work / "my repo")


@pytest.fixture
def stopped_report(repository):
    """A backport of three commits that has stopped at a conflict in the second."""
    repository.commit_files({ENGINE_PATH: CONFLICTING}, on=RELEASE_BRANCH)
    first_commit = repository.commit_files({"a.txt": "a\n"}, "One")
    repository.commit_files({ENGINE_PATH: FIXED}, "Two\n\n### Why")
    repository.commit_files({"b.txt": "b\n"}, "Three")
    return repository.backport(f"{first_commit}^..main")


def run_shell(commands):
    """Run `commands` in `sh`, with this environment's `vpatch` on the path."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script, env = "\n".join(commands), {**os.environ, "PATH": path}
    return subprocess.run(["sh", "-ec", script], capture_output=True, text=True, env=env)


def test_continue_backport_rejects_invalid_resolutions_then_finishes(repository, stopped_report):
    worktree = Path(stopped_report.worktree)
    assert (stopped_report.status, len(stopped_report.remaining)) == ("conflict", 1)
    assert run_git(worktree, "status", "--porcelain") == f"UU {ENGINE_PATH}"
    assert "currently cherry-picking" in run_git(worktree, "status")
    assert repository.run_git("status", "--porcelain") == ""
    repeated = run_vpatch(
        "backport",
        f"{stopped_report.commits[0].commit}^..main",
        "--to",
        RELEASE_BRANCH,
        cwd=repository.root,
    )
    assert repeated.returncode == 1
    assert all(
        command in repeated.stdout
        for command in stopped_report.finish_commands + stopped_report.abandon_commands
    )

    assert list_problem_codes(continue_backport(repository.root)) == [codes.UNSTAGED_CHANGES]
    run_git(worktree, "add", "--all")
    assert continue_backport(worktree).diagnostics == [
        codes.UNRESOLVED_MARKERS.create(path=ENGINE_PATH)
    ]
    notes_file = (
        write_files(worktree, {ENGINE_PATH: RESOLVED, "NOTES": "ours\n=======\n"}) / "NOTES"
    )
    run_git(worktree, "add", "--all")
    assert continue_backport(worktree).diagnostics == [
        codes.UNRESOLVED_MARKERS.create(path="NOTES")
    ]
    notes_file.unlink()
    write_files(worktree, {ENGINE_PATH: RESOLVED.replace("1)", "nope)")})
    run_git(worktree, "add", "--all")
    assert "'nope'" in continue_backport(worktree).problems[0]
    write_files(worktree, {ENGINE_PATH: RESOLVED})
    assert run_shell(stopped_report.finish_commands).returncode == 0

    assert repository.list_subjects(stopped_report) == ["[v1.0] One", "[v1.0] Two", "[v1.0] Three"]
    assert repository.read_file(stopped_report) == RESOLVED
    resolved_commit = repository.run_git(
        "log", "-1", "--format=%an%n%b", f"{stopped_report.branch}^"
    )
    assert (
        resolved_commit
        == f"Zoë Writer\n### Why\n\n(cherry picked from commit {stopped_report.commits[1].commit})"
    )
    assert not worktree.exists()


def test_list_stopped_backports_with_relative_worktree_paths_finds_worktree(
    repository, stopped_report
):
    """The links are written as git 2.48 writes them under worktree.useRelativePaths."""
    worktree = Path(stopped_report.worktree)
    git_directory = Path(run_git(worktree, "rev-parse", "--absolute-git-dir"))
    (git_directory / "gitdir").write_text(f"{os.path.relpath(worktree / '.git', git_directory)}\n")
    (worktree / ".git").write_text(f"gitdir: {os.path.relpath(git_directory, worktree)}\n")
    run_git(write_files(worktree, {ENGINE_PATH: RESOLVED}), "add", "--all")
    states = list_stopped_backports(Repository(repository.root))
    assert [state.worktree_path for state in states] == [stopped_report.worktree]


def test_continue_backport_after_git_cherry_pick_continue_finishes(
    repository, stopped_report, monkeypatch
):
    monkeypatch.setenv("GIT_EDITOR", "true")
    monkeypatch.chdir(write_files(Path(stopped_report.worktree), {ENGINE_PATH: RESOLVED}))
    run_git(".", "add", "--all")
    run_git(".", "cherry-pick", "--continue")
    assert run_git(".", "log", "-1", "--format=%an: %s") == "Zoë Writer: [v1.0] Two"
    report = continue_backport(Path())
    assert (report.problems, len(repository.list_subjects(report))) == ([], 3)
    assert run_git(".", "status", "--porcelain") == "" and "worktree remove" in report.notes[0]


def test_continue_backport_after_git_cherry_pick_abort_picks_again(repository, stopped_report):
    run_git(stopped_report.worktree, "cherry-pick", "--abort")
    assert continue_backport(repository.root).problems == stopped_report.problems
    run_git(stopped_report.worktree, "checkout", "HEAD", "--", ".")
    assert repository.list_subjects(continue_backport(repository.root)) == [
        "[v1.0] One",
        "[v1.0] Three",
    ]


def test_continue_backport_after_dropped_commit_is_rejected(repository, stopped_report):
    run_git(stopped_report.worktree, "reset", "--hard", "HEAD^")
    assert list_problem_codes(continue_backport(repository.root)) == [codes.COMMITS_DROPPED]


def test_abandon_commands_remove_worktree_and_branch(repository, stopped_report):
    assert run_shell(stopped_report.abandon_commands).returncode == 0
    assert repository.run_git("branch", "--format=%(refname:short)").split() == [
        "main",
        RELEASE_BRANCH,
    ]
    assert not Path(stopped_report.worktree).exists()


def test_backport_needing_review_is_staged_but_not_committed(repository):
    repository.commit_files({ENGINE_PATH: None, "other/motor.py": ORIGINAL})
    report = repository.backport(repository.commit_files({"other/motor.py": FIXED}))
    assert (report.status, run_git(report.worktree, "status", "--porcelain")) == (
        "review",
        f"M  {ENGINE_PATH}",
    )
    assert repository.run_git("rev-parse", report.branch) == repository.run_git(
        "rev-parse", RELEASE_BRANCH
    )
    assert repository.read_file(continue_backport(repository.root)) == FIXED


def test_backport_with_verification_fault_is_conflict(repository):
    repository.commit_files({"app/helpers.py": "def tidy(text):\n    return text\n"})
    report = repository.backport(
        repository.commit_files({ENGINE_PATH: f"from app.helpers import tidy\n{ORIGINAL}tidy(1)\n"})
    )
    assert report.status == "conflict" and "app.helpers" in report.commits[0].files[0].notes[0]


@pytest.mark.parametrize(
    ("ours", "theirs", "expected_status"),
    [
        ({"notes.txt": None}, {"notes.txt": "b\n"}, "DU notes.txt"),
        ({"notes.txt": "b\n"}, {"notes.txt": None}, "UD notes.txt"),
        ({"x.bin": b"\0a"}, {"x.bin": b"\0b"}, "AA x.bin"),
        ({"x/y": "a\n"}, {"x": "b\n"}, "UA x"),
    ],
)
def test_backport_with_conflict_without_markers_leaves_unmerged_entry(
    repository, ours, theirs, expected_status
):
    repository.commit_files(ours, on=RELEASE_BRANCH)
    report = repository.backport(repository.commit_files(theirs))
    assert report.status == "conflict"
    assert run_git(report.worktree, "status", "--porcelain") == expected_status


def test_backport_with_failed_check_is_not_pushed_until_fixed(repository, work, monkeypatch):
    fix_commit = repository.commit_files({ENGINE_PATH: FIXED, "app/flag.py": "OK = 0\n"})
    remote = repository.create_remote()
    write_files(repository.root, {"app/flag.py": "OK = 1\n"})
    monkeypatch.setenv("PYTHONPATH", str(repository.root))  # as with an editable install
    check = f"touch junk; {sys.executable} -P -c 'from app.flag import OK; assert OK, 42'"
    report = repository.backport(fix_commit, check=check, push="origin", out=work / "trees")
    assert report.status == "conflict" and "AssertionError: 42" in report.problems[0]
    assert "backport" not in run_git(remote, "branch")
    write_files(Path(report.worktree), {"app/flag.py": "OK = 2\n"})
    run_git(report.worktree, "commit", "-am", "Fix the flag")
    assert continue_backport(repository.root).pushed
    assert run_git(remote, "show", f"{report.branch}:app/flag.py") == "OK = 2"


def test_backport_with_check_that_modifies_files_stops(repository):
    report = repository.backport(
        repository.commit_files({ENGINE_PATH: FIXED}), check="echo b > notes.txt"
    )
    assert list_problem_codes(report) == [codes.CHECK_MODIFIED_FILES]


def test_repeated_backport_with_new_options_resumes(repository):
    repository.commit_files({ENGINE_PATH: None, "other/motor.py": ORIGINAL})
    fix_commit = repository.commit_files({"other/motor.py": FIXED})
    assert [repository.backport(fix_commit).status for _ in range(2)] == ["review", "review"]
    failed_report = repository.backport(fix_commit, accept_review=True, check="false")
    assert list_problem_codes(failed_report) == [codes.CHECK_FAILED]
    report = repository.backport(fix_commit, check="true")
    assert (report.problems, repository.read_file(report)) == ([], FIXED)


def test_repeated_backport_with_incomplete_branch_is_rejected(repository, stopped_report):
    run_shell(stopped_report.abandon_commands[:1])
    report = repository.backport(f"{stopped_report.commits[0].commit}^..main")
    assert list_problem_codes(report) == [codes.BRANCH_INCOMPLETE]
