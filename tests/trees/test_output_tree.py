"""Writing a release to an output directory."""

import os
import resource
import tarfile

import pytest
from helpers.support import (
    CORE_PATH,
    DEMO_FILES,
    MULTI_FILE_RULES,
    assert_refused,
    build_sdist_bytes,
    run_vpatch,
    take_snapshot,
    write_set,
)

import patcher


@pytest.fixture
def output_directory(index, patches, work):
    """The default output directory of a published release that has a script and a symlink."""
    link = tarfile.TarInfo("demo-1.0/latest")
    link.type, link.linkname = tarfile.SYMTYPE, "demo"
    index.publish(
        "demo-1.0.tar.gz", build_sdist_bytes(files={**DEMO_FILES, "run.sh": "true\n"}, extra=[link])
    )
    write_set(patches, "mine", MULTI_FILE_RULES)
    return work / "build/demo-1.0"


def apply_sets(**options):
    return patcher.apply(patcher.fetch_release("demo==1.0"), patcher.select_sets(), **options)


def test_output_tree_is_complete_and_reproducible(work, output_directory):
    result = run_vpatch("apply", "--upstream", "demo==1.0")
    assert result.stdout.endswith("Patched tree: build/demo-1.0\n")
    assert "demo-1.0.tar.gz" in result.stderr  # the progress bar
    assert os.access(output_directory / "run.sh", os.X_OK)
    assert str((output_directory / "latest").readlink()) == "demo"
    assert (output_directory / CORE_PATH).stat().st_nlink == 1
    apply_sets(out=work / "second")
    assert take_snapshot(output_directory) == take_snapshot(work / "second")
    assert not apply_sets().written
    assert [path.name for path in output_directory.parent.iterdir()] == ["demo-1.0"]


def test_revert_restores_release_and_apply_patches_it_again(work, output_directory):
    apply_sets()
    patched = take_snapshot(output_directory)
    assert run_vpatch("status").returncode == 0
    assert run_vpatch("revert", "--upstream", "demo==1.0").returncode == 0
    patcher.unpack(patcher.fetch_release("demo==1.0"), work / "pristine")
    assert take_snapshot(output_directory) == take_snapshot(work / "pristine")
    assert not (output_directory / ".vpatch").exists()
    apply_sets()
    assert take_snapshot(output_directory) == patched


def test_unmodified_output_tree_is_replaced(index, patches, output_directory):
    apply_sets()
    (output_directory / "demo/__pycache__").mkdir()
    (output_directory / "demo/__pycache__/core.pyc").touch()
    write_set(patches, "mine")
    index.publish("demo-2.0.tar.gz", build_sdist_bytes("2.0"))
    assert run_vpatch("apply", "--upstream", "demo==2.0", "--out", output_directory).returncode == 0
    assert not (output_directory / "run.sh").exists()
    assert not (output_directory / "demo/extra").exists()


@pytest.mark.parametrize("path", [CORE_PATH, "run.sh", "notes.txt", ".git/HEAD"])
def test_modified_output_tree_is_not_replaced(output_directory, path):
    apply_sets()
    (output_directory / path).parent.mkdir(exist_ok=True)
    (output_directory / path).write_text("work\n")
    before = take_snapshot(output_directory)
    assert_refused(run_vpatch("apply", "--upstream", "demo==1.0"), 1, "was not replaced")
    assert take_snapshot(output_directory) == before


def test_foreign_directory_is_not_replaced(work, output_directory):
    before = take_snapshot(work)
    assert_refused(
        run_vpatch("apply", "--upstream", "demo==1.0", "--out", "."), 1, "holds other files"
    )
    assert take_snapshot(work) == before


def test_failed_write_preserves_old_tree(patches, output_directory):
    apply_sets()
    write_set(patches, "mine")
    before = take_snapshot(output_directory.parent)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    result = run_vpatch("apply", "--upstream", "demo==1.0", preexec_fn=limit_file_size)
    assert_refused(result, 3, "free space")
    assert take_snapshot(output_directory.parent) == before
