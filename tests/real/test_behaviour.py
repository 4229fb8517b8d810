"""Run the bundled sets' checks on real upstream code.

A set's checks must fail without the set and pass with it.
"""

import pytest

import patcher
from compat_matrix.behaviour import check_behaviour
from compat_matrix.checks.kernels import check_kernels

pytestmark = [pytest.mark.releases, pytest.mark.behaviour]
RECOMPUTE_SET, TYPE_HINTS_SET, EAGLE3_SET = (
    "recompute-forwarding",
    "scheduler-type-hints",
    "eagle3-generalization",
)
TOP_K_SET, GRAPH_SET = "npu-top-k-top-p", "npu-full-graph"


def assert_checks_pass(upstream, set_names):
    behaviour = check_behaviour(patcher.fetch_release(upstream), set_names)
    assert not behaviour.problems, (
        f"{behaviour.unpatched_run.log[-3000:]}\n{behaviour.patched_run.log}"
    )


def test_checks_of_all_sets_together_pass(vllm_version):
    release = patcher.fetch_release(f"vllm=={vllm_version}")
    report, _ = patcher.diff(release, patcher.select_sets())
    assert not report.problems
    assert_checks_pass(
        f"vllm=={vllm_version}",
        [result.name for result in report.sets if result.status == "applied"],
    )


@pytest.mark.nightly
@pytest.mark.parametrize("set_name", [RECOMPUTE_SET, TYPE_HINTS_SET, EAGLE3_SET])
def test_checks_of_each_scheduler_set_alone_pass(set_name):
    assert_checks_pass("vllm==0.16.0", [set_name])


def test_kernel_checks_on_stub_device_pass(vllm_version):
    run = check_kernels(patcher.fetch_release(f"vllm=={vllm_version}"), [TOP_K_SET, GRAPH_SET])
    assert (run.abort_reason, run.list_checks("failed", "error", "skipped")) == ("", []), run.log


@pytest.mark.parametrize(
    ("plugin_version", "set_names"),
    [
        pytest.param("0.11.0rc1", [TOP_K_SET], marks=pytest.mark.nightly),
        ("0.13.0rc2", [TYPE_HINTS_SET, EAGLE3_SET]),
        ("0.16.0rc1", [TYPE_HINTS_SET]),
        *(
            pytest.param(version, [TYPE_HINTS_SET], marks=pytest.mark.nightly)
            for version in ("0.13.0", "0.15.0rc1", "0.23.0")
        ),
    ],
)
def test_checks_on_vllm_ascend_pass(plugin_version, set_names):
    assert_checks_pass(f"vllm-ascend=={plugin_version}", set_names)
