"""The commits to backport, and the message that each gets on the target branch."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from patcher.errors import BadInputError
from patcher.git.revisions import list_commit_range, require_commit, resolve_commit
from patcher.git.runner import Repository

_ABBREVIATED_ID_LENGTH = 12
_CHERRY_PICK_LINE = re.compile(r"\(cherry picked from commit ([0-9a-f]{7,})\)")
_FIRST_PARENT_HEADER = re.compile(r"tree \w+\nparent (\w+)")


@dataclass(frozen=True, kw_only=True)
class SourceCommit:
    """A commit to backport."""

    id: str
    parent: str | None
    """The first parent, so that the diff of a merge commit includes everything that it merged."""
    author_env: Mapping[str, str]
    """The `GIT_AUTHOR_*` environment variables that reproduce its author."""
    message: str
    has_trailers: bool

    @property
    def subject(self) -> str:
        """The first line of the message, with unprintable characters replaced."""
        first_line = self.message.partition("\n")[0].strip()
        return "".join(character if character.isprintable() else "?" for character in first_line)

    def format_backport_message(self, subject_prefix: str) -> bytes:
        """Return the message with `subject_prefix` and the line that `git cherry-pick -x` adds."""
        message = add_subject_prefix(self.message.rstrip(), subject_prefix)
        separator = "\n" if self.has_trailers else "\n\n"
        return os.fsencode(f"{message}{separator}(cherry picked from commit {self.id})\n")


def abbreviate_commit_id(commit_id: str) -> str:
    return commit_id[:_ABBREVIATED_ID_LENGTH]


def find_cherry_picked_ids(message: str) -> list[str]:
    """Return the possibly abbreviated IDs in the `git cherry-pick -x` lines of `message`."""
    return _CHERRY_PICK_LINE.findall(message)


def add_subject_prefix(subject: str, prefix: str) -> str:
    return subject if subject.startswith(prefix) else f"{prefix} {subject}"


def get_default_subject_prefix(target: str) -> str:
    """Return `[v1.0]` for the branch `releases/v1.0`."""
    return f"[{target.rpartition('/')[2]}]"


def resolve_revisions(repository: Repository, revisions: Sequence[str]) -> list[str]:
    """Return the distinct commit IDs of `revisions` in order, with each range oldest first."""
    commit_ids = []
    for revision in revisions:
        if ".." in revision:
            action = "Name the commits one by one, or name the merge commit that contains them."
            commit_ids += [row[0] for row in list_commit_range(repository, revision, action)]
        else:
            commit_ids.append(require_commit(repository, revision))
    if not commit_ids:
        raise BadInputError("No commit is given. Run `vpatch backport COMMIT --to BRANCH`.")
    return list(dict.fromkeys(commit_ids))


def read_source_commit(repository: Repository, commit_id: str) -> SourceCommit:
    """Return the commit `commit_id`. Raise `BadInputError` if a shallow clone lacks its parent."""
    # `git log` hides the parent of a shallow clone's oldest commit, which would then appear to
    # add every file.
    match = _FIRST_PARENT_HEADER.match(repository.run_text("cat-file", "commit", commit_id))
    parent = match[1] if match else None
    if parent and not resolve_commit(repository, parent):
        raise BadInputError(
            f"{repository.directory} is a shallow clone without the parent of "
            f"{abbreviate_commit_id(commit_id)}. Run `git fetch --unshallow` there."
        )
    log_format = "--format=%an%x00%ae%x00@%ad%x00%(trailers)%x00%B"
    options = "-1", "--no-show-signature", "--no-mailmap", "--encoding=UTF-8", "--date=raw"
    output = os.fsdecode(repository.run("log", *options, log_format, commit_id, "--"))
    name, email, date, trailers, message = output.split("\0", 4)
    return SourceCommit(
        id=commit_id,
        parent=parent,
        author_env={"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date},
        message=message,
        has_trailers=bool(trailers),
    )
