"""The format of the diff files that sets store.

Such a file is a git diff by import path. If it was made on top of other sets, it starts with a
header that has the fingerprint of their edits.
"""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from patcher.errors import BadInputError
from patcher.fs.views import Files
from patcher.patchfiles.changeset import Changeset
from patcher.patchfiles.file_diff import FileDiff
from patcher.patchfiles.parser import explain_empty_patch, parse_patch, read_patch_file
from patcher.workspace import Workspace

# These three texts are stored in users' sets, so they must not change.
_HEADER_PREFIX = b"Required sets: "
UNKNOWN_BASE_HEADER = _HEADER_PREFIX + b"unknown\n\n"
EMPTY_DIFF_TEXT = b"The set changes nothing in this release.\n"

_FINGERPRINT_LENGTH = 16
_BUILD_FILE_NAMES = ("pyproject.toml", "setup.py")


class StoredDiff(NamedTuple):
    changeset: Changeset
    base_fingerprint: str | None
    """None if the file has no header."""


def compute_fingerprint(workspace: Workspace) -> str:
    """Return a hash of the edits in `workspace`, to detect later that its sets have changed."""
    if not workspace.edits:
        return "none"
    entries = sorted(
        (workspace.files.to_import_path(path), content) for path, content in workspace.edits.items()
    )
    return hashlib.sha256(repr(entries).encode()).hexdigest()[:_FINGERPRINT_LENGTH]


def render_diff_header(base: Workspace) -> bytes:
    """Return the header of a diff made on `base`. A diff on the pristine release has none."""
    if not base.edits:
        return b""
    return _HEADER_PREFIX + compute_fingerprint(base).encode() + b"\n\n"


def read_stored_diff(diff_path: Path, base_files: Files, target_files: Files) -> StoredDiff:
    """Read the diff at `diff_path`, and locate its hunks in `base_files`.

    Changes to parts of the project that `target_files` omit are listed as unshipped.
    """
    content = read_patch_file(diff_path)
    file_diffs = parse_patch(content, str(diff_path)).file_diffs
    if not file_diffs and EMPTY_DIFF_TEXT.strip() not in content:
        raise BadInputError(f"{diff_path}: not a patch: {explain_empty_patch(content)}")
    shipped_diffs: list[FileDiff] = []
    omitted_diffs: list[FileDiff] = []
    for file_diff in file_diffs:
        is_omitted = _is_omitted_from_target(file_diff.old_path, base_files, target_files)
        (omitted_diffs if is_omitted else shipped_diffs).append(file_diff)
    try:
        changeset = Changeset().apply_file_diffs(shipped_diffs, base_files)
    except BadInputError as error:
        raise BadInputError(f"{diff_path}: {error}") from None
    changeset.unshipped += omitted_diffs
    header = re.match(_HEADER_PREFIX + rb"(\w+)", content)
    return StoredDiff(changeset, header[1].decode() if header else None)


def _is_omitted_from_target(
    import_path: str | None, base_files: Files, target_files: Files
) -> bool:
    """Return whether the target omits the whole part of the project that has `import_path`.

    A wheel, for example, has no `tests/` directory and no top-level files. In contrast, a file
    that is missing from a part that the target does have was deleted upstream.
    """
    if not import_path:
        return False
    top_level_name, separator, _ = import_path.partition("/")
    if top_level_name in base_files.packages or not _has_file(base_files, import_path):
        return False
    if separator:
        import_root = target_files.to_tree_path(import_path).removesuffix(import_path)
        return import_root + top_level_name not in target_files.directories
    return not any(_has_file(target_files, name) for name in (import_path, *_BUILD_FILE_NAMES))


def _has_file(files: Files, import_path: str) -> bool:
    return files.read(files.to_tree_path(import_path)) is not None
