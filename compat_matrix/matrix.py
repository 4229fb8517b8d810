"""The entry points of the matrix: run planned cells, or merge the results of shards."""

from collections.abc import Sequence
from contextlib import closing

from compat_matrix.baseline import compare_with_baseline
from compat_matrix.breakages import find_breakages
from compat_matrix.cells import Cell, MatrixResults
from compat_matrix.runner import CellCallback, CellRunner, RunOptions, convert_to_strict
from compat_matrix.shards import merge_shard_cells, select_shard
from patcher.sets.catalog import Selection


def run_matrix(
    selection: Selection,
    cells: Sequence[Cell],
    options: RunOptions | None = None,
    shard: tuple[int, int] = (1, 1),
    baseline: MatrixResults | None = None,
    on_cell: CellCallback | None = None,
) -> MatrixResults:
    """Evaluate the planned `cells`, or only shard I of N if `shard` is `(I, N)`.

    `on_cell` is called from a worker thread with each evaluated cell.
    """
    shard_cells = select_shard(cells, *shard)
    shard_keys = {cell.key for cell in shard_cells}
    pending_cells = [cell for cell in cells if cell.key not in shard_keys]
    with closing(CellRunner(selection, options or RunOptions())) as runner:
        evaluated_cells = runner.run_cells(shard_cells, on_cell)
        # One shard has too few releases to locate a breakage, so that is left to the merge.
        breakages = [] if pending_cells else find_breakages(evaluated_cells, runner)
    return MatrixResults(
        evaluated_cells,
        breakages=breakages,
        changes=compare_with_baseline(baseline.cells, evaluated_cells) if baseline else None,
        pending_cells=pending_cells,
    )


def merge_results(
    selection: Selection,
    shard_results: Sequence[MatrixResults],
    options: RunOptions | None = None,
    baseline: MatrixResults | None = None,
) -> MatrixResults:
    """Combine `shard_results` into the results that a single run would have returned."""
    cells = merge_shard_cells(shard_results)
    if options and options.strict:
        cells = convert_to_strict(cells)
    with closing(CellRunner(selection, options or RunOptions())) as runner:
        breakages = find_breakages(cells, runner)
    changes = compare_with_baseline(baseline.cells, cells) if baseline else None
    return MatrixResults(cells, breakages=breakages, changes=changes)
