"""Backports that finish without any action by the user."""

import json
import os
import subprocess

import pytest
from helpers.backport_repository import (
    DRIFTED,
    ENGINE_PATH,
    FIXED,
    MERGED,
    ORIGINAL,
    RELEASE_BRANCH,
    BackportRepository,
)
from helpers.report_codes import list_problem_codes
from helpers.support import assert_refused, run_git, run_vpatch, take_snapshot, write_files

import patcher
from patcher.diagnostics.codes import backport as codes


@pytest.fixture
def repository(work):
    return BackportRepository(work / "repo")


def test_backport_where_git_conflicts_merges_and_leaves_checkout_unchanged(repository):
    repository.run_git("branch", "old")
    repository.commit_files({ENGINE_PATH: DRIFTED}, on=RELEASE_BRANCH)
    fix_commit = repository.commit_files({ENGINE_PATH: FIXED})
    with pytest.raises(subprocess.CalledProcessError):
        repository.run_git("merge-tree", "--write-tree", RELEASE_BRANCH, fix_commit)
    write_files(repository.root, {"notes.txt": "stashed\n"})
    repository.run_git("stash")
    write_files(repository.root, {"notes.txt": "staged\n", "new.txt": ""})
    repository.run_git("add", "notes.txt")

    def read_checkout_state():
        files = take_snapshot(repository.root)
        working_files = {path: files[path] for path in files if not path.startswith(".git/")}
        return (
            working_files,
            files[".git/index"],
            repository.run_git("rev-parse", "HEAD", "stash", RELEASE_BRANCH, "old"),
        )

    before = read_checkout_state()
    hook_env = {**os.environ, "GIT_INDEX_FILE": f"{repository.root}/.git/index"}
    arguments = (
        fix_commit,
        "--to",
        RELEASE_BRANCH,
        "--to",
        "old",
        "--check",
        "git add --all",
        "--json",
    )
    process = run_vpatch("backport", *arguments, cwd=repository.root / "app", env=hook_env)
    assert process.returncode == 0, process.stdout + process.stderr
    release_report, old_report = json.loads(process.stdout)["backports"]
    assert (release_report["status"], release_report["branch"]) == (
        "applied",
        f"backport-{fix_commit[:8]}-to-{RELEASE_BRANCH}",
    )
    assert repository.run_git("show", f"{release_report['branch']}:{ENGINE_PATH}") + "\n" == MERGED
    commit_fields = repository.run_git(
        "log", "-1", "--format=%an|%ae|%aI|%cn|%s", old_report["branch"]
    )
    assert commit_fields == "Zoë Writer|zoe@example.org|2020-02-03T04:05:06+08:00|Test|[old] Fix it"
    assert read_checkout_state() == before
    assert len(repository.run_git("worktree", "list").splitlines()) == 1


@pytest.mark.parametrize(
    "message",
    ["Fix: it", "Fix\n\n### Why\nIt: broke, badly\nand so on", "Fix\n\nSigned-off-by: A <a@b>"],
)
def test_backport_commit_equals_git_cherry_pick(repository, message):
    (repository.root / "run.sh").touch(0o755)
    (repository.root / "link").symlink_to("notes.txt")
    (repository.root / ENGINE_PATH).chmod(0o755)
    fix_commit = repository.commit_files(
        {"notes.txt": None, "odd\t'name\".bin": b"\0\1", ENGINE_PATH: FIXED}, message
    )
    report = repository.backport(fix_commit, prefix="")
    repository.run_git("switch", RELEASE_BRANCH)
    repository.run_git("cherry-pick", "-x", fix_commit)
    log_options = "-1", "--format=%T %P %an %ae %ad%n%B|"
    assert repository.run_git("log", *log_options, report.branch) == repository.run_git(
        "log", *log_options
    )


def test_backport_of_range_and_merge_commit_keeps_order(repository):
    repository.run_git("branch", "topic")
    repository.commit_files({"a.txt": "a\n"}, "On topic", on="topic")
    repository.commit_files({"b.txt": "b\n"}, "More on topic", on="topic")
    repository.commit_files({ENGINE_PATH: FIXED}, "[v1.0] One")
    repository.commit_files({}, "Empty")
    repository.run_git("merge", "--no-ff", "-m", "Merge topic", "topic")
    report = repository.backport(f"{RELEASE_BRANCH}..main", "main")
    assert repository.list_subjects(report) == ["[v1.0] One", "[v1.0] Merge topic"]
    assert repository.run_git("diff", "main", report.branch) == ""


def test_backport_of_range_that_merged_its_base_is_rejected(repository):
    repository.run_git("branch", "topic")
    repository.commit_files({"a.txt": "a\n"}, on="topic")
    repository.commit_files({"unrelated.txt": "b\n"})
    repository.run_git("switch", "topic")
    repository.run_git("merge", "main")
    with pytest.raises(patcher.BadInputError, match="one by one"):
        repository.backport("main..topic")


@pytest.mark.parametrize("relation", ["merged", "same patch", "adapted", "reformatted"])
def test_backport_of_change_already_on_branch_is_skipped(repository, relation):
    fix_commit = repository.commit_files({ENGINE_PATH: FIXED})
    if relation == "merged":
        repository.run_git("branch", "--force", RELEASE_BRANCH, fix_commit)
    elif relation == "adapted":
        message = f"Other words\n\n(cherry picked from commit {fix_commit})"
        repository.commit_files(
            {ENGINE_PATH: ORIGINAL.replace("upper()", "upper(), []")}, message, on=RELEASE_BRANCH
        )
    else:
        text = FIXED.replace('"run"', "'run'") if relation == "reformatted" else FIXED
        repository.commit_files({ENGINE_PATH: text}, "Other words", on=RELEASE_BRANCH)
    if relation != "reformatted":
        repository.commit_files(
            {ENGINE_PATH: ORIGINAL.replace("marker.upper()", "None")}, on=RELEASE_BRANCH
        )
    report = repository.backport(fix_commit)
    assert (report.status, report.branch, report.problems) == ("upstreamed", None, [])
    assert "backport" not in repository.run_git("branch")


@pytest.mark.parametrize("text", [ORIGINAL, DRIFTED])
def test_backport_of_change_reverted_on_branch_is_picked_again(repository, text):
    fix_commit = repository.commit_files({ENGINE_PATH: FIXED})
    repository.run_git(
        "branch", "--force", RELEASE_BRANCH, repository.backport(fix_commit, branch="once").branch
    )
    message = "Undo" if text == ORIGINAL else 'Revert "[v1.0] Fix it" (#9)'
    repository.commit_files({ENGINE_PATH: text}, message, on=RELEASE_BRANCH)
    assert "sys.argv" in repository.read_file(repository.backport(fix_commit))


def test_backport_of_patch_with_different_indentation_is_not_skipped(repository):
    text = "def f(x):\n    if x:\n        print(1)\n"
    repository.run_git(
        "branch", "--force", RELEASE_BRANCH, repository.commit_files({ENGINE_PATH: text})
    )
    repository.commit_files({ENGINE_PATH: text + "    print(2)\n"}, on=RELEASE_BRANCH)
    assert repository.backport(
        repository.commit_files({ENGINE_PATH: text + "        print(2)\n"})
    ).branch


@pytest.mark.parametrize(
    ("old_path", "new_path", "text", "edited_text", "status"),
    [
        (ENGINE_PATH, "app/core/motor.py", ORIGINAL, FIXED, "applied"),
        (ENGINE_PATH, "other/motor.py", ORIGINAL, FIXED, "review"),
        ("guide.md", "docs/manual.md", "a\nb\nc\nd\n", "a\nb\nc\ne\n", "review"),
    ],
)
def test_backport_follows_renamed_file(repository, old_path, new_path, text, edited_text, status):
    repository.run_git(
        "branch", "--force", RELEASE_BRANCH, repository.commit_files({old_path: text})
    )
    repository.commit_files({old_path: None, new_path: text})
    fix_commit = repository.commit_files({new_path: edited_text})
    report = repository.backport(fix_commit, accept_review=True)
    assert (report.status, report.commits[0].files[0].targets) == (status, [old_path])
    assert repository.run_git("diff", "--name-only", RELEASE_BRANCH, report.branch) == old_path
    assert repository.read_file(report, old_path) == edited_text


def test_backport_follows_renamed_directory_and_package_layout(repository):
    repository.run_git(
        "branch",
        "--force",
        RELEASE_BRANCH,
        repository.commit_files({"docs/a.md": "a\n", "src/README": "r\n"}),
    )
    repository.run_git("mv", "docs", "manual")
    repository.run_git("mv", "app", "src/app")
    repository.commit_files({})
    fix_commit = repository.commit_files(
        {"manual/b.md": "b\n", f"src/{ENGINE_PATH}": FIXED, "README": "top\n"}
    )
    report = repository.backport(fix_commit, accept_review=True)
    changed_paths = repository.run_git("diff", "--name-only", RELEASE_BRANCH, report.branch).split()
    assert changed_paths == ["README", ENGINE_PATH, "docs/b.md"]


def test_backport_of_rename_keeps_target_edits_and_mode(repository):
    (repository.root / ENGINE_PATH).chmod(0o755)
    repository.run_git("branch", "--force", RELEASE_BRANCH, repository.commit_files({}))
    repository.commit_files({ENGINE_PATH: DRIFTED}, on=RELEASE_BRANCH)
    repository.run_git("mv", ENGINE_PATH, "app/motor.py")
    report = repository.backport(repository.commit_files({"app/motor.py": FIXED}))
    assert (report.status, repository.read_file(report, "app/motor.py")) == ("applied", MERGED)
    listing = repository.run_git(
        "ls-tree", "--format=%(objectmode) %(path)", f"{report.branch}:app"
    )
    assert listing.splitlines() == ["100644 __init__.py", "100755 motor.py"]


def test_backport_pushes_only_on_request_and_never_forces(repository, work):
    fix_commit = repository.commit_files({ENGINE_PATH: FIXED})
    remote = repository.create_remote()
    run_git(work, "clone", remote, "fresh")
    for key in ("user.name", "user.email"):
        run_git(work / "fresh", "config", key, "test")
    command = "backport", fix_commit, "--to", RELEASE_BRANCH, "--repo", "fresh", "--branch", "fix"
    assert run_vpatch(*command).stdout.endswith("New branch: fix\n")
    assert "fix" not in run_git(remote, "branch")
    assert run_vpatch(*command, "--push").stdout.endswith("Pushed branch: fix\n")
    pushed_commit = run_git(remote, "rev-parse", "fix")
    assert pushed_commit == run_git(work / "fresh", "rev-parse", "fix")
    with pytest.raises(patcher.EnvironmentFailedError, match="fix was created, but"):
        repository.backport(fix_commit, branch="fix", prefix="[other]", push="origin")
    assert run_git(remote, "rev-parse", "fix") == pushed_commit


def test_backport_with_invalid_input_changes_no_ref(repository, work):
    fix_commit = repository.commit_files({ENGINE_PATH: FIXED})
    refs = repository.run_git("for-each-ref")

    def assert_rejected(message, *revisions, **options):
        with pytest.raises(patcher.BadInputError, match=message):
            repository.backport(*revisions, **options)

    assert_rejected("has no commit '--all'", "--all")
    assert_rejected("Did you mean 'releases/v1.0'", fix_commit, to="release/v1.0")
    assert_rejected("is not a valid git branch name", fix_commit, branch="-f")
    assert_rejected("a branch of its own", fix_commit, branch=RELEASE_BRANCH)
    assert_rejected("has no remote 'origin'", fix_commit, push="origin")
    assert list_problem_codes(repository.backport(fix_commit, branch="main")) == [
        codes.BRANCH_UNRELATED
    ]
    process = run_vpatch(
        "backport", fix_commit, "--to", RELEASE_BRANCH, "--to", "nope", "--repo", repository.root
    )
    assert_refused(process, 2, "no branch 'nope'")
    assert repository.run_git("for-each-ref") == refs

    repository.commit_files({}, "Later")
    repository.run_git("branch", "--force", RELEASE_BRANCH, "main")
    run_git(work, "clone", "--depth=1", "--no-single-branch", repository.root.as_uri(), "shallower")
    with pytest.raises(patcher.BadInputError, match="--unshallow"):
        patcher.backport(work / "shallower", ["main"], [RELEASE_BRANCH])
