"""Write a copy of a wheel with another version and with some of its files changed."""

import filecmp
import os
import re
import stat
import struct
import zipfile
from pathlib import Path
from typing import BinaryIO

from packaging.version import Version

from patcher.fs.atomic import replace_atomically
from patcher.fs.locks import lock_path
from patcher.fs.record import Record, RecordEntry, serialize_record
from patcher.fs.views import PatchedFiles
from patcher.wheels.reader import ZIP_MODE_SHIFT, WheelFiles

_VERSIONED_DIRECTORY = re.compile(r"^(?P<name>[^/]+)-[^/-]+(?=\.(dist-info|data)/)")
_VERSION_FIELD = re.compile(rb"(?im)^Version:[ \t]*\S+")
_LOCAL_HEADER = struct.Struct("<26xHH")
"""The fixed part of a zip local header, which ends with the name and extra field lengths."""
_RECORD_FILES = ("RECORD", "RECORD.jws", "RECORD.p7s")
"""`RECORD` and its signatures, which the changes invalidate."""
_COPY_CHUNK_BYTES = 2**20


def write_wheel(
    source: WheelFiles, files: PatchedFiles, version: Version, output_directory: Path
) -> tuple[Path, bool]:
    """Write `source` with the edits of `files` and with `version` to `output_directory`.

    Return the new wheel's path, and whether it differs from the file that was there. The output is
    reproducible: it has no timestamps, and new files are stored uncompressed, because the output
    of zlib differs between builds.
    """
    name, _, tags = source.file.name.split("-", 2)
    wheel = output_directory / f"{name}-{version}-{tags}"
    source_record = source.verify_files()
    output_directory.mkdir(parents=True, exist_ok=True)
    with lock_path(wheel), replace_atomically(wheel) as temporary_file:
        with temporary_file.open("wb") as output:
            _write_archive(source, source_record, files, version, output)
        is_unchanged = wheel.is_file() and filecmp.cmp(temporary_file, wheel, shallow=False)
    return wheel, not is_unchanged


def _write_archive(
    source: WheelFiles,
    source_record: Record,
    files: PatchedFiles,
    version: Version,
    output: BinaryIO,
) -> None:
    def create_entry(path: str) -> zipfile.ZipInfo:
        name = source.entries[path].filename if path in source.entries else path
        entry = zipfile.ZipInfo(_VERSIONED_DIRECTORY.sub(rf"\g<name>-{version}", name))
        entry.external_attr = (stat.S_IFREG | files.get_mode(path)) << ZIP_MODE_SHIFT
        return entry

    dist_info = source.dist_info
    old_metadata = files.read(f"{dist_info}/METADATA") or b""
    metadata = _VERSION_FIELD.sub(f"Version: {version}".encode(), old_metadata, count=1)
    deletions = dict.fromkeys(f"{dist_info}/{name}" for name in _RECORD_FILES)
    edits = {**files.edits, f"{dist_info}/METADATA": metadata, **deletions}
    # The wheel specification recommends that the .dist-info directory comes last.
    paths = sorted(
        {*source.entries, *edits}, key=lambda path: (path.startswith(f"{dist_info}/"), path)
    )
    record = {}
    with source.file.open("rb") as source_stream, zipfile.ZipFile(output, "w") as archive:
        for path in paths:
            entry = create_entry(path)
            if path not in edits:
                _copy_compressed_entry(source_stream, source.entries[path], output, entry, archive)
                record[entry.filename] = source_record[path]
            elif (content := edits[path]) is not None:
                archive.writestr(entry, content)
                record[entry.filename] = RecordEntry.from_content(content)
        entry = create_entry(f"{dist_info}/RECORD")
        archive.writestr(entry, serialize_record({**record, entry.filename: RecordEntry()}))


def _copy_compressed_entry(
    source_stream: BinaryIO,
    source_entry: zipfile.ZipInfo,
    output: BinaryIO,
    new_entry: zipfile.ZipInfo,
    archive: zipfile.ZipFile,
) -> None:
    """Append `source_entry` as `new_entry` to `archive`, which writes to `output`.

    The compressed bytes are copied, because recompression would take most of the time. `zipfile`
    has no function for that.
    """
    size = source_entry.compress_size
    new_entry.compress_type, new_entry.CRC = source_entry.compress_type, source_entry.CRC
    new_entry.compress_size, new_entry.file_size = size, source_entry.file_size
    new_entry.header_offset = output.tell()
    output.write(new_entry.FileHeader())
    source_stream.seek(source_entry.header_offset)
    name_length, extra_length = _LOCAL_HEADER.unpack(source_stream.read(_LOCAL_HEADER.size))
    source_stream.seek(name_length + extra_length, os.SEEK_CUR)
    for offset in range(0, size, _COPY_CHUNK_BYTES):
        output.write(source_stream.read(min(_COPY_CHUNK_BYTES, size - offset)))
    archive.filelist.append(new_entry)
    archive.start_dir = output.tell()
