"""`vpatch status`."""

from typing import Annotated

import typer

import patcher
from patcher.errors import BadInputError
from patcher.report import Report
from vpatch import options
from vpatch.output import finish_command, format_tree_paths, list_distribution_reports
from vpatch.targets import resolve_patched_target

ExpectedSets = Annotated[
    list[str] | None, typer.Argument(metavar="SET", help="Exit with 1 unless these are applied.")
]


def run_status(
    expected_sets: ExpectedSets = None,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    tree: options.PatchedTree = None,
    python: options.Python = None,
    patches_directory: options.Patches = None,
    as_json: options.Json = False,
) -> None:
    """Show the sets that are applied to a tree or an installation.

    Exits with 1 if the files do not match the receipt that apply wrote.

    Example: vpatch status --tree build/vllm-0.16.0
    """
    if patches_directory and python is None:
        raise BadInputError(
            "--patches requires --python. For a tree, name the expected sets as arguments."
        )
    target = resolve_patched_target(vllm, upstream, tree, python)
    selection = None if python is None else patcher.select_sets((), patches_directory)
    report = patcher.status(target, expected_sets or (), selection=selection)
    finish_command(report, as_json, _format_closing_line(report))


def _format_closing_line(report: Report) -> str:
    tree_paths = format_tree_paths(report)
    if not any(item.sets for item in list_distribution_reports(report)):
        return f"{tree_paths} holds no patch set."
    if report.problems:
        return f"{tree_paths} is not in the expected state."
    return f"{tree_paths} matches its receipt."
