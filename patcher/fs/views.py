"""Read-only views of a tree's files, addressed by POSIX paths relative to its root.

A *tree path* is the location of a file in the tree, such as `src/vllm/envs.py`. An *import path*
omits the import root, as in `vllm/envs.py`, so that it is the same in every project layout.
"""

import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from patcher.errors import BadInputError
from patcher.fs.modes import DEFAULT_FILE_MODE, is_executable
from patcher.fs.paths import (
    RECEIPT_DIRECTORY,
    get_first_component,
    join_within_root,
    list_parent_directories,
)
lazy from patcher.fs.python_versions import PythonVersion, read_oldest_python

type Edits = Mapping[str, bytes | None]
"""New contents by path. None means that the file does not exist."""
type Modes = Mapping[str, int]
"""New permission bits by path. An edited file that is not listed keeps its mode."""

IMPORT_ROOTS = ("", "src/", "python/")
"""The directories in which a project may keep its top-level packages."""
NON_PACKAGE_DIRECTORIES = frozenset(
    "benchmark benchmarks ci csrc doc docker docs example examples scripts test tests tools".split()  # noqa: SIM905
)
"""Top-level directories that are not installed, even if they have an `__init__.py`."""
_TOP_LEVEL_INIT = re.compile(rf"(?P<root>{'|'.join(IMPORT_ROOTS)})(?P<package>\w+)/__init__\.py")
_UNLISTED_NAMES = (".git", RECEIPT_DIRECTORY, "__pycache__")


class FileMember(NamedTuple):
    """A file of an archive or a directory. The content of a symbolic link is its target."""

    path: str
    mode: int
    content: bytes


class Files(ABC):
    """A read-only view of a tree. Subclasses implement `read` and `list_paths`."""

    reference: str | None = None
    """For a release from outside the index, a URL from which exactly these files can be fetched."""

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """Return the content of the file at `path`, or None if there is no such file."""

    @abstractmethod
    def list_paths(self) -> Collection[str]:
        """Return the path of every file."""

    def check_writable(self, path: str) -> None:  # noqa: B027 (most views have no links)
        """Raise `BadInputError` if `path` or one of its ancestors is a symbolic link."""

    def check_path_available(self, path: str) -> None:
        """Raise `BadInputError` unless a file can be written at `path`."""
        self.check_writable(path)
        parents = PurePosixPath(path).parents[:-1]
        if self.read(path) is None and (
            path in self.directories
            or any(self.read(str(parent)) is not None for parent in parents)
        ):
            raise BadInputError(
                f"{path} requires a file and a directory with the same name. Rename one of them."
            )

    def get_mode(self, path: str) -> int:
        """Return the permission bits of `path`, or the default ones if it does not exist."""
        return DEFAULT_FILE_MODE

    def read_state(self, path: str) -> tuple[bytes, bool] | None:
        """Return all that a diff records of `path`: its content and whether it is executable."""
        content = self.read(path)
        return None if content is None else (content, is_executable(self.get_mode(path)))

    def list_differing_paths(self, other: Files, paths: Iterable[str]) -> list[str]:
        """Return those of `paths` whose state differs in `other`, sorted."""
        return sorted(path for path in paths if self.read_state(path) != other.read_state(path))

    @cached_property
    def python_version(self) -> PythonVersion | None:
        """The oldest Python that must run these files, or None if the project declares none.

        A caller that knows the one interpreter that will run them assigns its version.
        """
        return read_oldest_python(self)

    @cached_property
    def packages(self) -> frozenset[str]:
        """The names of the project's top-level import packages."""
        return frozenset(self.package_roots.keys() - NON_PACKAGE_DIRECTORIES)

    @cached_property
    def package_roots(self) -> Mapping[str, str]:
        """The import root of each top-level directory that has an `__init__.py`, by its name."""
        init_paths = (path for path in self.list_paths() if path.endswith("__init__.py"))
        matches = filter(None, map(_TOP_LEVEL_INIT.fullmatch, init_paths))
        return {match["package"]: match["root"] for match in matches}

    @cached_property
    def directories(self) -> frozenset[str]:
        """The path of every directory that contains a file, except the root."""
        return list_parent_directories(self.list_paths())

    def to_tree_path(self, import_path: str) -> str:
        """Return the path at which this layout keeps, or would keep, `import_path`."""
        for root in IMPORT_ROOTS:
            if self.read(root + import_path) is not None:
                return root + import_path
        package = get_first_component(import_path)
        roots = (root for root in IMPORT_ROOTS if root + package in self.directories)
        return next(roots, "") + import_path

    def to_import_path(self, path: str) -> str:
        """Return the tree path `path` without its import root, which is how a step names it."""
        for root in filter(None, IMPORT_ROOTS):
            if path.startswith(root) and self.to_tree_path(path.removeprefix(root)) == path:
                return path.removeprefix(root)
        return path

    def get_package_directory(self, package: str) -> str:
        """Return the tree path of the top-level `package`, with a trailing slash."""
        return self.to_tree_path(f"{package}/__init__.py").removesuffix("__init__.py")


@dataclass
class DirectoryFiles(Files):
    """The files below `root` on disk. Their paths are listed once, and contents on each read."""

    root: Path

    @cached_property
    def first_read_contents(self) -> dict[str, bytes | None]:
        """What `read` first returned for each path, by which a write detects a concurrent edit."""
        return {}

    def read(self, path: str) -> bytes | None:
        file = self.root / path
        content = file.read_bytes() if file.is_file() else None
        self.first_read_contents.setdefault(path, content)
        return content

    def list_paths(self) -> Collection[str]:
        return self._paths

    def check_writable(self, path: str) -> None:
        join_within_root(self.root, path)

    def get_mode(self, path: str) -> int:
        file = self.root / path
        return stat.S_IMODE(file.stat().st_mode) if file.is_file() else DEFAULT_FILE_MODE

    def iter_members(self) -> Iterator[FileMember]:
        """Yield every file, sorted by path. A special file has empty content."""
        for path in sorted(self._paths):
            file = self.root / path
            mode = file.lstat().st_mode
            yield FileMember(path, mode, read_file_or_link(str(file), mode) or b"")

    @cached_property
    def _paths(self) -> list[str]:
        paths: list[str] = []
        pending_prefixes = [""]
        while pending_prefixes:
            prefix = pending_prefixes.pop()
            with os.scandir(self.root / prefix) as entries:
                for entry in entries:
                    if entry.name in _UNLISTED_NAMES:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending_prefixes.append(f"{prefix}{entry.name}/")
                    else:
                        paths.append(prefix + entry.name)
        return paths


@dataclass
class PatchedFiles(Files):
    """`base` as it would be with `edits` and `modes` written."""

    base: Files
    edits: Edits
    modes: Modes = field(default_factory=dict)

    def read(self, path: str) -> bytes | None:
        return self.edits[path] if path in self.edits else self.base.read(path)

    def list_paths(self) -> Collection[str]:
        unedited = [path for path in self.base.list_paths() if path not in self.edits]
        return unedited + [path for path, content in self.edits.items() if content is not None]

    def check_writable(self, path: str) -> None:
        self.base.check_writable(path)

    def get_mode(self, path: str) -> int:
        return self.modes[path] if path in self.modes else self.base.get_mode(path)

    @cached_property
    def python_version(self) -> PythonVersion | None:
        """The base's version, unless an edit raises `requires-python`."""
        is_edited = any(f"{root}pyproject.toml" in self.edits for root in IMPORT_ROOTS)
        versions = self.base.python_version, read_oldest_python(self) if is_edited else None
        return max(filter(None, versions), default=None)

    # These two reuse the base's value where they can: each set creates several views, and listing
    # a release's files for each of them is too slow.

    @cached_property
    def package_roots(self) -> Mapping[str, str]:
        if any(map(_TOP_LEVEL_INIT.fullmatch, self.edits)):
            return super().package_roots
        return self.base.package_roots

    @cached_property
    def directories(self) -> frozenset[str]:
        if None in self.edits.values():  # a deletion may leave a directory empty
            return super().directories
        return self.base.directories | list_parent_directories(self.edits)


@dataclass
class InMemoryFiles(Files):
    """The files in `contents`, by path."""

    contents: Mapping[str, bytes]

    def read(self, path: str) -> bytes | None:
        return self.contents.get(path)

    def list_paths(self) -> Collection[str]:
        return self.contents.keys()


def read_file_or_link(file: str, mode: int) -> bytes | None:
    """Return a regular file's content or a symbolic link's target, by its `lstat` `mode`.

    Return None for any other type. `file` is a string because pathlib doubles the time of a scan
    of thousands of files.
    """
    if stat.S_ISLNK(mode):
        return os.fsencode(os.readlink(file))  # noqa: PTH115
    if not stat.S_ISREG(mode):
        return None
    with open(file, "rb") as stream:  # noqa: PTH123
        return stream.read()
