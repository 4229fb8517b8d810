"""Replace a rule that fails with its diff from the nearest release on which it applies.

That diff can be merged, so the user gets the change or conflict markers instead of nothing.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from packaging.version import Version

from patcher.diagnostics.codes import engine as codes
from patcher.engine.application import BasedDiff, RuleIndexes, SetApplication
from patcher.engine.applier import SetApplier
from patcher.engine.base_cache import BaseUnavailableError, ReleaseView
from patcher.engine.line_mapping import remap_diagnostic
from patcher.errors import BadInputError
from patcher.patchfiles.changeset import Changeset
from patcher.progress import Progress
from patcher.releases.fetch import fetch_base, iter_cached_releases
from patcher.releases.release import Release
from patcher.releases.version_lists import list_last_known_versions
from patcher.sets.plan import PlannedSet
from patcher.sets.steps import Step, select_steps
from patcher.sets.versions import get_series, sort_by_proximity
from patcher.statuses import Status
from patcher.workspace import Workspace

MAX_FALLBACK_RELEASES = 12


def apply_set_with_fallback(
    applier: SetApplier, planned_set: PlannedSet, before: Workspace
) -> SetApplication:
    """Apply `planned_set`. If a rule fails, merge its diff from a nearby release instead."""
    application = applier.apply_set(planned_set, before)
    if not application.failed_rules:
        return application
    steps = planned_set.patch_set.get_steps(applier.release.upstream)
    candidates = _iter_fallback_releases(applier.release, steps, applier.progress)
    for release in islice(candidates, MAX_FALLBACK_RELEASES):
        fallback_applier = applier.with_release(applier.base_cache.get_release_view(release))
        with suppress(BaseUnavailableError):
            if merged := _apply_fallback_diff(applier, fallback_applier, application):
                return merged
    return application.with_diagnostics(codes.NO_FALLBACK_RELEASE.create())


def _apply_fallback_diff(
    applier: SetApplier, fallback_applier: SetApplier, failed: SetApplication
) -> SetApplication | None:
    """Redo the `failed` application with a diff from the release of `fallback_applier`.

    Return None if the set fails on that release too, or if the failed rules change nothing there.
    """
    fallback_plan = next(
        planned_set
        for planned_set in fallback_applier.plan_named_sets([failed.name])
        if planned_set.patch_set.name == failed.name
    )
    diff_base = fallback_applier.get_base_workspace(fallback_plan.requires)
    with_all_rules = fallback_applier.apply_set(fallback_plan, diff_base)
    if with_all_rules.has_failed:
        return None

    # By default the diff replaces the whole set. If both releases run the same steps, it replaces
    # only the rules that failed, since the others need no merge.
    target_plan = replace(failed.planned_set, steps=[])
    skipped_rules: RuleIndexes = {}
    if _list_step_files(fallback_plan) == _list_step_files(failed.planned_set):
        without_failed_rules = fallback_applier.apply_set(
            fallback_plan, diff_base, skipped_rules=failed.failed_rules
        )
        if not without_failed_rules.has_failed:
            target_plan, skipped_rules = failed.planned_set, failed.failed_rules
            diff_base = without_failed_rules.after
    changeset = Changeset.from_files(
        diff_base.files, with_all_rules.after.files, with_all_rules.after.edits
    )
    if not changeset.after:
        return None
    if not skipped_rules:
        changeset.unshipped = list(with_all_rules.unshipped_diffs)

    fallback_release = fallback_applier.release
    merged = applier.apply_set(
        target_plan,
        failed.before,
        skipped_rules=skipped_rules,
        fallback_diff=BasedDiff(diff_base.files, changeset, fallback_release.label),
    )
    merged = replace(
        merged, planned_set=failed.planned_set, fallback_version=fallback_release.version
    ).with_diagnostics(codes.FALLBACK_DIFF_MERGED.create(release=fallback_release.label))
    # A recorded diff that replaces the rules on the fallback release has already been reviewed.
    is_reviewed = any(step.replaces for step in fallback_plan.steps)
    return _copy_rule_failures(failed, merged, Status.APPLIED if is_reviewed else Status.REVIEW)


def _copy_rule_failures(
    failed: SetApplication, merged: SetApplication, status: Status
) -> SetApplication:
    """Return `merged` with the diagnostics that explain the conflicts of `failed`, at `status`."""
    for import_path, failed_result in failed.file_results.items():
        merged_result = merged.file_results.get(import_path)
        if (
            failed_result.status is not Status.CONFLICT
            or merged_result is None
            or merged_result.status is Status.UPSTREAMED
        ):
            continue
        for diagnostic in failed_result.diagnostics:
            remapped = remap_diagnostic(diagnostic, failed.after.files, merged.after.files)
            if remapped.status.is_blocking:
                remapped = remapped.with_status(status)
            merged = merged.with_file_diagnostics(import_path, remapped)
    return merged


def _list_step_files(planned_set: PlannedSet) -> list[str]:
    return [step.file_name for step in planned_set.steps]


def _iter_fallback_releases(
    target: ReleaseView, steps: list[Step], progress: Progress
) -> Iterator[Release]:
    """Fetch and yield the other releases that `steps` support, nearest to `target` first.

    A failed download is an error, since skipping that release could change the set's status.
    """
    references: dict[Version, str | None] = {}
    if target.reference:  # only the cache lists other releases from outside the index
        for release in iter_cached_releases(target.upstream):
            if release.reference:
                references[release.version] = release.reference
    with suppress(BadInputError):  # the project is on no index
        references |= dict.fromkeys(_list_index_versions(target, steps, progress))
    references |= {step.base: step.base_from for step in steps if step.base}
    for version in sort_by_proximity(references, target.version):
        reference = references[version]
        is_target = version == target.version and reference == target.reference
        if select_steps(steps, version) and not is_target:
            with suppress(BadInputError):  # some old releases are invalid archives
                yield fetch_base(target.upstream, version, reference, progress)


def _list_index_versions(
    target: ReleaseView, steps: list[Step], progress: Progress
) -> list[Version]:
    """Return the supported versions in the series of `target`, and the last of each other one."""
    known_versions = list_last_known_versions(target.upstream, progress)
    versions = [version for version in known_versions if select_steps(steps, version)]
    # Later entries win, so a final release takes precedence over any pre-release.
    prereleases_first = sorted(versions, key=lambda version: not version.is_prerelease)
    last_by_series = {get_series(version): version for version in prereleases_first}
    target_series = get_series(target.version)
    same_series = [version for version in versions if get_series(version) == target_series]
    return [*last_by_series.values(), *same_series]
