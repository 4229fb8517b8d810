"""References that pin the contents of a release, so that a diff's base can be fetched again.

A reference is written to patch.toml, which people publish. Any part of an archive's URL may be a
credential, so its reference is `FILE_NAME#contents=HASH` unless the user opts to record the URL.
"""

import hashlib
import re
from collections.abc import Iterable

from patcher.fs.views import FileMember

_CONTENTS_FRAGMENT = "#contents="
_CONTENT_HASH_LENGTH = 32


def pin_commit(repository_url: str, commit: str) -> str:
    """Return the reference `git+URL@COMMIT`, without credentials."""
    return f"git+{remove_credentials(repository_url)}@{commit}"


def pin_contents(location: str, content_hash: str) -> str:
    """Return the reference `LOCATION#contents=HASH`. `location` is a file name or a URL."""
    return location.partition("#")[0] + _CONTENTS_FRAGMENT + content_hash


def hash_members(members: Iterable[FileMember]) -> str:
    """Return a content hash of the paths, modes and contents of `members`, in their order."""
    digest = hashlib.sha256()
    for path, mode, content in members:
        digest.update(f"{path!r} {mode} {len(content)} ".encode())
        digest.update(content)
    return digest.hexdigest()[:_CONTENT_HASH_LENGTH]


def split_pinned_contents(reference: str) -> tuple[str, str]:
    """Return the file name or URL, and the content hash, which is empty if there is none."""
    location, _, content_hash = reference.partition(_CONTENTS_FRAGMENT)
    return location, content_hash


def get_content_id(reference: str | None) -> str | None:
    """Return an id that is equal for all references to the same files.

    A release from the index has no reference, and so no id.
    """
    if reference is None:
        return None
    if reference.startswith("git+"):
        return f"git-{reference.rpartition('@')[2]}"
    content_hash = split_pinned_contents(reference)[1]
    return f"contents-{content_hash}" if content_hash else reference


def remove_credentials(url: str) -> str:
    """Remove the user name and password from an HTTP `url`, or the password from any other."""
    url = re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url)
    return re.sub(r"^([\w+]+://[^/:@]*):[^/]*@", r"\1@", url)  # ssh needs the user name
