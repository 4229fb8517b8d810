"""Evaluate a cell in the current process."""

import subprocess
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import indent

from packaging.version import Version

import patcher
from compat_matrix.cells import ALL_SETS, Cell, CellStatus, Level
from patcher import Release, Report, Status
from patcher._util.operation_cache import operation_scope
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.formatting import format_diagnostic
from patcher.engine import apply_sets
from patcher.engine.application import SetApplication
from patcher.engine.applier import SetApplier
from patcher.patchfiles.writer import render_git_diff
from patcher.releases.fetch import open_release
from patcher.report import SetResult
from patcher.sets.plan import PlannedSet
from patcher.workspace import Workspace
lazy from compat_matrix.behaviour import check_behaviour
lazy from compat_matrix.checks.config import list_check_files
lazy from compat_matrix.checks.kernels import check_kernels, find_patched_kernels
lazy from compat_matrix.checks.pytest_runner import CheckOutcome
lazy from compat_matrix.checks.torch_npu import find_torch_npu_pin, read_stub_version

_NPU_PROBE_SCRIPT = (
    "import pytest, torch, torch_npu; assert torch.npu.is_available(), 'no NPU is available'"
)
_ALL_SKIPPED_REASON = "every check was skipped"


@dataclass(frozen=True, kw_only=True)
class CellTask:
    """Everything that a worker process needs to evaluate a cell."""

    cell: Cell
    release_file: Path
    """The cached archive of the cell's release."""
    set_names: tuple[str, ...]
    explicit_names: frozenset[str] | None
    """The sets that the user named, if this cell must fail wherever `vpatch apply` would.

    That holds for the one cell of each release that applies all of its sets. Elsewhere it is None.
    """
    patches_directory: Path | None
    timeout: float
    device_python: Path
    check_python: str | None


class CellEvaluator:
    """Evaluates tasks in sequence. Consecutive tasks for one release share their caches."""

    def __init__(self) -> None:
        self._release: Release | None = None
        self._release_key: tuple[Path, str, str] | None = None
        self._cache_scope = ExitStack()
        self._applications: dict[tuple[str, ...], SetApplication] = {}
        """The result of applying a set, by the names of the sets below it and then its own."""

    def evaluate_task(self, task: CellTask) -> Cell:
        """Return the cell of `task` with its result. A higher level needs a passing static cell."""
        release = self._open_release(task)
        selection = patcher.select_sets(task.set_names, task.patches_directory)
        if task.explicit_names is not None:
            selection = replace(selection, explicit_names=task.explicit_names)
        patched = apply_sets(
            release,
            release.upstream,
            release.version,
            selection,
            accept_review=False,
            apply_function=self._apply_set_cached,
        )
        report, files = patched.report, patched.files
        if task.cell.level is Level.STATIC:
            cell = replace(
                _evaluate_static_level(task, report),
                diff=render_git_diff(files.base, files, files.edits).decode(errors="replace"),
                log=_format_report(report),
                diagnostics=tuple(report.iter_diagnostics()),
            )
            if cell.status is CellStatus.PASS and (faults := cell.preexisting_faults):
                reason = "\n".join(["applies, with preexisting faults:", *faults])
                return cell.with_result(CellStatus.PASS, reason)
            return cell
        applied_names = [
            result.name
            for result in report.sets
            if result.name in task.set_names and result.status is Status.APPLIED
        ]
        if task.cell.level is Level.BEHAVIOUR:
            return _evaluate_behaviour_level(task, release, applied_names)
        return _evaluate_kernel_level(task, release, report, applied_names)

    def _open_release(self, task: CellTask) -> Release:
        """Return the release of `task`, and discard the caches if the last task had another."""
        cell = task.cell
        release_key = task.release_file, cell.version, cell.reference
        if self._release is None or release_key != self._release_key:
            self._applications.clear()
            self._cache_scope.close()
            self._cache_scope.enter_context(operation_scope())
            release = open_release(task.release_file)
            if cell.reference:
                release = release.relabel(Version(cell.version), cell.reference)
            self._release, self._release_key = release, release_key
        return self._release

    def _apply_set_cached(
        self, applier: SetApplier, planned_set: PlannedSet, workspace: Workspace
    ) -> SetApplication:
        """Apply `planned_set`, unless an earlier cell applied it on top of the same sets."""
        stack = (*workspace.set_names, planned_set.patch_set.name)
        if stack not in self._applications:
            self._applications[stack] = applier.apply_set(planned_set, workspace)
        return self._applications[stack]


def _evaluate_static_level(task: CellTask, report: Report) -> Cell:
    cell = task.cell
    if failure_lines := _list_static_failures(task, report):
        return cell.with_result(CellStatus.FAIL, "\n".join(failure_lines))

    # The report also has the sets that the cell's set requires.
    results = [result for result in report.sets if cell.set_name in (ALL_SETS, result.name)]
    statuses = {result.status for result in results} - {Status.UNSUPPORTED}
    if not statuses:
        return cell.with_result(CellStatus.UNSUPPORTED, results[0].notes[0])
    if statuses == {Status.UPSTREAMED}:
        notes = (note for result in results for file in result.files for note in file.notes)
        reason = next(notes, "the release already has this change")
        return cell.with_result(CellStatus.UPSTREAMED, reason)
    return cell.with_result(CellStatus.PASS, "applies and verifies")


def _list_static_failures(task: CellTask, report: Report) -> list[str]:
    """Return the lines that explain why the static cell fails, or none if it does not fail."""
    lines = []
    for result in report.sets:
        if result.status in (Status.CONFLICT, Status.REVIEW):
            prefix = f"{result.name}: {result.status}"
            messages = map(format_diagnostic, _list_deciding_diagnostics(result))
            lines += [f"{prefix}: {message}" for message in messages] or [prefix]
    if lines or task.explicit_names is None or not report.problems:
        return lines
    lines = [format_diagnostic(item) for item in report.diagnostics if item.status.is_blocking]
    for result in report.sets:
        if result.status is Status.UNSUPPORTED:
            lines += [f"{result.name}: {format_diagnostic(item)}" for item in result.diagnostics]
    return lines


def _list_deciding_diagnostics(result: SetResult) -> list[Diagnostic]:
    """Return the diagnostics of the set, and of the files that determine its status."""
    files = [file for file in result.files if file.status is result.status]
    return [*result.diagnostics, *(item for file in files for item in file.diagnostics)]


def _format_report(report: Report) -> str:
    """Return the status and the diagnostics of each set and file, as the log of a static cell."""
    lines = []
    for result in report.sets:
        lines.append(f"{result.name} {result.version}: {result.status}")
        lines += _format_diagnostics(result.diagnostics, "")
        for file in result.files:
            lines.append(f"  {file.path}: {file.status}")
            lines += _format_diagnostics(file.diagnostics, "    ")
    return "\n".join(lines)


def _format_diagnostics(diagnostics: Iterable[Diagnostic], indentation: str) -> list[str]:
    return [indent(format_diagnostic(diagnostic), indentation) for diagnostic in diagnostics]


def _evaluate_behaviour_level(task: CellTask, release: Release, set_names: list[str]) -> Cell:
    patch_sets = patcher.select_sets(set_names, task.patches_directory).sets
    if not any(list_check_files(patch_set, release.upstream) for patch_set in patch_sets):
        reason = f"there are no checks for {release.upstream}"
        return task.cell.with_result(CellStatus.NOT_RUN, reason)

    result = check_behaviour(
        release,
        set_names,
        task.patches_directory,
        timeout=task.timeout,
        check_python=task.check_python,
    )
    patched_run, unpatched_run = result.patched_run, result.unpatched_run
    log = f"With the set:\n{patched_run.log}\nWithout the set:\n{unpatched_run.log}"
    cell = replace(task.cell, log=log)
    if patched_run.is_all_skipped:
        return cell.with_result(CellStatus.NOT_RUN, _ALL_SKIPPED_REASON)
    if problems := result.problems:
        is_fault = bool(patched_run.abort_reason or unpatched_run.abort_reason)
        return replace(cell, status=CellStatus.FAIL, reason="\n".join(problems), is_fault=is_fault)
    passed_count = len(patched_run.list_checks(CheckOutcome.PASSED))
    effect_count = len(unpatched_run.list_checks(CheckOutcome.FAILED))
    reason = f"{passed_count} checks pass, and {effect_count} of them fail without the set"
    return cell.with_result(CellStatus.PASS, reason)


def _evaluate_kernel_level(
    task: CellTask, release: Release, report: Report, set_names: list[str]
) -> Cell:
    """Evaluate a `kernels` cell on the torch-npu stub, or a `device` cell on an NPU."""
    if not find_patched_kernels(report, set_names):
        return task.cell.with_result(CellStatus.NOT_RUN, "no kernel is added to this release")
    device_python = task.device_python if task.cell.level is Level.DEVICE else None
    if device_python and (probe_error := _probe_npu(device_python, task.timeout)):
        return task.cell.with_result(CellStatus.NOT_RUN, f"no NPU: {probe_error}")

    run = check_kernels(
        release,
        set_names,
        task.patches_directory,
        timeout=task.timeout,
        device_python=device_python,
        check_python=task.check_python,
    )
    cell = replace(task.cell, log=run.log)
    if run.abort_reason:
        return cell.with_fault(run.abort_reason, run.log)
    if failed_checks := run.list_checks(CheckOutcome.FAILED, CheckOutcome.ERROR):
        reason = "\n".join(f"{name} failed" for name in failed_checks)
        return cell.with_result(CellStatus.FAIL, reason)
    if run.is_all_skipped:
        return cell.with_result(CellStatus.NOT_RUN, _ALL_SKIPPED_REASON)
    if device_python:
        device = "an NPU"
    else:
        device = f"a CPU stub of torch-npu {read_stub_version(find_torch_npu_pin(release))}"
    passed_count = len(run.list_checks(CheckOutcome.PASSED))
    return cell.with_result(CellStatus.PASS, f"{passed_count} checks pass on {device}")


def _probe_npu(python: Path, timeout: float) -> str | None:
    """Return the error that prevents `python` from using an NPU, or None if it can use one."""
    probe = subprocess.run(
        [python, "-c", _NPU_PROBE_SCRIPT],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    if probe.returncode == 0:
        return None
    last_error_line = probe.stderr.strip().rpartition("\n")[2]
    return last_error_line or f"the probe exited with code {probe.returncode}"
