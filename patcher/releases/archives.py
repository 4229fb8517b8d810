"""Read the source files of an sdist or a wheel."""

import csv
import gzip
import hashlib
import io
import lzma
import os
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from patcher.errors import BadInputError
from patcher.fs.record import Record, compute_record_hash, parse_record
from patcher.fs.views import FileMember
from patcher.releases.members import (
    SYMLINK_MODE,
    check_file_size,
    check_release_size,
    get_zip_entry_mode,
)

CORRUPT_ARCHIVE_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    csv.Error,
    EOFError,
    NotImplementedError,
    UnicodeError,
)

_COMPILED_LIBRARY_SUFFIX = re.compile(r"\.(so(\.\d+)*|dylib|pyd|dll)$")
_SUPPORTED_COMPRESSION_METHODS = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
_ZIP_ENCRYPTED_FLAG = 0x1
# SHAKE digests have no fixed length.
_SUPPORTED_HASH_ALGORITHMS = hashlib.algorithms_guaranteed - {"shake_128", "shake_256"}
_MAX_TAR_HEADER_SIZE = 2**16
_MAX_TAR_PADDING_SIZE = 2**24


def iter_archive_members(file: Path) -> Iterator[FileMember]:
    """Yield the source files of a wheel, or of an sdist in zip or tar format."""
    if file.suffix not in (".whl", ".zip"):
        yield from _strip_root_directory(_iter_tar_members(file))
        return
    with zipfile.ZipFile(file) as archive:
        if file.suffix == ".whl":
            yield from iter_wheel_members(archive)
        else:
            check_zip_directory(archive)
            yield from _strip_root_directory(_iter_zip_members(archive, archive.infolist()))


def list_wheel_source_entries(wheel: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Return, in file order, all entries but the compiled libraries (99% of a vLLM wheel)."""
    entries = (
        entry for entry in wheel.infolist() if not _COMPILED_LIBRARY_SUFFIX.search(entry.filename)
    )
    return sorted(entries, key=lambda entry: entry.header_offset)


def iter_wheel_members(wheel: zipfile.ZipFile) -> Iterator[FileMember]:
    """Yield the source files of `wheel`.

    Each is verified against RECORD, because the hash of a partly downloaded wheel is unknown.
    """
    check_zip_directory(wheel)
    record = parse_record(read_zip_entry(wheel, wheel.getinfo(f"{find_dist_info(wheel)}/RECORD")))
    for member in _iter_zip_members(wheel, list_wheel_source_entries(wheel)):
        verify_record_hash(record, member.path, io.BytesIO(member.content))
        yield member


def find_dist_info(wheel: zipfile.ZipFile) -> str:
    """Return the name of the dist-info directory of `wheel`."""
    records = [name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/RECORD", name)]
    if len(records) != 1:
        raise zipfile.BadZipFile(f"the wheel has {len(records) or 'no'} RECORD files")
    return records[0].removesuffix("/RECORD")


def verify_record_hash(record: Record, path: str, content: IO[bytes]) -> str:
    """Return the hash of `content` in RECORD's format, checking it if `record` has one."""
    expected_hash = record[path].hash.rstrip("=") if path in record else ""
    algorithm = expected_hash.partition("=")[0]
    if algorithm not in _SUPPORTED_HASH_ALGORITHMS:
        return compute_record_hash(content)
    if compute_record_hash(content, algorithm) != expected_hash:
        raise zipfile.BadZipFile(f"{path} does not match its hash in RECORD")
    return expected_hash


def check_zip_directory(archive: zipfile.ZipFile) -> None:
    """Validate the sizes, compression methods and offsets in the central directory of `archive`."""
    entries = archive.infolist()
    check_release_size(
        file_count=len(entries),
        total_size=sum(entry.file_size for entry in entries),
        compressed_size=archive.start_dir + 1,  # 0 would disable the check of the ratio
    )
    if any(
        entry.compress_type not in _SUPPORTED_COMPRESSION_METHODS
        or entry.flag_bits & _ZIP_ENCRYPTED_FLAG
        for entry in entries
    ):
        raise zipfile.BadZipFile("it is encrypted, or uses a compression method other than deflate")
    if any(not entry.filename or entry.header_offset < 0 for entry in entries):
        raise zipfile.BadZipFile("its central directory is corrupt")


def read_zip_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Return the content of `entry`, with memory use bounded by its declared size.

    An unbounded `read` makes zipfile inflate up to a gigabyte, whatever the declared size.
    """
    check_file_size(entry.filename, entry.file_size)
    with archive.open(entry) as stream:
        return stream.read(entry.file_size + 1)


def _iter_zip_members(
    archive: zipfile.ZipFile, entries: list[zipfile.ZipInfo]
) -> Iterator[FileMember]:
    for entry in entries:
        if not entry.is_dir():
            mode = _normalize_file_mode(get_zip_entry_mode(entry))
            yield FileMember(entry.filename, mode, read_zip_entry(archive, entry))


class _BoundedTarInfo(tarfile.TarInfo):
    """A tar entry that limits long names and pax headers, which tarfile reads into memory."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """Override tarfile's hook for subclasses."""
        is_file_content = self.type in tarfile.REGULAR_TYPES
        if self.size < 0 or (not is_file_content and self.size > _MAX_TAR_HEADER_SIZE):
            raise tarfile.TarError(
                f"it has a header over the limit of {_MAX_TAR_HEADER_SIZE >> 10} KiB"
            )
        try:
            return super()._proc_member(archive)  # type: ignore[misc, no-any-return]
        except RecursionError, ValueError, IndexError:
            raise tarfile.TarError("it has a corrupt header") from None


def _iter_tar_members(file: Path) -> Iterator[FileMember]:
    total_size, compressed_size = 0, file.stat().st_size
    with (
        file.open("rb") as compressed_stream,
        tarfile.open(fileobj=compressed_stream, tarinfo=_BoundedTarInfo) as archive,
    ):
        for file_count, entry in enumerate(archive, 1):
            # The ratio of the bytes read so far detects a decompression bomb early.
            check_release_size(
                file_count=file_count,
                total_size=total_size,
                compressed_size=compressed_stream.tell(),
            )
            content_entry = _resolve_hard_link(archive, entry) if entry.islnk() else entry
            total_size += content_entry.size
            check_file_size(entry.name, content_entry.size)
            check_release_size(
                file_count=file_count,
                total_size=max(total_size, archive.offset),
                compressed_size=compressed_size,
            )
            if entry.issym():
                yield _convert_symlink(entry)
            elif stream := archive.extractfile(content_entry):
                yield FileMember(entry.name, _normalize_file_mode(entry.mode), stream.read())
        _check_tar_trailer(archive)


def _check_tar_trailer(archive: tarfile.TarFile) -> None:
    """Check that only zero blocks follow the last entry, and read up to the stream's checksum.

    tarfile treats a corrupt header as the end of the archive, and stops before that checksum.
    """
    stream: IO[bytes] = archive.fileobj  # type: ignore[assignment]
    stream.seek(max(stream.tell(), archive.offset))
    has_trailing_data = bool(stream.read(_MAX_TAR_PADDING_SIZE).strip(b"\0"))
    if has_trailing_data or stream.tell() < archive.offset + tarfile.BLOCKSIZE:
        raise tarfile.TarError("it is truncated, or has a corrupt header")


def _resolve_hard_link(archive: tarfile.TarFile, link: tarfile.TarInfo) -> tarfile.TarInfo:
    """Return the earlier entry that `link` refers to.

    `TarFile.getmember` would decompress the rest of the archive, with no size limit.
    """
    earlier_entries: list[tarfile.TarInfo] = archive.members  # type: ignore[attr-defined]
    for entry in reversed(earlier_entries):
        if entry.name == link.linkname and entry.isreg():
            return entry
    raise _create_escaping_link_error(link)


def _convert_symlink(entry: tarfile.TarInfo) -> FileMember:
    """Return the member for a symlink, whose target must be inside the root directory."""
    parent = posixpath.dirname(entry.name.removeprefix("./").partition("/")[2])
    target = posixpath.normpath(posixpath.join(parent, entry.linkname))
    if not entry.linkname or target.partition("/")[0] in ("", ".."):
        raise _create_escaping_link_error(entry)
    return FileMember(entry.name, SYMLINK_MODE, os.fsencode(entry.linkname))


def _create_escaping_link_error(link: tarfile.TarInfo) -> BadInputError:
    return BadInputError(
        f"The archive contains a link that points outside its tree: {link.name!r:.200} to "
        f"{link.linkname!r:.200}. Do not use it."
    )


def _strip_root_directory(members: Iterator[FileMember]) -> Iterator[FileMember]:
    """Yield `members` relative to the archive's single root directory, omitting `.git`."""
    root = None
    for member in members:
        first_component, _, path = member.path.removeprefix("./").partition("/")
        if first_component == "__MACOSX" or first_component.startswith("._"):  # macOS metadata
            continue
        root = root or first_component
        if first_component != root or not path:
            raise tarfile.TarError(f"{member.path} is not in the archive's single root directory")
        if ".git" not in path.split("/"):
            yield member._replace(path=path)


def _normalize_file_mode(mode: int) -> int:
    """Return the mode of a regular file, keeping only whether `mode` is executable."""
    return stat.S_IFREG | (0o755 if mode & stat.S_IXUSR else 0o644)
