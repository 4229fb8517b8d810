"""Detect and format conflict markers, in the diff3 style of git."""

import re
from typing import NamedTuple

from patcher._util.line_diff import count_common_affixes, split_byte_lines

DEFAULT_MARKER_SIZE = 7

_LABELED_MARKER = re.compile(rb"^(<{7,}|>{7,}|\|{7,}) ", re.MULTILINE)
_SEPARATOR_MARKER = b"=" * DEFAULT_MARKER_SIZE


class ConflictLabels(NamedTuple):
    """The text after each version's conflict marker, and the length of the markers."""

    ours: str
    """The version that receives the result."""
    base: str
    theirs: str
    """The version whose difference from the base is merged."""
    marker_size: int = DEFAULT_MARKER_SIZE


class FormattedConflict(NamedTuple):
    lines: list[str]
    marker_index: int
    """The index of the opening marker in `lines`."""


def has_conflict_markers(content: bytes) -> bool:
    """Return whether a line of `content` starts with a labeled conflict marker."""
    return bool(_LABELED_MARKER.search(content))


def has_new_conflict_markers(old: bytes | None, new: bytes | None) -> bool:
    """Return whether `new` has any marker line that `old` lacks, even that of a partial conflict.

    A file such as documentation may have had lines that look like markers all along.
    """
    new_lines = set(split_byte_lines(new)) - set(split_byte_lines(old))
    return any(
        has_conflict_markers(line) or line.rstrip() == _SEPARATOR_MARKER for line in new_lines
    )


def find_opening_markers(content: bytes, labels: ConflictLabels) -> list[int]:
    """Return the one-based number of each line of `content` that opens a conflict."""
    marker = b"<" * labels.marker_size + b" "
    lines = enumerate(split_byte_lines(content), start=1)
    return [line_number for line_number, line in lines if line.startswith(marker)]


def format_conflict(
    *, base: list[str], ours: list[str], theirs: list[str], labels: ConflictLabels
) -> FormattedConflict:
    """Return the lines of a conflict. Those that both sides start or end with stay outside it."""
    prefix_length, suffix_length = count_common_affixes(ours, theirs) if ours != theirs else (0, 0)
    prefix, suffix = ours[:prefix_length], ours[len(ours) - suffix_length :]
    base = base[count_common_affixes(base, prefix)[0] :]
    base = base[: len(base) - count_common_affixes(base[::-1], suffix[::-1])[0]]
    size = labels.marker_size
    lines = [
        *prefix,
        f"{'<' * size} {labels.ours}\n",
        *ours[prefix_length : len(ours) - suffix_length],
        f"{'|' * size} {labels.base}\n",
        *base,
        f"{'=' * size}\n",
        *theirs[prefix_length : len(theirs) - suffix_length],
        f"{'>' * size} {labels.theirs}\n",
        *suffix,
    ]
    return FormattedConflict(lines, prefix_length)
