"""Read a wheel on disk, addressing its files by the paths at which they are installed."""

import re
import stat
import zipfile
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from patcher.errors import BadInputError
from patcher.fs.modes import DEFAULT_FILE_MODE, is_executable, with_executable_bit
from patcher.fs.paths import is_safe_relative_path
from patcher.fs.record import Record, RecordEntry, parse_record
from patcher.fs.views import Files
from patcher.releases.archives import (
    CORRUPT_ARCHIVE_ERRORS,
    check_zip_directory,
    find_dist_info,
    read_zip_entry,
    verify_record_hash,
)

ZIP_MODE_SHIFT = 16
"""The offset of the Unix mode in a zip entry's `external_attr`."""
_SITE_PACKAGES_PREFIX = re.compile(r"^[^/]+\.data/(purelib|platlib)/")
"""Matches the archive directories whose contents are installed into site-packages."""
_HASH_THREAD_COUNT = 4


class WheelFiles(Files):
    """The files of the wheel `file`, which is open as `archive`. Use `open_wheel` to create one."""

    def __init__(self, file: Path, archive: zipfile.ZipFile) -> None:
        self.file = file
        self._archive = archive
        self._content_cache: dict[str, bytes] = {}
        self.upstream, self.version, _, _ = parse_wheel_filename(file.name)
        self.dist_info = find_dist_info(archive)
        check_zip_directory(archive)
        file_entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        self.entries = {
            _SITE_PACKAGES_PREFIX.sub("", entry.filename): entry for entry in file_entries
        }
        if len(self.entries) != len(file_entries):
            raise zipfile.BadZipFile("two of its files are installed at the same path")
        for path in self.entries:
            if not is_safe_relative_path(path):
                raise zipfile.BadZipFile(f"the path {path!r} is outside the tree")
        metadata = BytesHeaderParser().parsebytes(self.read(f"{self.dist_info}/METADATA") or b"")
        if Version(str(metadata["Version"])) != self.version:
            raise zipfile.BadZipFile(
                f"its metadata has the version {metadata['Version']}, not {self.version}"
            )

    def read(self, path: str) -> bytes | None:
        if path in self.entries and path not in self._content_cache:
            self._content_cache[path] = read_zip_entry(self._archive, self.entries[path])
        return self._content_cache.get(path)

    def list_paths(self) -> Collection[str]:
        return self.entries.keys()

    def get_mode(self, path: str) -> int:
        if path not in self.entries:
            return DEFAULT_FILE_MODE
        mode = stat.S_IMODE(self.entries[path].external_attr >> ZIP_MODE_SHIFT)
        return with_executable_bit(DEFAULT_FILE_MODE, is_executable(mode))

    def verify_files(self) -> Record:
        """Check every file against `RECORD`, and return its hash and size by installed path."""
        declared_record = parse_record(self.read(f"{self.dist_info}/RECORD") or b"")

        def verify_batch(paths: list[str]) -> Record:
            record = {}
            with zipfile.ZipFile(self.file) as archive:
                for path in paths:
                    entry = self.entries[path]
                    with archive.open(entry) as stream:
                        file_hash = verify_record_hash(declared_record, entry.filename, stream)
                    record[path] = RecordEntry(file_hash, str(entry.file_size))
            return record

        # Threads run in parallel here, because zlib and hashlib release the GIL. Distributing the
        # files round-robin by size balances the batches.
        paths = sorted(self.entries, key=lambda path: -self.entries[path].file_size)
        batches = (paths[index::_HASH_THREAD_COUNT] for index in range(_HASH_THREAD_COUNT))
        with ThreadPoolExecutor(_HASH_THREAD_COUNT) as pool:
            records = pool.map(verify_batch, batches)
            return {path: entry for record in records for path, entry in record.items()}


@contextmanager
def open_wheel(file: Path) -> Iterator[WheelFiles]:
    """Yield the files of the wheel `file`. Raise `BadInputError` if it is found to be corrupt."""
    if not file.is_file():
        raise BadInputError(f"There is no file {file}. Pass a wheel as --wheel.")
    try:
        with zipfile.ZipFile(file) as archive:
            yield WheelFiles(file, archive)
    except (*CORRUPT_ARCHIVE_ERRORS, InvalidWheelFilename, InvalidVersion) as error:
        raise BadInputError(
            f"{file} is not a valid wheel: {error}. Delete it, and download it again under its "
            "original file name."
        ) from None
