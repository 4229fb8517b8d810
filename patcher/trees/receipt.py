"""The receipt: the record of which sets were applied to a tree, and of how to revert them."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict

from packaging.utils import canonicalize_name
from packaging.version import Version

from patcher._util.json_parser import parse_json
from patcher.diagnostics.serialization import serialize_diagnostics
from patcher.errors import BadInputError
from patcher.fs.modes import DEFAULT_FILE_MODE, PERMISSION_BITS
from patcher.fs.paths import RECEIPT_DIRECTORY, describe_exceeded_path_limit, is_patchable_path
from patcher.fs.transaction import compute_digest
from patcher.fs.views import DirectoryFiles, Edits, PatchedFiles
from patcher.report import Report, SetResult, deserialize_sets, iter_set_diagnostics
from patcher.schemas import DiagnosticJson, SetResultJson
from patcher.statuses import Status

RECEIPT_FORMAT = 1
RECEIPT_FILE = "receipt.json"
RECEIPT_PATH = f"{RECEIPT_DIRECTORY}/{RECEIPT_FILE}"
CHECKSUMS_PATH = f"{RECEIPT_DIRECTORY}/release.json"
"""In an output tree, the file with the CRC-32 of each file of the release."""
EDITED_SET_PATH = f"{RECEIPT_DIRECTORY}/editing"
"""The file with the name of the set for which `vpatch edit` created the tree."""
# The hash follows a letter, because version normalization drops the leading zeros of a number.
VERSION_LABEL_PREFIX = "vpatch.h"

_VERSION_LABEL_HASH_LENGTH = 10
_ORIGINALS_DIRECTORY = "originals"
"""Holds the unpatched content of each changed file, named by its digest."""
_ORIGINAL_FILE_NAME = re.compile("[0-9a-f]{,99}")
_GITIGNORE_FILE = ".gitignore"


class _FormatJson(TypedDict):
    format: int


class _FileDigestsJson(TypedDict):
    before: str | None
    after: str | None


class _ReceiptJson(_FormatJson):
    """The schema of `receipt.json`, format 1."""

    upstream: str
    version: str
    sets: list[SetResultJson]
    changes: dict[str, _FileDigestsJson]
    modes: NotRequired[dict[str, tuple[int, int]]]
    built: NotRequired[dict[str, str | None]]
    diagnostics: NotRequired[list[DiagnosticJson]]


@dataclass(frozen=True)
class FileDigests:
    """The SHA-256 of a file before and after patching. None means that there is no file."""

    before: str | None
    after: str | None


@dataclass(frozen=True)
class FileModes:
    """The permission bits of a file before and after patching."""

    before: int
    after: int


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """The parsed `receipt.json` of a tree."""

    upstream: str
    version: str
    sets: list[SetResult]
    changes: dict[str, FileDigests]
    modes: dict[str, FileModes]
    """Only for files whose mode changed, or that were deleted with a non-default mode."""
    build_inputs: dict[str, str | None]
    """The digests of patched files that only a wheel's build read. They cannot be reverted."""
    directory: str
    """The directory from which the receipt was read, relative to the tree. It is not stored."""

    @property
    def applied_set_names(self) -> list[str]:
        return list_applied_set_names(self.sets)

    def read_originals(self, root: Path) -> dict[str, bytes | None]:
        """Return the unpatched content of each changed file of the tree at `root`."""
        disk = DirectoryFiles(root)
        originals = {}
        for path, digests in self.changes.items():
            originals[path] = disk.read(self._get_original_path(digests))
            if compute_digest(originals[path]) != digests.before:
                raise BadInputError(
                    f"The saved original of {path} in {root / self.directory} is missing or "
                    f"damaged. Restore the tree's files, and delete {root / self.directory}."
                )
        return originals

    def list_metadata_paths(self) -> list[str]:
        """Return the paths of the receipt and of the files that are stored with it."""
        return [
            f"{self.directory}/{RECEIPT_FILE}",
            f"{self.directory}/{_GITIGNORE_FILE}",
            *map(self._get_original_path, self.changes.values()),
        ]

    def _get_original_path(self, digests: FileDigests) -> str:
        return f"{self.directory}/{_ORIGINALS_DIRECTORY}/{digests.before}"


def list_applied_set_names(sets: list[SetResult]) -> list[str]:
    return [result.name for result in sets if result.status is not Status.UNSUPPORTED]


def get_dist_info_receipt_directory(dist_info: str) -> str:
    """Return the directory in which a wheel or an installed distribution keeps its receipt."""
    return f"{dist_info}/vpatch"


def compute_version_label(receipt_content: bytes) -> str:
    """Return the label that a wheel with this receipt adds to the local part of its version."""
    digest = str(compute_digest(receipt_content))
    return VERSION_LABEL_PREFIX + digest[:_VERSION_LABEL_HASH_LENGTH]


def render_receipt_files(
    report: Report,
    patched: PatchedFiles,
    receipt_directory: str = RECEIPT_DIRECTORY,
    build_inputs: Edits | None = None,
) -> dict[str, bytes]:
    """Return the receipt for `patched` and the files that are stored with it, by path.

    They contain no timestamp and no absolute path, so that a tree is reproducible.
    """
    originals = {path: patched.base.read(path) for path in sorted(patched.edits)}
    sets = [result.without_transient_diagnostics() for result in report.sets]
    document: _ReceiptJson = {
        "format": RECEIPT_FORMAT,
        "upstream": report.upstream,
        "version": report.version,
        "sets": [result.to_json() for result in sets],
        "changes": {
            path: {"before": compute_digest(original), "after": compute_digest(patched.edits[path])}
            for path, original in originals.items()
        },
        "modes": _collect_mode_changes(patched),
    }
    if build_inputs:
        document["built"] = {
            path: compute_digest(content) for path, content in sorted(build_inputs.items())
        }
    if diagnostics := serialize_diagnostics(iter_set_diagnostics(sets)):
        document["diagnostics"] = diagnostics

    files = {
        f"{_ORIGINALS_DIRECTORY}/{compute_digest(original)}": original
        for original in originals.values()
        if original is not None
    }
    if receipt_directory == RECEIPT_DIRECTORY:
        files[_GITIGNORE_FILE] = b"*\n"
    files[RECEIPT_FILE] = (json.dumps(document, indent=2) + "\n").encode()
    return {f"{receipt_directory}/{name}": content for name, content in files.items()}


def _collect_mode_changes(patched: PatchedFiles) -> dict[str, tuple[int, int]]:
    mode_changes = {}
    for path in sorted(patched.edits):
        old_mode = patched.base.get_mode(path)
        new_mode = DEFAULT_FILE_MODE if patched.edits[path] is None else patched.get_mode(path)
        if new_mode != old_mode:
            mode_changes[path] = old_mode, new_mode
    return mode_changes


def read_receipt(root: Path, receipt_directory: str = RECEIPT_DIRECTORY) -> Receipt | None:
    """Return the receipt of the tree at `root`, or None if it has none."""
    file = root / receipt_directory / RECEIPT_FILE
    content = DirectoryFiles(file.parent).read(file.name)
    if content is None:
        return None
    try:
        if (format_number := parse_json(content, _FormatJson)["format"]) != RECEIPT_FORMAT:
            raise BadInputError(
                f"{file} has format {format_number}, and this vpatch reads format "
                f"{RECEIPT_FORMAT}. Upgrade vpatch."
            )
        return _deserialize_receipt(parse_json(content, _ReceiptJson), receipt_directory)
    except ValueError as error:
        raise BadInputError(
            f"{file} is damaged ({error!r}). Restore the tree's files, and delete {file.parent}."
        ) from None


def _deserialize_receipt(document: _ReceiptJson, receipt_directory: str) -> Receipt:
    """Return the receipt in `document`. Raise `ValueError` if one of its values is invalid."""
    changes = {}
    for path, digests in document["changes"].items():
        has_valid_original = _ORIGINAL_FILE_NAME.fullmatch(digests["before"] or "")
        if not is_patchable_path(path) or not has_valid_original:
            raise ValueError(f"the entry for {path!r} refers to a file outside the tree")
        if exceeded_limit := describe_exceeded_path_limit(os.fsencode(path)):
            raise ValueError(f"it has {exceeded_limit}")
        changes[path] = FileDigests(digests["before"], digests["after"])
    # The name becomes a directory name in the cache.
    canonicalize_name(document["upstream"], validate=True)
    return Receipt(
        upstream=document["upstream"],
        version=str(Version(document["version"])),
        sets=deserialize_sets(document["sets"], document.get("diagnostics", [])),
        changes=changes,
        modes={
            path: FileModes(old_mode & PERMISSION_BITS, new_mode & PERMISSION_BITS)
            for path, (old_mode, new_mode) in document.get("modes", {}).items()
            if path in changes
        },
        build_inputs=document.get("built", {}),
        directory=receipt_directory,
    )
