"""The differences of macOS and aarch64 that can be simulated on any machine."""

import errno
import fcntl
import os
import tarfile
import tempfile
from pathlib import Path

import pytest
from faults.write_scenarios import apply_all_sets, fetch_demo_release
from helpers.demo_package import make_wheel
from helpers.support import (
    CORE_PATH,
    DEMO_FILES,
    MULTI_FILE_RULES,
    build_sdist_bytes,
    run_vpatch,
    take_snapshot,
    write_set,
)
from packaging import tags

import patcher
from patcher.fs.transaction import commit_edits
from patcher.fs.views import InMemoryFiles
from patcher.git.runner import Repository
from patcher.patchfiles.writer import render_git_diff


def test_commands_symlinked_directories_succeed(index, work, tree, monkeypatch):
    """On macOS, /tmp is a symlink."""
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    link = work.with_name("link")
    link.symlink_to(work)
    monkeypatch.setenv("VPATCH_CACHE", str(link / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(link))
    write_set(link / "patches", "mine", MULTI_FILE_RULES)
    selection = patcher.select_sets(patches=link / "patches")
    pristine_snapshot = take_snapshot(tree)
    assert patcher.apply(fetch_demo_release(), selection, out=link / "out").written
    assert patcher.apply(patcher.Tree(link / "tree"), selection).written
    assert take_snapshot(link / "out/demo") == take_snapshot(tree / "demo")
    _report, patch = patcher.diff(fetch_demo_release(), selection)
    assert b"+    print(task)" in patch
    patcher.revert(patcher.Tree(link / "tree"))
    assert take_snapshot(tree) == pristine_snapshot


def test_commit_edits_case_only_rename_on_case_insensitive_disk_is_rejected(tree, monkeypatch):
    real_exists, snapshot = Path.exists, take_snapshot(tree)
    monkeypatch.setattr(Path, "exists", lambda path: real_exists(path.with_name(path.name.lower())))
    with pytest.raises(patcher.BadInputError, match="ignores letter case"):
        commit_edits(tree, {"demo/Core.py": DEMO_FILES[CORE_PATH].encode(), CORE_PATH: None})
    assert take_snapshot(tree) == snapshot


def test_render_git_diff_with_core_ignorecase_distinguishes_case(monkeypatch):
    real_run = Repository.run

    def run_with_ignorecase(repository, *arguments, **options):
        output = real_run(repository, *arguments, **options)
        if arguments[0] == "init":
            real_run(repository, "config", "core.ignorecase", "true")
        return output

    monkeypatch.setattr(Repository, "run", run_with_ignorecase)
    new_files = InMemoryFiles({"a.py": b"lower\n", "A.py": b"upper\n"})
    diff = render_git_diff(InMemoryFiles({}), new_files, list(new_files.list_paths()))
    assert b"+lower" in diff and b"+upper" in diff


def test_fetch_release_archive_with_appledouble_entry_is_read(index):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes(extra=[tarfile.TarInfo("._demo-1.0")]))
    assert fetch_demo_release().read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()


@pytest.mark.parametrize("platform", ["manylinux_2_31_aarch64", "macosx_11_0_arm64"])
def test_build_wheel_several_platforms_selects_host_platform(
    index, work, patches, monkeypatch, platform
):
    write_set(patches, "mine")
    for wheel_platform in ("manylinux_2_31_x86_64", "manylinux_2_31_aarch64", "macosx_11_0_arm64"):
        wheel = make_wheel(work, tag=f"cp38-abi3-{wheel_platform}")
        index.publish(wheel.name, wheel.read_bytes())
    monkeypatch.setattr(tags, "platform_tags", lambda: [platform])
    assert patcher.build_wheel("demo==1.0", patcher.select_sets()).wheel.endswith(f"{platform}.whl")


def test_apply_without_directory_locks_succeeds(tree, patches, monkeypatch):
    real_flock = fcntl.flock

    def flock_without_directories(descriptor, operation):
        if operation in (fcntl.LOCK_EX, fcntl.LOCK_SH):  # blocking locks are for directories
            raise OSError(errno.ENOSYS, "no locks")
        real_flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", flock_without_directories)
    write_set(patches, "mine")
    assert apply_all_sets(patcher.Tree(tree)).written
    assert not patcher.status(patcher.Tree(tree)).problems


def test_import_non_utf8_path_with_utf8_stdout_does_not_crash(tree):
    Path("in.patch").write_bytes(b"--- /dev/null\n+++ b/demo/caf\xe9.txt\n@@ -0,0 +1 @@\n+x\n")
    env = {**os.environ, "PYTHONIOENCODING": "utf-8:strict"}
    assert "Traceback" not in run_vpatch("import", "in.patch", "--tree", tree, env=env).stderr
