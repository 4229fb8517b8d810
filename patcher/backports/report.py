"""The result of a backport. Its JSON form is a released contract: see docs/backports.md."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field

from patcher.backports.schemas import BackportJson, BackportsJson, CommitResultJson
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.serialization import serialize_diagnostics
from patcher.report import FileResult
from patcher.statuses import Status


@dataclass
class CommitResult:
    """The result of cherry-picking one commit."""

    commit: str
    subject: str
    status: Status
    files: list[FileResult] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list, kw_only=True)
    """Those about the whole commit. Each file has its own."""

    @property
    def notes(self) -> list[str]:
        return [diagnostic.message for diagnostic in self.diagnostics]

    def to_json(self) -> CommitResultJson:
        return {
            "commit": self.commit,
            "subject": self.subject,
            "status": self.status,
            "files": [file.to_json() for file in self.files],
            "notes": self.notes,
        }


@dataclass
class BackportReport:
    """The result of a backport to one target branch."""

    target: str
    status: Status = Status.UPSTREAMED
    """The most severe status of its commits. A failed check is a conflict."""
    _: KW_ONLY
    branch: str | None = None
    """The new branch, or None if the target already has every commit."""
    commits: list[CommitResult] = field(default_factory=list)
    """The commits up to and including the one at which the backport stopped."""
    remaining: list[str] = field(default_factory=list)
    """The commits after the one at which the backport stopped."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """Those about the whole backport. Each commit and each file has its own."""
    github_url: str | None = None
    """With `--github`, the URL of the pull request or the comment."""
    pushed: bool = False
    worktree: str | None = None
    finish_commands: list[str] = field(default_factory=list)
    """The shell commands that finish a stopped backport."""
    abandon_commands: list[str] = field(default_factory=list)
    """The shell commands that discard a stopped backport."""

    @property
    def problems(self) -> list[str]:
        """The messages of the diagnostics that require an action."""
        return [entry.message for entry in self.diagnostics if entry.status.is_blocking]

    @property
    def notes(self) -> list[str]:
        """The messages of the other diagnostics, or only `github_url` if it is set."""
        if self.github_url:
            return [self.github_url]
        return [entry.message for entry in self.diagnostics if not entry.status.is_blocking]

    def iter_diagnostics(self) -> Iterator[Diagnostic]:
        """Yield the diagnostics of each commit and file, then those of the whole backport."""
        for commit in self.commits:
            yield from commit.diagnostics
            for file in commit.files:
                yield from file.diagnostics
        yield from self.diagnostics

    def to_json(self) -> BackportJson:
        return {
            "target": self.target,
            "status": self.status,
            "branch": self.branch,
            "commits": [commit.to_json() for commit in self.commits],
            "remaining": list(self.remaining),
            "problems": self.problems,
            "notes": self.notes,
            "pushed": self.pushed,
            "worktree": self.worktree,
            "finish": list(self.finish_commands),
            "abandon": list(self.abandon_commands),
        }


def serialize_backports(reports: Iterable[BackportReport]) -> BackportsJson:
    """Return the output of `vpatch backport --json`. A diagnostic's `set` is its target branch."""
    reports = list(reports)
    return {
        "backports": [report.to_json() for report in reports],
        "diagnostics": serialize_diagnostics(
            (report.target, diagnostic)
            for report in reports
            for diagnostic in report.iter_diagnostics()
        ),
    }
