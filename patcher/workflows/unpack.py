"""Unpack a release into a directory, optionally in a subprocess while it is patched in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from patcher._util.process import run_in_subprocess
from patcher.fs.locks import lock_path
from patcher.fs.paths import StrPath
from patcher.releases.release import Release
from patcher.trees.output import ReleaseUnpacker, write_members, write_output_tree
from patcher.trees.staging_directory import create_staging_directory

MIN_FILES_FOR_SUBPROCESS = 1000
"""Writing fewer files takes less time than starting another Python process."""


def unpack(release: Release, out: StrPath) -> None:
    """Write the unpatched `release` to the directory `out`."""
    output_directory = Path(out).resolve()
    with lock_path(output_directory):
        unpack_release = create_unpacker(release)
        write_output_tree(output_directory, unpack_release, release.get_checksums(), {}, {})


def create_unpacker(release: Release) -> ReleaseUnpacker:
    """Return a function that unpacks `release` in this process."""
    return partial(_write_release_files, release)


@contextmanager
def unpack_in_background(release: Release, output_directory: Path) -> Iterator[ReleaseUnpacker]:
    """Start unpacking `release` in a subprocess, and yield an unpacker that uses its result.

    No subprocess starts for a small release, or if `output_directory` exists, since it is then
    probably up to date. The caller must hold the lock on `output_directory`.
    """
    if output_directory.exists() or len(release.list_paths()) < MIN_FILES_FOR_SUBPROCESS:
        yield create_unpacker(release)
        return
    with (
        create_staging_directory(output_directory) as staging_directory,
        run_in_subprocess(
            partial(_write_release_files, release, staging_directory), f"unpacks {release.file}"
        ) as wait_for_subprocess,
    ):

        def move_unpacked_files(directory: Path) -> None:
            wait_for_subprocess()
            staging_directory.replace(directory)

        yield move_unpacked_files


def _write_release_files(release: Release, directory: Path) -> None:
    write_members(directory, release.iter_members())
