"""Write commits as the patch files that `git am` applies."""

import hashlib
import re
from datetime import datetime

from patcher.fs.views import Files
from patcher.git.runner import create_temporary_repository
from patcher.patchfiles.mail import encode_carriage_returns
from patcher.patchfiles.writer import PendingCommit, write_commits

_SIGNATURE_PREFIX = b"-- \nvpatch "
_SIGNATURE_HASH_LENGTH = 16


def format_author(author: str, date: datetime) -> str:
    """Return a commit's author field, `Name <email> seconds zone`.

    `author` is `Name <email>`, or only one of the two. A naive `date` is in local time.
    """
    name, _, email = " ".join(author.split()).partition("<")
    name, email = (re.sub(r"[<>\0]", "", part).strip() for part in (name, email))
    date = date if date.tzinfo else date.astimezone()
    seconds = max(int(date.timestamp()), 0)
    return f"{name or 'vpatch'} <{email or 'vpatch@localhost'}> {seconds} {date:%z}"


def format_patches(base: Files, commits: list[PendingCommit]) -> list[bytes]:
    """Return the output of `git format-patch` for each of `commits`, which start from `base`."""
    with create_temporary_repository() as repository:
        root_commit = PendingCommit(base, {path for commit in commits for path in commit.paths})
        write_commits(repository, "export", [root_commit, *commits])
        options = "--zero-commit", "--no-signature", "--numbered-files", "--find-renames"
        repository.run("format-patch", *options, f"-{len(commits)}", "export")
        files = [repository.directory / str(number) for number in range(1, len(commits) + 1)]
        return [_append_signature(encode_carriage_returns(file.read_bytes())) for file in files]


def is_unmodified_export(content: bytes) -> bool:
    """Return whether `content` is a patch exactly as `format_patches` wrote it."""
    return _append_signature(content.rpartition(_SIGNATURE_PREFIX)[0]) == content


def _append_signature(patch: bytes) -> bytes:
    """Append an email signature with a hash of `patch`, by which a later export detects edits."""
    digest = hashlib.sha256(patch).hexdigest()[:_SIGNATURE_HASH_LENGTH]
    return patch + _SIGNATURE_PREFIX + digest.encode() + b"\n\n"
