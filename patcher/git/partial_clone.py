"""Fetch the blobs that a partial clone lacks in batches. git alone would fetch them one by one."""

import re
from collections.abc import Iterable

from patcher.errors import EnvironmentFailedError
from patcher.git.runner import Repository

_RAW_DIFF_ENTRY = re.compile(rb"(?m)^:(\d+) (\d+) (\w+) (\w+) ")
_BLOB_MODE_PREFIXES = (b"10", b"12")
"""The modes of regular files and of symlinks."""


def list_missing_blobs(repository: Repository, object_ids: Iterable[str]) -> set[str]:
    """Return the `object_ids` that a partial clone has not fetched. A full clone has none."""
    if repository.promisor_remote is None or not (requested_ids := set(object_ids)):
        return set()
    # --missing disables the lazy fetch.
    options = "--objects", "--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin"
    output = repository.run("rev-list", *options, stdin="\n".join(requested_ids).encode())
    return requested_ids.difference(output.decode().split())


def prefetch_blobs(repository: Repository, object_ids: Iterable[str]) -> None:
    """Fetch the `object_ids` that a partial clone lacks, in one request."""
    remote = repository.promisor_remote
    if remote and (missing_ids := list_missing_blobs(repository, object_ids)):
        # These are the options of git's own lazy fetch.
        command = ["-c", "fetch.negotiationAlgorithm=noop", "fetch", "--no-tags", "--stdin"]
        command += ["--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none"]
        try:
            repository.run(*command, "--", remote, stdin="\n".join(missing_ids).encode())
        except EnvironmentFailedError as error:
            raise EnvironmentFailedError(
                f"{repository.directory} is a partial clone that lacks {len(missing_ids)} blobs, "
                f"and they cannot be fetched from its remote '{remote}' ({error}). "
                "Make that remote reachable, or use a full clone."
            ) from None


def prefetch_diffs(repository: Repository, commits: bytes) -> None:
    """Fetch the old and new blobs of each diff. `commits` is input for `git diff-tree --stdin`."""
    if repository.promisor_remote is None:
        return
    options = "-r", "--raw", "--root", "--no-abbrev", "--no-renames", "--stdin"
    output = repository.run("diff-tree", *options, stdin=commits)
    object_ids = [
        object_id.decode()
        for old_mode, new_mode, old_id, new_id in _RAW_DIFF_ENTRY.findall(output)
        for mode, object_id in ((old_mode, old_id), (new_mode, new_id))
        if mode.startswith(_BLOB_MODE_PREFIXES)
    ]
    prefetch_blobs(repository, object_ids)
