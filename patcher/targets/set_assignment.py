"""Assign the selected sets to the installed distributions that their steps name."""

from collections import Counter
from dataclasses import replace

from patcher.errors import NeedsPersonError, join_truncated, suggest_close_match
from patcher.sets.catalog import Selection
from patcher.sets.plan import plan_sets
from patcher.targets.installation import Installation
from patcher.targets.installed_tree import InstalledTree

_MAX_NAMES_IN_ERROR = 3


def assign_sets(
    installation: Installation, selection: Selection
) -> list[tuple[InstalledTree, Selection]]:
    """Return each installed distribution to patch, with the sets of `selection` to apply to it.

    A set that names none of them is assigned to the first, whose report lists it as unsupported.
    """
    selection.check_not_fallback()
    names = _select_distribution_names(installation, selection)
    assignments = [
        (installation.get_tree(name), replace(selection, sets=sets))
        for name in names
        if (sets := tuple(patch_set for patch_set in selection.sets if patch_set.get_steps(name)))
    ]
    if not assignments:
        assignments = [(installation.get_tree(names[0]), replace(selection, sets=()))]
    # A bundled set that does not support the installed version of a plugin must not prevent
    # vLLM from being patched.
    relevant = [(tree, sets) for tree, sets in assignments if _has_relevant_set(tree, sets)]
    assignments = relevant or assignments
    _check_no_stale_sets(installation, selection, [tree for tree, _ in assignments])

    unassigned_sets = [
        patch_set for patch_set in selection.sets if not any(map(patch_set.get_steps, names))
    ]
    (first_tree, first_selection), *other_assignments = assignments
    first_selection = replace(first_selection, sets=(*first_selection.sets, *unassigned_sets))
    return [(first_tree, first_selection), *other_assignments]


def _select_distribution_names(installation: Installation, selection: Selection) -> list[str]:
    """Return the requested distribution, or else each installed one that a step names."""
    if installation.requested_name:
        return [installation.requested_name]
    _check_user_set_upstreams_installed(installation, selection)
    step_counts = Counter(step.upstream for patch_set in selection.sets for step in patch_set.steps)
    if names := sorted(step_counts.keys() & installation.distributions.keys()):
        return names
    common_names = [name for name, _ in step_counts.most_common(_MAX_NAMES_IN_ERROR)]
    raise installation.create_not_installed_error(common_names)


def _has_relevant_set(tree: InstalledTree, selection: Selection) -> bool:
    """Return whether a set of `selection` supports the release in `tree`, or is required to."""
    plans = plan_sets(selection, *tree.identify_release())
    return any(plan.steps or plan.must_be_supported for plan in plans)


def _check_user_set_upstreams_installed(installation: Installation, selection: Selection) -> None:
    """Reject a user's set for no installed distribution.

    Skipping it would hide a misspelled `for` or a missing package.
    """
    for patch_set in selection.list_user_sets():
        upstreams = {step.upstream for step in patch_set.steps}
        if upstreams.isdisjoint(installation.distributions):
            raise NeedsPersonError(
                f"{patch_set.name} cannot be applied: {installation.interpreter.executable} has no "
                f"{' or '.join(sorted(upstreams))} installed, so nothing was written."
                f"{suggest_close_match(min(upstreams), installation.distributions)} "
                "Install it, correct the set's `for`, or name the sets to apply."
            )


def _check_no_stale_sets(
    installation: Installation, selection: Selection, assigned_trees: list[InstalledTree]
) -> None:
    """Reject a selected set that is still applied to a distribution that it no longer names."""
    selected_names = {patch_set.name for patch_set in selection.sets}
    for tree in installation.list_patched_trees():
        if tree in assigned_trees or (receipt := tree.read_receipt()) is None:
            continue
        applied_names = {result.name for result in receipt.sets if result.files}
        if stale_names := selected_names & applied_names:
            name = tree.distribution.name
            raise NeedsPersonError(
                f"{name} is patched with an old version of {join_truncated(stale_names)}, which no "
                f"longer has a step for it. Run `vpatch revert {tree.command_line_option} "
                f"--upstream {name}` first."
            )
