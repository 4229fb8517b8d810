"""Apply and record the sets of a rebase in order, up to the first that needs the user."""

from collections.abc import Iterator
from dataclasses import replace

from patcher.authoring.resolution import prepare_editable_tree, read_resolution
from patcher.authoring.step_writer import StepWriter
from patcher.diagnostics.codes import authoring as codes
from patcher.engine.application import SetApplication
from patcher.engine.applier import SetApplier
from patcher.engine.base_cache import BaseUnavailableError
from patcher.engine.diff_files import compute_fingerprint
from patcher.engine.diff_steps import include_shipped_files
from patcher.engine.fallback import apply_set_with_fallback
from patcher.engine.report_builder import ReportBuilder
from patcher.errors import NeedsPersonError
from patcher.fs.views import DirectoryFiles, Edits, PatchedFiles
from patcher.report import Report
from patcher.sets.catalog import Selection
from patcher.sets.plan import PlannedSet
from patcher.statuses import Status
from patcher.trees.rebase_guard import REBASE_STATE_PATH
from patcher.workflows.rebase.state import RebaseState
from patcher.workspace import Workspace


class RebaseSequencer:
    """Runs one invocation of a rebase, in memory. Its caller writes the tree and the sets."""

    def __init__(
        self, applier: SetApplier, selection: Selection, *, accept_review: bool, strict: bool
    ) -> None:
        self._applier = applier
        self._accept_review = accept_review
        self._planned_sets = applier.plan_selection(selection, use_nearest_steps=True)
        self._applications: list[SetApplication] = []
        self._workspace = Workspace(applier.release.files)
        self.report_builder = ReportBuilder(applier.release, strict=strict)
        self.tree_files = self._workspace.files
        """What the tree must contain."""
        self.stopped_application: SetApplication | None = None
        """The set that the user has to resolve or review in the tree."""

    def run_dry(self) -> Report:
        """Apply all sets without stopping or recording, and return the report."""
        for application in self._apply_pending_sets():
            self._complete_set(application, accept_review=self._accept_review)
        self.report_builder.require_supported_set()
        return self.report_builder.build(self.tree_files)

    def run_until_stop(self, step_writer: StepWriter) -> None:
        """Apply and record the pending sets, until one has a problem or none is left."""
        for application in self._apply_pending_sets():
            if application.is_skipped:
                self._complete_set(application, accept_review=self._accept_review)
            elif self._needs_user(application):
                self._stop_at(application)
            else:
                recorded = step_writer.record_unedited_result(application)
                self._complete_set(recorded, accept_review=self._accept_review)
            if self.report_builder.has_problems:
                break
        if pending_names := [pending.patch_set.name for pending in self._list_pending_sets()]:
            self.report_builder.add_diagnostics(codes.PENDING_SETS.create(set_names=pending_names))
        self.report_builder.require_supported_set()

    def resume(
        self, step_writer: StepWriter, state: RebaseState, tree_files: PatchedFiles, *, verify: bool
    ) -> bool:
        """Record the stopped set as the user left it in `tree_files`.

        Return whether that succeeded. If not, the report says what is left to do.
        """
        application = self._replay_until_stopped_set(step_writer, state)
        if application is None:
            return False
        edited_paths = application.after.files.list_differing_paths(
            tree_files, {*tree_files.edits, *application.after.edits}
        )
        if state.has_conflict or application.status is Status.CONFLICT or edited_paths:
            application = read_resolution(application, tree_files, verify=verify)
            if application.status is not Status.CONFLICT:
                application = step_writer.record_resolution(application)
        else:
            application = step_writer.record_unedited_result(application)
        self._complete_set(application, accept_review=True)
        return not self.report_builder.has_problems

    def render_state_edits(self, state: RebaseState) -> Edits:
        """Return the edit to the tree's state file: `state` with the stopped set, or a deletion."""
        stopped = self.stopped_application
        if stopped is None:
            return {REBASE_STATE_PATH: None}
        return replace(
            state,
            stopped_set_name=stopped.name,
            base_fingerprint=compute_fingerprint(stopped.before),
            has_conflict=stopped.status is Status.CONFLICT,
            overlapping_sets=tuple(sorted(stopped.overlapping_sets)),
        ).to_edits()

    def _replay_until_stopped_set(
        self, step_writer: StepWriter, state: RebaseState
    ) -> SetApplication | None:
        """Apply the sets before the stopped set again, and return that set's application.

        Raise `NeedsPersonError` unless they give the same result as when the rebase stopped.
        Return None if `strict` rejects one of them.
        """
        unwritten_sets = _find_unwritten_sets(
            state, DirectoryFiles(self._applier.catalog.directory)
        )
        for application in self._apply_pending_sets(state):
            if application.name == state.stopped_set_name:
                is_base_unchanged = (
                    compute_fingerprint(application.before) == state.base_fingerprint
                )
                has_problems = self.report_builder.has_problems or application.is_skipped
                if is_base_unchanged and not has_problems:
                    return application
                break
            if application.name in unwritten_sets and not application.has_failed:
                application = step_writer.record_unedited_result(application)
            self._complete_set(application, accept_review=True)
            if self.report_builder.has_strict_problems:
                return None
        raise NeedsPersonError(
            f"The sets up to {state.stopped_set_name} have changed since the rebase stopped. "
            "Undo that change, or run `vpatch rebase --abort`, which keeps your edits."
        )

    def _list_pending_sets(self) -> list[PlannedSet]:
        return self._planned_sets[len(self._applications) :]

    def _apply_pending_sets(self, state: RebaseState | None = None) -> Iterator[SetApplication]:
        """Yield the application of each pending set. Complete each before taking the next."""
        for planned_set in self._list_pending_sets():
            application = self._applier.skip_if_inapplicable(
                planned_set, self._workspace, self._applications
            )
            if not application and state and planned_set.patch_set.name == state.stopped_set_name:
                application = self._load_without_merging(planned_set, state)
            yield application or apply_set_with_fallback(
                self._applier, planned_set, self._workspace
            )

    def _load_without_merging(
        self, planned_set: PlannedSet, state: RebaseState
    ) -> SetApplication | None:
        """Return an application with the stopped set's diff but no edits, if that suffices.

        The tree has the resolution of a diff's conflict, so the slow merge need not run again.
        """
        if not state.has_conflict or not all(step.is_diff for step in planned_set.steps):
            return None
        try:
            based_diff = self._applier.base_cache.load_diff(
                self._applier.release, planned_set, planned_set.steps[0]
            )
        except BaseUnavailableError:
            return None
        based_diff = include_shipped_files(based_diff, self._workspace.files)
        return SetApplication(
            planned_set=planned_set,
            before=self._workspace,
            after=self._workspace,
            based_diffs=(based_diff,),
            unshipped_diffs=tuple(based_diff.changeset.unshipped),
            overlapping_sets=frozenset(state.overlapping_sets),
        )

    def _needs_user(self, application: SetApplication) -> bool:
        if application.status is Status.REVIEW:
            return not self._accept_review
        return application.status is Status.CONFLICT

    def _stop_at(self, application: SetApplication) -> None:
        editable_tree = prepare_editable_tree(application)
        self._complete_set(editable_tree.application, accept_review=self._accept_review)
        self.stopped_application = editable_tree.application
        self.tree_files = editable_tree.files

    def _complete_set(self, application: SetApplication, *, accept_review: bool) -> None:
        """Add `application` to the report and, unless it failed, to the stack."""
        self.report_builder.add_set(application, accept_review=accept_review)
        self._applications.append(application)
        if not application.has_failed:
            self._workspace = application.after
            self.tree_files = application.after.files


def _find_unwritten_sets(state: RebaseState, set_files: DirectoryFiles) -> set[str]:
    """Return the sets that a killed command listed in `state` but did not write."""
    return {
        path.partition("/")[0]
        for path, replaced_file in state.replaced_files.items()
        if set_files.read(path) == replaced_file.original_content
    }
