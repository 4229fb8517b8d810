"""The data model of the matrix. `compat_matrix.schema` defines its JSON form."""

from collections import Counter
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes.merge import PREEXISTING_FAULT
from patcher.diagnostics.formatting import format_diagnostic
from patcher.errors import redact_credentials

ALL_SETS = "(all sets)"
"""The set name of a cell that applies all selected sets together."""


class Level(StrEnum):
    """What a cell tests. Every level above `STATIC` runs checks with pytest."""

    STATIC = "static"
    BEHAVIOUR = "behaviour"
    KERNELS = "kernels"
    DEVICE = "device"


class CellStatus(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UPSTREAMED = "upstreamed"
    UNSUPPORTED = "unsupported"
    NOT_RUN = "not-run"

    @property
    def is_success(self) -> bool:
        return self in (CellStatus.PASS, CellStatus.UPSTREAMED)


class CellKey(NamedTuple):
    """The coordinates that identify a cell in a matrix."""

    release_spec: str
    version: str
    set_name: str
    level: Level


@dataclass(frozen=True)
class Cell:
    """One set on one release at one level: first as planned, then with its result."""

    set_name: str
    upstream: str
    version: str
    level: Level
    _: KW_ONLY
    reference: str = ""
    """The pinned URL of a release that does not come from the package index."""
    status: CellStatus = CellStatus.NOT_RUN
    reason: str = ""
    """The explanation of `status`. It is empty until the cell has been evaluated."""
    is_fault: bool = False
    """Whether a crash, a timeout or the environment failed the cell, rather than the set."""
    diff: str = ""
    """The patch that applying the sets produced. Only a static cell has one."""
    log: str = ""
    diagnostics: tuple[tuple[str | None, Diagnostic], ...] = ()
    """The diagnostics of applying the sets, each with its set's name. Only in a static cell."""

    @property
    def key(self) -> CellKey:
        return CellKey(self.release_spec, self.version, self.set_name, self.level)

    @property
    def release_spec(self) -> str:
        """The release in the syntax of `--upstream`."""
        if self.reference:
            return f"{self.upstream} @ {self.reference}"
        return f"{self.upstream}=={self.version}"

    @property
    def is_evaluated(self) -> bool:
        return bool(self.reason)

    @property
    def is_set_failure(self) -> bool:
        """Whether the cell failed because of its set, so that a rerun would fail as well."""
        return self.status is CellStatus.FAIL and not self.is_fault

    @property
    def preexisting_faults(self) -> list[str]:
        """The message of each fault that a set of the cell has on its own base."""
        return [
            f"{set_name}: {format_diagnostic(diagnostic)}"
            for set_name, diagnostic in dict.fromkeys(self.diagnostics)
            if diagnostic.code == PREEXISTING_FAULT
        ]

    @property
    def is_success_with_faults(self) -> bool:
        """Whether the cell would fail under `--strict`, and only then."""
        return self.status.is_success and bool(self.preexisting_faults)

    def to_strict(self) -> Cell:
        """Return the cell's result under `--strict`."""
        if not self.is_success_with_faults:
            return self
        return self.with_result(CellStatus.FAIL, "\n".join(self.preexisting_faults))

    def with_result(self, status: CellStatus, reason: str) -> Cell:
        return replace(self, status=status, reason=reason)

    def with_fault(self, reason: str, log: str = "") -> Cell:
        """Return a copy that failed because of a crash, a timeout or the environment."""
        return replace(
            self,
            status=CellStatus.FAIL,
            reason=redact_credentials(reason),
            log=redact_credentials(log),
            is_fault=True,
        )

    def __str__(self) -> str:
        return _format_title(self)


@dataclass(frozen=True, kw_only=True)
class Breakage:
    """The release at which a set starts to fail."""

    set_name: str
    upstream: str
    level: Level
    first_failing_version: str
    last_passing_version: str | None
    """None if the set fails on every older release that was tested."""
    upstream_diff: str = ""
    """Upstream's hunks between the two releases that overlap the set's hunks."""

    def __str__(self) -> str:
        release = f"{self.upstream} {self.first_failing_version}"
        if self.last_passing_version:
            history = f"works on {self.last_passing_version}"
        else:
            history = "works on none of the older releases that were tested"
        return f"{self.set_name} first fails on {release} ({self.level}); {history}"


class ChangeKind(StrEnum):
    BROKE = "broke"
    FIXED = "fixed"
    UPSTREAMED = "upstreamed"
    STOPPED = "stopped"
    """The cell passed in the baseline, and is now unsupported or not run."""


@dataclass(frozen=True, kw_only=True)
class StatusChange:
    """A cell whose status differs from the baseline."""

    kind: ChangeKind
    set_name: str
    upstream: str
    version: str
    level: Level

    def __str__(self) -> str:
        return _format_title(self)


@dataclass(frozen=True)
class MatrixResults:
    cells: list[Cell]
    _: KW_ONLY
    breakages: list[Breakage] = field(default_factory=list)
    changes: list[StatusChange] | None = None
    """None if there was no baseline to compare with."""
    pending_cells: list[Cell] = field(default_factory=list)
    """In the results of a shard, the planned cells of the other shards."""

    @property
    def failed_cells(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.status is CellStatus.FAIL]

    @property
    def cells_with_faults(self) -> list[Cell]:
        """The cells that succeed although a set has a fault on its own base."""
        return [cell for cell in self.cells if cell.is_success_with_faults]

    @property
    def has_regression(self) -> bool:
        """Whether a cell broke since the baseline. Without a baseline, every failure counts."""
        if self.changes is None:
            return bool(self.failed_cells)
        return any(change.kind is ChangeKind.BROKE for change in self.changes)

    @property
    def tally(self) -> str:
        """The number of cells with each status, such as `2 pass, 1 fail`."""
        counts = Counter(cell.status for cell in self.cells)
        terms = [f"{counts[status]} {status}" for status in CellStatus if counts[status]]
        fault_count = len(self.cells_with_faults)
        suffix = f" ({fault_count} with a preexisting fault)" if fault_count else ""
        return (", ".join(terms) or "no cells") + suffix


def get_upstream_sort_key(upstream: str) -> tuple[bool, str]:
    """Return the key that sorts vLLM first, and the other upstreams by name."""
    return upstream != "vllm", upstream


def _format_title(entry: Cell | StatusChange) -> str:
    return f"{entry.set_name} on {entry.upstream} {entry.version} ({entry.level})"
