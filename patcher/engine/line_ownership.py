"""Find the earlier sets whose lines a new version of a file touches, from the file's history."""

import ast
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from patcher._util.line_diff import diff_contents, split_byte_lines
from patcher.diagnostics import DiagnosticCode
from patcher.diagnostics.codes import engine as codes
from patcher.ownership_map import OwnedSpan, OwnershipMap, RangeEdit
from patcher.syntax.nodes import DefinitionNode, get_line_range, iter_blocks
from patcher.syntax.source import ParsedSource, ParseError, decode_source, parse_source
from patcher.workspace import FileRevision


class LineOverlap(NamedTuple):
    """An edit that interacts with lines that `earlier_set` wrote."""

    earlier_set: str
    code: DiagnosticCode
    line: int | None = None
    """One-based, in the new version of the file."""


def find_line_overlaps(
    path: str,
    history: Sequence[FileRevision],
    new_content: bytes | None,
    set_names: Collection[str],
) -> Iterator[LineOverlap]:
    """Yield where `new_content` interacts with the lines that `set_names` wrote in `history`.

    Two edits interact if they change the same statement, or insert code at the same position.
    """
    if not set_names:
        return
    spans = [span for span in _build_line_ownership(history).spans if span.owner in set_names]
    if not spans:
        return
    old_content = history[-1].after
    old_lines, new_line_count = split_byte_lines(old_content), len(split_byte_lines(new_content))
    old_source, new_source = _try_parse(path, old_content), _try_parse(path, new_content)
    for change in diff_contents(old_content, new_content):
        statement_lines = _expand_to_statements(old_source, change.old)
        line = min(change.new.start + 1, new_line_count) or None
        for span in spans:
            if span.overlaps(statement_lines.start, statement_lines.stop):
                yield LineOverlap(span.owner, codes.SAME_STATEMENT, line)
            elif (
                span.is_insertion
                and not change.old
                and _is_adjacent(span, change.old.start, old_lines)
                and not _has_only_declarations(new_source, change.new)
            ):
                yield LineOverlap(span.owner, codes.SAME_INSERTION_POINT, line)


def find_prerequisite_sets(
    path: str, history: Sequence[FileRevision], new_content: bytes | None
) -> set[str]:
    """Return the sets in `history` without which the edit to `new_content` cannot be made."""
    set_names = {revision.set_name for revision in history}
    if not history or new_content is None or history[-1].after is None:
        return set_names  # creating or deleting a file depends on all of its history
    creating_sets = {revision.set_name for revision in history if revision.before is None}
    overlaps = find_line_overlaps(path, history, new_content, set_names)
    changes = diff_contents(history[-1].after, new_content)
    adjacent_sets = {
        span.owner
        for span in _build_line_ownership(history).spans
        for change in changes
        if span.start <= change.old.stop and change.old.start <= span.end
    }
    return creating_sets | adjacent_sets | {overlap.earlier_set for overlap in overlaps}


def _build_line_ownership(history: Sequence[FileRevision]) -> OwnershipMap:
    """Return which set wrote which zero-based lines of the last version in `history`."""
    ownership = OwnershipMap()
    for revision in history:
        changes = diff_contents(revision.before, revision.after)
        edits = (RangeEdit(old.start, old.stop, len(new)) for old, new in changes)
        new_spans = (
            OwnedSpan(revision.set_name, new.start, new.stop, is_insertion=not old)
            for old, new in changes
        )
        ownership = ownership.apply_edits(*edits, shift_empty_spans=True).add_spans(*new_spans)
    return ownership


def _is_adjacent(span: OwnedSpan, line_index: int, lines: list[bytes]) -> bool:
    """Return whether only blank `lines` separate `span` from an insertion at `line_index`."""
    separating_lines = lines[span.end : line_index] + lines[line_index : span.start]
    return not any(line.strip() for line in separating_lines)


def _try_parse(path: str, content: bytes | None) -> ParsedSource | None:
    """Return `content` parsed, or None if it is not a valid Python file."""
    if path.endswith(".py"):
        with suppress(ParseError):
            return parse_source(decode_source(content or b"")[0])
    return None


def _get_header_lines(statement: ast.stmt) -> range:
    """Return the zero-based lines of `statement`, without those of its nested blocks."""
    lines = get_line_range(statement)
    stop = lines.stop
    if first_block := next(iter_blocks(statement), None):
        stop = max(get_line_range(first_block[0]).start, statement.lineno + 1)
    return range(lines.start - 1, stop - 1)


def _expand_to_statements(source: ParsedSource | None, lines: range) -> range:
    """Return the zero-based `lines` expanded to whole statements.

    Return an empty range for an import, since any number of sets can add names to one.
    """
    if source is None:
        return lines
    start, stop = lines.start, lines.stop
    first_line_number, last_line_number = lines.start + 1, lines.stop
    for line_number in (first_line_number, last_line_number):
        for *_, node in source.iter_node_paths(line_number):
            if not isinstance(node, ast.stmt):
                continue
            header_lines = _get_header_lines(node)
            if header_lines.start < lines.stop and lines.start < header_lines.stop:
                if isinstance(node, ast.Import | ast.ImportFrom):
                    return range(0)
                start, stop = min(start, header_lines.start), max(stop, header_lines.stop)
    return range(start, stop)


def _has_only_declarations(source: ParsedSource | None, lines: range) -> bool:
    """Return whether the zero-based `lines` have only definitions, imports and class members.

    The order of those does not matter.
    """
    if source is None:
        return False
    for line_index in lines:
        for node_path in source.iter_node_paths(line_index + 1):
            # Only the outermost statement that starts within `lines` counts.
            for depth, node in enumerate(node_path):
                if isinstance(node, ast.stmt) and get_line_range(node).start - 1 in lines:
                    is_declaration = isinstance(node, DefinitionNode | ast.Import | ast.ImportFrom)
                    if not is_declaration and not isinstance(node_path[depth - 1], ast.ClassDef):
                        return False
                    break
    return True
