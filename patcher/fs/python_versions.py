"""Read the Python versions that a project supports from its metadata."""

import re
from contextlib import suppress
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from patcher.fs.metadata import read_core_metadata, read_project_table
lazy from patcher.fs.views import Files

_SETUP_PYTHON_REQUIRES = re.compile(rb"""python_requires\s*=\s*["']?([<>=~!][^"'\r\n]*)""")
_HIGHEST_MICRO_VERSION = 99


class PythonVersion(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


KNOWN_PYTHONS = tuple(PythonVersion(3, minor) for minor in range(7, 16))
"""Oldest first. vpatch parses source with the grammar of the last."""


def read_requires_python(files: Files) -> SpecifierSet:
    """Return the project's Requires-Python, which is empty if it declares none.

    Both declarations count: a set may raise the one in pyproject.toml, from which PKG-INFO is
    generated only at the next build.
    """
    metadata = read_core_metadata(files)
    declarations = [read_project_table(files).get("requires-python")]
    if metadata is not None:
        declarations.append(metadata["Requires-Python"])
    elif not declarations[0]:
        setup_content = b"\n".join(files.read(name) or b"" for name in ("setup.cfg", "setup.py"))
        declarations = [
            text.decode(errors="replace") for text in _SETUP_PYTHON_REQUIRES.findall(setup_content)
        ]
    requires_python = SpecifierSet()
    for text in filter(None, declarations):
        requires_python &= parse_requires_python(str(text))
    return requires_python


def read_oldest_python(files: Files) -> PythonVersion | None:
    """Return the oldest supported version, or None if the project sets no lower bound."""
    requires_python = read_requires_python(files)
    if all(specifier.operator in ("<", "<=", "!=") for specifier in requires_python):
        return None
    return next(iter(list_supported_pythons(requires_python)), None)


def parse_requires_python(text: str | None) -> SpecifierSet:
    """Return the specifiers in `text`. An invalid value counts as no constraint, as in pip."""
    with suppress(InvalidSpecifier):
        return SpecifierSet(text or "")
    return SpecifierSet()


def list_supported_pythons(requires_python: SpecifierSet) -> list[PythonVersion]:
    """Return the versions of which some patch release satisfies `requires_python`, oldest first."""
    return [
        version
        for version in KNOWN_PYTHONS
        if any(f"{version}.{micro}" in requires_python for micro in (0, _HIGHEST_MICRO_VERSION))
    ]
