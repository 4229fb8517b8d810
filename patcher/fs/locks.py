"""Inter-process locks on files and directories."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import get_ident
from typing import NamedTuple

lazy from filelock import FileLock

from patcher.fs.cache import compute_short_hash, get_cache_directory
from patcher.fs.flock import acquire_flock


class _HeldLock(NamedTuple):
    process_id: int
    thread_id: int
    device: int
    inode: int


_held_exclusive_locks: set[_HeldLock] = set()


@contextmanager
def lock_path(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on `path`, which need not exist.

    The lock file is in the cache, so nothing is left next to `path`.
    """
    lock_file = get_cache_directory("locks", compute_short_hash(str(path.resolve())))
    with FileLock(lock_file, is_singleton=True), lock_directory(path):
        yield


@contextmanager
def lock_directory(directory: Path, operation: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold an `flock` of type `operation` on `directory` itself, if it exists.

    Unlike a lock file in the cache, this excludes other users and containers, which have their own
    caches. It is reentrant for a thread that holds the exclusive lock.
    """
    while directory.is_dir():
        try:
            descriptor = os.open(directory, os.O_RDONLY)
        except FileNotFoundError:
            break
        try:
            opened_stat = os.fstat(descriptor)
            held_lock = _HeldLock(os.getpid(), get_ident(), opened_stat.st_dev, opened_stat.st_ino)
            if held_lock in _held_exclusive_locks and not operation & fcntl.LOCK_NB:
                break
            acquire_flock(descriptor, operation)
            # The previous holder may have replaced the directory. In that case, lock the new one.
            if directory.is_dir() and os.path.samestat(opened_stat, directory.stat()):
                if operation & fcntl.LOCK_EX:
                    _held_exclusive_locks.add(held_lock)
                try:
                    yield
                finally:
                    _held_exclusive_locks.discard(held_lock)
                return
        finally:
            os.close(descriptor)
    yield
