"""The `capture` command: record the user's edits to a tree as the diff of a set."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from patcher._util.gc import pause_gc
from patcher.authoring.diff_builder import build_step_diff
from patcher.authoring.rejects import find_reject_paths
from patcher.authoring.resolution import prepare_editable_tree, read_resolution
from patcher.authoring.staging import open_staging_area
from patcher.authoring.step_writer import StepWriter
from patcher.authoring.user_tree import update_tree_in_place
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import authoring as codes
from patcher.engine.application import SetApplication
from patcher.engine.applier import SetApplier
from patcher.engine.base_cache import ReleaseView
from patcher.engine.edits import replay_edits
from patcher.engine.fallback import apply_set_with_fallback
from patcher.engine.report_builder import ReportBuilder
from patcher.errors import BadInputError, NeedsPersonError, find_close_match, join_truncated
from patcher.fs.locks import lock_path
from patcher.fs.paths import StrPath
from patcher.fs.transaction import compute_digest, recover_interrupted_write
from patcher.fs.views import DirectoryFiles, PatchedFiles
from patcher.patchfiles.mail import CommitMetadata
from patcher.progress import Progress
from patcher.report import Report
from patcher.sets.names import validate_set_name
from patcher.sets.plan import plan_new_set
from patcher.statuses import Status
from patcher.targets.base_release import find_base_release
from patcher.targets.tree import Tree, read_tree_edits
from patcher.trees.rebase_guard import check_no_stopped_rebase
from patcher.trees.receipt import EDITED_SET_PATH, Receipt, read_receipt


class _TreeBaseline(NamedTuple):
    """What a tree had before the user edited it, reconstructed from the current sets."""

    applications: list[SetApplication]
    """The tree's sets in order. A new set comes last, and has no edits."""
    files: PatchedFiles


@pause_gc()
def capture(
    name: str,
    tree: Tree,
    *,
    patches: StrPath | None = None,
    summary: str | None = None,
    verify: bool = True,
    force: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Record the edits to `tree` in the set `name`, which is created with `summary` if it is new.

    With `verify`, edits that have verification faults are refused. With `force`, the tree is
    recorded even if the sets have changed since it was written.
    """
    root = tree.root.resolve()
    check_no_stopped_rebase(root)
    with lock_path(root), open_staging_area(patches, progress) as staging:
        recover_interrupted_write(root)
        receipt = read_receipt(root)
        release = find_base_release(tree, receipt, progress or Progress())
        applier = SetApplier.from_release(staging.catalog, release, progress)
        baseline = _reconstruct_baseline(applier, name, root, receipt)
        _check_baseline_current(baseline, root, receipt, force=force)
        current_files, tree_diagnostics = read_tree_edits(root, release)
        report_builder = ReportBuilder(applier.release)
        report_builder.add_diagnostics(*tree_diagnostics)

        original = next(
            application for application in baseline.applications if application.name == name
        )
        edited_paths = baseline.files.list_differing_paths(
            current_files, {*baseline.files.edits, *current_files.edits}
        )
        set_files = _remove_later_sets(original, baseline, current_files, edited_paths)
        captured = read_resolution(original, set_files, verify=verify)
        has_conflict = captured.status is Status.CONFLICT
        is_up_to_date = not (has_conflict or edited_paths or original.status.is_blocking)
        if is_up_to_date:
            captured = original
            report_builder.add_diagnostics(codes.NO_NEW_EDITS.create())
        elif not has_conflict:
            pin_version = _must_pin_version(original, applier.release, root)
            step_writer = StepWriter(staging, applier)
            captured = _record_edits(step_writer, captured, root, summary, pin_version=pin_version)

        for application in baseline.applications:
            if application is not original:
                report_builder.add_set(application, accept_review=True)
            elif original.planned_set.steps or not is_up_to_date:  # omit a new set without edits
                report_builder.add_set(captured, accept_review=True)
        report = report_builder.build(current_files, includes_conflicts=True)
        if report.problems or is_up_to_date:
            return replace(report, tree=str(root))

        report.add_diagnostics(*staging.diagnostics, *_find_outdated_diffs(applier, name))
        kept_paths = current_files.edits.keys() - find_reject_paths(original, current_files)
        kept_edits = {path: current_files.edits[path] for path in kept_paths}
        new_files = PatchedFiles(release, kept_edits, current_files.modes)
        with staging.commit_with_rollback():
            update_tree_in_place(
                root, current_files=current_files, new_files=new_files, report=report
            )
    return replace(report, tree=str(root), written=True)


def _reconstruct_baseline(
    applier: SetApplier, name: str, root: Path, receipt: Receipt | None
) -> _TreeBaseline:
    """Apply the sets that `receipt` lists, and add the set `name` if it is new."""
    applied_names = receipt.applied_set_names if receipt else []
    if name in applier.catalog and name not in applied_names:
        raise BadInputError(
            f"{root}: the set {name} is not applied to this tree, so capturing would discard its "
            f"diff. Run `vpatch edit {name}` first, or capture under a new name."
        )
    planned_sets = applier.plan_named_sets(applied_names)
    applications, workspace = applier.apply_stack(planned_sets, apply_set_with_fallback)
    if name not in applied_names:
        new_set = plan_new_set(applier.catalog, validate_set_name(name))
        applications.append(SetApplication(planned_set=new_set, before=workspace, after=workspace))
    last_application = applications[-1]
    if last_application.name == name and not last_application.is_skipped:
        return _TreeBaseline(applications, prepare_editable_tree(last_application).files)
    return _TreeBaseline(applications, workspace.files)


def _check_baseline_current(
    baseline: _TreeBaseline, root: Path, receipt: Receipt | None, *, force: bool
) -> None:
    """Raise `NeedsPersonError` if the sets no longer give the files that `receipt` records."""
    files = baseline.files
    changes = receipt.changes if receipt else {}
    outdated_paths = []
    for path in {*changes, *files.edits}:
        content = files.read(path)
        written_digest = (
            changes[path].after if path in changes else compute_digest(files.base.read(path))
        )
        # After a killed capture, the set matches the tree although the receipt is outdated.
        if compute_digest(content) != written_digest and content != DirectoryFiles(root).read(path):
            outdated_paths.append(path)
    if outdated_paths and not force:
        raise NeedsPersonError(
            f"{root}: the sets have changed since this tree was written "
            f"({join_truncated(outdated_paths)}), and capturing would undo that. "
            "Run `vpatch edit` with another --out and copy your edits there, or add --force."
        )
    skipped_names = [
        application.name for application in baseline.applications if application.is_skipped
    ]
    if skipped_names:
        raise NeedsPersonError(
            f"{root}: the sets have changed since this tree was written, and some no longer apply "
            f"({join_truncated(skipped_names)}). Undo that change, or rebase those sets first."
        )


def _remove_later_sets(
    application: SetApplication,
    baseline: _TreeBaseline,
    current_files: PatchedFiles,
    edited_paths: list[str],
) -> PatchedFiles:
    """Return `current_files` without the edits of the sets that follow `application`."""
    later_applications = baseline.applications[baseline.applications.index(application) + 1 :]
    if not later_applications:
        return current_files
    set_files = application.after.files
    replayed = replay_edits(
        old_files=baseline.files, new_files=current_files, paths=edited_paths, onto=set_files
    )
    if replayed is None:
        later_names = [later.name for later in later_applications if later.list_changed_paths()]
        raise NeedsPersonError(
            f"Your edits touch the lines of a set that comes after {application.name} "
            f"({join_truncated(later_names)}). Capture them in that set, or under a new name."
        )
    return PatchedFiles(
        set_files.base, {**set_files.edits, **replayed.edits}, {**set_files.modes, **replayed.modes}
    )


def _must_pin_version(application: SetApplication, release: ReleaseView, root: Path) -> bool:
    """Return whether the new diff must be limited to the version of the checkout at `root`.

    A change that looks upstreamed there may be the user's own commit, which later releases lack.
    Raise `NeedsPersonError` if it certainly is: a diff's own base release cannot have its change.
    """
    has_upstreamed_file = any(
        result.status is Status.UPSTREAMED for result in application.file_results.values()
    )
    if not has_upstreamed_file or not (root / ".git").exists():
        return False
    for step in application.planned_set.steps:
        if step.base == release.version and not step.is_from(release.reference):
            raise NeedsPersonError(
                f"{root}: changes of {application.name} have been committed, so a new diff for "
                f"{release.label} would lack them. Nothing was recorded. Undo that commit with "
                f"`git reset --soft`, or run `vpatch edit {application.name}` and copy your edits "
                "there."
            )
    return True


def _record_edits(
    step_writer: StepWriter,
    application: SetApplication,
    root: Path,
    summary: str | None,
    *,
    pin_version: bool,
) -> SetApplication:
    """Stage the diff of `application`, and first the set itself if it is new."""
    applier, name = step_writer.applier, application.name
    step_diff = build_step_diff(applier, application)
    if name not in applier.catalog:
        metadata = CommitMetadata(summary or f"Edits to {applier.release.label}")
        step_writer.staging.create_set(name, metadata, step_diff.required_sets)
        step_diff = step_diff._replace(required_sets=())  # the whole set requires them
        edited_set_name = os.fsdecode(DirectoryFiles(root).read(EDITED_SET_PATH) or b"")
        if name != edited_set_name:  # the name may be misspelled
            known_names = [edited_set_name, *applier.catalog.user_set_names]
            application = application.with_diagnostics(
                codes.NEW_SET.create(
                    set_name=name, similar_name=find_close_match(name, known_names)
                )
            )
    return step_writer.add_diff_step(application, step_diff, pin_version=pin_version)


def _find_outdated_diffs(applier: SetApplier, name: str) -> list[Diagnostic]:
    """Return notes on the diffs that predate the new version of the set `name`."""
    release, catalog = applier.release, applier.catalog
    diagnostics = []
    steps = catalog.load_set(name).get_steps(release.upstream)
    if other_bases := {step.base for step in steps} - {None, release.version}:
        diagnostics.append(codes.OTHER_DIFFS_OUTDATED.create(versions=other_bases))
    dependent_sets = {
        planned_set.patch_set.name
        for planned_set in applier.plan_named_sets(catalog.user_set_names)
        if name in planned_set.requires
    }
    if dependent_sets:
        diagnostics.append(
            codes.DEPENDENT_SETS_OUTDATED.create(
                set_name=name,
                dependent_sets=dependent_sets,
                requirement=f"{release.upstream}=={release.version}",
            )
        )
    return diagnostics
