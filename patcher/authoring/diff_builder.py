"""Turn the result of a set in a stack into a diff that requires as few other sets as possible."""

from collections import deque
from typing import NamedTuple

from patcher.engine.application import ApplicationBuilder, BasedDiff, SetApplication
from patcher.engine.applier import SetApplier
from patcher.engine.base_cache import BaseUnavailableError
from patcher.engine.diff_files import EMPTY_DIFF_TEXT, render_diff_header
from patcher.engine.diff_steps import merge_diff
from patcher.engine.edits import replay_edits
from patcher.engine.line_ownership import find_prerequisite_sets
from patcher.errors import BadInputError
from patcher.fs.views import PatchedFiles
from patcher.patchfiles.changeset import Changeset
from patcher.patchfiles.parser import MAX_PATCH_SIZE
from patcher.patchfiles.writer import render_import_path_diff
from patcher.verify import find_new_faults
from patcher.workspace import Workspace


class StepDiff(NamedTuple):
    """The diff for a new step."""

    content: bytes
    required_sets: tuple[str, ...]
    """The sets that the diff requires, in addition to those that the set already required."""
    changed_paths: list[str]
    """Tree paths."""


class _DiffBase(NamedTuple):
    workspace: Workspace
    required_sets: set[str]
    """The sets that were added to the declared requirements to build `workspace`."""
    patched_files: PatchedFiles
    """`workspace` with the set's edits."""


def build_step_diff(applier: SetApplier, application: SetApplication) -> StepDiff:
    """Return a diff that reproduces the edits of `application` on the release of `applier`."""
    changed_paths = application.list_changed_paths()
    base = _find_smallest_base(applier, application, changed_paths)
    body = render_import_path_diff(base.workspace.files, base.patched_files, changed_paths)
    body += b"".join(file_diff.render() for file_diff in application.unshipped_diffs)
    if len(body) > MAX_PATCH_SIZE:
        raise BadInputError(
            f"The diff of {application.name} would be over the limit of "
            f"{MAX_PATCH_SIZE >> 20} MiB. Remove the large files from the change."
        )
    implied_sets = application.planned_set.requires.union(
        *(planned_set.requires for planned_set in applier.plan_named_sets(base.required_sets))
    )
    direct_requirements = base.required_sets - implied_sets
    return StepDiff(
        content=render_diff_header(base.workspace) + (body or EMPTY_DIFF_TEXT),
        required_sets=tuple(
            name for name in application.before.set_names if name in direct_requirements
        ),
        changed_paths=changed_paths,
    )


def reproduces_application(patched_files: PatchedFiles, application: SetApplication) -> bool:
    """Return whether merging the edits of `patched_files` gives the result of `application`.

    They are merged into the stack below `application`, and must need no review.
    """
    base_files = patched_files.base
    changeset = Changeset.from_files(base_files, patched_files, patched_files.edits)
    trial = ApplicationBuilder(application.planned_set, application.before)
    merge_diff(trial, BasedDiff(base_files, changeset, base_label=""), target_label="")
    differing_paths = trial.after.files.list_differing_paths(
        application.after.files, {*trial.after.edits, *patched_files.edits}
    )
    return not trial.status.is_blocking and not differing_paths


def _find_smallest_base(
    applier: SetApplier, application: SetApplication, changed_paths: list[str]
) -> _DiffBase:
    """Try ever larger groups of earlier sets as the base, and return the first that suffices.

    The groups are: the sets whose lines the edits touch, the sets that change the same files, and
    the whole stack.
    """
    before, after = application.before, application.after
    touched_sets = _find_touched_sets(application, changed_paths)
    same_file_sets = touched_sets | before.find_sets_that_changed(*changed_paths)
    candidates = deque([touched_sets, same_file_sets, set(before.set_names)])
    while True:
        required_sets = candidates.popleft()
        try:
            base = applier.get_base_workspace({*application.planned_set.requires, *required_sets})
        except BaseUnavailableError as error:
            if candidates:
                continue
            raise BadInputError(
                f"{application.name} cannot be recorded: {error}. Rebase that set first."
            ) from None
        omitted_sets = set(before.set_names) - set(base.set_names)
        patched_files = replay_edits(
            old_files=before.files, new_files=after.files, paths=changed_paths, onto=base.files
        )
        if not candidates or not omitted_sets:
            break
        if patched_files is None:
            continue
        if omitted_sets & same_file_sets and not reproduces_application(patched_files, application):
            continue
        missing_names = _find_missing_names(patched_files, application)
        if not missing_names:
            break
        if defining_sets := _find_defining_sets(before, missing_names) & omitted_sets:
            candidates.appendleft(required_sets | defining_sets)
    if patched_files is None:
        raise BadInputError(
            f"The edits of {application.name} do not apply on top of the sets before it. "
            "Rebase those sets first."
        )
    return _DiffBase(base, required_sets, patched_files)


def _find_touched_sets(application: SetApplication, changed_paths: list[str]) -> set[str]:
    """Return the earlier sets whose lines the edits of `application` overlap or adjoin."""
    before = application.before
    unshipped_paths = [file_diff.old_path or "" for file_diff in application.unshipped_diffs]
    set_names = before.find_sets_that_changed(*unshipped_paths) | application.overlapping_sets
    for path in changed_paths:
        history = before.history.get(path, ())
        set_names |= find_prerequisite_sets(path, history, application.after.edits[path])
    return set_names


def _find_missing_names(patched_files: PatchedFiles, application: SetApplication) -> set[str]:
    """Return the names that are at fault in `patched_files`, but not on the whole stack."""
    paths = patched_files.edits
    findings = {
        fault.finding for fault in find_new_faults(patched_files.base, patched_files, paths)
    }
    if findings:
        stack_faults = find_new_faults(application.before.files, application.after.files, paths)
        findings -= {fault.finding for fault in stack_faults}
    return {finding.name for finding in findings}


def _find_defining_sets(workspace: Workspace, names: set[str]) -> set[str]:
    """Return the sets of `workspace` that may define one of the dotted `names`.

    Such a set changes how often the identifier occurs in a file, or adds a file named after it.
    """
    identifiers = [name.rpartition(".")[2].encode() for name in names if name]
    return {
        revision.set_name
        for path, history in workspace.history.items()
        for revision in history
        for identifier in identifiers
        if (revision.before or b"").count(identifier) != (revision.after or b"").count(identifier)
        or (revision.before is None and identifier in path.encode(errors="replace"))
    }
