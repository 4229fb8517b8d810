"""The distributions that are installed for an interpreter, and their files."""

import csv
import json
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from patcher.errors import BadInputError
from patcher.fs.paths import is_safe_relative_path, join_within_root
from patcher.fs.record import Record, parse_record
from patcher.fs.views import IMPORT_ROOTS, DirectoryFiles
from patcher.targets.interpreter import Interpreter


@dataclass(frozen=True)
class Distribution:
    """An installed distribution package."""

    metadata_directory: Path
    """Its dist-info or egg-info."""

    @property
    def name(self) -> str:
        return canonicalize_name(self.metadata_directory.stem.partition("-")[0])

    @property
    def version(self) -> Version:
        try:
            metadata = PathDistribution(self.metadata_directory).metadata
            return Version(str(metadata.json.get("version")))
        except InvalidVersion, TypeError:
            raise self.create_corruption_error("has no valid version in its metadata") from None

    @cached_property
    def editable_root(self) -> Path | None:
        """The source directory of an editable install, or None for a regular install."""
        project = self._find_direct_url_project() or self._find_egg_info_project()
        if project and f"{project.name}/" in IMPORT_ROOTS and (project.parent / ".git").exists():
            return project.parent  # the directory that `--tree` takes, so both share one receipt
        return project

    def read_record(self) -> Record:
        try:
            return parse_record((self.metadata_directory / "RECORD").read_bytes())
        except FileNotFoundError, NotADirectoryError, csv.Error:
            problem = "has no readable RECORD, so its files are unknown"
            raise self.create_corruption_error(problem) from None

    def create_corruption_error(self, problem: str) -> BadInputError:
        """Return an error whose message is `metadata_directory` followed by `problem`."""
        return BadInputError(
            f"{self.metadata_directory} {problem}. "
            f"Uninstall {self.name}, and install it again with pip or uv."
        )

    def _find_direct_url_project(self) -> Path | None:
        """Return the project directory that direct_url.json records for an editable install."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            direct_url = json.loads((self.metadata_directory / "direct_url.json").read_bytes())
            if direct_url["dir_info"]["editable"]:
                return Path(unquote(urlsplit(direct_url["url"]).path))
        return None

    def _find_egg_info_project(self) -> Path | None:
        """Return the project directory in which `setup.py develop` has left the egg-info."""
        if self.metadata_directory.suffix != ".egg-info":
            return None
        parent = self.metadata_directory.parent
        directories = [parent, parent.parent] if parent.name == "src" else [parent]
        return next((path for path in directories if (path / "setup.py").is_file()), None)


def list_distributions(python: Interpreter) -> dict[str, list[Distribution]]:
    """Return the distributions of `python` by name, each from the first directory that has it.

    A dist-info takes precedence over an egg-info. Several distributions under one name indicate a
    broken installation.
    """
    distributions: dict[str, list[Distribution]] = {}
    directories = python.list_import_directories()
    for pattern in ("*.dist-info", "*.egg-info"):
        for directory in directories:
            in_directory = defaultdict(list)
            for distribution in map(Distribution, sorted(directory.glob(pattern))):
                in_directory[distribution.name].append(distribution)
            distributions = {**in_directory, **distributions}
    return distributions


@dataclass
class InstalledFiles(DirectoryFiles):
    """A view of site-packages that is restricted to one distribution."""

    top_level_names: frozenset[str]
    """The files and directories directly in site-packages that belong to the distribution."""

    @classmethod
    def from_distribution(cls, distribution: Distribution) -> Self:
        paths = filter(is_safe_relative_path, distribution.read_record())
        names = frozenset(path.partition("/")[0] for path in paths)
        return cls(distribution.metadata_directory.parent, names - {"__pycache__"})

    def read(self, path: str) -> bytes | None:
        return super().read(path) if path.partition("/")[0] in self.top_level_names else None

    def list_paths(self) -> Collection[str]:
        return self._distribution_paths

    def check_writable(self, path: str) -> None:
        """Reject a symlink among the parent directories of `path`.

        The file itself may link into uv's cache. A write replaces the link, not the cached file.
        """
        if parent := path.rpartition("/")[0]:
            join_within_root(self.root, parent)

    @cached_property
    def _distribution_paths(self) -> list[str]:
        names = sorted(self.top_level_names)
        paths = [name for name in names if (self.root / name).is_file()]
        for name in names:
            if (directory := self.root / name).is_dir():
                paths += [f"{name}/{path}" for path in DirectoryFiles(directory).list_paths()]
        return paths
