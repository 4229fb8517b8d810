"""Choose the base interpreter of a check environment."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from patcher.errors import EnvironmentFailedError
from patcher.fs.python_versions import PythonVersion
from patcher.releases.uv import find_or_install_python, run_uv_pip
from patcher.targets.interpreter import Interpreter

_GPU_PIN_PATTERN = re.compile(r"(?m)^(nvidia-|cuda-|torch==.*\+(cu|rocm|xpu))")


def find_named_interpreter(name: str) -> Path:
    """Return the interpreter for `name`: a version such as `3.12`, an executable or a venv."""
    if match := re.fullmatch(r"(\d+)\.(\d+)", name):
        return find_or_install_python([PythonVersion(int(match[1]), int(match[2]))])
    return Interpreter.find(name).executable.resolve()


def choose_interpreter(requirements: Sequence[str], versions: Sequence[PythonVersion]) -> Path:
    """Return an interpreter for one of `versions` on which `requirements` need no compiler.

    The order of preference is: a CPU build of torch, an installed version, the newest version.
    """
    newest_first = sorted(versions, reverse=True)
    # A package that is published only as an sdist has no wheel for any version, so the second
    # attempt requires wheels only for the pinned packages.
    for only_binary in ([":all:"], _list_pinned_packages(requirements)):
        pins_by_version = _resolve_requirements(requirements, newest_first, only_binary)
        cpu_versions = [
            version
            for version, pins in pins_by_version.items()
            if not _GPU_PIN_PATTERN.search(pins)
        ]
        if cpu_versions:
            with suppress(EnvironmentFailedError):
                return find_or_install_python(cpu_versions)
        if pins_by_version:
            return find_or_install_python(list(pins_by_version))
    # The requirements resolve on no version. Installing them will report the cause.
    return find_or_install_python(newest_first)


def _resolve_requirements(
    requirements: Sequence[str], versions: list[PythonVersion], only_binary: list[str]
) -> dict[PythonVersion, str]:
    """Return the output of `uv pip compile` for each version on which `requirements` resolve."""
    arguments = ["compile", "-", "--no-header", "--no-annotate", "--no-python-downloads"]
    arguments += [f"--only-binary={package}" for package in only_binary]
    requirements_text = "\n".join(requirements)

    def compile_pins(version: PythonVersion) -> str | None:
        result = run_uv_pip(*arguments, f"--python-version={version}", stdin=requirements_text)
        return result.stdout if result.returncode == 0 else None

    with ThreadPoolExecutor() as pool:
        resolutions = zip(versions, pool.map(compile_pins, versions), strict=True)
        return {version: pins for version, pins in resolutions if pins is not None}


def _list_pinned_packages(requirements: Sequence[str]) -> list[str]:
    """Return the names of the packages that `requirements` pin with `==`."""
    names = []
    for line in requirements:
        with suppress(InvalidRequirement):
            requirement = Requirement(line)
            if any(specifier.operator == "==" for specifier in requirement.specifier):
                names.append(requirement.name)
    return names
