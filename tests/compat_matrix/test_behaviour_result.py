"""Which outcomes of checks demonstrate the effect of a set."""

from typing import NamedTuple

import pytest

from compat_matrix.behaviour import BehaviourResult
from compat_matrix.checks.pytest_runner import CheckOutcome, CheckResult, PytestRun


class CheckOutcomes(NamedTuple):
    unpatched: str
    patched: str
    is_guard: bool = False


EFFECT_CHECK = CheckOutcomes(unpatched="failed", patched="passed")
GUARD_CHECK = CheckOutcomes(unpatched="passed", patched="passed", is_guard=True)


def find_problems(*checks, patched_abort_reason=""):
    """Return the problems of a result whose checks are named test_0, test_1 and so on."""
    unpatched_checks, patched_checks = {}, {}
    for index, (unpatched, patched, is_guard) in enumerate(checks):
        name = f"test_{index}"
        unpatched_checks[name] = CheckResult(outcome=CheckOutcome(unpatched), is_guard=is_guard)
        patched_checks[name] = CheckResult(outcome=CheckOutcome(patched), is_guard=is_guard)
    return BehaviourResult(
        unpatched_run=PytestRun(checks=unpatched_checks, abort_reason="", log=""),
        patched_run=PytestRun(checks=patched_checks, abort_reason=patched_abort_reason, log=""),
    ).problems


def test_problems_effect_check_with_guards_is_empty():
    skipped_guard = CheckOutcomes(unpatched="skipped", patched="skipped", is_guard=True)
    assert find_problems(EFFECT_CHECK, GUARD_CHECK, skipped_guard) == []


@pytest.mark.parametrize(
    ("check", "expected_problem"),
    [
        (
            CheckOutcomes(unpatched="passed", patched="passed"),
            "passed without the set, so either the set is no longer needed or the check is empty",
        ),
        (CheckOutcomes(unpatched="error", patched="passed"), "error without the set"),
        (
            CheckOutcomes(unpatched="failed", patched="passed", is_guard=True),
            "failed without the set",
        ),
        (CheckOutcomes(unpatched="failed", patched="failed"), "failed with the set"),
        (CheckOutcomes(unpatched="failed", patched="skipped"), "skipped with the set"),
    ],
)
def test_problems_unexpected_outcome_names_the_check(check, expected_problem):
    assert find_problems(EFFECT_CHECK, check) == [f"test_1: {expected_problem}"]


def test_problems_only_guards_reports_missing_effect():
    assert find_problems(GUARD_CHECK) == [
        "no check shows an effect: each is a guard or was skipped"
    ]


def test_problems_aborted_run_reports_abort_reason():
    problems = find_problems(EFFECT_CHECK, patched_abort_reason="pytest timed out")
    assert problems == ["with the set, pytest timed out"]
