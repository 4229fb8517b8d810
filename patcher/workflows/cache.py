"""`vpatch cache`: measure and clear the cache.

The cache directory may contain other files, so only a path that has the name and the content of
one of vpatch's entries is counted or deleted.
"""

import fcntl
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypedDict

from patcher.errors import BadInputError, suggest_close_match
from patcher.fs.cache import SHORT_HASH_LENGTH, get_cache_root, release_usage_lock
from patcher.fs.locks import lock_directory
from patcher.fs.paths import remove_empty_directories

_HASH_PATTERN = f"[0-9a-f]{{{SHORT_HASH_LENGTH}}}"
_TEMPORARY_NAME_PATTERN = r"\.[^/]+\.vpatch-(new|old)"
"""Matches what an interrupted write or deletion leaves behind."""
_SIGNATURE_SEARCH_SIZE = 2**16


def _has_signature(file: Path, *, pattern: bytes, at_end: bool = False) -> bool:
    """Return whether `file` is a regular file with a match of `pattern` near its start or end."""
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as stream:
        if at_end:
            stream.seek(max(file.stat().st_size - _SIGNATURE_SEARCH_SIZE, 0))
        return bool(re.search(pattern, stream.read(_SIGNATURE_SEARCH_SIZE)))


def _is_empty_file(file: Path) -> bool:
    return file.is_file() and not file.stat().st_size


def _is_resolution_entry(file: Path) -> bool:
    """Return whether `file` is a symlink to a resolved release, or a list of versions."""
    return file.is_symlink() or _has_signature(file, pattern=rb'\A\{"versions": ')


@dataclass(frozen=True, kw_only=True)
class _CacheKind:
    """How to recognize the entries in one subdirectory of the cache."""

    summary: str
    path_pattern: str
    """Matches an entry's path relative to that subdirectory."""
    has_expected_content: Callable[[Path], bool] = os.path.lexists
    is_regenerable: bool = True
    """Whether a deleted entry is fetched or built again on demand."""

    @property
    def entry_depth(self) -> int:
        """The number of directories between the subdirectory and an entry."""
        return self.path_pattern.replace("[^/]", "").count("/")


_CACHE_KINDS = frozendict(
    {
        "releases": _CacheKind(
            summary="source files of releases",
            path_pattern=r"[^/]+/[^/]+\.zip",
            has_expected_content=partial(
                _has_signature,
                pattern=rb'\{"upstream": "[^"]+", "version": "[^"]+", "kind": "',
                at_end=True,
            ),
        ),
        "resolved": _CacheKind(
            summary="last resolution of `latest` and branches, for offline use",
            path_pattern=rf"{_HASH_PATTERN}(\.json)?",
            has_expected_content=_is_resolution_entry,
        ),
        "wheels": _CacheKind(
            summary="complete wheels, for `build`",
            path_pattern=f"[^/]+/[^/]+/{_HASH_PATTERN}",
            has_expected_content=Path.is_dir,
        ),
        "builds": _CacheKind(
            summary="source builds and their logs",
            path_pattern=r"[^/]+\.vpatch(\.log)?",
        ),
        "environments": _CacheKind(
            summary="virtual environments for checks",
            path_pattern=f"[^/]+-{_HASH_PATTERN}/{_HASH_PATTERN}",
            has_expected_content=Path.is_dir,
        ),
        "results": _CacheKind(
            summary="results of matrix cells",
            path_pattern=r"[0-9a-f]{64}\.json|tmp\w{8}\.partial",
            has_expected_content=partial(
                _has_signature, pattern=rb'\A\{"set": "[^"]+", "upstream": '
            ),
        ),
        "torch-npu": _CacheKind(
            summary="API declarations of torch-npu wheels",
            path_pattern=r"\d[^/]*\.json",
            has_expected_content=partial(_has_signature, pattern=b'"has_weak_references": '),
        ),
        "locks": _CacheKind(
            summary="lock files",
            path_pattern=_HASH_PATTERN,
            has_expected_content=_is_empty_file,
        ),
        "trees": _CacheKind(
            summary="locations of rebases and edits in progress",
            path_pattern=f"{_HASH_PATTERN}/{_HASH_PATTERN}",
            has_expected_content=Path.is_symlink,
            is_regenerable=False,
        ),
        "installations": _CacheKind(
            summary="records of patched installations",
            path_pattern=f"{_HASH_PATTERN}/[a-z0-9-]+",
            has_expected_content=_is_empty_file,
            is_regenerable=False,
        ),
    }
)


class CacheUsageJson(TypedDict):
    """An item of `kinds` in the output of `vpatch cache --json`. The keys are released."""

    name: str
    summary: str
    entries: int
    size: int
    cleared: bool
    in_use: bool


@dataclass(frozen=True, kw_only=True)
class CacheUsage:
    """The disk usage of one kind of entry, as it was before any clearing."""

    name: str
    summary: str
    entry_count: int
    size: int
    """In bytes."""
    is_cleared: bool = False
    is_in_use: bool = False
    """Whether clearing was requested but skipped, because another process uses this kind."""

    def to_json(self) -> CacheUsageJson:
        return {
            "name": self.name,
            "summary": self.summary,
            "entries": self.entry_count,
            "size": self.size,
            "cleared": self.is_cleared,
            "in_use": self.is_in_use,
        }


def measure_or_clear_cache(kinds: Sequence[str] = (), clear: bool = False) -> list[CacheUsage]:
    """Return the usage of each of `kinds`, or of all kinds. With `clear`, delete their entries.

    A kind that cannot be regenerated is cleared only if `kinds` names it.
    """
    for name in kinds:
        if name not in _CACHE_KINDS:
            hint = suggest_close_match(name, _CACHE_KINDS)
            hint = hint or f" Choose from {', '.join(_CACHE_KINDS)}."
            raise BadInputError(f"Unknown cache kind '{name}'.{hint}")
    usages = []
    for name in dict.fromkeys(kinds or _CACHE_KINDS):
        should_clear = clear and (name in kinds or _CACHE_KINDS[name].is_regenerable)
        usages.append(_clear_kind(name) if should_clear else _measure_kind(name))
    return usages


def _measure_kind(name: str) -> CacheUsage:
    entries = list(_iter_entries(name))
    return CacheUsage(
        name=name,
        summary=_CACHE_KINDS[name].summary,
        entry_count=len(entries),
        size=sum(map(_measure_entry, entries)),
    )


def _clear_kind(name: str) -> CacheUsage:
    directory = get_cache_root() / name
    release_usage_lock(name)
    if not directory.is_dir():  # nothing could be locked, so nothing may be deleted
        summary = _CACHE_KINDS[name].summary
        return CacheUsage(name=name, summary=summary, entry_count=0, size=0, is_cleared=True)
    try:
        with lock_directory(directory, fcntl.LOCK_EX | fcntl.LOCK_NB):
            usage = _measure_kind(name)
            for entry in list(_iter_entries(name)):
                _delete_entry(entry, directory)
            return replace(usage, is_cleared=True)
    except BlockingIOError:
        return replace(_measure_kind(name), is_in_use=True)


def _iter_entries(name: str, prefix: str = "") -> Iterator[Path]:
    """Yield the entries of the kind `name` below its subdirectory `prefix`."""
    kind = _CACHE_KINDS[name]
    for path in sorted((get_cache_root() / name / prefix).glob("*")):
        relative_path = prefix + path.name
        # The path may have been deleted since it was listed, or belong to another user.
        with suppress(FileNotFoundError, PermissionError):
            if re.fullmatch(_TEMPORARY_NAME_PATTERN, path.name) or (
                re.fullmatch(kind.path_pattern, relative_path) and kind.has_expected_content(path)
            ):
                yield path
            elif _is_real_directory(path) and relative_path.count("/") < kind.entry_depth:
                yield from _iter_entries(name, f"{relative_path}/")


def _measure_entry(entry: Path) -> int:
    """Return the total size in bytes of the files and symlinks at or below `entry`."""
    if not _is_real_directory(entry):
        return _get_file_size(str(entry))
    return sum(
        _get_file_size(f"{directory}/{name}")
        for directory, directory_names, filenames in os.walk(entry)
        for name in (*directory_names, *filenames)  # the former include symlinks to directories
    )


def _get_file_size(path: str) -> int:
    """Return the size of a file or symlink, or 0 if `path` is a directory or no longer exists."""
    try:
        file_stat = os.lstat(path)
    except FileNotFoundError:
        return 0
    return 0 if stat.S_ISDIR(file_stat.st_mode) else file_stat.st_size


def _delete_entry(entry: Path, kind_directory: Path) -> None:
    if _is_real_directory(entry):
        # Rename it first, so that a partly deleted environment is never taken for a complete one.
        shutil.rmtree(entry.rename(kind_directory / f".{os.urandom(8).hex()}.vpatch-old"))
    else:
        entry.unlink()
    remove_empty_directories(entry.parent, kind_directory)


def _is_real_directory(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
