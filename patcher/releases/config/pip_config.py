"""Read pip's configuration files and environment variables.

Every command needs the configured index to look up the cache, and `pip config list` takes longer
than a cached `apply`. The tests compare this module with pip itself.
"""

import configparser
import os
import sys
from pathlib import Path

from platformdirs import PlatformDirs

from patcher.errors import EnvironmentFailedError

_SECTIONS = ("global", "download", "install")
_OPTION_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}


def read_pip_options() -> dict[str, str]:
    """Return the non-empty options of `pip install`, by their long name."""
    sections: dict[str, dict[str, str]] = {name: {} for name in _SECTIONS}
    for file in _list_config_files():
        parser = configparser.RawConfigParser()
        try:
            parser.read(file, encoding="utf-8-sig")
        except configparser.Error, UnicodeError:
            # The exception quotes the line, which may hold a password.
            raise EnvironmentFailedError(
                f"pip's configuration file {file} is invalid. Run `pip config list` to see why."
            ) from None
        for name in filter(parser.has_section, _SECTIONS):
            sections[name] |= {_normalize_key(key): value for key, value in parser.items(name)}
    env_options = {
        _normalize_key(name.removeprefix("PIP_")): value
        for name, value in os.environ.items()
        if name.startswith("PIP_")
    }
    layers = *sections.values(), env_options
    return {key: value for layer in layers for key, value in layer.items() if value}


def _list_config_files() -> list[Path]:
    """Return pip's configuration files, in increasing precedence."""
    explicit_path = os.environ.get("PIP_CONFIG_FILE")
    if explicit_path == os.devnull:
        return []
    pip_directories = PlatformDirs("pip", multipath=True)
    if sys.platform == "darwin":
        directories = pip_directories.site_data_dir.split(os.pathsep)
        user_directory = pip_directories.user_data_path
        if not user_directory.is_dir():
            user_directory = Path.home() / ".config/pip"
    else:
        directories = [*pip_directories.site_config_dir.split(os.pathsep), "/etc"]
        user_directory = pip_directories.user_config_path
    if not (explicit_path and Path(explicit_path).exists()):
        directories += [str(Path.home() / ".pip"), str(user_directory)]
    # vpatch may have its own virtual environment, while the user's pip runs in the active one.
    directories += filter(None, [sys.prefix, os.environ.get("VIRTUAL_ENV")])
    files = [Path(directory, "pip.conf") for directory in directories]
    return [*files, Path(explicit_path)] if explicit_path else files


def _normalize_key(key: str) -> str:
    key = key.lower().replace("_", "-").removeprefix("--")
    return _OPTION_ALIASES.get(key, key)
