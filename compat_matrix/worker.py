"""Evaluate cells in a subprocess, so that a crash or a hang in a set fails only its cell."""

import traceback
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from compat_matrix.cells import Cell, Level
from compat_matrix.evaluation import CellEvaluator, CellTask
from patcher import VpatchError
from patcher._util.process import WorkerCrashError, WorkerProcess, WorkerTimeoutError

SETUP_TIMEOUT_SECONDS = 3600
"""The time to build a check environment and its trees, in addition to the checks' own timeout."""


class CellWorker:
    """A worker process that starts with its first task, and restarts after a crash or a timeout."""

    def __init__(self) -> None:
        self._process: WorkerProcess | None = None
        self._resources = ExitStack()
        self._log_file = Path()

    def run_task(self, task: CellTask) -> Cell:
        """Return the evaluated cell of `task`. A crash or a timeout is returned as a fault."""
        process = self._process or self._start_process()
        is_static = task.cell.level is Level.STATIC
        timeout = task.timeout if is_static else task.timeout + SETUP_TIMEOUT_SECONDS
        try:
            cell = process.call(partial(_evaluate_in_worker, task), timeout=timeout)
        except WorkerTimeoutError:
            reason = f"the cell did not finish in {timeout:g} seconds"
        except WorkerCrashError as error:
            reason = f"the worker process crashed with exit code {error.exit_code}"
        else:
            if not is_static:
                self.close()  # this also kills the processes that the checks left running
            return cell
        log = self._log_file.read_text(errors="replace")
        self.close()
        return task.cell.with_fault(reason, log)

    def kill(self) -> None:
        """Kill the process and its children. This is safe to call from any thread."""
        if process := self._process:
            process.kill()

    def close(self) -> None:
        """Kill the process, and delete its temporary files."""
        self._resources.close()
        self._process = None

    def _start_process(self) -> WorkerProcess:
        temporary_directory = self._resources.enter_context(
            TemporaryDirectory(prefix="vpatch-", ignore_cleanup_errors=True)
        )
        self._log_file = Path(temporary_directory, "log")
        self._process = self._resources.enter_context(
            WorkerProcess(
                log_file=self._log_file, env={"TMPDIR": temporary_directory}, new_session=True
            )
        )
        return self._process


@cache
def _get_evaluator() -> CellEvaluator:
    """Return the evaluator of this worker process."""
    return CellEvaluator()


def _evaluate_in_worker(task: CellTask) -> Cell:
    try:
        return _get_evaluator().evaluate_task(task)
    except VpatchError as error:
        return task.cell.with_fault(str(error))
    except Exception as error:
        return task.cell.with_fault(repr(error), traceback.format_exc())
