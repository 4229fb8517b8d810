"""Parse one hunk of a unified diff.

The line counts in its header are only a hint, because users edit patches and editors strip
trailing whitespace.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from patcher.patchfiles.file_diff import Hunk

_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@(.*)")
_BOUNDARY = re.compile(rb"@@|diff |Index: |Only in |Binary files |From [0-9a-f]{40}|commit \w{7}")
_TRAILING_PROSE = re.compile(rb"|-{2,}|- \w.*")
"""A blank line, a horizontal rule or a list item, each of which looks like a line of a hunk."""
_BODY_LINE_PREFIXES = b" +-\\\r\n"


class MalformedPatchError(Exception):
    """A syntax error in a patch file."""

    def __init__(self, line_index: int, message: str) -> None:
        super().__init__(message)
        self.line_number = line_index + 1


class _LineCounts(NamedTuple):
    old: int
    new: int


class ParsedHunk(NamedTuple):
    hunk: Hunk
    end: int
    """The index of the first line after the hunk."""
    has_correct_counts: bool


def is_file_header(lines: list[bytes], index: int) -> bool:
    """Return whether a file's `---` and `+++` lines start at `index`, as opposed to hunk text."""
    prefixes = [line[:4] for line in lines[index : index + 3]]
    return prefixes[:2] == [b"--- ", b"+++ "] and b"".join(prefixes[2:]).startswith(b"@@")


def parse_hunk(lines: list[bytes], start: int, is_crlf: bool) -> ParsedHunk:
    """Parse the hunk whose header is `lines[start]`. `is_crlf` is the patch's own line ending."""
    header = _HEADER.match(lines[start])
    if not header:
        raise MalformedPatchError(start, "invalid hunk header. Write it as `@@ -12,6 +12,7 @@`.")
    stated_counts = _LineCounts(int(header[2] or 1), int(header[3] or 1))
    end = start + 1
    while end < len(lines) and _is_body_line(lines, end):
        end += 1
    body = lines[start + 1 : end]
    is_signature_next = end < len(lines) and lines[end].rstrip() == b"--"
    if is_signature_next and _count_lines([*body, b"-"]) == stated_counts:
        # The counts show that this is the removal of a line `-`, not a mail signature.
        body, end = [*body, lines[end]], end + 1
    body = _strip_trailing_prose(body, stated_counts)
    has_correct_counts = _count_lines(body) == stated_counts
    if not has_correct_counts:
        _check_not_truncated(lines, end, body, stated_counts)

    hunk_lines: list[bytes] = []
    for line in body:
        if is_crlf or not line.endswith(b"\n"):
            line = line.removesuffix(b"\n").removesuffix(b"\r") + b"\n"
        if not line.startswith(b"\\"):
            hunk_lines.append(line if line[:1] in b" +-" else b" " + line)
        elif hunk_lines:  # "\ No newline at end of file"
            hunk_lines[-1] = hunk_lines[-1].removesuffix(b"\n")
    # The header gives the first old line, one-based, or else the line after which to insert.
    has_old_lines = any(line[:1] != b"+" for line in hunk_lines)
    first_line = max(int(header[1]) - 1, 0) if has_old_lines else int(header[1])
    hunk = Hunk(first_line, header[4].strip(), tuple(hunk_lines))
    return ParsedHunk(hunk, end, has_correct_counts)


def _strip_trailing_prose(body: list[bytes], stated_counts: _LineCounts) -> list[bytes]:
    """Return `body` without trailing prose if that makes the counts right, else without blanks."""
    length, (old_count, new_count) = len(body), _count_lines(body)
    while (
        length
        and (old_count, new_count) != stated_counts
        and _TRAILING_PROSE.fullmatch(body[length - 1].rstrip())
    ):
        length -= 1
        old_count -= 1
        if body[length][:1] != b"-":
            new_count -= 1
    if (old_count, new_count) == stated_counts:
        return body[:length]
    while body and not body[-1].strip():
        body = body[:-1]
    return body


def _is_body_line(lines: list[bytes], index: int) -> bool:
    return lines[index][:1] in _BODY_LINE_PREFIXES and not _is_boundary(lines, index)


def _is_boundary(lines: list[bytes], index: int) -> bool:
    """Return whether `lines[index]` starts another hunk, file, commit or a mail signature."""
    if lines[index].rstrip() == b"--":  # a signature, unless the patch continues below it
        next_line = b"".join(lines[index + 1 : index + 2])
        return next_line[:1] not in _BODY_LINE_PREFIXES and not _BOUNDARY.match(next_line)
    return bool(_BOUNDARY.match(lines[index])) or is_file_header(lines, index)


def _count_lines(body: list[bytes]) -> _LineCounts:
    prefixes = bytes(line[0] for line in body if line[:1] != b"\\")
    return _LineCounts(len(prefixes) - prefixes.count(b"+"), len(prefixes) - prefixes.count(b"-"))


def _check_not_truncated(
    lines: list[bytes], end: int, body: list[bytes], stated_counts: _LineCounts
) -> None:
    """Raise `MalformedPatchError` if the counts are wrong because part of the hunk is missing."""
    remainder = takewhile(lambda index: not _is_boundary(lines, index), range(end, len(lines)))
    if any(lines[index][:1] in b"+-" for index in remainder):
        raise MalformedPatchError(
            end,
            "a line inside a hunk starts with no space, + or -. Restore its first character.",
        )
    actual_counts = _count_lines(body)
    missing_old = stated_counts.old - actual_counts.old
    missing_new = stated_counts.new - actual_counts.new
    ends_in_change = not body or body[-1][:1] in b"+-"
    is_truncated = (missing_old > 0 and missing_new != missing_old) or (
        missing_new > 0 and not lines[-1].endswith(b"\n")
    )
    if end == len(lines) and (not body or (ends_in_change and is_truncated)):
        raise MalformedPatchError(
            end - 1,
            f"the patch ends inside a hunk that has {actual_counts.old} of {stated_counts.old} old "
            f"and {actual_counts.new} of {stated_counts.new} new lines. Get the complete file.",
        )
