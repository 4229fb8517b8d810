"""`vpatch edit`."""

from pathlib import Path

import patcher
from patcher.report import Report
from vpatch import options
from vpatch.output import finish_command, shorten_path
from vpatch.progress import TerminalProgress
from vpatch.targets import resolve_optional_target


def run_edit(
    set_name: options.ExistingOrNewSet,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    tree: options.Tree = None,
    patches_directory: options.Patches = None,
    output_directory: options.OutputDirectory = None,
    as_json: options.Json = False,
) -> None:
    """Write a tree with a set applied, to edit and then capture.

    Example: vpatch edit my-fix --vllm 0.16.0
    """
    target = resolve_optional_target(vllm, upstream, tree)
    with TerminalProgress() as progress:
        report = patcher.edit(
            set_name, target, patches=patches_directory, out=output_directory, progress=progress
        )
    finish_command(report, as_json, _format_closing_line(report, set_name, tree))


def _format_closing_line(report: Report, set_name: str, in_place_tree: Path | None) -> str:
    has_failed_in_place = in_place_tree and report.problems and not report.written
    if not report.tree or has_failed_in_place:
        return "Nothing was written. Resolve these problems with `vpatch rebase`."
    tree_option = f" --tree {in_place_tree}" if in_place_tree else ""
    return f"Edit {shorten_path(report.tree)}, then run `vpatch capture {set_name}{tree_option}`."
