"""Start, continue and abort a rebase. As in git, it stops at the first set that needs the user."""

import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

from packaging.version import Version

from patcher._util.gc import pause_gc
from patcher.authoring.staging import StagingArea, open_staging_area
from patcher.authoring.step_writer import StepWriter
from patcher.authoring.user_tree import has_user_edits, update_tree_in_place
from patcher.diagnostics.codes import authoring as codes
from patcher.engine.applier import SetApplier
from patcher.errors import BadInputError, NeedsPersonError, join_truncated
from patcher.fs.durability import sync_files
from patcher.fs.locks import lock_path
from patcher.fs.paths import StrPath
from patcher.fs.transaction import commit_edits, compute_digest, recover_interrupted_write
from patcher.fs.views import DirectoryFiles
from patcher.progress import Progress
from patcher.releases.release import Release
from patcher.report import Report
from patcher.sets.catalog import Selection
from patcher.sets.directory import lock_for_writing, write_sets
from patcher.targets.base_release import fetch_matching_release
from patcher.targets.tree import Tree, read_tree_edits, resolve_target_release
from patcher.trees.ownership import check_replaceable, remove_metadata
from patcher.trees.rebase_guard import REBASE_STATE_PATH
from patcher.trees.registry import register_tree
from patcher.workflows.apply import write_patched_release
from patcher.workflows.rebase.sequencer import RebaseSequencer
from patcher.workflows.rebase.state import RebaseState, read_rebase_state
from patcher.workflows.unpack import unpack_in_background


@pause_gc()
def rebase(
    target: Release | Tree,
    selection: Selection,
    *,
    out: StrPath | None = None,
    accept_review: bool = False,
    strict: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Apply `selection` to `target`, write the tree `out`, and record the results in the sets.

    If the report has problems and a tree, resolve them there and call `continue_rebase`.
    `dry_run` reports on every set and writes nothing. With `strict`, nothing is written if a set
    has a fault on its own base.
    """
    release = resolve_target_release(target)
    if dry_run:
        with selection.lock() as locked_selection:
            applier = SetApplier.from_release(locked_selection.catalog, release, progress)
            return RebaseSequencer(
                applier, locked_selection, accept_review=accept_review, strict=strict
            ).run_dry()

    root = Path(out or Path("build", f"rebase-{release.upstream}-{release.version}")).resolve()
    sets_directory = selection.catalog.directory
    with (
        lock_path(root),
        unpack_in_background(release, root) as unpack,
        open_staging_area(sets_directory, progress) as staging,
    ):
        state = _create_state(root, release, selection)
        selection = selection.with_catalog(staging.catalog)
        applier = SetApplier.from_release(staging.catalog, release, progress)
        sequencer = RebaseSequencer(applier, selection, accept_review=accept_review, strict=strict)
        sequencer.run_until_stop(StepWriter(staging, applier))
        report_builder, tree_files = sequencer.report_builder, sequencer.tree_files
        if report_builder.has_strict_problems or (
            report_builder.has_problems and not sequencer.stopped_application
        ):
            return report_builder.build(tree_files)

        _stage_bundled_selection(staging, selection)
        state = state.with_replaced_files(staging.compute_edits())
        report_builder.add_diagnostics(*staging.diagnostics)
        report = report_builder.build(tree_files, includes_conflicts=True)
        staging.check_unchanged()
        # The tree is written first, because `--abort` restores the sets from its state file.
        state_edits = sequencer.render_state_edits(state)
        write_patched_release(root, release, tree_files, report, state_edits, unpack)
        if sequencer.stopped_application:
            sync_files(root, [REBASE_STATE_PATH])
        staging.commit()
    register_tree(sets_directory, root)
    return report


@pause_gc()
def continue_rebase(
    root: StrPath,
    *,
    accept_review: bool = False,
    strict: bool = False,
    verify: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Record the stopped set as it is in the tree at `root`, and rebase the remaining sets.

    With `verify`, a resolution that has verification faults is refused. With `strict`, nothing is
    written if a set has a fault on its own base.
    """
    root = Path(root).resolve()
    with lock_path(root):
        state = _load_stopped_rebase(root)
        release = fetch_matching_release(
            root, state.upstream, Version(state.version), state.reference, progress or Progress()
        )
        current_files, tree_diagnostics = read_tree_edits(root, release)
        with open_staging_area(state.sets_directory, progress) as staging:
            patch_sets = tuple(map(staging.catalog.load_set, state.set_names))
            selection = Selection(staging.catalog, patch_sets, frozenset(state.explicit_names))
            applier = SetApplier.from_release(staging.catalog, release, progress)
            sequencer = RebaseSequencer(
                applier, selection, accept_review=accept_review, strict=strict
            )
            step_writer, report_builder = StepWriter(staging, applier), sequencer.report_builder
            report_builder.add_diagnostics(*tree_diagnostics)
            is_resumed = sequencer.resume(step_writer, state, current_files, verify=verify)
            if is_resumed:
                sequencer.run_until_stop(step_writer)
            if not is_resumed or report_builder.has_strict_problems:
                report = report_builder.build(current_files, includes_conflicts=True)
                return replace(report, tree=str(root))

            _stage_bundled_selection(staging, selection)
            state = replace(
                state.with_replaced_files(staging.compute_edits()), has_resolutions=True
            )
            report_builder.add_diagnostics(*staging.diagnostics)
            report = report_builder.build(sequencer.tree_files, includes_conflicts=True)
            # The state is written before the sets, so that `--abort` can restore them.
            commit_edits(root, state.to_edits())
            with staging.commit_with_rollback():
                update_tree_in_place(
                    root,
                    current_files=current_files,
                    new_files=sequencer.tree_files,
                    report=report,
                    metadata_edits=sequencer.render_state_edits(state),
                )
    return replace(report, tree=str(root), written=True)


def abort_rebase(root: StrPath, progress: Progress | None = None) -> Report:
    """Restore the sets, and delete the tree at `root`. A tree with the user's edits is renamed."""
    root = Path(root).resolve()
    with lock_path(root):
        state = _load_stopped_rebase(root)
        report = Report(state.upstream, state.version, written=True)
        _restore_sets(state, root)
        if has_user_edits(root) or state.has_resolutions:
            candidates = (root.with_name(f"{root.name}.aborted-{number}") for number in count(1))
            kept_directory = root.rename(next(path for path in candidates if not path.exists()))
            remove_metadata(kept_directory)
            report.add_diagnostics(codes.TREE_KEPT.create(directory=kept_directory))
        else:
            shutil.rmtree(root)
    return report


def _create_state(root: Path, release: Release, selection: Selection) -> RebaseState:
    """Return the state of a new rebase into the tree at `root`.

    It may replace a stopped rebase whose tree is unedited, for example after a rule was corrected.
    It then inherits what that rebase wrote to the sets, so that `--abort` undoes both.
    """
    state = RebaseState(
        upstream=release.upstream,
        version=str(release.version),
        reference=release.reference,
        sets_directory=str(selection.catalog.directory.resolve()),
        set_names=[patch_set.name for patch_set in selection.sets],
        explicit_names=sorted(selection.explicit_names),
    )
    previous = read_rebase_state(root)
    if previous is None:
        return state  # any other content of `root` is checked when the tree is written
    try:
        check_replaceable(root, release.get_checksums())
    except NeedsPersonError:
        raise NeedsPersonError(
            f"{root}: a rebase has stopped in this tree, and the tree has been edited since. "
            "Run `vpatch rebase --continue`, or `vpatch rebase --abort`, which keeps your edits."
        ) from None
    if previous.sets_directory != state.sets_directory:
        return state
    return replace(
        state, replaced_files=previous.replaced_files, has_resolutions=previous.has_resolutions
    )


def _load_stopped_rebase(root: Path) -> RebaseState:
    """Roll back any interrupted write to the tree at `root`, and return its rebase state."""
    if root.is_dir():
        recover_interrupted_write(root)
    state = read_rebase_state(root)
    if state is None:
        raise BadInputError(f"No rebase has stopped in {root}. Start one with `vpatch rebase`.")
    return state


def _stage_bundled_selection(staging: StagingArea, selection: Selection) -> None:
    """Copy the whole default selection of bundled sets if the rebase has copied one of them.

    Once the user has a set, commands no longer select the bundled ones by default.
    """
    is_default_selection = not staging.catalog.user_set_names and not selection.explicit_names
    if is_default_selection and staging.new_set_names:
        staging.copy_bundled_sets(selection.sets)


def _restore_sets(state: RebaseState, root: Path) -> None:
    """Undo the rebase's writes to the sets, unless that would discard a later edit."""
    directory = Path(state.sets_directory)
    with lock_for_writing(directory):
        original_contents, current_digests, edited_paths = {}, {}, []
        for path, (original_content, written_digest) in state.replaced_files.items():
            original_contents[path] = original_content
            current_digests[path] = compute_digest(DirectoryFiles(directory).read(path))
            if current_digests[path] not in (written_digest, compute_digest(original_content)):
                edited_paths.append(path)
        if edited_paths:
            raise NeedsPersonError(
                f"{directory}: aborting would discard the edits made to "
                f"{join_truncated(edited_paths)} after the rebase wrote them. "
                f"Undo those edits, or delete {root} to keep the sets as they are."
            )
        write_sets(directory, original_contents, current_digests)
