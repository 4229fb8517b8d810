"""`vpatch cache`, and recovery from corrupt cache entries."""

import json
import pickle
import shutil
import zipfile
from pathlib import Path
from random import Random

import pytest
from faults.write_scenarios import (
    apply_all_sets,
    fetch_demo_release,
    prepare_installation_apply,
    prepare_new_output,
    prepare_wheel_build,
)
from helpers.fault_injection import run_with_fault
from helpers.support import (
    CORE_PATH,
    DEMO_FILES,
    assert_refused,
    build_sdist_bytes,
    run_vpatch,
    take_snapshot,
    write_files,
)
from packaging.version import Version

import patcher
from compat_matrix.cells import Cell, Level
from compat_matrix.checks import torch_npu
from compat_matrix.environment import venvs
from compat_matrix.result_cache import ResultCache
from patcher.fs.cache import get_cache_root
from patcher.releases.fetch import iter_cached_releases, open_release
from patcher.trees.registry import register_tree
from patcher.workflows import source_build
from patcher.workflows.cache import measure_or_clear_cache

NON_REGENERABLE_KINDS = {"trees", "installations"}
FOREIGN_FILES = {
    "notes.txt": "mine",
    "releases/notes.txt": "mine",
    "releases/demo/2.0.zip": "mine",
    "releases/demo/old/1.zip": "mine",
    "wheels/demo-1.0-py3-none-any.whl": "mine",
    "wheels/demo/1/linux/demo-1.0-py3-none-any.whl": "mine",
    "builds/demo-1.0/source/work.py": "mine",
    "builds/demo-1.0.log": "mine",
    "environments/prod/venv/pyvenv.cfg": "mine",
    f"results/{'a' * 64}.json": '{"loss": 0.1}',
    "torch-npu/2.0.json": "{}",
    "locks/0123456789abcdef": "mine",
    "resolved/0123456789abcdef": "mine",
    "trees/other/file": "",
    "installations/site/demo": "",
}


@pytest.fixture
def populate_cache(index, monkeypatch):
    """A function that creates entries of every kind through the production code.

    It runs in a child process, so that no usage lock is held afterwards.
    """
    wheel_scenario = prepare_wheel_build(index, monkeypatch)
    installation_scenario = prepare_installation_apply(index, monkeypatch)

    def run_failing_build(command, log_file, env):
        log_file.write_text("failed")
        return "failed"

    def create_entries():
        installation_scenario.command()
        shutil.rmtree("patches/plug")
        wheel_scenario.command()
        source_build.run_logged_command = run_failing_build
        with pytest.raises(patcher.EnvironmentFailedError, match="could not build"):
            patcher.build_wheel("demo==1.0", patcher.select_sets(), from_source=True)
        register_tree(Path("patches"), Path.cwd())
        venvs.provide_check_environment([], "demo")
        result_cache = ResultCache(patcher.select_sets().catalog)
        cell = Cell("a", "b", "1", Level.STATIC)
        result_cache.write(result_cache.get_entry_path(cell, []), cell, [])
        torch_npu.list_versions = lambda name: [Version("2.9")]
        torch_npu._extract_api = lambda version: {"has_weak_references": True}
        torch_npu.provide_api_file(Version("2.9"))

    def run_in_child():
        assert run_with_fault(create_entries)[0] == "done"

    return run_in_child


def list_files(root):
    return {path for path in root.rglob("*") if path.is_symlink() or path.is_file()}


def get_kinds(files):
    """Return the names of the cache's subdirectories that contain `files`."""
    return {file.relative_to(get_cache_root()).parts[0] for file in files}


def test_cache_command_counts_and_clears_only_vpatch_entries(populate_cache, work):
    root = write_files(get_cache_root(), FOREIGN_FILES)
    external_directory = write_files(work / "elsewhere", {"0123456789abcdef/a.whl": "mine"})
    (root / "wheels/demo/linked").symlink_to(external_directory)
    foreign_files = list_files(root)
    populate_cache()
    cache_files = list_files(root) - foreign_files
    usage = json.loads(run_vpatch("cache", "--json").stdout)
    assert all(kind["entries"] for kind in usage["kinds"])
    assert {kind["name"] for kind in usage["kinds"]} == get_kinds(cache_files)
    assert usage["size"] == sum(file.lstat().st_size for file in cache_files)

    assert [kind.name for kind in measure_or_clear_cache(["wheels"], clear=True)] == ["wheels"]
    assert get_kinds(cache_files - list_files(root)) == {"wheels"}
    assert "Freed " in run_vpatch("cache", "--clear").stdout
    assert get_kinds(list_files(root) - foreign_files) == NON_REGENERABLE_KINDS
    measure_or_clear_cache([*NON_REGENERABLE_KINDS], clear=True)
    assert list_files(root) == foreign_files
    assert all((root / path).read_text() == text for path, text in FOREIGN_FILES.items())
    assert list_files(external_directory)


def test_clear_skips_kind_in_use_by_another_process(index):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    file = fetch_demo_release().file
    result = run_vpatch("cache", "--clear")
    assert (result.returncode, file.exists()) == (1, True)
    assert "Another vpatch process uses releases" in result.stdout
    assert measure_or_clear_cache(["releases"], clear=True)[0].is_cleared
    assert not file.exists()


def test_clear_rejects_unknown_kind_and_creates_no_cache():
    assert_refused(run_vpatch("cache", "--clear", "release"), 2, "Did you mean 'releases'?")
    assert not any(kind.entry_count for kind in measure_or_clear_cache(clear=True))
    assert not get_cache_root().exists()


def test_interrupted_clear_leaves_no_partial_environment(monkeypatch):
    parent_directory = get_cache_root() / f"environments/demo-{'0' * 16}"
    write_files(parent_directory / ("1" * 16), {"requirements.txt": "", "lib/a.py": ""})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(shutil, "rmtree", lambda path: 1 / 0)
        measure_or_clear_cache(clear=True)
    assert not list(parent_directory.iterdir())
    measure_or_clear_cache(clear=True)
    assert not list_files(get_cache_root())


def test_release_with_any_corrupt_byte_yields_correct_files(index):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    file, expected_members = fetch_demo_release().file, list(fetch_demo_release().iter_members())
    valid_content, random = file.read_bytes(), Random(0)
    field_offsets = [
        valid_content.rindex(text) + 2 for text in (CORE_PATH.encode(), b'"1.0"', b"sdist")
    ]
    mode_offset = field_offsets[0] - 8  # in the central directory's entry for CORE_PATH
    for offset in [*field_offsets, mode_offset, *random.sample(range(len(valid_content)), 60)]:
        file.unlink()
        corrupt_content = bytearray(valid_content)
        corrupt_content[offset] ^= 1 << (offset % 3)
        file.write_bytes(corrupt_content)
        release = fetch_demo_release()
        assert list(release.iter_members()) == expected_members
        assert (str(release.version), release.kind) == ("1.0", "sdist")


def test_corruption_found_during_apply_triggers_refetch(index, monkeypatch):
    scenario = prepare_new_output(index, monkeypatch)
    apply_all_sets(fetch_demo_release(), out=Path("expected"))
    file = fetch_demo_release().file
    valid_content = file.read_bytes()
    file.write_bytes(valid_content.replace(b"true\n", b"fals\n"))
    scenario.command()
    assert take_snapshot(Path("build/out")) == take_snapshot(Path("expected"))
    assert file.read_bytes() == valid_content


@pytest.mark.parametrize(
    "reopen",
    [
        pytest.param(lambda release: pickle.loads(pickle.dumps(release)), id="pickled"),
        pytest.param(lambda release: open_release(release.file), id="opened by path"),
        pytest.param(lambda release: next(iter_cached_releases("demo")), id="listed"),
    ],
)
def test_reopened_corrupt_release_is_fetched_again(index, reopen):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    release = fetch_demo_release()
    release.file.write_bytes(release.file.read_bytes().replace(b"prepare", b"corrupt"))
    assert reopen(release).read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()


def test_corrupt_release_with_changed_or_unreachable_source_is_an_error(index):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    file = fetch_demo_release().file
    file.write_bytes(file.read_bytes().replace(b"prepare", b"corrupt"))
    index.publish(
        "demo-1.0.tar.gz", build_sdist_bytes(files={**DEMO_FILES, CORE_PATH: "other = 1\n"})
    )
    with pytest.raises(patcher.EnvironmentFailedError, match="now has different contents"):
        fetch_demo_release().read(CORE_PATH)
    file.write_bytes(file.read_bytes().replace(b"other = 1", b"other = 2"))
    index.stop()
    with pytest.raises(patcher.EnvironmentFailedError, match=r"was corrupt.*Check the network"):
        fetch_demo_release().read(CORE_PATH)


def test_release_cached_without_checksum_opens(index):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    with zipfile.ZipFile(fetch_demo_release().file, "a") as archive:
        archive.comment = b'{"upstream": "demo", "version": "1.0", "kind": "sdist"}'
    index.stop()
    assert fetch_demo_release().read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()


def test_corrupt_cached_wheel_is_fetched_again(index, monkeypatch):
    scenario = prepare_wheel_build(index, monkeypatch)
    scenario.command()
    expected_output, (file,) = take_snapshot(scenario.directory), get_cache_root().rglob("*.whl")
    valid_content = file.read_bytes()
    mode_offset = valid_content.rindex(CORE_PATH.encode()) - 6  # no checksum in the wheel covers it
    for corrupt_content in (
        b"",
        valid_content[:-9],
        valid_content[:mode_offset] + b"\xed" + valid_content[mode_offset + 1 :],
    ):
        file.write_bytes(corrupt_content)
        scenario.command()
        assert take_snapshot(scenario.directory) == expected_output
        assert file.read_bytes() == valid_content
