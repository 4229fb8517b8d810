"""Test the matrix's levels on real code, with injected defects that each level must detect."""

import shutil

import pytest
from helpers.matrix_cases import get_cell, run_matrix_json
from helpers.support import ROOT, write_set
from packaging.version import Version

import patcher
from compat_matrix.checks.kernels import check_kernels
from compat_matrix.checks.torch_npu import find_torch_npu_pin, read_stub_version

pytestmark = [pytest.mark.releases, pytest.mark.behaviour]
RECOMPUTE_SET, TOP_K_SET, GRAPH_SET = "recompute-forwarding", "npu-top-k-top-p", "npu-full-graph"


def copy_set_with_edited_rules(patches, old, new):
    """Copy RECOMPUTE_SET into `patches`, and replace `old` with `new` in its rules."""
    file = shutil.copytree(ROOT / "patches" / RECOMPUTE_SET, patches / RECOMPUTE_SET) / "rules.py"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_static_level_with_unmatched_pattern_fails(patches):
    manifest = (
        shutil.copytree(ROOT / "patches" / RECOMPUTE_SET, patches / RECOMPUTE_SET) / "patch.toml"
    )
    manifest.write_text(manifest.read_text().replace(">=0.12", "==0.11.0"))
    results = run_matrix_json("--vllm=0.11.0", "--level=behaviour", exit_code=1)
    reason = get_cell(results, RECOMPUTE_SET)["reason"]
    assert "`self._preempt_request(preempted_req, ...)`" in reason
    assert "[rules.pattern-not-found]" in reason
    assert get_cell(results, RECOMPUTE_SET, "behaviour")["status"] == "not-run"


def test_behaviour_level_with_incorrect_rule_fails(patches):
    copy_set_with_edited_rules(patches, "outputs[notice.client_index]", "outputs[0]")
    results = run_matrix_json("--vllm=0.16.0", "--level=behaviour", exit_code=1)
    assert get_cell(results, RECOMPUTE_SET)["status"] == "pass"
    reason = get_cell(results, RECOMPUTE_SET, "behaviour")["reason"]
    assert "test_evicted_request_is_forwarded[sync]: failed with the set" in reason


def test_kernels_level_with_swapped_arguments_fails(patches):
    rules = """
        @rule("vllm/v1/sample/ops/npu_top_k_top_p/dispatch.py")
        def swap(file):
            file.find("operator($logits, k=$k, p=$p)").replace("operator($logits, $k, $p)")
    """
    write_set(patches, "swap", rules, for_="vllm", requires=[TOP_K_SET])
    results = run_matrix_json("--vllm=0.16.0", "--level=kernels", exit_code=1)
    assert get_cell(results, "swap")["status"] == "pass"
    assert (
        "test_operator_matches_vllm[k and p] failed"
        in get_cell(results, "swap", "kernels")["reason"]
    )


def test_matrix_without_npu_passes_kernels_and_does_not_run_device():
    results = run_matrix_json(GRAPH_SET, "--vllm=0.16.0", "--level=kernels,device", "--no-cache")
    kernels, device = (get_cell(results, GRAPH_SET, level) for level in ("kernels", "device"))
    assert kernels["status"] == "pass"
    assert kernels["reason"].endswith("checks pass on a CPU stub of torch-npu 2.9.0")
    assert device["status"] == "not-run"
    assert device["reason"].startswith("no NPU: ModuleNotFoundError")


@pytest.mark.nightly
def test_kernel_checks_with_torch_npu_requiring_k_and_p_pass():
    release = patcher.fetch_release("vllm==0.16.0")
    run = check_kernels(release, [TOP_K_SET], torch_npu=Version("2.7.1rc1"))
    assert (run.abort_reason, run.list_checks("failed", "error", "skipped")) == ("", []), run.log


@pytest.mark.parametrize(
    ("release", "torch_npu"),
    [
        ("vllm==0.13.0", "2.8.0.post2"),
        ("vllm==0.16.0", "2.9.0"),
        ("vllm-ascend==0.11.0rc1", "2.7.1"),
        ("vllm-ascend==0.35.0rc1", "2.13.0"),
    ],
)
def test_find_torch_npu_pin_selects_expected_stub_version(release, torch_npu):
    assert read_stub_version(find_torch_npu_pin(patcher.fetch_release(release))) == torch_npu


CHECK_TEMPLATE = "import six\n\ndef test_it():\n    {}\n"


@pytest.mark.parametrize(
    ("check", "packages", "status", "reason"),
    [
        ("assert six.MARK", [], "pass", "1 checks pass, and 1 of them fail without the set"),
        ("assert six.PY3", [], "fail", "no longer needed or the check is empty"),
        ("import pytest; pytest.skip()", [], "not-run", "every check was skipped"),
        ("import os; os.abort()", [], "fail", "stopped with exit code -6"),
        ("import time; time.sleep(600)", [], "fail", "did not finish in 8 seconds"),
        ("assert six.MARK", ["six==0.0.0"], "fail", "uv could not build"),
    ],
)
def test_behaviour_level_on_other_upstream_reports_status_and_reason(
    patches, check, packages, status, reason
):
    rules = """
        @rule("six.py")
        def mark(file):
            file.append("MARK = True")
    """
    files = {
        "checks/test_it.py": CHECK_TEMPLATE.format(check),
        "checks/checks.toml": f'[[environment]]\nfor = "six"\npackages = {packages}\n',
    }
    write_set(patches, "mark", rules, for_="six", files=files)
    arguments = ["--upstream=six==1.16.0", "--level=behaviour", "--timeout=8", "--no-cache"]
    results = run_matrix_json(*arguments, exit_code=1 if status == "fail" else 0)
    cell = get_cell(results, "mark", "behaviour")
    assert cell["status"] == status
    assert reason in cell["reason"]
