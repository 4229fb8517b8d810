"""Decide which sets and steps run on a release, and in what order."""

import heapq
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from packaging.version import Version

from patcher.errors import BadInputError
from patcher.sets.catalog import Catalog, Selection
from patcher.sets.manifest import INITIAL_SET_VERSION, MANIFEST_FILE_NAME, PatchSet
from patcher.sets.steps import Step, select_steps


@dataclass(frozen=True)
class PlannedSet:
    """A set with the steps that run on one release."""

    patch_set: PatchSet
    steps: list[Step]
    """Empty if the set does not support the release."""
    requires: frozenset[str]
    """The sets that it requires, directly or transitively."""
    must_be_supported: bool
    """Whether the status `unsupported` fails the command, instead of skipping the set."""


def plan_sets(
    selection: Selection,
    upstream: str,
    version: Version,
    use_nearest_steps: bool = False,
    reference: str | None = None,
) -> list[PlannedSet]:
    """Return the sets of `selection` and the sets that they require, in order of application.

    `use_nearest_steps` and `reference` are as for `select_steps`.
    """
    catalog = selection.catalog
    steps_by_set: dict[str, list[Step]] = {}
    direct_requirements: dict[str, list[str]] = {}
    pending_sets = list(selection.sets)
    while pending_sets:
        patch_set = pending_sets.pop()
        if patch_set.name in steps_by_set:
            continue
        steps = select_steps(patch_set.get_steps(upstream), version, use_nearest_steps, reference)
        required_names = [name for step in steps for name in (*patch_set.requires, *step.requires)]
        steps_by_set[patch_set.name] = steps
        direct_requirements[patch_set.name] = required_names
        pending_sets += [catalog.load_set(name, required_by=patch_set) for name in required_names]

    try:
        ordered_names = _sort_topologically(direct_requirements, catalog.read_series())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise BadInputError(
            f"{catalog.load_set(cycle[0]).directory / MANIFEST_FILE_NAME}: 'requires' forms a "
            f"cycle: {' -> '.join(cycle)}. Remove one of these requirements."
        ) from None

    planned_sets: dict[str, PlannedSet] = {}
    for name in ordered_names:
        patch_set, required_names = catalog.load_set(name), direct_requirements[name]
        indirect_names = (planned_sets[required].requires for required in required_names)
        planned_sets[name] = PlannedSet(
            patch_set=patch_set,
            steps=steps_by_set[name],
            requires=frozenset(required_names).union(*indirect_names),
            must_be_supported=name in selection.explicit_names
            or (bool(patch_set.get_steps(upstream)) and not catalog.is_bundled(patch_set)),
        )
    return list(planned_sets.values())


def plan_new_set(catalog: Catalog, name: str) -> PlannedSet:
    """Return a placeholder for the set `name`, which is about to be created in `catalog`."""
    patch_set = PatchSet(directory=catalog.directory / name, version=INITIAL_SET_VERSION)
    return PlannedSet(patch_set, steps=[], requires=frozenset(), must_be_supported=True)


def _sort_topologically(requirements: dict[str, list[str]], series: list[str]) -> list[str]:
    """Return each set after its `requirements`. Ties go by position in `series`, then by name."""
    series_positions = {name: position for position, name in enumerate(series)}
    sorter = TopologicalSorter(requirements)
    sorter.prepare()
    ready_heap: list[tuple[int, str]] = []
    ordered_names = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready_heap, (series_positions.get(name, len(series)), name))
        _, next_name = heapq.heappop(ready_heap)
        ordered_names.append(next_name)
        sorter.done(next_name)
    return ordered_names
