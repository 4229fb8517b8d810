"""Write files with `fsync`, so that they survive a power failure."""

import errno
import os
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from patcher.errors import NeedsPersonError, join_truncated
from patcher.fs.atomic import replace_atomically
from patcher.fs.paths import list_parent_directories

# Some network file systems do not implement `fsync`.
_FSYNC_UNSUPPORTED_ERRNOS = (errno.EINVAL, errno.ENOTSUP)


def replace_file(file: Path, content: bytes, expected: bytes | None = None) -> None:
    """Replace one file atomically and durably, outside any transaction.

    If `expected` is given, raise `NeedsPersonError` unless `file` still has that content.
    """
    file = file.resolve()
    with replace_atomically(file) as temporary_file:
        write_synced_file(temporary_file, content, permissions_from=file)
        if expected is not None and file.read_bytes() != expected:
            raise create_concurrent_change_error(file.parent, [file.name])
    sync_path(file.parent)


def write_synced_file(file: Path, content: bytes, permissions_from: Path) -> None:
    """Write and flush a new file, with the mode and owner of `permissions_from` if that exists."""
    with file.open("wb") as output:
        output.write(content)
        output.flush()
        os.fsync(output.fileno())
    if permissions_from.is_file():
        shutil.copymode(permissions_from, file)
        # When root patches a user's checkout, the user must still own the file.
        with suppress(PermissionError):
            status = permissions_from.stat()
            os.chown(file, status.st_uid, status.st_gid)


def sync_files(root: Path, paths: Collection[str]) -> None:
    """Flush `paths`, their ancestors, and the entry of `root`, which may have just been renamed."""
    for path in paths:
        sync_path(root / path)
    sync_directories(root, paths)
    sync_path(root.parent)


def sync_directories(root: Path, paths: Iterable[str]) -> None:
    """Flush `root` and each directory below it that is an ancestor of one of `paths`."""
    for directory in ("", *list_parent_directories(paths)):
        if (root / directory).is_dir():
            sync_path(root / directory)


def sync_path(path: Path) -> None:
    """Flush a file's contents, or a directory's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _FSYNC_UNSUPPORTED_ERRNOS:
            raise
    finally:
        os.close(descriptor)


def create_concurrent_change_error(root: Path, paths: Iterable[str]) -> NeedsPersonError:
    return NeedsPersonError(
        f"{root}: {join_truncated(paths)} changed while vpatch was running. That change is kept, "
        "and nothing was written. Run the command again."
    )
