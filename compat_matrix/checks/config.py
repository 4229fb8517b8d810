"""Find a set's check files, and read its optional checks/checks.toml."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from patcher import BadInputError, Release
from patcher.sets.manifest import PatchSet, parse_names, parse_requirement, validate_table
from patcher.sets.versions import matches_version

_CONFIG_PATH = "checks/checks.toml"
_ENVIRONMENT_KEY_TYPES = frozendict(
    {"for": str, "packages": list, "dependencies": bool, "beside": list, "torch-npu": bool}
)


@dataclass(frozen=True, kw_only=True)
class CheckConfig:
    """What checks need in addition to the release: an `[[environment]]` table of checks.toml."""

    packages: tuple[str, ...] = ()
    """The additional requirements to install."""
    installs_dependencies: bool = True
    """Whether to install the release's own dependencies (the key `dependencies`)."""
    companion_specs: tuple[str, ...] = ()
    """The other releases to put on the import path (the key `beside`)."""
    uses_torch_npu: bool = False
    """Whether the checks use the torch-npu stub (the key `torch-npu`)."""


def read_check_config(patch_sets: Iterable[PatchSet], release: Release) -> CheckConfig:
    """Return the union of what the checks of `patch_sets` need on `release`."""
    configs = [
        _read_config_file(patch_set.directory / _CONFIG_PATH, release) for patch_set in patch_sets
    ]
    companion_specs = (spec for config in configs for spec in config.companion_specs)
    return CheckConfig(
        packages=tuple(package for config in configs for package in config.packages),
        installs_dependencies=any(config.installs_dependencies for config in configs),
        companion_specs=tuple(dict.fromkeys(companion_specs)),
        uses_torch_npu=any(config.uses_torch_npu for config in configs),
    )


def list_check_files(patch_set: PatchSet, upstream: str) -> list[Path]:
    """Return the check files of `patch_set` for `upstream`, relative to the set's directory."""
    return sorted(
        file.relative_to(patch_set.directory)
        for pattern in ("checks/test_*.py", f"checks/{upstream}/test_*.py")
        for file in patch_set.directory.glob(pattern)
    )


def _read_config_file(file: Path, release: Release) -> CheckConfig:
    """Return the first environment in `file` that matches `release`, or else the defaults."""
    try:
        document = tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
        validate_table(document, {"environment": list}, required_keys=(), location="")
        environments = [
            _parse_environment(table, location=f" in environment {number}")
            for number, table in enumerate(document.get("environment", []), start=1)
        ]
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"{file}: {error}") from None
    for requirement, config in environments:
        is_same_upstream = canonicalize_name(requirement.name) == release.upstream
        if is_same_upstream and matches_version(requirement.specifier, release.version):
            return config
    return CheckConfig()


def _parse_environment(table: Any, location: str) -> tuple[Requirement, CheckConfig]:
    """Return the releases that an `[[environment]]` table is for, and its settings."""
    validate_table(table, _ENVIRONMENT_KEY_TYPES, required_keys=("for",), location=location)
    requirement = parse_requirement(table, location)
    config = CheckConfig(
        packages=tuple(str(Requirement(line)) for line in parse_names(table, "packages")),
        installs_dependencies=table.get("dependencies", True),
        companion_specs=parse_names(table, "beside"),
        uses_torch_npu=table.get("torch-npu", False),
    )
    return requirement, config
