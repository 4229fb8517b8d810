"""The JSON formats of the matrix: results.json and cached cells.

The keys are released (see docs/matrix.md), so they are spelled out here and do not follow the
field names of the classes in `compat_matrix.cells`.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NotRequired, TypedDict

from packaging.version import Version
lazy import msgspec

from compat_matrix.cells import (
    Breakage,
    Cell,
    CellStatus,
    ChangeKind,
    Level,
    MatrixResults,
    StatusChange,
)
from patcher._util.json_parser import parse_json
from patcher.diagnostics.serialization import deserialize_diagnostic, serialize_diagnostics
from patcher.errors import BadInputError
from patcher.schemas import DiagnosticJson

FORMAT_VERSION = 1
MAX_RESULTS_BYTES = 2**30


class CellJson(TypedDict):
    set: str
    upstream: str
    version: str
    level: Level
    status: CellStatus
    reason: NotRequired[str]
    reference: NotRequired[str]
    is_fault: NotRequired[bool]
    diff: NotRequired[str]
    log: NotRequired[str]


class CachedCellJson(CellJson):
    diagnostics: NotRequired[list[DiagnosticJson]]


class CellDiagnosticJson(DiagnosticJson):
    cell: int
    """The index of its cell in `cells`."""


class BreakageJson(TypedDict):
    set: str
    upstream: str
    level: Level
    first: str
    last_good: str
    upstream_change: str


class StatusChangeJson(TypedDict):
    kind: ChangeKind
    set: str
    upstream: str
    version: str
    level: Level


class ResultsJson(TypedDict):
    format: int
    cells: list[CellJson]
    breaks: list[BreakageJson]
    changes: list[StatusChangeJson] | None
    pending: list[CellJson]
    diagnostics: list[CellDiagnosticJson]


class _FormatJson(TypedDict):
    """The key that every version of results.json has."""

    format: object


class _StoredResultsJson(TypedDict):
    """The keys of results.json that are read back."""

    cells: list[CellJson]
    pending: list[CellJson]
    diagnostics: NotRequired[list[CellDiagnosticJson]]


def serialize_results(results: MatrixResults) -> ResultsJson:
    changes = results.changes
    return {
        "format": FORMAT_VERSION,
        "cells": [serialize_cell(cell) for cell in results.cells],
        "breaks": [_serialize_breakage(breakage) for breakage in results.breakages],
        "changes": None if changes is None else [_serialize_change(change) for change in changes],
        "pending": [serialize_cell(cell) for cell in results.pending_cells],
        "diagnostics": [
            {**document, "cell": index}
            for index, cell in enumerate(results.cells)
            for document in serialize_diagnostics(cell.diagnostics)
        ],
    }


def serialize_cell(cell: Cell) -> CellJson:
    # `vpatch cache` recognizes a cached cell by its first two keys.
    return {
        "set": cell.set_name,
        "upstream": cell.upstream,
        "version": cell.version,
        "level": cell.level,
        "status": cell.status,
        "reason": cell.reason,
        "reference": cell.reference,
        "is_fault": cell.is_fault,
        "diff": cell.diff,
        "log": cell.log,
    }


def serialize_cached_cell(cell: Cell) -> CachedCellJson:
    return {**serialize_cell(cell), "diagnostics": serialize_diagnostics(cell.diagnostics)}


def parse_cached_cell(content: bytes) -> Cell:
    """Parse a cached cell. Raise `ValueError` if `content` is not one."""
    document = parse_json(content, CachedCellJson)
    return _deserialize_cell(document, document.get("diagnostics", ()))


def read_results(file: Path) -> MatrixResults:
    """Read the cells of a results.json. Breakages and changes are derived, so they are ignored."""
    try:
        if file.stat().st_size > MAX_RESULTS_BYTES:
            raise ValueError(f"the file exceeds the limit of {MAX_RESULTS_BYTES >> 30} GiB")
        document = parse_json(file.read_bytes(), dict[str, object])
        format_version = msgspec.convert(document, _FormatJson)["format"]
        if format_version != FORMAT_VERSION:
            raise ValueError(
                f"the file has format {format_version!r}, and this vpatch reads {FORMAT_VERSION}"
            )
        stored = msgspec.convert(document, _StoredResultsJson)
        diagnostics_by_cell = defaultdict(list)
        for diagnostic in stored.get("diagnostics", ()):
            diagnostics_by_cell[diagnostic["cell"]].append(diagnostic)
        return MatrixResults(
            cells=[
                _deserialize_cell(cell, diagnostics_by_cell[index])
                for index, cell in enumerate(stored["cells"])
            ],
            pending_cells=[_deserialize_cell(cell) for cell in stored["pending"]],
        )
    except (FileNotFoundError, IsADirectoryError) as error:
        cause = error.strerror
    except ValueError as error:
        cause = str(error)
    raise BadInputError(f"{file}: {cause}. Name a results.json that `vpatch matrix` wrote.")


def _deserialize_cell(document: CellJson, diagnostics: Iterable[DiagnosticJson] = ()) -> Cell:
    Version(document["version"])  # raises InvalidVersion, a ValueError
    return Cell(
        document["set"],
        document["upstream"],
        document["version"],
        document["level"],
        status=document["status"],
        reason=document.get("reason", ""),
        reference=document.get("reference", ""),
        is_fault=document.get("is_fault", False),
        diff=document.get("diff", ""),
        log=document.get("log", ""),
        diagnostics=tuple((entry["set"], deserialize_diagnostic(entry)) for entry in diagnostics),
    )


def _serialize_breakage(breakage: Breakage) -> BreakageJson:
    return {
        "set": breakage.set_name,
        "upstream": breakage.upstream,
        "level": breakage.level,
        "first": breakage.first_failing_version,
        "last_good": breakage.last_passing_version or "",
        "upstream_change": breakage.upstream_diff,
    }


def _serialize_change(change: StatusChange) -> StatusChangeJson:
    return {
        "kind": change.kind,
        "set": change.set_name,
        "upstream": change.upstream,
        "version": change.version,
        "level": change.level,
    }
