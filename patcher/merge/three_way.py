"""Merge a change from the tree that it was made on into another tree."""

from typing import NamedTuple

from patcher._util.operation_cache import operation_scope
from patcher.diagnostics.codes import merge as codes
from patcher.fs.views import Edits, Files
from patcher.merge.conflict_markers import ConflictLabels
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.file_merge import FileMerger
from patcher.merge.merged_file import MergedHunk
from patcher.merge.repair.verifier import MergeVerifier
from patcher.merge.validation.validator import validate_merged_files
from patcher.merge.validation.versions import TreeVersions
from patcher.report import FileResult
from patcher.statuses import Status
lazy from patcher.merge.python_merge import merge_python_files


class MergeResult(NamedTuple):
    files: list[FileResult]
    """One for each file of the change, then one for each other file that the change breaks."""
    edits: dict[str, bytes | None]
    """The new content by tree path, or None for a deletion. A conflict in text has markers."""


@operation_scope()
def merge_three_way(
    base: Files, change: Edits, target: Files, labels: ConflictLabels, *, mark_reviews: bool = False
) -> MergeResult:
    """Merge `change`, which was made on `base`, into `target`, and verify the result.

    `change` has the new content of each file by import path, such as `vllm/envs.py`. In git's
    terms, `target` is ours and `base` with `change` is theirs. With `mark_reviews`, an edit that
    needs a review gets conflict markers too. Nothing is written.
    """
    file_merger = FileMerger(base, change, target, labels)
    python_contents = file_merger.merge_files()
    merged_files = merge_python_files(base, python_contents, target) if python_contents else {}
    merged_files = file_merger.apply_renames(merged_files) | file_merger.get_copied_python_files()
    verifier = MergeVerifier(base, change, target, merged_files, file_merger.edits)
    external_faults = verifier.verify_and_repair()
    trees = TreeVersions(
        base=file_merger.rename_files(base),
        ours=file_merger.rename_files(target),
        theirs=verifier.their_files,
        result=verifier.build_merged_tree(),
    )
    validate_merged_files(trees, merged_files)

    edits = dict(file_merger.edits)
    results = {path: FileResult(path, Status.UPSTREAMED) for path in python_contents}
    results |= file_merger.file_results
    marked_statuses = {Status.CONFLICT, Status.REVIEW} if mark_reviews else {Status.CONFLICT}
    for tree_path, file in merged_files.items():
        our_content = target.read(tree_path) or b""
        if file.content == our_content:
            file.mark_unchanged()
        content, hunks = file.render(marked_statuses, labels)
        if content != our_content:
            edits[tree_path] = content
        for partial_result in _summarize_hunks(tree_path, hunks):
            result = results[partial_result.path]
            result.escalate_status(partial_result.status)
            result.add_diagnostics(*partial_result.diagnostics)
            if tree_path in edits or target.read(tree_path) is not None:
                result.targets = list(dict.fromkeys([*result.targets, tree_path]))

    for path in python_contents:
        tree_path = target.to_tree_path(path)
        if not results[path].targets and target.read(tree_path) is not None:
            results[path].targets = [tree_path]
    for fault in external_faults:
        path = target.to_import_path(fault.path)
        result = results.setdefault(path, FileResult(path, Status.CONFLICT))
        result.add_diagnostics(fault.to_diagnostic().with_status(Status.CONFLICT))
    return MergeResult([results[path] for path in dict.fromkeys([*change, *results])], edits)


def _summarize_hunks(tree_path: str, hunks: list[MergedHunk]) -> list[FileResult]:
    """Return a result for each changed file that has `hunks` in `tree_path`, worst hunks first."""
    results: dict[str, FileResult] = {}
    for hunk in sorted(hunks, key=lambda hunk: list(Status).index(hunk.status), reverse=True):
        result = results.setdefault(hunk.change_path, FileResult(hunk.change_path, hunk.status))
        result.add_diagnostics(
            *(diagnostic.locate(path=tree_path) for diagnostic in hunk.diagnostics)
        )

    # The file cannot be used while it has markers, whichever changed file they are from.
    conflicting_paths = {
        path for path, result in results.items() if result.status is Status.CONFLICT
    }
    if conflicting_paths:
        diagnostic = create_diagnostic(
            codes.CONFLICT_IN_SAME_FILE, path=tree_path, other_path=min(conflicting_paths)
        )
        for path in results.keys() - conflicting_paths:
            results[path].add_diagnostics(diagnostic)
    return list(results.values())
