"""Compare `vpatch apply` into a new directory with a minimal script. The release is cached."""

import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import (
    VPATCH,
    build_shell_command,
    measure_rounds,
    parse_options,
    print_table_header,
    print_table_row,
    run_command,
)
from workloads import SET_COUNTS, list_patched_files, write_sets

import patcher

# The minimum for a custom patch script: unpack, then one libcst pass over each patched file.
_BASELINE_SCRIPT = """
import pathlib, subprocess, sys, libcst
archive, output_directory, *paths = sys.argv[1:]
pathlib.Path(output_directory).mkdir()
subprocess.run(["tar", "xzf", archive, "-C", output_directory], check=True)
for file in (pathlib.Path(output_directory, path) for path in paths):
    file.write_bytes(libcst.parse_module(file.read_bytes()).visit(libcst.CSTTransformer()).bytes)
"""


def measure_workload(release: patcher.Release, set_count: int, round_count: int) -> str:
    """Return the table cell for `set_count` sets. The parent directory has `release.tar.gz`."""
    write_sets(release, Path("patches"), set_count)
    paths = list_patched_files(release, patcher.select_sets())
    commands = {
        "cleanup": build_shell_command("rm -rf vpatch-tree baseline-tree"),
        "vpatch": [VPATCH, "apply", "--vllm", str(release.version), "--out", "vpatch-tree"],
        "baseline": [
            sys.executable,
            "-c",
            _BASELINE_SCRIPT,
            "../release.tar.gz",
            "baseline-tree",
            *paths,
        ],
    }
    measurements = measure_rounds(lambda _: commands, round_count)
    seconds, baseline_seconds = measurements["vpatch"].seconds, measurements["baseline"].seconds
    return f"{seconds:.2f} / {baseline_seconds:.2f} = {seconds / baseline_seconds:.2f}"


def main() -> None:
    versions, round_count = parse_options(__doc__, default_round_count=11)
    print_table_header(["seconds: `apply` / `tar xzf` and libcst", *SET_COUNTS])
    for version in versions:
        release = patcher.fetch_release(f"vllm=={version}")
        cells = []
        with TemporaryDirectory() as directory, chdir(directory):
            patcher.unpack(release, "pristine")
            run_command(["tar", "czf", "release.tar.gz", "-C", "pristine", "."])
            for set_count in SET_COUNTS.values():
                with TemporaryDirectory(dir=".") as workload_directory, chdir(workload_directory):
                    cells.append(measure_workload(release, set_count, round_count))
        print_table_row([f"vLLM {release.version}", *cells])


if __name__ == "__main__":
    main()
