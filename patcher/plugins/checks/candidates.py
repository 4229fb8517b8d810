"""The result type of the checks."""

from dataclasses import KW_ONLY, dataclass

from patcher.diagnostics import Diagnostic
from patcher.semantic.sites import NodeSite
from patcher.verify.faults import FaultKind


@dataclass(frozen=True)
class CandidateFinding:
    """An incompatibility at `site`, before the auditor evaluates the guards around it."""

    site: NodeSite
    kind: FaultKind
    symbol: str
    """The affected upstream symbol."""
    problem: Diagnostic
    _: KW_ONLY
    is_certain: bool
    """Whether the code raises an exception whenever it runs."""
    hint: Diagnostic | None = None
