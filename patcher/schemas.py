"""The JSON schema of a report. Its keys are a released contract: see docs/commands.md."""

from typing import TypedDict

from patcher.statuses import Status


class DiagnosticJson(TypedDict):
    id: str
    code: str
    status: Status
    set: str | None
    path: str | None
    line: int | None
    symbol: str | None
    message: str


class FileResultJson(TypedDict):
    path: str
    status: Status
    targets: list[str]
    notes: list[str]
    added: int
    removed: int


class SetResultJson(TypedDict):
    name: str
    version: str
    status: Status
    files: list[FileResultJson]
    notes: list[str]


class ReportJson(TypedDict):
    upstream: str
    version: str
    tree: str | None
    sets: list[SetResultJson]
    problems: list[str]
    notes: list[str]
    written: bool
    diagnostics: list[DiagnosticJson]


class WheelReportJson(ReportJson):
    wheel: str | None


class InstallationReportJson(ReportJson):
    others: list[ReportJson]
