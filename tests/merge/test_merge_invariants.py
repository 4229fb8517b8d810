"""Invariants of the merge, on seeded random programs and edits."""

from collections import Counter
from random import Random

import pytest
from helpers.merge_cases import merge_texts
from helpers.merge_invariants import assert_distant_edit_preserves_bytes, assert_no_edit_is_lost
from helpers.source_mutations import generate_module, mutate_source

from patcher.diagnostics.codes.verify import COMPILE_ERROR

SEED_RANGES = [range(start, start + 60) for start in range(0, 300, 60)]


def generate_versions(random):
    """Return a random module, and a mutated version of it for each side."""
    base = generate_module(random)
    ours, theirs = (
        mutate_source(base, random, side, random.randint(1, 4)) for side in ("ours", "theirs")
    )
    return base, ours, theirs


@pytest.mark.parametrize("seeds", SEED_RANGES, ids=str)
def test_merge_with_random_edits_compiles_and_loses_no_edit(seeds):
    status_counts = Counter(
        assert_no_edit_is_lost(*generate_versions(Random(seed))) for seed in seeds
    )
    assert status_counts["conflict"] < len(seeds) / 2
    assert status_counts["applied"] and status_counts["review"] and status_counts["conflict"]


@pytest.mark.parametrize("seeds", SEED_RANGES, ids=str)
def test_merge_with_one_unchanged_side_returns_other_side(seeds):
    for random in map(Random, seeds):
        base = generate_module(random)
        changed = mutate_source(base, random, "theirs", random.randint(1, 6))
        assert merge_texts(base, base, changed).text == changed
        assert merge_texts(base, changed, base).text == changed
        assert merge_texts(base, changed, changed)[:2] == (changed, "upstreamed")
        assert_distant_edit_preserves_bytes(base, changed)


def test_merge_with_random_edits_reports_each_conflict_marker_line():
    for seed in SEED_RANGES[0]:
        result = merge_texts(*generate_versions(Random(seed)))
        if any(diagnostic.code == COMPILE_ERROR for diagnostic in result.diagnostics):
            continue  # its markers are at the top of the file, and its line is the compiler's
        lines = result.text.splitlines()
        marker_lines = {n for n, line in enumerate(lines, 1) if line.startswith("<<<<<<<")}
        conflict_lines = {
            diagnostic.line for diagnostic in result.diagnostics if diagnostic.status == "conflict"
        }
        assert marker_lines <= conflict_lines, seed
        assert all(1 <= diagnostic.line <= len(lines) for diagnostic in result.diagnostics), seed
