"""Locate a hunk whose context differs from the file, as when a pull request meets a release."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import patchfiles as codes
from patcher.patchfiles.file_diff import Hunk

type LineIndex = defaultdict[bytes, list[int]]
"""Maps the text of a line to the zero-based line numbers at which it occurs."""

_IMPORT_OR_BLANK = re.compile(rb"(import \w|from [\w.]+ import [^(]*$|\s*$)")


@dataclass(frozen=True)
class _Thresholds:
    min_similarity: float = 0.3
    """Below this, the hunk is rejected."""
    min_unreviewed_similarity: float = 0.5
    min_similarity_margin: float = 0.25
    """How far the best position must lead every other one to be unambiguous."""
    max_candidates: int = 8
    window_padding: int = 12
    """The number of lines searched above and below a candidate position."""
    vote_scale: int = 100
    """Keeps a vote from rounding to zero when it is divided by a line's frequency."""


_THRESHOLDS = _Thresholds()


class HunkMatch(NamedTuple):
    """The lines of the file that a hunk replaces."""

    lines: range
    before: list[bytes]
    """Their text in the file that the patch was made on."""
    after: list[bytes]
    review_reason: Diagnostic | None = None


class _Candidate(NamedTuple):
    similarity: float
    """The fraction of the hunk's old text, in characters, that is present at this position."""
    line_mapping: dict[int, int]
    """Maps the index of an old line of the hunk to the number of the equal line in the file."""


class _Edit(NamedTuple):
    """A contiguous run of removed and added lines in a hunk."""

    removed: range
    """Indices into the hunk's old lines."""
    added: list[bytes]


def strip_line_ends(lines: list[bytes]) -> list[bytes]:
    """Return `lines` without trailing whitespace, which editors strip and matching ignores."""
    return [line.rstrip() for line in lines]


def build_line_index(stripped_lines: list[bytes]) -> LineIndex:
    line_index = defaultdict(list)
    for line_number, line in enumerate(stripped_lines):
        line_index[line].append(line_number)
    return line_index


def find_fuzzy_match(
    hunk: Hunk, lines: list[bytes], stripped_lines: list[bytes], line_index: LineIndex
) -> HunkMatch | None:
    """Return the position in `lines` that is most similar to `hunk`, or None if none is."""
    old_lines, edits = strip_line_ends(hunk.old_lines), _split_edits(hunk)
    candidates = _find_candidates(old_lines, stripped_lines, line_index)
    if not edits or not candidates or candidates[0].similarity < _THRESHOLDS.min_similarity:
        return None
    review_reason = _find_review_reason(hunk, old_lines, candidates)
    line_mapping = candidates[0].line_mapping

    spans = [_locate_edit(edit, old_lines, line_mapping) for edit in edits]
    located_spans = [span for span in spans if span is not None]
    if len(located_spans) == len(edits):
        extent = range(located_spans[0].start, located_spans[-1].stop)
        before = lines[extent.start : extent.stop]
        after = list(before)
        for span, edit in zip(located_spans[::-1], edits[::-1], strict=True):
            after[span.start - extent.start : span.stop - extent.start] = edit.added
        return HunkMatch(extent, before, after, review_reason)

    changed_lines = [line[1:] for line in hunk.lines if line[:1] != b" "]
    if not review_reason and not all(map(_IMPORT_OR_BLANK.match, changed_lines)):
        review_reason = codes.ADJACENT_CONTEXT_DIFFERS.create(hunk_line=hunk.start + 1)
    # Drop the context outside the matched lines, since it carries no information about this file.
    leading_count = min(min(line_mapping), edits[0].removed.start)
    trailing_count = len(old_lines) - max(max(line_mapping) + 1, edits[-1].removed.stop)
    extent = range(min(line_mapping.values()), max(line_mapping.values()) + 1)
    before, after = (
        side[leading_count : len(side) - trailing_count]
        for side in (hunk.old_lines, hunk.new_lines)
    )
    return HunkMatch(extent, before, after, review_reason)


def _find_review_reason(
    hunk: Hunk, old_lines: list[bytes], candidates: list[_Candidate]
) -> Diagnostic | None:
    """Return why the first of `candidates` is uncertain, or None if it is clearly the best."""
    best, *others = candidates
    best_lines = _get_nonblank_matches(best, old_lines)
    competitors = [
        candidate
        for candidate in others
        if candidate.similarity > best.similarity - _THRESHOLDS.min_similarity_margin
        and best_lines.isdisjoint(_get_nonblank_matches(candidate, old_lines))
    ]
    hunk_line = hunk.start + 1
    if competitors:
        # Neighbouring candidates often resolve to the same lines.
        positions = {min(candidate.line_mapping.values()) for candidate in competitors}
        return codes.AMBIGUOUS_POSITION.create(hunk_line=hunk_line, match_count=len(positions) + 1)
    if best.similarity < _THRESHOLDS.min_unreviewed_similarity:
        percent = int(best.similarity * 100)
        return codes.WEAK_CONTEXT_MATCH.create(hunk_line=hunk_line, percent=percent)
    return None


def _split_edits(hunk: Hunk) -> list[_Edit]:
    edits, old_index = [], 0
    for is_context, group in groupby(hunk.lines, key=lambda line: line[:1] == b" "):
        lines = list(group)
        added = [line[1:] for line in lines if line[:1] == b"+"]
        start, old_index = old_index, old_index + len(lines) - len(added)
        if not is_context:
            edits.append(_Edit(range(start, old_index), added))
    return edits


def _find_candidates(
    old_lines: list[bytes], file_lines: list[bytes], line_index: LineIndex
) -> list[_Candidate]:
    """Return the likely positions of `old_lines` in `file_lines`, most similar first.

    Each old line votes for the start positions that it implies. Long and rare lines weigh more.
    """
    votes: Counter[int] = Counter()
    for index, line in enumerate(old_lines):
        occurrences = line_index[line] if line else []
        for line_number in occurrences:
            weight = _THRESHOLDS.vote_scale * len(line.strip()) // len(occurrences)
            votes[line_number - index] += weight

    candidates = []
    total_length = sum(len(line.strip()) for line in old_lines)
    for start, _ in votes.most_common(_THRESHOLDS.max_candidates):
        window_start = max(start - _THRESHOLDS.window_padding, 0)
        window_stop = max(start + len(old_lines) + _THRESHOLDS.window_padding, 0)
        matcher = SequenceMatcher(
            None, old_lines, file_lines[window_start:window_stop], autojunk=False
        )
        line_mapping = {
            old_start + offset: window_start + window_index + offset
            for old_start, window_index, size in matcher.get_matching_blocks()
            # A block of only blank lines and brackets would match anywhere.
            if re.search(rb"\w", b"".join(old_lines[old_start : old_start + size]))
            for offset in range(size)
        }
        if line_mapping:
            matched_length = sum(len(old_lines[index].strip()) for index in line_mapping)
            candidates.append(_Candidate(matched_length / total_length, line_mapping))
    return sorted(candidates, key=lambda candidate: -candidate.similarity)


def _get_nonblank_matches(candidate: _Candidate, old_lines: list[bytes]) -> set[int]:
    return {number for index, number in candidate.line_mapping.items() if old_lines[index]}


def _locate_edit(edit: _Edit, old_lines: list[bytes], line_mapping: dict[int, int]) -> range | None:
    """Return the file's lines that `edit` replaces, or None unless they match contiguously.

    An edit that removes no text requires the nearest non-blank line on each side instead.
    """
    required = edit.removed
    if not any(old_lines[required.start : required.stop]):
        indices_above = range(required.start - 1, -1, -1)
        indices_below = range(required.stop, len(old_lines))
        above = next((index for index in indices_above if old_lines[index]), -1)
        below = next((index for index in indices_below if old_lines[index]), len(old_lines))
        required = range(above, below + 1)
    if any(index not in line_mapping for index in required):
        return None
    offsets = {line_mapping[index] - index for index in required}
    if len(offsets) != 1:
        return None
    offset = offsets.pop()
    return range(edit.removed.start + offset, edit.removed.stop + offset)
