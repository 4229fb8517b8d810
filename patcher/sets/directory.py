"""Locked, transactional access to the user's directory of sets."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from patcher.errors import NeedsPersonError
from patcher.fs.locks import lock_directory, lock_path
from patcher.fs.paths import StrPath, join_within_root, remove_empty_directories
from patcher.fs.transaction import (
    Digests,
    commit_edits,
    has_interrupted_write,
    recover_interrupted_write,
)
from patcher.fs.views import Edits

DEFAULT_SETS_DIRECTORY = Path("patches")


def get_sets_directory(patches: StrPath | None) -> Path:
    """Return the directory that the option `patches` names, or else the default one."""
    return Path(patches or DEFAULT_SETS_DIRECTORY)


@contextmanager
def lock_for_reading(directory: Path) -> Iterator[None]:
    """Hold a shared lock on `directory`. Raise `NeedsPersonError` if a write was interrupted."""
    with lock_directory(directory, fcntl.LOCK_SH):
        if has_interrupted_write(directory):
            raise NeedsPersonError(
                f"{directory}: a write was interrupted, so the sets are incomplete. Run the "
                f"interrupted command again, or undo it with `vpatch revert --patches {directory}`."
            )
        yield


@contextmanager
def lock_for_writing(directory: Path) -> Iterator[bool]:
    """Hold an exclusive lock on `directory`. Yield whether an interrupted write was rolled back."""
    with lock_path(directory):
        was_interrupted = has_interrupted_write(directory)
        if directory.is_dir():
            recover_interrupted_write(directory, resolve_path=_resolve_set_path)
        yield was_interrupted


def undo_interrupted_write(patches: StrPath | None) -> bool:
    """Roll back an interrupted write to the sets in `patches`. Return whether there was one."""
    directory = get_sets_directory(patches)
    if not has_interrupted_write(directory):
        return False
    with lock_for_writing(directory) as was_interrupted:
        return was_interrupted


def write_sets(directory: Path, edits: Edits, expected_digests: Digests) -> bool:
    """Write all of `edits` or none, and only if the files still have `expected_digests`.

    Return whether any file changed. The caller holds `lock_for_writing`.
    """
    absolute_directory = directory.absolute()
    existing_ancestor = next(filter(Path.exists, (absolute_directory, *absolute_directory.parents)))
    try:
        if edits:
            directory.mkdir(parents=True, exist_ok=True)
        # The caller could not lock the directory itself if it did not exist yet.
        with lock_directory(directory):
            return commit_edits(
                directory, edits, expected=expected_digests, resolve_path=_resolve_set_path
            )
    finally:
        remove_empty_directories(absolute_directory, existing_ancestor)


def _resolve_set_path(directory: Path, path: str) -> Path:
    """Return the file at `path` in `directory`. Only a set's own directory may be a link."""
    set_name, _, path_in_set = path.partition("/")
    if path_in_set and (directory / set_name).is_symlink():
        return join_within_root(directory / set_name, path_in_set)
    return join_within_root(directory, path)
