"""A cached release, which is one uncompressed zip file.

The file is created by a single rename, CRCs cover its central directory and every member, and no
tree can share an inode with it.
"""

import json
import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from packaging.version import Version

from patcher.errors import BadInputError, EnvironmentFailedError, VpatchError
from patcher.fs.locks import lock_path
from patcher.fs.modes import DEFAULT_FILE_MODE
from patcher.fs.views import FileMember, Files
from patcher.releases.members import get_path_prefixes, get_zip_entry_mode
from patcher.releases.schema import ReleaseOrigin, decode_archive_comment, serialize_origin

ZIP_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
"""Which of these zipfile raises depends on which byte is corrupt."""
_READ_ATTEMPT_COUNT = 2


class Release(Files):
    """The files of one release of an upstream project, read from the cache `file`."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._archive = zipfile.ZipFile(file)
        comment = decode_archive_comment(self._archive.comment)
        origin = comment.origin
        if comment.checksum not in (None, compute_directory_checksum(origin, self._archive)):
            raise zipfile.BadZipFile(f"the central directory of {file} is corrupt")
        self.upstream = origin.upstream
        self.version = Version(origin.version)
        self.kind = origin.kind
        self.reference = origin.reference
        self.tags_hash = comment.tags_hash
        """For a git commit, the hash of the remote's tags from which its version was derived."""
        self.source_url: str | None = None
        """Where to download it again. It may contain credentials, so it is never stored."""
        self.refetch: Callable[[Release], Release] | None = None
        """Fetches a new copy if `file` turns out to be corrupt. `fetch.enable_refetch` sets it."""
        self._entries = {entry.filename: entry for entry in self._archive.infolist()}
        self._content_cache: dict[str, bytes] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the path of the cache file and the attributes that the file does not store."""
        state = {
            "version": self.version,
            "reference": self.reference,
            "source_url": self.source_url,
            "refetch": self.refetch,
        }
        return Release, (self.file,), state

    def relabel(self, version: Version, reference: str, source_url: str | None = None) -> Self:
        """Replace the version and the reference that were read from the cache, and return `self`.

        The cache stores identical files once, under the version and reference that came first.
        """
        self.version, self.reference, self.source_url = version, reference, source_url
        return self

    def read(self, path: str) -> bytes | None:
        entry = self._entries.get(path)
        if entry and path not in self._content_cache and not _is_symlink(entry):
            self._content_cache[path] = self._read_entry(entry)
        return self._content_cache.get(path)

    def list_paths(self) -> Collection[str]:
        return self._entries.keys()

    def check_writable(self, path: str) -> None:
        for prefix in get_path_prefixes(path):
            if prefix in self._entries and _is_symlink(self._entries[prefix]):
                raise BadInputError(f"{prefix} is a symlink in this release. Patch its target.")

    def get_mode(self, path: str) -> int:
        entry = self._entries.get(path)
        return stat.S_IMODE(get_zip_entry_mode(entry)) if entry else DEFAULT_FILE_MODE

    def iter_members(self) -> Iterator[FileMember]:
        """Yield every file and symlink, in archive order."""
        for path, entry in self._entries.items():
            yield FileMember(path, get_zip_entry_mode(entry), self._read_entry(entry))

    def iter_python_files(self) -> Iterator[tuple[str, bytes]]:
        """Yield the path and content of each Python file in `packages`, without caching it."""
        package_directories = tuple(map(self.get_package_directory, self.packages))
        for path, entry in self._entries.items():
            is_module = path.startswith(package_directories) and path.endswith(".py")
            if is_module and not _is_symlink(entry):
                yield path, self._content_cache.get(path) or self._read_entry(entry)

    def get_checksums(self) -> dict[str, int]:
        """Return the CRC-32 of each path."""
        return {path: entry.CRC for path, entry in self._entries.items()}

    def _read_entry(self, entry: zipfile.ZipInfo) -> bytes:
        for _ in range(_READ_ATTEMPT_COUNT):
            with suppress(*ZIP_READ_ERRORS):
                return self._archive.read(entry.filename)
            self._replace_corrupt_archive()
        raise EnvironmentFailedError(
            f"{self.file} cannot be read, even after it was fetched again. Check the disk."
        )

    def _replace_corrupt_archive(self) -> None:
        """Delete the cache file and switch to a new copy, which must have the same files.

        Every earlier read has passed its CRC check, so the operation can continue.
        """
        with lock_path(self.file), suppress(FileNotFoundError):
            stream = self._archive.fp
            # If the inodes differ, another process has already replaced the file.
            if stream and os.path.samestat(os.fstat(stream.fileno()), self.file.stat()):
                self.file.resolve().unlink()
        problem = f"The cached copy of {self.upstream} {self.version} was corrupt and is deleted."
        if self.refetch is None:
            raise EnvironmentFailedError(f"{problem} Run the command again.")
        try:
            replacement = self.refetch(self)
        except VpatchError as error:
            raise EnvironmentFailedError(f"{problem} It cannot be fetched again: {error}") from None
        if replacement.get_checksums() != self.get_checksums():
            raise EnvironmentFailedError(
                f"{problem} Its source now has different contents. "
                "Run the command again to use those."
            )
        self.file, self._archive = replacement.file, replacement._archive


def compute_directory_checksum(origin: ReleaseOrigin, archive: zipfile.ZipFile) -> int:
    """Return a CRC-32 of `origin` and of the names, modes and CRCs in `archive`.

    The zip format has no checksum for these, so one flipped bit could rename a file unnoticed.
    """
    rows = [f"{entry.filename} {entry.external_attr} {entry.CRC}\0" for entry in archive.infolist()]
    return zlib.crc32(json.dumps(serialize_origin(origin)).encode() + "".join(rows).encode())


def _is_symlink(entry: zipfile.ZipInfo) -> bool:
    return stat.S_ISLNK(get_zip_entry_mode(entry))
