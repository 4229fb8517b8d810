"""Add to a set the step that reproduces its result on a release."""

from dataclasses import dataclass

from packaging.requirements import Requirement

from patcher.authoring.diff_builder import StepDiff, build_step_diff, reproduces_application
from patcher.authoring.staging import StagingArea
from patcher.authoring.step_planner import plan_diff_step
from patcher.diagnostics.codes import authoring as codes
from patcher.engine.application import SetApplication
from patcher.engine.applier import SetApplier
from patcher.fs.views import PatchedFiles
from patcher.sets.steps import Step, select_steps
from patcher.sets.versions import get_series
from patcher.statuses import Status


@dataclass(frozen=True)
class StepWriter:
    """Stages steps for the release of `applier`.

    Each public method returns its `application` with a diagnostic that says what was recorded.
    """

    staging: StagingArea
    applier: SetApplier

    def record_unedited_result(self, application: SetApplication) -> SetApplication:
        """Record a result that the user has not edited, unless the set already reproduces it."""
        release, planned_set = self.applier.release, application.planned_set
        steps = planned_set.patch_set.get_steps(release.upstream)
        supports_release = bool(select_steps(steps, release.version))
        diff_step = next((step for step in planned_set.steps if step.is_diff), None)
        if application.fallback_version is None:
            if diff_step is None:
                if supports_release and not application.overlapping_sets:
                    return application
                return self._extend_rule_steps(application)
            if supports_release and self._is_diff_sufficient(application, diff_step):
                return application

        step_diff = self._build_isolated_diff(application)
        return self.add_diff_step(
            application,
            step_diff or build_step_diff(self.applier, application),
            pin_version=application.status is Status.UPSTREAMED,
        )

    def record_resolution(self, application: SetApplication) -> SetApplication:
        """Record as a diff a result that the user has edited."""
        return self.add_diff_step(application, build_step_diff(self.applier, application))

    def add_diff_step(
        self, application: SetApplication, step_diff: StepDiff, *, pin_version: bool = False
    ) -> SetApplication:
        """Stage `step_diff` and its step. With `pin_version`, it is only for this exact version."""
        step, replaced_index = plan_diff_step(
            self.applier, application, step_diff, pin_version=pin_version
        )
        self.staging.add_step(application.name, step, step_diff.content, replaced_index)
        self.applier.base_cache.invalidate_set(application.name)
        return application.with_diagnostics(
            codes.DIFF_RECORDED.create(
                diff_file=step.file_name,
                requirement=step.requirement,
                required_sets=step_diff.required_sets,
            )
        )

    def _extend_rule_steps(self, application: SetApplication) -> SetApplication:
        """Repeat the rule steps for this release's series, requiring the sets that they overlap."""
        release = self.applier.release
        requirement = Requirement(f"{release.upstream}=={get_series(release.version)}.*")
        for step in application.planned_set.steps:
            required_sets = (*step.requires, *sorted(application.overlapping_sets))
            self.staging.add_step(
                application.name, Step(requirement, step.file_name, required_sets)
            )
        self.applier.base_cache.invalidate_set(application.name)
        return application.with_diagnostics(codes.RULES_EXTENDED.create(requirement=requirement))

    def _is_diff_sufficient(self, application: SetApplication, diff_step: Step) -> bool:
        """Return whether the existing `diff_step` makes a new diff for this release unnecessary."""
        # An upstreamed diff is kept, so that it applies again if upstream reverts the change.
        if application.status is Status.UPSTREAMED:
            return True
        if application.status is not Status.APPLIED:
            return False
        if not all(based_diff.is_base_exact for based_diff in application.based_diffs):
            return False
        release = self.applier.release
        if diff_step.base == release.version and diff_step.is_from(release.reference):
            return True
        return any(not step.is_diff or step.replaces for step in application.planned_set.steps)

    def _build_isolated_diff(self, application: SetApplication) -> StepDiff | None:
        """Return the diff of the set without the unrelated sets that change the same files.

        A diff taken from the whole stack would lack a line, such as an import, that one of those
        sets adds too. Return None if there is no such set, or if the result would differ.
        """
        if application.status is not Status.APPLIED or application.fallback_version is not None:
            return None
        planned_set = application.planned_set
        tree_paths = [
            path for result in application.file_results.values() for path in result.targets
        ]
        if application.before.find_sets_that_changed(*tree_paths) <= planned_set.requires:
            return None
        isolated = self.applier.apply_set(
            planned_set, self.applier.get_base_workspace(planned_set.requires)
        )
        edits = {path: isolated.after.edits[path] for path in isolated.list_changed_paths()}
        patched_files = PatchedFiles(isolated.before.files, edits, isolated.after.modes)
        if isolated.status is Status.APPLIED and reproduces_application(patched_files, application):
            return build_step_diff(self.applier, isolated)
        return None
