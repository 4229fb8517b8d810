"""Read a plugin's Python files, and determine the upstream version that it supports."""

import re
from collections.abc import Collection, Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from patcher.errors import BadInputError
from patcher.fs.views import NON_PACKAGE_DIRECTORIES, DirectoryFiles, InMemoryFiles
from patcher.git.commit_version import get_commit_version
from patcher.releases.identity import read_partial_identity
from patcher.syntax.source import MAX_SOURCE_SIZE

MAX_PLUGIN_FILES = 20_000
MAX_PLUGIN_SIZE = 256 * 2**20
_EXCLUDED_TOP_LEVEL_DIRECTORIES = NON_PACKAGE_DIRECTORIES | {"build", "dist", "patches"}
_DEPENDENCY_DIRECTORIES = ("site-packages", "node_modules")
_METADATA_GLOBS = ("PKG-INFO", "pyproject.toml", "requirements.txt", "*.dist-info/METADATA")


@dataclass(frozen=True, kw_only=True)
class Plugin:
    """The source files of a plugin, keyed by import path, such as `vllm_ascend/platform.py`."""

    root: Path
    """The directory that the user named, or the parent of the file that the user named."""
    project_directory: Path
    """The directory that contains the plugin's top-level packages."""
    contents: Mapping[str, bytes]
    """Every file. Those that the user did not name are used only to resolve names."""
    relative_paths: Mapping[str, str]
    """For each file that the user named, its path relative to `root`."""


def read_plugin(path: Path, upstream_packages: Collection[str]) -> Plugin:
    """Read the plugin that contains the file or directory `path`.

    A directory that is one of `upstream_packages` is skipped.
    """
    if not path.exists():
        raise BadInputError(
            f"{path}: no such file or directory. Pass a plugin's directory, or a file in it."
        )
    root = path if path.is_dir() else path.parent
    resolved_root = root.resolve()
    selected_path = resolved_root / path.relative_to(root)
    top_directory = resolved_root
    while _is_package(top_directory.parent):
        top_directory = top_directory.parent
    is_in_package = _is_package(top_directory)
    project_directory = top_directory.parent if is_in_package else top_directory
    is_standalone_file = path.is_file() and not is_in_package

    contents: dict[str, bytes] = {}
    relative_paths: dict[str, str] = {}
    for file in [selected_path] if is_standalone_file else _list_python_files(top_directory):
        import_path = _get_import_path(file, project_directory, contents)
        if import_path.partition("/")[0] in upstream_packages:
            continue
        with file.open("rb") as stream:
            contents[import_path] = stream.read(MAX_SOURCE_SIZE + 1)
        if file.is_relative_to(selected_path):
            relative_paths[import_path] = file.relative_to(resolved_root).as_posix()
    if not relative_paths:
        raise BadInputError(
            f"{path}: contains no Python files of a plugin. Pass its checkout or its package."
        )
    return Plugin(
        root=root,
        project_directory=project_directory,
        contents=contents,
        relative_paths=relative_paths,
    )


def find_supported_version(plugin: Plugin, upstream: str) -> Version | None:
    """Return the version of `upstream` that `plugin` was written for, if its metadata tells.

    That is the version it requires, or else its own version if it is named after `upstream`,
    as vllm-ascend is.
    """
    metadata_files = _read_metadata_files(plugin.project_directory)
    requirement_regex = (
        rf"""(?im)(?:^Requires-Dist: |^|["']){re.escape(upstream)} *(?:\[.*?\])?"""
        r"[ (]*(?:[<!]=?[\w.]+, *)*[=>~]= *(\d+(?:\.\d+)+)"
    )
    metadata = b"\n".join(metadata_files.contents.values())
    if requirement := re.search(requirement_regex.encode(), metadata):
        return Version(requirement[1].decode())
    with suppress(BadInputError):
        name, version = read_partial_identity(metadata_files, str(plugin.project_directory), None)
        if not name and len(packages := InMemoryFiles(plugin.contents).packages) == 1:
            name = min(packages).replace("_", "-")
        if name and name.startswith(f"{upstream}-"):
            if version is None and (plugin.project_directory / ".git").exists():
                return get_commit_version(plugin.project_directory)
            return version
    return None


def _read_metadata_files(directory: Path) -> InMemoryFiles:
    files = [file for glob in _METADATA_GLOBS for file in directory.glob(glob) if file.is_file()]
    if sum(file.name == "METADATA" for file in files) > 1:
        return InMemoryFiles({})  # several distributions share the directory, as in site-packages
    paths = [file.relative_to(directory).as_posix() for file in files]
    return InMemoryFiles({path: DirectoryFiles(directory).read(path) or b"" for path in paths})


def _get_import_path(file: Path, project_directory: Path, used_paths: Container[str]) -> str:
    """Return the path of `file` from its outermost package, which drops a prefix such as `src/`.

    If that path is in `used_paths`, return the path relative to `project_directory`.
    """
    parts = file.relative_to(project_directory).parts
    package_indexes = (
        index
        for index in range(len(parts) - 1)
        if _is_package(project_directory.joinpath(*parts[: index + 1]))
    )
    import_path = "/".join(parts[next(package_indexes, 0) :])
    return "/".join(parts) if import_path in used_paths else import_path


def _is_package(directory: Path) -> bool:
    return directory.name.isidentifier() and (directory / "__init__.py").is_file()


def _list_python_files(top_directory: Path) -> list[Path]:
    """Return the Python files in `top_directory`, or raise if they exceed the limits."""
    files, total_size = [], 0
    for file in _walk_python_files(top_directory):
        files.append(file)
        total_size += min(file.stat().st_size, MAX_SOURCE_SIZE)
        if len(files) > MAX_PLUGIN_FILES or total_size > MAX_PLUGIN_SIZE:
            raise BadInputError(
                f"{top_directory}: exceeds the limit of {MAX_PLUGIN_FILES:,} Python files or "
                f"{MAX_PLUGIN_SIZE >> 20} MiB. Pass the plugin's own package."
            )
    return files


def _walk_python_files(top_directory: Path) -> Iterator[Path]:
    """Yield the Python files in order, skipping tests, build output and virtual environments."""
    for directory, subdirectory_names, file_names in top_directory.walk(on_error=_raise_error):
        is_project_root = directory == top_directory and not _is_package(top_directory)
        subdirectory_names[:] = sorted(
            name
            for name in subdirectory_names
            if not name.startswith(".")
            and not (is_project_root and name in _EXCLUDED_TOP_LEVEL_DIRECTORIES)
            and name not in _DEPENDENCY_DIRECTORIES
            and not (directory / name / "pyvenv.cfg").exists()
        )
        for name in sorted(file_names):
            is_build_script = is_project_root and name == "setup.py"
            if name.endswith(".py") and not is_build_script and (directory / name).is_file():
                yield directory / name


def _raise_error(error: OSError) -> None:
    raise error
