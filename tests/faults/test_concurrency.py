"""Concurrent processes that share a cache or a tree."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from faults.write_scenarios import (
    apply_all_sets,
    fetch_demo_release,
    prepare_new_output,
    prepare_wheel_build,
)
from helpers.fault_injection import run_concurrently, run_with_fault
from helpers.support import (
    CORE_PATH,
    DEMO_FILES,
    MULTI_FILE_RULES,
    build_sdist_bytes,
    take_snapshot,
    write_set,
)

import patcher
from patcher.fs.locks import lock_path
from patcher.workflows.cache import measure_or_clear_cache


def test_concurrent_applies_download_once_and_write_complete_tree(index, monkeypatch):
    scenario = prepare_new_output(index, monkeypatch)
    measure_or_clear_cache(clear=True)
    index.requests.clear()
    assert run_concurrently([scenario.command] * 4) == ["done"] * 4
    assert sum("/files/" in path for path, _ in index.requests) == 1
    apply_all_sets(fetch_demo_release(), out=Path("expected"))
    assert take_snapshot(Path("build/out")) == take_snapshot(Path("expected"))


def test_concurrent_builds_share_download_and_output_directory(index, monkeypatch):
    scenario = prepare_wheel_build(index, monkeypatch)
    assert run_concurrently([scenario.command] * 3) == ["done"] * 3
    assert sum("/files/" in path for path, _ in index.requests) == 1
    concurrent_output = take_snapshot(scenario.directory)
    scenario.command()
    assert take_snapshot(scenario.directory) == concurrent_output


def test_users_with_separate_caches_share_tree(tree, patches, tmp_path):
    write_set(patches, "mine", MULTI_FILE_RULES)
    pristine = take_snapshot(tree)

    def create_command(name):
        def run_command():
            os.environ["VPATCH_CACHE"] = str(tmp_path / name)
            for _ in range(4):
                apply_all_sets(patcher.Tree(tree))
                assert not patcher.status(patcher.Tree(tree)).problems
                patcher.revert(patcher.Tree(tree))

        return run_command

    assert run_concurrently(list(map(create_command, "abc"))) == ["done"] * 3
    assert take_snapshot(tree) == pristine


def test_users_with_separate_caches_share_new_output_directory(index, monkeypatch, tmp_path):
    scenario = prepare_new_output(index, monkeypatch)
    apply_all_sets(fetch_demo_release(), out=Path("expected"))

    def run_as_other_user():
        os.environ["VPATCH_CACHE"] = str(tmp_path / "other")
        scenario.command()

    def run_with_interleaving():
        pending_commands = [run_as_other_user]

        def interleave_other_user(event, arguments):
            if event == "os.mkdir" and str(arguments[0]).endswith("docs") and pending_commands:
                run_with_fault(pending_commands.pop())

        sys.addaudithook(interleave_other_user)
        scenario.command()

    run_with_fault(run_with_interleaving)
    assert take_snapshot(Path("build/out")) == take_snapshot(Path("expected"))


def test_lock_path_with_aliased_directory_is_exclusive(work, tree, monkeypatch):
    """On macOS, `resolve` does not normalize letter case. An unresolved symlink simulates that."""
    (work / "link").symlink_to(tree)
    monkeypatch.setattr(Path, "resolve", lambda path: path)
    acquisition_order, started = [], threading.Event()

    def acquire_through_symlink():
        started.set()
        with lock_path(work / "link"):
            acquisition_order.append("second")

    with ThreadPoolExecutor() as pool, lock_path(tree):
        future = pool.submit(acquire_through_symlink)
        started.wait()
        with pytest.raises(TimeoutError):
            future.result(0.1)
        acquisition_order.append("first")
    assert acquisition_order == ["first", "second"]


def test_cache_clear_does_not_break_running_commands(index, patches):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    write_set(patches, "mine", MULTI_FILE_RULES)

    def create_command(name):
        def run_command():
            for _ in range(5):
                assert fetch_demo_release().read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()
                assert apply_all_sets(fetch_demo_release(), out=Path(name)).tree
                measure_or_clear_cache(clear=True)

        return run_command

    assert run_concurrently(list(map(create_command, "abc"))) == ["done"] * 3
    assert take_snapshot(Path("a")) == take_snapshot(Path("b")) == take_snapshot(Path("c"))
