"""`vpatch matrix`."""

import re
import shutil
from pathlib import Path
from typing import Annotated

import typer

from patcher.errors import BadInputError, suggest_close_match
from vpatch import options
from vpatch.output import print_json, shorten_path
from vpatch.progress import TerminalProgress
from vpatch.set_selection import select_sets
from vpatch.terminal import echo
lazy from compat_matrix.cells import Level
lazy from compat_matrix.environment.interpreters import find_named_interpreter
lazy from compat_matrix.matrix import merge_results, run_matrix
lazy from compat_matrix.planning import list_release_specs, plan_cells
lazy from compat_matrix.reports import (
    PAGE_FILE_NAME,
    RESULTS_FILE_NAME,
    prepare_output_directory,
    write_reports,
)
lazy from compat_matrix.runner import RunOptions
lazy from compat_matrix.schema import read_results, serialize_results
lazy from compat_matrix.shards import select_shard
lazy from vpatch.matrix_output import print_results, show_progress

_DEFAULT_OUTPUT_DIRECTORY = Path("build/matrix")
_ALL_LEVELS = "all"
_MIN_TIMEOUT_SECONDS, _MAX_TIMEOUT_SECONDS = 0.1, 86_400

VllmVersions = Annotated[
    list[str] | None,
    typer.Option(
        "--vllm", metavar="VERSIONS", help="A vLLM version, 'latest', a range or a URL. Repeatable."
    ),
]
UpstreamSpecs = Annotated[
    list[str] | None,
    typer.Option(
        "--upstream",
        metavar="SPEC",
        help="NAME with an optional version or range, or 'NAME @ URL'. Repeatable.",
    ),
]
EveryRelease = Annotated[
    bool,
    typer.Option(
        "--every-release", help="Test every matching release, not only the newest of each series."
    ),
]
LevelNames = Annotated[
    list[str] | None,
    typer.Option(
        "--level",
        metavar="NAME",
        help="A level in addition to static: behaviour, kernels, device or all. Repeatable.",
    ),
]
ReportDirectory = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="The directory for the reports. Default: build/matrix."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        min=1,
        metavar="N",
        help="The number of cells to run in parallel. Default: one for each core, at most 8.",
    ),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        "--timeout",
        min=_MIN_TIMEOUT_SECONDS,
        max=_MAX_TIMEOUT_SECONDS,
        metavar="SECONDS",
        help="The timeout for one cell. Default: 300 for static, 1800 for a run of checks.",
    ),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Ignore cached results.")]
DevicePython = Annotated[
    str | None,
    typer.Option(
        "--device-python",
        metavar="EXE",
        help="The interpreter for the device level, with torch_npu and vLLM's requirements.",
    ),
]
CheckPython = Annotated[
    str | None,
    typer.Option(
        "--check-python",
        metavar="PYTHON",
        help="The Python for check environments: a version such as 3.12, or an executable. "
        "Default: one that has wheels for the requirements.",
    ),
]
PlanOnly = Annotated[bool, typer.Option("--plan", help="List the releases, and run nothing.")]
Shard = Annotated[str, typer.Option("--shard", metavar="I/N", help="Run only shard I of N.")]
MergePaths = Annotated[
    list[Path] | None,
    typer.Option(
        "--merge",
        metavar="PATH",
        help="Merge the results of shards: a results.json, or a directory to search. Repeatable.",
    ),
]
BaselineFile = Annotated[
    Path | None,
    typer.Option("--baseline", metavar="FILE", help="An earlier results.json to compare with."),
]
OnlyRegressions = Annotated[
    bool,
    typer.Option("--only-regressions", help="Exit with 1 only for failures new since --baseline."),
]


def run_matrix_command(
    set_names: options.Sets = None,
    vllm_versions: VllmVersions = None,
    upstream_specs: UpstreamSpecs = None,
    every_release: EveryRelease = False,
    level_names: LevelNames = None,
    patches_directory: options.Patches = None,
    output_directory: ReportDirectory = None,
    jobs: Jobs = None,
    timeout: Timeout = None,
    no_cache: NoCache = False,
    device_python: DevicePython = None,
    check_python: CheckPython = None,
    plan_only: PlanOnly = False,
    shard: Shard = "1/1",
    merge_paths: MergePaths = None,
    baseline_file: BaselineFile = None,
    only_regressions: OnlyRegressions = False,
    strict: options.Strict = False,
    as_json: options.Json = False,
) -> None:
    """Test which sets work on which releases.

    Example: vpatch matrix --vllm '>=0.13' --level behaviour
    """
    selection = select_sets(set_names, patches_directory)
    specs = [*map(_format_vllm_spec, vllm_versions or ()), *(upstream_specs or ())]
    levels = _parse_levels(level_names or [])
    shard_number, shard_count = _parse_shard(shard)
    if merge_paths and (specs or level_names or plan_only or every_release or shard_count > 1):
        raise BadInputError(
            "--merge only combines existing results, so it takes no releases, --level, --plan, "
            "--every-release or --shard. Omit those options."
        )
    baseline = read_results(baseline_file) if baseline_file else None
    run_options = RunOptions(
        patches=patches_directory,
        jobs=jobs or RunOptions.jobs,
        timeout=timeout,
        device_python=_find_device_python(device_python) if device_python else None,
        use_cache=not no_cache,
        check_python=str(find_named_interpreter(check_python)) if check_python else None,
        strict=strict,
    )
    output_directory = output_directory or _get_default_output_directory(shard_number, shard_count)

    if merge_paths:
        shard_results = [
            read_results(file)
            for path in merge_paths
            for file in _find_results_files(path, output_directory)
        ]
        results = merge_results(selection, shard_results, run_options, baseline)
    else:
        with TerminalProgress() as progress:
            cells = plan_cells(selection, specs, levels, every_release, progress)
        shard_cells = select_shard(cells, shard_number, shard_count)
        if plan_only:
            _print_plan(list_release_specs(shard_cells, specs), as_json)
            return
        prepare_output_directory(output_directory)
        with show_progress(shard_cells) as on_cell:
            results = run_matrix(
                selection, cells, run_options, (shard_number, shard_count), baseline, on_cell
            )

    write_reports(results, output_directory)
    if as_json:
        print_json(serialize_results(results))
    else:
        print_results(results)
        echo(f"{results.tally}. Report: {shorten_path(str(output_directory / PAGE_FILE_NAME))}")
    has_failed = results.has_regression if only_regressions else bool(results.failed_cells)
    if has_failed:
        raise typer.Exit(1)


def _print_plan(release_specs: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"releases": release_specs})
    else:
        echo("\n".join(release_specs))


def _format_vllm_spec(value: str) -> str:
    """Return the `value` of --vllm in the syntax of --upstream."""
    if value.startswith(("git+", "file:", "https:")):
        return f"vllm @ {value}"
    has_operator = value.lstrip().startswith(("<", ">", "=", "!", "~"))
    return f"vllm{value}" if has_operator else f"vllm=={value}"


def _parse_levels(values: list[str]) -> list[Level]:
    """Parse the `values` of --level. Each can list several levels, with commas or spaces."""
    names = [name for value in values for name in value.lower().replace(",", " ").split()]
    valid_names = [*Level, _ALL_LEVELS]
    for name in names:
        if name not in valid_names:
            hint = suggest_close_match(name, valid_names) or f" Use {', '.join(valid_names)}."
            raise BadInputError(f"--level {name} is not a known level.{hint}")
    return [level for level in Level if level in names or _ALL_LEVELS in names]


def _parse_shard(value: str) -> tuple[int, int]:
    """Return the one-based shard number and the shard count in the `value` of --shard."""
    if match := re.fullmatch(r"(\d{1,6})/(\d{1,6})", value):
        shard_number, shard_count = int(match[1]), int(match[2])
        if 1 <= shard_number <= shard_count:
            return shard_number, shard_count
    raise BadInputError(f"--shard {value} is invalid. Use I/N with 1 <= I <= N, such as 2/4.")


def _find_device_python(name: str) -> Path:
    if executable := shutil.which(name):
        return Path(executable).absolute()
    raise BadInputError(f"--device-python {name} is not an executable. Name a Python interpreter.")


def _get_default_output_directory(shard_number: int, shard_count: int) -> Path:
    if shard_count == 1:
        return _DEFAULT_OUTPUT_DIRECTORY
    return _DEFAULT_OUTPUT_DIRECTORY / f"shard-{shard_number}-of-{shard_count}"


def _find_results_files(path: Path, output_directory: Path) -> list[Path]:
    """Return `path` if it is a file, or else the results files below it.

    The one in `output_directory` is from an earlier merge. It can be stale, so it is omitted.
    """
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob(RESULTS_FILE_NAME))
        if file.parent.resolve() != output_directory.resolve()
    ]
    if not files:
        raise BadInputError(
            f"--merge {path} contains no {RESULTS_FILE_NAME} of a shard. Run the shards first."
        )
    return files
