"""Run a long external command, such as a build or a test suite, with its output in a log file."""

import subprocess
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

from patcher._util.environment import get_subprocess_env
from patcher.errors import redact_credentials

_LOG_TAIL_LINE_COUNT = 30


def run_logged_command(
    command: Sequence[str], log_file: Path, env: Mapping[str, str], cwd: Path | None = None
) -> str | None:
    """Run `command` with `env` added to the environment.

    Return None on success, or else a message with the tail of `log_file` and the exit code.
    """
    with log_file.open("wb") as output:
        result = subprocess.run(
            command,
            cwd=cwd,
            env={**get_subprocess_env(), **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    if result.returncode == 0:
        return None
    with log_file.open(errors="replace") as lines:
        tail = redact_credentials("".join(deque(lines, _LOG_TAIL_LINE_COUNT)))
    return f"{tail}The command exited with code {result.returncode}. The full log is {log_file}."
