"""Give the user a set to resolve or edit in a tree, and read back the result."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from patcher._util.line_diff import split_byte_lines
from patcher.authoring.rejects import (
    REJECT_SUFFIX,
    find_reject_paths,
    is_reject_applied,
    render_reject_files,
)
from patcher.diagnostics.codes import authoring as codes
from patcher.engine.application import ApplicationBuilder, BasedDiff, SetApplication
from patcher.engine.edits import apply_import_path_edits
from patcher.fs.views import PatchedFiles
from patcher.merge import has_new_conflict_markers
from patcher.statuses import Status
from patcher.verify import OriginalChange, exclude_preexisting_faults, find_new_faults


class EditableTree(NamedTuple):
    """The content of a tree in which the user can resolve or edit a set."""

    files: PatchedFiles
    """The set's result, with conflict markers and reject files."""
    application: SetApplication
    """The set's application, with a diagnostic for each reject file."""


def prepare_editable_tree(application: SetApplication) -> EditableTree:
    """Return the files that let the user finish `application`."""
    files = application.after.files
    edits = dict(files.edits)
    for import_path, content in render_reject_files(application).items():
        tree_path = files.to_tree_path(import_path)
        reject_path = tree_path + REJECT_SUFFIX
        edits[reject_path] = content
        application = application.with_file_diagnostics(
            import_path, codes.REJECT_FILE_WRITTEN.create(path=tree_path, reject_path=reject_path)
        )
    return EditableTree(replace(files, edits=edits), application)


def read_resolution(
    original: SetApplication, tree_files: PatchedFiles, *, verify: bool
) -> SetApplication:
    """Return the application that has the user's `tree_files` as its result, not `original`'s.

    Its status is `conflict` while conflict markers, reject files or, with `verify`, faults remain.
    """
    before_files = original.before.files
    reject_paths = find_reject_paths(original, tree_files)
    edited_paths = {*tree_files.edits, *original.before.edits} - reject_paths
    changed_paths = before_files.list_differing_paths(tree_files, edited_paths)
    contents = {path: tree_files.read(path) for path in changed_paths}

    builder = ApplicationBuilder(original.planned_set, original.before)
    builder.unshipped_diffs += original.unshipped_diffs
    builder.overlapping_sets |= original.overlapping_sets
    builder.after.write_files(contents)
    builder.after.modes.update({path: tree_files.get_mode(path) for path in changed_paths})
    for path, content in contents.items():
        builder.add_written_file(path, builder.after.files.to_import_path(path), content)
        if has_new_conflict_markers(before_files.read(path), content):
            file_result = builder.get_or_create_file_result(path)
            file_result.add_diagnostics(codes.MARKERS_REMAIN.create(path=path))

    stripped_lines = {
        line.strip() for content in contents.values() for line in split_byte_lines(content)
    }
    for reject_path in sorted(reject_paths):
        reject_content = tree_files.read(reject_path)
        if reject_content is not None and not is_reject_applied(reject_content, stripped_lines):
            file_result = builder.get_or_create_file_result(reject_path.removesuffix(REJECT_SUFFIX))
            file_result.add_diagnostics(codes.REJECT_FILE_REMAINS.create(path=reject_path))

    if verify and builder.status is not Status.CONFLICT:
        faults = find_new_faults(before_files, builder.after.files, changed_paths)
        original_changes = _iter_original_changes(original.based_diffs)
        introduced_faults = exclude_preexisting_faults(faults, original_changes)
        for fault in faults:
            if fault in introduced_faults:
                builder.add_fault(fault, Status.CONFLICT)
            else:
                builder.add_preexisting_fault(fault)
    builder.add_line_counts()
    return replace(builder.build(), fallback_version=original.fallback_version)


def _iter_original_changes(based_diffs: Iterable[BasedDiff]) -> Iterator[OriginalChange]:
    """Yield each diff applied to its own base. A fault that it has there is preexisting."""
    for based_diff in based_diffs:
        if based_diff.is_base_exact:
            base_files = based_diff.base_files
            patched_base = apply_import_path_edits(base_files, based_diff.changeset.after)
            yield OriginalChange(base_files, patched_base, patched_base.edits)
