"""Locate, open and write the cache files of releases."""

import re
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path

from packaging.utils import canonicalize_version
from packaging.version import Version

from patcher.fs.atomic import replace_atomically
from patcher.fs.cache import compute_short_hash, get_cache_directory
from patcher.fs.locks import lock_path
from patcher.fs.views import FileMember
from patcher.releases.config.settings import IndexSettings, read_index_settings
from patcher.releases.members import ZIP_MODE_SHIFT, validate_member_paths
from patcher.releases.references import get_content_id
from patcher.releases.release import (
    ZIP_READ_ERRORS,
    Release,
    compute_directory_checksum,
)
from patcher.releases.schema import ArchiveComment, ReleaseOrigin, encode_archive_comment


def get_project_cache_directory(name: str) -> Path:
    """Return the directory that contains every cached release of the project `name`."""
    return get_cache_directory("releases", name)


def get_index_cache_file(
    name: str, version: Version, settings: IndexSettings | None = None
) -> Path:
    """Return the cache file for a release from the indexes of `settings`, by default the user's."""
    index_key = (settings or read_index_settings()).get_cache_key(name)
    return get_project_cache_directory(name) / f"{canonicalize_version(version)}-{index_key}.zip"


def get_pinned_cache_file(name: str, reference: str) -> Path:
    """Return the cache file for the release that `reference` pins."""
    content_id = str(get_content_id(reference))
    is_hash = re.fullmatch(r"\w+-[0-9a-f]+", content_id)
    stem = content_id if is_hash else compute_short_hash(reference)
    return get_project_cache_directory(name) / f"{stem}.zip"


def open_pinned_release(name: str, reference: str) -> Release | None:
    """Return the release that `reference` pins, or None if it is not cached."""
    if release := open_cached_release(get_pinned_cache_file(name, reference)):
        return release
    # vpatch 0.1 keyed an archive by its whole reference, and that may be the only remaining copy.
    legacy_file = get_project_cache_directory(name) / f"{compute_short_hash(reference)}.zip"
    return open_cached_release(legacy_file)


def open_cached_release(file: Path) -> Release | None:
    """Return the release in `file`, or None if the file is missing or corrupt."""
    try:
        return Release(file)
    except PermissionError:
        raise
    except (*ZIP_READ_ERRORS, TypeError):
        return None


def store_release_if_missing(
    file: Path, origin: ReleaseOrigin, members: Iterable[FileMember]
) -> Release:
    """Return the release in `file`. Consume and store `members` only if it is not cached yet."""
    with lock_path(file):
        cached = open_cached_release(file)
        if cached and cached.version == Version(origin.version):
            return cached
        return store_release(file, origin, members)


def store_release(
    file: Path, origin: ReleaseOrigin, members: Iterable[FileMember], tags_hash: str | None = None
) -> Release:
    """Write `members` to `file` and open it. The caller must hold the lock on `file`."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with (
        replace_atomically(file) as temporary_file,
        zipfile.ZipFile(temporary_file, "w") as archive,
    ):
        for path, mode, content in validate_member_paths(members, origin.upstream):
            entry = zipfile.ZipInfo(path)
            entry.external_attr = mode << ZIP_MODE_SHIFT
            # zipfile warns about a duplicate name. The last such entry takes precedence.
            with warnings.catch_warnings(action="ignore"):
                archive.writestr(entry, content)
        checksum = compute_directory_checksum(origin, archive)
        comment = ArchiveComment(origin=origin, checksum=checksum, tags_hash=tags_hash)
        archive.comment = encode_archive_comment(comment)
    return Release(file)
