"""Check syntax and builtins against the oldest Python version that the target supports.

`ast.parse(feature_version=...)` accepts much that an older Python rejects, such as the f-strings
of 3.12, so ruff's parser checks the syntax.
"""

import builtins
import json
import re
import subprocess
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruff import find_ruff_bin

from patcher.diagnostics.codes import verify as codes
from patcher.errors import EnvironmentFailedError
from patcher.fs.python_versions import KNOWN_PYTHONS, PythonVersion
from patcher.fs.views import Files
from patcher.syntax.source import ParseError, decode_source, split_lines
from patcher.verify.faults import CheckFinding, Fault, FaultKind

_FIRST_VERSION_BY_BUILTIN = frozendict(
    {
        **dict.fromkeys(["EncodingWarning", "aiter", "anext"], PythonVersion(3, 10)),
        **dict.fromkeys(["BaseExceptionGroup", "ExceptionGroup"], PythonVersion(3, 11)),
        **dict.fromkeys(["PythonFinalizationError", "_IncompleteInputError"], PythonVersion(3, 13)),
        **dict.fromkeys(
            ["ImportCycleError", "__lazy_import__", "frozendict", "sentinel"], PythonVersion(3, 15)
        ),
    }
)
# In a project that declares no Python version, `sentinel` is more likely an undefined variable.
_DEFAULT_BUILTINS_VERSION = PythonVersion(3, 14)
# ruff reports all syntax errors under one code. Only the text marks those due to the version.
_RUFF_VERSION_ERROR = re.compile(r"on Python 3\.\d+")


def get_missing_builtin_version(name: str, python: PythonVersion | None) -> PythonVersion | None:
    """Return the version that added the builtin `name`, if that is newer than `python`."""
    first_version = _FIRST_VERSION_BY_BUILTIN.get(name)
    if first_version and first_version > (python or _DEFAULT_BUILTINS_VERSION):
        return first_version
    return None


def is_builtin(name: str, python: PythonVersion | None) -> bool:
    return hasattr(builtins, name) and not get_missing_builtin_version(name, python)


def find_new_syntax_faults(
    old_files: Files, new_files: Files, paths: Collection[str]
) -> list[Fault]:
    """Return the uses of syntax that `new_files.python_version` lacks, beyond `old_files`' own."""
    python = new_files.python_version
    if python is None or python >= KNOWN_PYTHONS[-1]:
        return []
    faults = _find_syntax_faults(new_files, paths, python)
    old_faults = _find_syntax_faults(old_files, {fault.path for fault in faults}, python)
    unmatched_counts = Counter(fault._replace(line=0) for fault in old_faults)
    new_faults = []
    for fault in faults:
        key = fault._replace(line=0)
        if unmatched_counts[key]:
            unmatched_counts[key] -= 1
        else:
            new_faults.append(fault)
    return new_faults


def _find_syntax_faults(files: Files, paths: Collection[str], python: PythonVersion) -> list[Fault]:
    sources = []
    for path in paths:
        with suppress(ParseError):
            if path.endswith(".py") and (content := files.read(path)):
                sources.append((path, decode_source(content)[0]))
    if not sources:
        return []
    faults = []
    for error in _run_ruff([text for _, text in sources], max(python, KNOWN_PYTHONS[0])):
        if _RUFF_VERSION_ERROR.search(message := error["message"]):
            path, text = sources[int(Path(error["filename"]).stem)]
            line = error["location"]["row"]
            diagnostic = codes.UNSUPPORTED_SYNTAX.create(reason=message[0].lower() + message[1:])
            finding = CheckFinding(FaultKind.VERSION, "", diagnostic)
            source_line = split_lines(text)[line - 1].strip()
            faults.append(Fault(path, "", source_line, finding, line, changed_path=path))
    return faults


def _run_ruff(texts: list[str], python: PythonVersion) -> list[dict[str, Any]]:
    """Return ruff's syntax errors. Each file is named for its index in `texts`."""
    # ruff needs a selected rule. E902 reports only I/O errors, so no lint rule runs.
    command = [find_ruff_bin(), "check", "--isolated", "--no-cache", "--select=E902", "--exit-zero"]
    command += ["--output-format=json", f"--target-version=py{python.major}{python.minor}"]
    with TemporaryDirectory(prefix="vpatch-") as directory:
        for index, text in enumerate(texts):
            Path(directory, f"{index}.py").write_bytes(text.encode())
            command.append(f"{index}.py")
        # The environment is empty, because RUFF_OUTPUT_FILE would redirect the output.
        process = subprocess.run(command, cwd=directory, env={}, capture_output=True, text=True)
    if process.returncode:
        raise EnvironmentFailedError(
            f"ruff failed with exit code {process.returncode}: {process.stderr.strip()} "
            "Reinstall vpatch."
        )
    return list(json.loads(process.stdout))
