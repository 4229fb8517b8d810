"""Compute the manifest step for a new diff: its version range, its file and what it replaces."""

from dataclasses import replace
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.version import Version

from patcher.authoring.diff_builder import StepDiff
from patcher.engine.application import SetApplication
from patcher.engine.applier import SetApplier
from patcher.engine.base_cache import ReleaseView
from patcher.fs.cache import compute_short_hash
from patcher.fs.views import Files
from patcher.sets.manifest import PatchSet
from patcher.sets.steps import Step, select_steps
from patcher.sets.versions import get_series

_FILE_NAME_HASH_LENGTH = 8


class StepChange(NamedTuple):
    """A step to write to a manifest."""

    step: Step
    replaced_index: int | None
    """The index of the step that it overwrites, or None to append it."""


def plan_diff_step(
    applier: SetApplier, application: SetApplication, step_diff: StepDiff, *, pin_version: bool
) -> StepChange:
    """Return the step with which `step_diff` takes over from the steps that `application` ran.

    With `pin_version`, the step is only for the exact version of the release.
    """
    release, planned_set = applier.release, application.planned_set
    patch_set = planned_set.patch_set
    required_sets: list[str] = []
    replaced_rules_files: list[str] = []
    for planned_step in planned_set.steps:
        required_sets += planned_step.requires
        replaced_rules_files += (
            planned_step.replaces if planned_step.is_diff else [planned_step.file_name]
        )
    specifier = _choose_version_specifier(release, application, pin_version)
    step = Step(
        requirement=Requirement(release.upstream + specifier),
        file_name=_choose_file_name(release, patch_set),
        requires=tuple(dict.fromkeys([*required_sets, *step_diff.required_sets])),
        base=release.version,
        base_from=release.reference,
        replaces=tuple(dict.fromkeys(replaced_rules_files)),
    )
    replaced_index = _find_superseded_step(applier, application, step_diff)
    if replaced_index is None:
        return StepChange(step, None)

    old_step = patch_set.steps[replaced_index]
    step = replace(step, base_from=old_step.base_from)
    if select_steps([old_step], release.version) and old_step.replaces == step.replaces:
        step = replace(step, requirement=old_step.requirement)
    is_file_shared = sum(other.file_name == old_step.file_name for other in patch_set.steps) > 1
    if not is_file_shared:
        step = replace(step, file_name=old_step.file_name)
    return StepChange(step, replaced_index)


def _choose_version_specifier(
    release: ReleaseView, application: SetApplication, pin_version: bool
) -> str:
    """Return the version range of the new step, such as `>=0.16.0`."""
    version, fallback_version = Version(release.version.public), application.fallback_version
    planned_set = application.planned_set
    if pin_version and fallback_version is None:
        return f"=={version}"
    if all(step.is_diff for step in planned_set.patch_set.get_steps(release.upstream)):
        return f">={version}"
    for step in planned_set.steps:
        if step.replaces and select_steps([step], version):
            return str(step.requirement.specifier)
    series_specifier = f"=={get_series(version)}.*"
    if (
        fallback_version is not None
        and fallback_version != release.version
        and get_series(fallback_version) == get_series(version)
    ):
        # The rules keep running on the part of the series where they apply.
        operator = ">=" if fallback_version < version else "<="
        return f"{series_specifier},{operator}{version}"
    return series_specifier


def _choose_file_name(release: ReleaseView, patch_set: PatchSet) -> str:
    """Return the shortest name for a diff on `release` that `patch_set` does not use yet."""
    stem = str(release.version).replace("!", "-")
    for name in (f"{stem}.diff", f"{release.upstream}-{stem}.diff"):
        if not (patch_set.directory / name).exists():
            return name
    reference_hash = compute_short_hash(release.reference or "")[:_FILE_NAME_HASH_LENGTH]
    return f"{stem}-{reference_hash}.diff"


def _find_superseded_step(
    applier: SetApplier, application: SetApplication, step_diff: StepDiff
) -> int | None:
    """Return the index of the set's existing diff step for this release, if there is one.

    Its base may come from another source, provided that the set's files are identical in both.
    """
    release, planned_set = applier.release, application.planned_set
    patch_set = planned_set.patch_set
    candidates = [
        (index, step)
        for index, step in enumerate(patch_set.steps)
        if step.has_base(release.upstream, release.version)
    ]
    candidates.sort(key=lambda candidate: not candidate[1].is_from(release.reference))
    executed_file_names = {step.file_name for step in planned_set.steps}
    import_paths = {
        *map(release.files.to_import_path, step_diff.changed_paths),
        *application.file_results,
    }
    for index, step in candidates:
        base_release, fetch_error = applier.base_cache.fetch_base_release(release, patch_set, step)
        if fetch_error and step.file_name not in executed_file_names:
            raise fetch_error  # only a diff that ran is known to be for the same files
        if all(
            _read_import_path(release.files, path) == _read_import_path(base_release.files, path)
            for path in import_paths
        ):
            return index
    return None


def _read_import_path(files: Files, import_path: str) -> bytes | None:
    return files.read(files.to_tree_path(import_path))
