"""Calling functions in a worker process."""

import os
import signal
import subprocess
import threading
import time
from functools import partial

import pytest

from patcher import EnvironmentFailedError
from patcher._util.process import (
    WorkerCrashError,
    WorkerProcess,
    WorkerTimeoutError,
    run_in_subprocess,
)


def call_in_subprocess(function):
    with run_in_subprocess(function, "runs the test") as wait_for_result:
        return wait_for_result()


def test_run_in_subprocess_with_startup_output_returns_large_result(work, monkeypatch):
    (work / "sitecustomize.py").write_text("print('Hello', flush=True)")
    monkeypatch.syspath_prepend(work)
    assert call_in_subprocess(partial(bytes.upper, b"a" * 2**22)) == b"A" * 2**22
    assert call_in_subprocess(os.getpid) != os.getpid()


def test_run_in_subprocess_reraises_exception():
    with pytest.raises(FileNotFoundError, match="missing"):
        call_in_subprocess(partial(os.stat, "missing"))


def test_run_in_subprocess_after_crash_reports_exit_code():
    with pytest.raises(EnvironmentFailedError, match="that runs the test exited with code 9"):
        call_in_subprocess(partial(os._exit, 9))


def test_worker_after_exception_serves_next_call():
    with WorkerProcess(env={"GREETING": "hello"}) as worker:
        process_id = worker.call(os.getpid)
        with pytest.raises(ValueError):
            worker.call(partial(int, "text"))
        assert worker.call(os.getpid) == process_id
        assert worker.call(partial(os.getenv, "GREETING")) == "hello"


def test_worker_after_timeout_is_killed():
    with WorkerProcess() as worker:
        process_id = worker.call(os.getpid)
        with pytest.raises(WorkerTimeoutError):
            worker.call(partial(time.sleep, 60), timeout=0.05)
        with pytest.raises(ProcessLookupError):
            os.kill(process_id, 0)


def test_worker_killed_from_another_thread_raises_crash_error(work):
    with WorkerProcess(log_file=work / "log", new_session=True) as worker:
        worker.call(partial(subprocess.call, ["echo", "logged"]))
        threading.Timer(0.05, worker.kill).start()
        with pytest.raises(WorkerCrashError) as raised:
            worker.call(partial(time.sleep, 60))
    assert raised.value.exit_code == -signal.SIGKILL
    assert (work / "log").read_text() == "logged\n"
