"""Run the steps of sets on a release."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from patcher._util.gc import pause_gc
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import engine as codes
from patcher.engine.application import ApplicationBuilder, BasedDiff, RuleIndexes, SetApplication
from patcher.engine.base_cache import BaseCache, BaseUnavailableError, ReleaseView
from patcher.engine.diff_steps import merge_diff, try_replay_diff
from patcher.engine.overlap import report_overlaps
from patcher.progress import Progress
from patcher.releases.release import Release
from patcher.sets.catalog import Catalog, Selection
from patcher.sets.manifest import PatchSet
from patcher.sets.plan import PlannedSet, plan_sets
from patcher.statuses import Status
from patcher.workspace import Workspace
lazy from patcher.engine.rule_steps import apply_rules, verify_rule_edits  # libcst loads slowly

type ApplySetFunction = Callable[[SetApplier, PlannedSet, Workspace], SetApplication]
"""A replacement for `SetApplier.apply_set`, such as one that caches or has a fallback."""


class SetApplier:
    """Applies the sets of `catalog` to `release`, in memory."""

    def __init__(
        self,
        catalog: Catalog,
        release: ReleaseView,
        progress: Progress | None = None,
        base_cache: BaseCache | None = None,
    ) -> None:
        self.catalog = catalog
        self.release = release
        self.progress = progress or Progress()
        self.base_cache = base_cache or BaseCache(
            release, self._build_base_workspace, self.progress
        )

    @classmethod
    def from_release(
        cls, catalog: Catalog, release: Release, progress: Progress | None
    ) -> SetApplier:
        return cls(catalog, ReleaseView.from_release(release), progress)

    def with_release(self, release: ReleaseView) -> SetApplier:
        """Return an applier for another release, which shares this one's base cache."""
        return SetApplier(self.catalog, release, self.progress, self.base_cache)

    def plan_selection(
        self, selection: Selection, *, use_nearest_steps: bool = False
    ) -> list[PlannedSet]:
        """Return the result of `plan_sets` for this release."""
        release = self.release
        return plan_sets(
            selection, release.upstream, release.version, use_nearest_steps, release.reference
        )

    def plan_named_sets(self, set_names: Collection[str]) -> list[PlannedSet]:
        """Plan `set_names` and their requirements, even if no step's range has this release."""
        patch_sets = tuple(map(self.catalog.load_set, sorted(set_names)))
        selection = Selection(self.catalog, patch_sets, frozenset(set_names))
        return self.plan_selection(selection, use_nearest_steps=True)

    def get_base_workspace(self, set_names: Collection[str]) -> Workspace:
        """Return the release with `set_names` applied, or raise `BaseUnavailableError`."""
        return self.base_cache.get_workspace(self.release, set_names)

    def apply_stack(
        self, planned_sets: Iterable[PlannedSet], apply_function: ApplySetFunction | None = None
    ) -> tuple[list[SetApplication], Workspace]:
        """Apply each set on top of the previous ones. A set that fails leaves no edit.

        Return the application of each set, and the final workspace.
        """
        apply_function = apply_function or SetApplier.apply_set
        applications: list[SetApplication] = []
        workspace = Workspace(self.release.files)
        for planned_set in planned_sets:
            skipped = self.skip_if_inapplicable(planned_set, workspace, applications)
            application = skipped or apply_function(self, planned_set, workspace)
            applications.append(application)
            if not application.has_failed:
                workspace = application.after
        return applications, workspace

    def skip_if_inapplicable(
        self,
        planned_set: PlannedSet,
        workspace: Workspace,
        earlier_applications: Sequence[SetApplication],
    ) -> SetApplication | None:
        """Return a skipped application if the set has no step to run or requires a failed set."""
        if planned_set.steps:
            reason = _find_failed_requirement(planned_set, earlier_applications)
        else:
            reason = _explain_unsupported_set(planned_set.patch_set, self.release.upstream)
        if reason is None:
            return None
        return ApplicationBuilder(planned_set, workspace).build_skipped(reason)

    @pause_gc()
    def apply_set(
        self,
        planned_set: PlannedSet,
        before: Workspace,
        *,
        skipped_rules: RuleIndexes = frozendict(),
        fallback_diff: BasedDiff | None = None,
        is_for_base: bool = False,
    ) -> SetApplication:
        """Run the steps of `planned_set` on a copy of `before`.

        `fallback_diff` is merged last, and makes the changes of the `skipped_rules`.
        `is_for_base` omits the work that only a report needs: verifying rules, counting lines and
        detecting overlaps.
        """
        builder = ApplicationBuilder(planned_set, before)
        for step in planned_set.steps:
            if not step.is_diff:
                apply_rules(builder, step, skipped_rules.get(step.file_name, ()))
                continue
            try:
                based_diff = self.base_cache.load_diff(self.release, planned_set, step)
            except BaseUnavailableError as error:
                reason = codes.BASE_UNAVAILABLE.create(diff_file=step.file_name, reason=error)
                return builder.build_skipped(reason)
            # A long stack has many bases of many sets each: merging them all would take hours.
            can_replay = is_for_base and step.base == self.release.version
            if not (can_replay and try_replay_diff(builder, based_diff)):
                merge_diff(builder, based_diff, self.release.label)
        if fallback_diff:
            merge_diff(builder, fallback_diff, self.release.label)
        if is_for_base:
            return builder.build()

        # An incomplete set would fail verification for the names that its missing edits define.
        is_complete = builder.status is not Status.CONFLICT and (fallback_diff or not skipped_rules)
        if is_complete and builder.paths_changed_by_rules:
            verify_rule_edits(builder)
        builder.add_line_counts()
        report_overlaps(builder)
        return builder.build()

    def _build_base_workspace(self, release: ReleaseView, set_names: frozenset[str]) -> Workspace:
        applier = self.with_release(release)
        applications, workspace = applier.apply_stack(
            applier.plan_named_sets(set_names), partial(SetApplier.apply_set, is_for_base=True)
        )
        for application in applications:
            if application.has_failed:
                raise BaseUnavailableError(f"{application.name} does not apply to {release.label}")
        return workspace


def _explain_unsupported_set(patch_set: PatchSet, upstream: str) -> Diagnostic:
    if steps := patch_set.get_steps(upstream):
        requirements = dict.fromkeys(str(step.requirement) for step in steps)
        return codes.UNSUPPORTED_VERSION.create(requirements=" or ".join(requirements))
    return codes.UNSUPPORTED_UPSTREAM.create(upstreams={step.upstream for step in patch_set.steps})


def _find_failed_requirement(
    planned_set: PlannedSet, earlier_applications: Sequence[SetApplication]
) -> Diagnostic | None:
    """Return a diagnostic, with that set's status, for the first required set that failed."""
    for application in earlier_applications:
        if application.name in planned_set.requires and application.has_failed:
            return codes.REQUIRED_SET_FAILED.create(
                required_set=application.name, required_status=application.status
            ).with_status(application.status)
    return None
