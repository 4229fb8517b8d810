"""Reports and receipts against examples that commit 3dc17c3 wrote. These are never regenerated."""

import json
import shutil

import pytest
from helpers.support import CORE_PATH, ROOT, run_vpatch

EXAMPLES = ROOT / "tests/stored/format-1"


@pytest.fixture
def stored_tree(work):
    """A tree that holds `logging` and, as an accepted review, `tracing`."""
    shutil.copytree(EXAMPLES / "patches", work / "patches")
    shutil.copytree(EXAMPLES / "patches/logging", work / "patches/tracing")
    shutil.copy(EXAMPLES / "review/rules.py", work / "patches/tracing")
    tree = shutil.copytree(EXAMPLES / "tree", work / "tree")
    (tree / "receipt").rename(tree / ".vpatch")
    shutil.copy(EXAMPLES / "review/receipt.json", tree / ".vpatch")
    shutil.copy(EXAMPLES / "review/core.py", tree / CORE_PATH)
    return tree


def read_example(name):
    return json.loads((EXAMPLES / "review" / name).read_text())


def select_released_keys(document, example):
    """Return `document` with only the top-level keys of `example`, and each note as its type."""

    def mask_notes(value):
        if isinstance(value, dict):
            return {
                key: list(map(type, item)) if key == "notes" else mask_notes(item)
                for key, item in value.items()
            }
        return list(map(mask_notes, value)) if isinstance(value, list) else value

    return mask_notes({key: document[key] for key in example})


def test_status_released_receipt_reports_every_set_and_note(stored_tree):
    process = run_vpatch("status", "--tree", stored_tree, "--json")
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)["sets"] == read_example("receipt.json")["sets"]


def test_apply_report_and_receipt_keep_released_keys_and_values(stored_tree):
    assert run_vpatch("revert", "--tree", stored_tree).returncode == 0
    process = run_vpatch("apply", "--tree", stored_tree, "--accept-review", "--json")
    documents = {
        "report.json": {**json.loads(process.stdout), "tree": "tree"},
        "receipt.json": json.loads((stored_tree / ".vpatch/receipt.json").read_text()),
    }
    for name, document in documents.items():
        example = read_example(name)
        assert select_released_keys(document, example) == select_released_keys(example, example)
