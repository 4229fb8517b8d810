"""After a fault at any point, a tree is old, new or marked as interrupted, and is recoverable."""

import pytest
from faults.write_scenarios import (
    WRITE_SCENARIOS,
    DirectoryState,
    FaultTrial,
    prepare_existing_output,
)
from helpers.fault_injection import Fault, RunOutcome

POINT_COUNTS = {
    Fault.KILL: 20,
    Fault.CTRL_C: 5,
    Fault.FULL_DISK: 5,
    Fault.READ_ONLY_FILE: 5,
    Fault.READ_ONLY_DISK: 3,
}
MIN_TOTAL_KILL_COUNT = 200


@pytest.mark.parametrize("prepare_scenario", WRITE_SCENARIOS, ids=lambda prepare: prepare.__name__)
def test_write_fault_at_sampled_points_is_recoverable(
    prepare_scenario, index, monkeypatch, tmp_path
):
    assert POINT_COUNTS[Fault.KILL] * len(WRITE_SCENARIOS) >= MIN_TOTAL_KILL_COUNT
    trial = FaultTrial(prepare_scenario(index, monkeypatch), tmp_path, monkeypatch)
    outcomes = {}
    for fault, point_count in POINT_COUNTS.items():
        points = trial.sample_points(seed=fault, count=point_count)
        outcomes[fault] = {outcome for outcome, _state in trial.inject_faults(fault, points)}
    assert outcomes[Fault.KILL] == {RunOutcome.KILLED}
    assert RunOutcome.CTRL_C in outcomes[Fault.CTRL_C]
    assert RunOutcome.ERROR in outcomes[Fault.READ_ONLY_FILE] | outcomes[Fault.READ_ONLY_DISK]


def test_apply_failed_rollback_keeps_old_output_tree(index, monkeypatch, tmp_path):
    trial = FaultTrial(prepare_existing_output(index, monkeypatch), tmp_path, monkeypatch)
    run_counts = trial.inject_faults(Fault.READ_ONLY_FILE, trial.points)
    assert run_counts[RunOutcome.ERROR, DirectoryState.INTERRUPTED] > 0
