"""Test export, import and rebase on real releases, with the bundled sets as the patches."""

import json
import shutil

import pytest
from helpers.support import ROOT, run_git, run_vpatch

import patcher
from patcher.merge import has_conflict_markers

pytestmark = pytest.mark.releases
SCHEDULER_PATH = "vllm/v1/core/sched/scheduler.py"


def get_diff(version, patches):
    process = run_vpatch("diff", "--vllm", version, "--patches", patches)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_exported_sets_after_import_or_git_am_give_same_result(work):
    assert run_vpatch("export", "--vllm", "0.16.0", "--out", "exported").returncode == 0
    patch_files = sorted((work / "exported").iterdir())
    process = run_vpatch("import", *patch_files, "--upstream", "vllm>=0.15,<=0.17")
    assert process.stdout.startswith("vllm 0.16.0\n")
    assert get_diff("0.16.0", "patches") == get_diff("0.16.0", ROOT / "patches")

    patcher.unpack(patcher.fetch_release("vllm==0.16.0"), work / "clone")
    run_git(work / "clone", "init")
    run_git(work / "clone", "add", "vllm")
    run_git(work / "clone", "commit", "-m", "Release")
    run_git(work / "clone", "am", *patch_files)
    assert run_vpatch("apply", "--vllm", "0.16.0", "--out", "applied").returncode == 0
    assert (work / "clone" / SCHEDULER_PATH).read_bytes() == (
        work / "applied" / SCHEDULER_PATH
    ).read_bytes()


def test_rebase_to_next_release_keeps_diff_on_original_release(work):
    (work / "in.patch").write_text(
        run_vpatch("diff", "recompute-forwarding", "--vllm", "0.13.0").stdout
    )
    assert run_vpatch("import", "in.patch", "--name", "mine", "--vllm", "0.13.0").returncode == 0
    process = run_vpatch("rebase", "--vllm", "0.14.0", "--accept-review")
    assert process.returncode == 0, process.stdout
    assert get_diff("0.13.0", "patches") == (work / "in.patch").read_text()
    assert "_forward_request" in get_diff("0.14.0", "patches")


def test_rebase_with_failing_rule_merges_fallback_diff(work, patches):
    shutil.copytree(ROOT / "patches/recompute-forwarding", patches / "mine")
    report = json.loads(run_vpatch("rebase", "--vllm", "0.11.0", "--json").stdout)
    assert "its diff on vllm 0.12.0" in report["sets"][0]["notes"][0]
    assert has_conflict_markers((work / report["tree"] / SCHEDULER_PATH).read_bytes())
    assert run_vpatch("rebase", "--abort").returncode == 0
