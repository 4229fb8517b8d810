"""`vpatch diff`: show what `apply` would change, without writing anything."""

from patcher._util.operation_cache import operation_scope
from patcher.diagnostics.codes.engine import SET_HAS_PREEXISTING_FAULT
from patcher.engine import apply_sets
from patcher.engine.preexisting_faults import list_strict_problems
from patcher.errors import NeedsPersonError
from patcher.fs.paths import RECEIPT_DIRECTORY
from patcher.fs.transaction import has_interrupted_write
from patcher.fs.views import PatchedFiles
from patcher.patchfiles.writer import render_git_diff
from patcher.progress import Progress
from patcher.releases.release import Release
from patcher.report import Report
from patcher.sets.catalog import Selection
from patcher.statuses import Status
from patcher.targets.tree import Tree
from patcher.targets.tree_patch import compute_tree_patch
from patcher.trees.rebase_guard import check_no_stopped_rebase
lazy from patcher.targets.installation import Installation
lazy from patcher.targets.set_assignment import assign_sets


@operation_scope()
def diff(
    target: Release | Tree | Installation,
    selection: Selection,
    *,
    accept_review: bool = False,
    strict: bool = False,
    progress: Progress | None = None,
) -> tuple[Report, bytes]:
    """Return the report of `apply`, and its changes as a patch for `git apply`.

    The patch is empty if a set has a conflict or, with `strict`, a fault on its own base.
    """
    if isinstance(target, Release):
        stack = apply_sets(
            target,
            target.upstream,
            target.version,
            selection,
            accept_review,
            progress,
            strict=strict,
        )
        return stack.report, _render_patch(stack.report, stack.files, RECEIPT_DIRECTORY)
    if isinstance(target, Tree):
        return _diff_tree(target, selection, accept_review, strict, progress)
    results = [
        _diff_tree(tree, tree_selection, accept_review, strict, progress)
        for tree, tree_selection in assign_sets(target, selection)
    ]
    report = target.combine_reports([report for report, _ in results])
    return report, b"".join(patch for _, patch in results)


def _diff_tree(
    tree: Tree, selection: Selection, accept_review: bool, strict: bool, progress: Progress | None
) -> tuple[Report, bytes]:
    check_no_stopped_rebase(tree.root)
    if has_interrupted_write(tree.root, tree.receipt_directory):
        raise NeedsPersonError(
            f"A write to {tree.root} was interrupted. Run `vpatch apply` or `vpatch revert`."
        )
    plan, report = compute_tree_patch(tree, selection, accept_review, progress)
    if strict:
        report.add_diagnostics(*list_strict_problems(report.sets))
    return report, _render_patch(report, plan.open_patched_files(), tree.receipt_directory)


def _render_patch(report: Report, files: PatchedFiles, receipt_directory: str) -> bytes:
    is_rejected = any(item.code == SET_HAS_PREEXISTING_FAULT for item in report.diagnostics)
    if is_rejected or any(result.status is Status.CONFLICT for result in report.sets):
        return b""
    paths = [path for path in files.edits if not path.startswith(f"{receipt_directory}/")]
    return render_git_diff(files.base, files, paths)
