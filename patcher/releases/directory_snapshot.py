"""Snapshot an unpacked release into the cache, so that it can be the base of a diff."""

import os
import stat
from pathlib import Path
from urllib.parse import quote

from patcher.fs.modes import DEFAULT_FILE_MODE, is_executable, with_executable_bit
from patcher.fs.views import FileMember, Files
from patcher.releases.fetch import enable_refetch
from patcher.releases.identity import ReleaseIdentity
from patcher.releases.members import SYMLINK_MODE, check_release_size
from patcher.releases.references import hash_members, pin_contents
from patcher.releases.release import Release
from patcher.releases.schema import ReleaseKind, ReleaseOrigin
from patcher.releases.store import get_pinned_cache_file, store_release_if_missing


def store_directory_snapshot(root: Path, files: Files, identity: ReleaseIdentity) -> Release:
    """Cache `files`, which are the unpatched files of the directory `root`, as a release."""
    members, total_size = [], 0
    for path in sorted(files.list_paths()):
        if (root / path).is_symlink():
            members.append(FileMember(path, SYMLINK_MODE, bytes((root / path).readlink())))
        elif (content := files.read(path)) is not None:
            mode = with_executable_bit(DEFAULT_FILE_MODE, is_executable(files.get_mode(path)))
            members.append(FileMember(path, stat.S_IFREG | mode, content))
            total_size += len(content)
        check_release_size(file_count=len(members), total_size=total_size)
    reference = pin_contents(quote(os.fsencode(root.resolve().name)), hash_members(members))
    release = store_release_if_missing(
        get_pinned_cache_file(identity.upstream, reference),
        ReleaseOrigin(identity.upstream, str(identity.version), ReleaseKind.DIRECTORY, reference),
        members,
    )
    return enable_refetch(release).relabel(identity.version, reference)
