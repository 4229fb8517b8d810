"""Inspect and update a tree that the user is working in."""

from pathlib import Path

from patcher.errors import NeedsPersonError
from patcher.fs.transaction import commit_edits, compute_digest
from patcher.fs.views import DirectoryFiles, Edits, PatchedFiles
from patcher.report import Report
from patcher.trees.ownership import check_replaceable
from patcher.trees.receipt import read_receipt, render_receipt_files


def has_user_edits(root: Path) -> bool:
    """Return whether the tree at `root` differs from what vpatch wrote."""
    try:
        truncated_paths = check_replaceable(root, {})
    except NeedsPersonError:
        return True
    return bool(truncated_paths)


def update_tree_in_place(
    root: Path,
    *,
    current_files: PatchedFiles,
    new_files: PatchedFiles,
    report: Report,
    metadata_edits: Edits = frozendict(),
) -> None:
    """Change the tree at `root` from `current_files` to `new_files`, with `report` as its receipt.

    The directory itself is not replaced, because an editor or a shell may have it open. Nothing is
    written if a file has changed since `current_files` was read.
    """
    old_receipt = read_receipt(root)
    old_metadata_paths = old_receipt.list_metadata_paths() if old_receipt else ()
    paths = {*current_files.edits, *new_files.edits}
    edits = {
        **dict.fromkeys(old_metadata_paths),
        **{path: new_files.read(path) for path in paths},
        **render_receipt_files(report, new_files),
        **metadata_edits,
    }
    differing_paths = new_files.list_differing_paths(DirectoryFiles(root), paths)
    modes = {path: new_files.get_mode(path) for path in differing_paths}
    expected_digests = {path: compute_digest(current_files.read(path)) for path in paths}
    commit_edits(root, edits, modes, expected=expected_digests)
