"""Locate the cache, which has one subdirectory for each kind of entry, such as `releases`."""

import fcntl
import hashlib
import os
import weakref
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from patcher.fs.flock import acquire_flock

SHORT_HASH_LENGTH = 16

_usage_locks_by_kind: dict[str, _UsageLock] = {}


class _UsageLock:
    """A shared lock that keeps `vpatch cache --clear` off `directory` while this object lives."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        directory.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(directory, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        acquire_flock(descriptor, fcntl.LOCK_SH)


def get_cache_root() -> Path:
    """Return `VPATCH_CACHE`, or else vpatch's directory in the user's cache."""
    return Path(os.environ.get("VPATCH_CACHE") or user_cache_path("vpatch")).expanduser().absolute()


def get_cache_directory(kind: str, *parts: str) -> Path:
    """Return the directory for entries of `kind`, joined with `parts`.

    This takes a usage lock, so no other process clears that kind until this one exits.
    """
    directory = get_cache_root() / kind
    usage_lock = _usage_locks_by_kind.get(kind)
    if usage_lock is None or usage_lock.directory != directory:
        with suppress(OSError):  # a read-only cache is still usable
            _usage_locks_by_kind[kind] = _UsageLock(directory)
    return directory.joinpath(*parts)


def release_usage_lock(kind: str) -> None:
    """Release the lock that `get_cache_directory` took for `kind`, if any."""
    _usage_locks_by_kind.pop(kind, None)


def compute_short_hash(text: str) -> str:
    """Return a truncated SHA-256 digest of `text`, for use as a file name."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:SHORT_HASH_LENGTH]
