"""The library accepts a `str` wherever it takes the path of a file or a directory."""

from pathlib import Path

from helpers.fork_cases import (
    CORE_PATH,
    CORE_TEXT,
    CORE_WITH_CLOSE_EDIT,
    CORE_WITH_OPEN_EDIT,
    commit_edits,
    create_repository,
    make_git_diff,
    publish_release,
)
from helpers.support import run_git, write_files

import patcher


def test_set_workflows_accept_string_paths():
    release = publish_release()
    Path("mine.patch").write_bytes(make_git_diff({CORE_PATH: CORE_WITH_OPEN_EDIT}))
    options = patcher.ImportOptions("sets")
    assert patcher.import_patches(["mine.patch"], [release], options=options).written
    selection = patcher.select_sets(patches="sets")
    assert patcher.apply(release, selection, out="applied").written
    assert patcher.revert(patcher.Tree("applied")).written
    assert patcher.export_patches(release, selection, out="mails").written

    patcher.edit("mine", patches="sets", out="edited")
    Path("edited", CORE_PATH).write_text(CORE_WITH_CLOSE_EDIT)
    assert patcher.capture("mine", patcher.find_edited("mine", "sets"), patches="sets").written
    patcher.unpack(release, "pristine")
    assert Path("pristine", CORE_PATH).read_text() == CORE_TEXT

    rewritten_release = publish_release("2.0", {CORE_PATH: "DONE = True\n"})
    assert patcher.rebase(
        rewritten_release, patcher.select_sets(patches="sets"), out="rebased"
    ).problems
    assert patcher.find_rebase("sets").name == "rebased"
    assert patcher.continue_rebase("rebased").problems
    assert patcher.abort_rebase("rebased").written


def test_repository_workflows_accept_string_paths(work):
    publish_release()
    clone = create_repository(work / "clone")
    run_git(clone, "config", "user.name", "Test")
    run_git(clone, "config", "user.email", "test@example.org")
    commit_edits(clone, {CORE_PATH: CORE_WITH_OPEN_EDIT})
    assert patcher.import_commits("clone", "v1.0..main").written
    assert patcher.export_branch("clone", "out", patcher.select_sets(), onto="v1.0").written
    (backport_result,) = patcher.backport(
        "clone", ["main"], ["v1.0"], patcher.BackportOptions(out="trees")
    )
    assert backport_result.status == "applied"


def test_merge_file_accepts_string_paths(work):
    write_files(
        work, {"base.py": CORE_TEXT, "ours.py": CORE_TEXT, "theirs.py": CORE_WITH_OPEN_EDIT}
    )
    patcher.merge_file("base.py", "ours.py", "theirs.py")
    assert (work / "ours.py").read_text() == CORE_WITH_OPEN_EDIT
