"""`vpatch revert`."""

from pathlib import Path
from typing import Annotated

import typer

import patcher
from patcher.errors import BadInputError
from patcher.report import Report
from patcher.statuses import Status
from vpatch import options
from vpatch.output import format_notes, format_tree_paths, list_distribution_reports, print_json
from vpatch.targets import resolve_patched_target
from vpatch.terminal import echo
lazy from patcher.sets.directory import undo_interrupted_write

InterruptedPatches = Annotated[
    Path | None,
    typer.Option(
        "--patches", metavar="DIR", help="Instead, undo an interrupted write to this set directory."
    ),
]


def run_revert(
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    tree: options.PatchedTree = None,
    python: options.Python = None,
    patches_directory: InterruptedPatches = None,
    as_json: options.Json = False,
) -> None:
    """Remove all applied sets from a tree or an installation.

    Nothing is reverted if that would discard an edit that was made after apply.

    Example: vpatch revert --tree build/vllm-0.16.0
    """
    if patches_directory is not None:
        if vllm or upstream or tree or python:
            raise BadInputError(
                "--patches undoes a write to the sets, so it cannot be combined with --vllm, "
                "--upstream, --tree or --python. Run a separate command for each."
            )
        _revert_set_directory(patches_directory, as_json)
        return
    report = patcher.revert(resolve_patched_target(vllm, upstream, tree, python))
    if as_json:
        print_json(report.to_json())
    else:
        echo(_format_revert_report(report))


def _format_revert_report(report: Report) -> str:
    tree_paths = format_tree_paths(report)
    if not report.written:
        return f"{tree_paths} holds no patch set, so there is nothing to revert."
    lines: list[str] = []
    set_names: list[str] = []
    for distribution_report in list_distribution_reports(report):
        lines += format_notes(distribution_report.diagnostics)
        set_names += [
            result.name
            for result in distribution_report.sets
            if result.status in (Status.APPLIED, Status.REVIEW)
        ]
    reverted = ", ".join(dict.fromkeys(set_names)) or "the receipt"
    return "\n".join([*lines, f"Reverted {reverted} in {tree_paths}."])


def _revert_set_directory(patches_directory: Path, as_json: bool) -> None:
    is_undone = undo_interrupted_write(patches_directory)
    if as_json:
        tree = str(patches_directory.absolute())
        print_json(Report(upstream="", version="", tree=tree, written=is_undone).to_json())
    elif is_undone:
        echo(f"The interrupted write to {patches_directory} is undone.")
    else:
        echo(f"No write to {patches_directory} was interrupted, so there is nothing to undo.")
