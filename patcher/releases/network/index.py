"""List a project's files on the user's package indexes, and choose the file with its sources."""

import logging
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import httpx2
from packaging.utils import parse_wheel_filename
from packaging.version import Version
from unearth import Link, PackageFinder
from unearth.collector import is_secure_origin
from unearth.fetchers import PyPIClient
from unearth.utils import is_archive_file

from patcher.errors import BadInputError, EnvironmentFailedError, UnreachableError, VpatchError
from patcher.releases.config.locations import IndexLocation
from patcher.releases.config.settings import IndexSettings, IndexStrategy
from patcher.releases.network.retries import CONNECT_ERRORS
from patcher.releases.request import ReleaseRequest

# Without a handler, unearth's warnings go to stderr, and their URLs may contain credentials.
logging.getLogger("unearth").addHandler(logging.NullHandler())

_HTTP_ERRORS = httpx2.HTTPError, httpx2.InvalidURL
_NEIGHBOR_VERSION_COUNT = 2
"""How many versions on each side of a missing version its error message lists."""


@dataclass(frozen=True)
class IndexFile:
    """An sdist or a wheel that an index lists."""

    version: Version
    link: Link


@dataclass(frozen=True)
class ProjectListing:
    """The files of `request`'s project, at all versions."""

    request: ReleaseRequest
    files: tuple[IndexFile, ...] = ()
    error: EnvironmentFailedError | None = None
    """The first failure to list a location. The listing is then incomplete."""
    denied_error: EnvironmentFailedError | None = None
    """The first ignored status, such as 403. It is reported only if no location has the release."""

    @property
    def versions(self) -> list[Version]:
        return sorted({file.version for file in self.files})

    def require_matching_files(self) -> list[IndexFile]:
        """Return the files whose version satisfies the request. Raise if there are none."""
        versions = set(self.request.specifier.filter(self.versions))
        # As in pip, an exact version is taken from whichever location responds.
        if self.error and not (versions and self.request.version):
            raise self.error
        if not versions:
            raise self.create_not_found_error()
        return [file for file in self.files if file.version in versions]

    def create_not_found_error(self) -> VpatchError:
        """Return the error for a request that no file satisfies."""
        name, requested_version, versions = self.request.name, self.request.version, self.versions
        if not versions:
            return (self.error or self.denied_error) or BadInputError(
                f"The package index has no project '{name}'. "
                "Check the name, and the index in `pip config list`."
            )
        position = bisect_left(versions, requested_version) if requested_version else len(versions)
        start = max(position - _NEIGHBOR_VERSION_COUNT, 0)
        nearest = ", ".join(map(str, versions[start : position + _NEIGHBOR_VERSION_COUNT]))
        message = (
            f"The package index has no {name}{self.request.specifier}. The nearest are {nearest}. "
            f"Run `pip index versions --pre {name}` to list all versions."
        )
        if self.denied_error:
            message += f" One index denied access: {self.denied_error}"
        return BadInputError(message)


def list_project_files(
    client: PyPIClient, settings: IndexSettings, request: ReleaseRequest
) -> ProjectListing:
    """Query the indexes in order of priority, as far as the strategy requires, then find-links."""
    listing, groups = ProjectListing(request), settings.list_index_groups(request.name)
    for group in groups:
        listing = _extend_listing(listing, client, group)
        if listing.error and group is not groups[-1]:
            raise listing.error  # never fall back to a public project with the same name
        has_match = any(request.specifier.filter(listing.versions))
        if has_match or (listing.files and settings.strategy is IndexStrategy.FIRST_INDEX):
            break
    if request.name in settings.pinned_indexes:
        return listing
    return _extend_listing(listing, client, settings.find_links)


def choose_source_file(listing: ProjectListing) -> IndexFile:
    """Return the sdist of the best version, or else the same wheel on every machine."""
    matching_files = listing.require_matching_files()
    versions = {file.version for file in matching_files}
    # A diff's base `2.0` is that release, although `==2.0` also matches `2.0+cpu`.
    version = listing.request.version if listing.request.version in versions else max(versions)
    files = [file for file in matching_files if file.version == version]
    sdists = [file for file in files if not file.link.is_wheel]
    return sdists[0] if sdists else max(files, key=_rank_source_wheel)


@contextmanager
def translate_network_errors(url: str) -> Iterator[None]:
    """Convert the errors of a request for `url` to `EnvironmentFailedError`."""
    try:
        yield
    except _HTTP_ERRORS as error:
        raise _convert_http_error(url, error) from None


def describe_url(url: str) -> str:
    """Return `url` for a message, without the directories in which some indexes have a token."""
    link = Link(url)
    if link.is_file:
        return str(link.file_path)
    host = link.parsed.netloc.rpartition("@")[2]
    return f"{link.filename if is_archive_file(link.filename) else 'the index'} at {host}"


def _extend_listing(
    listing: ProjectListing, client: PyPIClient, locations: list[IndexLocation]
) -> ProjectListing:
    """Return `listing` with the files of `locations` and the errors from listing them."""
    files, first_error, denied_error = list(listing.files), listing.error, listing.denied_error
    for location in locations:
        url = location.url or PackageFinder().sources[0]["url"]
        try:
            files += _list_location_files(client, url, listing.request, is_flat=location.is_flat)
        except EnvironmentFailedError as error:
            first_error = first_error or error
        except _HTTP_ERRORS as error:
            if _get_http_status(error) in location.ignored_statuses:
                denied_error = denied_error or _convert_http_error(url, error)
            else:
                first_error = first_error or _convert_http_error(url, error)
    return replace(listing, files=tuple(files), error=first_error, denied_error=denied_error)


def _list_location_files(
    client: PyPIClient, url: str, request: ReleaseRequest, *, is_flat: bool
) -> list[IndexFile]:
    link = Link(url)
    if link.is_file:
        project_path = link.file_path if is_flat else link.file_path / request.name
        if not project_path.exists():
            return []
    if not is_secure_origin(client, link):  # type: ignore[arg-type]
        raise EnvironmentFailedError(
            f"pip does not trust {describe_url(url)}, because it does not use HTTPS. To trust it, "
            f"run `pip config set global.trusted-host {link.parsed.hostname}`."
        )
    finder = PackageFinder(client, ignore_compatibility=True)  # type: ignore[arg-type]
    finder.sources = [{"type": "find_links" if is_flat else "index", "url": url}]
    try:
        packages = finder.find_all_packages(request.name, allow_yanked=bool(request.version))
        return [
            IndexFile(Version(package.version), package.link)
            for package in packages
            if package.version
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise EnvironmentFailedError(
            f"Cannot parse the project page of {request.name} from {describe_url(url)} "
            f"({type(error).__name__}). Check `pip config list`, then run the command again."
        ) from None


def _convert_http_error(url: str, error: Exception) -> EnvironmentFailedError:
    cause = f"HTTP {status}" if (status := _get_http_status(error)) else error
    error_type = UnreachableError if isinstance(error, CONNECT_ERRORS) else EnvironmentFailedError
    return error_type(
        f"Cannot get {describe_url(url)} ({cause}). "
        "Check the network and `pip config list`, then run the command again."
    )


def _get_http_status(error: Exception) -> int | None:
    return error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else None


def _rank_source_wheel(file: IndexFile) -> tuple[object, ...]:
    """Return a key that prefers a pure wheel, then a Linux wheel, then the highest build tag."""
    filename = file.link.filename
    _, _, build_tag, _ = parse_wheel_filename(filename)
    return filename.endswith("-any.whl"), "linux" in filename, build_tag, filename
