"""Render results as Markdown, for a GitHub job summary or a manual."""

import re
from collections.abc import Iterable, Iterator

from compat_matrix.cells import CellStatus, Level, MatrixResults
from compat_matrix.reports.grid import (
    StatusLabel,
    UpstreamGrid,
    build_grids,
    group_changes_by_heading,
)
from patcher._util.markdown import format_code_block

# GitHub discards a job summary that exceeds 1 MiB.
_MAX_FAILURE_COUNT = 40
_MAX_EXCERPT_LENGTH = 6000
_MARKUP_CHARACTERS = re.compile(r"[\\`*_\[\]<>|&~$@#:\r\n]")


def render_markdown(results: MatrixResults) -> str:
    blocks = ["# Compatibility matrix", results.tally]
    for heading, titles in group_changes_by_heading(results).items():
        blocks += [f"## {heading}", "\n".join(f"- {_escape_markup(title)}" for title in titles)]
    for grid in build_grids(results.cells):
        for level in grid.levels:
            blocks += [f"## {_escape_markup(grid.upstream)}: {level}", _render_table(grid, level)]
    blocks += _render_failures(results)
    blocks += _render_preexisting_faults(results)
    return "\n\n".join(blocks) + "\n"


def _render_table(grid: UpstreamGrid, level: Level) -> str:
    header = [_escape_markup(name) for name in (grid.upstream, *grid.set_names)]
    rows = [header, ["---"] * len(header)]
    for group in grid.group_releases(level):
        rows.append([_escape_markup(group.label), *map(_render_status, group.statuses)])
    return "\n".join(map(_render_row, rows))


def _render_failures(results: MatrixResults) -> Iterator[str]:
    """Yield the blocks of the section that explains the breakages and the failed cells."""
    failures = [(str(breakage), breakage.upstream_diff, "diff") for breakage in results.breakages]
    failures += [(str(cell), cell.reason, "text") for cell in results.failed_cells]
    if failures:
        yield "## Failures"
    for title, text, language in failures[:_MAX_FAILURE_COUNT]:
        yield f"### {_escape_markup(title)}"
        if text:
            yield _render_excerpt(text, language)
    if len(failures) > _MAX_FAILURE_COUNT:
        yield f"index.html has {len(failures) - _MAX_FAILURE_COUNT} more failures."


def _render_preexisting_faults(results: MatrixResults) -> Iterator[str]:
    cells = results.cells_with_faults
    if cells:
        yield "## Preexisting faults"
    for cell in cells[:_MAX_FAILURE_COUNT]:
        yield f"### {_escape_markup(str(cell))}"
        yield _render_excerpt("\n".join(cell.preexisting_faults), "text")
    if len(cells) > _MAX_FAILURE_COUNT:
        yield f"index.html has {len(cells) - _MAX_FAILURE_COUNT} more cells with such a fault."


def _render_status(label: StatusLabel | None) -> str:
    if label is None:
        return ""
    return f"**{label}**" if label.status is CellStatus.FAIL else str(label)


def _render_row(columns: Iterable[str]) -> str:
    return f"| {' | '.join(columns)} |"


def _render_excerpt(text: str, language: str) -> str:
    excerpt = text[:_MAX_EXCERPT_LENGTH].rstrip()
    if len(text) > _MAX_EXCERPT_LENGTH:
        excerpt += "\n[...]"
    return format_code_block(excerpt, language)


def _escape_markup(text: str) -> str:
    return _MARKUP_CHARACTERS.sub(lambda match: f"&#{ord(match[0])};", text)
