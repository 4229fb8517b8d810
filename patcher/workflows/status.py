"""`vpatch status`: list the sets applied to a target, and compare its files with its receipt."""

import fcntl
from collections.abc import Iterable

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import deploy as codes
from patcher.errors import BadInputError
from patcher.fs.locks import lock_directory
from patcher.fs.transaction import has_interrupted_write
from patcher.report import Report
from patcher.statuses import Status
from patcher.targets.multi_write import has_unfinished_marker
from patcher.targets.tree import Tree
from patcher.trees.drift import Drift, detect_drift
from patcher.trees.ownership import list_truncated_files
from patcher.trees.rebase_guard import REBASE_STATE_PATH
from patcher.trees.receipt import list_applied_set_names
lazy from patcher.sets.catalog import Selection
lazy from patcher.sets.manifest import PatchSet
lazy from patcher.targets.installation import Installation, get_patch_marker_file
lazy from patcher.targets.installed_tree import InstalledTree

_DRIFT_CODES = frozendict(
    {
        Drift.REVERTED: codes.FILE_REVERTED,
        Drift.MODIFIED: codes.FILE_MODIFIED,
        Drift.MODE_CHANGED: codes.FILE_MODE_CHANGED,
        Drift.MISSING: codes.FILE_MISSING,
    }
)


def status(
    target: Tree | Installation, expected: Iterable[str] = (), *, selection: Selection | None = None
) -> Report:
    """Return a report of the sets that are applied to `target`.

    It has `problems` if the files do not match the receipt, if a set named in `expected` is not
    applied, or if a distribution is unpatched although `selection` has user sets for it.
    """
    if isinstance(target, Tree):
        report = _inspect_tree(target)
        tree_reports = [report]
    else:
        user_sets = selection.list_user_sets() if selection else []
        upstreams = {step.upstream for patch_set in user_sets for step in patch_set.steps}
        tree_reports = [
            _inspect_installed_tree(tree, user_sets)
            for tree in target.list_patched_trees(extra_names=upstreams)
        ]
        report = target.combine_reports(tree_reports)
    applied_names = {
        name for tree_report in tree_reports for name in list_applied_set_names(tree_report.sets)
    }
    for name in expected:
        if name not in applied_names:
            report.add_diagnostics(codes.SET_NOT_APPLIED.create(set_name=name))
    return report


def read_recorded_report(tree: Tree) -> Report:
    """Return a report of the release and the sets in the receipt of `tree`, without checking it."""
    root = str(tree.root.absolute())
    if receipt := tree.read_receipt():
        return Report(receipt.upstream, receipt.version, root, sets=receipt.sets)
    try:
        upstream, version = tree.identify_release()
    except BadInputError:
        if not has_interrupted_write(tree.root, tree.receipt_directory):
            raise
        # The interrupted command had the version as an option, and has not yet written a receipt.
        return Report("", "", root)
    return Report(upstream, str(version), root)


def _inspect_tree(tree: Tree) -> Report:
    # The lock waits for a write in progress, which would otherwise be reported as interrupted.
    with lock_directory(tree.root, fcntl.LOCK_SH):
        report = read_recorded_report(tree)
        if has_interrupted_write(tree.root, tree.receipt_directory) or has_unfinished_marker(tree):
            report.add_diagnostics(codes.WRITE_INTERRUPTED.create())
        elif (tree.root / REBASE_STATE_PATH).exists():
            report.add_diagnostics(codes.REBASE_IN_PROGRESS.create())
        elif receipt := tree.read_receipt():
            if truncated_paths := list_truncated_files(tree.root, receipt):
                report.add_diagnostics(codes.FILES_TRUNCATED.create(paths=sorted(truncated_paths)))
            for path, drift in detect_drift(tree.root, receipt).items():
                _add_drift_diagnostic(report, _DRIFT_CODES[drift].create(path=path))
    return report


def _add_drift_diagnostic(report: Report, diagnostic: Diagnostic) -> None:
    """Add `diagnostic` to `report`, and to each file result that changed its path."""
    report.add_diagnostics(diagnostic)
    for result in report.sets:
        for file in result.files:
            if diagnostic.path in file.targets and file.status is not Status.UPSTREAMED:
                file.add_diagnostics(diagnostic)
                result.status = Status.CONFLICT


def _inspect_installed_tree(tree: InstalledTree, user_sets: Iterable[PatchSet]) -> Report:
    report = _inspect_tree(tree)
    report.add_diagnostics(*tree.list_installation_problems(), *tree.list_installation_notes())
    if report.sets:
        return report
    name = tree.distribution.name
    if get_patch_marker_file(tree.distribution).exists():
        report.add_diagnostics(codes.PATCH_REMOVED.create(distribution=name))
    elif set_names := [patch_set.name for patch_set in user_sets if patch_set.get_steps(name)]:
        report.add_diagnostics(
            codes.DISTRIBUTION_UNPATCHED.create(
                distribution=name,
                set_names=sorted(set_names),
                target_option=tree.command_line_option,
            )
        )
    return report
