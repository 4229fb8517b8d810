"""The options and the progress of a backport to one target, which a stopped backport stores."""

import json
from dataclasses import dataclass, field

from patcher._util.json_parser import parse_json
from patcher.backports.schemas import BackportStateJson


@dataclass(kw_only=True)
class BackportState:
    target: str
    """The name of the target branch, without a remote's name."""
    start_commit: str
    """The commit of the target branch from which `branch` starts."""
    branch: str
    subject_prefix: str
    check_command: str | None
    push_remote: str | None
    accept_review: bool
    verified_tip: str
    """The newest commit of `branch` that vpatch has verified."""
    pending_commits: list[str]
    """The commits that are still to be picked. A stopped backport stopped at the first."""
    worktree_path: str
    picked_commits: list[str] = field(default_factory=list)
    awaits_review: bool = False

    @property
    def has_new_commits(self) -> bool:
        return self.verified_tip != self.start_commit

    def to_json(self) -> BackportStateJson:
        return {
            "target": self.target,
            "start": self.start_commit,
            "branch": self.branch,
            "prefix": self.subject_prefix,
            "check": self.check_command,
            "push": self.push_remote,
            "accept_review": self.accept_review,
            "tip": self.verified_tip,
            "commits": self.pending_commits,
            "worktree": self.worktree_path,
            "done": self.picked_commits,
            "awaits_review": self.awaits_review,
        }

    @classmethod
    def from_json(cls, content: bytes) -> BackportState:
        """Parse a state file. Raise `ValueError` if it does not match the schema."""
        document = parse_json(content, BackportStateJson)
        if unknown_keys := json.loads(content).keys() - document.keys():
            raise ValueError(f"unknown key {min(unknown_keys)!r}")
        return cls(
            target=document["target"],
            start_commit=document["start"],
            branch=document["branch"],
            subject_prefix=document["prefix"],
            check_command=document["check"],
            push_remote=document["push"],
            accept_review=document["accept_review"],
            verified_tip=document["tip"],
            pending_commits=document["commits"],
            worktree_path=document["worktree"],
            picked_commits=document.get("done", []),
            awaits_review=document.get("awaits_review", False),
        )
