"""A diagnostic's line is correct in the tree that the command writes."""

from pathlib import Path

import pytest
from helpers.fork_cases import (
    CORE_PATH,
    CORE_TEXT,
    find_diagnostics,
    import_edits,
    publish_release,
    rebase_onto,
    replace_once,
)
from helpers.support import write_set

import patcher
from patcher.diagnostics.codes import engine as engine_codes
from patcher.engine.line_mapping import remap_line

INSERT_LOCK_RULE = """
@rule("demo/core.py")
def insert_lock(file):
    file.find("task.open(path)").insert_after("task.lock()")
"""
INSERT_MARK_RULE = INSERT_LOCK_RULE.replace("lock", "mark")
ADD_IMPORT_RULE = """
@rule("demo/core.py")
def add_import(file):
    file.add_import("import sys")
"""
CORE_WITH_HEADER = "# First line.\n# Second line.\n" + CORE_TEXT


@pytest.fixture(autouse=True)
def release(isolated):
    return publish_release()


def read_reported_line(report):
    """Return the line of the written tree that the overlap diagnostic of `report` points to."""
    (diagnostic,) = find_diagnostics(report, engine_codes.SAME_INSERTION_POINT)
    return Path(report.tree, diagnostic.path).read_text().splitlines()[diagnostic.line - 1].strip()


@pytest.mark.parametrize(
    ("line", "new_content", "expected_line"),
    [
        pytest.param(2, b"a\nb\nc\n", 2, id="unchanged"),
        pytest.param(2, b"x\na\nb\nc\n", 3, id="insertion above"),
        pytest.param(2, b"a\nx\nb\nc\n", 3, id="insertion directly above"),
        pytest.param(2, b"a\nb\nx\nc\n", 2, id="insertion below"),
        pytest.param(3, b"a\nx\n", 2, id="replaced by fewer lines"),
        pytest.param(2, b"a\nc\n", 2, id="deleted line"),
        pytest.param(3, b"a\nb\n", 2, id="deleted last line"),
        pytest.param(2, None, None, id="deleted file"),
    ],
)
def test_remap_line_follows_edits(line, new_content, expected_line):
    assert remap_line(line, b"a\nb\nc\n", new_content) == expected_line


def test_apply_later_rule_shifts_diagnostic_line(release, patches):
    """An overlap between two rules points to the statement of the earlier set."""
    write_set(patches, "a", INSERT_LOCK_RULE)
    write_set(patches, "b", INSERT_MARK_RULE + ADD_IMPORT_RULE)
    report = patcher.apply(release, patcher.select_sets(), accept_review=True)
    assert read_reported_line(report) == "task.lock()"


def test_apply_later_set_shifts_diagnostic_line(release, patches):
    write_set(patches, "a", INSERT_LOCK_RULE)
    import_edits(
        {CORE_PATH: replace_once("task.open(path)\n", "task.open(path)\n    task.mark()\n")}, "b"
    )
    import_edits({CORE_PATH: CORE_WITH_HEADER}, "c")
    report = patcher.apply(release, patcher.select_sets(), accept_review=True)
    assert read_reported_line(report) == "task.mark()"


def test_rebase_conflict_markers_shift_diagnostic_line(patches):
    publish_release("2.0", {CORE_PATH: replace_once("LIMIT = 10", "LIMIT = 20")})
    write_set(patches, "a", INSERT_LOCK_RULE)
    write_set(patches, "b", INSERT_MARK_RULE)
    import_edits({CORE_PATH: replace_once("LIMIT = 10", "LIMIT = 30")}, "c")
    report = rebase_onto("2.0", accept_review=True)
    assert report.sets[-1].status == "conflict"
    assert read_reported_line(report) == "task.lock()"
