"""List the requirements that a release needs to run from source on a CPU."""

import os
import re
from collections.abc import Iterable

from patcher import Release
from patcher.fs.metadata import read_core_metadata, read_project_table

TORCH_ENV = "VPATCH_TORCH"
DEFAULT_TORCH_REQUIREMENT = "torch==2.13.0"
"""One version serves every release, because no extension compiled against torch is loaded."""

_TORCH_PATTERN = re.compile(r"torch(?![-\w.])")
_DEVICE_OR_EXTRA_PATTERN = re.compile(
    r"torch|nvidia|cuda|flashinfer|xformers|ray\b|triton|.*extra =="
)


def list_cpu_requirements(release: Release) -> list[str]:
    """Return the requirements of `release` without device packages, and with torch unpinned."""
    if release.upstream == "vllm" and (
        common_requirements := _read_requirements_file(release, "requirements/common.txt")
    ):
        # Only numba is taken from cpu.txt, whose other lines pin a different torch.
        cpu_requirements = _read_requirements_file(release, "requirements/cpu.txt")
        return [
            "torch",
            # The audio extra needs a system library, and transformers imports it if installed.
            *(requirement.replace(",audio]", "]") for requirement in common_requirements),
            *(requirement for requirement in cpu_requirements if "numba" in requirement),
        ]
    declared = read_declared_requirements(release)
    requirements = [line for line in declared if not _DEVICE_OR_EXTRA_PATTERN.match(line)]
    return ["torch", *requirements] if any(map(_TORCH_PATTERN.match, declared)) else requirements


def get_torch_requirement() -> str:
    """Return the pinned torch requirement of check environments."""
    return os.environ.get(TORCH_ENV) or DEFAULT_TORCH_REQUIREMENT


def pin_torch(requirements: Iterable[str]) -> list[str]:
    """Return `requirements` with an unpinned `torch` replaced by the pinned requirement."""
    return [get_torch_requirement() if line == "torch" else line for line in requirements]


def read_declared_requirements(release: Release) -> list[str]:
    """Return the requirements from core metadata, pyproject.toml or else requirements.txt."""
    metadata = read_core_metadata(release)
    if metadata and (requirements := metadata.get_all("Requires-Dist")):
        return requirements
    project = read_project_table(release)
    if "dependencies" in project:
        return list(project["dependencies"])
    return _read_requirements_file(release, "requirements.txt")


def _read_requirements_file(release: Release, path: str) -> list[str]:
    """Return the lines of the file `path` without comments and options, or none if it is absent."""
    text = (release.read(path) or b"").decode()
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("-")]
