"""Apply a file's hunks to content that may differ from the content that they were made on."""

import hashlib
import re
from bisect import bisect_left, insort
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import takewhile

from patcher._util.line_diff import split_byte_lines
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import patchfiles as codes
from patcher.patchfiles.file_diff import FileDiff, Hunk
from patcher.patchfiles.fuzzy_match import (
    HunkMatch,
    build_line_index,
    find_fuzzy_match,
    strip_line_ends,
)

_DEFINITION = re.compile(rb"\s*(class|def|async def) ")
_MIN_DISTANCE_RATIO = 4
"""How many times farther from the expected line the second exact match must be than the first."""


@dataclass
class HunkApplication:
    """The result of applying one file's hunks."""

    before: bytes
    """The content, with the old text of the hunks wherever they matched only fuzzily."""
    after: bytes
    is_exact: bool = True
    """Whether every hunk matched with all of its context."""
    offsets: list[int] = field(default_factory=list)
    """For each exact match, its distance from the line in the hunk's header."""
    review_reasons: list[Diagnostic] = field(default_factory=list)
    rejected_hunks: list[Hunk] = field(default_factory=list)


def matches_blob_hash(content: bytes, hash_prefix: str) -> bool:
    """Return whether git's object hash of `content` starts with `hash_prefix`."""
    blob = b"blob %d\0%b" % (len(content), content)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest().startswith(hash_prefix)


def apply_hunks(file_diff: FileDiff, content: bytes) -> HunkApplication:
    """Apply the hunks of `file_diff` to `content`, and report those that do not match exactly."""
    hashes = file_diff.blob_hashes
    locator = _HunkLocator(content, matches_blob_hash(content, hashes[0]) if hashes else None)
    result = HunkApplication(content, content)
    matches: list[HunkMatch] = []
    for hunk in file_diff.hunks:
        expected_start = hunk.start + (result.offsets[-1] if result.offsets else 0)
        match: HunkMatch | None
        if exact_match := locator.find_exact_match(hunk, expected_start, matches):
            start, match = exact_match
            result.offsets.append(start - hunk.start)
        else:
            result.is_exact = False
            match = locator.find_inexact_match(hunk, matches)
        if match is None:
            result.rejected_hunks.append(hunk)
            continue
        insort(matches, match, key=_get_bounds)
        if match.review_reason:
            result.review_reasons.append(match.review_reason.locate(line=match.lines.start + 1))

    before, after = list(locator.lines), list(locator.lines)
    for match in reversed(matches):
        span = slice(match.lines.start, match.lines.stop)
        before[span], after[span] = match.before, match.after
    result.before, result.after = _join_lines(before), _join_lines(after)
    return result


class _HunkLocator:
    """Finds the positions of hunks in one file. Line numbers are zero-based."""

    def __init__(self, content: bytes, is_original: bool | None) -> None:
        """`is_original` is whether the patch was made on `content`, or None if it has no hash."""
        self.lines = split_byte_lines(content)
        self._is_original = is_original
        self._stripped_lines = strip_line_ends(self.lines)
        self._line_index = build_line_index(self._stripped_lines)
        self._definitions = sorted(
            (line.lstrip(), line_number)
            for line_number, line in enumerate(self._stripped_lines)
            if _DEFINITION.match(line)
        )

    def find_exact_match(
        self, hunk: Hunk, expected_start: int, previous_matches: list[HunkMatch]
    ) -> tuple[int, HunkMatch] | None:
        """Return the line at which all of the old text of `hunk` occurs, and the match there."""
        if hunk.old_lines:
            starts = self._find_occurrences(hunk.old_lines)
        else:
            starts = [min(hunk.start, len(self.lines))]
        growth = len(hunk.new_lines) - len(hunk.old_lines)
        if growth > 0 and not self._is_original:
            # A hunk that adds lines at its edge still matches after it has been applied.
            applied_starts = self._find_applied_starts(hunk)
            starts = [
                start
                for start in starts
                if not any(0 <= start - applied <= growth for applied in applied_starts)
            ]
        starts = [
            start
            for start in starts
            if not _overlaps_any(self._build_match(hunk, start), previous_matches)
        ]
        if not starts:
            return None
        start, review_reason = self._select_start(hunk, starts, expected_start)
        review_reason = review_reason or self._check_context(hunk, start)
        return start, self._build_match(hunk, start)._replace(review_reason=review_reason)

    def find_inexact_match(self, hunk: Hunk, previous_matches: list[HunkMatch]) -> HunkMatch | None:
        """Return the position at which `hunk` is already applied, or else its best fuzzy match."""
        applied_starts = self._find_applied_starts(hunk)
        hunk = self._convert_line_endings(hunk)
        match: HunkMatch | None
        if len(applied_starts) == 1:
            span = range(applied_starts[0], applied_starts[0] + len(hunk.new_lines))
            match = HunkMatch(span, hunk.old_lines, self.lines[span.start : span.stop])
        else:
            match = find_fuzzy_match(hunk, self.lines, self._stripped_lines, self._line_index)
        if match is None or _overlaps_any(match, previous_matches):
            return None
        if self._is_outside_heading(hunk, match.lines.start):
            return match._replace(review_reason=_report_outside_heading(hunk))
        return match

    def _find_applied_starts(self, hunk: Hunk) -> list[int]:
        """Return the lines at which the file already has the new text of `hunk`.

        A removal at the edge of a hunk counts as applied only at the same edge of the file.
        """
        if not hunk.has_context:
            return []
        return [
            start
            for start in self._find_occurrences(hunk.new_lines)
            if not (hunk.lines[0][:1] == b"-" and start > 0)
            and not (hunk.lines[-1][:1] == b"-" and start + len(hunk.new_lines) < len(self.lines))
            and not self._is_outside_heading(hunk, start)
        ]

    def _check_context(self, hunk: Hunk, start: int) -> Diagnostic | None:
        """Return a review reason if the context of `hunk` is too little to confirm `start`."""
        is_at_stated_line = start == hunk.start and self._is_original is None and hunk.old_lines
        if self._is_original or is_at_stated_line or not self.lines:
            return None
        if not hunk.has_context:
            return codes.NO_CONTEXT.create(hunk_line=hunk.start + 1)
        following_lines = self._stripped_lines[start + len(hunk.old_lines) :]
        next_nonblank_line = next(filter(None, following_lines), b"")
        is_block_continued = any(following_lines[:1]) or next_nonblank_line[:1].isspace()
        if hunk.lines[-1][:1] == b"+" and is_block_continued:
            return codes.NOT_AT_END_OF_FILE.create(hunk_line=hunk.start + 1)
        return None

    def _find_occurrences(self, lines: list[bytes]) -> list[int]:
        """Return each line at which `lines` start, ignoring trailing whitespace."""
        expected = strip_line_ends(lines)
        occurrences = [self._line_index.get(line, []) for line in expected]
        rarest_index = min(range(len(expected)), key=lambda index: len(occurrences[index]))
        starts = (line_number - rarest_index for line_number in occurrences[rarest_index])
        return [
            start
            for start in starts
            if start >= 0 and self._stripped_lines[start : start + len(expected)] == expected
        ]

    def _select_start(
        self, hunk: Hunk, starts: list[int], expected_start: int
    ) -> tuple[int, Diagnostic | None]:
        """Return the best of `starts`, and a review reason if the choice is uncertain."""
        if self._is_original and hunk.start in starts:
            return hunk.start, None
        plausible_starts = [start for start in starts if not self._is_outside_heading(hunk, start)]
        nearest = min(plausible_starts or starts, key=lambda start: abs(start - expected_start))
        if not plausible_starts and nearest != hunk.start:
            return nearest, _report_outside_heading(hunk)
        distances = sorted(abs(start - expected_start) for start in plausible_starts)
        if len(distances) > 1 and distances[0] * _MIN_DISTANCE_RATIO > distances[1]:
            return nearest, codes.AMBIGUOUS_POSITION.create(
                hunk_line=hunk.start + 1, match_count=len(plausible_starts)
            )
        return nearest, None

    def _is_outside_heading(self, hunk: Hunk, start: int) -> bool:
        """Return whether the definition named after `@@` exists, but does not enclose `start`."""
        if not _DEFINITION.match(hunk.heading):
            return False
        header_prefix = re.split(rb"(?<=[(:])", hunk.heading)[0]
        first = bisect_left(self._definitions, (header_prefix,))
        last = bisect_left(self._definitions, (header_prefix + b"\xff",))
        header_lines = sorted(line_number for _, line_number in self._definitions[first:last])
        if not header_lines:
            return False
        headers_above = [number for number in header_lines if number < start + len(hunk.old_lines)]
        indent = _measure_indent(self._stripped_lines[(headers_above or header_lines)[-1]])

        def ends_definition(lines: Iterable[bytes]) -> bool:
            return any(
                _DEFINITION.match(line) and _measure_indent(line) <= indent for line in lines
            )

        # If the leading context starts the next definition, the heading names the previous one.
        leading_context = takewhile(lambda line: line[:1] == b" ", hunk.lines)
        if ends_definition(line[1:] for line in leading_context):
            return False
        if not headers_above:
            return True
        return ends_definition(self._stripped_lines[headers_above[-1] + 1 : start])

    def _build_match(self, hunk: Hunk, start: int) -> HunkMatch:
        """Return the match of `hunk` at `start`, from its first changed line to its last.

        Outer context is excluded because two hunks may share it. Inner context keeps the file's
        own bytes.
        """
        if self.lines[start : start + len(hunk.old_lines)] != hunk.old_lines:
            hunk = self._convert_line_endings(hunk)
        changed = [index for index, line in enumerate(hunk.lines) if line[:1] != b" "] or [0, -1]
        first_line = line_number = start + changed[0]
        after = []
        for line in hunk.lines[changed[0] : changed[-1] + 1]:
            if line[:1] == b"+":
                after.append(line[1:])
                continue
            if line[:1] != b"-":
                after.append(self.lines[line_number])
            line_number += 1
        return HunkMatch(range(first_line, line_number), self.lines[first_line:line_number], after)

    def _convert_line_endings(self, hunk: Hunk) -> Hunk:
        """Return `hunk` with the line ending of the file's first line."""
        line_ending = b"\r\n" if self.lines and self.lines[0].endswith(b"\r\n") else b"\n"
        lines = tuple(re.sub(rb"\r?\n", line_ending, line) for line in hunk.lines)
        return Hunk(hunk.start, hunk.heading, lines)


def _report_outside_heading(hunk: Hunk) -> Diagnostic:
    heading = hunk.heading.decode(errors="replace")
    return codes.OUTSIDE_HEADING.create(hunk_line=hunk.start + 1, heading=heading)


def _measure_indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def _get_bounds(match: HunkMatch) -> tuple[int, int]:
    return match.lines.start, match.lines.stop


def _overlaps_any(match: HunkMatch, sorted_matches: list[HunkMatch]) -> bool:
    """Return whether `match` overlaps or equals one of `sorted_matches`, which are disjoint."""
    index = bisect_left(sorted_matches, _get_bounds(match), key=_get_bounds)
    return any(
        (match.lines.start < other.lines.stop and other.lines.start < match.lines.stop)
        or _get_bounds(match) == _get_bounds(other)
        for other in sorted_matches[max(index - 1, 0) : index + 1]
    )


def _join_lines(lines: list[bytes]) -> bytes:
    """Join `lines`, terminating a former last line that now has lines below it."""
    terminated = [line if line.endswith(b"\n") else line + b"\n" for line in lines[:-1]]
    return b"".join(terminated + lines[-1:])
