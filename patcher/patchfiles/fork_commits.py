"""Read each commit of a fork as a patch."""

from typing import NamedTuple

from patcher.errors import BadInputError
from patcher.git.objects import read_blobs
from patcher.git.partial_clone import prefetch_diffs
from patcher.git.revisions import list_commit_range
from patcher.git.runner import Repository
from patcher.patchfiles.file_diff import FileDiff
from patcher.patchfiles.mail import CommitMetadata
from patcher.patchfiles.parser import MAX_PATCH_SIZE, parse_patch
from patcher.patchfiles.writer import DIFF_OPTIONS

_ABBREVIATED_ID_LENGTH = 12


class ForkCommit(NamedTuple):
    """A commit, as a patch against its first parent."""

    label: str
    """Its name in messages: `commit` and its abbreviated id."""
    description: CommitMetadata
    file_diffs: list[FileDiff]
    old_blobs: dict[str, bytes]
    """The content of each changed file in the parent, by object id."""
    is_merge: bool


def read_commit_range(repository: Repository, revisions: str) -> tuple[str, list[ForkCommit]]:
    """Return the id of the fork point, and the commits of the range `revisions`, oldest first."""
    hint = f"Rebase them onto it, or import `git diff {revisions.replace('..', '...')}`."
    parents_by_commit = {
        commit: parents for commit, *parents in list_commit_range(repository, revisions, hint)
    }
    pairs = [f"{commit} {parents[0]}\n" for commit, parents in parents_by_commit.items()]
    prefetch_diffs(repository, "".join(pairs).encode())
    fork_point = next(iter(parents_by_commit.values()))[0]
    return fork_point, [
        _read_commit(repository, commit, parents) for commit, parents in parents_by_commit.items()
    ]


def _read_commit(repository: Repository, commit: str, parents: list[str]) -> ForkCommit:
    options = "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%an <%ae>%n%aI%n%B"
    log_entry = repository.run("log", *options, commit, "--").decode(errors="replace")
    author, date, message = log_entry.split("\n", 2)
    label = f"commit {commit[:_ABBREVIATED_ID_LENGTH]}"
    patch = repository.run("diff-tree", *DIFF_OPTIONS, "--full-index", parents[0], commit, "--")
    if len(patch) > MAX_PATCH_SIZE:
        raise BadInputError(
            f"The diff of {label} is over the limit of {MAX_PATCH_SIZE >> 20} MiB. "
            "Split the commit."
        )
    file_diffs = parse_patch(patch, label).file_diffs
    old_object_ids = [
        diff.blob_hashes[0] for diff in file_diffs if diff.blob_hashes and diff.old_path
    ]
    return ForkCommit(
        label=label,
        description=CommitMetadata.from_message(message, author, date),
        file_diffs=file_diffs,
        old_blobs=read_blobs(repository, old_object_ids),
        is_merge=len(parents) > 1,
    )
