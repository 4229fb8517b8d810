"""Apply patches to a release, each on top of the previous ones, and record each as a set."""

from dataclasses import replace
from typing import NamedTuple

from patcher.authoring.diff_builder import StepDiff, build_step_diff
from patcher.authoring.staging import StagingArea
from patcher.authoring.step_writer import StepWriter
from patcher.diagnostics.codes import authoring as codes
from patcher.engine.application import ApplicationBuilder, BasedDiff, SetApplication
from patcher.engine.applier import SetApplier
from patcher.engine.base_cache import BaseUnavailableError
from patcher.engine.diff_files import UNKNOWN_BASE_HEADER
from patcher.engine.diff_steps import merge_diff, write_diff_edits
from patcher.engine.edits import apply_import_path_edits
from patcher.errors import BadInputError, join_truncated
from patcher.fs.views import Files, InMemoryFiles
from patcher.patchfiles.changeset import Changeset
from patcher.patchfiles.upstreams import find_foreign_upstreams
from patcher.sets.catalog import Selection
from patcher.sets.plan import PlannedSet, plan_new_set
from patcher.statuses import Status
from patcher.verify import Fault, find_new_faults
from patcher.verify.faults import FaultKind
from patcher.workflows.imports.options import ImportOptions
from patcher.workflows.imports.sources import SourcePatch
from patcher.workspace import Workspace


class PatchImportResult(NamedTuple):
    application: SetApplication
    is_accepted: bool
    """Whether the patch needs nothing from the user, so that later ones can build on it."""


class _LocatedPatch(NamedTuple):
    """A patch whose hunks have been located in the files of `base`."""

    base: Workspace
    changeset: Changeset


class PatchImporter:
    """Imports a series of patches onto the release of one applier."""

    def __init__(
        self,
        staging: StagingArea,
        applier: SetApplier,
        options: ImportOptions,
        *,
        has_other_upstreams: bool,
    ) -> None:
        """With `has_other_upstreams`, requirements go on this release's step, not on the set."""
        self._staging = staging
        self._applier = applier
        self._options = options
        self._has_other_upstreams = has_other_upstreams
        self._imported_workspace: Workspace | None = None
        """The release with the patches that have been accepted so far."""

    def import_patch(self, patch: SourcePatch) -> PatchImportResult:
        """Apply `patch` on top of the previous ones, and stage its set if the result allows it."""
        try:
            application = self._apply_patch(patch).with_diagnostics(*patch.diagnostics)
        except BadInputError as error:
            raise BadInputError(f"{patch.source_label}: {error}") from None
        status = application.status
        if status is Status.UPSTREAMED:
            note = codes.ALREADY_UPSTREAMED.create(release=self._applier.release.label)
            return PatchImportResult(application.with_diagnostics(note), is_accepted=True)

        needs_review = status is Status.REVIEW and not self._options.accept_review
        # If all hunks match exactly, only faults need a review, and `apply` reports those again.
        is_review_deferred = needs_review and all(
            _matches_exactly(based_diff.changeset) for based_diff in application.based_diffs
        )
        if status is Status.CONFLICT or (needs_review and not is_review_deferred):
            if self._options.keep_conflicts:
                application = self._stage_set(patch, application, _copy_diff(patch, application))
            return PatchImportResult(application, is_accepted=False)

        step_diff = build_step_diff(self._applier, application)
        if is_review_deferred:
            step_diff = step_diff._replace(content=UNKNOWN_BASE_HEADER + step_diff.content)
            application = application.with_diagnostics(codes.REVIEW_DEFERRED.create())
        application = self._stage_set(patch, application, step_diff)
        self._imported_workspace = application.after
        return PatchImportResult(application, is_accepted=True)

    def _apply_patch(self, patch: SourcePatch) -> SetApplication:
        release = self._applier.release
        planned_set = self._plan_set(patch.set_name)
        base, changeset = self._find_base(patch, planned_set)
        foreign_paths = find_foreign_upstreams(changeset.unshipped, base.files, release.upstream)
        if foreign_paths and not self._options.keep_unshipped:
            raise BadInputError(
                f"the patch also changes {join_truncated(foreign_paths)} "
                f"({join_truncated(foreign_paths.values())}), which is not part of "
                f"{release.label}. Add `--upstream {min(foreign_paths)}==VERSION` to give it its "
                "own step, or use --exclude or --keep-unshipped."
            )
        builder = ApplicationBuilder(planned_set, base)
        based_diff = BasedDiff(base.files, changeset, release.label, is_base_exact=False)
        if _matches_exactly(changeset):
            _apply_without_merge(builder, based_diff)
        else:
            merge_diff(builder, based_diff, release.label)
            if builder.status is Status.APPLIED:
                builder.diagnostics.append(codes.IMPORTED_BY_MERGE.create())
        builder.add_line_counts()
        return builder.build()

    def _plan_set(self, set_name: str) -> PlannedSet:
        """Return the new or existing set `set_name` with its requirements, and no steps to run."""
        catalog = self._applier.catalog
        planned_set = plan_new_set(catalog, set_name)
        if set_name in catalog.user_set_names or set_name in self._staging.new_set_names:
            planned_set = replace(planned_set, patch_set=catalog.load_set(set_name))
        required_sets = self._applier.plan_named_sets(
            {*planned_set.patch_set.requires, *self._options.requires}
        )
        required_names = frozenset(required.patch_set.name for required in required_sets)
        return replace(planned_set, requires=required_names)

    def _find_base(self, patch: SourcePatch, planned_set: PlannedSet) -> _LocatedPatch:
        """Locate `patch` in what it was made on: the release, possibly with some user's sets."""
        try:
            default_base = self._imported_workspace or self._applier.get_base_workspace(
                planned_set.requires
            )
        except BaseUnavailableError as error:
            raise BadInputError(
                f"a required set is unavailable: {error}. Rebase that set first."
            ) from None
        default = _locate_patch(patch, default_base)
        if not self._applier.catalog.user_set_names or _applies_without_faults(default):
            return default
        for base in self._list_alternative_bases(patch, default_base):
            candidate = _locate_patch(patch, base)
            is_closer = candidate.changeset.is_exact and not default.changeset.is_exact
            if is_closer or _applies_without_faults(candidate):
                return candidate
        return default

    def _list_alternative_bases(
        self, patch: SourcePatch, default_base: Workspace
    ) -> list[Workspace]:
        """Return the release with all of the user's sets, then with each that shares a file."""
        catalog, base_names = self._applier.catalog, default_base.set_names
        patch_sets = tuple(map(catalog.load_set, (*catalog.user_set_names, *base_names)))
        planned_sets = self._applier.plan_selection(Selection(catalog, patch_sets, frozenset()))
        independent_sets = [
            planned_set
            for planned_set in planned_sets
            if patch.set_name not in (planned_set.patch_set.name, *planned_set.requires)
        ]
        applications, full_stack = self._applier.apply_stack(independent_sets)
        old_paths = {file_diff.old_path for file_diff in patch.file_diffs}
        single_set_bases = [
            self._applier.get_base_workspace({*base_names, application.name})
            for application in applications
            if not application.has_failed
            and application.name not in base_names
            and not old_paths.isdisjoint(application.file_results)
        ]
        return [full_stack, *single_set_bases]

    def _stage_set(
        self, patch: SourcePatch, application: SetApplication, step_diff: StepDiff
    ) -> SetApplication:
        """Stage `step_diff` as a step of the patch's set, and first the set itself if it is new."""
        release, patch_set = self._applier.release, application.planned_set.patch_set
        if any(step.has_base(release.upstream, release.version) for step in patch_set.steps):
            raise BadInputError(
                f"{patch.set_name} already has a diff for {release.label}. "
                "Change it with `vpatch edit`, or import under another --name."
            )
        unique_names = dict.fromkeys([*self._options.requires, *step_diff.required_sets])
        step_requirements = tuple(name for name in unique_names if name not in patch_set.requires)
        if not patch_set.steps:
            set_requirements: tuple[str, ...] = ()
            if step_requirements and not self._has_other_upstreams:
                set_requirements, step_requirements = step_requirements, ()
                application = application.with_diagnostics(
                    codes.REQUIRES_SETS.create(required_sets=set_requirements)
                )
            self._staging.create_set(patch.set_name, patch.metadata, set_requirements)
        return StepWriter(self._staging, self._applier).add_diff_step(
            application, step_diff._replace(required_sets=step_requirements)
        )


def _locate_patch(patch: SourcePatch, base: Workspace) -> _LocatedPatch:
    changeset = Changeset().apply_file_diffs(patch.file_diffs, base.files, patch.old_blobs)
    return _LocatedPatch(base, changeset)


def _matches_exactly(changeset: Changeset) -> bool:
    """Return whether every hunk was found with all of its context, at an unambiguous position."""
    return changeset.is_exact and not changeset.review_reasons


def _applies_without_faults(located_patch: _LocatedPatch) -> bool:
    base_files, changeset = located_patch.base.files, located_patch.changeset
    patched_files = apply_import_path_edits(base_files, changeset.after)
    return changeset.is_exact and not find_new_faults(
        base_files, patched_files, patched_files.edits
    )


def _copy_diff(patch: SourcePatch, application: SetApplication) -> StepDiff:
    """Return `patch` unchanged as a diff that requires every set that changes the same files."""
    body = b"".join(file_diff.render() for file_diff in patch.file_diffs)
    required_sets = application.before.find_sets_that_changed(*application.after.edits)
    return StepDiff(UNKNOWN_BASE_HEADER + body, tuple(sorted(required_sets)), changed_paths=[])


def _apply_without_merge(builder: ApplicationBuilder, based_diff: BasedDiff) -> None:
    """Write the result of a patch that matches exactly, and report its faults."""
    base_files, changeset = builder.before.files, based_diff.changeset
    edits = apply_import_path_edits(base_files, changeset.after).edits
    for tree_path, content in edits.items():
        if content != base_files.read(tree_path):
            builder.add_written_file(tree_path, base_files.to_import_path(tree_path), content)
    write_diff_edits(builder, based_diff, edits)
    patched_files = builder.after.files
    for fault in find_new_faults(base_files, patched_files, edits):
        if fault.finding.kind is FaultKind.SYNTAX:
            builder.add_fault(fault, Status.CONFLICT)
        elif _is_preexisting(fault, changeset, base_files, patched_files):
            builder.add_fault(fault, Status.APPLIED)
        else:
            builder.add_fault(fault, Status.REVIEW)


def _is_preexisting(
    fault: Fault, changeset: Changeset, base_files: Files, patched_files: Files
) -> bool:
    """Return whether the patch certainly had `fault` on the files that its author used."""
    if not changeset.mismatched_paths:
        return True
    if base_files.to_import_path(fault.path) in changeset.mismatched_paths:
        return False
    # A fault that the file has in isolation does not depend on the version of the other files.
    isolated_path = "isolated.py"
    old_files, new_files = (
        InMemoryFiles({isolated_path: files.read(fault.path) or b""})
        for files in (base_files, patched_files)
    )
    isolated_faults = find_new_faults(old_files, new_files, [isolated_path])
    return any(isolated.finding == fault.finding for isolated in isolated_faults)
