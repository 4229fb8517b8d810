"""Test that code which runs in vLLM's process is valid on the oldest Python of vLLM."""

import re

import pytest
from helpers.support import ROOT

import patcher
from compat_matrix.environment.venvs import OLDEST_PYTHON
from patcher.engine import apply_sets
from patcher.fs.views import InMemoryFiles, PatchedFiles
from patcher.releases.uv import find_or_install_python
from patcher.targets.interpreter import Interpreter

pytestmark = pytest.mark.releases
VLLM_PROCESS_GLOBS = [
    "kernels/**/*.py",
    "compat_matrix/check_support/**/*.py",
    "patches/*/checks/**/*.py",
]


@pytest.fixture(scope="module")
def oldest_interpreter():
    try:
        return Interpreter(find_or_install_python([OLDEST_PYTHON]))
    except patcher.EnvironmentFailedError as error:
        pytest.skip(str(error))


def test_kernels_checks_and_support_compile_without_importing_vpatch(oldest_interpreter):
    sources = {
        str(file): file.read_bytes()
        for pattern in VLLM_PROCESS_GLOBS
        for file in ROOT.glob(pattern)
    }
    assert len(sources) > 30
    oldest_interpreter.check_compiles(PatchedFiles(InMemoryFiles({}), sources))
    vpatch_import = re.compile(rb"(?m)^\s*(from|import) (patcher|vpatch|compat_matrix)\b")
    assert not [path for path, content in sources.items() if vpatch_import.search(content)]


def test_patched_release_compiles_on_oldest_python(oldest_interpreter, vllm_version):
    release = patcher.fetch_release(f"vllm=={vllm_version}")
    assert release.python_version == OLDEST_PYTHON
    oldest_interpreter.check_compiles(
        apply_sets(release, "vllm", release.version, patcher.select_sets(), False).files
    )


def test_interpreter_probes_run_on_oldest_python(oldest_interpreter, work):
    assert oldest_interpreter.get_version() == OLDEST_PYTHON
    assert (
        oldest_interpreter.find_module_files(["json"])["json"].parents[1]
        in oldest_interpreter.list_import_directories()
    )
    (work / "a.py").write_text("x = 1\n")
    oldest_interpreter.compile_bytecode({work / "a.py": work / "a.cpython-310.pyc"})
    assert (work / "a.cpython-310.pyc").exists()
    with pytest.raises(patcher.NeedsPersonError, match="cannot compile"):
        oldest_interpreter.check_compiles(
            PatchedFiles(InMemoryFiles({}), {"a.py": b"type X = int\n"})
        )
