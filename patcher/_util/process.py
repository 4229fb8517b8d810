"""Call functions in a Python subprocess.

multiprocessing is unsuitable: it either forks the caller's threads or reruns the caller's script.
"""

import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any, NoReturn, Self

from patcher.errors import EnvironmentFailedError

_LENGTH_PREFIX_SIZE = 8
_EXIT_TIMEOUT_SECONDS = 1
"""How long a worker that has closed its connection may take to exit before it is killed."""


class WorkerTimeoutError(Exception):
    """The worker returned no result within the timeout."""


class WorkerCrashError(Exception):
    """The worker exited without returning a result."""

    def __init__(self, exit_code: int) -> None:
        super().__init__(exit_code)
        self.exit_code = exit_code


class WorkerProcess:
    """A subprocess that calls picklable functions, one at a time, with garbage collection off.

    Its stdout and stderr go to `log_file`, or are discarded. `env` is added to `os.environ`. With
    `new_session`, it leads a process group, so that `kill` also kills its children.
    """

    def __init__(
        self,
        *,
        log_file: Path | None = None,
        env: Mapping[str, str] = frozendict(),
        new_session: bool = False,
    ) -> None:
        self._has_process_group = new_session
        # A socket rather than the worker's stdout, to which a .pth file may print.
        self._connection, worker_connection = socket.socketpair()
        self._reader = self._connection.makefile("rb")
        with worker_connection, (log_file or Path(os.devnull)).open("wb") as output:
            descriptor = worker_connection.fileno()
            self._process = subprocess.Popen(
                # Without -P, a `patcher` directory in the user's project would be imported.
                [sys.executable, "-P", "-X", "faulthandler", "-m", __name__, str(descriptor)],
                env={**os.environ, **env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[descriptor],
                start_new_session=new_session,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call[Result](self, function: Callable[[], Result], timeout: float | None = None) -> Result:
        """Call `function` in the worker and return its result. See `receive_result`."""
        self.submit(function)
        result: Result = self.receive_result(timeout)
        return result

    def submit(self, function: Callable[[], object]) -> None:
        """Start `function` in the worker without waiting for its result."""
        self._connection.settimeout(None)
        with suppress(ConnectionError):  # `receive_result` reports that the worker has exited
            _send_message(self._connection, pickle.dumps(function))

    def receive_result(self, timeout: float | None = None) -> Any:
        """Return the result of the submitted function, or raise the exception that it raised.

        Close the worker and raise `WorkerTimeoutError` after `timeout` seconds, or
        `WorkerCrashError` if it has exited.
        """
        self._connection.settimeout(timeout)
        try:
            message = _receive_message(self._reader)
        except TimeoutError:
            self.close()
            raise WorkerTimeoutError from None
        if message is None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_TIMEOUT_SECONDS)
            self.close()
            raise WorkerCrashError(self._process.returncode)
        result, error = pickle.loads(message)
        if error is not None:
            raise error
        return result

    def kill(self) -> None:
        """Send SIGKILL to the worker, unless it is closed. Any thread may call this."""
        if self._reader.closed:
            return
        if self._has_process_group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        else:
            self._process.kill()

    def close(self) -> None:
        """Kill the worker and wait for it to exit."""
        self.kill()
        self._process.wait()
        self._reader.close()
        self._connection.close()


@contextmanager
def run_in_subprocess[Result](
    function: Callable[[], Result], description: str
) -> Iterator[Callable[[], Result]]:
    """Start the picklable `function` in a worker, and yield a function that waits for its result.

    `description` completes "The subprocess that ..." in the error for a crash.
    """
    python_path = os.pathsep.join(filter(None, sys.path))
    with WorkerProcess(env={"PYTHONPATH": python_path}) as worker:
        worker.submit(function)

        def wait_for_result() -> Result:
            try:
                result: Result = worker.receive_result()
            except WorkerCrashError as error:
                raise EnvironmentFailedError(
                    f"The subprocess that {description} exited with code {error.exit_code}. "
                    "Run the command again."
                ) from None
            finally:
                worker.kill()  # release its memory
            return result

        yield wait_for_result


def _send_message(connection: socket.socket, message: bytes) -> None:
    connection.sendall(len(message).to_bytes(_LENGTH_PREFIX_SIZE))
    connection.sendall(message)


def _receive_message(reader: BufferedReader) -> bytes | None:
    """Return the next message, or None if the connection closes before it is complete."""
    with suppress(ConnectionError):
        prefix = reader.read(_LENGTH_PREFIX_SIZE) or b""
        if len(prefix) == _LENGTH_PREFIX_SIZE:
            length = int.from_bytes(prefix)
            message = reader.read(length)
            return message if len(message) == length else None
    return None


def _serve_requests(connection: socket.socket) -> NoReturn:
    """Run the worker's main loop. Each reply is a pair of a result and an exception."""
    gc.disable()
    connection.set_inheritable(False)
    reader = connection.makefile("rb")
    while (request := _receive_message(reader)) is not None:
        reply: tuple[object, Exception | None]
        try:
            reply = pickle.loads(request)(), None
        except Exception as error:
            reply = None, error
        with suppress(ConnectionError):  # the parent has exited, which also ends the loop
            _send_message(connection, pickle.dumps(reply))
    os._exit(0)  # a normal exit would spend time on freeing each object


if __name__ == "__main__":
    _serve_requests(socket.socket(fileno=int(sys.argv[1])))
