"""Compare the cells of a matrix with those of an earlier run, the baseline."""

from collections import defaultdict
from collections.abc import Iterable

from packaging.version import Version

from compat_matrix.cells import Cell, CellStatus, ChangeKind, Level, StatusChange


def compare_with_baseline(
    baseline_cells: Iterable[Cell], cells: Iterable[Cell]
) -> list[StatusChange]:
    """Return the status changes from `baseline_cells` to `cells`.

    A release that the baseline lacks is compared with the baseline's newest older release.
    """
    histories: dict[tuple[str, str, Level], list[Cell]] = defaultdict(list)
    for cell in sorted(baseline_cells, key=lambda cell: Version(cell.version)):
        histories[cell.set_name, cell.upstream, cell.level].append(cell)

    changes = []
    for cell in cells:
        history = histories[cell.set_name, cell.upstream, cell.level]
        candidates = [old for old in history if Version(old.version) <= Version(cell.version)]
        if kind := _classify_change(candidates[-1] if candidates else None, cell):
            changes.append(
                StatusChange(
                    kind=kind,
                    set_name=cell.set_name,
                    upstream=cell.upstream,
                    version=cell.version,
                    level=cell.level,
                )
            )
    return changes


def _classify_change(old: Cell | None, new: Cell) -> ChangeKind | None:
    if new.status is CellStatus.FAIL:
        # A crash or a failed download in the baseline must not hide a failure in this run.
        is_known_failure = old is not None and old.is_set_failure and new.is_set_failure
        return None if is_known_failure else ChangeKind.BROKE
    if old is None or new.status is old.status:
        return None
    if new.status is CellStatus.UPSTREAMED:
        # The higher levels only repeat the status of the static cell.
        return ChangeKind.UPSTREAMED if new.level is Level.STATIC else None
    if old.version != new.version and not new.reference:
        return None  # nothing has failed or run on a new release, so nothing is fixed or stopped
    if new.status is CellStatus.PASS:
        return ChangeKind.FIXED if old.status is CellStatus.FAIL else None
    return ChangeKind.STOPPED if old.status is CellStatus.PASS else None
