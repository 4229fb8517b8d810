"""The choice of the base interpreter for a check environment."""

import platform
import sys
from pathlib import Path

import pytest
from helpers.demo_package import make_wheel
from packaging.specifiers import SpecifierSet

import patcher
from compat_matrix.environment.interpreters import choose_interpreter
from compat_matrix.environment.venvs import provide_check_environment
from patcher.fs.python_versions import PythonVersion
from patcher.releases import uv
from patcher.targets.interpreter import Interpreter

SUPPORTED_VERSIONS = [PythonVersion(3, minor) for minor in range(10, 15)]
REQUIREMENTS = ["torch==2.0", "numba==1.0"]


@pytest.fixture(autouse=True)
def offline_uv(work, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(work / "wheels"))
    monkeypatch.setenv("UV_CACHE_DIR", str(work / "uv-cache"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")


@pytest.fixture
def requirement_wheels(work):
    """Wheels with which `REQUIREMENTS` resolve on 3.10 to 3.12, with a CPU torch only on 3.11."""
    for name, version, minor_versions in [
        ("torch", "2.0+cu130", [10, 12, 13, 14]),
        ("torch", "2.0+cpu", [11]),
        ("numba", "1.0", [10, 11, 12]),
    ]:
        for minor in minor_versions:
            tag = f"cp3{minor}-cp3{minor}-linux_{platform.machine()}"
            make_wheel(work / "wheels", {f"{name}.py": ""}, name, version, tag)


def stub_installed_pythons(monkeypatch, minor_versions):
    pythons = {PythonVersion(3, minor): Path(f"python3.{minor}") for minor in minor_versions}
    monkeypatch.setattr(uv, "list_installed_pythons", lambda: pythons)


@pytest.mark.usefixtures("requirement_wheels")
@pytest.mark.parametrize(
    ("installed_minors", "expected"),
    [
        ([10, 11, 12, 13, 14], "python3.11"),
        ([10, 12, 13, 14], "python3.12"),
        ([10, 14], "python3.10"),
    ],
)
def test_choose_interpreter_prefers_cpu_torch_then_newest_with_wheels(
    monkeypatch, installed_minors, expected
):
    stub_installed_pythons(monkeypatch, installed_minors)
    assert choose_interpreter(REQUIREMENTS, SUPPORTED_VERSIONS) == Path(expected)


@pytest.mark.usefixtures("requirement_wheels")
def test_choose_interpreter_none_installed_with_wheels_lists_usable_versions(monkeypatch):
    stub_installed_pythons(monkeypatch, [14])
    with pytest.raises(patcher.EnvironmentFailedError, match=r"3\.12 or 3\.11 or 3\.10"):
        choose_interpreter(REQUIREMENTS, SUPPORTED_VERSIONS)


def test_provide_check_environment_named_interpreter_is_used():
    python = provide_check_environment([], "demo", check_python=sys.executable)
    assert Interpreter(python).get_version() == sys.version_info[:2]


def test_provide_check_environment_unsupported_named_interpreter_is_rejected():
    with pytest.raises(patcher.BadInputError, match=r"--check-python.*<3\.12"):
        provide_check_environment([], "demo", SpecifierSet("<3.12"), check_python=sys.executable)
