"""When `--out` may be replaced, and how it is repaired after a power failure."""

import os
from pathlib import Path

import pytest
from helpers.fork_cases import (
    CORE_PATH,
    CORE_WITH_OPEN_EDIT,
    UTIL_PATH,
    import_edits,
    publish_release,
)
from helpers.support import take_snapshot, write_files

import patcher
from patcher.diagnostics.codes.deploy import FILES_TRUNCATED
from patcher.trees import output

OUTPUT_DIRECTORY = Path("out")


@pytest.fixture(autouse=True)
def patched_output(isolated):
    publish_release()
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT, "demo/new.py": "NEW = 1\n"})
    publish_release("1.1")
    apply_sets()


def apply_sets(version="1.0"):
    return patcher.apply(
        patcher.fetch_release(f"demo=={version}"), patcher.select_sets(), out=OUTPUT_DIRECTORY
    )


@pytest.mark.parametrize(
    "path",
    [
        "demo/lib/.git/HEAD",
        "demo/vendored/.git",
        "demo/__pycache__/notes.txt",
        "demo/.vpatch/receipt.json",
        ".vpatch/notes.txt",
        ".vpatch/originals/mine.py",
        "demo/empty/",
    ],
)
def test_foreign_entry_at_any_depth_prevents_replacement(path):
    if path.endswith("/"):
        (OUTPUT_DIRECTORY / path).mkdir()
    else:
        write_files(OUTPUT_DIRECTORY, {path: "work\n"})
    before = take_snapshot(OUTPUT_DIRECTORY)
    with pytest.raises(patcher.NeedsPersonError, match=path.rstrip("/")):
        apply_sets("1.1")
    assert take_snapshot(OUTPUT_DIRECTORY) == before


def test_bytecode_does_not_prevent_replacement():
    write_files(OUTPUT_DIRECTORY, {"demo/__pycache__/core.cpython-312.pyc": "x", ".DS_Store": "x"})
    assert apply_sets("1.1").written


@pytest.mark.parametrize("path", [UTIL_PATH, "notes.txt"])
def test_concurrent_save_prevents_replacement(monkeypatch, path):
    write_edits = output.write_edits

    def write_and_save(*arguments):
        write_edits(*arguments)
        (OUTPUT_DIRECTORY / path).write_text("SAVED = 1\n")

    monkeypatch.setattr(output, "write_edits", write_and_save)
    with pytest.raises(patcher.NeedsPersonError, match=path):
        apply_sets("1.1")
    assert (OUTPUT_DIRECTORY / path).read_text() == "SAVED = 1\n"
    assert not list(Path().glob(".out*"))


def test_sibling_directory_with_similar_name_is_not_deleted():
    write_files(Path(".out.vpatch-notes"), {"a.txt": "work\n"})
    apply_sets("1.1")
    assert Path(".out.vpatch-notes/a.txt").exists()


@pytest.mark.parametrize("is_zero_filled", [False, True])
@pytest.mark.parametrize(
    "pattern", [UTIL_PATH, CORE_PATH, ".vpatch/*.json", ".vpatch/originals/*", "**/*"]
)
def test_files_emptied_by_power_failure_are_repaired(pattern, is_zero_filled):
    expected = take_snapshot(OUTPUT_DIRECTORY)
    for file in filter(Path.is_file, OUTPUT_DIRECTORY.glob(pattern)):
        file.write_bytes(bytes(file.stat().st_size if is_zero_filled else 0))
    assert apply_sets().written
    assert take_snapshot(OUTPUT_DIRECTORY) == expected


def test_status_reports_an_emptied_file():
    os.truncate(OUTPUT_DIRECTORY / UTIL_PATH, 0)
    diagnostic = patcher.status(patcher.Tree(OUTPUT_DIRECTORY)).diagnostics[0]
    assert diagnostic.code == FILES_TRUNCATED
    assert diagnostic.status.is_blocking
    assert diagnostic.arguments["paths"] == (UTIL_PATH,)


def test_user_edit_with_emptied_receipt_is_preserved():
    os.truncate(OUTPUT_DIRECTORY / ".vpatch/receipt.json", 0)
    (OUTPUT_DIRECTORY / CORE_PATH).write_text("EDIT = 1\n")
    with pytest.raises(patcher.NeedsPersonError, match=CORE_PATH):
        apply_sets()
