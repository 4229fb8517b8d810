"""Breakages, shards, and the comparison of a matrix with a baseline."""

import json
import os
import subprocess
import sys
import sysconfig

import pytest
from helpers.matrix_cases import (
    LIMIT_RULE,
    ORIGINAL_CORE,
    RENAMED_CORE,
    UPSTREAMABLE_RULE,
    UPSTREAMED_CORE,
    get_statuses,
    publish_releases,
    run_matrix_json,
)
from helpers.support import CORE_PATH, DEMO_FILES, ROOT, build_sdist_bytes, write_set

from compat_matrix.baseline import compare_with_baseline
from compat_matrix.cells import Cell, CellStatus, Level


def append_distant_line(core_text, value):
    """Return `core_text` with a line that is too far from its function to share a hunk with it."""
    return core_text + "\n" * 20 + f"UNRELATED = {value}\n"


def build_static_cell(status, version):
    """Return a cell with `status`. The pseudo-status `fault` stands for a crash or a timeout."""
    cell = Cell("a", "demo", version, Level.STATIC)
    if status == "fault":
        return cell.with_fault("it crashed")
    return cell.with_result(CellStatus(status), "a reason")


@pytest.mark.parametrize("arguments", [[], ["--upstream=demo==1.2"]])
def test_breakage_between_planned_releases_is_bisected(index, patches, arguments):
    passing_core = append_distant_line(ORIGINAL_CORE, 1)
    failing_core = append_distant_line(RENAMED_CORE, 2)
    publish_releases(index, dict.fromkeys(["1.0", "1.1", "1.1.1"], passing_core))
    publish_releases(index, dict.fromkeys(["1.1.2", "1.1.3", "1.1.4", "1.2"], failing_core))
    write_set(patches, "log")
    (breakage,) = run_matrix_json(*arguments, exit_code=1)["breaks"]
    assert (breakage["set"], breakage["last_good"], breakage["first"]) == ("log", "1.1.1", "1.1.2")
    assert "-def run(task):\n+def execute(task):\n" in breakage["upstream_change"]
    assert "UNRELATED" not in breakage["upstream_change"]


def test_breakage_in_one_of_two_files_shows_only_failing_file(index, patches):
    publish_releases(index, {"1.0": ORIGINAL_CORE})
    files = {**DEMO_FILES, CORE_PATH: RENAMED_CORE, "demo/other.py": "# New\nLIMIT = 1\n"}
    index.publish("demo-1.1.tar.gz", build_sdist_bytes("1.1", files))
    write_set(patches, "both", UPSTREAMABLE_RULE + LIMIT_RULE)
    (breakage,) = run_matrix_json(exit_code=1)["breaks"]
    assert "+def execute(task):" in breakage["upstream_change"]
    assert "demo/other.py" not in breakage["upstream_change"]


def test_breakage_on_every_release_has_no_last_good_version(index, patches):
    publish_releases(index, dict.fromkeys(["1.0", "1.1", "1.2"], RENAMED_CORE))
    write_set(patches, "log")
    (breakage,) = run_matrix_json("--upstream=demo==1.2", exit_code=1)["breaks"]
    assert (breakage["last_good"], breakage["first"]) == ("", "1.0")


def test_merge_all_shards_equals_unsharded_run(index, patches):
    publish_releases(index, {"1.0": ORIGINAL_CORE, "1.1": ORIGINAL_CORE, "1.2": RENAMED_CORE})
    write_set(patches, "log")
    write_set(patches, "other", LIMIT_RULE)
    unsharded_results = run_matrix_json(exit_code=1)
    assert len(run_matrix_json("--shard=1/4")["cells"]) == 3
    assert len(run_matrix_json("--shard=3/4", exit_code=1)["cells"]) == 3
    assert len(run_matrix_json("--shard=4/4")["cells"]) == 0

    without_shard_2 = run_matrix_json("--merge=build/matrix", exit_code=1)
    assert get_statuses(without_shard_2, "other") == {"1.0": "pass", "1.1": "fail", "1.2": "pass"}

    run_matrix_json("--shard=2/4")
    assert run_matrix_json("--merge=build/matrix", exit_code=1) == unsharded_results


@pytest.mark.parametrize(
    ("old_status", "new_status", "expected_on_same_release", "expected_on_new_release"),
    [
        ("pass", "fail", ["broke"], ["broke"]),
        ("upstreamed", "fail", ["broke"], ["broke"]),
        (None, "fail", ["broke"], ["broke"]),
        ("fault", "fail", ["broke"], ["broke"]),
        ("fail", "fault", ["broke"], ["broke"]),
        ("fail", "fail", [], []),
        ("fail", "pass", ["fixed"], []),
        ("pass", "upstreamed", ["upstreamed"], ["upstreamed"]),
        ("pass", "not-run", ["stopped"], []),
        ("pass", "pass", [], []),
        (None, "pass", [], []),
    ],
)
def test_compare_with_baseline_classifies_status_change(
    old_status, new_status, expected_on_same_release, expected_on_new_release
):
    baseline_cells = []
    if old_status:
        # The comparison must ignore 2.0, which is newer than the release of the new cell.
        baseline_cells = [
            build_static_cell(old_status, "1.0"),
            build_static_cell("unsupported", "2.0"),
        ]

    def list_change_kinds(version):
        changes = compare_with_baseline(baseline_cells, [build_static_cell(new_status, version)])
        return [change.kind for change in changes]

    assert list_change_kinds("1.0") == expected_on_same_release
    assert list_change_kinds("1.1") == expected_on_new_release


def test_nightly_workflow_fails_only_for_new_breakage(index, work, patches):
    output_file, summary_file = work / "github-output", work / "github-summary"

    def run_nox_session(session_name, **extra_env):
        command = [sys.executable, "-m", "nox", "-f", ROOT / "noxfile.py", "--no-venv", "-R"]
        env = {
            **os.environ,
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "GITHUB_OUTPUT": str(output_file),
            "GITHUB_STEP_SUMMARY": str(summary_file),
            **extra_env,
        }
        return subprocess.run([*command, "-s", session_name], env=env).returncode

    def run_workflow():
        """Run the jobs of .github/workflows/matrix.yml, and return the exit code of the last."""
        output_file.write_text("")
        summary_file.write_text("")
        assert run_nox_session("matrix_plan", MATRIX_SHARDS="2") == 0
        plan = dict(line.split("=", 1) for line in output_file.read_text().splitlines())
        for shard in json.loads(plan["shards"]):
            shard_env = {"MATRIX_SHARD": shard, "MATRIX_RELEASES": plan["releases"]}
            assert run_nox_session("matrix_shard", **shard_env) == 0
        return run_nox_session("matrix_report")

    write_set(patches, "log", UPSTREAMABLE_RULE)
    publish_releases(index, {"1.0": ORIGINAL_CORE, "1.1": ORIGINAL_CORE})
    assert run_workflow() == 0

    publish_releases(index, {"1.2": RENAMED_CORE})
    assert run_workflow() == 1
    assert "## Newly broken\n\n- log on demo 1.2 (static)" in summary_file.read_text()
    assert "+def execute(task):" in summary_file.read_text()

    publish_releases(index, {"1.3": UPSTREAMED_CORE})
    assert run_workflow() == 0
    assert "## Now upstreamed\n\n- log on demo 1.3 (static)" in summary_file.read_text()

    # The device job fails, because no cell ran on an NPU.
    assert run_nox_session("matrix_device", MATRIX_UPSTREAMS="demo==1.0") == 1
