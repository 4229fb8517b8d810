"""Schemas of the JSON that the cache stores. The keys are released and must not change."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NotRequired, TypedDict, cast

from packaging.version import Version

from patcher._util.json_parser import parse_json


class OriginJson(TypedDict):
    upstream: str
    version: str
    kind: str
    reference: NotRequired[str | None]


class ArchiveCommentJson(OriginJson):
    """The zip comment of a cached release. Early versions of vpatch wrote no `checksum`."""

    checksum: NotRequired[int]
    tags_hash: NotRequired[str]


class VersionListJson(TypedDict):
    """The versions of a project that an index listed most recently."""

    versions: list[str]


_COMMENT_KEYS = ArchiveCommentJson.__required_keys__ | ArchiveCommentJson.__optional_keys__


class ReleaseKind(StrEnum):
    """What the files of a release were read from."""

    SDIST = "sdist"
    WHEEL = "wheel"
    GIT = "git"
    DIRECTORY = "folder"


@dataclass(frozen=True)
class ReleaseOrigin:
    """Which release a cache file contains, and where it came from."""

    upstream: str
    version: str
    kind: ReleaseKind
    reference: str | None = None
    """The reference that pins its contents, or None for a release from the index."""


@dataclass(frozen=True, kw_only=True)
class ArchiveComment:
    """The metadata of a cached release."""

    origin: ReleaseOrigin
    checksum: int | None
    """CRC-32 of `origin` and of the archive's central directory."""
    tags_hash: str | None
    """For a git commit, the hash of the remote's tags from which its version was derived."""


def serialize_origin(origin: ReleaseOrigin) -> OriginJson:
    """Return `origin` as JSON data. The checksum and `vpatch cache` depend on the key order."""
    return {
        "upstream": origin.upstream,
        "version": origin.version,
        "kind": origin.kind,
        "reference": origin.reference,
    }


def encode_archive_comment(comment: ArchiveComment) -> bytes:
    data = cast(ArchiveCommentJson, serialize_origin(comment.origin))
    if comment.checksum is not None:
        data["checksum"] = comment.checksum
    if comment.tags_hash:
        data["tags_hash"] = comment.tags_hash
    return json.dumps(data).encode()


def decode_archive_comment(content: bytes) -> ArchiveComment:
    """Parse a zip comment. Raise ValueError or TypeError if `content` is corrupt.

    The checksum validates the values. msgspec is not used, because every command that opens a
    release would pay for its import.
    """
    data: ArchiveCommentJson = json.loads(content)
    if not ArchiveCommentJson.__required_keys__ <= set(data) <= _COMMENT_KEYS:
        raise ValueError(f"unexpected keys in the archive comment: {sorted(data)}")
    return ArchiveComment(
        origin=ReleaseOrigin(
            data["upstream"], data["version"], ReleaseKind(data["kind"]), data.get("reference")
        ),
        checksum=data.get("checksum"),
        tags_hash=data.get("tags_hash"),
    )


def encode_version_list(versions: Iterable[Version]) -> bytes:
    data: VersionListJson = {"versions": [str(version) for version in versions]}
    return json.dumps(data).encode()


def decode_version_list(content: bytes) -> list[Version]:
    """Parse a stored version list. Raise ValueError if `content` is corrupt."""
    data = parse_json(content, VersionListJson)
    return [Version(text) for text in data["versions"]]
