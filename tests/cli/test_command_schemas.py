"""`list`, `show` and `cache` print the JSON documents that vpatch 0.1.0 printed."""

import json

import pytest
from helpers.support import ROOT, run_vpatch, write_set

STORED_DIRECTORY = ROOT / "tests/stored/format-1/commands"


def get_json_types(value):
    """Return `value` with each scalar replaced by its type."""
    if isinstance(value, dict):
        return {key: get_json_types(item) for key, item in value.items()}
    if isinstance(value, list):
        return [get_json_types(item) for item in value]
    return type(value)


@pytest.mark.parametrize("arguments", [["list"], ["show", "log"], ["cache", "releases"]], ids=str)
def test_json_output_has_released_keys_and_types(patches, arguments):
    write_set(patches, "log")
    actual = json.loads(run_vpatch(*arguments, "--json").stdout)
    expected = json.loads((STORED_DIRECTORY / f"{arguments[0]}.json").read_bytes())
    assert get_json_types(actual) == get_json_types(expected)
