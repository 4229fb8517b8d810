"""Run pytest in a check environment, with the trees of releases on its import path."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from compat_matrix.checks import CHECK_SUPPORT_DIRECTORY, vllm_on_cpu
from patcher import Release
from patcher._util.environment import get_subprocess_env
from patcher.errors import redact_credentials

CHECKS_TIMEOUT_SECONDS = 1800
MAX_LOG_LENGTH = 200_000
"""The number of characters that are kept from the end of pytest's output."""

# The user's values of these variables must not affect a result, or enable a stub on a device.
_EXCLUDED_ENV_PREFIXES = ("VLLM_", "PYTEST_", "VPATCH_", "TRITON_INTERPRET")
_PYTEST_OPTIONS = (
    *("-q", "--tb=short", "--color=no", "--disable-warnings"),
    *("-c", os.devnull),
    *("-o", "asyncio_default_fixture_loop_scope=function"),
    *("-p", "no:cacheprovider"),
    *("-p", "vpatch_checks"),
)
# The values of `pytest.ExitCode`. pytest is installed only in the check environment.
_PYTEST_OK, _PYTEST_TESTS_FAILED, _PYTEST_INTERRUPTED = 0, 1, 2


class CheckOutcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    ERROR = "error"
    """The check failed outside its own body, for example in a fixture."""


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    outcome: CheckOutcome
    is_guard: bool
    """Whether the check has the mark `guard`, and so must also pass without the set."""


@dataclass(frozen=True, kw_only=True)
class PytestRun:
    checks: dict[str, CheckResult]
    """The result of each check, by its pytest node ID."""
    abort_reason: str
    """Why pytest did not run all checks. Empty if it did."""
    log: str

    @property
    def is_all_skipped(self) -> bool:
        """Whether the run completed, and skipped every one of its checks."""
        outcomes = {check.outcome for check in self.checks.values()}
        return not self.abort_reason and outcomes == {CheckOutcome.SKIPPED}

    def list_checks(self, *outcomes: CheckOutcome) -> list[str]:
        """Return the node IDs of the checks that have one of `outcomes`."""
        return [name for name, check in self.checks.items() if check.outcome in outcomes]


class ReleaseTree(NamedTuple):
    """A release, and the directory that its patched or pristine sources were written to."""

    release: Release
    directory: Path


@dataclass(frozen=True)
class CheckTarget:
    """The interpreter, the trees and the environment variables that checks run with."""

    python: Path
    trees: Sequence[tuple[Release, Path]]
    """The tree under test, followed by the trees of its companion releases."""
    env: Mapping[str, str] = frozendict()
    _: KW_ONLY
    timeout: float = CHECKS_TIMEOUT_SECONDS
    is_on_device: bool = False


def run_pytest(
    target: CheckTarget, root_directory: Path, arguments: Sequence[str | Path]
) -> PytestRun:
    """Run pytest with `arguments`. The node IDs of the checks are relative to `root_directory`."""
    command = [str(target.python), "-m", "pytest", *_PYTEST_OPTIONS, f"--rootdir={root_directory}"]
    with TemporaryDirectory(prefix="vpatch-run-") as temporary_directory:
        working_directory = Path(temporary_directory)
        results_file, log_file = working_directory / "results.json", working_directory / "log"
        env = {**_prepare_env(target, working_directory), "VPATCH_RESULTS": str(results_file)}
        try:
            with log_file.open("wb") as log_stream:
                exit_code = subprocess.call(
                    [*command, *map(str, arguments)],
                    cwd=working_directory,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=log_stream,
                    stderr=subprocess.STDOUT,
                    timeout=target.timeout,
                )
            abort_reason = _get_abort_reason(exit_code)
        except subprocess.TimeoutExpired:
            abort_reason = f"the checks did not finish in {target.timeout:g} seconds"
        checks = _read_check_results(results_file)
        log = redact_credentials(log_file.read_text(errors="replace")[-MAX_LOG_LENGTH:])
    if not checks and not abort_reason:
        abort_reason = "pytest reported no results"
    return PytestRun(checks=checks, abort_reason=abort_reason, log=log)


def _get_abort_reason(exit_code: int) -> str:
    if exit_code in (_PYTEST_OK, _PYTEST_TESTS_FAILED):
        return ""
    if exit_code == _PYTEST_INTERRUPTED:  # pytest's exit code for an error during collection
        return "a check file cannot be imported"
    return f"pytest stopped with exit code {exit_code}"


def _read_check_results(results_file: Path) -> dict[str, CheckResult]:
    """Read the file that the plugin `vpatch_checks` writes at the end of a pytest session."""
    if not results_file.exists():
        return {}
    return {
        node_id: CheckResult(outcome=CheckOutcome(entry["outcome"]), is_guard=entry["is_guard"])
        for node_id, entry in json.loads(results_file.read_text()).items()
    }


def _prepare_env(target: CheckTarget, working_directory: Path) -> dict[str, str]:
    """Return pytest's environment variables, and write the files that vLLM needs on a CPU."""
    excluded_prefixes: tuple[str, ...] = _EXCLUDED_ENV_PREFIXES
    if not target.is_on_device:  # on a device, PYTHONPATH provides CANN's Python packages
        excluded_prefixes += ("PYTHON",)
    env = {
        name: value
        for name, value in get_subprocess_env().items()
        if not name.startswith(excluded_prefixes)
    }
    import_paths = [
        directory / import_root
        for release, directory in target.trees
        for import_root in _list_import_roots(release)
    ]
    if target.trees:
        _, tested_directory = target.trees[0]
        env["VPATCH_TREE"] = str(tested_directory)
    for release, directory in target.trees:
        if release.upstream == "vllm":
            vllm_on_cpu.write_model_stubs(working_directory)
            import_paths = (
                vllm_on_cpu.provide_import_shims(release, working_directory) + import_paths
            )
            env |= vllm_on_cpu.build_cpu_env(working_directory)
            env["VPATCH_VLLM"] = str(directory)
    python_path = [str(path) for path in (*import_paths, CHECK_SUPPORT_DIRECTORY)]
    if inherited_path := env.get("PYTHONPATH"):
        python_path.append(inherited_path)
    return {**env, **target.env, "PYTHONPATH": os.pathsep.join(python_path)}


def _list_import_roots(release: Release) -> list[str]:
    """Return the directories of `release` that hold its top-level packages, such as `src/`."""
    import_roots = {
        release.get_package_directory(package).removesuffix(f"{package}/")
        for package in release.packages
    }
    return sorted(import_roots) or [""]
