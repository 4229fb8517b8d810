"""Fetch the wheel that an interpreter would install, including its compiled libraries."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.utils import canonicalize_version
lazy from unearth import Link
lazy from unearth.fetchers import PyPIClient

from patcher.errors import BadInputError, join_truncated
from patcher.fs.cache import compute_short_hash, get_cache_directory
from patcher.fs.locks import lock_path
from patcher.fs.python_versions import parse_requires_python
from patcher.progress import Progress
from patcher.releases.config.settings import read_index_settings
from patcher.releases.request import ReleaseRequest
from patcher.releases.wheel_selection import WheelTarget
lazy from patcher.releases.archives import CORRUPT_ARCHIVE_ERRORS, find_dist_info, read_zip_entry
lazy from patcher.releases.network.client import create_client
lazy from patcher.releases.network.download import fetch_link_file
lazy from patcher.releases.network.index import IndexFile, ProjectListing, list_project_files

_CHECKSUM_CHUNK_SIZE = 2**20
_CHECKSUM_DIGIT_COUNT = 8


def fetch_wheel(request: ReleaseRequest, target: WheelTarget, progress: Progress) -> Path:
    """Return the wheel that pip would select. The selection for an exact version is cached."""
    settings = read_index_settings()
    source_key = request.url or settings.get_cache_key(request.name)

    def get_wheel_directory(version: object, key: str) -> Path:
        key_hash = compute_short_hash(f"{source_key} {key}")
        return get_cache_directory("wheels", request.name, str(version), key_hash)

    version = canonicalize_version(request.version) if request.version else "linked"
    directory = get_wheel_directory(version, f"{target!r} {[*map(str, target.tags)]}")
    is_pinned = bool(request.version or "#sha256=" in (request.url or ""))
    if is_pinned and (cached := _find_cached_wheel(directory)):
        return cached

    with create_client(settings) as client:
        if request.url:
            link = Link(request.url)
            if not link.is_wheel:
                raise BadInputError(
                    f"{link.filename} is not a wheel. Add --from-source to build one."
                )
            return _download_wheel(client, link, directory, progress, use_cache=is_pinned)
        listing = list_project_files(client, settings, request)
        for candidate in _iter_installable_wheels(listing, target):
            link = candidate.link
            if listing.error:
                progress.notice(f"{listing.error} Using {link.filename} from another location.")
            if listing.error or not is_pinned:
                # The request may select another wheel next time, so the key is the wheel's URL.
                directory = get_wheel_directory(candidate.version, link.url)
            file = _download_wheel(client, link, directory, progress, use_cache=True)
            if _supports_target_python(file, target):
                return file
            shutil.rmtree(directory)
    raise _create_no_wheel_error(listing.require_matching_files(), request, target)


def _iter_installable_wheels(listing: ProjectListing, target: WheelTarget) -> Iterator[IndexFile]:
    """Yield the wheels in pip's order. Raise at the first sdist that pip would build instead."""
    listing.require_matching_files()
    ranks: dict[IndexFile, tuple[object, ...]] = {}
    for file in listing.files:
        if target.satisfies(parse_requires_python(file.link.requires_python)):
            # An sdist ranks below every wheel of its version.
            rank = target.rank_wheel(file.link.filename) if file.link.is_wheel else ()
            if rank is not None:
                ranks[file] = rank
    versions = set(listing.request.specifier.filter({file.version for file in ranks}))
    candidates = sorted(
        (file for file in ranks if file.version in versions),
        key=lambda file: (not file.link.is_yanked, file.version, ranks[file]),
        reverse=True,
    )
    for candidate in candidates:
        if not candidate.link.is_wheel:
            version_files = [file for file in listing.files if file.version == candidate.version]
            raise _create_no_wheel_error(version_files, listing.request, target)
        yield candidate


def _supports_target_python(file: Path, target: WheelTarget) -> bool:
    """Check the wheel's own Requires-Python, which a directory or an old index does not list."""
    with suppress(KeyError, *CORRUPT_ARCHIVE_ERRORS), zipfile.ZipFile(file) as wheel:
        content = read_zip_entry(wheel, wheel.getinfo(f"{find_dist_info(wheel)}/METADATA"))
        metadata = BytesHeaderParser().parsebytes(content)
        return target.satisfies(parse_requires_python(metadata["Requires-Python"]))
    return True  # the caller reports the corruption when it opens the wheel


def _create_no_wheel_error(
    files: list[IndexFile], request: ReleaseRequest, target: WheelTarget
) -> BadInputError:
    """Return an error that lists the wheels of the newest version among `files`."""
    version = max(file.version for file in files)
    descriptions = [
        _describe_wheel(file.link)
        for file in files
        if file.version.public == version.public and file.link.is_wheel
    ]
    message = f"The index has no wheel of {request.name} {version} for {target}."
    if descriptions:
        message += f" It has {join_truncated(descriptions)}: choose with --platform or --python."
    return BadInputError(f"{message} To build one, add --from-source.")


def _describe_wheel(link: Link) -> str:
    if link.requires_python:
        return f"{link.filename} (Python {link.requires_python})"
    return link.filename


def _download_wheel(
    client: PyPIClient, link: Link, directory: Path, progress: Progress, *, use_cache: bool
) -> Path:
    """Download `link` to `directory/CHECKSUM/`, and return its path. A local file is not copied."""
    directory.mkdir(parents=True, exist_ok=True)
    with lock_path(directory):
        if use_cache and (cached := _find_cached_wheel(directory)):
            return cached
        download_directory = directory / "download"
        download_directory.mkdir(exist_ok=True)
        try:
            file = fetch_link_file(client, link, download_directory, progress)
            if link.is_file:
                return file
            checksum_directory = directory / _compute_checksum(file)
            checksum_directory.mkdir(exist_ok=True)
            return file.replace(checksum_directory / file.name)
        finally:
            shutil.rmtree(download_directory, ignore_errors=True)


def _find_cached_wheel(directory: Path) -> Path | None:
    """Return a wheel in `directory/CHECKSUM/` that still has that checksum, if there is one."""
    for file in directory.glob(f"{'[0-9a-f]' * _CHECKSUM_DIGIT_COUNT}/*.whl"):
        if _compute_checksum(file) == file.parent.name:
            return file
    return None


def _compute_checksum(file: Path) -> str:
    """Return the CRC-32 of `file` in hexadecimal."""
    checksum = 0
    with file.open("rb") as stream:
        while chunk := stream.read(_CHECKSUM_CHUNK_SIZE):
            checksum = zlib.crc32(chunk, checksum)
    return f"{checksum:0{_CHECKSUM_DIGIT_COUNT}x}"
