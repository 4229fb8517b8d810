"""Fetch a release into the cache from an index, an archive or a git repository."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from unearth import Link

from patcher.errors import BadInputError, UnreachableError
from patcher.fs.cache import compute_short_hash, get_cache_directory, get_cache_root
from patcher.fs.locks import lock_path
from patcher.fs.views import DirectoryFiles
from patcher.git.remote import clone_commit, resolve_remote_ref, split_git_reference
from patcher.progress import Progress
from patcher.releases.config.settings import IndexSettings, read_index_settings
from patcher.releases.identity import identify_release
from patcher.releases.network.client import create_client
from patcher.releases.network.download import iter_link_members, validate_metadata_version
from patcher.releases.network.index import choose_source_file, describe_url, list_project_files
from patcher.releases.references import hash_members, pin_commit, pin_contents
from patcher.releases.release import Release
from patcher.releases.request import ReleaseRequest
from patcher.releases.schema import ReleaseKind, ReleaseOrigin
from patcher.releases.store import (
    get_index_cache_file,
    get_pinned_cache_file,
    open_cached_release,
    store_release,
    store_release_if_missing,
)
from patcher.releases.version_lists import save_versions


def fetch_from_source(request: ReleaseRequest, progress: Progress) -> Release:
    """Resolve `request` against its source, or reuse the last resolution if that is unreachable.

    The source is always queried, because `latest`, a branch or a URL can change its meaning.
    """
    settings = read_index_settings()
    source_key = request.url or settings.get_cache_key(request.name)
    request_hash = compute_short_hash(f"{request.name}{request.specifier} {source_key}")
    resolution_symlink = get_cache_directory("resolved", request_hash)
    try:
        if request.url is None:
            release = _fetch_from_index(request, settings, progress)
        elif request.url.startswith("git+"):
            release = _fetch_from_git(request, request.url)
        else:
            link = Link(request.url)
            # A URL with a hash always has the same contents.
            cached = open_cached_release(resolution_symlink) if link.hash_option else None
            release = cached or _fetch_from_archive(request, link, settings, progress)
    except UnreachableError:
        previous_release = open_cached_release(resolution_symlink)
        if previous_release is None:
            raise
        progress.notice(
            f"The source of {request.name} cannot be reached. Using {previous_release.version}, "
            "to which this request last resolved."
        )
        return previous_release
    _record_resolution(resolution_symlink, release)
    return release


def find_archive_on_index(request: ReleaseRequest, filename: str) -> str | None:
    """Return the URL of the project's file `filename` on the configured indexes, if any."""
    settings = read_index_settings()
    with create_client(settings) as client:
        listing = list_project_files(client, settings, request)
    return next((file.link.url for file in listing.files if file.link.filename == filename), None)


def _record_resolution(symlink: Path, release: Release) -> None:
    """Point `symlink` at the cache file of `release`."""
    target = Path("..", release.file.resolve().relative_to(get_cache_root().resolve()))
    if not symlink.is_symlink() or symlink.readlink() != target:
        with lock_path(symlink):
            symlink.parent.mkdir(parents=True, exist_ok=True)
            symlink.unlink(missing_ok=True)
            symlink.symlink_to(target)


def _fetch_from_index(
    request: ReleaseRequest, settings: IndexSettings, progress: Progress
) -> Release:
    with create_client(settings) as client:
        listing = list_project_files(client, settings, request)
        if settings.no_index and request.version and request.version not in listing.versions:
            # `no-index` forbids requests to the index, not the use of what it has served.
            online_settings = replace(settings, no_index=False)
            cache_file = get_index_cache_file(request.name, request.version, online_settings)
            if cached := open_cached_release(cache_file):
                return cached
        source_file = choose_source_file(listing)
        link, version = source_file.link, source_file.version
        cache_file = get_index_cache_file(request.name, version, settings)
        if listing.error:
            # Once every location responds, the same request may select another file.
            progress.notice(f"{listing.error} Using {link.filename} from another location.")
            cache_file = cache_file.with_stem(f"{version}-{compute_short_hash(link.url)}")
        origin = ReleaseOrigin(request.name, str(version), _get_release_kind(link))
        members = iter_link_members(client, link, progress)
        members = validate_metadata_version(members, link, version)
        release = store_release_if_missing(cache_file, origin, members)
    save_versions(listing, settings)
    return release


def _fetch_from_archive(
    request: ReleaseRequest, link: Link, settings: IndexSettings, progress: Progress
) -> Release:
    if link.is_vcs:
        raise BadInputError(
            f"{link.vcs} URLs are not supported. Check the repository out, and use --tree."
        )
    if link.is_file and not link.file_path.is_file():
        raise BadInputError(
            f"{link.file_path} is not an sdist or a wheel. For a directory, use --tree."
        )
    kind = _get_release_kind(link)
    with create_client(settings) as client, TemporaryDirectory() as directory:
        # The cache file's name depends on the contents, which may not fit in memory.
        staged = store_release(
            Path(directory, "release"),
            ReleaseOrigin(request.name, version="0", kind=kind),
            iter_link_members(client, link, progress),
        )
        version = identify_release(staged, describe_url(link.url), request).version
        content_hash = hash_members(staged.iter_members())
        reference = pin_contents(quote(link.filename, safe="+"), content_hash)
        release = store_release_if_missing(
            get_pinned_cache_file(request.name, reference),
            ReleaseOrigin(request.name, str(version), kind, reference),
            staged.iter_members(),
        )
    return release.relabel(version, reference, link.url)


def _fetch_from_git(request: ReleaseRequest, url: str) -> Release:
    repository_url, ref = split_git_reference(url)
    commit, tags_hash = resolve_remote_ref(repository_url, ref)
    reference = pin_commit(repository_url, commit)
    cache_file = get_pinned_cache_file(request.name, reference)
    with lock_path(cache_file):
        cached = open_cached_release(cache_file)
        if cached and tags_hash in (None, cached.tags_hash):  # a new tag can change the version
            return cached.relabel(cached.version, reference)
        with TemporaryDirectory() as directory:
            clone_commit(repository_url, commit, Path(directory))
            checkout = DirectoryFiles(Path(directory))
            version = identify_release(checkout, url, request).version
            origin = ReleaseOrigin(request.name, str(version), ReleaseKind.GIT, reference)
            # A version that the request specifies is not derived from the tags.
            stored_tags_hash = None if request.version else tags_hash
            return store_release(cache_file, origin, checkout.iter_members(), stored_tags_hash)


def _get_release_kind(link: Link) -> ReleaseKind:
    return ReleaseKind.WHEEL if link.is_wheel else ReleaseKind.SDIST
