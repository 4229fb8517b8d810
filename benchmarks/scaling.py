"""Measure how time and memory grow with ten times the sets, the files or the lines of a file."""

import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import (
    VPATCH,
    Command,
    Measurement,
    allow_exit_code_1,
    measure_rounds,
    print_table_header,
    print_table_row,
)
from workloads import insert_print_calls, write_sets, write_tracing_patch

import patcher

_BASE_VERSION = "0.13.0"
_TARGET_VERSION = "0.16.0"
_ROUND_COUNT = 3
_SCALES = (1, 10)
_SETS_PER_SCALE = 10
_MERGED_PATH = "vllm/v1/engine/async_llm.py"  # about 1,000 lines


def write_inputs(base: patcher.Release, scale: int) -> None:
    paths = write_sets(base, Path(f"sets-{scale}"), _SETS_PER_SCALE * scale)
    write_tracing_patch(base, paths, Path(f"{scale}.patch"))
    module = base.read(_MERGED_PATH) or b""
    content = b"".join(
        module.replace(b"class AsyncLLM", b"class Copy%d" % index) for index in range(scale)
    )
    Path(f"base-{scale}.py").write_bytes(content)
    # Both sides edit every function, so the number of edits grows with the file.
    ours = insert_print_calls(content, "ours", max_count=None, statement_index=-2)
    Path(f"ours-{scale}.py").write_bytes(ours)
    Path(f"theirs-{scale}.py").write_bytes(insert_print_calls(content, "theirs", max_count=None))


def build_round(index: int) -> dict[tuple[str, int], Command]:
    """Return the commands by label and scale."""
    commands = {}
    for scale in _SCALES:
        imported_sets = f"--patches imported-{scale}-{index}"
        ours = shutil.copy(f"ours-{scale}.py", f"merged-{scale}-{index}.py")
        for label, arguments in (
            ("`diff`: 10 and 100 sets", f"diff --vllm {_BASE_VERSION} --patches sets-{scale}"),
            (
                "`import`: 10 and 100 files",
                f"import {scale}.patch --name x --vllm {_BASE_VERSION} {imported_sets}",
            ),
            (
                "`rebase`: 10 and 100 files",
                f"rebase --vllm {_TARGET_VERSION} --dry-run {imported_sets}",
            ),
            ("`merge`: 1,000 and 10,000 lines", f"merge base-{scale}.py {ours} theirs-{scale}.py"),
        ):
            commands[label, scale] = allow_exit_code_1([VPATCH, *arguments.split()])
    return commands


def format_measurement(measurement: Measurement) -> str:
    return f"{measurement.seconds:.2f} s, {measurement.peak_megabytes:.0f} MB"


def main() -> None:
    patcher.fetch_release(f"vllm=={_TARGET_VERSION}")  # keeps the download out of the measurement
    base = patcher.fetch_release(f"vllm=={_BASE_VERSION}")
    with TemporaryDirectory() as directory, chdir(directory):
        for scale in _SCALES:
            write_inputs(base, scale)
        measurements = measure_rounds(build_round, _ROUND_COUNT)
    print_table_header(["command", "small", "ten times", "time", "memory"])
    for label in dict.fromkeys(label for label, _ in measurements):
        small, large = (measurements[label, scale] for scale in _SCALES)
        time_ratio = f"{large.seconds / small.seconds:.1f}x"
        memory_ratio = f"{large.peak_megabytes / small.peak_megabytes:.1f}x"
        print_table_row(
            [label, format_measurement(small), format_measurement(large), time_ratio, memory_ratio]
        )


if __name__ == "__main__":
    main()
