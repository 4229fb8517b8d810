"""Track which set wrote which part of a file, while later edits shift those parts.

Positions have one unit within a map: character offsets for rules, line indexes for diffs.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class RangeEdit(NamedTuple):
    """The replacement of the positions from `start` up to `end` with `length` new ones."""

    start: int
    end: int
    length: int

    @property
    def length_delta(self) -> int:
        return self.length - (self.end - self.start)


class OwnedSpan(NamedTuple):
    """Text that the set `owner` inserted, or text of upstream's that it modified."""

    owner: str
    start: int
    end: int
    is_insertion: bool

    def overlaps(self, start: int, end: int) -> bool:
        """Return whether the span overlaps the positions from `start` up to `end`."""
        return self.start < end and start < self.end


@dataclass(frozen=True)
class OwnershipMap:
    """The owned spans of one file, in the order in which they were written."""

    spans: tuple[OwnedSpan, ...] = ()

    def add_spans(self, *spans: OwnedSpan) -> OwnershipMap:
        """Return a copy that also has `spans`."""
        return OwnershipMap((*self.spans, *spans))

    def exclude_owners(self, owners: Container[str]) -> OwnershipMap:
        """Return a copy without the spans of `owners`."""
        return OwnershipMap(tuple(span for span in self.spans if span.owner not in owners))

    def find_overlapping(self, start: int, end: int) -> list[OwnedSpan]:
        """Return the spans that overlap the positions from `start` up to `end`."""
        return [span for span in self.spans if span.overlaps(start, end)]

    def apply_edits(self, *edits: RangeEdit, shift_empty_spans: bool = False) -> OwnershipMap:
        """Return the map of the file after `edits`. A span grows to cover an edit that it overlaps.

        `edits` are disjoint, in ascending order, and in positions of the unedited file.
        `shift_empty_spans` puts an empty span after text inserted at its position, not before it.
        """
        return OwnershipMap(
            tuple(_shift_span(span, edits, shift_empty_spans) for span in self.spans)
        )


def _shift_span(span: OwnedSpan, edits: Sequence[RangeEdit], shift_if_empty: bool) -> OwnedSpan:
    owner, old_start, old_end, is_insertion = span
    start, end, offset = old_start, old_end, 0
    for edit_start, edit_end, length in edits:
        precedes_span = edit_end <= old_start
        if edit_start >= old_end and not (precedes_span and shift_if_empty):
            break
        shifted_edit_start = edit_start + offset
        offset += length - (edit_end - edit_start)
        start = old_start + offset if precedes_span else min(start, shifted_edit_start)
        end = max(old_end, edit_end) + offset
    return OwnedSpan(owner, start, end, is_insertion)
