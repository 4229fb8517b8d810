"""`vpatch build`."""

from pathlib import Path
from typing import Annotated

import typer

import patcher
from patcher.errors import BadInputError
from vpatch import options
from vpatch.output import finish_command, format_apply_failure, shorten_path
from vpatch.progress import TerminalProgress
from vpatch.targets import get_release_spec

WheelFile = Annotated[
    Path | None,
    typer.Option("--wheel", metavar="FILE", help="A local upstream wheel to patch."),
]
WheelDirectory = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The directory for the wheel. Default: dist."),
]
TargetPython = Annotated[
    str | None,
    typer.Option(
        "--python",
        metavar="EXE",
        help="The interpreter that the wheel is for. Default: all that the release supports.",
    ),
]
Platform = Annotated[
    str | None,
    typer.Option(
        "--platform", metavar="TEXT", help="Select the wheel of another platform, such as aarch64."
    ),
]
FromSource = Annotated[
    bool, typer.Option("--from-source", help="Patch the sdist, and build the wheel with pip.")
]
SourceTree = Annotated[
    Path | None,
    typer.Option("--tree", metavar="DIR", help="The sources for --from-source. Not modified."),
]
NoBuildIsolation = Annotated[
    bool,
    typer.Option("--no-build-isolation", help="Build with the packages installed for --python."),
]


def run_build(
    set_names: options.Sets = None,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    wheel_file: WheelFile = None,
    patches_directory: options.Patches = None,
    include_bundled: options.Bundled = False,
    output_directory: WheelDirectory = None,
    python: TargetPython = None,
    platform: Platform = None,
    from_source: FromSource = False,
    tree: SourceTree = None,
    no_build_isolation: NoBuildIsolation = False,
    accept_review: options.AcceptReview = False,
    strict: options.Strict = False,
    as_json: options.Json = False,
) -> None:
    """Build a patched wheel.

    Bundled sets are included only by name or with --bundled.

    Example: vpatch build recompute-forwarding --vllm 0.16.0

    Example: VLLM_TARGET_DEVICE=empty vpatch build --vllm 0.16.0 --from-source
    """
    source = _resolve_source(get_release_spec(vllm, upstream), wheel_file, tree)
    with TerminalProgress() as progress:
        report = patcher.build_wheel(
            source,
            patcher.select_sets(set_names or (), patches_directory, include_bundled),
            out=output_directory,
            from_source=from_source,
            python=python,
            platform=platform,
            build_isolation=not no_build_isolation,
            accept_review=accept_review,
            strict=strict,
            progress=progress,
        )
    if report.problems:
        closing_line = format_apply_failure(report, accept_review)
    elif report.written:
        closing_line = f"Patched wheel: {shorten_path(report.wheel)}"
    else:
        closing_line = f"Already up to date: {shorten_path(report.wheel)}"
    finish_command(report, as_json, closing_line)


def _resolve_source(
    release_spec: str | None, wheel_file: Path | None, tree: Path | None
) -> str | Path | patcher.Tree:
    if wheel_file and (release_spec or tree):
        raise BadInputError(
            f"--wheel {wheel_file} cannot be combined with --vllm, --upstream or --tree. "
            "Name one release."
        )
    if wheel_file:
        return wheel_file
    if tree:
        return patcher.Tree(tree, release_spec)
    if release_spec is None:
        raise BadInputError(
            "No release is named. Name one release: --vllm 0.16.0, --upstream NAME==VERSION "
            "or --wheel FILE."
        )
    return release_spec
