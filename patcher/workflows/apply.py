"""`vpatch apply`: apply sets to a release, a tree or an installation."""

from collections.abc import Sequence
from pathlib import Path

from patcher._util.operation_cache import operation_scope
from patcher.diagnostics.codes import deploy as codes
from patcher.engine import apply_sets
from patcher.engine.preexisting_faults import list_strict_problems
from patcher.errors import BadInputError
from patcher.fs.locks import lock_path
from patcher.fs.paths import StrPath
from patcher.fs.views import Edits, PatchedFiles
from patcher.progress import Progress
from patcher.releases.release import Release
from patcher.releases.schema import ReleaseKind
from patcher.report import Report
from patcher.sets.catalog import Selection
from patcher.targets.multi_write import lock_and_recover_trees, write_plans
from patcher.targets.tree import Tree
from patcher.targets.tree_patch import compute_tree_patch
from patcher.trees.output import ReleaseUnpacker, get_default_output_directory, write_output_tree
from patcher.trees.rebase_guard import check_no_stopped_rebase
from patcher.trees.receipt import render_receipt_files
from patcher.workflows.unpack import create_unpacker, unpack_in_background
lazy from patcher.targets.installation import Installation, get_patch_marker_file
lazy from patcher.targets.set_assignment import assign_sets


@operation_scope()
def apply(
    target: Release | Tree | Installation,
    selection: Selection,
    *,
    out: StrPath | None = None,
    accept_review: bool = False,
    strict: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Write a patched copy of a release to `out`, or patch a tree or an installation in place.

    The write is atomic. Nothing is written if the returned report has `problems`. With
    `strict`, a fault that a set has on its own base is a problem.
    """
    if isinstance(target, Release):
        return _apply_to_release(target, selection, out, accept_review, strict, progress)
    if out:
        option = "--tree" if isinstance(target, Tree) else "--python"
        raise BadInputError(f"{option} patches in place, so it takes no --out. Remove one of them.")
    if isinstance(target, Tree):
        (report,) = _apply_to_trees([(target, selection)], accept_review, strict, progress)
        return report
    return _apply_to_installation(target, selection, accept_review, strict, progress)


def write_patched_release(
    output_directory: Path,
    release: Release,
    files: PatchedFiles,
    report: Report,
    extra_edits: Edits | None = None,
    unpack_release: ReleaseUnpacker | None = None,
) -> None:
    """Write `release` with the edits of `files` and a receipt, and record the write in `report`.

    The receipt does not list `extra_edits`. The caller must hold the lock on `output_directory`.
    """
    report.tree = str(output_directory)
    if release.kind is ReleaseKind.WHEEL:
        report.add_diagnostics(codes.SOURCES_ONLY.create())
    edits = {**files.edits, **render_receipt_files(report, files), **(extra_edits or {})}
    unpack_release = unpack_release or create_unpacker(release)
    report.written = write_output_tree(
        output_directory, unpack_release, release.get_checksums(), edits, files.modes
    )


def _apply_to_release(
    release: Release,
    selection: Selection,
    out: StrPath | None,
    accept_review: bool,
    strict: bool,
    progress: Progress | None,
) -> Report:
    name, version = release.upstream, release.version
    output_directory = Path(out or get_default_output_directory(name, version)).resolve()
    with (
        lock_path(output_directory),
        unpack_in_background(release, output_directory) as unpack_release,
    ):
        stack = apply_sets(
            release, name, version, selection, accept_review, progress, strict=strict
        )
        if not stack.report.problems:
            check_no_stopped_rebase(output_directory)
            write_patched_release(
                output_directory, release, stack.files, stack.report, unpack_release=unpack_release
            )
    return stack.report


def _apply_to_trees(
    assignments: Sequence[tuple[Tree, Selection]],
    accept_review: bool,
    strict: bool,
    progress: Progress | None,
) -> list[Report]:
    """Patch each tree with its selection. If any report has a problem, write no tree."""
    with lock_and_recover_trees([tree for tree, _ in assignments]):
        plans, reports = [], []
        for tree, selection in assignments:
            plan, report = compute_tree_patch(tree, selection, accept_review, progress)
            if strict:
                report.add_diagnostics(*list_strict_problems(report.sets))
            plans.append(plan)
            reports.append(report)
        if not any(report.problems for report in reports):
            for report, is_written in zip(reports, write_plans(plans), strict=True):
                report.written = is_written
    return reports


def _apply_to_installation(
    installation: Installation,
    selection: Selection,
    accept_review: bool,
    strict: bool,
    progress: Progress | None,
) -> Report:
    assignments = assign_sets(installation, selection)
    reports = _apply_to_trees(assignments, accept_review, strict, progress)
    is_patched = not any(report.problems for report in reports)
    for (tree, _), report in zip(assignments, reports, strict=True):
        report.add_diagnostics(*tree.list_installation_notes())
        if is_patched:
            marker_file = get_patch_marker_file(tree.distribution)
            marker_file.parent.mkdir(parents=True, exist_ok=True)
            marker_file.touch()
    return installation.combine_reports(reports)
