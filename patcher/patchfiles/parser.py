"""Parse a patch file into one diff per file, skipping the prose between them.

git's own parser is unsuitable: it rejects most patches that an editor or a mail client altered.
"""

import codecs
import os
import re
import stat
from dataclasses import dataclass, field, replace
from pathlib import Path

from patcher._util.line_diff import split_byte_lines
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import patchfiles as codes
from patcher.errors import BadInputError
from patcher.fs.paths import describe_exceeded_path_limit
from patcher.patchfiles.file_diff import FileDiff
from patcher.patchfiles.file_names import parse_git_header_names, parse_unified_names, unquote_path
from patcher.patchfiles.hunk_parser import MalformedPatchError, is_file_header, parse_hunk

MAX_PATCH_SIZE = 64 * 2**20
_MAX_HEADER_LINE_LENGTH = 4 * 2**10
_MAX_QUOTED_LENGTH = 60

_EXTENDED_HEADER = re.compile(
    rb"((?:old|new|deleted file|new file) mode(?= [0-7]{6}\s*$)|(?:rename|copy) (?:from|to)"
    rb"|index(?= [0-9a-f]+\.\.[0-9a-f]+)|(?:dis)?similarity index) (.*)"
)
_EPOCH_TIMESTAMP = re.compile(rb"\s(1970-01-01|1969-12-31|Thu Jan +1 .* 1970|Wed Dec 31 .* 1969)")
_BINARY_NOTICE = re.compile(rb"Binary files (.+) and (.+) differ")
_UNSUPPORTED_FORMATS = frozendict(
    {
        rb"(?m)^\x1b\[[0-9;]*m": "it contains terminal colours. Create it with --no-color.",
        rb"(?m)^(\*{15}|\d+(,\d+)?[acd]\d+(,\d+)?)\r?$": (
            "it is not a unified diff. Create it with `diff -u`."
        ),
        rb"(?m)^[ \t>]+@@ -\d": "its lines are indented or quoted. Remove that prefix.",
        rb"(?i)\A\s*<(!doctype|html)": "it is a web page. Download the raw file.",
        rb"\A(\x1f\x8b|PK\x03\x04|\xfd7zXZ|BZh)": "it is compressed. Decompress it first.",
    }
)


@dataclass
class ParsedPatch:
    file_diffs: list[FileDiff] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)


def read_patch_file(file: Path) -> bytes:
    """Return the content of `file` without a byte-order mark, converted from UTF-16 if necessary.

    PowerShell's `>` writes UTF-16.
    """
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_PATCH_SIZE + 1)
        if len(content) > MAX_PATCH_SIZE:
            raise BadInputError(
                f"{file}: the patch is over the limit of {MAX_PATCH_SIZE >> 20} MiB. Split it."
            )
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return content.decode("utf-16").encode()
    except FileNotFoundError, IsADirectoryError, NotADirectoryError:
        raise BadInputError(f"{file}: no such file. Pass the path of a patch file.") from None
    except UnicodeError:
        raise BadInputError(f"{file}: invalid UTF-16. Save the patch as UTF-8.") from None
    content = content.removeprefix(codecs.BOM_UTF8)
    return content if b"\n" in content else content.replace(b"\r", b"\n")


def parse_patch(content: bytes, source_name: str) -> ParsedPatch:
    """Parse `content`. Raise `BadInputError`, prefixed with `source_name`, if it is malformed."""
    lines, patch, index = split_byte_lines(content), ParsedPatch(), 0
    try:
        while index < len(lines):
            # Patches that were concatenated with `cat` each have their own byte-order mark.
            line = lines[index] = lines[index].removeprefix(codecs.BOM_UTF8)
            if line.startswith(b"diff --git ") or is_file_header(lines, index):
                file_diff, diagnostics, index = _parse_file_diff(lines, index)
                patch.file_diffs.append(file_diff)
                patch.diagnostics += diagnostics
                continue
            if re.match(rb"@@+ -\d", line):
                raise MalformedPatchError(
                    index, "this hunk belongs to no file. Add its --- and +++ lines above it."
                )
            binary_notice = _BINARY_NOTICE.match(line[:_MAX_HEADER_LINE_LENGTH])
            if binary_notice and b"__pycache__" not in line:
                names = parse_unified_names(*binary_notice.groups())
                patch.file_diffs.append(FileDiff(*names, binary=b""))
            elif line.startswith(b"Only in ") and b"__pycache__" not in line:
                text = line.strip().decode(errors="replace")
                patch.diagnostics.append(codes.ONE_SIDED_FILE.create(text=text))
            index += 1
    except MalformedPatchError as error:
        raise BadInputError(f"{source_name}:{error.line_number}: {error}") from None
    return patch


def explain_empty_patch(content: bytes) -> str:
    """Return the likely reason why `content` has no file diff, and what to do about it."""
    for pattern, explanation in _UNSUPPORTED_FORMATS.items():
        if re.search(pattern, content):
            return explanation
    return "it changes no file. Create a patch with `git diff` or `diff -ruN`."


def _parse_file_diff(lines: list[bytes], start: int) -> tuple[FileDiff, list[Diagnostic], int]:
    """Return the file diff at `lines[start]`, its diagnostics, and the index of the next line."""
    is_git_format = lines[start].startswith(b"diff --git ")
    headers, index = _parse_extended_headers(lines, start + 1) if is_git_format else ({}, start)
    has_file_header = is_file_header(lines, index)
    header_end = index + 2 if has_file_header else index
    if max(map(len, lines[start:header_end])) > _MAX_HEADER_LINE_LENGTH:
        limit = f"{_MAX_HEADER_LINE_LENGTH >> 10} KiB"
        raise MalformedPatchError(start, f"a header line is over the limit of {limit}. Shorten it.")

    names = parse_git_header_names(lines[start]) if is_git_format else None
    hunks, diagnostics, binary = [], [], None
    next_line = b"".join(lines[index : index + 1])
    if has_file_header:
        names = parse_unified_names(lines[index][4:], lines[index + 1][4:])
        index = header_end
        while index < len(lines) and lines[index].startswith(b"@@"):
            is_crlf = lines[start].endswith(b"\r\n")
            hunk, index, has_correct_counts = parse_hunk(lines, index, is_crlf)
            hunks.append(hunk)
            if not has_correct_counts:
                path = names[1] or names[0]
                diagnostics.append(
                    codes.WRONG_LINE_COUNTS.create(file=path, hunk_line=hunk.start + 1)
                )
    elif next_line.startswith(b"GIT binary patch"):
        binary, index = _parse_binary_data(lines, index + 1)
    elif next_line.startswith(b"Binary files "):
        binary, index = b"", index + 1
    elif headers.keys() <= {"index"}:
        message = "no hunk follows this header"
        if next_line:
            text = next_line[:_MAX_QUOTED_LENGTH].decode(errors="replace").rstrip()
            message += f"; line {index + 1} is {text!r}"
        raise MalformedPatchError(start, f"{message}. Correct the patch, or get the complete file.")

    for operation in ("rename", "copy"):
        source, destination = headers.get(f"{operation} from"), headers.get(f"{operation} to")
        if source is not None and destination is not None:
            names = unquote_path(source), unquote_path(destination)
    if not names or not any(names):
        raise MalformedPatchError(start, "this header names no file. Add the file's path.")
    for name in filter(None, names):
        if violation := describe_exceeded_path_limit(os.fsencode(name)):
            raise MalformedPatchError(start, f"this header names {violation}. Shorten the path.")
    file_diff = _apply_extended_headers(FileDiff(*names, tuple(hunks), binary=binary), headers)
    # `diff -N` marks a missing file only by an epoch timestamp, which a real file can have too.
    if len(hunks) == 1 and not is_git_format:
        if _EPOCH_TIMESTAMP.search(lines[start]) and not hunks[0].old_lines:
            file_diff = replace(file_diff, old_path=None)
        elif _EPOCH_TIMESTAMP.search(lines[start + 1]) and not hunks[0].new_lines:
            file_diff = replace(file_diff, new_path=None)
    return file_diff, diagnostics, index


def _parse_extended_headers(lines: list[bytes], index: int) -> tuple[dict[str, bytes], int]:
    """Return git's extended headers at `lines[index]`, and the index of the next line."""
    headers = {}
    while index < len(lines) and (match := _EXTENDED_HEADER.match(lines[index].rstrip(b"\r\n"))):
        headers[match[1].decode()] = match[2]
        index += 1
    return headers, index


def _apply_extended_headers(file_diff: FileDiff, headers: dict[str, bytes]) -> FileDiff:
    old_mode = headers.get("old mode") or headers.get("deleted file mode")
    new_mode = headers.get("new mode") or headers.get("new file mode")
    index_header = re.match(rb"(\w+)\.\.(\w+)(?: ([0-7]+))?", headers.get("index", b""))
    blob_hashes = None
    if index_header:
        old_hash, new_hash, unchanged_mode = index_header.groups()
        blob_hashes = old_hash.decode(), new_hash.decode()
        if unchanged_mode and not stat.S_ISREG(int(unchanged_mode[:6], 8)):
            old_mode = new_mode = unchanged_mode[:6]
    return replace(
        file_diff,
        old_path=None if "new file mode" in headers else file_diff.old_path,
        new_path=None if "deleted file mode" in headers else file_diff.new_path,
        old_mode=int(old_mode, 8) if old_mode else None,
        new_mode=int(new_mode, 8) if new_mode else None,
        blob_hashes=blob_hashes,
        is_copy="copy from" in headers,
    )


def _parse_binary_data(lines: list[bytes], index: int) -> tuple[bytes, int]:
    """Return the blocks of a `GIT binary patch`, and the index of the next line."""
    data_lines = []
    while index < len(lines) and lines[index].startswith((b"literal ", b"delta ")):
        while index < len(lines) and lines[index].strip():
            data_lines.append(lines[index].strip() + b"\n")
            index += 1
        data_lines.append(b"\n")
        index += 1
    return b"".join(data_lines), index
