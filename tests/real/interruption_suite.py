"""Inject every fault at every injection point. The default tests use a seeded sample."""

import pytest
from faults.write_scenarios import (
    WRITE_SCENARIOS,
    FaultTrial,
    prepare_large_output,
    prepare_source_build,
)
from helpers.fault_injection import FAULTS


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    "scenario",
    [*WRITE_SCENARIOS, prepare_large_output, prepare_source_build],
    ids=lambda scenario: scenario.__name__,
)
def test_write_with_fault_at_each_point_recovers(
    scenario, fault, index, monkeypatch, tmp_path, record_property
):
    trial = FaultTrial(scenario(index, monkeypatch), tmp_path, monkeypatch)
    # A source build starts pip in each run, which is too slow for all of its points.
    points = trial.sample_points(fault, 6) if scenario is prepare_source_build else trial.points
    outcomes = trial.inject_faults(fault, points)
    record_property("outcomes", dict(outcomes))
    assert outcomes.total() == len(points) > 0
