"""Importing a fork's commits as sets, and exporting the sets as commits again."""

import shutil
from pathlib import Path

import pytest
from helpers.fork_cases import (
    CORE_PATH,
    CORE_TEXT,
    CORE_WITH_BOTH_EDITS,
    CORE_WITH_CLOSE_EDIT,
    CORE_WITH_OPEN_EDIT,
    RELEASE_FILES,
    UTIL_PATH,
    apply_in_memory,
    commit_edits,
    create_repository,
    find_diagnostics,
    get_set_statuses,
    import_edits,
    load_patch_set,
    publish_release,
    read_patched_file,
    replace_once,
)
from helpers.support import assert_refused, run_git, run_vpatch, take_snapshot, write_set

import patcher
from patcher.diagnostics.codes import authoring as authoring_codes

FINAL_CORE_TEXT = replace_once("shared=True", "shared=1", CORE_WITH_BOTH_EDITS)
SET_NAMES = ["share-the-file", "fix-close", "a-number-will-do", "docs-and-data"]
GIT_LOG_ARGUMENTS = "log", "--format=%an <%ae> %aI%n%B%T"


@pytest.fixture(autouse=True)
def release(isolated):
    return publish_release()


@pytest.fixture
def fork(work):
    root = create_repository(work / "fork", {**RELEASE_FILES, "docs/a.md": "Old\n"})
    message = 'Share the file\n\nIt says "so" \\ here.\n\n    Indented.\n\nSigned-off-by: Zoë'
    commit_edits(
        root,
        {CORE_PATH: CORE_WITH_OPEN_EDIT},
        message,
        "--author=Zoë, Dr <z@example.org>",
        "--date=2020-02-02T10:00+05:30",
    )
    commit_edits(root, {CORE_PATH: CORE_WITH_BOTH_EDITS}, "[Fix] close")
    commit_edits(root, {CORE_PATH: FINAL_CORE_TEXT}, "A number will do")
    edits = {
        "docs/a.md": "New\n",
        "demo/crlf.txt": b"a=1\r\n",
        "demo/x.bin": b"\0",
        "demo/run.sh": 0o644,
    }
    commit_edits(
        root, {**edits, UTIL_PATH: None, "demo/maths.py": RELEASE_FILES[UTIL_PATH]}, "Docs and data"
    )
    return root


def load_all_sets():
    return patcher.select_sets().sets


def test_import_commits_creates_set_per_commit(fork):
    snapshot_before = take_snapshot(fork)
    assert run_vpatch("import", "--repo", fork, "v1.0..main").returncode == 0
    assert [(patch_set.name, patch_set.requires) for patch_set in load_all_sets()] == [
        (name, (SET_NAMES[0],) if name == SET_NAMES[2] else ()) for name in SET_NAMES
    ]
    first_set = load_all_sets()[0]
    assert (first_set.author, first_set.date) == (
        "Zoë, Dr <z@example.org>",
        "2020-02-02T10:00:00+05:30",
    )
    assert first_set.why.startswith('It says "so" \\ here.\n\n    Indented.')
    assert first_set.steps[0].base_from is None
    assert (read_patched_file(), read_patched_file("1.0", "fix-close")) == (
        FINAL_CORE_TEXT,
        CORE_WITH_CLOSE_EDIT,
    )
    assert take_snapshot(fork) == snapshot_before
    assert_refused(
        run_vpatch("import", "--repo", fork, "v1.0..main"),
        2,
        "already imported as patches/share-the-file",
    )


def test_import_commits_later_range_builds_on_earlier_sets(fork):
    patcher.import_commits(fork, "v1.0..main~2")
    patcher.import_commits(fork, "main~2..main", "demo==1.0")
    assert [patch_set.name for patch_set in load_all_sets()] == SET_NAMES
    assert read_patched_file() == FINAL_CORE_TEXT


def test_export_branch_reproduces_imported_commits(fork):
    patcher.import_commits(fork, "v1.0..main")
    arguments = "export", "--repo", fork, "--upstream", "demo==1.0", "--branch", "again"
    assert run_vpatch(*arguments).returncode == 0
    assert run_git(fork, *GIT_LOG_ARGUMENTS, "again") == run_git(fork, *GIT_LOG_ARGUMENTS, "main")
    assert run_git(fork, "status", "--short", "--branch") == "## main"
    assert_refused(run_vpatch(*arguments), 2, "already has a branch again")
    for name in ("a..b", "--force", "x\nreset y"):
        with pytest.raises(patcher.BadInputError, match="is not a valid git branch name"):
            patcher.export_branch(fork, name, patcher.select_sets())


def test_export_patches_apply_with_git_am(work, fork):
    patcher.import_commits(fork, "v1.0..main")
    expected = run_git(fork, *GIT_LOG_ARGUMENTS)
    run_git(fork, "checkout", "v1.0")
    patcher.export_patches(patcher.Tree(fork), patcher.select_sets(), out=work / "out")
    run_git(fork, "am", "--keep-non-patch", *sorted((work / "out").iterdir()))
    assert run_git(fork, *GIT_LOG_ARGUMENTS) == expected


def test_export_patches_reimport_gives_same_sets(work, fork, patches):
    patcher.import_commits(fork, "v1.0..main", options=patcher.ImportOptions(exclude=["docs"]))
    assert run_vpatch("export").returncode == 0
    files = sorted(Path("build/export-demo-1.0").iterdir())
    assert (
        run_vpatch("import", *files, "--upstream", "demo==1.0", "--patches", "again").returncode
        == 0
    )
    assert take_snapshot(work / "again") == take_snapshot(patches)


def test_export_patches_rule_set_becomes_diff(work, release, patches):
    write_set(patches, "mine", '@rule("demo/core.py")\ndef add(file): file.append("X = 1")')
    expected = read_patched_file()
    patcher.export_patches(release, patcher.select_sets(), out=work / "out")
    shutil.rmtree(patches)
    patcher.import_patches([work / "out/0001-mine.patch"], [release])
    assert (read_patched_file(), load_patch_set().summary) == (expected, "About mine")


def test_export_patches_replaces_only_unedited_exports(work, release, patches):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, "a")
    import_edits({CORE_PATH: CORE_WITH_CLOSE_EDIT}, "b")
    patcher.export_patches(release, patcher.select_sets(), out=work / "out")
    patcher.export_patches(release, patcher.select_sets(["b"]), out=work / "out")
    (patch_path,) = (work / "out").iterdir()
    patch_path.write_bytes(patch_path.read_bytes().replace(b"wait", b"block"))
    with pytest.raises(patcher.NeedsPersonError, match=r"0001-b\.patch"):
        patcher.export_patches(release, patcher.select_sets(), out=work / "out")


def test_export_patches_conflict_writes_nothing(work):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    conflicting_release = publish_release(
        "2.0", {CORE_PATH: replace_once("(path)\n", "(path, shared=False)\n")}
    )
    assert patcher.export_patches(
        conflicting_release, patcher.select_sets(), out=work / "out"
    ).problems
    assert not (work / "out").exists()


def test_import_commits_unreleased_start_becomes_base(work, tmp_path):
    root = create_repository(
        work / "fork", {f"python/{path}": text for path, text in RELEASE_FILES.items()}
    )
    commit_edits(root, {f"python/{CORE_PATH}": CORE_WITH_CLOSE_EDIT}, "Upstream")
    commit_edits(root, {f"python/{CORE_PATH}": CORE_WITH_BOTH_EDITS}, "Mine")
    patcher.import_commits(root, "main~..main")
    assert load_patch_set().steps[0].base_from.endswith(run_git(root, "rev-parse", "main~"))
    shutil.rmtree(tmp_path / "cache")
    publish_release("2.0", {CORE_PATH: CORE_WITH_CLOSE_EDIT})
    assert read_patched_file("2.0") == CORE_WITH_BOTH_EDITS

    publish_release()
    patcher.import_commits(
        root, "main~..main", "demo==1.0", options=patcher.ImportOptions(work / "other")
    )
    assert "wait=True" not in (work / "other/mine/1.0.diff").read_text()


def test_import_commits_handles_merge_empty_commit_and_equal_subjects(work):
    root = create_repository(work / "fork")
    run_git(root, "checkout", "-b", "side")
    commit_edits(root, {CORE_PATH: CORE_WITH_CLOSE_EDIT}, "Side")
    run_git(root, "checkout", "main")
    commit_edits(root, {CORE_PATH: CORE_WITH_OPEN_EDIT}, "Fix")
    commit_edits(root, {}, "Nothing")
    run_git(root, "merge", "side", "-m", "Fix")
    report = patcher.import_commits(root, "v1.0..main")
    assert get_set_statuses(report) == [("fix", "applied"), ("fix-2", "applied")]
    assert find_diagnostics(report, authoring_codes.EMPTY_COMMIT)
    assert read_patched_file() == CORE_WITH_BOTH_EDITS
    with pytest.raises(patcher.BadInputError, match="upstream was merged in"):
        patcher.import_commits(root, "side..main")


def test_import_commits_use_of_earlier_commit_requires_it(work):
    root = create_repository(work / "fork")
    commit_edits(root, {"demo/extra.py": "SIZE = 1\n"}, "Add")
    commit_edits(root, {"demo/run.sh": "echo\n"}, "Unrelated")
    commit_edits(root, {CORE_PATH: "from demo.extra import SIZE\n" + CORE_TEXT}, "Use")
    commit_edits(root, {"demo/extra.py": None, CORE_PATH: CORE_TEXT}, "Undo")
    patcher.import_commits(root, "v1.0..main")
    assert [patch_set.requires for patch_set in load_all_sets()] == [(), (), ("add",), ("use",)]
    assert apply_in_memory().files.list_differing_paths(
        patcher.fetch_release("demo==1.0"), apply_in_memory().edits
    ) == ["demo/run.sh"]


@pytest.mark.parametrize(
    ("revisions", "message"),
    [
        ("main", "is not a commit range"),
        ("v9..main", "has no commit 'v9'"),
        ("--output=x..main", "has no commit"),
        ("main..main", "has no commit. Check it"),
    ],
)
def test_import_commits_invalid_range_raises_bad_input(work, fork, revisions, message):
    snapshot_before = take_snapshot(work)
    with pytest.raises(patcher.BadInputError, match=message):
        patcher.import_commits(fork, revisions)
    with pytest.raises(patcher.BadInputError, match="not a git repository"):
        patcher.import_commits(fork / "demo", "v1.0..main")
    assert take_snapshot(work) == snapshot_before
