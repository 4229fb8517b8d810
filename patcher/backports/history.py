"""Find a commit on the target branch that is equivalent to the commit to backport.

This detects a change that was adapted to the branch or edited later, which a merge cannot.
"""

import os
import re
from collections.abc import Mapping, Sequence

from patcher.backports.git_objects import create_temporary_index
from patcher.backports.source_commit import SourceCommit, find_cherry_picked_ids
from patcher.errors import BadInputError
from patcher.git.partial_clone import prefetch_diffs
from patcher.git.runner import Repository

_DIFF_COMMAND = (
    "diff-tree",
    "--patch",
    "--binary",
    "--no-renames",
    "--no-ext-diff",
    "--no-textconv",
)
_POSITION_DEPENDENT_LINE = re.compile(rb"(?m)^(index |@@ ).*")
"""Matches blob IDs and hunk headers, which differ between two applications of one patch."""
_COMMIT_ID_LINE = re.compile(rb"(?m)^([0-9a-f]{40,})\n")


def find_equivalent_commit(repository: Repository, source: SourceCommit, tip: str) -> str | None:
    """Return the commit that added the change of `source` to `tip`, unless it was reverted.

    Only commits that are reachable from `tip` and not from the parent of `source` are searched.
    """
    revision_range = [tip, f"^{source.parent}"] if source.parent else [tip]
    messages = _read_messages(repository, revision_range)
    equivalent = _find_by_commit_id(source, messages) or _find_by_patch(
        repository, source, revision_range
    )
    if (
        equivalent is None
        or _has_revert_commit(equivalent, source, messages)
        or _does_patch_apply(repository, equivalent, tip)
    ):
        return None
    return equivalent


def _read_messages(repository: Repository, revision_range: Sequence[str]) -> dict[str, str]:
    """Return the message of each commit by its ID, newest first."""
    options = "-z", "--no-show-signature", "--topo-order", "--format=%H%n%B"
    log = os.fsdecode(repository.run("log", *options, *revision_range, "--"))
    records = (record.partition("\n") for record in log.split("\0") if record)
    return {commit_id: message for commit_id, _, message in records}


def _find_by_commit_id(source: SourceCommit, messages: Mapping[str, str]) -> str | None:
    """Return the newest commit that is `source`, or is linked to it by `cherry-pick -x` lines."""
    source_ids = (source.id, *find_cherry_picked_ids(source.message))
    for commit_id, message in messages.items():
        # An ID in a message may be abbreviated, so IDs are compared by prefix.
        picked_ids = tuple(find_cherry_picked_ids(message))
        if commit_id.startswith(source_ids) or any(
            source_id.startswith(picked_ids) for source_id in source_ids
        ):
            return commit_id
    return None


def _find_by_patch(
    repository: Repository, source: SourceCommit, revision_range: Sequence[str]
) -> str | None:
    """Return the newest commit with the same diff as `source`, apart from line numbers.

    `git patch-id` is not used, because it ignores differences in indentation.
    """
    if source.parent is None:
        return None
    changed_paths = repository.run("diff-tree", "-r", "-z", "--name-only", source.parent, source.id)
    if not (first_path := os.fsdecode(changed_paths.partition(b"\0")[0])):
        return None
    pathspec = f":(literal){first_path}"
    candidates = repository.run("rev-list", "--no-merges", *revision_range, "--", pathspec)
    diff_requests = f"{source.id} {source.parent}\n".encode() + candidates
    prefetch_diffs(repository, diff_requests)
    output = repository.run(*_DIFF_COMMAND, "--stdin", stdin=diff_requests)
    # Commit IDs and diffs alternate in the output, starting with those of `source`.
    _, *fields = _COMMIT_ID_LINE.split(_POSITION_DEPENDENT_LINE.sub(b"", output))
    commit_ids, diffs = fields[::2], fields[1::2]
    for commit_id, diff in zip(commit_ids[1:], diffs[1:], strict=True):
        if diff == diffs[0]:
            return str(commit_id.decode())
    return None


def _has_revert_commit(equivalent: str, source: SourceCommit, messages: Mapping[str, str]) -> bool:
    """Return whether the message of a commit after `equivalent` says that it reverts the change."""
    subject = messages[equivalent].partition("\n")[0]
    phrases = f"reverts commit {equivalent}", f"reverts commit {source.id}", f'Revert "{subject}"'
    for commit_id, message in messages.items():
        if commit_id == equivalent:
            break
        if any(phrase in message for phrase in phrases):
            return True
    return False


def _does_patch_apply(repository: Repository, commit_id: str, tip: str) -> bool:
    """Return whether the diff of `commit_id` applies to `tip` again, as it does once undone."""
    prefetch_diffs(repository, f"{commit_id}\n{tip} {commit_id}\n".encode())
    diff = repository.run(*_DIFF_COMMAND, "--root", "--diff-merges=first-parent", commit_id)
    options = "--cached", "--check", "--whitespace=nowarn", "--no-ignore-whitespace"
    with create_temporary_index(repository, tip) as env:
        try:
            repository.run("apply", *options, stdin=diff, error_type=BadInputError, env=env)
        except BadInputError:
            return False
    return True
