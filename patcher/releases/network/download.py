"""Download an archive from a link, and verify it against the index's hash."""

import hashlib
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.parser import BytesHeaderParser
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
from packaging.version import InvalidVersion, Version
from unearth import Link

from patcher.errors import BadInputError, EnvironmentFailedError
from patcher.fs.views import FileMember
from patcher.progress import Progress
from patcher.releases.archives import (
    CORRUPT_ARCHIVE_ERRORS,
    check_zip_directory,
    iter_archive_members,
    iter_wheel_members,
    list_wheel_source_entries,
)
from patcher.releases.members import check_release_size
from patcher.releases.network.index import translate_network_errors
from patcher.releases.network.remote_file import RangeNotSupportedError, RemoteFile

PARTIAL_DOWNLOAD_THRESHOLD = 32 * 2**20
"""Up to this size, a wheel is downloaded in full, which is cheap and lets its hash be verified."""
_DOWNLOAD_CHUNK_SIZE = 2**18
_METADATA_PATH = re.compile(r"PKG-INFO|[^/]+\.dist-info/METADATA")


def iter_link_members(
    client: httpx2.Client, link: Link, progress: Progress
) -> Iterator[FileMember]:
    """Yield the source files of the archive at `link`. A large wheel is read by range requests."""
    with (
        _translate_archive_errors(link),
        translate_network_errors(link.url),
        TemporaryDirectory() as directory,
    ):
        yielded_paths: set[str] = set()
        if link.is_wheel and not link.is_file:
            with suppress(RangeNotSupportedError):  # any of the requests may raise it
                for member in _iter_large_wheel_members(client, link, progress):
                    yielded_paths.add(member.path)
                    yield member
                if yielded_paths:
                    return
        members = iter_archive_members(fetch_link_file(client, link, Path(directory), progress))
        yield from (member for member in members if member.path not in yielded_paths)


def validate_metadata_version(
    members: Iterator[FileMember], link: Link, expected_version: Version
) -> Iterator[FileMember]:
    """Yield `members`, checking that their metadata has `expected_version`.

    If no hash is given or verified, nothing else shows that `link` serves another release.
    """
    for member in members:
        if _METADATA_PATH.fullmatch(member.path):
            version = BytesHeaderParser().parsebytes(member.content)["Version"]
            with suppress(InvalidVersion):
                if Version(Version(str(version)).public) != Version(expected_version.public):
                    cause = f"its metadata has version {version}, not {expected_version}"
                    raise _create_corrupt_download_error(link, cause)
        yield member


def fetch_link_file(client: httpx2.Client, link: Link, directory: Path, progress: Progress) -> Path:
    """Return the verified file at `link`, downloading it to `directory` unless it is local."""
    with translate_network_errors(link.url):
        file = link.file_path if link.is_file else _download_file(client, link, directory, progress)
    _verify_link_hash(link, file)
    if link.is_wheel and not link.is_file and not link.hash_option:
        with _translate_archive_errors(link), zipfile.ZipFile(file) as wheel:
            check_zip_directory(wheel)
            if corrupt_path := wheel.testzip():
                raise zipfile.BadZipFile(f"{corrupt_path} fails its CRC check")
    return file


@contextmanager
def _translate_archive_errors(link: Link) -> Iterator[None]:
    """Convert the errors of a corrupt archive at `link` to a `VpatchError`."""
    try:
        yield
    except CORRUPT_ARCHIVE_ERRORS as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        if link.is_file:
            raise BadInputError(
                f"{link.file_path} is not a valid sdist or wheel: {cause}. Download it again."
            ) from None
        raise _create_corrupt_download_error(link, cause) from None


def _iter_large_wheel_members(
    client: httpx2.Client, link: Link, progress: Progress
) -> Iterator[FileMember]:
    """Yield a remote wheel's source files, or nothing if it is small enough to download in full."""
    downloaded_size = 0
    total_size = 0  # unknown until the central directory has been read

    def report_progress(size: int) -> None:
        nonlocal downloaded_size
        if total_size:
            downloaded_size = min(downloaded_size + size, total_size)
            progress.downloaded(link.filename, downloaded_size, total_size)

    with RemoteFile(client, link.url, report_progress) as remote_file:
        if remote_file.size > PARTIAL_DOWNLOAD_THRESHOLD:
            wheel = zipfile.ZipFile(remote_file)
            total_size = sum(entry.compress_size for entry in list_wheel_source_entries(wheel))
            yield from iter_wheel_members(wheel)


def _download_file(client: httpx2.Client, link: Link, directory: Path, progress: Progress) -> Path:
    file = directory / Path(link.filename or "download").name
    # A server may label a .tar.gz as gzip-encoded, but the hash covers the bytes as stored.
    headers = {"Accept-Encoding": "identity"}
    with client.stream("GET", link.url, headers=headers) as response, file.open("wb") as output:
        declared_size = int(response.raise_for_status().headers.get("Content-Length", 0))
        for chunk in response.iter_raw(_DOWNLOAD_CHUNK_SIZE):
            output.write(chunk)
            check_release_size(file_count=1, total_size=max(output.tell(), declared_size))
            progress.downloaded(link.filename, output.tell(), declared_size or None)
    return file


def _verify_link_hash(link: Link, file: Path) -> None:
    for algorithm, expected_digests in (link.hash_option or {}).items():
        if algorithm in hashlib.algorithms_guaranteed:
            with file.open("rb") as stream:
                digest = hashlib.file_digest(stream, algorithm).hexdigest()
            if digest not in map(str.lower, expected_digests):
                cause = f"its {algorithm} is {digest}, not {expected_digests[0]}"
                raise _create_corrupt_download_error(link, cause)


def _create_corrupt_download_error(link: Link, cause: str) -> EnvironmentFailedError:
    return EnvironmentFailedError(
        f"The download of {link.filename} is corrupt: {cause}. Nothing was cached. "
        "Run the command again; if it fails the same way, the index's copy is corrupt."
    )
