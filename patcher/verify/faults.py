"""The results of verification: findings, and faults, which are findings with a location."""

import ast
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.semantic.values import InferredValue


class FaultKind(StrEnum):
    """The category of a finding. The values are released, as `kind` in the JSON of `audit`."""

    SYNTAX = "syntax"
    VERSION = "version"
    """Syntax that the target's Python version lacks."""
    UNDEFINED = "undefined"
    UNSET = "unset"
    """A name that is defined but has no value when it is read."""
    DUPLICATE = "duplicate"
    STRUCTURE = "structure"
    MODULE = "module"
    IMPORT = "import"
    ATTRIBUTE = "attribute"
    CALL = "call"
    RESULT = "result"
    OVERRIDE = "override"
    ABSTRACT = "abstract"
    PATCH = "patch"


class FaultSeverity(Enum):
    """An author may write an `_IF_MERGED` finding on purpose, so only a merge reports one."""

    ERROR = auto()
    ERROR_IF_MERGED = auto()
    REVIEW_IF_MERGED = auto()


@dataclass(frozen=True)
class CheckFinding:
    """What a check found. It has no location, so equal findings match across versions of a file."""

    kind: FaultKind
    name: str
    """The offending identifier."""
    diagnostic: Diagnostic
    """The code and its arguments. Only a compile error has a line, and none has a path."""
    severity: FaultSeverity = FaultSeverity.ERROR
    related_names: tuple[str, ...] = ()
    """The offending parameters or fields of `name`."""
    subject: InferredValue = field(default=None, compare=False)
    """The module or class that lacks `name`, or the callee."""
    nodes: tuple[ast.stmt | ast.expr, ...] = field(default=(), compare=False)
    """The offending nodes, if not the checked one. The fault is at the first that changed."""

    @property
    def prevents_import(self) -> bool:
        """Whether the file cannot be imported at all on the target's Python."""
        return self.kind in (FaultKind.SYNTAX, FaultKind.VERSION)


class Fault(NamedTuple):
    """A finding at a location in the tree."""

    path: str
    symbol: str
    source_line: str
    finding: CheckFinding
    line: int = 0
    """One-based, or 0 if the fault concerns the whole file."""
    changed_path: str = ""
    """The changed file that introduces the fault, which may differ from `path`."""

    def to_diagnostic(self) -> Diagnostic:
        """Return the finding's diagnostic with this fault's location and source line."""
        diagnostic = self.finding.diagnostic.with_arguments(source_line=self.source_line)
        return diagnostic.locate(path=self.path, line=self.line, symbol=self.symbol)
