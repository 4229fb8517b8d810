"""The report of an audit: its findings, and the clones that it detected."""

from dataclasses import dataclass, field
from enum import StrEnum

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.serialization import serialize_diagnostics
from patcher.plugins.schema import AuditJson, CopyJson, FindingJson
from patcher.statuses import Status
from patcher.verify.faults import FaultKind


class Severity(StrEnum):
    ERROR = "error"
    """The code fails when it runs."""
    WARNING = "warning"
    """The failure is uncertain, or the defect raises no exception."""


@dataclass(frozen=True, kw_only=True)
class AuditFinding:
    """One incompatibility between a plugin and a release."""

    severity: Severity
    kind: FaultKind
    path: str
    line: int
    symbol: str
    """The affected upstream symbol, fully qualified if its owner is known."""
    problem: Diagnostic
    """The code and the arguments that identify the finding, without a location."""
    hint: Diagnostic | None = None
    """Where the symbol is now, or the evidence for the finding."""
    mitigation: Diagnostic | None = None
    """Why a failure that would be an error is only a warning."""
    within: str = ""
    """The qualified name of the enclosing class or function of the plugin."""
    change: str = ""
    """Upstream's diff of `symbol`. Empty unless the audit was given `since`."""

    @property
    def diagnostic(self) -> Diagnostic:
        """The finding with its location: a `conflict` for an error, a `review` for a warning."""
        status = Status.CONFLICT if self.severity is Severity.ERROR else Status.REVIEW
        located = self._annotate_problem().locate(
            path=self.path, line=self.line, symbol=self.within
        )
        return located.with_status(status)

    @property
    def message(self) -> str:
        """What was found and what to do about it, without the location."""
        return self._annotate_problem().message

    def is_covered_by(self, other: AuditFinding) -> bool:
        """Return whether `other` is the same problem, with at least this severity."""
        is_same = (self.path, self.line, self.problem) == (other.path, other.line, other.problem)
        return is_same and other.severity in (self.severity, Severity.ERROR)

    def _annotate_problem(self) -> Diagnostic:
        return self.problem.with_arguments(hint=self.hint, mitigation=self.mitigation)

    def to_json(self) -> FindingJson:
        return {
            "severity": self.severity.value,
            "kind": self.kind.value,
            "path": self.path,
            "line": self.line,
            "symbol": self.symbol,
            "message": self.message,
            "within": self.within,
            "change": self.change,
        }


@dataclass(frozen=True, kw_only=True)
class CloneReport:
    """A plugin function that is a copy of an upstream function. All counts are of statements."""

    path: str
    line: int
    symbol: str
    """The qualified name of the plugin's function."""
    origin: str
    """The fully qualified name of upstream's function."""
    base: str
    """The version that the function was copied from."""
    lines: int
    """The length of the plugin's function."""
    added: int
    """Added by the plugin, relative to the most similar upstream version. Likewise `removed`."""
    removed: int
    upstream_added: int
    """Added by upstream since `base`. Likewise `upstream_removed`."""
    upstream_removed: int
    is_gone: bool
    """Whether the audited release no longer has upstream's function."""
    change: str
    """Upstream's diff of the function since `base`."""

    def to_json(self) -> CopyJson:
        return {
            "path": self.path,
            "symbol": self.symbol,
            "base": self.base,
            "line": self.line,
            "origin": self.origin,
            "lines": self.lines,
            "added": self.added,
            "removed": self.removed,
            "upstream_added": self.upstream_added,
            "upstream_removed": self.upstream_removed,
            "is_gone": self.is_gone,
            "change": self.change,
        }


@dataclass
class Audit:
    """The result of auditing a plugin against the release `version` of `upstream`."""

    upstream: str
    version: str
    root: str
    """The directory that the paths of findings and copies are relative to."""
    since: str | None = None
    """The version whose findings are omitted."""
    searched: list[str] = field(default_factory=list)
    """The versions that the plugin was compared with."""
    findings: list[AuditFinding] = field(default_factory=list)
    copies: list[CloneReport] = field(default_factory=list)

    @property
    def errors(self) -> list[AuditFinding]:
        return [finding for finding in self.findings if finding.severity is Severity.ERROR]

    def to_json(self) -> AuditJson:
        return {
            "upstream": self.upstream,
            "version": self.version,
            "root": self.root,
            "since": self.since,
            "searched": list(self.searched),
            "findings": [finding.to_json() for finding in self.findings],
            "copies": [copy.to_json() for copy in self.copies],
            "diagnostics": serialize_diagnostics(
                (None, finding.diagnostic) for finding in self.findings
            ),
        }
