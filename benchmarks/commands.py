"""Measure each command that takes sets, and its library call. The release is cached."""

import shlex
import sys
from collections import defaultdict
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from jobs import CHERRY_PICK_SCRIPT, JOBS, LIBRARY_PRELUDE
from timing import (
    VPATCH,
    Command,
    build_shell_command,
    measure_rounds,
    parse_options,
    print_table_header,
    print_table_row,
)
from workloads import (
    SET_COUNTS,
    create_release_branch,
    initialize_repository,
    insert_print_calls,
    list_patched_files,
    write_sets,
)

import patcher

_SETUP_LABEL = "setup"
"""The label of the commands that run in each round but are not reported."""


def prepare_workload(release: patcher.Release, set_count: int) -> dict[str, str]:
    """Write the inputs of the jobs, and return the values of their placeholders."""
    Path("patches").mkdir()
    write_sets(release, Path("patches"), set_count)
    use_bundled_sets = set_count == 0
    sets = patcher.select_sets(bundled=use_bundled_sets)
    paths = list_patched_files(release, sets)

    base = release.read(paths[0]) or b""
    Path("base.py").write_bytes(base)
    Path("ours.py").write_bytes(insert_print_calls(base, "ours", statement_index=-2))
    Path("theirs.py").write_bytes(insert_print_calls(base, "theirs"))

    repository = Path("../clone")
    patcher.export_branch(repository, f"sets-{set_count}", sets, onto="pristine")
    create_release_branch(repository, f"release-{set_count}", paths)
    patcher.build_wheel(f"vllm=={release.version}", sets)  # downloads the wheel
    series = f"{release.version.major}.{release.version.minor}"
    return {
        "version": str(release.version),
        "earlier_version": str(patcher.fetch_release(f"vllm<{series}").version),
        "first_set": sets.sets[0].name,
        "bundled_option": "--bundled" if use_bundled_sets else "",
        "branch": f"release-{set_count}",
        "commits": f"pristine..sets-{set_count}",
    }


def measure_workload(release: patcher.Release, set_count: int, round_count: int) -> dict[str, str]:
    """Return the table cell of each job for `set_count` sets."""
    values = prepare_workload(release, set_count)

    def build_round(index: int) -> dict[tuple[str, str], Command]:
        cli_output, library_output = f"cli{index}", f"library{index}"
        commands = {}
        for label, job in JOBS.items():
            arguments = job.cli_arguments.format(out=cli_output, **values)
            code = (LIBRARY_PRELUDE + job.library_call).format(out=library_output, **values)
            for interface, output, command in (
                ("cli", cli_output, build_shell_command(f"{shlex.quote(VPATCH)} {arguments}")),
                ("library", library_output, [sys.executable, "-c", code]),
            ):
                setup_command = build_shell_command(job.setup_script.format(out=output))
                commands[_SETUP_LABEL, f"{label} {interface}"] = setup_command
                commands[label, interface] = command
        cherry_pick = build_shell_command(CHERRY_PICK_SCRIPT.format(**values))
        commands["`git cherry-pick` of those commits", "cli"] = cherry_pick
        return commands

    times = defaultdict(list)
    for (label, _), measurement in measure_rounds(build_round, round_count).items():
        if label != _SETUP_LABEL:
            times[label].append(f"{measurement.seconds:.2f}")
    return {label: " / ".join(label_times) for label, label_times in times.items()}


def main() -> None:
    versions, round_count = parse_options(__doc__, default_round_count=3)
    for version in versions:
        release = patcher.fetch_release(f"vllm=={version}")
        columns = []
        with TemporaryDirectory() as directory, chdir(directory):
            patcher.unpack(release, "clone")
            initialize_repository(Path("clone"))
            for set_count in SET_COUNTS.values():
                with TemporaryDirectory(dir=".") as workload_directory, chdir(workload_directory):
                    columns.append(measure_workload(release, set_count, round_count))
        print_table_header([f"vLLM {release.version}: seconds, command / library", *SET_COUNTS])
        for label in columns[0]:
            print_table_row([label, *(column[label] for column in columns)])


if __name__ == "__main__":
    main()
