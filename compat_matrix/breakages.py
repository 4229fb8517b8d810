"""Find the first release on which a set fails, and the upstream change that breaks it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from typing import NamedTuple

from packaging.version import Version

from compat_matrix.cells import ALL_SETS, Breakage, Cell, Level
from compat_matrix.planning import filter_supported_versions
from compat_matrix.runner import CellRunner, fetch_cell_release
from patcher import Release, VpatchError
from patcher.fs.views import InMemoryFiles
from patcher.patchfiles.writer import render_git_diff
from patcher.releases.version_lists import list_versions

_FILE_DIFF_PATTERN = re.compile(
    r"^--- a/(?P<path>.*?)\t?\n\+\+\+ .*\n(?P<hunks>(?:[-+ \\@].*\n)*)", re.MULTILINE
)
_HUNK_PATTERN = re.compile(
    r"^@@ -(?P<start>\d+)(?:,(?P<length>\d+))? .*\n(?:[-+ \\].*\n)*", re.MULTILINE
)


class _HunkSpan(NamedTuple):
    old_lines: range
    """The line numbers of the old file that the hunk shows, context included."""
    text: str

    def overlaps(self, other: _HunkSpan) -> bool:
        lines, other_lines = self.old_lines, other.old_lines
        return lines.start < other_lines.stop and other_lines.start < lines.stop


def find_breakages(cells: Sequence[Cell], runner: CellRunner) -> list[Breakage]:
    """Return a breakage for each sequence of consecutive releases on which a set fails.

    At the static level, `runner` bisects the releases of the index that `cells` do not include.
    """
    static_cells = {
        (cell.release_spec, cell.set_name): cell for cell in cells if cell.level is Level.STATIC
    }
    breakages = []
    for passing, failing in _iter_failure_boundaries(cells):
        upstream_diff = ""
        # If the index is unreachable, the breakage is still reported from the given cells.
        with suppress(VpatchError):
            if failing.level is Level.STATIC:
                passing, failing = _bisect_releases(passing, failing, runner)
        with suppress(VpatchError):
            if passing:
                static_cell = static_cells.get((passing.release_spec, passing.set_name), passing)
                upstream_diff = _render_upstream_diff(static_cell, failing)
        breakages.append(
            Breakage(
                set_name=failing.set_name,
                upstream=failing.upstream,
                level=failing.level,
                first_failing_version=failing.version,
                last_passing_version=passing.version if passing else None,
                upstream_diff=upstream_diff,
            )
        )
    return breakages


def _iter_failure_boundaries(cells: Sequence[Cell]) -> Iterator[tuple[Cell | None, Cell]]:
    """Yield `(passing, failing)` wherever a set starts to fail from one release to the next.

    `passing` is None if the set already fails on its oldest release in `cells`.
    """
    conclusive_cells = [
        cell
        for cell in cells
        if cell.set_name != ALL_SETS and (cell.status.is_success or cell.is_set_failure)
    ]
    conclusive_cells.sort(key=lambda cell: (_get_history_key(cell), Version(cell.version)))
    for _, history in groupby(conclusive_cells, _get_history_key):
        for previous, cell in pairwise([None, *history]):
            if cell and cell.is_set_failure and (previous is None or previous.status.is_success):
                yield previous, cell


def _get_history_key(cell: Cell) -> tuple[str, str, Level]:
    return cell.upstream, cell.set_name, cell.level


def _bisect_releases(
    passing: Cell | None, failing: Cell, runner: CellRunner
) -> tuple[Cell | None, Cell]:
    """Narrow `passing` and `failing` down to adjacent releases of the index.

    Without a passing release, search backwards with a doubling stride until one passes.
    """
    set_name, upstream = failing.set_name, failing.upstream
    patch_set = runner.selection.catalog.load_set(set_name)
    candidates = [
        version
        for version in filter_supported_versions(patch_set, upstream, list_versions(upstream))
        if version < Version(failing.version)
        and (passing is None or version > Version(passing.version))
    ]
    stride = 1
    while candidates:
        index = len(candidates) // 2 if passing else max(len(candidates) - stride, 0)
        (cell,) = runner.run_cells([Cell(set_name, upstream, str(candidates[index]), Level.STATIC)])
        if cell.status.is_success:
            passing, candidates = cell, candidates[index + 1 :]
        elif cell.is_set_failure:
            failing, candidates = cell, candidates[:index]
            stride *= 2
        else:
            del candidates[index]
    return passing, failing


def _render_upstream_diff(passing: Cell, failing: Cell) -> str:
    """Return upstream's hunks between the two releases that overlap a hunk of `passing.diff`."""
    old_release, new_release = fetch_cell_release(passing), fetch_cell_release(failing)
    set_diffs = _FILE_DIFF_PATTERN.findall(passing.diff)
    failing_import_paths = {
        new_release.to_import_path(diagnostic.path)
        for _, diagnostic in failing.diagnostics
        if diagnostic.path and diagnostic.status.is_blocking
    }
    failing_diffs = [
        (path, set_diff)
        for path, set_diff in set_diffs
        if old_release.to_import_path(path) in failing_import_paths
    ]
    return "".join(
        _render_overlapping_hunks(old_release, new_release, path, set_diff)
        for path, set_diff in failing_diffs or set_diffs
    )


def _render_overlapping_hunks(
    old_release: Release, new_release: Release, path: str, set_diff: str
) -> str:
    """Return upstream's hunks in the file `path` of `old_release` that overlap `set_diff`."""
    new_content = new_release.read(new_release.to_tree_path(old_release.to_import_path(path)))
    if new_content is None:
        return f"{path} does not exist in {new_release.version}.\n"
    old_files = InMemoryFiles({path: old_release.read(path) or b""})
    upstream_diff = render_git_diff(old_files, InMemoryFiles({path: new_content}), [path])
    set_hunks = _parse_hunks(set_diff)
    overlapping_hunks = "".join(
        hunk.text
        for hunk in _parse_hunks(upstream_diff.decode(errors="replace"))
        if any(map(hunk.overlaps, set_hunks))
    )
    if not overlapping_hunks:
        return ""
    header = f"--- {path} ({old_release.version})\n+++ {path} ({new_release.version})\n"
    return header + overlapping_hunks


def _parse_hunks(diff: str) -> list[_HunkSpan]:
    hunks = []
    for match in _HUNK_PATTERN.finditer(diff):
        start, length = int(match["start"]), int(match["length"] or 1)
        hunks.append(_HunkSpan(range(start, start + length), match[0]))
    return hunks
