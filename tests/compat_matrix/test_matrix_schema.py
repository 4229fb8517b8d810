"""Matrix results that vpatch 0.1.0 stored still open, and their keys are still written."""

import json
from pathlib import Path

import pytest
from helpers.matrix_cases import ORIGINAL_CORE, RENAMED_CORE, publish_releases, run_matrix_json
from helpers.support import ROOT, write_set

import patcher
from compat_matrix.schema import parse_cached_cell, read_results, serialize_cell

STORED_DIRECTORY = ROOT / "tests/stored/format-1/matrix"


def read_stored_json(name):
    return json.loads((STORED_DIRECTORY / name).read_bytes())


def get_value_types(document):
    return {key: type(value) for key, value in document.items()}


@pytest.mark.parametrize("name", ["results.json", "shard.json"])
def test_read_results_format_1_keeps_every_cell_value(name):
    stored, results = read_stored_json(name), read_results(STORED_DIRECTORY / name)
    assert [serialize_cell(cell) for cell in results.cells] == stored["cells"]
    assert [serialize_cell(cell) for cell in results.pending_cells] == stored["pending"]


def test_parse_cached_cell_format_1_keeps_every_value():
    cell = parse_cached_cell((STORED_DIRECTORY / "cached-cell.json").read_bytes())
    assert serialize_cell(cell) == read_stored_json("cached-cell.json")


def test_matrix_json_has_released_keys_and_types(index, patches):
    publish_releases(index, {"1.0": ORIGINAL_CORE, "1.1": RENAMED_CORE})
    write_set(patches, "log")
    actual = run_matrix_json("--baseline", STORED_DIRECTORY / "shard.json", exit_code=1)
    stored = read_stored_json("results.json")
    assert get_value_types(stored).items() <= get_value_types(actual).items()
    assert get_value_types(actual["cells"][0]) == get_value_types(stored["cells"][0])
    assert (actual["breaks"], actual["changes"]) == (stored["breaks"], stored["changes"])


@pytest.mark.parametrize(
    ("key", "value", "expected_message"),
    [
        ("status", "fine", r"'fine' - at `\$.cells\[0\].status`"),
        ("is_fault", 1, r"`\$.cells\[0\].is_fault`"),
        ("version", "one", "'one'"),
    ],
)
def test_read_results_invalid_cell_names_the_value(key, value, expected_message):
    document = read_stored_json("results.json")
    document["cells"][0][key] = value
    Path("results.json").write_text(json.dumps(document))
    with pytest.raises(patcher.BadInputError, match=expected_message):
        read_results(Path("results.json"))


def test_read_results_newer_format_names_both_formats():
    Path("results.json").write_text('{"format": 2}')
    with pytest.raises(patcher.BadInputError, match="format 2, and this vpatch reads 1"):
        read_results(Path("results.json"))
