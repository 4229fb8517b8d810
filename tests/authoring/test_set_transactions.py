"""A kill, a concurrent command or a concurrent save never loses the user's work."""

import itertools
import os
import re
import shutil
import signal
import sys
import threading
from pathlib import Path

import pytest
from helpers.demo_package import make_new_file_diff
from helpers.fault_injection import run_concurrently, run_with_fault
from helpers.fork_cases import (
    CORE_PATH,
    CORE_WITH_CLOSE_EDIT,
    CORE_WITH_OPEN_EDIT,
    UTIL_PATH,
    commit_edits,
    create_repository,
    import_edits,
    load_patch_set,
    publish_release,
    read_patched_file,
    rebase_onto,
    replace_once,
)
from helpers.support import assert_refused, run_git, run_vpatch, take_snapshot

import patcher
from patcher.sets.directory import lock_for_writing

MAX_RENAME_COUNT = 1000
SAVED_LINE = b"SAVED = 1\n"
RESOLVED_CORE = replace_once("task.open(path)", "task.open(path, 'w', shared=True)")


@pytest.fixture(autouse=True)
def releases():
    publish_release()
    conflicting_text = replace_once("task.open(path)", "yield task.use(path, 'w')")
    publish_release("2.0", {CORE_PATH: conflicting_text})


def run_with_hook(command, event, pattern, action):
    """Run `command` in a child, and `action` before its first audit `event` that matches."""

    def hooked_command():
        pending = [action]

        def handle_event(name, arguments):
            if name == event and pending and re.search(pattern, " ".join(map(str, arguments))):
                pending.pop()()

        sys.addaudithook(handle_event)
        command()

    return run_with_fault(hooked_command)[0]


def make_save_action(file):
    """Return an action that appends `SAVED_LINE` to `file`, as a save in an editor would."""

    def save():
        with file.open("ab") as stream:
            stream.write(SAVED_LINE)

    return save


def kill_process():
    signal.raise_signal(signal.SIGKILL)


def make_import_command(*names):
    """Write a patch that adds a module for each of `names`, and return a command to import them."""
    for name in names:
        Path(f"{name}.patch").write_text(make_new_file_diff(f"demo/{name}.py", "X = 1"))
    return lambda: patcher.import_patches([f"{name}.patch" for name in names], ["demo==1.0"])


def create_edited_tree():
    """Return a tree with an uncaptured edit, and a command that captures it."""
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    tree = Path(patcher.edit("mine").tree)
    (tree / UTIL_PATH).write_text("EDIT = 1\n")
    return tree, lambda: patcher.capture("mine", patcher.Tree(tree))


def stop_rebase():
    """Return a stopped rebase's tree with its conflict resolved, and the sets' initial snapshot.

    `first` is recorded when the rebase stops, and `mine` and `last` when it continues.
    """
    import_edits({UTIL_PATH: "FIRST = 1\n"}, "first")
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    import_edits({"demo/last.py": "LAST = 1\n"}, "last")
    Path("patches/series").write_text("first\nmine\nlast\n")
    snapshot_before = take_snapshot(Path("patches"))
    tree = Path(rebase_onto("2.0").tree)
    (tree / CORE_PATH).write_text(RESOLVED_CORE)
    return tree, snapshot_before


def run_until_rename(command, rename_number):
    """Run `command` in a child, and kill it at that rename below the working directory.

    Return "done" if the command has fewer renames.
    """
    rename_counter = itertools.count(1)

    def handle_event(name, arguments):
        is_local_rename = name == "os.rename" and str(Path.cwd()) in os.path.abspath(arguments[1])  # noqa: PTH100
        if is_local_rename and next(rename_counter) == rename_number:
            kill_process()

    def hooked_command():
        sys.addaudithook(handle_event)
        command()

    return run_with_fault(hooked_command)[0]


def iter_kill_points(command, directories):
    """Kill `command` at each of its renames in turn, and yield the number of that rename.

    `directories` are restored before each run.
    """
    backups = [shutil.copytree(directory, f"saved-{directory.name}") for directory in directories]
    for rename_number in range(1, MAX_RENAME_COUNT):
        for directory, backup in zip(directories, backups, strict=True):
            for leftover in directory.parent.glob(f"{directory.name}*"):
                shutil.rmtree(leftover)
            shutil.copytree(backup, directory)
        if run_until_rename(command, rename_number) == "done":
            assert rename_number > 3
            return
        yield rename_number


def test_killed_import_is_refused_by_readers_and_undone_by_the_next_write(patches):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    command = make_import_command("a", "b", "c")
    assert run_with_hook(command, "os.rename", "patches/c/", kill_process) == "killed"
    for arguments in (["list"], ["apply", "--upstream=demo==1.0"], ["edit", "mine"]):
        assert_refused(run_vpatch(*arguments), 1, "was interrupted")
    assert command().written
    assert [patch_set.name for patch_set in patcher.select_sets().sets] == ["mine", "a", "b", "c"]


def test_revert_undoes_a_killed_import_in_a_linked_set_too(work, patches):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    (patches / "mine").symlink_to((patches / "mine").rename(work / "elsewhere"))
    snapshot_before = take_snapshot(work / "elsewhere")
    Path("more.patch").write_text(make_new_file_diff("demo/a.py", "X = 1"))
    options = patcher.ImportOptions(add=True)

    def command():
        patcher.import_patches(["more.patch"], ["demo==2.0"], name="mine", options=options)

    assert run_with_hook(command, "os.rename", "mine/patch.toml", kill_process) == "killed"
    assert take_snapshot(work / "elsewhere") != snapshot_before
    assert "is undone" in run_vpatch("revert", "--patches=patches").stdout
    assert take_snapshot(work / "elsewhere") == snapshot_before
    assert run_vpatch("list").returncode == 0


def test_concurrent_imports_are_all_in_the_series(patches):
    make_import_command("a", "b")()
    assert run_concurrently([make_import_command(name) for name in "cdef"]) == ["done"] * 4
    assert sorted((patches / "series").read_text().split()) == list("abcdef")


def test_concurrent_captures_each_record_their_step_or_fail():
    import_edits({UTIL_PATH: "A = 1\n"})
    publish_release("3.0")
    trees = {
        version: Path(patcher.edit("mine", patcher.fetch_release(f"demo=={version}")).tree)
        for version in "23"
    }
    for version, tree in trees.items():
        (tree / "demo/new.py").write_text(f"NEW = {version}\n")
    outcomes = run_concurrently(
        [lambda tree=tree: patcher.capture("mine", patcher.Tree(tree)) for tree in trees.values()]
    )
    assert "done" in outcomes
    for version, outcome in zip(trees, outcomes, strict=True):
        assert (read_patched_file(version, path="demo/new.py") == f"NEW = {version}\n") == (
            outcome == "done"
        )


def test_reader_waits_for_a_write_and_uses_its_result(patches):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    selection, results = patcher.select_sets(), []
    release = patcher.fetch_release("demo==1.0")
    reader = threading.Thread(target=lambda: results.append(patcher.diff(release, selection)[0]))
    with lock_for_writing(patches):
        reader.start()
        reader.join(0.3)
        assert reader.is_alive()
        manifest = patches / "mine/patch.toml"
        manifest.write_text(manifest.read_text().replace("1.0.0", "2.0.0"))
    reader.join()
    assert results[0].sets[0].version == "2.0.0"


@pytest.mark.parametrize(
    ("saved_path", "event", "pattern"),
    [
        (f"build/demo-1.0/{UTIL_PATH}", "os.mkdir", r"patches/\.vpatch"),
        ("patches/mine/patch.toml", "os.mkdir", r"patches/\.vpatch"),
        ("patches/mine/1.0.diff", "os.rename", r"\.new .*mine/1\.0\.diff"),
    ],
)
def test_save_during_capture_is_kept_and_nothing_is_written(work, saved_path, event, pattern):
    _, capture_command = create_edited_tree()
    expected = take_snapshot(work)
    mode, content = expected[saved_path]
    expected[saved_path] = mode, content + SAVED_LINE
    assert (
        run_with_hook(capture_command, event, pattern, make_save_action(work / saved_path))
        == "error"
    )
    assert take_snapshot(work) == expected


def test_save_during_continue_is_kept_and_recorded_by_the_next_run(patches):
    tree, _ = stop_rebase()
    stopped_snapshot = take_snapshot(patches)
    outcome = run_with_hook(
        lambda: patcher.continue_rebase(tree),
        "os.mkdir",
        r"patches/\.vpatch",
        make_save_action(tree / CORE_PATH),
    )
    assert (outcome, take_snapshot(patches)) == ("error", stopped_snapshot)
    assert not patcher.continue_rebase(tree).problems
    assert read_patched_file("2.0") == RESOLVED_CORE + SAVED_LINE.decode()


@pytest.mark.parametrize(
    ("event", "pattern"), [("os.mkdir", "pending"), ("os.rename", f"new .*{CORE_PATH}")]
)
def test_save_during_apply_in_place_is_kept(work, event, pattern):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT, UTIL_PATH: "A = 1\n"})
    patcher.unpack(patcher.fetch_release("demo==1.0"), "tree")
    expected = take_snapshot(work / "tree")
    expected[CORE_PATH] = expected[CORE_PATH][0], expected[CORE_PATH][1] + SAVED_LINE

    def command():
        patcher.apply(patcher.Tree("tree"), patcher.select_sets())

    assert (
        run_with_hook(command, event, pattern, make_save_action(work / "tree" / CORE_PATH))
        == "error"
    )
    assert take_snapshot(work / "tree") == expected


def test_killed_continue_can_be_aborted_or_continued(work, patches):
    tree, snapshot_before = stop_rebase()
    for rename_number in iter_kill_points(lambda: patcher.continue_rebase(tree), [patches, tree]):
        if rename_number % 2:
            patcher.abort_rebase(tree)
            assert take_snapshot(patches) == snapshot_before, rename_number
            assert (Path(f"{tree}.aborted-1") / CORE_PATH).read_text() == RESOLVED_CORE
        else:
            assert not patcher.continue_rebase(tree).problems, rename_number
            assert read_patched_file("2.0") == RESOLVED_CORE
            assert all(len(patch_set.steps) == 2 for patch_set in patcher.select_sets().sets), (
                rename_number
            )


def test_continue_records_the_sets_that_a_killed_rebase_did_not(work):
    import_edits({UTIL_PATH: "FIRST = 1\n"}, "first")
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    assert (
        run_with_hook(lambda: rebase_onto("2.0"), "os.mkdir", r"patches/\.vpatch", kill_process)
        == "killed"
    )
    tree = work / "build/rebase-demo-2.0"
    (tree / CORE_PATH).write_text(RESOLVED_CORE)
    assert not patcher.continue_rebase(tree).problems
    assert [str(step.base) for step in load_patch_set("first").steps] == ["1.0", "2.0"]


def test_killed_capture_is_repaired_by_the_same_command(patches):
    tree, capture_command = create_edited_tree()
    for rename_number in iter_kill_points(capture_command, [patches, tree]):
        assert not capture_command().problems, rename_number
        assert (read_patched_file(), read_patched_file(path=UTIL_PATH)) == (
            CORE_WITH_OPEN_EDIT,
            "EDIT = 1\n",
        ), rename_number


def test_journal_and_files_are_synced_in_order(monkeypatch):
    events, fsync, replace = [], os.fsync, os.replace

    def record_fsync(descriptor):
        events.append(f"sync {Path(f'/proc/self/fd/{descriptor}').readlink().name}")
        fsync(descriptor)

    def record_replace(source, target):
        events.append(f"rename {Path(target).name}")
        replace(source, target)

    monkeypatch.setattr(os, "fsync", record_fsync)
    monkeypatch.setattr(os, "replace", record_replace)
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    expected = ["sync 0.new", "sync journal", "rename journal.json", "sync pending"]
    expected += ["rename patch.toml", "sync mine", "sync pending"]
    remaining = iter(events)
    assert all(event in remaining for event in expected), events


@pytest.mark.parametrize("commit_count", [1, 2])
def test_capture_after_git_commit_keeps_change_of_set(work, commit_count):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    root = create_repository(work / "checkout")
    patcher.apply(patcher.Tree(root), patcher.select_sets())
    for index in range(commit_count):
        commit_edits(root, {f"demo/new{index}.py": "NEW = 1\n"})
    (root / UTIL_PATH).write_text("EDIT = 1\n")
    assert patcher.capture("mine", patcher.Tree(root)).written
    assert (read_patched_file(), read_patched_file(path=UTIL_PATH)) == (
        CORE_WITH_OPEN_EDIT,
        "EDIT = 1\n",
    )
    assert read_patched_file(path=f"demo/new{commit_count - 1}.py") == "NEW = 1\n"


@pytest.mark.parametrize("has_receipt", [True, False])
def test_capture_refuses_a_committed_change_that_it_cannot_separate(work, patches, has_receipt):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    root = create_repository(work / "checkout")
    patcher.apply(patcher.Tree(root), patcher.select_sets())
    commit_edits(root, {})
    run_git(root, "tag", "--force", "v1.0")
    if not has_receipt:  # as in a fresh clone
        shutil.rmtree(root / ".vpatch")
        patcher.apply(patcher.Tree(root), patcher.select_sets())
    (root / UTIL_PATH).write_text("EDIT = 1\n")
    snapshot_before = take_snapshot(patches)
    with pytest.raises(patcher.NeedsPersonError, match="git reset --soft"):
        patcher.capture("mine", patcher.Tree(root))
    assert take_snapshot(patches) == snapshot_before


def test_capture_on_a_clone_with_the_change_committed_does_not_affect_later_releases(work):
    import_edits({CORE_PATH: CORE_WITH_CLOSE_EDIT})
    root = create_repository(work / "checkout")
    commit_edits(root, {CORE_PATH: CORE_WITH_CLOSE_EDIT})
    patcher.apply(patcher.Tree(root), patcher.select_sets())
    (root / UTIL_PATH).write_text("EDIT = 1\n")
    assert patcher.capture("mine", patcher.Tree(root)).written
    assert "wait=True" in read_patched_file("2.0")
