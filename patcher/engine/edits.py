"""Put existing edits on other files without a three-way merge."""

from collections.abc import Collection

from patcher._util.line_diff import merge_disjoint_edits
from patcher.fs.views import Edits, Files, PatchedFiles


def apply_import_path_edits(files: Files, edits: Edits) -> PatchedFiles:
    """Return a view of `files` with `edits`, whose keys are import paths."""
    return PatchedFiles(
        files, {files.to_tree_path(import_path): content for import_path, content in edits.items()}
    )


def replay_edits(
    *, old_files: Files, new_files: Files, paths: Collection[str], onto: Files
) -> PatchedFiles | None:
    """Return `onto` with the line edits that turn `old_files` into `new_files` at `paths`.

    Return None if `onto` differs from `old_files` at or next to an edited line.
    """
    edits = {}
    for path in paths:
        old_content, new_content = old_files.read(path), new_files.read(path)
        target_content = onto.read(path)
        if target_content == old_content:
            edits[path] = new_content
            continue
        if not (old_content and new_content and target_content):
            return None
        merged_content = merge_disjoint_edits(old_content, target_content, new_content)
        if merged_content is None:
            return None
        edits[path] = merged_content
    modes = {
        path: new_files.get_mode(path)
        for path in paths
        if old_files.get_mode(path) != new_files.get_mode(path)
    }
    return PatchedFiles(onto, edits, modes)
