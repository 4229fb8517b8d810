"""A merged Python file: its text, the result of each edit in it, and its rendering with markers."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from patcher._util.line_diff import diff_lines
from patcher.diagnostics import Diagnostic
from patcher.merge.conflict_markers import ConflictLabels, format_conflict
from patcher.statuses import Status, get_worst_status
from patcher.syntax.source import SourceEncoding, split_lines


@dataclass(eq=False, kw_only=True)
class MergedHunk:
    """The lines of a merged file that hold one edit, or at which an unapplied edit belongs."""

    change_path: str
    """The import path of the changed file that the edit is from."""
    line_indexes: range
    """Zero-based, in the text without conflict markers."""
    status: Status = Status.APPLIED
    diagnostics: list[Diagnostic] = field(default_factory=list)
    is_applied: bool = True
    """Whether the lines include the edit. An applied edit can still fail verification."""
    base_text: str = ""
    alternative_text: str = ""
    """The version that is not in the file: ours if the edit is applied, and otherwise theirs."""
    base_symbol: str = ""
    """The definition of the base that the edit is in."""

    def escalate_status(self, status: Status) -> None:
        """Set the status to `status` if that is more severe."""
        self.status = get_worst_status([self.status, status])

    def add_diagnostics(self, *diagnostics: Diagnostic) -> None:
        """Add `diagnostics`. A blocking one escalates the status."""
        for diagnostic in diagnostics:
            self.diagnostics.append(diagnostic)
            if diagnostic.status.is_blocking:
                self.escalate_status(diagnostic.status)


class RenderedFile(NamedTuple):
    content: bytes
    hunks: list[MergedHunk]
    """Copies of the file's hunks, in which each diagnostic has its line in `content`."""


class _MarkedRange(NamedTuple):
    """The lines that the conflict markers of `hunk` surround."""

    line_indexes: range
    hunk: MergedHunk


@dataclass
class MergedFile:
    text: str
    """Without conflict markers: where an edit is not applied, it has our version."""
    encoding: SourceEncoding
    hunks: list[MergedHunk]

    @property
    def content(self) -> bytes:
        """The encoded `text`."""
        return encode_with_escapes(self.text, self.encoding)

    def find_hunk_at(self, line_index: int) -> MergedHunk | None:
        """Return the smallest hunk at the zero-based `line_index`, unless it is upstreamed."""
        hunks = (
            hunk
            for hunk in self.hunks
            if line_index in hunk.line_indexes and hunk.status is not Status.UPSTREAMED
        )
        return min(hunks, key=lambda hunk: len(hunk.line_indexes), default=None)

    def mark_unchanged(self) -> None:
        """Update the statuses of a file whose merged text equals ours.

        A clean edit is then upstreamed. One that needs a review is not in the file, so it becomes a
        conflict.
        """
        for hunk in self.hunks:
            hunk.status = Status.CONFLICT if hunk.status.is_blocking else Status.UPSTREAMED
            hunk.diagnostics = [
                diagnostic.with_status(Status.CONFLICT)
                if diagnostic.status.is_blocking
                else diagnostic
                for diagnostic in hunk.diagnostics
            ]

    def replace_text(self, text: str) -> None:
        """Replace `text`, and shift each hunk so that it stays on its lines."""
        changes = diff_lines(split_lines(self.text), split_lines(text))

        def shift_index(index: int) -> int:
            earlier_changes = (change for change in changes if change.old.start < index)
            return index + sum(len(change.new) - len(change.old) for change in earlier_changes)

        for hunk in self.hunks:
            start, stop = hunk.line_indexes.start, hunk.line_indexes.stop
            hunk.line_indexes = range(shift_index(start), shift_index(stop))
        self.text = text

    def render(self, marked_statuses: Collection[Status], labels: ConflictLabels) -> RenderedFile:
        """Return the file with conflict markers around each hunk with one of `marked_statuses`."""
        marked_ranges = _select_marked_ranges(
            hunk for hunk in self.hunks if hunk.status in marked_statuses
        )
        marked_text = _MarkedText(self.text, marked_ranges, labels)
        hunks = [
            replace(hunk, diagnostics=marked_text.locate_diagnostics(hunk)) for hunk in self.hunks
        ]
        text = marked_text.text if marked_ranges else self.text
        return RenderedFile(encode_with_escapes(text, self.encoding), hunks)


def add_conflict_markers(
    text: str, conflicts: Iterable[tuple[range, str]], labels: ConflictLabels
) -> str:
    """Return `text` with conflict markers around each of `conflicts`.

    A conflict is a zero-based range of lines, which become theirs, and the text that those lines
    replaced, which becomes both ours and the base.
    """
    hunks = [
        MergedHunk(
            change_path="",
            line_indexes=line_indexes,
            status=Status.CONFLICT,
            base_text=replaced_text,
            alternative_text=replaced_text,
        )
        for line_indexes, replaced_text in conflicts
    ]
    return _MarkedText(text, _select_marked_ranges(hunks), labels).text if hunks else text


def encode_with_escapes(text: str, encoding: SourceEncoding) -> bytes:
    """Encode `text`, with a backslash escape for each character that `encoding` lacks.

    Such a character is a conflict, but the file still has to be written to show it.
    """
    return encoding.encode(text.encode(encoding.name, "backslashreplace").decode(encoding.name))


class _MarkedText:
    """A text with conflict markers inserted, and the new position of each of its lines."""

    def __init__(
        self, text: str, marked_ranges: list[_MarkedRange], labels: ConflictLabels
    ) -> None:
        self._input_lines = split_lines(text if text.endswith("\n") else text + "\n")
        self._output_lines: list[str] = []
        self._output_indexes: list[int] = []
        """For each input line so far, its index in the output, or that of its opening marker."""
        self._marker_indexes: dict[MergedHunk, int] = {}
        for marked_range in marked_ranges:
            self._copy_lines_until(marked_range.line_indexes.start)
            self._append_conflict(marked_range, labels)
        self._copy_lines_until(len(self._input_lines))

    @property
    def text(self) -> str:
        return "".join(self._output_lines)

    def locate_diagnostics(self, hunk: MergedHunk) -> list[Diagnostic]:
        """Return the diagnostics of `hunk`, each with its line in `text`."""
        return [
            diagnostic.locate(line=self._get_output_index(hunk, diagnostic.line) + 1)
            for diagnostic in hunk.diagnostics
        ]

    def _get_output_index(self, hunk: MergedHunk, input_line_number: int | None) -> int:
        """Map `input_line_number`, or else use the marker or the first nonblank line of `hunk`."""
        line_count = len(self._input_lines)
        if input_line_number is not None:
            index = input_line_number - 1
        elif hunk in self._marker_indexes:
            return self._marker_indexes[hunk]
        else:
            indexes = (
                i for i in hunk.line_indexes if i < line_count and self._input_lines[i].strip()
            )
            index = next(indexes, hunk.line_indexes.start)
        return self._output_indexes[min(index, line_count - 1)]

    def _copy_lines_until(self, stop: int) -> None:
        for line in self._input_lines[len(self._output_indexes) : stop]:
            self._output_indexes.append(len(self._output_lines))
            self._output_lines.append(line)

    def _append_conflict(self, marked_range: _MarkedRange, labels: ConflictLabels) -> None:
        line_indexes, hunk = marked_range
        lines = self._input_lines[line_indexes.start : line_indexes.stop]
        alternative_lines = split_lines(hunk.alternative_text)
        ours, theirs = (alternative_lines, lines) if hunk.is_applied else (lines, alternative_lines)
        base = split_lines(hunk.base_text)
        conflict = format_conflict(base=base, ours=ours, theirs=theirs, labels=labels)
        marker_index = self._marker_indexes[hunk] = len(self._output_lines) + conflict.marker_index
        self._output_indexes += [marker_index for _ in lines]
        self._output_lines += conflict.lines


def _select_marked_ranges(hunks: Iterable[MergedHunk]) -> list[_MarkedRange]:
    """Return disjoint ranges for the markers of `hunks`, in line order.

    Where hunks overlap, an unapplied one has priority, because its text is nowhere else in the
    file. If two unapplied ones overlap, the second gets an empty range after the first.
    """
    selected: list[_MarkedRange] = []
    for hunk in sorted(hunks, key=lambda hunk: (hunk.is_applied, hunk.status is Status.REVIEW)):
        start, stop = hunk.line_indexes.start, hunk.line_indexes.stop
        overlap_stops = [
            other.stop for other, _ in selected if start < other.stop and other.start < stop
        ]
        if not overlap_stops:
            selected.append(_MarkedRange(hunk.line_indexes, hunk))
        elif not hunk.is_applied:
            selected.append(_MarkedRange(range(max(overlap_stops), max(overlap_stops)), hunk))
    return sorted(
        selected, key=lambda marked: (marked.line_indexes.start, marked.line_indexes.stop)
    )
