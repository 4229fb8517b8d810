"""Render the final content of a refreshed file, and locate its diagnostics in that content."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from patcher._util.line_diff import LineChange, count_changed_lines, diff_lines, map_line_number
from patcher._util.operation_cache import cache_per_operation
from patcher.diagnostics import Diagnostic
from patcher.merge import ConflictLabels, add_conflict_markers
from patcher.plugins.clones.excerpts import LineEdit, apply_line_edits
from patcher.plugins.clones.functions import format_base_comment, is_base_comment
from patcher.plugins.refresh.clone_merge import CloneMerge
from patcher.plugins.refresh.refreshed_file import RefreshedFile
from patcher.plugins.refresh.verification import FileVerification, MergeFailure
from patcher.releases.release import Release
from patcher.report import FileResult
from patcher.syntax.source import parse_source, split_lines


class RenderedFile(NamedTuple):
    content: bytes
    results: dict[CloneMerge, FileResult]
    diagnostics: list[Diagnostic]
    """Those that are not about one merge."""


def render_file(
    file: RefreshedFile,
    verification: FileVerification,
    relative_paths: Mapping[str, str],
    target: Release,
) -> RenderedFile:
    """Add conflict markers to `file`, and a base comment for `target` above each changed function.

    `relative_paths` maps import paths to the paths that the report shows.
    """
    relative_path = relative_paths[file.path]
    labels = ConflictLabels(relative_path, "before", f"{target.upstream} {target.version}")
    source = parse_source(file.text)
    edits, results = [], {}
    line_offset = 0
    for merge, lines in file.line_ranges.items():
        has_base_comment = lines.start > 1 and is_base_comment(source.lines[lines.start - 2])
        replaced_lines = range(lines.start - 1, lines.stop) if has_base_comment else lines
        comment = source.get_line_indent(lines.start) + format_base_comment(
            target.upstream, target.version
        )
        function_text = _mark_failures(merge, verification.get_failures(merge), labels)
        edits.append(LineEdit(replaced_lines, comment + function_text))
        comment_line = replaced_lines.start + line_offset
        results[merge] = build_file_result(merge, relative_path, comment_line + 1, function_text)
        line_offset += len(split_lines(comment + function_text)) - len(replaced_lines)
    text = apply_line_edits(source, edits)

    for merge in file.unchanged_merges:
        first_line = _map_line(merge.first_line, file.original_text, text)
        results[merge] = build_file_result(merge, relative_path, first_line, merge.merged_text)

    def relocate(diagnostic: Diagnostic) -> Diagnostic:
        if diagnostic.path == file.path and diagnostic.line:
            diagnostic = diagnostic.locate(line=_map_line(diagnostic.line, file.text, text))
        return diagnostic.locate(path=relative_paths.get(diagnostic.path or file.path))

    for failure in verification.failures:
        results[failure.merge].add_diagnostics(relocate(failure.diagnostic))
    if not file.original_text.endswith("\n"):
        text = text.removesuffix("\n")
    diagnostics = list(map(relocate, verification.diagnostics))
    return RenderedFile(file.encoding.encode(text), results, diagnostics)


def build_file_result(
    merge: CloneMerge, relative_path: str, first_line: int, written_text: str
) -> FileResult:
    """Return the result of `merge`, whose function is written as `written_text` at `first_line`."""
    result = FileResult(relative_path, merge.status, [relative_path])
    if merge.is_changed:
        result.added, result.removed = count_changed_lines(
            merge.original_text.encode(), merge.merged_text.encode()
        )
    symbol = merge.clone.plugin_function.location.symbol
    for diagnostic in merge.diagnostics:
        line = first_line
        if diagnostic.line:
            line += _map_line(diagnostic.line, merge.merged_text, written_text) - 1
        result.add_diagnostics(diagnostic.locate(line=line, symbol=symbol))
    return result


def _map_line(line: int, old_text: str, new_text: str) -> int:
    """Return the one-based line of `new_text` that corresponds to `line` of `old_text`."""
    return map_line_number(line, _diff_texts(old_text, new_text))


@cache_per_operation(maxsize=4)
def _diff_texts(old_text: str, new_text: str) -> list[LineChange]:
    return diff_lines(split_lines(old_text), split_lines(new_text))


def _mark_failures(
    merge: CloneMerge, failures: Sequence[MergeFailure], labels: ConflictLabels
) -> str:
    """Return the merged function with conflict markers around the changes that `failures` blame."""
    if merge.has_conflict_markers:
        return merge.merged_text
    original_lines = split_lines(merge.original_text)
    changes = dict.fromkeys(change for failure in failures for change in failure.changes)
    conflicts = [
        (change.new, "".join(original_lines[change.old.start : change.old.stop]))
        for change in changes
    ]
    return add_conflict_markers(merge.merged_text, conflicts, labels)
