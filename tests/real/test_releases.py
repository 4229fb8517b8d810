"""Test the bundled sets on every release series of vLLM, and on vllm-ascend."""

import json
import subprocess
import sys

import pytest
from helpers.support import run_vpatch, take_snapshot

import patcher

pytestmark = pytest.mark.releases
APPLIED, UPSTREAMED, UNSUPPORTED = "applied", "upstreamed", "unsupported"


def get_statuses(report):
    return {result.name: result.status for result in report.sets}


@pytest.mark.parametrize("minor", range(11, 37))
def test_bundled_sets_on_each_vllm_series_have_expected_statuses(minor):
    release = patcher.fetch_release(f"vllm==0.{minor}.0")
    report, _ = patcher.diff(release, patcher.select_sets())
    from_0_12 = APPLIED if minor >= 12 else UNSUPPORTED
    from_0_13 = APPLIED if minor >= 13 else UNSUPPORTED
    assert list(get_statuses(report).items()) == [
        ("recompute-forwarding", from_0_12),
        ("scheduler-type-hints", from_0_12),
        ("eagle3-generalization", UPSTREAMED if minor >= 25 else from_0_13),
        ("npu-top-k-top-p", APPLIED),
        ("npu-full-graph", from_0_13),
        ("chat-template-stops", APPLIED),
        ("ucm-ascend-layouts", UNSUPPORTED),
    ]
    # The first three sets edit the scheduler.
    scheduler_files = [file for result in report.sets[:3] for file in result.files]
    assert sum(file.added + file.removed for file in scheduler_files) < 250
    assert release.kind == ("wheel" if minor == 15 else "sdist")


@pytest.mark.parametrize(
    ("version", "type_hints_status", "eagle3_status", "top_k_status"),
    [
        ("0.11.0rc1", UNSUPPORTED, UNSUPPORTED, APPLIED),
        ("0.11.0", UNSUPPORTED, UNSUPPORTED, UPSTREAMED),
        ("0.12.0rc1", APPLIED, UNSUPPORTED, APPLIED),
        ("0.13.0rc1", APPLIED, UNSUPPORTED, UNSUPPORTED),
        ("0.13.0rc2", APPLIED, APPLIED, UNSUPPORTED),
        ("0.13.0rc3", APPLIED, UPSTREAMED, UNSUPPORTED),
        ("0.13.0", APPLIED, UPSTREAMED, UNSUPPORTED),
        ("0.15.0rc1", APPLIED, UNSUPPORTED, UPSTREAMED),
        ("0.16.0rc1", APPLIED, UNSUPPORTED, UPSTREAMED),
        ("0.23.0", APPLIED, UNSUPPORTED, UPSTREAMED),
        ("0.35.0rc1", UNSUPPORTED, UNSUPPORTED, UPSTREAMED),
    ],
)
def test_bundled_sets_on_vllm_ascend_have_expected_statuses(
    version, type_hints_status, eagle3_status, top_k_status
):
    release = patcher.fetch_release(f"vllm-ascend=={version}")
    report, _ = patcher.diff(release, patcher.select_sets())
    assert get_statuses(report) == {
        "recompute-forwarding": UNSUPPORTED,
        "scheduler-type-hints": type_hints_status,
        "eagle3-generalization": eagle3_status,
        "npu-top-k-top-p": top_k_status,
        "npu-full-graph": UPSTREAMED,
        "chat-template-stops": UNSUPPORTED,
        "ucm-ascend-layouts": UNSUPPORTED,
    }


def collect_style_findings(tree, files):
    """Return ruff's format diff and lint statistics for `files`, with upstream's settings."""

    def run_ruff(*arguments):
        command = [sys.executable, "-m", "ruff", *arguments, "--no-cache", *sorted(files)]
        process = subprocess.run(command, cwd=tree, capture_output=True, text=True)
        assert process.returncode in (0, 1), process.stderr
        return process.stdout

    reformatted = [line for line in run_ruff("format", "--diff").splitlines() if line[:1] in "+-"]
    return reformatted, run_ruff("check", "--statistics")


@pytest.mark.parametrize("version", ["0.13.0", "0.16.0"])
def test_apply_is_reproducible_style_clean_and_revertible(work, version):
    process = run_vpatch("apply", "--vllm", version)
    assert process.returncode == 0
    assert process.stdout.count("applied") == 6
    assert process.stdout.endswith(f"Patched tree: build/vllm-{version}\n")
    tree = work / f"build/vllm-{version}"
    second_report = json.loads(
        run_vpatch("apply", "--vllm", version, "--out", "second", "--json").stdout
    )
    assert take_snapshot(tree) == take_snapshot(work / "second")

    changed_paths = {
        target
        for result in second_report["sets"]
        for file in result["files"]
        for target in file["targets"]
    }
    new_paths = changed_paths - set(patcher.fetch_release(f"vllm=={version}").list_paths())
    assert collect_style_findings(tree, new_paths) == ([], "")
    changed_paths -= new_paths
    patched_findings = collect_style_findings(tree, changed_paths)

    assert run_vpatch("revert", "--vllm", version).returncode == 0
    patcher.unpack(patcher.fetch_release(f"vllm=={version}"), work / "pristine")
    assert take_snapshot(tree) == take_snapshot(work / "pristine")
    assert patched_findings == collect_style_findings(tree, changed_paths)
