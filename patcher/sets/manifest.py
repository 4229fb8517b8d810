"""Read and validate a set's manifest, `patch.toml`.

The validating functions raise `ValueError`, and their caller adds the path of the file. Their
parameter `location` is empty or a phrase for the message, such as " in step 2".
"""

import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from patcher.errors import BadInputError, suggest_close_match
from patcher.fs.paths import describe_exceeded_path_limit
from patcher.sets.steps import Step

MANIFEST_FILE_NAME = "patch.toml"
FORMAT = 1
INITIAL_SET_VERSION = "1.0.0"
MAX_MANIFEST_SIZE = 2**20

_SET_KEY_TYPES = frozendict(
    {
        "format": int,
        "version": str,
        "summary": str,
        "why": str,
        "source": str,
        "remove-when": str,
        "author": str,
        "date": str,
        "requires": list,
        "step": list,
    }
)
_STEP_KEY_TYPES = frozendict(
    {
        "for": str,
        "rules": str,
        "diff": str,
        "base": str,
        "base-from": str,
        "replaces": list,
        "requires": list,
    }
)
_DIFF_ONLY_KEYS = frozenset({"base", "base-from", "replaces"})
_TYPE_DESCRIPTIONS = frozendict(
    {int: "a number", str: "a quoted string", list: "a list", bool: "true or false"}
)
_ARRAY_OF_TABLES_KEYS = ("step", "environment")


@dataclass(frozen=True, kw_only=True)
class PatchSet:
    """A set as its manifest describes it. docs/patch-sets.md explains the keys."""

    directory: Path
    version: str
    summary: str = ""
    why: str = ""
    source: str = ""
    remove_when: str = ""
    requires: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    author: str = ""
    date: str = ""

    @property
    def name(self) -> str:
        return self.directory.name

    def get_steps(self, upstream: str) -> list[Step]:
        """Return the steps for the project `upstream`, whatever their version range."""
        return [step for step in self.steps if step.upstream == upstream]


def read_manifest(set_directory: Path) -> PatchSet:
    """Return the set in `set_directory`, or raise `BadInputError` if its manifest is invalid."""
    path = set_directory / MANIFEST_FILE_NAME
    try:
        if path.stat().st_size > MAX_MANIFEST_SIZE:
            raise ValueError(f"the file is larger than the limit of {MAX_MANIFEST_SIZE >> 20} MiB.")
        return _parse_set(set_directory, tomllib.loads(path.read_text("utf-8-sig")))
    except FileNotFoundError:
        suggestion = _suggest_file_name(MANIFEST_FILE_NAME, set_directory)
        raise BadInputError(
            f"{path} is missing.{suggestion} Every set needs a file of that name."
        ) from None
    except UnicodeError:
        raise BadInputError(f"{path}: not valid UTF-8. Save the file as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = "Correct that line."
        if "\N{NO-BREAK SPACE}".encode() in path.read_bytes():
            advice = "Replace the file's no-break spaces with plain spaces."
        raise BadInputError(f"{path}: not valid TOML: {error}. {advice}") from None
    except ValueError as error:
        raise BadInputError(f"{path}: {error}") from None


def validate_table(
    table: Any, key_types: Mapping[str, type], required_keys: tuple[str, ...], location: str
) -> None:
    """Raise `ValueError` unless `table` has `required_keys`, and only keys of `key_types`."""
    if not isinstance(table, dict):
        raise ValueError(f"expected a table{location}. Start it with a header such as [[step]].")
    for key, value in table.items():
        if key not in key_types:
            advice = suggest_close_match(key, key_types) or f" The keys are {', '.join(key_types)}."
            raise ValueError(f"unknown key '{key}'{location}.{advice}")
        if type(value) is not key_types[key]:
            if key in _ARRAY_OF_TABLES_KEYS:
                raise ValueError(f"'{key}'{location} must be written [[{key}]].")
            raise ValueError(f"'{key}'{location} must be {_TYPE_DESCRIPTIONS[key_types[key]]}.")
    for key in required_keys:
        if key not in table:
            raise ValueError(f"'{key}' is missing{location}. Add it.")


def parse_names(table: dict[str, Any], key: str) -> tuple[str, ...]:
    """Return the optional list of strings at `key` of `table`."""
    names = tuple(table.get(key, ()))
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"'{key}' must be a list of quoted names.")
    return names


def parse_requirement(table: dict[str, Any], location: str) -> Requirement:
    """Return the key `for` of `table`, which must have only a name and a version range."""
    try:
        requirement = Requirement(table["for"])
        for specifier in requirement.specifier:
            specifier.contains("0")  # forces the lazy parsing of its version, which may fail
    except ValueError, RecursionError:
        requirement = None
    if not requirement or requirement.url or requirement.marker or requirement.extras:
        raise ValueError(
            f"'for'{location} must be a name and a version range, such as \"vllm>=0.12\"."
        )
    return requirement


def _parse_set(set_directory: Path, document: dict[str, Any]) -> PatchSet:
    # Checked first, because another format may have keys that this version does not know.
    if isinstance(document.get("format"), int) and document["format"] != FORMAT:
        raise ValueError(
            f"format {document['format']!r} is unknown; this vpatch reads format = {FORMAT}. "
            "Upgrade vpatch if a newer version wrote the set."
        )
    validate_table(document, _SET_KEY_TYPES, ("format", "version", "summary"), location="")
    if not document.get("step"):
        raise ValueError("there is no [[step]]. Add one, with 'for' and 'rules' or 'diff'.")
    steps = tuple(
        _parse_step(set_directory, table, location=f" in step {step_number}")
        for step_number, table in enumerate(document["step"], 1)
    )
    _validate_step_combination(steps)
    return PatchSet(
        directory=set_directory,
        version=document["version"],
        summary=document["summary"],
        why=document.get("why", "").strip(),
        source=document.get("source", ""),
        remove_when=document.get("remove-when", ""),
        requires=parse_names(document, "requires"),
        steps=steps,
        author=document.get("author", ""),
        date=document.get("date", ""),
    )


def _parse_step(set_directory: Path, table: Any, location: str) -> Step:
    validate_table(table, _STEP_KEY_TYPES, ("for",), location)
    if ("rules" in table) == ("diff" in table):
        raise ValueError(f"expected either 'rules' or 'diff'{location}.")
    requirement = parse_requirement(table, location)
    file_name = table["rules" if "rules" in table else "diff"]
    if not _is_file_inside(set_directory, file_name):
        suggestion = _suggest_file_name(file_name, set_directory)
        raise ValueError(
            f"'{file_name}'{location} is not a file in the set's directory.{suggestion}"
        )
    return Step(
        requirement=requirement,
        file_name=file_name,
        requires=parse_names(table, "requires"),
        replaces=parse_names(table, "replaces"),
        base=_parse_base(table, location),
        base_from=table.get("base-from"),
    )


def _parse_base(table: dict[str, Any], location: str) -> Version | None:
    """Return the base of a diff step, or None for a rules step, which must not have one."""
    if "rules" in table:
        if invalid_keys := table.keys() & _DIFF_ONLY_KEYS:
            raise ValueError(
                f"'{min(invalid_keys)}'{location} is valid only with 'diff', not with 'rules'. "
                "Remove it."
            )
        return None
    try:
        return Version(table.get("base", ""))
    except InvalidVersion:
        raise ValueError(
            f"'base'{location} must be the version that the diff was made on, such as \"0.16.0\"."
        ) from None


def _validate_step_combination(steps: tuple[Step, ...]) -> None:
    """Raise `ValueError` if a diff replaces unknown rules, or has the base of another diff."""
    rules_files = {step.file_name for step in steps if not step.is_diff}
    base_counts = Counter((step.upstream, step.base, step.base_from) for step in steps)
    for step in steps:
        if unknown_files := set(step.replaces) - rules_files:
            raise ValueError(
                f"{step.file_name} replaces '{min(unknown_files)}', which no step has as 'rules'."
            )
        if step.is_diff and base_counts[step.upstream, step.base, step.base_from] > 1:
            raise ValueError(
                f"two diffs have the base {step.base}, and only one would run. "
                "Combine the files, or move one to a separate set."
            )


def _is_file_inside(directory: Path, relative_path: str) -> bool:
    if "\0" in relative_path or describe_exceeded_path_limit(relative_path.encode()):
        return False
    path = directory / relative_path
    return path.is_file() and path.resolve().is_relative_to(directory.resolve())


def _suggest_file_name(file_name: str, directory: Path) -> str:
    return suggest_close_match(file_name, (path.name for path in directory.iterdir()))
