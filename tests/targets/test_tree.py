"""Patching a tree in place."""

import json
import os
import py_compile
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.support import (
    CORE_PATH,
    DEMO_FILES,
    LOGGING_RULES,
    MULTI_FILE_RULES,
    ROOT,
    assert_refused,
    create_checkout,
    run_git,
    run_vpatch,
    take_snapshot,
    write_files,
    write_set,
)

import patcher


@pytest.fixture(autouse=True)
def user_set(patches):
    return write_set(patches, "mine", MULTI_FILE_RULES)


def apply_sets(tree, *names, **options):
    return patcher.apply(patcher.Tree(tree), patcher.select_sets(names), **options)


def test_apply_is_idempotent_and_revert_restores_tree(tree):
    (tree / CORE_PATH).chmod(0o555)
    unpatched = take_snapshot(tree)
    assert apply_sets(tree).written
    patched, inode = take_snapshot(tree), (tree / CORE_PATH).stat().st_ino
    assert b"print(task)" in patched[CORE_PATH][1]
    assert patched[CORE_PATH][0] == unpatched[CORE_PATH][0]

    assert not apply_sets(tree).written
    assert (take_snapshot(tree), (tree / CORE_PATH).stat().st_ino) == (patched, inode)
    assert patcher.revert(patcher.Tree(tree)).written
    assert take_snapshot(tree) == unpatched
    assert not patcher.revert(patcher.Tree(tree)).written


def test_apply_and_status_json_list_same_sets(tree):
    applied = json.loads(run_vpatch("apply", "--tree", tree, "--json").stdout)
    status = json.loads(run_vpatch("status", "--json", cwd=tree).stdout)
    assert (applied["upstream"], applied["version"], applied["tree"]) == ("demo", "1.0", str(tree))
    assert status["sets"] == applied["sets"]
    file = {"path": CORE_PATH, "status": "applied", "targets": [CORE_PATH], "notes": []}
    assert applied["sets"][0]["files"][0] == {**file, "added": 1, "removed": 0}
    assert json.loads(run_vpatch("revert", "--tree", tree, "--json").stdout)["written"]


def test_diff_equals_changes_of_apply(work, tree):
    (tree / "demo/other.py").write_bytes(b"X = 0\r\nLIMIT = 1")
    copy = shutil.copytree(tree, work / "copy")
    _, patch = patcher.diff(patcher.Tree(tree), patcher.select_sets())
    assert take_snapshot(tree) == take_snapshot(copy)
    subprocess.run(["git", "apply"], input=patch, cwd=copy, check=True)
    apply_sets(tree)
    assert take_snapshot(tree / "demo") == take_snapshot(copy / "demo")
    assert run_vpatch("diff", "--tree", tree).stdout == ""


def test_apply_of_changed_set_replaces_old_version(tree, patches):
    apply_sets(tree)
    write_set(patches, "mine", LOGGING_RULES.replace("print", "repr"))
    apply_sets(tree)
    assert "print" not in (tree / CORE_PATH).read_text()
    assert (tree / "demo/other.py").read_text() == DEMO_FILES["demo/other.py"]
    assert not (tree / "demo/extra").exists()
    assert len(list((tree / ".vpatch/originals").iterdir())) == 1


def test_apply_of_another_set_keeps_applied_sets(tree, patches, user_set):
    write_set(patches, "second", '@rule("demo/__init__.py")\ndef add(file): file.append("x = 1")')
    apply_sets(tree, "mine")
    assert [result.name for result in apply_sets(tree, "second").sets] == ["mine", "second"]
    shutil.rmtree(user_set)
    assert_refused(
        run_vpatch("apply", "--tree", tree), 2, "patched with mine, which cannot be found"
    )


def test_apply_with_conflict_or_review_writes_nothing(tree, patches):
    unpatched = take_snapshot(tree)
    write_set(patches, "next", LOGGING_RULES.replace("return $_", "gone()"))
    assert run_vpatch("apply", "--tree", tree).returncode == 1
    assert run_vpatch("diff", "--tree", tree).stdout == ""
    write_set(patches, "next", LOGGING_RULES)
    assert "--accept-review" in run_vpatch("apply", "--tree", tree).stdout
    assert take_snapshot(tree) == unpatched
    assert run_vpatch("apply", "--tree", tree, "--accept-review").returncode == 0
    assert (tree / CORE_PATH).read_text().count("print(task)") == 2


def test_edit_of_patched_file_is_reported_and_kept(tree):
    apply_sets(tree)
    (tree / CORE_PATH).write_text("mine = 1\n")
    (tree / "demo/other.py").write_text(DEMO_FILES["demo/other.py"])
    (tree / "demo/extra/new.py").unlink()
    edited, process = take_snapshot(tree), run_vpatch("status", "--tree", tree)
    assert process.returncode == 1
    assert "core.py: the file was edited after it was patched" in process.stdout
    assert "other.py: the file has its unpatched contents" in process.stdout
    for command in ("apply", "revert"):
        assert_refused(run_vpatch(command, "--tree", tree), 1, "someone edited demo/core.py")
    assert take_snapshot(tree) == edited


def test_apply_breaks_hard_links_and_deletes_stale_bytecode(work, tree):
    os.link(tree / CORE_PATH, work / "elsewhere.py")
    bytecode = Path(py_compile.compile(tree / "demo/other.py"))
    apply_sets(tree)
    assert (work / "elsewhere.py").read_text() == DEMO_FILES[CORE_PATH]
    assert not bytecode.exists()


def test_apply_through_symlink_out_of_tree_is_rejected(work, tree):
    (work / "outside").mkdir()
    (tree / "demo/extra").symlink_to(work / "outside")
    before = take_snapshot(work)
    assert_refused(run_vpatch("apply", "--tree", tree), 2, "is a link")
    assert take_snapshot(work) == before


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ('"demo/other.py": {', '"../victim.py": {', "outside the tree"),
        ('"format": 1', '"format": 2', "Upgrade vpatch"),
        ("{", "", "is damaged"),
        ('"before": "', '"before": "0', "missing or damaged"),
    ],
)
def test_revert_with_invalid_receipt_is_rejected(work, tree, old_text, new_text, message):
    apply_sets(tree)
    receipt = tree / ".vpatch/receipt.json"
    receipt.write_text(receipt.read_text().replace(old_text, new_text))
    before = take_snapshot(work)
    assert_refused(run_vpatch("revert", "--tree", tree), 2, message)
    assert take_snapshot(work) == before


def test_stored_format_1_set_and_receipt_still_open(work):
    """The stored set and receipt are never regenerated."""
    stored = shutil.copytree(ROOT / "tests/stored/format-1", work / "stored")
    (stored / "tree/receipt").rename(stored / "tree/.vpatch")
    tree = patcher.Tree(stored / "tree")
    patched = (tree.root / CORE_PATH).read_text()
    report = patcher.status(tree)
    assert (report.problems, report.sets[0].files[0].added) == ([], 1)
    patcher.revert(tree)
    assert (tree.root / CORE_PATH).read_text() == DEMO_FILES[CORE_PATH]
    patcher.apply(tree, patcher.select_sets(patches=stored / "patches"))
    assert (tree.root / CORE_PATH).read_text() == patched


def test_concurrent_applies_patch_tree_once(tree):
    command = [sys.executable, "-m", "vpatch", "apply", "--tree", tree]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert (tree / CORE_PATH).read_text().count("print(task)") == 1


def test_checkout_version_comes_from_its_tags(work):
    repository = create_checkout(work / "repository")
    assert apply_sets(repository).version == "1.0"
    assert ".vpatch" not in run_git(repository, "status", "--short")
    patcher.revert(patcher.Tree(repository))
    run_git(repository, "commit", "--allow-empty", "-m", "Second")
    assert apply_sets(repository).version.startswith("1.1.dev1+g")


def test_tree_without_version_requires_upstream_option(work):
    repository = create_checkout(work / "repository", tag=None)
    assert_refused(run_vpatch("apply", "--tree", repository), 2, "Cannot identify the release")
    assert run_vpatch("apply", "--tree", repository, "--upstream", "demo==3").stdout.startswith(
        "demo 3"
    )
    assert run_vpatch("apply", "--tree", repository).stdout.startswith("demo 3")


def test_tree_version_ignores_tags_of_enclosing_repository(work):
    inner = write_files(create_checkout(work / "outer") / "inner", {"demo/__init__.py": ""})
    assert_refused(run_vpatch("apply", "--tree", inner), 2, "Cannot identify the release")


@pytest.mark.parametrize(("stated", "message"), [("demo==2", "not 2"), ("vllm==1.0", "not vllm")])
def test_upstream_option_that_contradicts_metadata_is_rejected(tree, stated, message):
    assert_refused(run_vpatch("apply", "--tree", tree, "--upstream", stated), 2, message)
