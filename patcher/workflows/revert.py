"""`vpatch revert`: remove all sets from a tree or an installation."""

from collections.abc import Sequence

from patcher.report import Report
from patcher.targets.multi_write import WritePlan, lock_and_recover_trees, write_plans
from patcher.targets.tree import Tree
from patcher.trees.receipt import CHECKSUMS_PATH, EDITED_SET_PATH
from patcher.workflows.status import read_recorded_report
lazy from patcher.targets.installation import Installation, get_patch_marker_file


def revert(target: Tree | Installation) -> Report:
    """Restore the unpatched files of `target`, and return a report of the removed sets."""
    if isinstance(target, Tree):
        (report,) = _revert_trees([target])
        return report
    trees = target.list_patched_trees()
    reports = _revert_trees(trees)
    for tree, report in zip(trees, reports, strict=True):
        report.add_diagnostics(*tree.list_installation_notes())
        get_patch_marker_file(tree.distribution).unlink(missing_ok=True)
    return target.combine_reports(reports)


def _revert_trees(trees: Sequence[Tree]) -> list[Report]:
    with lock_and_recover_trees(trees):
        reports = [read_recorded_report(tree) for tree in trees]
        plans = [_plan_revert(tree) for tree in trees]
        for report, is_written in zip(reports, write_plans(plans), strict=True):
            report.written = is_written
    return reports


def _plan_revert(tree: Tree) -> WritePlan:
    if tree.read_receipt() is None:
        return WritePlan(tree, edits={}, modes={}, expected={})
    unpatched = tree.open_unpatched_files()
    edits = {**unpatched.edits, CHECKSUMS_PATH: None, EDITED_SET_PATH: None}
    return WritePlan.from_edits(tree, edits, unpatched.modes, unpatched)
