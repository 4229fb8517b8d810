"""Arrange results for display. The terminal, Markdown and HTML reports share this layout."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from compat_matrix.cells import ALL_SETS, Cell, CellStatus, ChangeKind, Level, MatrixResults

_CHANGE_HEADINGS = frozendict(
    {
        ChangeKind.BROKE: "Newly broken",
        ChangeKind.FIXED: "Fixed",
        ChangeKind.UPSTREAMED: "Now upstreamed",
        ChangeKind.STOPPED: "No longer run",
    }
)
_MAX_LISTED_RELEASES = 3
"""A larger group of releases is labelled with a range."""
_SHORT_HASH_LENGTH = 7


class StatusLabel(NamedTuple):
    """What a table shows for a cell."""

    status: CellStatus
    has_faults: bool
    """Whether the cell succeeds although a set has a fault on its own base."""

    @classmethod
    def from_cell(cls, cell: Cell) -> StatusLabel:
        return cls(cell.status, cell.is_success_with_faults)

    def __str__(self) -> str:
        return f"{self.status}, fault" if self.has_faults else self.status


class ReleaseGroup(NamedTuple):
    """Consecutive releases on which every set has the same status."""

    label: str
    statuses: list[StatusLabel | None]
    """The status of each set, or None if its cell is absent or not evaluated yet."""


@dataclass(frozen=True, kw_only=True)
class UpstreamGrid:
    """The cells of one upstream, with a row for each release and a column for each set."""

    upstream: str
    set_names: list[str]
    levels: list[Level]
    rows: dict[str, dict[tuple[str, Level], Cell]]
    """The cells by the label of their release, and then by set name and level."""

    def group_releases(self, level: Level) -> list[ReleaseGroup]:
        """Group the releases that have an evaluated cell at `level` by their statuses."""

        def list_statuses(label: str) -> list[StatusLabel | None]:
            cells = (self.rows[label].get((set_name, level)) for set_name in self.set_names)
            return [
                StatusLabel.from_cell(cell) if cell and cell.is_evaluated else None
                for cell in cells
            ]

        evaluated_labels = [label for label in self.rows if any(list_statuses(label))]
        return [
            ReleaseGroup(_join_release_labels(list(labels)), statuses)
            for statuses, labels in groupby(evaluated_labels, list_statuses)
        ]


def build_grids(cells: Sequence[Cell]) -> list[UpstreamGrid]:
    """Return a grid for each upstream of `cells`."""
    cells_by_upstream = defaultdict(list)
    for cell in cells:
        cells_by_upstream[cell.upstream].append(cell)
    return [_build_grid(upstream, group) for upstream, group in cells_by_upstream.items()]


def group_changes_by_heading(results: MatrixResults) -> dict[str, list[str]]:
    """Return the titles of the changed cells under a heading for each kind of change present."""
    titles_by_heading = {
        heading: [str(change) for change in results.changes or () if change.kind is kind]
        for kind, heading in _CHANGE_HEADINGS.items()
    }
    return {heading: titles for heading, titles in titles_by_heading.items() if titles}


def _build_grid(upstream: str, cells: Sequence[Cell]) -> UpstreamGrid:
    rows: dict[str, dict[tuple[str, Level], Cell]] = {}
    for cell in cells:
        rows.setdefault(_format_release_label(cell), {})[cell.set_name, cell.level] = cell
    set_names = dict.fromkeys(cell.set_name for cell in cells)
    levels = {cell.level for cell in cells}
    return UpstreamGrid(
        upstream=upstream,
        set_names=sorted(set_names, key=lambda name: name == ALL_SETS),  # puts ALL_SETS last
        levels=[level for level in Level if level in levels],
        rows=rows,
    )


def _format_release_label(cell: Cell) -> str:
    """Return the version, with the hash of a pinned release: two commits can have one version."""
    if not cell.reference:
        return cell.version
    # A git reference ends in `@COMMIT`, and an archive's in `sha256=HASH`.
    pinned_hash = cell.reference.replace("=", "@").rpartition("@")[2]
    return f"{cell.version} @{pinned_hash[:_SHORT_HASH_LENGTH]}"


def _join_release_labels(labels: list[str]) -> str:
    if len(labels) > _MAX_LISTED_RELEASES:
        return f"{labels[0]} to {labels[-1]} ({len(labels)})"
    return ", ".join(labels)
