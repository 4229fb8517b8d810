"""Parse and serialize `RECORD`, the list by which a distribution is verified and uninstalled."""

import base64
import csv
import hashlib
import io
from typing import IO, NamedTuple

from patcher.fs.paths import describe_exceeded_path_limit


class RecordEntry(NamedTuple):
    """The hash and size of one file. Both are empty for bytecode and for `RECORD` itself."""

    hash: str = ""
    size: str = ""

    @classmethod
    def from_content(cls, content: bytes) -> RecordEntry:
        return cls(compute_record_hash(io.BytesIO(content)), str(len(content)))


type Record = dict[str, RecordEntry]
"""The entries of a `RECORD` file, by path."""


def compute_record_hash(content: IO[bytes], algorithm: str = "sha256") -> str:
    """Return the hash of `content` as `algorithm=digest`, in unpadded URL-safe base64."""
    digest = hashlib.file_digest(content, algorithm)  # type: ignore[call-overload]
    return f"{algorithm}={base64.urlsafe_b64encode(digest.digest()).decode().rstrip('=')}"


def parse_record(content: bytes) -> Record:
    """Return the entries in `content`. Raise `csv.Error` if it is malformed."""
    rows = csv.reader(io.StringIO(content.decode("utf-8-sig", "surrogateescape"), newline=""))
    record = {row[0]: RecordEntry(*row[1:3]) for row in rows if row}
    for path, entry in record.items():
        # After an unclosed quote, the following rows are parsed as part of one field.
        if any("\n" in field or "\r" in field for field in (path, *entry)):
            raise csv.Error("RECORD has an unterminated row")
        if exceeded_limit := describe_exceeded_path_limit(path.encode(errors="surrogateescape")):
            raise csv.Error(f"RECORD has {exceeded_limit}")
    return record


def serialize_record(record: Record, newline: str = "\n") -> bytes:
    buffer = io.StringIO()
    rows = ((path, *entry) for path, entry in record.items())
    csv.writer(buffer, lineterminator=newline).writerows(rows)
    return buffer.getvalue().encode(errors="surrogateescape")
