"""List the versions that an index offers, and cache the list for offline use."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from patcher.errors import BadInputError, UnreachableError
from patcher.fs.atomic import replace_atomically
from patcher.fs.cache import compute_short_hash, get_cache_directory
from patcher.fs.locks import lock_path
from patcher.progress import Progress
from patcher.releases.config.settings import IndexSettings, read_index_settings
from patcher.releases.request import ReleaseRequest
from patcher.releases.schema import decode_version_list, encode_version_list
from patcher.releases.store import get_project_cache_directory, open_cached_release
lazy from patcher.releases.network.client import create_client
lazy from patcher.releases.network.index import ProjectListing, list_project_files


def list_versions(name: str) -> list[Version]:
    """Return the versions of the project `name` on the index, oldest first."""
    settings = read_index_settings()
    with create_client(settings) as client:
        listing = list_project_files(client, settings, ReleaseRequest(name, SpecifierSet(), None))
    if listing.error or not listing.files:
        raise listing.error or listing.create_not_found_error()
    save_versions(listing, settings)
    return listing.versions


def list_last_known_versions(name: str, progress: Progress) -> list[Version]:
    """Like `list_versions`, but fall back to the cached list if the index is unreachable.

    With `no-index`, the versions of cached releases are included.
    """
    if (settings := read_index_settings()).no_index:
        return _list_local_versions(name, settings)
    try:
        return list_versions(name)
    except UnreachableError:
        with suppress(OSError, ValueError):
            versions = decode_version_list(_get_version_list_file(name, settings).read_bytes())
            progress.notice(
                f"The index cannot be reached. Using the cached list of {name} versions."
            )
            return versions
        raise


def save_versions(listing: ProjectListing, settings: IndexSettings) -> None:
    """Cache the versions in `listing`, unless it is incomplete."""
    if listing.error:
        return
    file = _get_version_list_file(listing.request.name, settings)
    with suppress(OSError), lock_path(file):  # a read-only cache is still usable
        file.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(file) as temporary_file:
            temporary_file.write_bytes(encode_version_list(listing.versions))


def _list_local_versions(name: str, settings: IndexSettings) -> list[Version]:
    """Return the versions in find-links, and those cached with or without an index."""
    keys = {replace(settings, no_index=value).get_cache_key(name) for value in (False, True)}
    directory = get_project_cache_directory(name)
    files = [file for key in keys for file in directory.glob(f"*-{key}.zip")]
    cached_versions = {release.version for release in map(open_cached_release, files) if release}
    try:
        return sorted(cached_versions.union(list_versions(name)))
    except BadInputError:
        if not cached_versions:
            raise
        return sorted(cached_versions)


def _get_version_list_file(name: str, settings: IndexSettings) -> Path:
    key = compute_short_hash(name + settings.get_cache_key(name))
    return get_cache_directory("resolved", f"{key}.json")
