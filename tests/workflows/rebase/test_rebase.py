"""The rebase cycle: `rebase`, resolving in the tree, and `--continue` or `--abort`."""

import json
import shutil
from pathlib import Path

import pytest
from helpers.fork_cases import (
    CORE_PATH,
    CORE_TEXT,
    CORE_WITH_CLOSE_EDIT,
    CORE_WITH_OPEN_EDIT,
    RELEASE_FILES,
    UTIL_PATH,
    apply_in_memory,
    create_repository,
    find_diagnostics,
    get_all_notes,
    get_arguments,
    get_set_statuses,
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
from patcher.diagnostics.codes import engine as engine_codes
from patcher.diagnostics.codes import verify as verify_codes

TREE_ROOT = Path("build/rebase-demo-2.0")
CORE_WITH_NEW_LIMIT = replace_once("LIMIT = 10", "LIMIT = 20")
CONFLICTING_CORE = replace_once("task.open(path)", "task.open(path, shared=False)")
RESOLVED_CORE = replace_once("task.open(path)", "task.open(path, shared=None)")


def make_rule(code):
    return f'@rule("demo/core.py")\ndef edit(file):\n    file.{code}\n'


INSERT_LOCK_RULE = make_rule('find("task.open(path)").insert_after("task.lock()")')
REPLACE_CLOSE_RULE = make_rule('find("task.close()").replace("task.close(wait=True)")')
CORE_WITH_OPEN_RENAMED = replace_once("task.open(path)", "task.use(path)")


def insert_lock_call(text, after="task.use(path)\n"):
    return replace_once(after, after + "    task.lock()\n", text)


@pytest.fixture(autouse=True)
def release(isolated):
    return publish_release()


@pytest.fixture
def stopped_rebase():
    publish_release("2.0", {CORE_PATH: CONFLICTING_CORE})
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT, UTIL_PATH: "X = 1\n"})
    assert get_set_statuses(rebase_onto("2.0")) == [("mine", "conflict")]


def resolve_and_continue(text=RESOLVED_CORE, **options):
    """Write `text` as the core file of the stopped tree, and continue the rebase."""
    (TREE_ROOT / CORE_PATH).write_text(text)
    return patcher.continue_rebase(TREE_ROOT, **options)


def test_rebase_command_stops_and_continues(work):
    publish_release("2.0", {CORE_PATH: CONFLICTING_CORE})
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT, UTIL_PATH: "X = 1\n"})
    process = run_vpatch("rebase", "mine", "--upstream", "demo==2.0", "--out", "out", "--json")
    report = json.loads(process.stdout)
    assert (process.returncode, report["tree"]) == (1, str(work / "out"))
    files = [
        (file_result["path"], file_result["status"], file_result["targets"])
        for file_result in report["sets"][0]["files"]
    ]
    assert files == [(CORE_PATH, "conflict", [CORE_PATH]), (UTIL_PATH, "applied", [UTIL_PATH])]
    assert (work / "out" / UTIL_PATH).read_text() == "X = 1\n"

    process = run_vpatch("rebase", "--continue")
    assert process.returncode == 1
    assert "still has conflict markers" in process.stdout
    (work / "out" / CORE_PATH).write_text(RESOLVED_CORE)
    assert run_vpatch("rebase", "--continue", cwd=work / "out/demo").returncode == 0
    assert not patcher.status(patcher.Tree(work / "out")).problems
    assert (read_patched_file("1.0"), read_patched_file("2.0")) == (
        CORE_WITH_OPEN_EDIT,
        RESOLVED_CORE,
    )
    assert_refused(run_vpatch("rebase", "--continue"), 2, "No rebase has stopped")


def test_rebase_recorded_resolution_is_reused(stopped_rebase, patches):
    resolve_and_continue()
    snapshot_after_resolution = take_snapshot(patches)
    assert not rebase_onto("2.0").problems
    assert take_snapshot(patches) == snapshot_after_resolution
    publish_release("3.0", {CORE_PATH: replace_once("LIMIT = 10", "LIMIT = 20", CONFLICTING_CORE)})
    assert read_patched_file("3.0") == replace_once("LIMIT = 10", "LIMIT = 20", RESOLVED_CORE)


@pytest.mark.parametrize("version", ["2.0", "0.5"])
def test_rebase_without_conflict_appends_step_and_keeps_comments(patches, version):
    publish_release(version, {CORE_PATH: CORE_WITH_NEW_LIMIT})
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    manifest = patches / "mine/patch.toml"
    commented_manifest = "# Ours.\n" + manifest.read_text()
    manifest.write_text(commented_manifest)
    assert not rebase_onto(version).problems
    assert manifest.read_text().startswith(commented_manifest)
    assert [step.file_name for step in load_patch_set().steps] == ["1.0.diff", f"{version}.diff"]
    assert (read_patched_file("1.0"), read_patched_file(version)) == (
        CORE_WITH_OPEN_EDIT,
        replace_once("= 10", "= 20", CORE_WITH_OPEN_EDIT),
    )


def test_rebase_upstreamed_set_applies_again_after_upstream_revert():
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    for version in ("2.0", "0.5"):
        publish_release(version, {CORE_PATH: CORE_WITH_OPEN_EDIT})
        assert (
            get_set_statuses(rebase_onto(version))
            == get_set_statuses(apply_in_memory(version).report)
            == [("mine", "upstreamed")]
        )
    publish_release("3.0")
    assert read_patched_file("3.0") == CORE_WITH_OPEN_EDIT


def test_rebase_dry_run_reports_all_sets_and_writes_nothing(work):
    publish_release("2.0", {CORE_PATH: CONFLICTING_CORE})
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, "a")
    import_edits({CORE_PATH: CORE_WITH_CLOSE_EDIT}, "b")
    snapshot_before = take_snapshot(work)
    assert get_set_statuses(rebase_onto("2.0", dry_run=True)) == [
        ("a", "conflict"),
        ("b", "applied"),
    ]
    assert take_snapshot(work) == snapshot_before


def test_rebase_stack_stops_and_records_each_set_separately(patches):
    conflicting_text = replace_once("task.close()", "task.close(wait=False)", CONFLICTING_CORE)
    publish_release("2.0", {CORE_PATH: conflicting_text})
    import_edits({UTIL_PATH: "X = 1\n"}, "a")
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, "b")
    import_edits({CORE_PATH: CORE_WITH_CLOSE_EDIT}, "c")
    import_edits({UTIL_PATH: "X = 2\n"}, "d", files={**RELEASE_FILES, UTIL_PATH: "X = 1\n"})
    assert get_set_statuses(rebase_onto("2.0")) == [("a", "applied"), ("b", "conflict")]
    first_resolution = replace_once("shared=False", "shared=None", conflicting_text)
    assert get_set_statuses(resolve_and_continue(first_resolution))[1:] == [
        ("b", "applied"),
        ("c", "conflict"),
    ]
    final_resolution = replace_once("wait=False", "wait=None", first_resolution)
    assert not resolve_and_continue(final_resolution).problems

    assert (read_patched_file("2.0"), read_patched_file("2.0", path=UTIL_PATH)) == (
        final_resolution,
        "X = 2\n",
    )
    assert read_patched_file("2.0", "c") == replace_once(
        "wait=False", "wait=None", conflicting_text
    )
    assert (TREE_ROOT / UTIL_PATH).read_text() == "X = 2\n"


def test_abort_restores_sets_and_keeps_edited_tree(work, patches):
    publish_release(
        "2.0", {CORE_PATH: replace_once("task.close()", "task.close(wait=False)", CONFLICTING_CORE)}
    )
    import_edits({UTIL_PATH: "X = 1\n"}, "a")
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, "b")
    import_edits({CORE_PATH: CORE_WITH_CLOSE_EDIT}, "c")
    snapshot_before = take_snapshot(patches)
    rebase_onto("2.0")
    assert run_vpatch("rebase", "--abort").returncode == 0
    assert (take_snapshot(patches), take_snapshot(work / "build")) == (snapshot_before, {})

    rebase_onto("2.0")
    assert resolve_and_continue(
        replace_once("task.close()", "task.close(wait=False)", RESOLVED_CORE)
    ).problems
    assert find_diagnostics(patcher.abort_rebase(TREE_ROOT), authoring_codes.TREE_KEPT)
    assert take_snapshot(patches) == snapshot_before
    assert "shared=None" in Path(f"{TREE_ROOT}.aborted-1", CORE_PATH).read_text()


def test_abort_after_edit_to_set_is_refused(patches):
    publish_release("2.0", {CORE_PATH: CONFLICTING_CORE})
    import_edits({UTIL_PATH: "X = 1\n"}, "a")
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, "b")
    rebase_onto("2.0")
    with (patches / "a/patch.toml").open("a") as manifest:
        manifest.write("# Mine.\n")
    with pytest.raises(patcher.NeedsPersonError, match=r"edits made to a/patch\.toml"):
        patcher.abort_rebase(TREE_ROOT)


def test_other_commands_refuse_tree_of_stopped_rebase(work, stopped_rebase):
    assert rebase_onto("2.0").problems
    (TREE_ROOT / CORE_PATH).write_text(RESOLVED_CORE)
    snapshot_before, tree, selection = (
        take_snapshot(work),
        patcher.Tree(TREE_ROOT),
        patcher.select_sets(),
    )
    for command in (
        lambda: rebase_onto("2.0"),
        lambda: patcher.apply(tree, selection),
        lambda: patcher.apply(patcher.fetch_release("demo==1.0"), selection, out=TREE_ROOT),
        lambda: patcher.revert(tree),
        lambda: patcher.capture("mine", tree),
    ):
        with pytest.raises(patcher.NeedsPersonError, match="rebase --continue"):
            command()
    assert take_snapshot(work) == snapshot_before


@pytest.mark.parametrize(
    ("text", "expected_code"),
    [
        (RESOLVED_CORE + "=======\n", authoring_codes.MARKERS_REMAIN),
        (RESOLVED_CORE + "def (", verify_codes.COMPILE_ERROR),
        (replace_once("None)", "missing)", RESOLVED_CORE), verify_codes.UNDEFINED_NAME),
    ],
)
def test_continue_invalid_resolution_records_nothing(work, stopped_rebase, text, expected_code):
    (TREE_ROOT / CORE_PATH).write_text(text)
    snapshot_before = take_snapshot(work)
    assert find_diagnostics(patcher.continue_rebase(TREE_ROOT), expected_code)
    assert take_snapshot(work) == snapshot_before


def test_continue_accepts_preexisting_fault_or_disabled_verification():
    publish_release("2.0", {CORE_PATH: CONFLICTING_CORE})
    import_edits({CORE_PATH: replace_once("task.flush()", "task.flush(ours)", CORE_WITH_OPEN_EDIT)})
    rebase_onto("2.0")
    assert not resolve_and_continue(
        replace_once("task.flush()", "task.flush(ours)", RESOLVED_CORE)
    ).problems
    publish_release("0.5", {CORE_PATH: CONFLICTING_CORE})
    tree = Path(rebase_onto("0.5").tree)
    (tree / CORE_PATH).write_text(replace_once("None)", "missing)", RESOLVED_CORE))
    assert not patcher.continue_rebase(tree, verify=False).problems


def test_continue_records_all_edits_except_editor_files(stopped_rebase):
    write_files(
        TREE_ROOT, {"demo/new.py": "N = 1\n", "demo/core.py.orig": "x", "demo/.core.py.swp": "x"}
    )
    (TREE_ROOT / "demo/table.bin").unlink()
    (TREE_ROOT / "demo/run.sh").chmod(0o644)
    assert "core.py.orig" in get_all_notes(resolve_and_continue())
    stack_result = apply_in_memory("2.0")
    assert sorted(stack_result.edits) == [
        CORE_PATH,
        UTIL_PATH,
        "demo/new.py",
        "demo/run.sh",
        "demo/table.bin",
    ]
    assert stack_result.files.get_mode("demo/run.sh") == 0o644
    assert (TREE_ROOT / "demo/core.py.orig").exists()


@pytest.fixture
def reject_path():
    publish_release("2.0", {"pyproject.toml": None, "setup.py": ""})
    import_edits({"pyproject.toml": "[tool.demo]\nfast = false\n"})
    rebase_onto("2.0")
    return TREE_ROOT / "pyproject.toml.rej"


def test_continue_with_reject_file_is_refused_until_deleted(reject_path):
    assert "+fast = false" in reject_path.read_text()
    assert find_diagnostics(patcher.continue_rebase(TREE_ROOT), authoring_codes.REJECT_FILE_REMAINS)
    reject_path.unlink()
    assert get_set_statuses(patcher.continue_rebase(TREE_ROOT)) == [("mine", "upstreamed")]
    assert not apply_in_memory("2.0").report.problems


def test_continue_manually_applied_reject_is_removed(reject_path):
    (TREE_ROOT / "demo.toml").write_text("fast = false\n")
    assert not patcher.continue_rebase(TREE_ROOT).problems
    assert list(apply_in_memory("2.0").edits) == ["demo.toml"]
    assert not reject_path.exists()


def test_continue_keeps_unshipped_files_in_diff():
    publish_release("2.0", {CORE_PATH: CONFLICTING_CORE})
    import_edits(
        {CORE_PATH: CORE_WITH_OPEN_EDIT, "docs/a.md": "New\n"},
        files={**RELEASE_FILES, "docs/a.md": "Old\n"},
    )
    rebase_onto("2.0")
    resolve_and_continue()
    assert "+New" in Path("patches/mine/2.0.diff").read_text()


def test_continue_before_unsupported_set_keeps_resolution(patches):
    publish_release("2.0", {CORE_PATH: CONFLICTING_CORE})
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, "a")
    write_set(patches, "b", INSERT_LOCK_RULE, for_="elsewhere")
    assert rebase_onto("2.0", "a", "b").problems
    assert get_set_statuses(resolve_and_continue()) == [("a", "applied"), ("b", "unsupported")]
    assert read_patched_file("2.0", "a") == RESOLVED_CORE


def test_continue_after_change_to_earlier_set_is_refused(patches):
    publish_release("2.0", {CORE_PATH: CONFLICTING_CORE})
    import_edits({UTIL_PATH: "X = 1\n"}, "a")
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, "b")
    rebase_onto("2.0")
    diff_path = patches / "a/2.0.diff"
    diff_path.write_text(diff_path.read_text().replace("X = 1", "X = 2"))
    with pytest.raises(patcher.NeedsPersonError, match="have changed since the rebase stopped"):
        resolve_and_continue()


@pytest.mark.parametrize("acceptance", ["continue", "accept"])
@pytest.mark.parametrize("second_set_kind", ["rules", "diffs"])
def test_rebase_accepted_overlap_needs_no_second_review(patches, acceptance, second_set_kind):
    publish_release("2.0", {CORE_PATH: CORE_WITH_NEW_LIMIT})
    write_set(patches, "a", INSERT_LOCK_RULE)
    if second_set_kind == "rules":
        write_set(patches, "b", INSERT_LOCK_RULE.replace("lock", "mark"))
    else:
        import_edits(
            {CORE_PATH: replace_once("task.open(path)\n", "task.open(path)\n    task.mark()\n")},
            "b",
        )
    report = rebase_onto("2.0", accept_review=acceptance == "accept")
    assert get_set_statuses(report) == [("a", "applied"), ("b", "review")]
    assert not (patcher.continue_rebase(TREE_ROOT) if acceptance == "continue" else report).problems
    assert read_patched_file("2.0") == (TREE_ROOT / CORE_PATH).read_text()


def test_rebase_applicable_rules_get_step_for_series(patches):
    publish_release("2.0", {CORE_PATH: CORE_WITH_NEW_LIMIT})
    write_set(patches, "mine", REPLACE_CLOSE_RULE, for_="demo<2")
    assert not rebase_onto("2.0").problems
    assert read_patched_file("2.0") == replace_once("= 10", "= 20", CORE_WITH_CLOSE_EDIT)
    assert [(str(step.requirement), step.file_name) for step in load_patch_set().steps][1:] == [
        ("demo==2.0.*", "rules.py")
    ]


def test_rebase_failed_rule_is_replaced_only_for_its_series(patches):
    for version in ("2.0", "2.0.1", "4.0"):
        publish_release(version, {CORE_PATH: CORE_WITH_OPEN_RENAMED})
    publish_release("3.0")
    write_set(patches, "mine", INSERT_LOCK_RULE + REPLACE_CLOSE_RULE)
    report = rebase_onto("2.0")
    assert report.problems
    assert get_arguments(report, engine_codes.FALLBACK_DIFF_MERGED) == {"release": "demo 1.0"}
    assert {"    task.lock()", "    task.close(wait=True)"} <= {
        *(TREE_ROOT / CORE_PATH).read_text().splitlines()
    }

    resolved_text = insert_lock_call(
        replace_once("task.close()", "task.close(wait=True)", CORE_WITH_OPEN_RENAMED)
    )
    assert not resolve_and_continue(resolved_text).problems
    assert read_patched_file("2.0") == read_patched_file("2.0.1") == resolved_text
    assert (
        read_patched_file("1.0")
        == read_patched_file("3.0")
        == insert_lock_call(CORE_WITH_CLOSE_EDIT, "task.open(path)\n")
    )
    assert get_set_statuses(apply_in_memory("4.0").report) == [("mine", "conflict")]

    publish_release("2.1", {CORE_PATH: CORE_WITH_OPEN_RENAMED})
    assert not rebase_onto("2.1").problems
    assert read_patched_file("2.1") == resolved_text


def test_rebase_failed_rule_still_runs_on_earlier_part_of_series(patches):
    publish_release("1.0.1", {CORE_PATH: CORE_WITH_OPEN_RENAMED})
    write_set(patches, "mine", INSERT_LOCK_RULE)
    tree = Path(rebase_onto("1.0.1").tree)
    (tree / CORE_PATH).write_text(insert_lock_call(CORE_WITH_OPEN_RENAMED))
    patcher.continue_rebase(tree)
    assert read_patched_file("1.0") == insert_lock_call(CORE_TEXT, "task.open(path)\n")
    assert read_patched_file("1.0.1") == insert_lock_call(CORE_WITH_OPEN_RENAMED)


def test_rebase_rule_without_fallback_restarts_after_correction(patches):
    publish_release("2.0")
    write_set(patches, "mine", INSERT_LOCK_RULE.replace("open", "absent"))
    assert find_diagnostics(rebase_onto("2.0"), engine_codes.NO_FALLBACK_RELEASE)
    assert patcher.continue_rebase(TREE_ROOT).problems
    write_set(patches, "mine", INSERT_LOCK_RULE)
    assert not rebase_onto("2.0").problems
    assert sorted(file.name for file in (TREE_ROOT / "demo").glob("core*")) == ["core.py"]


def test_rebase_bundled_set_is_copied_before_recording(work, patches, monkeypatch):
    bundled_directory = work / "bundled"
    write_set(bundled_directory, "one", REPLACE_CLOSE_RULE, for_="demo<2")
    write_set(bundled_directory, "two", INSERT_LOCK_RULE)
    monkeypatch.setattr(
        "patcher.sets.catalog.get_bundled_sets_directory", lambda: bundled_directory
    )
    snapshot_before = take_snapshot(bundled_directory)
    publish_release("2.0")
    assert not rebase_onto("2.0").problems
    assert take_snapshot(bundled_directory) == snapshot_before
    assert get_set_statuses(apply_in_memory("2.0").report) == [
        ("one", "applied"),
        ("two", "applied"),
    ]


def test_rebase_onto_checkout_leaves_it_unchanged(work, tmp_path):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    checkout = create_repository(
        work / "checkout", {**RELEASE_FILES, CORE_PATH: CONFLICTING_CORE}, "v2.0"
    )
    snapshot_before = take_snapshot(checkout / "demo")
    assert patcher.rebase(patcher.Tree(checkout), patcher.select_sets()).problems
    shutil.rmtree(tmp_path / "cache")
    publish_release()
    (TREE_ROOT / CORE_PATH).write_text(RESOLVED_CORE)
    assert run_vpatch("rebase", "--continue", "--tree", checkout).returncode == 0
    assert take_snapshot(checkout / "demo") == snapshot_before
    assert not patcher.apply(patcher.Tree(checkout), patcher.select_sets()).problems
    assert (checkout / CORE_PATH).read_text() == RESOLVED_CORE
