"""Test audit, refresh and adopt on vllm-ascend's recompute scheduler."""

import ast
import difflib

import pytest

import patcher

pytestmark = pytest.mark.releases
SCHEDULER_PATH = "vllm_ascend/core/recompute_scheduler.py"


def fetch_vllm(version):
    return patcher.fetch_release(f"vllm=={version}")


def unpack_plugin_scheduler(version, work):
    patcher.unpack(patcher.fetch_release(f"vllm-ascend=={version}"), work / version)
    return work / version / SCHEDULER_PATH


@pytest.fixture
def bases():
    return [fetch_vllm(version) for version in ("0.13.0", "0.14.0", "0.15.0")]


@pytest.mark.parametrize(
    ("plugin_version", "vllm_release_version", "expected"),
    [
        ("0.13.0", "0.13.0", ["get_num_encoder_tokens", "check_stop"]),
        ("0.15.0rc1", "0.16.0", ["_update_connector_prefix_cache_stats"]),
        ("0.16.0rc1", "0.16.0", []),
    ],
)
def test_audit_of_recompute_scheduler_reports_expected_errors(
    plugin_version, vllm_release_version, expected, work
):
    earlier_releases = [fetch_vllm("0.12.0" if vllm_release_version == "0.13.0" else "0.15.0")]
    report = patcher.audit(
        unpack_plugin_scheduler(plugin_version, work),
        fetch_vllm(vllm_release_version),
        bases=earlier_releases,
    )
    assert [error.symbol.rpartition(".")[2] for error in report.errors] == expected
    assert "RecomputeScheduler.schedule" in [copy.symbol for copy in report.copies]


def test_refresh_of_recompute_scheduler_matches_next_plugin_release(work, bases):
    file = unpack_plugin_scheduler("0.15.0rc1", work)
    report = patcher.refresh(file, fetch_vllm("0.16.0"), bases=bases, accept_review=True)
    assert ([result.version for result in report.sets], report.problems) == (["0.14.0"] * 3, [])

    maintainers_source = patcher.fetch_release("vllm-ascend==0.16.0rc1").read(SCHEDULER_PATH)
    refreshed_lines, maintainers_lines = (
        ast.unparse(ast.parse(source)).splitlines()
        for source in (file.read_bytes(), maintainers_source)
    )
    differing_lines = [
        line[2:].strip()
        for line in difflib.ndiff(refreshed_lines, maintainers_lines)
        if line[0] in "+-"
    ]
    # The only differences are the maintainers' unrelated edits, and an upstream edit that they
    # repeated in a block that only the plugin has.
    expected_fragments = ("bc_linter_include", "def update_from_output(", "spec_token_ids")
    assert all(any(fragment in line for fragment in expected_fragments) for line in differing_lines)
    assert len(differing_lines) == 10


def test_adopt_of_recompute_scheduler_writes_set_that_applies(work, bases):
    file, release = unpack_plugin_scheduler("0.15.0rc1", work), fetch_vllm("0.16.0")
    assert patcher.adopt(file, release, bases=bases, accept_review=True).written
    report, diff = patcher.diff(release, patcher.select_sets())
    (result,) = report.sets
    assert (result.status, [file_result.notes for file_result in result.files]) == ("applied", [[]])
    assert result.files[0].added < 130
    assert b"+class RecomputeSchedulerOutput(SchedulerOutput):" in diff
    assert b"vllm_ascend" not in diff
