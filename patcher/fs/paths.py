"""Validate and manipulate the relative POSIX paths of a tree."""

import os
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from patcher.errors import BadInputError

StrPath = str | os.PathLike[str]

RECEIPT_DIRECTORY = ".vpatch"
"""The directory at the root of a tree that holds vpatch's metadata."""
MAX_PATH_DEPTH = 64
MAX_PATH_BYTES = 768  # macOS allows 1,024 bytes, including the path of the tree's root
MAX_NAME_BYTES = 255


def is_safe_relative_path(path: str) -> bool:
    """Return whether `path` is a normalized relative path, which cannot escape its tree."""
    return "\0" not in path and {"", ".", ".."}.isdisjoint(path.split("/"))


def is_patchable_path(path: str) -> bool:
    """Return whether `path` is inside its tree and outside the metadata of git and vpatch."""
    components = path.lower().split("/")
    return is_safe_relative_path(path) and {".git", RECEIPT_DIRECTORY}.isdisjoint(components)


def describe_exceeded_path_limit(path: bytes) -> str:
    """Return a noun phrase for the limit that `path` exceeds, or "" if it exceeds none."""
    if path.count(b"/") >= MAX_PATH_DEPTH:
        return f"a path over the limit of {MAX_PATH_DEPTH} directories"
    if len(path) > MAX_PATH_BYTES or max(map(len, path.split(b"/"))) > MAX_NAME_BYTES:
        return f"a path over the limit of {MAX_PATH_BYTES} bytes, or {MAX_NAME_BYTES} for one name"
    return ""


def casefold_path(path: str) -> str:
    """Return a key that is equal for all spellings that macOS treats as the same path."""
    return unicodedata.normalize("NFD", path).casefold()


def get_first_component(path: str) -> str:
    return path.partition("/")[0]


def list_parent_directories(paths: Iterable[str]) -> frozenset[str]:
    """Return every ancestor directory of `paths`, except the root."""
    directories: set[str] = set()
    for path in paths:
        directory = path.rpartition("/")[0]
        while directory and directory not in directories:
            directories.add(directory)
            directory = directory.rpartition("/")[0]
    return frozenset(directories)


def join_within_root(root: Path, path: str) -> Path:
    """Return `root / path`. Reject a symbolic link in `path`, which would redirect a write."""
    file = root / path
    if not is_safe_relative_path(path) or file.resolve() != root.resolve() / path:
        raise BadInputError(
            f"{file} is a link or is outside the tree. Patch the file that it resolves to."
        )
    return file


def remove_empty_directories(directory: Path, root: Path) -> None:
    """Remove `directory` and then its ancestors below `root`, while they are empty."""
    with suppress(OSError):
        while directory != root:
            directory.rmdir()
            directory = directory.parent
