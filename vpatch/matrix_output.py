"""Show the progress and the results of the matrix in a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import batched

from rich import box
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from compat_matrix.cells import Cell, CellStatus, Level, MatrixResults
from compat_matrix.reports.grid import (
    ReleaseGroup,
    StatusLabel,
    UpstreamGrid,
    build_grids,
    group_changes_by_heading,
)
from compat_matrix.runner import CellCallback
from vpatch.terminal import echo, escape_line

_STATUS_STYLES = frozendict(
    {
        CellStatus.PASS: "green",
        CellStatus.FAIL: "bold red",
        CellStatus.UPSTREAMED: "cyan",
        CellStatus.UNSUPPORTED: "dim",
        CellStatus.NOT_RUN: "yellow",
    }
)
_FAULT_STYLE = "yellow"
_MAX_FAILURE_COUNT = 10
_MAX_SECTION_LINES = 12
_SECTION_INDENT = "    "
_STATUS_WIDTH = max(map(len, CellStatus))
_COLUMN_WIDTH = _STATUS_WIDTH + 2
"""The width of a status, its padding and the column separator."""


@contextmanager
def show_progress(planned_cells: Sequence[Cell]) -> Iterator[CellCallback]:
    """Yield a callback that shows each evaluated cell in a live table on stderr.

    If stderr is not a terminal, the callback prints one line for each run of checks instead.
    """
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _log_check_run
        return

    cells_by_key = {cell.key: cell for cell in planned_cells}
    evaluated_cells: list[Cell] = []

    def record_cell(cell: Cell) -> None:
        cells_by_key[cell.key] = cell
        evaluated_cells.append(cell)

    def render_progress() -> RenderableType:
        upstream = evaluated_cells[-1].upstream if evaluated_cells else None
        # Copy the values, because worker threads call `record_cell` meanwhile.
        cells = [cell for cell in list(cells_by_key.values()) if cell.upstream == upstream]
        counter = f"{len(evaluated_cells)} of {len(cells_by_key)} cells"
        return Group(counter, *_build_tables(cells, console.width))

    with Live(
        console=console, get_renderable=render_progress, transient=True, refresh_per_second=2
    ):
        yield record_cell


def print_results(results: MatrixResults) -> None:
    console = Console()
    for table in _build_tables(results.cells, console.width):
        console.print(table, "")
    for section in _format_sections(results):
        echo(section.rstrip() + "\n")


def _log_check_run(cell: Cell) -> None:
    if cell.level is not Level.STATIC and cell.log:
        echo(f"{cell.status}: {cell}", err=True)


def _format_sections(results: MatrixResults) -> Iterator[str]:
    """Yield the failures, faults, breakages, reasons for `not-run` and status changes."""
    failed_cells = results.failed_cells
    for cell in failed_cells[:_MAX_FAILURE_COUNT]:
        yield _format_section(str(cell), cell.reason)
    if len(failed_cells) > _MAX_FAILURE_COUNT:
        yield f"The report has {len(failed_cells) - _MAX_FAILURE_COUNT} more failures."
    fault_cells = results.cells_with_faults
    for cell in fault_cells[:_MAX_FAILURE_COUNT]:
        yield _format_section(str(cell), "\n".join(cell.preexisting_faults))
    if len(fault_cells) > _MAX_FAILURE_COUNT:
        yield f"The report has {len(fault_cells) - _MAX_FAILURE_COUNT} more cells with a fault."
    for breakage in results.breakages:
        yield f"{breakage}\n{textwrap.indent(breakage.upstream_diff, _SECTION_INDENT)}"
    not_run_counts = Counter(
        cell.reason for cell in results.cells if cell.status is CellStatus.NOT_RUN
    )
    if not_run_counts:
        reasons = (f"{reason} ({count})" for reason, count in not_run_counts.most_common())
        yield _format_section("Not run:", "\n".join(reasons))
    for heading, titles in group_changes_by_heading(results).items():
        yield _format_section(f"{heading}:", "\n".join(titles))


def _format_section(heading: str, body: str) -> str:
    """Return `heading`, and below it the first lines of `body`, indented."""
    lines = body.splitlines()
    if len(lines) > _MAX_SECTION_LINES:
        lines = [*lines[:_MAX_SECTION_LINES], f"and {len(lines) - _MAX_SECTION_LINES} more lines"]
    return f"{heading}\n" + textwrap.indent("\n".join(lines), _SECTION_INDENT)


def _build_tables(cells: Sequence[Cell], terminal_width: int) -> Iterator[Table]:
    """Yield the tables for each upstream and level, each with as many releases as fit."""
    for grid in build_grids(cells):
        name_width = max(map(len, [grid.upstream, *grid.set_names]))
        column_count = max((terminal_width - name_width) // _COLUMN_WIDTH, 1)
        for level in grid.levels:
            for groups in batched(grid.group_releases(level), column_count, strict=False):
                yield _build_table(grid, level, groups)


def _build_table(grid: UpstreamGrid, level: Level, groups: Sequence[ReleaseGroup]) -> Table:
    """Return a table with a column for each group. Sets are the rows, as their names are long."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    table.add_column(Text(f"{grid.upstream}\n{level}"))
    for group in groups:
        table.add_column(Text(group.label), max_width=_STATUS_WIDTH, overflow="fold")
    for index, set_name in enumerate(grid.set_names):
        statuses = (_render_status(group.statuses[index]) for group in groups)
        table.add_row(Text(escape_line(set_name)), *statuses)
    return table


def _render_status(label: StatusLabel | None) -> Text:
    if label is None:
        return Text("...")
    return Text(str(label), _FAULT_STYLE if label.has_faults else _STATUS_STYLES[label.status])
