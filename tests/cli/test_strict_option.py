"""A fault that a patch has on its own base: every command prints it, and `--strict` rejects it."""

import json
from pathlib import Path

import pytest
from helpers.demo_package import make_wheel
from helpers.fork_cases import get_set_statuses
from helpers.matrix_cases import ORIGINAL_CORE, get_cell, publish_releases, run_matrix_json
from helpers.report_codes import list_problem_codes
from helpers.support import CORE_PATH, DEMO_FILES, build_sdist_bytes, run_vpatch, take_snapshot

import patcher
from patcher.diagnostics.codes.engine import SET_HAS_PREEXISTING_FAULT

FAULT_CODE = "[merge.preexisting-fault]"
CORE_2 = f'"""The core."""\n\n{ORIGINAL_CORE}'


def write_patch(name, argument):
    file = Path(f"{name}.patch")
    file.write_text(
        f"--- a/{CORE_PATH}\n+++ b/{CORE_PATH}\n@@ -1,3 +1,4 @@\n def run(task):\n"
        f"     prepare = task.start()\n+    print({argument})\n     return prepare\n"
    )
    return file


@pytest.fixture(autouse=True)
def releases(index):
    publish_releases(index, {"1.0": ORIGINAL_CORE, "2.0": CORE_2})


@pytest.fixture
def faulty_set(releases):
    assert patcher.import_patches([write_patch("mine", "undefined")], ["demo==1.0"]).written


@pytest.mark.parametrize(
    "command",
    [
        "apply --upstream demo==1.0",
        "apply --tree tree",
        "diff --upstream demo==2.0",
        "diff --tree tree",
        "rebase --upstream demo==2.0",
        "rebase --upstream demo==2.0 --dry-run",
        "build --wheel demo-1.0-py3-none-any.whl",
        "export --upstream demo==2.0",
        "import mine.patch --name other --upstream demo==1.0 --keep-conflicts",
    ],
)
@pytest.mark.usefixtures("faulty_set", "tree")
def test_command_prints_the_fault_and_fails_only_if_strict(work, command):
    make_wheel(work)

    def read_files():
        return {path: entry for path, entry in take_snapshot(work).items() if entry}

    files_before = read_files()
    for options, exit_code in (["--strict"], 1), ([], 0):
        process = run_vpatch(*command.split(), *options)
        output = process.stdout + process.stderr
        assert process.returncode == exit_code, output
        assert output.count("[verify." if command.startswith("import") else FAULT_CODE) == 1
        assert "  applied  " in output
        if options:
            assert read_files() == files_before
            assert "+++" not in output


def test_strict_accepts_a_set_without_faults():
    options = patcher.ImportOptions(strict=True)
    patch_file = write_patch("mine", "task")
    assert patcher.import_patches([patch_file], ["demo==1.0"], options=options).written
    report = patcher.rebase(patcher.fetch_release("demo==2.0"), patcher.select_sets(), strict=True)
    assert report.written
    assert not report.problems


def test_fault_in_a_file_that_the_patch_does_not_edit_is_rejected_too(index):
    files = {**DEMO_FILES, "demo/other.py": "from demo.core import run\n\nrun(None)\n"}
    index.publish("demo-4.0.tar.gz", build_sdist_bytes("4.0", files))
    Path("mine.patch").write_text(
        f"--- a/{CORE_PATH}\n+++ b/{CORE_PATH}\n@@ -1,3 +1,3 @@\n-def run(task):\n"
        "+def run(task, limit):\n     prepare = task.start()\n     return prepare\n"
    )
    for command in ["import", "mine.patch"], ["apply"]:
        for options, exit_code in (["--strict"], 1), ([], 0):
            process = run_vpatch(*command, "--upstream", "demo==4.0", *options)
            assert process.returncode == exit_code, process.stdout
            assert "demo/other.py" in process.stdout


@pytest.mark.parametrize("is_edited", [False, True])
@pytest.mark.usefixtures("faulty_set")
def test_strict_rebase_is_not_continued(index, work, is_edited):
    conflicting_core = ORIGINAL_CORE.replace("    return", "    task.wait()\n    return")
    publish_releases(index, {"3.0": conflicting_core})
    root = patcher.rebase(patcher.fetch_release("demo==3.0"), patcher.select_sets()).tree
    if is_edited:
        with Path(root, CORE_PATH).open("a") as file:
            file.write("LIMIT = 2\n")
    snapshot = take_snapshot(work)
    report = patcher.continue_rebase(root, strict=True)
    assert list_problem_codes(report) == [SET_HAS_PREEXISTING_FAULT]
    assert take_snapshot(work) == snapshot
    assert get_set_statuses(patcher.continue_rebase(root)) == get_set_statuses(report)


@pytest.mark.usefixtures("faulty_set")
def test_matrix_shows_the_fault_and_fails_the_cell_only_if_strict():
    process = run_vpatch("matrix", "--upstream", "demo==2.0", "--out", "lenient")
    assert process.returncode == 0
    reports = [Path("lenient", name).read_text() for name in ("summary.md", "index.html")]
    for text in process.stdout, *reports:
        assert "pass, fault" in text
        assert "1 pass (1 with a preexisting fault)" in text
        assert FAULT_CODE in text
    cell = get_cell(json.loads(Path("lenient/results.json").read_text()), "mine")
    assert cell["status"] == "pass"
    assert FAULT_CODE in cell["reason"]

    for arguments in ("--upstream", "demo==2.0"), ("--merge", "lenient"):
        results = run_matrix_json(*arguments, "--strict", exit_code=1)
        cell = get_cell(results, "mine")
        assert cell["status"] == "fail"
        assert FAULT_CODE in cell["reason"]
