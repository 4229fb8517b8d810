"""`vpatch export`."""

from pathlib import Path
from typing import Annotated

import typer

import patcher
from patcher.errors import BadInputError
from patcher.report import Report
from vpatch import options
from vpatch.output import finish_command, shorten_path
from vpatch.progress import TerminalProgress
from vpatch.set_selection import select_sets
from vpatch.targets import get_release_spec, resolve_optional_target

PatchFileDirectory = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="DIR",
        help="The directory for the patch files. Default: build/export-NAME-VERSION.",
    ),
]
Repository = Annotated[
    Path | None,
    typer.Option(
        "--repo", "--tree", metavar="DIR", help="A git clone. Its working tree is not modified."
    ),
]
NewBranch = Annotated[
    str | None,
    typer.Option("--branch", metavar="NAME", help="Create this branch instead of patch files."),
]
Onto = Annotated[
    str | None,
    typer.Option(
        "--onto",
        metavar="REF",
        help="The start point of --branch. Default: the release's tag, or else HEAD.",
    ),
]


def run_export(
    set_names: options.Sets = None,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    repository: Repository = None,
    patches_directory: options.Patches = None,
    output_directory: PatchFileDirectory = None,
    branch: NewBranch = None,
    onto: Onto = None,
    accept_review: options.AcceptReview = False,
    strict: options.Strict = False,
    as_json: options.Json = False,
) -> None:
    """Export sets as patch files for git am, or as a branch.

    Example: vpatch export --vllm 0.16.0

    Example: vpatch export --vllm 0.16.0 --repo ~/vllm --branch patched
    """
    if branch is not None and output_directory is not None:
        raise BadInputError("--out is for patch files, and --branch writes none. Omit one of them.")
    if branch is None and onto is not None:
        raise BadInputError(f"--onto {onto} requires --branch. Add --branch NAME, or omit --onto.")
    selection = select_sets(set_names, patches_directory)
    with TerminalProgress() as progress:
        if branch is None:
            report = patcher.export_patches(
                resolve_optional_target(vllm, upstream, repository),
                selection,
                out=output_directory,
                accept_review=accept_review,
                strict=strict,
                progress=progress,
            )
        else:
            report = patcher.export_branch(
                repository or Path(),
                branch,
                selection,
                upstream=get_release_spec(vllm, upstream),
                onto=onto,
                accept_review=accept_review,
                strict=strict,
                progress=progress,
            )
    finish_command(report, as_json, _format_closing_line(report, branch))


def _format_closing_line(report: Report, branch: str | None) -> str:
    if report.problems:
        return "Nothing was written."
    if branch:
        return f"Exported to the branch {branch} of {shorten_path(report.tree)}"
    return f"Exported to {shorten_path(report.tree)}"
