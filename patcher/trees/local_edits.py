"""Read the edits that a tree on disk has relative to its release."""

import os
import re
import stat
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import deploy as codes
from patcher.errors import BadInputError
from patcher.fs.modes import DEFAULT_FILE_MODE, is_executable, with_executable_bit
from patcher.fs.views import DirectoryFiles, Files, PatchedFiles, read_file_or_link
from patcher.git.runner import Repository

_TOOL_CACHE_PATH = re.compile(r"(^|/)(\.(\w+_cache|hypothesis|nox|tox|venv)|[^/]+\.egg-info)/")
"""Matches files that are ignored without a diagnostic."""
_ARTIFACT_PATH = re.compile(
    r"(^|/)(\.idea/|\.vscode/|\.DS_Store$|\.?#[^/]*$)|(~|\.(bak|orig|rej|pyc|sw[nop]|so|o))$"
)
"""Matches files of editors and builds, which are ignored with a diagnostic."""


class LocalEdits(NamedTuple):
    files: PatchedFiles
    """The tree, as edits of its release."""
    diagnostics: list[Diagnostic]


def read_local_edits(
    root: Path, release: Files, checksums: dict[str, int], patched_paths: Iterable[str]
) -> LocalEdits:
    """Compare the tree at `root` with `release`, whose files have the CRC-32 `checksums`.

    New artifacts are ignored, except for `patched_paths`, which vpatch itself has written.
    """
    known_paths = {*checksums, *patched_paths}
    new_paths = [
        path
        for path in _list_unignored_paths(root)
        if path not in known_paths and not _TOOL_CACHE_PATH.search(path)
    ]
    ignored_paths = sorted(filter(_ARTIFACT_PATH.search, new_paths))
    edits: dict[str, bytes | None] = {}
    modes = {}
    for path in sorted(known_paths.union(new_paths).difference(ignored_paths)):
        content, mode = _read_content_and_mode(f"{root}/{path}")
        if content is None:
            if path in checksums and "__pycache__" not in path.split("/"):
                edits[path] = None
            continue
        is_modified = zlib.crc32(content) != checksums.get(path)
        if stat.S_ISLNK(mode):
            if is_modified:
                raise BadInputError(
                    f"{root / path} is a link, which a set cannot store. Remove it."
                )
            continue
        if is_executable(mode) != is_executable(release.get_mode(path)):
            modes[path] = with_executable_bit(DEFAULT_FILE_MODE, is_executable(mode))
        if is_modified or path in modes:
            edits[path] = content
    diagnostics = [codes.FILES_IGNORED.create(paths=ignored_paths)] if ignored_paths else []
    return LocalEdits(PatchedFiles(release, edits, modes), diagnostics)


def is_artifact_path(path: str) -> bool:
    """Return whether `path` is typically written by an editor, a build or a test run."""
    return bool(_TOOL_CACHE_PATH.search(path) or _ARTIFACT_PATH.search(path))


def _list_unignored_paths(root: Path) -> list[str]:
    """Return the paths below `root`. In a git checkout, omit the untracked ones that it ignores."""
    if not (root / ".git").exists():
        return list(DirectoryFiles(root).list_paths())
    output = Repository(root).run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [os.fsdecode(path) for path in output.split(b"\0") if path]


def _read_content_and_mode(file: str) -> tuple[bytes | None, int]:
    try:
        mode = os.lstat(file).st_mode
    except FileNotFoundError, NotADirectoryError:
        return None, 0
    return read_file_or_link(file, mode), mode
