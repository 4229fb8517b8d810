"""Query another Python interpreter, without importing any package of its environment."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from patcher.errors import BadInputError, NeedsPersonError
from patcher.fs.python_versions import PythonVersion
from patcher.fs.views import PatchedFiles

_TIMEOUT_SECONDS = 120
_RESULT_PREFIX = "\nvpatch: "
"""Marks the result in stdout, to which a .pth file may also print."""

# The scripts run on the target's Python. Each reads `argument` and assigns `result`. The empty
# entry of sys.path is removed, because the working directory is no part of the environment.
_SCRIPT_TEMPLATE = """
import sys
sys.path[:] = filter(None, sys.path)
import json
argument, result = json.load(sys.stdin), None
{script}
print({prefix!r} + json.dumps(result))
"""
_FIND_MODULES_SCRIPT = """
from importlib.util import find_spec
specs = {name: find_spec(name) for name in argument}
result = {name: spec.origin for name, spec in specs.items() if spec and spec.has_location}
"""
_FIND_SYNTAX_ERRORS_SCRIPT = """
result = {}
for path, text in argument.items():
    try:
        compile(text.encode("latin-1"), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        result[path] = str(error)
"""
_COMPILE_BYTECODE_SCRIPT = """
import py_compile
for source_file, bytecode_file in argument.items():
    if bytecode_file.endswith("." + sys.implementation.cache_tag + ".pyc"):
        try:
            py_compile.compile(source_file, bytecode_file)
        except OSError:
            pass  # the first import compiles it
"""


@dataclass(frozen=True)
class Interpreter:
    """A Python executable. Each query starts it in a subprocess."""

    executable: Path

    @classmethod
    def find(cls, python: str | Path) -> Self:
        """Return the interpreter for an executable, its name on PATH, or a virtual environment."""
        # Try the directory first: a virtual environment is often named `env`, as is a program.
        executable = shutil.which(Path(python, "bin", "python")) or shutil.which(python)
        if not executable:
            raise BadInputError(
                f"There is no Python at {python}. "
                "Pass an interpreter to --python, such as .venv/bin/python."
            )
        # Resolving the symlink would leave the virtual environment.
        return cls(Path(executable).absolute())

    def get_version(self) -> PythonVersion:
        (major, minor, _), _ = self.get_build()
        return PythonVersion(major, minor)

    def get_build(self) -> tuple[tuple[int, int, int], str]:
        """Return the full version and the ABI flags."""
        script = "result = sys.version_info[:3], sys.abiflags"
        (major, minor, micro), abi_flags = self._run_script(script)
        return (major, minor, micro), abi_flags

    def list_import_directories(self) -> list[Path]:
        """Return the readable entries of `sys.path`, resolved and without duplicates."""
        paths = (Path(entry).resolve() for entry in self._run_script("result = sys.path"))
        return [path for path in dict.fromkeys(paths) if os.access(path, os.R_OK)]

    def find_module_files(self, modules: list[str]) -> dict[str, Path]:
        """Return the file from which each of the top-level `modules` would be imported."""
        files = self._run_script(_FIND_MODULES_SCRIPT, modules)
        return {name: Path(file) for name, file in files.items()}

    def check_compiles(self, files: PatchedFiles) -> None:
        """Raise `NeedsPersonError` if an edited file compiled before the edit and no longer does.

        Verification also checks syntax, but only the interpreter itself is authoritative.
        """
        sources = {
            path: content
            for path, content in files.edits.items()
            if content and path.endswith(".py")
        }
        for path, error in self._find_syntax_errors(sources).items():
            if not self._find_syntax_errors({path: files.base.read(path) or b""}):
                raise NeedsPersonError(
                    f"{self.executable} cannot compile the patched {path}: {error}. "
                    "Nothing was written. Correct the set with `vpatch edit`."
                )

    def compile_bytecode(self, bytecode_files: Mapping[Path, Path]) -> None:
        """Compile each source file to its .pyc file, unless that is for another interpreter."""
        if bytecode_files:
            paths = {str(source): str(target) for source, target in bytecode_files.items()}
            self._run_script(_COMPILE_BYTECODE_SCRIPT, paths)

    def _find_syntax_errors(self, sources: Mapping[str, bytes]) -> dict[str, str]:
        """Return the error message for each path of `sources` that fails to compile."""
        # Latin-1 passes arbitrary bytes through JSON.
        texts = {path: content.decode("latin-1") for path, content in sources.items()}
        return dict(self._run_script(_FIND_SYNTAX_ERRORS_SCRIPT, texts))

    def _run_script(self, script: str, argument: object = None) -> Any:
        """Run `script` and return its `result`. Both `argument` and `result` are sent as JSON."""
        program = _SCRIPT_TEMPLATE.format(script=script, prefix=_RESULT_PREFIX)
        try:
            process = subprocess.run(
                [self.executable, "-B", "-c", program],
                input=json.dumps(argument),
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            )
            _, prefix, output = process.stdout.rpartition(_RESULT_PREFIX)
            if prefix:
                return json.loads(output.partition("\n")[0])
            cause = process.stderr.strip().rpartition("\n")[2] or "no output"
        except OSError as error:
            cause = str(error.strerror)
        except ValueError:
            cause = "invalid output"
        except subprocess.TimeoutExpired:
            cause = f"timed out after {_TIMEOUT_SECONDS} seconds"
        raise BadInputError(
            f"{self.executable} does not run as a Python interpreter ({cause}). "
            "Pass a working interpreter to --python."
        )
