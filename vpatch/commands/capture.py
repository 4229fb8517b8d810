"""`vpatch capture`."""

from pathlib import Path
from typing import Annotated

import typer

import patcher
from patcher.report import Report
from vpatch import options
from vpatch.output import finish_command
from vpatch.progress import TerminalProgress
from vpatch.targets import get_release_spec

EditedTree = Annotated[
    Path | None,
    typer.Option(
        "--tree", "--out", metavar="DIR", help="The edited tree. Default: the one that edit opened."
    ),
]
Summary = Annotated[str | None, typer.Option("--summary", help="A one-line summary for a new set.")]
Force = Annotated[
    bool,
    typer.Option("--force", help="Capture even if the set has changed since the tree was written."),
]


def run_capture(
    set_name: options.ExistingOrNewSet,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    tree: EditedTree = None,
    patches_directory: options.Patches = None,
    summary: Summary = None,
    no_verify: options.NoVerify = False,
    force: Force = False,
    as_json: options.Json = False,
) -> None:
    """Record the edits in a tree as the diff of a set.

    Example: vpatch capture my-fix
    """
    release_spec = get_release_spec(vllm, upstream)
    if tree:
        edited_tree = patcher.Tree(tree, release_spec)
    else:
        edited_tree = patcher.find_edited(set_name, patches_directory, release_spec)
    with TerminalProgress() as progress:
        report = patcher.capture(
            set_name,
            edited_tree,
            patches=patches_directory,
            summary=summary,
            verify=not no_verify,
            force=force,
            progress=progress,
        )
    finish_command(report, as_json, _format_closing_line(report, set_name))


def _format_closing_line(report: Report, set_name: str) -> str:
    if report.problems:
        return "Nothing was recorded. Fix these problems in the tree, then capture again."
    return f"Captured in {set_name}." if report.written else ""
