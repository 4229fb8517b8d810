"""Measure the wall time and peak memory of commands, and print Markdown tables."""

import os
import statistics
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

type Command = list[str]

VPATCH = str(Path(sys.executable).with_name("vpatch"))
_DEFAULT_VERSIONS = ("0.13.0", "0.16.0", "latest")
_LOG_TAIL_LENGTH = 2000


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float


class BenchmarkOptions(NamedTuple):
    vllm_versions: list[str]
    round_count: int


def parse_options(description: str | None, default_round_count: int) -> BenchmarkOptions:
    parser = ArgumentParser(description=description)
    parser.add_argument("versions", nargs="*", default=list(_DEFAULT_VERSIONS))
    parser.add_argument("--rounds", type=int, default=default_round_count)
    arguments = parser.parse_args()
    return BenchmarkOptions(arguments.versions, arguments.rounds)


def build_shell_command(script: str, *arguments: str) -> Command:
    """Return the command that runs `script` with `arguments` as `$1`, `$2` and so on."""
    return ["sh", "-c", script, "sh", *arguments]


def allow_exit_code_1(command: Command) -> Command:
    """Wrap `command` so that exit code 1, which reports a conflict or a finding, is a success."""
    return build_shell_command('"$@" || [ $? = 1 ]', *command)


def run_command(command: Command) -> Measurement:
    """Run and measure `command`. Exit with the end of its output if it fails."""
    os.sync()  # otherwise, writeback of the previous command's files occupies a core
    start_time = time.perf_counter()
    with TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, wait_status, usage = os.wait4(process.pid, 0)
        if wait_status:
            log.seek(0)
            sys.exit(f"Command failed: {' '.join(command)}\n{log.read()[-_LOG_TAIL_LENGTH:]}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Measurement(time.perf_counter() - start_time, usage.ru_maxrss * bytes_per_unit / 1e6)


def measure_rounds[Key](
    build_round: Callable[[int], Mapping[Key, Command]], round_count: int
) -> dict[Key, Measurement]:
    """Return the median time and the peak memory of each command that `build_round` returns.

    `build_round` takes the index of the round. The commands are interleaved, so that a change in
    the machine's load affects all of them.
    """
    rounds = [
        {key: run_command(command) for key, command in build_round(index).items()}
        for index in range(round_count)
    ]
    return {
        key: Measurement(
            statistics.median(measurements[key].seconds for measurements in rounds),
            max(measurements[key].peak_megabytes for measurements in rounds),
        )
        for key in rounds[0]
    }


def print_table_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_table_header(titles: Sequence[str]) -> None:
    """Start a table. A blank line separates it from the previous one."""
    print()
    print_table_row(titles)
    print_table_row("---" for _ in titles)


def print_measurements(measurements: Mapping[str, Measurement]) -> None:
    print_table_header(["command", "median", "peak memory"])
    for label, (seconds, peak_megabytes) in measurements.items():
        print_table_row([label, f"{seconds:.2f} s", f"{peak_megabytes:.0f} MB"])
