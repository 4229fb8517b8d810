"""Report where a set's edits interact with those of earlier sets that it does not require."""

import re
from collections.abc import Iterator

from patcher._util.line_diff import diff_contents, split_byte_lines
from patcher.diagnostics.codes import engine as codes
from patcher.engine.application import ApplicationBuilder
from patcher.engine.line_ownership import LineOverlap, find_line_overlaps
from patcher.report import FileResult
from patcher.statuses import Status
from patcher.workspace import FileRevision

_SIGNED_IMPORT_LINE = re.compile(rb"[-+](import|from) ")


def report_overlaps(builder: ApplicationBuilder) -> None:
    """Add to `builder` a diagnostic for each overlap, and the names of the overlapping sets."""
    for file_result in builder.file_results.values():
        for path in file_result.targets or [builder.before.files.to_tree_path(file_result.path)]:
            _report_file_overlaps(builder, file_result, path)


def _report_file_overlaps(builder: ApplicationBuilder, file_result: FileResult, path: str) -> None:
    history = builder.before.history.get(path, ())
    related_sets = {builder.name, *builder.planned_set.requires}
    unrelated_revisions = [
        revision for revision in history if revision.set_name not in related_sets
    ]
    if not unrelated_revisions:
        return

    unrelated_sets = {revision.set_name for revision in unrelated_revisions}
    sets_to_compare = unrelated_sets
    if path in builder.paths_changed_by_rules:
        # The rule runner has already compared rules with rules, by character instead of by line.
        rule_sets = {revision.set_name for revision in unrelated_revisions if revision.is_by_rules}
        sets_to_compare = unrelated_sets - rule_sets
        if file_result.status is Status.REVIEW:
            builder.overlapping_sets |= rule_sets

    new_content = builder.after.files.read(path)
    overlap_by_set = {
        overlap.earlier_set: overlap
        for overlap in find_line_overlaps(path, history, new_content, sets_to_compare)
    }
    for revision in unrelated_revisions:
        if _is_change_duplicated(builder, file_result, path, revision):
            overlap_by_set[revision.set_name] = LineOverlap(revision.set_name, codes.SAME_CHANGE)
    for earlier_set, code, line in overlap_by_set.values():
        file_result.add_diagnostics(
            code.create(path=path, line=line, earlier_set=earlier_set, later_set=builder.name)
        )
    builder.overlapping_sets.update(overlap_by_set)
    if file_result.status is Status.CONFLICT:
        file_result.add_diagnostics(
            codes.CHANGED_BY_EARLIER_SETS.create(path=path, earlier_sets=unrelated_sets)
        )


def _is_change_duplicated(
    builder: ApplicationBuilder, file_result: FileResult, path: str, revision: FileRevision
) -> bool:
    """Return whether the merge omitted a hunk because the earlier `revision` made that change."""
    earlier_lines = set().union(*_iter_signed_lines(revision.before, revision.after))
    applied_lines = set().union(
        *_iter_signed_lines(builder.before.files.read(path), builder.after.files.read(path))
    )
    for based_diff in builder.based_diffs:
        old_content = based_diff.changeset.before.get(file_result.path)
        new_content = based_diff.changeset.after.get(file_result.path)
        for hunk_lines in _iter_signed_lines(old_content, new_content):
            # Two sets may need the same import, unless that is all that this set changes here.
            if file_result.status is not Status.UPSTREAMED:
                hunk_lines = {line for line in hunk_lines if not _SIGNED_IMPORT_LINE.match(line)}
            if hunk_lines and hunk_lines <= earlier_lines and not hunk_lines <= applied_lines:
                return True
    return False


def _iter_signed_lines(
    old_content: bytes | None, new_content: bytes | None
) -> Iterator[set[bytes]]:
    """Yield the non-blank lines of each hunk, stripped and prefixed with `-` or `+`."""
    old_lines, new_lines = split_byte_lines(old_content), split_byte_lines(new_content)
    for change in diff_contents(old_content, new_content):
        removed_lines = {b"-" + old_lines[index].strip() for index in change.old}
        added_lines = {b"+" + new_lines[index].strip() for index in change.new}
        yield (removed_lines | added_lines) - {b"-", b"+"}
