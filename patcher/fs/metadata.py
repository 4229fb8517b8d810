"""Read a project's packaging metadata from its files."""

import re
import tomllib
from contextlib import suppress
from email.message import Message
from email.parser import BytesHeaderParser
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from patcher.fs.views import Files

_WHEEL_METADATA_PATH = re.compile(r"[^/]+\.dist-info/METADATA")


def read_core_metadata(files: Files) -> Message | None:
    """Return an sdist's PKG-INFO or a wheel's METADATA.

    A checkout's egg-info is ignored: it dates from the last build, not from HEAD.
    """
    content = files.read("PKG-INFO")
    if content is None:
        paths = [
            path
            for path in files.list_paths()
            if path.endswith("/METADATA") and _WHEEL_METADATA_PATH.fullmatch(path)
        ]
        content = files.read(paths[0]) if len(paths) == 1 else None
    return BytesHeaderParser().parsebytes(content) if content else None


def read_project_table(files: Files) -> dict[str, Any]:
    """Return `[project]` of pyproject.toml, or {} if it is missing or invalid."""
    content = files.read("pyproject.toml") or files.read("python/pyproject.toml") or b""
    with suppress(ValueError):
        if isinstance(project := tomllib.loads(content.decode("utf-8-sig")).get("project"), dict):
            return project
    return {}
