"""Build virtual environments for checks with uv, and share them through the cache.

The nox sessions run `python -m compat_matrix.environment.venvs FAMILY REQUIREMENT...`, which
prints the path of the environment's interpreter.
"""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from subprocess import CompletedProcess

from packaging.specifiers import SpecifierSet

from compat_matrix.environment.interpreters import choose_interpreter, find_named_interpreter
from compat_matrix.environment.requirements import TORCH_ENV
from patcher.errors import BadInputError, EnvironmentFailedError
from patcher.fs.cache import compute_short_hash, get_cache_directory
from patcher.fs.locks import lock_path
from patcher.fs.python_versions import PythonVersion, list_supported_pythons
from patcher.releases.config.settings import read_index_settings
from patcher.releases.uv import run_uv, run_uv_pip
from patcher.targets.interpreter import Interpreter

OLDEST_PYTHON = PythonVersion(3, 10)
"""The oldest version that the code in check_support/ runs on."""
CHECK_PYTHON_ENV = "VPATCH_CHECK_PYTHON"

_PYTHON_PATH = "bin/python"
_REQUIREMENTS_PATH = "requirements.txt"
"""This file is written last, so it marks an environment as complete."""


def provide_check_environment(
    requirements: Iterable[str],
    family: str,
    requires_python: SpecifierSet | None = None,
    check_python: str | None = None,
) -> Path:
    """Return the interpreter of an environment that has `requirements`, building it if necessary.

    `family` names a group of environments with similar requirements, usually after the upstream.
    An existing environment of the family is reused if it satisfies `requirements`.
    `check_python` names the base interpreter, which by default `choose_interpreter` selects.
    """
    requirements = sorted(set(requirements))
    requirements_text = "\n".join(requirements)
    requires_python = (requires_python or SpecifierSet()) & f">={OLDEST_PYTHON}"
    versions = list_supported_pythons(requires_python)
    if not versions:
        raise BadInputError(
            f"The checks need Python '{requires_python}', which no known version satisfies. "
            "Run them on another release."
        )
    check_python = check_python or os.environ.get(CHECK_PYTHON_ENV)
    base_python = find_named_interpreter(check_python) if check_python else None
    if base_python and (version := Interpreter(base_python).get_version()) not in versions:
        raise BadInputError(
            f"--check-python {check_python} is Python {version}, but the checks need "
            f"'{requires_python}'. Name another interpreter, or omit the option."
        )

    index_key = read_index_settings().get_cache_key("torch")
    family_hash = compute_short_hash(f"{base_python} {index_key}")
    family_directory = get_cache_directory("environments", f"{family}-{family_hash}")
    venv = family_directory / compute_short_hash(f"{requirements_text} {versions}")
    with lock_path(venv):
        if _is_complete(venv):
            return venv / _PYTHON_PATH
        for other_venv in filter(_is_complete, sorted(family_directory.glob("*"))):
            other_python = other_venv / _PYTHON_PATH
            is_supported = Interpreter(other_python).get_version() in versions
            if is_supported and _has_requirements(other_venv, requirements_text):
                return other_python
        base_python = base_python or choose_interpreter(requirements, versions)
        _build_venv(venv, base_python, requirements_text)
    return venv / _PYTHON_PATH


def _is_complete(venv: Path) -> bool:
    return (venv / _REQUIREMENTS_PATH).exists() and (venv / _PYTHON_PATH).exists()


def _has_requirements(venv: Path, requirements_text: str) -> bool:
    return _run_pip_install(venv, requirements_text, "--check", "--offline").returncode == 0


def _build_venv(venv: Path, base_python: Path, requirements_text: str) -> None:
    shutil.rmtree(venv, ignore_errors=True)
    result = run_uv("venv", "--quiet", "--no-project", "--python", str(base_python), str(venv))
    if result.returncode == 0:
        result = _run_pip_install(venv, requirements_text)
    if result.returncode != 0:
        shutil.rmtree(venv, ignore_errors=True)
        raise EnvironmentFailedError(
            f"uv could not build the check environment with {base_python}:\n"
            f"{result.stderr.strip()}\n"
            f"If torch is the cause, set {TORCH_ENV} to a build that your index has. "
            "If the interpreter is the cause, name another with --check-python."
        )
    (venv / _REQUIREMENTS_PATH).write_text(requirements_text + "\n")


def _run_pip_install(venv: Path, requirements_text: str, *options: str) -> CompletedProcess[str]:
    arguments = ["install", "--quiet", "--python", str(venv / _PYTHON_PATH), "-r", "-", *options]
    return run_uv_pip(*arguments, stdin=requirements_text)


if __name__ == "__main__":
    sys.stdout.write(f"{provide_check_environment(sys.argv[2:], family=sys.argv[1])}\n")
