"""Measure `audit`, `refresh` and `adopt` on vllm-ascend, with pyright as the baseline."""

import json
import sys
from collections import defaultdict
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from jobs import Job
from timing import (
    VPATCH,
    Command,
    allow_exit_code_1,
    measure_rounds,
    parse_options,
    print_table_header,
    print_table_row,
    run_command,
)

import patcher

_PYRIGHT = str(Path(sys.executable).with_name("pyright"))
_LIBRARY_PRELUDE = """
import patcher
release, selectors = patcher.fetch_release("vllm=={version}"), ["recompute_scheduler.py"]
"""
_JOBS = frozendict(
    audit=Job(
        cli_arguments="audit plugin --vllm {version}",
        library_call="patcher.audit('plugin', release)",
    ),
    refresh=Job(
        cli_arguments="refresh plugin recompute_scheduler.py --vllm {version} --dry-run",
        library_call="patcher.refresh('plugin', release, selectors, dry_run=True)",
    ),
    adopt=Job(
        cli_arguments="adopt plugin recompute_scheduler.py --vllm {version} "
        "--accept-review --patches {out}",
        library_call="patcher.adopt('plugin', release, selectors, "
        "patches='{out}', accept_review=True)",
    ),
)


def measure_release(release: patcher.Release, round_count: int) -> list[str]:
    """Return the table row for `release` and the newest plugin of an earlier series.

    That is the pair which a user audits when a release has just been published.
    """
    version = release.version
    plugin = patcher.fetch_release(f"vllm-ascend>=0a0,<{version.major}.{version.minor}a0")
    patcher.unpack(plugin, "plugin")
    patcher.unpack(release, "vllm")
    packages = [f"plugin/{plugin.get_package_directory(name)}" for name in sorted(plugin.packages)]
    pyright_config = {"include": packages, "extraPaths": ["plugin", "vllm"]}
    Path("pyrightconfig.json").write_text(json.dumps(pyright_config))

    def build_round(index: int) -> dict[tuple[str, str], Command]:
        commands = {("pyright", "cli"): allow_exit_code_1([_PYRIGHT])}
        for name, job in _JOBS.items():
            arguments = job.cli_arguments.format(version=version, out=f"cli-{index}")
            code = (_LIBRARY_PRELUDE + job.library_call).format(
                version=version, out=f"library-{index}"
            )
            commands[name, "cli"] = allow_exit_code_1([VPATCH, *arguments.split()])
            commands[name, "library"] = [sys.executable, "-c", code]
        return commands

    run_command(build_round(0)["refresh", "cli"])  # downloads the earlier releases
    results = defaultdict(list)
    for (name, _), (seconds, peak_megabytes) in measure_rounds(build_round, round_count).items():
        results[name].append(f"{seconds:.1f} s, {peak_megabytes:.0f} MB")
    return [f"{plugin.version}, {version}", *map(" / ".join, results.values())]


def main() -> None:
    versions, round_count = parse_options(__doc__, default_round_count=1)
    print_table_header(["vllm-ascend, vLLM", "pyright", *(f"`{name}`" for name in _JOBS)])
    for version in versions:
        with TemporaryDirectory() as directory, chdir(directory):
            print_table_row(measure_release(patcher.fetch_release(f"vllm=={version}"), round_count))


if __name__ == "__main__":
    main()
