"""How commands handle real signals and real file permissions."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from faults.write_scenarios import apply_all_sets, prepare_existing_output
from helpers.fault_injection import run_until_killed
from helpers.support import (
    CORE_PATH,
    MULTI_FILE_RULES,
    assert_refused,
    build_sdist_bytes,
    create_checkout,
    run_vpatch,
    take_snapshot,
    write_set,
)

import patcher

VPATCH_COMMAND = [sys.executable, "-m", "vpatch"]
DOWNLOAD_START_TIMEOUT_SECONDS = 300
SIGINT_EXIT_CODE = 130


@pytest.fixture(autouse=True)
def multi_file_set(patches):
    return write_set(patches, "mine", MULTI_FILE_RULES)


def run_vpatch_unprivileged(*arguments):
    """Run vpatch so that file modes apply to it, even if the tests run as root."""
    command = [*VPATCH_COMMAND, *arguments]
    if os.geteuid() == 0:
        command = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *command]
    return subprocess.run(command, capture_output=True, text=True)


def test_apply_sigint_during_download_leaves_no_files(index, work):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    index.truncate_at, index.stalls_after_body = 50, True
    download_started = threading.Event()

    def signal_download(path):
        if "/files/" in path:
            download_started.set()

    index.on_request = signal_download
    snapshot = take_snapshot(work)
    with subprocess.Popen(
        [*VPATCH_COMMAND, "apply", "--upstream", "demo==1.0"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert download_started.wait(DOWNLOAD_START_TIMEOUT_SECONDS)
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate()
    assert b"Traceback" not in stderr
    assert process.returncode == SIGINT_EXIT_CODE
    assert take_snapshot(work) == snapshot
    assert not list(work.parent.glob("cache/releases/*/*"))


def test_apply_read_only_directory_rolls_back_other_files(tree):
    (tree / "demo/extra").mkdir()
    (tree / "demo/extra/kept.txt").touch()
    (tree / "demo/extra").chmod(0o555)
    snapshot = take_snapshot(tree)
    process = run_vpatch_unprivileged("apply", "--tree", tree)
    assert_refused(process, 3, "new.py", "Permission denied")
    assert take_snapshot(tree) == snapshot


def test_diff_read_only_cache_is_read(index, work):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    release_file = patcher.fetch_release("demo==1.0").file
    for directory in release_file.parents[:3]:  # up to the root of the cache
        directory.chmod(0o555)
    assert "+    print(task)" in run_vpatch_unprivileged("diff", "--upstream", "demo==1.0").stdout


def test_revert_file_edited_after_kill_is_preserved(tree):
    run_until_killed(lambda: apply_all_sets(patcher.Tree(tree)), "os.rename", "receipt.json")
    (tree / CORE_PATH).write_text("mine = 1\n")
    snapshot = take_snapshot(tree)
    with pytest.raises(patcher.NeedsPersonError, match=f"interrupted.*{CORE_PATH}"):
        patcher.revert(patcher.Tree(tree))
    assert take_snapshot(tree) == snapshot


def test_status_after_kill_in_unversioned_tree_reports_interrupted_write(work):
    root = create_checkout(work / "repository", tag=None)
    tree = patcher.Tree(root, "demo==3")
    run_until_killed(lambda: apply_all_sets(tree), "os.rename", "receipt.json")
    process = run_vpatch("status", "--tree", root)
    assert process.returncode == 1
    assert "[deploy.write-interrupted]" in process.stdout


def test_apply_after_kill_removes_leftover_staging_tree(index, monkeypatch):
    scenario = prepare_existing_output(index, monkeypatch)
    run_until_killed(scenario.command, "os.remove", "run.sh")
    scenario.command()
    assert sorted(path.name for path in Path("build").iterdir()) == ["notes.txt", "out"]
