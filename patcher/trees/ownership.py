"""Determine whether an output tree contains anything that vpatch did not write."""

import json
import os
import re
import stat
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from patcher.errors import BadInputError, NeedsPersonError, join_truncated
from patcher.fs.paths import RECEIPT_DIRECTORY, list_parent_directories, remove_empty_directories
from patcher.fs.transaction import recover_interrupted_write
from patcher.fs.views import DirectoryFiles, Edits, read_file_or_link
from patcher.trees.drift import Drift, detect_drift
from patcher.trees.receipt import CHECKSUMS_PATH, RECEIPT_PATH, Receipt, read_receipt

_METADATA_PATH = re.compile(
    rf"{re.escape(RECEIPT_DIRECTORY)}"
    r"(/(\.gitignore|editing|unfinished|(rebase|receipt|release)\.json"
    r"|originals(/[0-9a-f]{64})?))?"
)
"""Matches every file and directory that vpatch creates in a tree's receipt directory."""
_REGENERATED_PATH = re.compile(r"(^|/)(__pycache__(/[^/]+\.pyc)?|\.DS_Store)$")
"""Matches what Python and macOS's Finder create automatically, and recreate when it is missing."""
_NOT_REPLACED_ACTION = (
    "Choose another --out, delete the directory, or patch it in place with --tree."
)


class EntryStat(NamedTuple):
    """The `lstat` fields that change when a file is edited. A directory has only its `mode`."""

    mode: int
    inode: int = 0
    size: int = 0
    change_time_ns: int = 0


def scan_tree(root: Path) -> dict[str, EntryStat]:
    """Return every file, link and directory below `root`, by relative path."""
    entries = {}
    pending_prefixes = [""]
    while pending_prefixes:
        prefix = pending_prefixes.pop()
        with os.scandir(root / prefix) as directory_entries:
            for entry in directory_entries:
                if entry.is_dir(follow_symlinks=False):
                    entries[prefix + entry.name] = EntryStat(stat.S_IFDIR)
                    pending_prefixes.append(f"{prefix}{entry.name}/")
                else:
                    status = entry.stat(follow_symlinks=False)
                    entries[prefix + entry.name] = EntryStat(
                        status.st_mode, status.st_ino, status.st_size, status.st_ctime_ns
                    )
    return entries


def read_checksums(root: Path) -> dict[str, int] | None:
    """Return the CRC-32 of each file of an output tree's release, or None if it is unreadable."""
    with suppress(ValueError, TypeError, RecursionError):
        return dict(json.loads(DirectoryFiles(root).read(CHECKSUMS_PATH) or b""))
    return None


def check_replaceable(
    root: Path,
    release_checksums: dict[str, int],
    edits: Edits | None = None,
    display_path: Path | None = None,
) -> set[str]:
    """Raise unless the tree at `root` can be recreated: it is as vpatch wrote it, or unpatched.

    Return the paths of truncated files, which hold no work of the user's. If the receipt is one of
    them, a file may instead match `edits`, which are about to be written. `release_checksums` is
    used if the tree has no checksums of its own. Errors name `display_path` if it is given.
    """
    display_path, edits = display_path or root, edits or {}
    if not root.is_dir():
        raise BadInputError(f"{display_path} is a file. Pass a directory as --out.")
    if (root / ".git").exists():
        raise NeedsPersonError(
            f"{display_path} is a git checkout, so it was not replaced. {_NOT_REPLACED_ACTION}"
        )
    recover_interrupted_write(root)
    entries = scan_tree(root)
    if not entries:
        return set()

    disk = DirectoryFiles(root)
    receipt: Receipt | None = None
    if RECEIPT_PATH in entries and is_truncated(disk.read(RECEIPT_PATH)):
        patched_paths = set(edits)
    else:
        receipt = read_receipt(root)
        patched_paths = set(receipt.changes if receipt else ())
    checksums = read_checksums(root) or release_checksums

    # An unrelated directory may be huge, so paths are compared before any content is read.
    changed_paths = _find_unknown_paths(entries, checksums.keys() | patched_paths)
    truncated_paths: set[str] = set()
    if not changed_paths:
        unpatched_checksums = {path: checksums[path] for path in checksums.keys() - patched_paths}
        changed_paths = _find_checksum_mismatches(root, entries, unpatched_checksums)
        if receipt:
            drifts = detect_drift(root, receipt)
            changed_paths |= {path for path in drifts if drifts[path] is not Drift.REVERTED}
        else:
            changed_paths |= {path for path in patched_paths if disk.read(path) != edits[path]}
        truncated_paths = {
            path
            for path in changed_paths
            if not (root / path).is_symlink() and is_truncated(disk.read(path))
        }
    if user_paths := changed_paths - truncated_paths:
        is_output_tree = RECEIPT_PATH in entries
        cause = "was changed after vpatch wrote it" if is_output_tree else "holds other files"
        leaf_paths = user_paths - list_parent_directories(user_paths)
        raise NeedsPersonError(
            f"{display_path} {cause} ({join_truncated(leaf_paths)}), so it was not replaced. "
            f"{_NOT_REPLACED_ACTION}"
        )
    return truncated_paths


def remove_metadata(root: Path) -> None:
    """Delete vpatch's own files from the receipt directory of the tree at `root`."""
    for path in sorted(scan_tree(root / RECEIPT_DIRECTORY), reverse=True):
        file = root / RECEIPT_DIRECTORY / path
        if file.is_file() and _METADATA_PATH.fullmatch(f"{RECEIPT_DIRECTORY}/{path}"):
            file.unlink()
            remove_empty_directories(file.parent, root)


def list_truncated_files(root: Path, receipt: Receipt) -> list[str]:
    """Return the unpatched files of an output tree that are empty, unlike in the release."""
    truncated_paths = []
    for path, checksum in (read_checksums(root) or {}).items():
        with suppress(OSError, ValueError):
            # The CRC-32 of an empty file is 0.
            if checksum and path not in receipt.changes and not os.lstat(f"{root}/{path}").st_size:
                truncated_paths.append(path)
    return truncated_paths


def is_truncated(content: bytes | None) -> bool:
    """Return whether `content` is empty or all zeros, like unsynced data after a power failure."""
    return content is not None and not content.strip(b"\0")


def _find_unknown_paths(entries: dict[str, EntryStat], known_files: set[str]) -> set[str]:
    known_paths = known_files | list_parent_directories(known_files)
    return {
        path
        for path in entries.keys() - known_paths
        if not _METADATA_PATH.fullmatch(path) and not _REGENERATED_PATH.search(path)
    }


def _find_checksum_mismatches(
    root: Path, entries: dict[str, EntryStat], checksums: dict[str, int]
) -> set[str]:
    """Return the paths in `checksums` whose file is missing or has another CRC-32."""
    mismatches = set()
    for path, checksum in checksums.items():
        entry = entries.get(path)
        content = read_file_or_link(f"{root}/{path}", entry.mode) if entry else None
        is_mismatch = content is None or zlib.crc32(content) != checksum
        if is_mismatch and not _REGENERATED_PATH.search(path):
            mismatches.add(path)
    return mismatches
