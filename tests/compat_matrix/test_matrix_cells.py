"""The planning, the statuses, the isolation and the caching of the cells of `vpatch matrix`."""

import os
import signal
import subprocess
import sys
import time

import pytest
from helpers.matrix_cases import (
    LIMIT_RULE,
    ORIGINAL_CORE,
    RENAMED_CORE,
    UPSTREAMABLE_RULE,
    UPSTREAMED_CORE,
    get_cell,
    get_statuses,
    publish_releases,
    run_matrix_json,
)
from helpers.support import (
    LOGGING_RULES,
    assert_refused,
    create_checkout,
    run_git,
    run_vpatch,
    write_set,
)

ALL_SETS = "(all sets)"
POLL_INTERVAL_SECONDS = 0.05


def list_planned_releases(*arguments):
    """Return the releases of `vpatch matrix --plan`, with `demo==1.0` shortened to `1.0`."""
    release_specs = run_matrix_json("--plan", *arguments)["releases"]
    return [spec.removeprefix("demo==") for spec in release_specs]


def add_load_counter(rules, counter_file):
    """Return `rules` with a statement that appends one character to `counter_file` on each load."""
    return f"\n    open({str(counter_file)!r}, 'a').write('x')\n{rules}"


def test_plan_specifiers_select_releases(index, patches):
    versions = ["0.9", "1.0", "1.0.1", "1.0.2rc1", "1.1", "1.1.1", "1.2", "1.3", "2.0rc1"]
    publish_releases(index, dict.fromkeys(versions, ORIGINAL_CORE))
    write_set(patches, "log", for_="demo>=1.0,<1.1.1")
    assert list_planned_releases() == ["1.0.1", "1.1"]
    assert list_planned_releases("--every-release") == ["1.0", "1.0.1", "1.0.2rc1", "1.1"]
    range_and_pin = ["--upstream=demo>=1.1,<1.3", "--upstream=demo==1.0.0"]
    assert list_planned_releases(*range_and_pin) == ["1.0", "1.1.1", "1.2"]
    assert list_planned_releases("--upstream=demo==latest", "--upstream=demo==1.3") == ["1.3"]
    assert_refused(run_vpatch("matrix", "--upstream=demo==7"), 2, "nearest", "2.0rc1")
    assert_refused(run_vpatch("matrix", "--upstream=demo>7"), 2, "0.9 to 2.0rc1")


def test_plan_without_specifiers_follows_version_ranges_of_sets(index, patches):
    publish_releases(index, dict.fromkeys(["1.0", "2.0"], ORIGINAL_CORE))
    write_set(patches, "bounded", for_="demo<2")
    assert get_statuses(run_matrix_json(), "bounded") == {"1.0": "pass"}
    write_set(patches, "unbounded", LIMIT_RULE)
    assert get_statuses(run_matrix_json(exit_code=1), ALL_SETS) == {"1.0": "pass", "2.0": "fail"}
    write_set(patches, "future", for_="demo>=3")
    assert get_statuses(run_matrix_json("future", exit_code=1), "future") == {"2.0": "fail"}


def test_matrix_all_levels_reports_each_status_with_reason(index, patches):
    publish_releases(
        index,
        {"0.9": ORIGINAL_CORE, "1.0": ORIGINAL_CORE, "1.1": RENAMED_CORE, "1.2": UPSTREAMED_CORE},
    )
    write_set(patches, "log", UPSTREAMABLE_RULE, for_="demo>=1")
    write_set(patches, "other", LIMIT_RULE)
    results = run_matrix_json("--level=all", exit_code=1)
    expected = {"0.9": "unsupported", "1.0": "pass", "1.1": "fail", "1.2": "upstreamed"}
    assert get_statuses(results, "log") == expected
    expected_for_all_sets = {"0.9": "fail", "1.0": "pass", "1.1": "fail", "1.2": "pass"}
    assert get_statuses(results, ALL_SETS) == expected_for_all_sets
    expected_above_static = {**expected, "1.0": "not-run", "1.1": "not-run"}
    for level in ("behaviour", "kernels", "device"):
        assert get_statuses(results, "log", level) == expected_above_static
    assert all(cell["reason"] for cell in results["cells"])


def test_matrix_conflict_is_listed_in_diagnostics_with_its_cell(index, patches):
    publish_releases(index, {"1.0": ORIGINAL_CORE, "1.1": RENAMED_CORE})
    write_set(patches, "log")
    results = run_matrix_json(exit_code=1)
    (diagnostic,) = results["diagnostics"]
    assert (diagnostic["set"], diagnostic["status"]) == ("log", "conflict")
    assert diagnostic["path"] == "demo/core.py"
    cell = results["cells"][diagnostic["cell"]]
    assert cell["version"] == "1.1"
    assert f"[{diagnostic['code']}]" in cell["reason"]
    assert run_matrix_json(exit_code=1) == results  # this run reads the result cache


@pytest.mark.parametrize("set_names", [[], ["old"], ["other"], ["other", "foreign"]])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_matrix_exit_code_equals_apply_exit_code(index, patches, set_names, version):
    publish_releases(index, {version: ORIGINAL_CORE})
    write_set(patches, "old", for_="demo<2")
    write_set(patches, "other", LIMIT_RULE)
    write_set(patches, "foreign", for_="plugin")
    arguments = [*set_names, f"--upstream=demo=={version}"]
    selects_old_set = not set_names or "old" in set_names
    has_unsupported_set = "foreign" in set_names or (selects_old_set and version == "2.0")
    expected_exit_code = 1 if has_unsupported_set else 0
    assert run_vpatch("apply", *arguments).returncode == expected_exit_code
    run_matrix_json(*arguments, exit_code=expected_exit_code)


def test_commands_without_user_sets_announce_fallback_to_bundled_sets(index):
    publish_releases(index, {"1.0": ORIGINAL_CORE})
    for command in ("apply", "diff", "export", "matrix", "rebase"):
        process = run_vpatch(command, "--upstream=demo==1.0")
        assert "the bundled ones are used" in process.stderr, command
        assert process.returncode == 1, command  # no bundled set supports demo
    assert "the bundled ones are used" in run_vpatch("list", "--json").stderr


def test_matrix_overlapping_sets_fail_only_all_sets_cell(index, patches):
    publish_releases(index, {"1.0": ORIGINAL_CORE})
    write_set(patches, "a")
    write_set(patches, "b", LOGGING_RULES.replace("print(task)", "task.note()"))
    results = run_matrix_json(exit_code=1)
    assert [cell["status"] for cell in results["cells"]] == ["pass", "pass", "fail"]
    assert "review" in get_cell(results, ALL_SETS)["reason"]


def test_matrix_single_set_cell_applies_required_sets(index, patches):
    publish_releases(index, {"1.0": ORIGINAL_CORE})
    write_set(patches, "log")
    dependent_rule = """
        @rule("demo/core.py", "run")
        def prepare_log(run):
            run.find("print(task)").insert_before("task.x()")
    """
    write_set(patches, "dependent", dependent_rule, requires=["log"])
    cell = get_cell(run_matrix_json("dependent"), "dependent")
    assert "+    task.x()\n+    print(task)" in cell["diff"]


def test_matrix_git_branch_is_pinned_to_commit(work, patches):
    repository = create_checkout(work / "repository")
    run_git(repository, "commit", "--allow-empty", "-m", "Later")
    write_set(patches, "log")
    (pinned_spec,) = list_planned_releases(f"--upstream=demo @ git+{repository.as_uri()}@main")
    (cell,) = run_matrix_json(f"--upstream={pinned_spec}")["cells"]
    assert cell["status"] == "pass"
    assert cell["reference"].endswith(run_git(repository, "rev-parse", "HEAD"))


@pytest.mark.parametrize(
    ("faulty_rules", "expected_reason"),
    [
        ("import os; os.abort()", "crashed with exit code -6"),
        ("while True: pass", "did not finish in 5 seconds"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_matrix_crash_or_hang_fails_only_its_cell(index, patches, faulty_rules, expected_reason):
    publish_releases(index, {"1.0": ORIGINAL_CORE})
    write_set(patches, "faulty", faulty_rules)
    write_set(patches, "valid", f"\n    print('output must not corrupt the result')\n{LIMIT_RULE}")
    results = run_matrix_json("--timeout=5", "--jobs=2", exit_code=1)
    assert expected_reason in get_cell(results, "faulty")["reason"]
    assert get_cell(results, "valid")["status"] == "pass"


def test_matrix_failed_download_fails_only_its_release_and_is_not_cached(index, patches):
    publish_releases(index, {"1.0": ORIGINAL_CORE, "1.1": ORIGINAL_CORE})
    write_set(patches, "log")
    sdist = index.files.pop("demo-1.1.tar.gz")
    results = run_matrix_json(exit_code=1)
    assert get_statuses(results, "log") == {"1.0": "pass", "1.1": "fail"}
    assert results["breaks"] == []
    index.files["demo-1.1.tar.gz"] = sdist
    assert get_statuses(run_matrix_json(), "log") == {"1.0": "pass", "1.1": "pass"}


def test_result_cache_reruns_only_cells_with_changed_inputs(index, work, patches):
    counter_file = work / "load-counter"

    def count_evaluated_cells(*arguments):
        counter_file.write_text("")
        run_matrix_json("log", *arguments)
        return len(counter_file.read_text())

    publish_releases(index, {"1.0": ORIGINAL_CORE, "1.1": ORIGINAL_CORE})
    write_set(patches, "log", add_load_counter(LOGGING_RULES, counter_file), requires=["required"])
    write_set(patches, "required", LIMIT_RULE)
    assert count_evaluated_cells() == 2
    assert count_evaluated_cells() == 0
    assert count_evaluated_cells("--no-cache") == 2

    publish_releases(index, {"1.2": ORIGINAL_CORE})
    write_set(patches, "unrelated", LIMIT_RULE)
    assert count_evaluated_cells() == 1

    write_set(patches, "required", LIMIT_RULE.replace('"2"', '"3"'))
    assert count_evaluated_cells() == 3

    for entry_file in work.parent.glob("cache/results/*"):
        entry_file.write_text("{")
    assert count_evaluated_cells() == 3


def test_matrix_sigint_kills_workers_and_next_run_resumes(index, work, patches):
    counter_file, pid_file = work / "load-counter", work / "worker-pid"
    publish_releases(index, {"1.0": ORIGINAL_CORE})
    write_set(patches, "a", add_load_counter(LIMIT_RULE, counter_file))
    rules_that_hang_once = f"""
    import os, pathlib, time
    if not (pid_file := pathlib.Path({str(pid_file)!r})).exists():
        pid_file.write_text(str(os.getpid()))
        time.sleep(600)
    {LOGGING_RULES}"""
    write_set(patches, "b", rules_that_hang_once)
    with subprocess.Popen(
        [sys.executable, "-m", "vpatch", "matrix", "--jobs=1"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (pid_file.exists() and pid_file.read_text()):
            time.sleep(POLL_INTERVAL_SECONDS)
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=60)
    assert b"Traceback" not in stderr
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)
    assert [cell["status"] for cell in run_matrix_json()["cells"]] == ["pass", "pass", "pass"]
    assert len(counter_file.read_text()) == 2  # one load for its own cell, and one for all sets


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--level=behavior"], "Did you mean 'behaviour'"),
        (["--shard=0/2"], "--shard 0/2 is invalid"),
        (["--merge=patches"], "--merge patches contains no results.json"),
        (["--merge=patches/log/patch.toml"], "Name a results.json"),
        (["--baseline=missing.json"], "missing.json: No such file"),
        (["--merge=x", "--vllm=0.16.0"], "takes no releases"),
        (["--device-python=nothing"], "--device-python nothing is not an executable"),
    ],
)
def test_matrix_invalid_option_is_rejected(patches, arguments, expected_message):
    write_set(patches, "log")
    assert_refused(run_vpatch("matrix", *arguments), 2, expected_message)


def test_matrix_text_output_lists_not_run_reasons(index, patches):
    publish_releases(index, {"1.0": ORIGINAL_CORE})
    write_set(patches, "log")
    stdout = run_vpatch("matrix", "--level", "behaviour").stdout
    assert "Not run:\n    there are no checks for demo (1)" in stdout
