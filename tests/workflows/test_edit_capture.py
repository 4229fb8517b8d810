"""Changing a set with `edit` and `capture`."""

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
    create_repository,
    find_diagnostics,
    get_arguments,
    import_edits,
    load_patch_set,
    publish_release,
    read_patched_file,
    rebase_onto,
    replace_once,
)
from helpers.support import assert_refused, run_vpatch, take_snapshot, write_files, write_set

import patcher
from patcher.diagnostics.codes import authoring as authoring_codes
from patcher.diagnostics.codes import verify as verify_codes

TREE_ROOT = Path("build/demo-1.0")


@pytest.fixture(autouse=True)
def release(isolated):
    return publish_release()


def write_and_capture(edits, name="mine", root=TREE_ROOT, **options):
    """Write `edits` to the tree at `root`, and capture it as the set `name`."""
    return patcher.capture(name, patcher.Tree(write_files(root, edits)), **options)


def test_edit_and_capture_commands_replace_the_diff(work):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    assert_refused(run_vpatch("capture", "mine"), 2, "Run `vpatch edit mine`")
    assert_refused(run_vpatch("edit", "mien"), 2, "Did you mean 'mine'?")
    assert "vpatch capture mine" in run_vpatch("edit", "mine", "--out", "elsewhere").stdout
    assert (work / "elsewhere" / CORE_PATH).read_text() == CORE_WITH_OPEN_EDIT
    (work / "elsewhere" / CORE_PATH).write_text(CORE_WITH_BOTH_EDITS)
    assert_refused(run_vpatch("edit", "mine", "--out", "elsewhere"), 1, "was changed")
    assert run_vpatch("capture", "mine").returncode == 0
    assert (read_patched_file(), len(load_patch_set().steps)) == (CORE_WITH_BOTH_EDITS, 1)


def test_capture_new_name_creates_set_and_second_capture_updates_it(release, patches):
    assert find_diagnostics(patcher.edit("mine", release), authoring_codes.NEW_SET)
    assert not write_and_capture({}).written
    assert not patches.exists()
    write_and_capture({CORE_PATH: CORE_WITH_OPEN_EDIT}, summary="Share")
    assert (read_patched_file(), load_patch_set().summary) == (CORE_WITH_OPEN_EDIT, "Share")
    write_and_capture({CORE_PATH: CORE_WITH_CLOSE_EDIT})
    assert read_patched_file() == CORE_WITH_CLOSE_EDIT
    assert not patcher.status(patcher.Tree(TREE_ROOT)).problems


def test_capture_verification_fault_records_nothing(release, patches):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    patcher.edit("mine")
    snapshot_before = take_snapshot(patches)
    report = write_and_capture({CORE_PATH: CORE_WITH_OPEN_EDIT + "typo()\n"})
    assert get_arguments(report, verify_codes.UNDEFINED_NAME)["name"] == "typo"
    assert take_snapshot(patches) == snapshot_before


def test_capture_rule_set_adds_diff_for_its_series(release, patches):
    publish_release("2.0")
    write_set(patches, "mine", '@rule("demo/core.py")\ndef add(file): file.append("X = 1")')
    rule_result, snapshot_before = read_patched_file("2.0"), take_snapshot(patches)
    patcher.edit("mine", release)
    assert not write_and_capture({}).written
    assert take_snapshot(patches) == snapshot_before
    write_and_capture({CORE_PATH: rule_result + "Y = 2\n"})
    assert (read_patched_file("1.0"), read_patched_file("2.0")) == (
        rule_result + "Y = 2\n",
        rule_result,
    )


def test_edit_conflicting_set_writes_markers():
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    conflicting_text = replace_once("task.open(path)", "task.open(path, shared=False)")
    assert patcher.edit("mine", publish_release("2.0", {CORE_PATH: conflicting_text})).problems
    tree = Path("build/demo-2.0")
    assert find_diagnostics(write_and_capture({}, root=tree), authoring_codes.MARKERS_REMAIN)
    report = write_and_capture({CORE_PATH: CORE_WITH_BOTH_EDITS}, root=tree)
    assert get_arguments(report, authoring_codes.OTHER_DIFFS_OUTDATED) == {"versions": ("1.0",)}
    assert (read_patched_file("1.0"), read_patched_file("2.0")) == (
        CORE_WITH_OPEN_EDIT,
        CORE_WITH_BOTH_EDITS,
    )


def test_capture_in_stack_changes_only_named_set(release):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, "a")
    import_edits({CORE_PATH: CORE_WITH_CLOSE_EDIT}, "b")
    patcher.apply(release, patcher.select_sets())
    write_and_capture({CORE_PATH: replace_once("= 10", "= 5", CORE_WITH_BOTH_EDITS)}, "a")
    assert (read_patched_file("1.0", "a"), read_patched_file("1.0", "b")) == (
        replace_once("= 10", "= 5", CORE_WITH_OPEN_EDIT),
        CORE_WITH_CLOSE_EDIT,
    )
    with pytest.raises(patcher.NeedsPersonError, match=r"comes after a \(b\)"):
        write_and_capture(
            {CORE_PATH: replace_once("wait=True", "wait=1", CORE_WITH_BOTH_EDITS)}, "a"
        )
    write_and_capture({}, "c")
    assert load_patch_set("c").requires == ("a", "b")


def test_capture_tree_without_current_set_is_refused(release, work):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    patcher.edit("other", release, out=work / "plain")
    with pytest.raises(patcher.BadInputError, match="mine is not applied to this tree"):
        write_and_capture({CORE_PATH: CORE_WITH_CLOSE_EDIT}, root=work / "plain")
    patcher.edit("mine")
    patcher.edit("mine", out=work / "second")
    write_and_capture({UTIL_PATH: "X = 1\n"}, root=work / "second")
    with pytest.raises(patcher.NeedsPersonError, match="have changed since"):
        write_and_capture({CORE_PATH: CORE_WITH_BOTH_EDITS})
    write_and_capture({}, force=True)
    assert apply_in_memory().edits == {CORE_PATH: CORE_WITH_BOTH_EDITS.encode()}


def test_capture_required_set_keeps_dependent_set_applying():
    extended_text = (
        CORE_TEXT
        + "\n\ndef extra(task):\n    one = task.one\n    two = task.two\n    return one + two\n"
    )
    import_edits({CORE_PATH: extended_text}, "a")
    import_edits(
        {CORE_PATH: replace_once("one + two", "one - two", extended_text)},
        "b",
        files={**RELEASE_FILES, CORE_PATH: extended_text},
    )
    patcher.edit("a")
    report = write_and_capture(
        {CORE_PATH: replace_once("task.one", "task.first", extended_text)}, "a"
    )
    assert get_arguments(report, authoring_codes.DEPENDENT_SETS_OUTDATED)["dependent_sets"] == (
        "b",
    )
    expected = replace_once(
        "one + two", "one - two", replace_once("task.one", "task.first", extended_text)
    )
    assert read_patched_file() == expected
    assert not rebase_onto("1.0").problems
    assert " one = task.first" in Path("patches/b/1.0.diff").read_text()


def test_capture_checkout_omits_ignored_files(work):
    checkout = create_repository(work / "checkout", {**RELEASE_FILES, ".gitignore": "built/\n"})
    write_and_capture({CORE_PATH: CORE_WITH_OPEN_EDIT, "built/big.txt": "x"}, root=checkout)
    assert apply_in_memory().edits == {CORE_PATH: CORE_WITH_OPEN_EDIT.encode()}
    patcher.revert(patcher.Tree(checkout))
    assert (checkout / CORE_PATH).read_text() == CORE_TEXT


def test_capture_checkout_replaces_diff_of_its_release(work):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    checkout = create_repository(work / "checkout")
    patcher.edit("mine", patcher.Tree(checkout))
    write_and_capture({CORE_PATH: CORE_WITH_BOTH_EDITS}, root=checkout)
    assert (read_patched_file(), [step.base_from for step in load_patch_set().steps]) == (
        CORE_WITH_BOTH_EDITS,
        [None],
    )


def test_capture_misspelled_name_reports_new_set_but_not_in_receipt():
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    patcher.edit("mine")
    report = write_and_capture({CORE_PATH: CORE_WITH_BOTH_EDITS}, "mien")
    assert get_arguments(report, authoring_codes.NEW_SET)["similar_name"] == "mine"
    assert find_diagnostics(report, authoring_codes.DIFF_RECORDED)
    assert [result.notes for result in patcher.status(patcher.Tree(TREE_ROOT)).sets] == [[], []]
