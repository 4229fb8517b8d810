"""Line-based differences between two versions of a file."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from io import BytesIO
from typing import NamedTuple

from patcher._util.operation_cache import cache_per_operation

_CACHE_SIZE = 4096
_MIN_ANCHORED_LENGTH = 500


class LineChange(NamedTuple):
    """The lines `old` are replaced with the lines `new`. Line numbers are zero-based."""

    old: range
    new: range


def count_common_affixes(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """Return the lengths of the common prefix and of the common suffix of what remains."""
    limit = min(len(old), len(new))
    prefix_length = next((i for i in range(limit) if old[i] != new[i]), limit)
    limit -= prefix_length
    suffix_length = next((i for i in range(limit) if old[-1 - i] != new[-1 - i]), limit)
    return prefix_length, suffix_length


def diff_lines[Line: (str, bytes)](old: list[Line], new: list[Line]) -> list[LineChange]:
    # SequenceMatcher is quadratic in the worst case, so it gets only the part that differs.
    start, suffix_length = count_common_affixes(old, new)
    matcher = SequenceMatcher(
        None, old[start : len(old) - suffix_length], new[start : len(new) - suffix_length]
    )
    return [
        LineChange(
            range(start + old_start, start + old_stop), range(start + new_start, start + new_stop)
        )
        for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes()
        if tag != "equal"
    ]


def diff_lines_anchored(old: list[str], new: list[str]) -> list[LineChange]:
    """Like `diff_lines`, but near linear for a long input with many changes.

    A long input is split first at lines that occur once on each side, as in a patience diff.
    """
    if min(len(old), len(new)) < _MIN_ANCHORED_LENGTH:
        return diff_lines(old, new)
    changes = []
    old_start = new_start = 0
    for old_stop, new_stop in [*_find_anchors(old, new), (len(old), len(new))]:
        if (old_start, new_start) != (old_stop, new_stop):
            changes += [
                LineChange(
                    range(old_start + change.old.start, old_start + change.old.stop),
                    range(new_start + change.new.start, new_start + change.new.stop),
                )
                for change in diff_lines(old[old_start:old_stop], new[new_start:new_stop])
            ]
        old_start, new_start = old_stop + 1, new_stop + 1
    return changes


def _find_anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Return the longest sequence of index pairs of unique equal lines that rises on both sides."""
    old_counts, new_counts = Counter(old), Counter(new)
    new_indexes = {line: index for index, line in enumerate(new) if new_counts[line] == 1}
    predecessors: dict[tuple[int, int], tuple[int, int] | None] = {}
    sequence_ends: list[tuple[int, int]] = []  # the best last pair for each length
    for old_index, line in enumerate(old):
        if old_counts[line] == 1 and line in new_indexes:
            pair = old_index, new_indexes[line]
            length = bisect_left(sequence_ends, pair[1], key=lambda end: end[1])
            predecessors[pair] = sequence_ends[length - 1] if length else None
            sequence_ends[length : length + 1] = [pair]
    anchors = []
    anchor = sequence_ends[-1] if sequence_ends else None
    while anchor:
        anchors.append(anchor)
        anchor = predecessors[anchor]
    return anchors[::-1]


@cache_per_operation(maxsize=_CACHE_SIZE)
def diff_contents(old: bytes | None, new: bytes | None) -> Sequence[LineChange]:
    """Return the changed lines. Cached, since a stack of sets repeats the same comparisons."""
    return diff_lines(split_byte_lines(old), split_byte_lines(new))


def map_line_number(line: int, changes: Iterable[LineChange]) -> int:
    """Return the one-based new line that corresponds to the one-based old `line`.

    A replaced line maps into its replacement, and a deleted line to the line that follows it.
    """
    old_index, offset = line - 1, 0
    for change in changes:
        if old_index in change.old:
            last_index = max(len(change.new) - 1, 0)
            return change.new.start + min(old_index - change.old.start, last_index) + 1
        if old_index >= change.old.stop:
            offset = change.new.stop - change.old.stop
    return line + offset


def count_changed_lines(old: bytes | None, new: bytes | None) -> tuple[int, int]:
    """Return the number of added lines and the number of removed lines."""
    changes = diff_contents(old, new)
    return sum(len(change.new) for change in changes), sum(len(change.old) for change in changes)


@cache_per_operation(maxsize=_CACHE_SIZE)
def merge_disjoint_edits(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Return `base` with the line edits of both sides, or None if any overlap or are adjacent."""
    lines = split_byte_lines(base)
    replacements = [
        (change.old, side_lines[change.new.start : change.new.stop])
        for side, side_lines in ((ours, split_byte_lines(ours)), (theirs, split_byte_lines(theirs)))
        for change in diff_contents(base, side)
    ]
    next_edit_start = len(lines) + 1
    for span, new_lines in sorted(replacements, key=lambda replacement: -replacement[0].start):
        if span.stop >= next_edit_start:
            return None
        lines[span.start : span.stop] = new_lines
        next_edit_start = span.start
    return b"".join(lines)


def split_byte_lines(content: bytes | None) -> list[bytes]:
    """Split `content` at LF only, keeping the line endings."""
    return BytesIO(content or b"").readlines()
