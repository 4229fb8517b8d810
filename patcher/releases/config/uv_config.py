"""Read the index settings in uv's configuration files and environment variables."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from packaging.markers import InvalidMarker, Marker
from packaging.utils import canonicalize_name

from patcher.errors import BadInputError
from patcher.releases.config.locations import HTTP_FORBIDDEN, IndexLocation

_FILE_OPTIONS = ("index-strategy", "keyring-provider", "no-index")
_ENV_OPTIONS = (*_FILE_OPTIONS, "http-retries", "http-timeout")


@dataclass(frozen=True, kw_only=True)
class UvConfig:
    """uv's effective index settings."""

    priority_indexes: list[IndexLocation]
    """The indexes that are searched before the default index, in decreasing priority."""
    default_index: IndexLocation | None
    pinned_indexes: dict[str, IndexLocation]
    """The index of each project that `[tool.uv.sources]` pins to one."""
    find_links: list[IndexLocation]
    insecure_hosts: list[str]
    options: dict[str, str]
    """The scalar options, by their name in a configuration file."""


class _UvIndex(NamedTuple):
    name: str | None
    location: IndexLocation
    is_default: bool = False
    is_explicit: bool = False
    """Whether it serves only the projects that are pinned to it."""


class _FileSettings(NamedTuple):
    """The merged settings of all configuration files. Lists are in decreasing precedence."""

    indexes: list[_UvIndex]
    index_names_by_project: dict[str, str]
    find_links: list[IndexLocation]
    insecure_hosts: list[str]
    options: dict[str, str]


def read_uv_config() -> UvConfig:
    """Merge uv's configuration files and environment variables. The variables take precedence."""
    file_settings = _read_file_settings()
    env_indexes = _read_env_indexes(_map_indexes_by_name(file_settings.indexes))
    all_indexes = [*env_indexes, *file_settings.indexes]
    indexes_by_name = _map_indexes_by_name(all_indexes)
    # An index overrides every later one with the same name.
    indexes = [
        index for index in all_indexes if not index.name or indexes_by_name[index.name] is index
    ]
    env_find_links = [
        IndexLocation.parse(text, is_flat=True)
        for text in os.environ.get("UV_FIND_LINKS", "").split(",")
        if text
    ]
    env_insecure_hosts = os.environ.get("UV_INSECURE_HOST", "").split()
    env_options = {
        key: value
        for key in _ENV_OPTIONS
        if (value := os.environ.get(f"UV_{key.upper().replace('-', '_')}"))
    }
    return UvConfig(
        priority_indexes=[
            index.location for index in indexes if not (index.is_default or index.is_explicit)
        ],
        default_index=next((index.location for index in indexes if index.is_default), None),
        pinned_indexes={
            project: indexes_by_name[name].location
            for project, name in file_settings.index_names_by_project.items()
            if name in indexes_by_name
        },
        find_links=[*env_find_links, *file_settings.find_links],
        insecure_hosts=[*file_settings.insecure_hosts, *env_insecure_hosts],
        options=file_settings.options | env_options,
    )


def _map_indexes_by_name(indexes: list[_UvIndex]) -> dict[str, _UvIndex]:
    """Return the first of `indexes` for each name."""
    return {index.name: index for index in reversed(indexes) if index.name}


def _read_file_settings() -> _FileSettings:
    indexes: list[_UvIndex] = []
    index_names_by_project: dict[str, str] = {}
    find_links: list[IndexLocation] = []
    insecure_hosts: list[str] = []
    options: dict[str, str] = {}
    for file, table in _read_config_files():
        try:
            for section in (table.get("pip", {}), table):
                indexes += _parse_indexes(section, file.parent)
                find_links += [
                    IndexLocation.parse(text, file.parent, is_flat=True)
                    for text in section.get("find-links", [])
                ]
                insecure_hosts += map(str, section.get("allow-insecure-host", []))
                section_options = {
                    key: str(section[key]) for key in _FILE_OPTIONS if key in section
                }
                options = section_options | options
            pins = _parse_index_pins(table.get("sources", {}))
            index_names_by_project = pins | index_names_by_project
        except AttributeError, InvalidMarker, LookupError, TypeError:
            raise BadInputError(
                f"{file} has an invalid index setting. Run `uv pip list` to see which."
            ) from None
    return _FileSettings(indexes, index_names_by_project, find_links, insecure_hosts, options)


def _read_config_files() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield each file with its settings, in decreasing precedence."""
    if explicit_path := os.environ.get("UV_CONFIG_FILE"):
        if not Path(explicit_path).exists():
            raise BadInputError(
                f"UV_CONFIG_FILE is {explicit_path}, which does not exist. Correct or unset it."
            )
        yield Path(explicit_path), _read_toml(Path(explicit_path))
        return
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return
    if project_config := _find_project_config():
        yield project_config
    user_directory = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    user_file = Path(user_directory, "uv/uv.toml")
    yield user_file, _read_toml(user_file)
    system_directories = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    system_files = (Path(directory, "uv/uv.toml") for directory in (*system_directories, "/etc"))
    if system_file := next(filter(Path.is_file, system_files), None):
        yield system_file, _read_toml(system_file)


def _find_project_config() -> tuple[Path, dict[str, Any]] | None:
    """Return the nearest uv.toml or `[tool.uv]` table at or above the working directory."""
    for directory in (Path.cwd(), *Path.cwd().parents):
        uv_file, pyproject_file = directory / "uv.toml", directory / "pyproject.toml"
        try:
            tool_table = _read_toml(pyproject_file).get("tool", {}).get("uv")
        except BadInputError, AttributeError:
            tool_table = None  # uv also skips an invalid file, such as one with conflict markers
        if uv_file.is_file():
            sources = (tool_table or {}).get("sources", {})
            return uv_file, {"sources": sources, **_read_toml(uv_file)}
        if tool_table is not None:
            return pyproject_file, tool_table
    return None


def _read_toml(file: Path) -> dict[str, Any]:
    """Return the parsed `file`, or {} if it does not exist."""
    try:
        return tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"{file} is not valid TOML: {error}. Correct it.") from None


def _parse_indexes(table: Mapping[str, Any], directory: Path) -> Iterator[_UvIndex]:
    """Yield the indexes in `table`, in decreasing priority. Paths are relative to `directory`."""
    for entry in table.get("index", []):
        name, is_flat = entry.get("name"), entry.get("format") == "flat"
        location = IndexLocation.parse(entry["url"], directory, is_flat=is_flat)
        yield _UvIndex(
            name,
            _configure_location(location, name, entry.get("ignore-error-codes")),
            is_default=entry.get("default", False),
            is_explicit=entry.get("explicit", False),
        )
    for text in table.get("extra-index-url", []):
        yield _UvIndex(None, _configure_location(IndexLocation.parse(text, directory)))
    if text := table.get("index-url"):
        location = _configure_location(IndexLocation.parse(text, directory))
        yield _UvIndex(None, location, is_default=True)


def _read_env_indexes(file_indexes: Mapping[str, _UvIndex]) -> Iterator[_UvIndex]:
    """Yield the indexes in the environment: each a URL, `NAME=URL` or a key of `file_indexes`."""
    for variable, is_default in (
        ("UV_DEFAULT_INDEX", True),
        ("UV_INDEX", False),
        ("UV_EXTRA_INDEX_URL", False),
        ("UV_INDEX_URL", True),
    ):
        for text in os.environ.get(variable, "").split():
            if text in file_indexes:
                yield _UvIndex(text, file_indexes[text].location, is_default)
            else:
                match = re.fullmatch(r"([\w.-]+)=(.*)", text)
                name, url = match.groups() if match else (None, text)
                location = _configure_location(IndexLocation.parse(url), name)
                yield _UvIndex(name, location, is_default)


def _configure_location(
    location: IndexLocation, name: str | None = None, ignored_statuses: list[int] | None = None
) -> IndexLocation:
    """Return `location` with `ignored_statuses` and the credentials of the index `name`."""
    parts = urlsplit(location.url)
    if ignored_statuses is None:  # PyTorch's index responds with 403 for an unknown project
        is_pytorch = parts.hostname == "download.pytorch.org"
        ignored_statuses = [HTTP_FORBIDDEN] if is_pytorch else []
    if name and parts.hostname and (user_info := _read_env_credentials(name)):
        parts = parts._replace(netloc=f"{user_info}@{parts.netloc.rpartition('@')[2]}")
    return replace(location, url=parts.geturl(), ignored_statuses=frozenset(ignored_statuses))


def _read_env_credentials(index_name: str) -> str:
    """Return `username[:password]` from the index's variables, quoted for a URL, or else ""."""
    prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', index_name.upper())}"
    username = quote(os.environ.get(f"{prefix}_USERNAME", ""), safe="")
    password = quote(os.environ.get(f"{prefix}_PASSWORD", ""), safe="")
    return f"{username}:{password}" if password else username


def _parse_index_pins(sources: Mapping[str, Any]) -> dict[str, str]:
    """Return the name of the index that each project is pinned to on this platform."""
    return {
        canonicalize_name(project): source["index"]
        for project, value in sources.items()
        for source in (value if isinstance(value, list) else [value])
        if "index" in source and ("marker" not in source or Marker(source["marker"]).evaluate())
    }
