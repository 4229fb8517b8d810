"""The JSON that `vpatch audit` prints. Its keys are public: see docs/auditing.md."""

from typing import TypedDict

from patcher.schemas import DiagnosticJson


class FindingJson(TypedDict):
    severity: str
    kind: str
    path: str
    line: int
    symbol: str
    message: str
    within: str
    change: str


class CopyJson(TypedDict):
    path: str
    symbol: str
    base: str
    line: int
    origin: str
    lines: int
    added: int
    removed: int
    upstream_added: int
    upstream_removed: int
    is_gone: bool
    change: str


class AuditJson(TypedDict):
    upstream: str
    version: str
    root: str
    since: str | None
    searched: list[str]
    findings: list[FindingJson]
    copies: list[CopyJson]
    diagnostics: list[DiagnosticJson]
