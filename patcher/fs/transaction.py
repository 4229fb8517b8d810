"""Change several files of a tree atomically, with a rollback journal.

The new contents and backups of the old ones are written to a staging directory first. Then the
journal is written, and every later step is a rename. Deleting the journal commits the transaction;
a command that finds a journal rolls it back. Each phase is synced to disk before the next begins.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from glob import escape
from pathlib import Path
from typing import NamedTuple

from patcher._util.json_parser import parse_json
from patcher.errors import BadInputError, NeedsPersonError, join_truncated
from patcher.fs.atomic import replace_atomically
from patcher.fs.durability import (
    create_concurrent_change_error,
    replace_file,
    sync_directories,
    sync_path,
    write_synced_file,
)
from patcher.fs.paths import (
    RECEIPT_DIRECTORY,
    casefold_path,
    describe_exceeded_path_limit,
    is_safe_relative_path,
    join_within_root,
    remove_empty_directories,
)
from patcher.fs.views import DirectoryFiles, Edits, Files, Modes, PatchedFiles

type Digests = Mapping[str, str | None]
"""The SHA-256 of files by path. None means that the file does not exist."""
type PathResolver = Callable[[Path, str], Path]
"""Returns the file for a path below a root, and raises if that file must not be written."""

_STAGING_DIRECTORY = "pending"
_JOURNAL_FILE = "journal.json"
_TEMPORARY_JOURNAL_FILE = "journal"


class JournalEntry(NamedTuple):
    """One file of a transaction. `journal.json` is an array of these, each a three-item array.

    The order of the fields is a released format. A digest of None means that there is no file.
    The entry at index N has its contents in `N.old` and `N.new` beside the journal.
    """

    path: str
    old_digest: str | None
    new_digest: str | None


def compute_digest(content: bytes | None) -> str | None:
    """Return the SHA-256 of `content` in hexadecimal, or None for a file that does not exist."""
    return None if content is None else hashlib.sha256(content).hexdigest()


def has_interrupted_write(root: Path, metadata_directory: str = RECEIPT_DIRECTORY) -> bool:
    """Return whether `root` has the journal of an uncommitted transaction."""
    return (root / metadata_directory / _STAGING_DIRECTORY / _JOURNAL_FILE).exists()


def check_unchanged(root: Path, expected: Digests, files: Files) -> None:
    """Raise `NeedsPersonError` unless `files`, a view of `root`, has the `expected` digests."""
    changed_paths = [
        path for path, digest in expected.items() if compute_digest(files.read(path)) != digest
    ]
    if changed_paths:
        raise create_concurrent_change_error(root, changed_paths)


def commit_edits(
    root: Path,
    edits: Edits,
    modes: Modes | None = None,
    metadata_directory: str = RECEIPT_DIRECTORY,
    *,
    expected: Digests | None = None,
    resolve_path: PathResolver = join_within_root,
) -> bool:
    """Write `edits` and `modes` below `root` atomically, and return whether any file changed.

    The files are staged in `metadata_directory`. Nothing is written unless each file in `expected`
    has that digest. The caller must hold the lock on `root`.
    """
    disk = DirectoryFiles(root)
    old_contents = {path: disk.read(path) for path in edits}
    changed_modes = {
        path: mode
        for path, mode in (modes or {}).items()
        if edits[path] is not None and disk.get_mode(path) != mode
    }
    journal = [
        JournalEntry(path, compute_digest(old_contents[path]), compute_digest(content))
        for path, content in edits.items()
        if content != old_contents[path] or path in changed_modes
    ]
    expected = {**{entry.path: entry.old_digest for entry in journal}, **(expected or {})}
    check_unchanged(root, expected, PatchedFiles(disk, old_contents))
    if not journal:
        return False

    changed_paths = [entry.path for entry in journal]
    staging_directory = _get_staging_directory(root, metadata_directory)
    try:
        staging_directory.mkdir(parents=True)
        is_case_insensitive = staging_directory.with_name(_STAGING_DIRECTORY.upper()).exists()
        if is_case_insensitive:
            _check_no_case_collision(root, edits)
        for index, path in enumerate(changed_paths):
            for suffix, content in (("old", old_contents[path]), ("new", edits[path])):
                if content is not None:
                    write_synced_file(
                        staging_directory / f"{index}.{suffix}",
                        content,
                        permissions_from=resolve_path(root, path),
                    )
            if path in changed_modes:
                (staging_directory / f"{index}.new").chmod(changed_modes[path])

        _write_journal(staging_directory, journal)
        sync_directories(root, [f"{metadata_directory}/{_STAGING_DIRECTORY}/{_JOURNAL_FILE}"])

        check_unchanged(root, expected, disk)
        for index, path in enumerate(changed_paths):
            staged_file = None if edits[path] is None else staging_directory / f"{index}.new"
            _install_if_unchanged(root, resolve_path(root, path), staged_file, old_contents[path])
        sync_directories(root, changed_paths)
        _delete_journal(staging_directory)
    finally:
        # After a commit there is no journal, so this only removes the staging directory.
        _roll_back(root, staging_directory, resolve_path)
    return True


def recover_interrupted_write(
    root: Path,
    metadata_directory: str = RECEIPT_DIRECTORY,
    *,
    resolve_path: PathResolver = join_within_root,
) -> None:
    """Roll back an uncommitted transaction in `root`, and delete its staged files."""
    staging_directory = _get_staging_directory(root, metadata_directory)
    disk = DirectoryFiles(root)
    edited_paths = [
        entry.path
        for entry in _read_journal(root, staging_directory, resolve_path)
        if compute_digest(disk.read(entry.path)) not in (entry.old_digest, entry.new_digest)
    ]
    if edited_paths:
        raise NeedsPersonError(
            f"A write to {root} was interrupted, and since then someone edited "
            f"{join_truncated(edited_paths)}. Undo those edits, or restore the tree and delete "
            f"{staging_directory.parent}."
        )
    _roll_back(root, staging_directory, resolve_path)


def replace_symlink_with_copy(root: Path, path: str, metadata_directory: str) -> None:
    """If `path` is a symbolic link, replace it atomically with a copy of its target."""
    file = root / path
    if not file.is_symlink():
        return
    staging_directory = _get_staging_directory(root, metadata_directory)
    try:
        staging_directory.mkdir(parents=True)
        Path(shutil.copy2(file, staging_directory / "copy")).replace(file)
    finally:
        recover_interrupted_write(root, metadata_directory)


def _get_staging_directory(root: Path, metadata_directory: str) -> Path:
    return join_within_root(root, f"{metadata_directory}/{_STAGING_DIRECTORY}")


def _check_no_case_collision(root: Path, edits: Edits) -> None:
    """Reject paths that differ only in case: renaming `Core.py` to `core.py` would delete it."""
    paths_by_key: dict[str, str] = {}
    for path in edits:
        if (other_path := paths_by_key.setdefault(casefold_path(path), path)) != path:
            raise BadInputError(
                f"{other_path} and {path} are the same file in {root}, whose file system ignores "
                "letter case. Nothing was written. Use a case-sensitive volume, or rename one."
            )


def _write_journal(staging_directory: Path, journal: list[JournalEntry]) -> None:
    temporary_file = staging_directory / _TEMPORARY_JOURNAL_FILE
    journal_file = staging_directory / _JOURNAL_FILE
    write_synced_file(temporary_file, json.dumps(journal).encode(), permissions_from=journal_file)
    temporary_file.replace(journal_file)


def _delete_journal(staging_directory: Path) -> None:
    (staging_directory / _JOURNAL_FILE).unlink()
    sync_path(staging_directory)


def _read_journal(
    root: Path, staging_directory: Path, resolve_path: PathResolver
) -> list[JournalEntry]:
    """Return the validated entries of the journal, or an empty list if there is none."""
    journal_file = staging_directory / _JOURNAL_FILE
    if not journal_file.exists():
        return []
    try:
        journal = parse_json(journal_file.read_bytes(), list[JournalEntry])
        for entry in journal:
            if (
                not is_safe_relative_path(entry.path)
                or ".git" in entry.path.lower().split("/")
                or describe_exceeded_path_limit(os.fsencode(entry.path))
            ):
                raise ValueError(f"invalid path {entry.path!r}")
            resolve_path(root, entry.path)
    except ValueError:
        raise _create_damaged_file_error(journal_file) from None
    return journal


def _create_damaged_file_error(staged_file: Path) -> BadInputError:
    metadata_directory = staged_file.parent.parent
    return BadInputError(
        f"{staged_file} is damaged. Restore the tree, and delete {metadata_directory}."
    )


def _roll_back(root: Path, staging_directory: Path, resolve_path: PathResolver) -> None:
    """Undo the journal's changes, if there is a journal, and remove `staging_directory`."""
    if journal := _read_journal(root, staging_directory, resolve_path):
        _restore_backups(root, staging_directory, journal, resolve_path)
        _delete_journal(staging_directory)
    if staging_directory.exists():
        shutil.rmtree(staging_directory)
    remove_empty_directories(staging_directory.parent, root)


def _restore_backups(
    root: Path, staging_directory: Path, journal: list[JournalEntry], resolve_path: PathResolver
) -> None:
    """Restore each file that has its new digest. Any other content is a user's edit, and stays."""
    disk, staged_files = DirectoryFiles(root), DirectoryFiles(staging_directory)
    current_digests = {entry.path: compute_digest(disk.read(entry.path)) for entry in journal}
    for index, (path, old_digest, _) in enumerate(journal):
        needs_backup = old_digest and current_digests[path] != old_digest
        if needs_backup and compute_digest(staged_files.read(f"{index}.old")) != old_digest:
            raise _create_damaged_file_error(staging_directory / f"{index}.old")
    for index, (path, old_digest, new_digest) in enumerate(journal):
        backup = staging_directory / f"{index}.old"
        # Equal digests mean a mode change, which is already undone if its backup is gone.
        if current_digests[path] == new_digest and (old_digest != new_digest or backup.exists()):
            _install_file(root, resolve_path(root, path), None if old_digest is None else backup)
        elif old_digest is None:
            remove_empty_directories(resolve_path(root, path).parent, root)
    sync_directories(root, current_digests)


def _install_if_unchanged(
    root: Path, file: Path, staged_file: Path | None, expected_content: bytes | None
) -> None:
    """Install `staged_file` as `file`, unless `file` no longer has `expected_content`.

    An editor takes no lock, so the old file is read again through a descriptor that stays open
    across the rename. That detects a save up to the moment of the rename, which is then restored.
    """
    with file.open("rb", buffering=0) if file.is_file() else nullcontext() as old_file:
        if (old_file.read() if old_file else None) != expected_content:
            raise create_concurrent_change_error(root, [str(file.relative_to(root))])
        _install_file(root, file, staged_file)
        if old_file:
            old_file.seek(0)
            if (saved_content := old_file.read()) != expected_content:
                file.parent.mkdir(parents=True, exist_ok=True)
                replace_file(file, saved_content)
                raise create_concurrent_change_error(root, [str(file.relative_to(root))])


def _install_file(root: Path, file: Path, staged_file: Path | None) -> None:
    """Rename `staged_file` to `file`, or delete `file` if `staged_file` is None.

    `file` is never written in place, because other trees may have hard links to it.
    """
    # Python reuses bytecode if the source has the same size and modification time in seconds.
    if file.suffix == ".py":
        for bytecode_file in file.parent.glob(f"__pycache__/{escape(file.stem)}.*.pyc"):
            bytecode_file.unlink()
            remove_empty_directories(bytecode_file.parent, root)
    if staged_file is None:
        file.unlink()
        remove_empty_directories(file.parent, root)
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if staged_file.stat().st_dev == file.parent.stat().st_dev:
        staged_file.replace(file)
    else:  # A linked set or a mount point in the tree is on another file system.
        with replace_atomically(file) as temporary_file:
            content = staged_file.read_bytes()
            write_synced_file(temporary_file, content, permissions_from=staged_file)
