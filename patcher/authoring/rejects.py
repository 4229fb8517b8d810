"""Reject files: `FILE.rej` has a change to `FILE` that conflict markers cannot represent."""

from patcher._util.line_diff import split_byte_lines
from patcher.engine.application import SetApplication
from patcher.fs.views import InMemoryFiles, PatchedFiles
from patcher.merge import has_conflict_markers
from patcher.patchfiles.writer import render_git_diff
from patcher.report import FileResult
from patcher.statuses import Status
from patcher.verify import is_verification_fault

REJECT_SUFFIX = ".rej"
_REJECT_HEADER = (
    b"This change could not be applied. Make it manually or drop it, then delete this file.\n\n"
)


def render_reject_files(application: SetApplication) -> dict[str, bytes]:
    """Return a reject file, by the import path that it is for, for each change missing in the tree.

    Without one, the change would be lost unnoticed when the user records the tree.
    """
    changed_paths = set(application.list_changed_paths())
    return {
        import_path: _REJECT_HEADER + body
        for import_path, file_result in application.file_results.items()
        if file_result.status is Status.CONFLICT
        and (body := _render_reject_body(application, file_result, changed_paths))
    }


def find_reject_paths(application: SetApplication, tree_files: PatchedFiles) -> set[str]:
    """Return the reject files in `tree_files`, apart from `.rej` files that sets have added."""
    paths = {path for path in tree_files.edits if path.endswith(REJECT_SUFFIX)}
    return paths - application.after.edits.keys()


def is_reject_applied(reject_content: bytes, stripped_tree_lines: set[bytes]) -> bool:
    """Return whether a reject file adds lines, and `stripped_tree_lines` has all of them."""
    added_lines = {
        line.removeprefix(b"+").strip()
        for line in split_byte_lines(reject_content)
        if line.startswith(b"+") and not line.startswith(b"+++ ")
    }
    added_lines.discard(b"")
    return bool(added_lines) and added_lines <= stripped_tree_lines


def _render_reject_body(
    application: SetApplication, file_result: FileResult, changed_paths: set[str]
) -> bytes:
    """Return the part of the change to one file that is not in the tree, which may be empty."""
    import_path = file_result.path
    changesets = [based_diff.changeset for based_diff in application.based_diffs]
    rejected_hunks = b"".join(
        file_diff.render()
        for changeset in changesets
        for file_diff in changeset.rejected
        if file_diff.path == import_path
    )
    if rejected_hunks:
        return rejected_hunks

    files = application.after.files
    written_paths = {*file_result.targets, files.to_tree_path(import_path)} & changed_paths
    has_markers = any(has_conflict_markers(files.read(path) or b"") for path in written_paths)
    # After a verification fault, the change is in the file and only needs to be corrected.
    if has_markers or any(map(is_verification_fault, file_result.diagnostics)):
        return b""

    no_files = InMemoryFiles({})
    whole_diff = b"".join(
        render_git_diff(
            PatchedFiles(no_files, changeset.before),
            PatchedFiles(no_files, changeset.after),
            [import_path],
        )
        for changeset in changesets
        if import_path in changeset.after
    )
    # A rule that failed has no diff, so its messages have to describe the change.
    return whole_diff or "".join(f"{note}\n" for note in file_result.notes).encode(errors="replace")
