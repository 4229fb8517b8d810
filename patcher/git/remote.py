"""Resolve and check out a `git+URL@ref` reference."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from patcher.errors import BadInputError, UnreachableError
from patcher.fs.cache import compute_short_hash
from patcher.git.runner import Repository, check_protocol

_FULL_COMMIT_ID = re.compile(r"[0-9a-f]{40}")
_ABBREVIATED_COMMIT_ID = re.compile(r"[0-9a-f]{7,}")


class ResolvedRef(NamedTuple):
    commit: str
    tags_hash: str | None
    """A hash of the remote's tags, which determine the version, or None if it was not queried."""


def split_git_reference(reference: str) -> tuple[str, str]:
    """Return the repository URL and the ref of `git+https://host/repo@ref`."""
    parts = urlsplit(reference.removeprefix("git+"))
    path, _, ref = parts.path.partition("@")
    if unquote(ref).startswith("-"):
        raise BadInputError(f"'{ref}' is not a git ref. Specify a tag, a branch or a commit.")
    return f"{parts.scheme}://{parts.netloc}{path}", ref or "HEAD"


def resolve_remote_ref(url: str, ref: str) -> ResolvedRef:
    """Query the repository at `url` for `ref`, which is a branch, a tag or a commit id."""
    check_protocol(url)
    if _FULL_COMMIT_ID.fullmatch(ref):
        return ResolvedRef(ref, None)
    patterns = ref, f"{ref}^{{}}", "refs/tags/*"
    output = Repository(Path.cwd()).run_text(
        "ls-remote", "--", url, *patterns, error_type=UnreachableError
    )
    object_ids = {name: object_id for object_id, name in map(str.split, output.splitlines())}
    tags = [(name, object_id) for name, object_id in object_ids.items() if "refs/tags/" in name]
    tags_hash = compute_short_hash(repr(tags))
    # `^{}` is the commit that an annotated tag points to.
    for name in (ref, f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}"):
        if name in object_ids:
            return ResolvedRef(object_ids[name], tags_hash)
    if not _ABBREVIATED_COMMIT_ID.fullmatch(ref):
        raise BadInputError(
            f"{url} has no tag or branch '{ref}'. Run `git ls-remote` on it to list its refs."
        )
    return ResolvedRef(ref, tags_hash)


def clone_commit(url: str, commit: str, directory: Path) -> None:
    """Clone `url` into `directory` and check out `commit`.

    The clone has the full history, which the version needs, but only the blobs of `commit`.
    """
    clone = Repository(directory)
    clone.run("clone", "--filter=blob:none", "--no-checkout", "--origin=origin", "--", url, ".")
    if _FULL_COMMIT_ID.fullmatch(commit):
        clone.run("fetch", "origin", commit)  # a pull request's head is on no branch
    clone.run("-c", "core.autocrlf=false", "checkout", "--detach", commit)
