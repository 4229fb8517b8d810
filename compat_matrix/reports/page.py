"""Render results as one self-contained HTML page."""

import re
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from compat_matrix.cells import Cell, Level, MatrixResults
from compat_matrix.reports.grid import StatusLabel, build_grids, group_changes_by_heading

_TEMPLATE_FILE = Path(__file__).with_name("page.html")
_FILE_DIFF_START = re.compile(r"(?m)^(?=diff )")


def render_page(results: MatrixResults) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string(_TEMPLATE_FILE.read_text("utf-8"))
    return template.render(
        results=results,
        get_status_label=StatusLabel.from_cell,
        grids=build_grids(results.cells),
        changes_by_heading=group_changes_by_heading(results),
        cell_indexes={cell.key: index for index, cell in enumerate(results.cells)},
        dialog_data=_build_dialog_data(results.cells),
    )


def _build_dialog_data(cells: list[Cell]) -> dict[str, object]:
    """Return the JSON from which the page's script fills the dialog of a cell.

    Most cells share the diff of a file with other cells, so each distinct log or file diff is
    stored once in `texts`, and cells refer to it by index.
    """
    text_indexes: dict[str, int] = {}

    def intern_text(text: str) -> int:
        return text_indexes.setdefault(text, len(text_indexes))

    static_diffs = {cell.key: cell.diff for cell in cells if cell.level is Level.STATIC}
    cell_entries = []
    for cell in cells:
        diff = static_diffs.get(cell.key._replace(level=Level.STATIC), "")
        cell_entries.append(
            {
                "title": str(cell),
                "status": cell.status,
                "reason": cell.reason,
                "log": intern_text(cell.log),
                "diff": [intern_text(file_diff) for file_diff in _FILE_DIFF_START.split(diff)],
            }
        )
    return {"cells": cell_entries, "texts": list(text_indexes)}
