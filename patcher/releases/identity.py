"""Determine the project name and version of a tree."""

from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from patcher.errors import BadInputError
from patcher.fs.metadata import read_core_metadata, read_project_table
from patcher.fs.views import DirectoryFiles, Files
from patcher.git.commit_version import get_commit_version
from patcher.releases.request import ReleaseRequest


class ReleaseIdentity(NamedTuple):
    upstream: str
    version: Version


def identify_release(
    files: Files, location: str, request: ReleaseRequest | None = None
) -> ReleaseIdentity:
    """Identify `files` by their metadata, then by `request`, then by git tags.

    `location` names the files in error messages.
    """
    name, version = read_partial_identity(files, location, request)
    return require_identity(name, version or _get_version_from_tags(files), location)


def read_partial_identity(
    files: Files, location: str, request: ReleaseRequest | None
) -> tuple[str | None, Version | None]:
    """Return the name and version from the metadata in `files`, each None if it is unknown.

    `request` supplies what the metadata lacks, and must not contradict it.
    """
    name, version = _read_metadata_identity(files)
    if request is None:
        return name or _get_sole_package_name(files), version
    if name and name != request.name:
        raise BadInputError(
            f"{location} contains {name}, not {request.name}. Correct --upstream or --vllm."
        )
    requested_version = request.version
    if (
        requested_version
        and version
        and Version(requested_version.public) != Version(version.public)
    ):
        raise BadInputError(
            f"{location} contains {name} {version}, not {requested_version}. Omit the version."
        )
    return name or request.name, version or requested_version


def require_identity(name: str | None, version: Version | None, location: str) -> ReleaseIdentity:
    """Return the identity. Raise `BadInputError` if `name` or `version` is unknown."""
    if not name or not version:
        raise BadInputError(
            f"Cannot identify the release in {location}: it has no PKG-INFO and no version tag. "
            "Pass it as a directory to --tree, and add `--vllm V` or `--upstream NAME==V`."
        )
    return ReleaseIdentity(name, version)


def _read_metadata_identity(files: Files) -> tuple[str | None, Version | None]:
    metadata = read_core_metadata(files) or read_project_table(files)
    name, version = metadata.get("name"), metadata.get("version")
    name = canonicalize_name(name) if name else None
    try:
        return name, Version(str(version))
    except InvalidVersion:
        return name, None


def _get_sole_package_name(files: Files) -> str | None:
    return canonicalize_name(*files.packages) if len(files.packages) == 1 else None


def _get_version_from_tags(files: Files) -> Version | None:
    # A repository in a parent directory belongs to another project, with its own tags.
    if isinstance(files, DirectoryFiles) and (files.root / ".git").exists():
        return get_commit_version(files.root)
    return None
