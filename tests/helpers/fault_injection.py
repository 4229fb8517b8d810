"""Run a function in a forked process, and inject a fault at its nth I/O operation.

Operations are observed through Python's audit hooks.
"""

import errno
import os
import resource
import signal
import sys
import traceback
import warnings
from enum import StrEnum
from typing import NamedTuple

import patcher

_DOWNLOAD_EVENT = "test.downloaded"
_WRITE_EVENTS = frozenset(
    {"open", "os.chmod", "os.chown", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink"}
)
_BLOCKING_EVENTS = frozenset({"socket.connect", "subprocess.Popen", _DOWNLOAD_EVENT})
_CHILD_TIMEOUT_SECONDS = 300
_FULL_DISK_MAX_FILE_SIZE = 16


class Fault(StrEnum):
    KILL = "kill"
    CTRL_C = "ctrl-c"
    FULL_DISK = "full disk"
    READ_ONLY_FILE = "read-only file"
    READ_ONLY_DISK = "read-only disk"


FAULTS = tuple(Fault)


class RunOutcome(StrEnum):
    """How the function in the forked process ended."""

    DONE = "done"
    ERROR = "error"
    """It raised an `OSError` or a `VpatchError`."""
    CTRL_C = "ctrl-c"
    KILLED = "killed"


class RunResult(NamedTuple):
    outcome: RunOutcome
    operation_count: int | None
    """The number of I/O operations that the function started. None if it was killed."""


class FaultPoint(NamedTuple):
    operation_number: int
    """The one-based position among the function's I/O operations."""
    is_after: bool
    """Whether the fault occurs just after the operation, rather than just before it."""


class AuditedProgress(patcher.Progress):
    """Raises an audit event for each chunk, so that a fault can occur during a download."""

    def downloaded(self, name, done, total):
        sys.audit(_DOWNLOAD_EVENT, name)


def run_with_fault(function, fault=None, point=None):
    """Call `function` in a forked process with `fault` at `point`, and return a `RunResult`."""
    return _wait_for_child(_fork_child(function, fault, point))


def run_concurrently(functions):
    """Call each of `functions` in its own forked process, and return their `RunOutcome`s."""
    children = [_fork_child(function) for function in functions]
    return [_wait_for_child(child).outcome for child in children]


def run_until_killed(function, event, path_fragment):
    """Call `function` in a forked process that is killed at an operation on a matching path.

    The kill occurs at the first audit `event` whose arguments contain `path_fragment`.
    """

    def kill_at_event(current_event, arguments):
        if current_event == event and path_fragment in str(arguments):
            signal.raise_signal(signal.SIGKILL)

    def call_with_hook():
        sys.addaudithook(kill_at_event)
        function()

    assert run_with_fault(call_with_hook).outcome is RunOutcome.KILLED


class _FaultInjector:
    """An audit hook that counts I/O operations, and activates a fault at one of them."""

    def __init__(self, fault, point):
        self.operation_count = 0
        self._fault = fault
        self._point = point
        self._is_active = False
        self._faulty_path = None
        """The path of the operation at `point`."""

    def __call__(self, event, arguments):
        if event not in _WRITE_EVENTS and event not in _BLOCKING_EVENTS:
            return
        if event == "open":
            _path, _mode, flags = arguments
            if not flags & (os.O_WRONLY | os.O_RDWR):
                return
        self.operation_count += 1
        if self._point and self.operation_count == self._point.operation_number:
            self._faulty_path = _get_written_path(event, arguments)
            if self._point.is_after:
                sys.setprofile(self._activate_on_return)
            else:
                self._activate_fault()
        if self._is_active and event in _WRITE_EVENTS:
            path = _get_written_path(event, arguments)
            if error_number := self._get_error_number(event, path):
                raise OSError(error_number, os.strerror(error_number), path)

    def _activate_on_return(self, frame, event, _):
        """Activate the fault when the audited C function returns. This is a profile function."""
        if event in ("c_return", "c_exception") and frame.f_globals is not globals():
            sys.setprofile(None)
            self._activate_fault()

    def _activate_fault(self):
        match self._fault:
            case Fault.KILL:
                signal.raise_signal(signal.SIGKILL)
            case Fault.CTRL_C:
                signal.raise_signal(signal.SIGINT)
            case Fault.FULL_DISK:  # a write to an open file then stops partway
                limit = _FULL_DISK_MAX_FILE_SIZE
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        self._is_active = True

    def _get_error_number(self, event, path):
        """Return the errno with which the active fault fails an operation, or None."""
        match self._fault:
            case Fault.FULL_DISK if event in ("os.mkdir", "os.symlink"):
                return None if os.path.lexists(path) else errno.ENOSPC
            case Fault.READ_ONLY_FILE if path == self._faulty_path:
                return errno.EACCES
            case Fault.READ_ONLY_DISK:
                return errno.EROFS
        return None


class _ChildProcess(NamedTuple):
    pid: int
    result_descriptor: int
    """The read end of the pipe to which the child writes its result."""


def _get_written_path(event, arguments):
    has_destination = event in ("os.rename", "os.symlink")
    return str(arguments[1] if has_destination else arguments[0])


def _fork_child(function, fault=None, point=None):
    read_descriptor, write_descriptor = os.pipe()
    # Python warns of forking with threads. Those belong to test servers, which the child ignores.
    with warnings.catch_warnings(action="ignore"):
        pid = os.fork()
    if pid == 0:
        try:
            injector = _FaultInjector(fault, point)
            outcome = _call_in_child(function, injector)
            os.write(write_descriptor, f"{outcome}\n{injector.operation_count}".encode())
        finally:
            os._exit(0)
    os.close(write_descriptor)
    return _ChildProcess(pid, read_descriptor)


def _call_in_child(function, injector):
    """Return the `RunOutcome` of `function`, or the traceback of an unexpected exception."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.alarm(_CHILD_TIMEOUT_SECONDS)
    sys.dont_write_bytecode = True
    sys.addaudithook(injector)
    try:
        function()
    except KeyboardInterrupt:
        return RunOutcome.CTRL_C
    except OSError, patcher.VpatchError:
        return RunOutcome.ERROR
    except BaseException:
        return traceback.format_exc()
    return RunOutcome.DONE


def _wait_for_child(child):
    with os.fdopen(child.result_descriptor) as pipe:
        outcome, _, operation_count = pipe.read().rpartition("\n")
    _, wait_status = os.waitpid(child.pid, 0)
    exit_code = os.waitstatus_to_exitcode(wait_status)
    if exit_code == -signal.SIGKILL:
        return RunResult(RunOutcome.KILLED, operation_count=None)
    assert exit_code == 0 and outcome in RunOutcome, outcome or exit_code
    return RunResult(RunOutcome(outcome), int(operation_count))
