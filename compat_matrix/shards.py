"""Split the cells of a matrix into shards, and merge the results of the shards."""

from collections.abc import Sequence

from packaging.version import Version

from compat_matrix.cells import Cell, CellStatus, Level, MatrixResults, get_upstream_sort_key

# A cell can be in several results, for example in those of a device run and of a shard. The
# result with the highest precedence is kept.
_STATUS_PRECEDENCE = frozendict(
    {
        CellStatus.NOT_RUN: 0,
        CellStatus.PASS: 1,
        CellStatus.UPSTREAMED: 1,
        CellStatus.UNSUPPORTED: 1,
        CellStatus.FAIL: 2,
    }
)


def select_shard(cells: Sequence[Cell], shard_number: int, shard_count: int) -> list[Cell]:
    """Return the cells of the shard with the one-based `shard_number`.

    A shard has whole releases, so that only one shard downloads each and builds its environment.
    """
    all_specs = list(dict.fromkeys(cell.release_spec for cell in cells))
    shard_specs = set(all_specs[shard_number - 1 :: shard_count])
    return [cell for cell in cells if cell.release_spec in shard_specs]


def merge_shard_cells(shard_results: Sequence[MatrixResults]) -> list[Cell]:
    """Return every planned cell with its result. A cell whose shard is missing is a fault."""
    evaluated_cells = [cell for results in shard_results for cell in results.cells]
    evaluated_cells.sort(key=lambda cell: _STATUS_PRECEDENCE[cell.status])
    evaluated_by_key = {cell.key: cell for cell in evaluated_cells}
    planned_by_key = {
        cell.key: cell
        for results in shard_results
        for cell in (*results.cells, *results.pending_cells)
    }
    cells = [
        evaluated_by_key.get(key) or cell.with_fault("the results of its shard are missing")
        for key, cell in planned_by_key.items()
    ]
    set_names = list(dict.fromkeys(cell.set_name for cell in cells))
    return sorted(cells, key=lambda cell: _get_sort_key(cell, set_names))


def _get_sort_key(cell: Cell, set_names: list[str]) -> tuple[object, ...]:
    """Return the key that restores the order of an unsharded plan."""
    return (
        get_upstream_sort_key(cell.upstream),
        Version(cell.version),
        cell.reference,
        set_names.index(cell.set_name),
        list(Level).index(cell.level),
    )
