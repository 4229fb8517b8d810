"""The JSON schemas of a backport. Their keys are a released contract: see docs/backports.md."""

from typing import NotRequired, TypedDict

from patcher.schemas import DiagnosticJson, FileResultJson
from patcher.statuses import Status


class CommitResultJson(TypedDict):
    commit: str
    subject: str
    status: Status
    files: list[FileResultJson]
    notes: list[str]


class BackportJson(TypedDict):
    target: str
    status: Status
    branch: str | None
    commits: list[CommitResultJson]
    remaining: list[str]
    problems: list[str]
    notes: list[str]
    pushed: bool
    worktree: str | None
    finish: list[str]
    abandon: list[str]


class BackportsJson(TypedDict):
    """The output of `vpatch backport --json`."""

    backports: list[BackportJson]
    diagnostics: list[DiagnosticJson]


class BackportStateJson(TypedDict):
    """The contents of `vpatch-backport.json`, from which a stopped backport is resumed."""

    target: str
    start: str
    branch: str
    prefix: str
    check: str | None
    push: str | None
    accept_review: bool
    tip: str
    commits: list[str]
    worktree: str
    done: NotRequired[list[str]]
    awaits_review: NotRequired[bool]
