"""`vpatch merge`, run directly and as a git merge driver."""

import json
import re
import shlex
import subprocess
import sys

import pytest
from helpers.support import ROOT, assert_refused, run_git, run_vpatch, write_files

BASE = "def run(job):\n    job.open()\n    return job.read(size=1)\n"
WITH_LOCK = "def run(job):\n    job.open()\n    job.lock()\n    return job.read(size=1)\n"
WITH_SEEK = "def run(job):\n    job.open()\n    job.seek()\n    return job.read(size=1)\n"


def run_driver(directory, *options, ours, theirs):
    """Return the command's result, and the text that it leaves in OURS."""
    write_files(directory, {"O": BASE, "A": ours, "B": theirs})
    result = run_vpatch("merge", "O", "A", "B", "--path", "pkg/run.py", *options)
    return result, (directory / "A").read_text()


def test_driver_with_review_writes_markers_and_reports_their_line(work):
    result, text = run_driver(work, "--marker-size", "9", ours=WITH_LOCK, theirs=WITH_SEEK)
    assert result.returncode == 1
    assert "pkg/run.py:4: in run: " in result.stderr
    assert "order may matter" in result.stderr
    assert text.splitlines()[3] == "<<<<<<<<< ours"
    assert "=========\n    job.seek()\n>>>>>>>>> theirs\n" in text


def test_driver_with_accept_review_writes_no_markers(work):
    result, text = run_driver(work, "--accept-review", "--json", ours=WITH_LOCK, theirs=WITH_SEEK)
    assert (result.returncode, json.loads(result.stdout)["status"]) == (0, "review")
    assert text == (
        "def run(job):\n"
        "    job.open()\n"
        "    job.lock()\n"
        "    job.seek()\n"
        "    return job.read(size=1)\n"
    )


def test_driver_with_disjoint_edits_still_verifies_result(work):
    result, text = run_driver(
        work,
        "--accept-review",
        ours="def run(task):\n    task.start(1)\n    return task.x\n",
        theirs=BASE + "\n\nprint(run(job=1))\n",
    )
    assert result.returncode == 1
    assert "has no parameter 'job'" in result.stderr
    assert "<<<<<<< ours" in text


def test_driver_with_missing_file_exits_with_usage_error(work):
    assert_refused(run_vpatch("merge", "O", "A", "B"), 2, "O: no such file")


@pytest.mark.parametrize(
    ("their_arguments", "is_clean"), [("size=1, b=3", True), ("size=1, a=3", False)]
)
def test_driver_configured_as_in_manual_is_used_by_git(work, their_arguments, is_clean):
    write_files(work, {"run.py": BASE})
    run_git(work, "init", "-b", "main")
    manual = (ROOT / "docs/merging.md").read_text()
    setup_script = re.search(r"```sh\n(git config.*?)```", manual, re.S)[1]
    command = f"{shlex.quote(sys.executable)} -m vpatch merge"
    subprocess.run(setup_script.replace("vpatch merge", command), shell=True, check=True)
    run_git(work, "add", ".")
    run_git(work, "commit", "-m", "Base")
    for branch, arguments in (("topic", their_arguments), ("other", "size=1, a=2")):
        run_git(work, "checkout", "-b", branch, "main")
        write_files(work, {"run.py": BASE.replace("size=1", arguments)})
        run_git(work, "commit", "-am", branch)
    if is_clean:
        run_git(work, "cherry-pick", "topic")
        expected = "def run(job):\n    job.open()\n    return job.read(size=1, a=2, b=3)\n"
        assert (work / "run.py").read_text() == expected
    else:
        with pytest.raises(subprocess.CalledProcessError):
            run_git(work, "cherry-pick", "topic")
        assert run_git(work, "status", "--short") == "UU run.py"
