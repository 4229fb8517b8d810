"""Fetch a release. A cached one needs neither the network nor the HTTP libraries."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from patcher.errors import BadInputError, EnvironmentFailedError, VpatchError
from patcher.progress import Progress
from patcher.releases.references import (
    get_content_id,
    hash_members,
    pin_contents,
    remove_credentials,
    split_pinned_contents,
)
from patcher.releases.release import Release
from patcher.releases.request import ReleaseRequest
from patcher.releases.store import (
    get_index_cache_file,
    get_project_cache_directory,
    open_cached_release,
    open_pinned_release,
)
lazy from patcher.releases.sources import fetch_from_source, find_archive_on_index


def fetch_release(
    upstream: str, progress: Progress | None = None, *, record_url: bool = False
) -> Release:
    """Return the release that `upstream` specifies, from the cache or from its source.

    `upstream` is `vllm==0.16.0`, a version range, a bare name for the latest, or `NAME @ URL`.
    With `record_url`, a diff on an archive records its URL rather than its file name.
    """
    request = ReleaseRequest.parse(upstream)
    if request.version:
        file = get_index_cache_file(request.name, request.version)
        if cached := open_cached_release(file):
            return enable_refetch(cached)
    release = enable_refetch(fetch_from_source(request, progress or Progress()))
    _, content_hash = split_pinned_contents(release.reference or "")
    if record_url and request.url and content_hash:
        reference = pin_contents(remove_credentials(request.url), content_hash)
        return release.relabel(release.version, reference, request.url)
    return release


def fetch_base(name: str, version: Version, reference: str | None, progress: Progress) -> Release:
    """Return the base release of a diff, never a release with different contents.

    `reference` pins a release from outside the index, and is None for one from the index.
    """
    if reference is None:
        return fetch_release(f"{name}=={version}", progress)
    request = ReleaseRequest(name, SpecifierSet(f"=={version}"), reference)
    _, content_hash = split_pinned_contents(reference)
    if cached := open_pinned_release(name, reference):
        release = cached
    elif content_hash:
        release = _fetch_by_contents(request, reference, progress)
    else:
        release = fetch_from_source(request, progress)
    return enable_refetch(release).relabel(version, reference)


def open_release(file: Path) -> Release:
    """Open the cache `file` of a release that has already been fetched, as by another process."""
    return enable_refetch(Release(file))


def iter_cached_releases(name: str, preferred_version: Version | None = None) -> Iterator[Release]:
    """Yield the cached releases of the project `name`, from any source.

    Opening one is slow, so the index's release of `preferred_version` comes first.
    """
    files = sorted(get_project_cache_directory(name).glob("*.zip"))
    if preferred_version:
        files.insert(0, get_index_cache_file(name, preferred_version))
    for file in dict.fromkeys(files):
        if release := open_cached_release(file):
            yield enable_refetch(release)


def enable_refetch(release: Release) -> Release:
    """Make `release` fetch itself again if its cache file is found corrupt, and return it."""
    release.refetch = _refetch_release
    return release


def _refetch_release(release: Release) -> Release:
    if release.source_url:
        return fetch_release(f"{release.upstream} @ {release.source_url}")
    return fetch_base(release.upstream, release.version, release.reference, Progress())


def _fetch_by_contents(request: ReleaseRequest, reference: str, progress: Progress) -> Release:
    """Search every plausible location for an archive with the content hash in `reference`."""
    location, content_hash = split_pinned_contents(reference)
    filename = unquote(urlsplit(location).path.rpartition("/")[2])
    errors: list[VpatchError] = []
    for url in _iter_archive_urls(replace(request, url=None), location, filename):
        try:
            release = fetch_from_source(replace(request, url=url), progress)
        except VpatchError as error:
            errors.append(error)
            continue
        if get_content_id(release.reference) == get_content_id(reference):
            return release
        errors.append(BadInputError(f"{filename} now has different contents."))
    with suppress(VpatchError):
        # The index may have the archive under another name. A snapshot of a directory hashes its
        # files in sorted order.
        release = fetch_release(f"{request.name}{request.specifier}", progress)
        if content_hash in (
            hash_members(release.iter_members()),
            hash_members(sorted(release.iter_members())),
        ):
            return release
    cause = errors[0] if errors else EnvironmentFailedError(f"{filename} is not in the cache.")
    raise type(cause)(
        f"{cause} Put the original {filename} in the working directory or in pip's find-links, "
        f"or run any command once with `--upstream '{request.name} @ URL'`."
    )


def _iter_archive_urls(request: ReleaseRequest, location: str, filename: str) -> Iterator[str]:
    """Yield the recorded URL, and the URLs of `filename` in the working directory and the index."""
    if "://" in location:
        yield location
    if "/" not in filename and Path(filename).is_file():
        yield Path(filename).absolute().as_uri()
    with suppress(VpatchError):
        if url := find_archive_on_index(request, filename):
            yield url
