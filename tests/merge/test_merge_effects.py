"""A merge that needs no review has the effects of both edits, when the merged program is run."""

import pytest
from helpers.effect_cases import check_seeds, generate_case, list_missing_effects

SEEDS = range(120)
MIN_APPLIED_SHARE = 0.5


def test_unreviewed_merge_has_the_effects_of_both_edits():
    status_counts, failures = check_seeds(SEEDS)
    assert not failures, "\n".join(failures)
    assert status_counts["applied"] >= MIN_APPLIED_SHARE * len(SEEDS), status_counts


@pytest.mark.parametrize("side", ["ours", "theirs"])
def test_result_with_only_one_edit_usually_lacks_an_effect(side):
    """The oracle itself is not vacuous. An edit can still be masked by the other one."""
    cases = [case for case in map(generate_case, SEEDS[:40]) if case.ours != case.theirs]
    detected_count = sum(bool(list_missing_effects(case, getattr(case, side))) for case in cases)
    assert detected_count >= 0.8 * len(cases)
