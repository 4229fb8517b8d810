"""Compute the patch for a tree in memory. `multi_write` writes it."""

from dataclasses import replace

from patcher.engine import apply_sets
from patcher.errors import BadInputError
from patcher.progress import Progress
from patcher.report import Report
from patcher.sets.catalog import Selection
from patcher.targets.multi_write import WritePlan
from patcher.targets.tree import Tree
from patcher.trees.receipt import render_receipt_files


def compute_tree_patch(
    tree: Tree, selection: Selection, accept_review: bool, progress: Progress | None
) -> tuple[WritePlan, Report]:
    """Return the write that applies `selection` to `tree`, with its receipt, and the report.

    All sets are applied to the unpatched files, so that a changed set replaces its old version.
    """
    unpatched = tree.open_unpatched_files()
    selection = _include_applied_sets(selection, tree)
    stack = apply_sets(unpatched, *tree.identify_release(), selection, accept_review, progress)
    files, report = tree.select_effective_edits(stack)
    receipt_files = render_receipt_files(report, files, tree.receipt_directory)
    edits = {**unpatched.edits, **files.edits, **receipt_files}
    modes = {**unpatched.modes, **files.modes}
    plan = WritePlan.from_edits(tree, edits, modes, unpatched)
    return plan, replace(report, tree=str(tree.root.absolute()))


def _include_applied_sets(selection: Selection, tree: Tree) -> Selection:
    """Add the sets that `tree` already has, so that applying another set does not remove them."""
    receipt = tree.read_receipt()
    applied_names = receipt.applied_set_names if receipt else []
    if missing_names := [name for name in applied_names if name not in selection.catalog]:
        raise BadInputError(
            f"{tree.root} is patched with {', '.join(missing_names)}, which cannot be found. "
            "Pass its directory as --patches, or remove all sets with "
            f"`vpatch revert {tree.command_line_option}`."
        )
    applied_sets = map(selection.catalog.load_set, applied_names)
    return replace(selection, sets=(*selection.sets, *applied_sets))
