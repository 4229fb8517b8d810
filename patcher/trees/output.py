"""Write an output tree: a whole release, with edits, in a directory of its own."""

import json
import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path

from packaging.version import Version

from patcher.errors import BadInputError
from patcher.fs.modes import PERMISSION_BITS
from patcher.fs.paths import remove_empty_directories
from patcher.fs.views import DirectoryFiles, Edits, FileMember, Modes, PatchedFiles
from patcher.trees.ownership import check_replaceable, scan_tree
from patcher.trees.receipt import CHECKSUMS_PATH, RECEIPT_PATH
from patcher.trees.staging_directory import (
    create_staging_directory,
    remove_stale_staging_directories,
    replace_directory,
)

type ReleaseUnpacker = Callable[[Path], None]
"""Fills an empty directory with the unpatched release."""


def get_default_output_directory(upstream: str, version: Version) -> Path:
    return Path("build", f"{upstream}-{version}")


def write_output_tree(
    output_directory: Path,
    unpack_release: ReleaseUnpacker,
    checksums: dict[str, int],
    edits: Edits,
    modes: Modes,
) -> bool:
    """Build the tree beside `output_directory`, and rename it to that path.

    `checksums` has the CRC-32 of each file of the release. Return False if the directory was
    already up to date. The caller must hold the lock on `output_directory`.
    """
    if RECEIPT_PATH in edits:
        edits = {**edits, CHECKSUMS_PATH: json.dumps(checksums, sort_keys=True, indent=0).encode()}
    initial_entries = scan_tree(output_directory) if output_directory.is_dir() else {}
    if output_directory.exists():
        truncated_paths = check_replaceable(output_directory, checksums, edits)
        if not truncated_paths and _has_edits(output_directory, edits, modes):
            remove_stale_staging_directories(output_directory)
            return False
        if output_directory.is_mount() or Path.cwd().is_relative_to(output_directory):
            raise BadInputError(
                f"{output_directory} is a mount point or contains the working directory, so it "
                "cannot be replaced. Pass a subdirectory of it as --out."
            )

    def recheck_old_tree(old_tree: Path) -> None:
        """Detect an edit that was saved while the new tree was being built."""
        if scan_tree(old_tree) != initial_entries:
            check_replaceable(old_tree, checksums, edits, display_path=output_directory)

    with create_staging_directory(output_directory) as new_tree:
        unpack_release(new_tree)
        write_edits(new_tree, edits, modes)
        replace_directory(new_tree, output_directory, recheck_old_tree)
    remove_stale_staging_directories(output_directory)
    return True


def _has_edits(root: Path, edits: Edits, modes: Modes) -> bool:
    """Return whether `edits` is not empty and is already written below `root`."""
    disk = DirectoryFiles(root)
    return bool(edits) and not disk.list_differing_paths(PatchedFiles(disk, edits, modes), edits)


def write_members(root: Path, members: Iterable[FileMember]) -> None:
    """Create each of `members` below `root`. None of them may exist."""
    created_directories = {""}
    for path, mode, content in members:
        if (directory := path.rpartition("/")[0]) not in created_directories:
            (root / directory).mkdir(parents=True, exist_ok=True)
            created_directories.add(directory)
        # Strings and descriptors, because pathlib doubles the time for thousands of files.
        file = f"{root}/{path}"
        if stat.S_ISLNK(mode):
            os.symlink(content, file)  # noqa: PTH211
            continue
        # Without O_EXCL, two names that differ in case would become one file on macOS.
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(file, flags, mode & PERMISSION_BITS), "wb") as output:
            output.write(content)


def write_edits(root: Path, edits: Edits, modes: Modes) -> None:
    """Write `edits` and `modes` to the staging directory `root`, without a journal."""
    disk = DirectoryFiles(root)
    members = [
        FileMember(path, modes.get(path, disk.get_mode(path)), content)
        for path, content in edits.items()
        if content is not None
    ]
    # All old files are deleted first, because a directory may replace a file.
    for path in edits:
        if (file := root / path).is_file():
            file.unlink()
            remove_empty_directories(file.parent, root)
    write_members(root, members)
