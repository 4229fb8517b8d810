"""Merge comments and strings by line. Where both sides wrote a comment, both are kept."""

from collections import Counter
from typing import NamedTuple

from patcher._util.line_diff import LineChange, diff_lines
from patcher.merge.expressions.errors import ExpressionConflictError
from patcher.syntax.tokens import COMMENT_OR_STRING, find_comments, strip_comments_and_strings


class TextMerge(NamedTuple):
    text: str
    has_overlap: bool
    """Whether both sides rewrote one line differently, so that `text` has both versions."""


def merge_leading_trivia(base: str, ours: str, theirs: str) -> str:
    """Merge the blank lines and comments above a statement. All must have one indentation."""
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    base_count, our_count, their_count = map(count_leading_blank_lines, (base, ours, theirs))
    blank_line_count = their_count if our_count == base_count else our_count
    versions = (text.lstrip("\n").splitlines(keepends=True) for text in (base, ours, theirs))
    return "\n" * blank_line_count + _merge_by_union(*versions)


def count_leading_blank_lines(text: str) -> int:
    return len(text) - len(text.lstrip("\n"))


def merge_text(base: str, ours: str, theirs: str) -> TextMerge:
    """Merge a comment or a docstring, keeping every line that either side wrote."""
    versions = [text.splitlines(keepends=True) for text in (base, ours, theirs)]
    return TextMerge(_merge_by_union(*versions), _has_overlapping_changes(*versions))


def merge_string_literal(base: str, ours: str, theirs: str) -> str:
    """Merge the source of a string literal whose two sides changed different lines.

    Unlike a comment, a value cannot hold both versions of a line, so an overlap is a conflict.
    """
    text, has_overlap = merge_text(f"{base}\n", f"{ours}\n", f"{theirs}\n")
    if has_overlap or strip_comments_and_strings(text).strip():
        raise ExpressionConflictError
    return text.removesuffix("\n")


def merge_inline_comments(merged: str, base: str, ours: str, theirs: str) -> str:
    """Return the unindented statement `merged` with the merged comments of its three versions.

    A comment that one side removed is dropped, and one that a side added is kept. A comment whose
    line no longer exists goes above the statement.
    """
    if not any("#" in code for code in (merged, ours, theirs)):
        return merged
    base_comments, our_comments, their_comments, present_comments = (
        Counter(find_comments(code)) for code in (base, ours, theirs, merged)
    )
    removed_by_ours, removed_by_theirs = (
        base_comments - our_comments,
        base_comments - their_comments,
    )
    expected_comments = (our_comments - removed_by_theirs) | (their_comments - removed_by_ours)
    merged = _remove_comments(merged, present_comments - expected_comments)
    orphan_comments = []
    for comment in (expected_comments - present_comments).elements():
        origin = theirs if their_comments[comment] else ours
        if commented := _attach_comment(merged, comment, origin):
            merged = commented
        else:
            orphan_comments.append(f"{comment}\n")
    return "".join([*orphan_comments, merged])


def _remove_comments(code: str, comment_counts: Counter[str]) -> str:
    """Return `code` without the last occurrences of the comments in `comment_counts`."""
    remaining_counts = comment_counts.copy()
    for match in reversed(list(COMMENT_OR_STRING.finditer(code))):
        comment = match[0].rstrip()
        if match["comment"] and remaining_counts[comment]:
            remaining_counts[comment] -= 1
            before = code[: match.start()].rstrip(" \t")
            is_whole_line = before.endswith("\n")
            code = before + code[match.end() + 1 if is_whole_line else match.end() :]
    return code


def _attach_comment(code: str, comment: str, origin: str) -> str | None:
    """Return `code` with `comment` on the line that it has in `origin`, if that line exists.

    No other line will do, because a directive such as `noqa` applies only to its own line.
    """
    origin_lines, lines = origin.splitlines(), code.splitlines(keepends=True)
    origin_index = next(i for i, line in enumerate(origin_lines) if line.rstrip().endswith(comment))
    commented_code = origin_lines[origin_index].rstrip().removesuffix(comment).strip()
    indexes = [
        i for i, line in enumerate(lines) if commented_code and line.strip() == commented_code
    ]
    if not indexes and origin_index != len(origin_lines) - 1:
        return None
    index = indexes[0] if indexes else len(lines) - 1
    line = lines[index].rstrip()
    lines[index] = f"{line}  {comment}\n"
    commented = "".join(lines)
    # The line may end with a backslash, or inside a string.
    is_valid = not line.endswith("\\") and comment in "\n".join(find_comments(commented))
    return commented if is_valid else None


def _merge_by_union(base: list[str], ours: list[str], theirs: list[str]) -> str:
    """Return `base` with every removal and insertion of both sides, ours first."""
    insertions: dict[int, list[str]] = {}
    removed_indexes: set[int] = set()
    for side in (ours, theirs):
        # Where both sides rewrite a line, a new line that they share is added only once.
        earlier_replacements = {
            line.strip() for index in removed_indexes for line in insertions.get(index, ())
        } - {""}
        for base_range, side_range in _diff_stripped_lines(base, side):
            new_lines = side[side_range.start : side_range.stop]
            if removed_indexes.intersection(base_range):
                new_lines = [line for line in new_lines if line.strip() not in earlier_replacements]
            removed_indexes.update(base_range)
            earlier_lines = insertions.get(base_range.start, [])
            insertions[base_range.start] = _join_insertions(earlier_lines, new_lines)
    merged_lines: list[str] = []
    for index, line in enumerate([*base, ""]):
        merged_lines += insertions.get(index, ())
        if index not in removed_indexes:
            merged_lines.append(line)
    return "".join(merged_lines)


def _join_insertions(first: list[str], second: list[str]) -> list[str]:
    """Join two insertions at one position, with their common prefix and suffix only once.

    A common line in the middle, such as `Why:`, belongs to both and is repeated.
    """
    changes = _diff_stripped_lines(first, second)
    if not any(change.new for change in changes):
        return first
    if not any(change.old for change in changes):
        return second
    suffix_start = changes[-1].old.stop
    differing_lines = second[changes[0].new.start : changes[-1].new.stop]
    return first[:suffix_start] + differing_lines + first[suffix_start:]


def _has_overlapping_changes(base: list[str], ours: list[str], theirs: list[str]) -> bool:
    """Return whether both sides replace a line of `base` with different lines."""
    our_replacements, their_replacements = (
        {
            base_index: [side[index].strip() for index in change.new]
            for change in _diff_stripped_lines(base, side)
            for base_index in change.old
        }
        for side in (ours, theirs)
    )
    shared_indexes = our_replacements.keys() & their_replacements.keys()
    return any(our_replacements[index] != their_replacements[index] for index in shared_indexes)


def _diff_stripped_lines(old: list[str], new: list[str]) -> list[LineChange]:
    return diff_lines([line.strip() for line in old], [line.strip() for line in new])
