"""Fuzz the parsers with many more corrupted inputs than the default tests use."""

import pytest
from faults.fuzzing import FUZZ_TARGETS, run_fuzzer


@pytest.mark.usefixtures("index")
@pytest.mark.parametrize("parser", FUZZ_TARGETS, ids=lambda parser: parser.__name__)
def test_parser_with_corrupted_input_parses_or_rejects_it(parser, record_property):
    outcomes = run_fuzzer(parser, example_count=5000)
    record_property("outcomes", dict(outcomes))
    assert outcomes.keys() == {"read", "refused"}
