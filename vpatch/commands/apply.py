"""`vpatch apply`."""

import patcher
from patcher.report import Report
from vpatch import options
from vpatch.output import finish_command, format_apply_failure, format_tree_paths
from vpatch.progress import TerminalProgress
from vpatch.set_selection import select_sets
from vpatch.targets import resolve_apply_target


def run_apply(
    set_names: options.Sets = None,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    tree: options.Tree = None,
    python: options.Python = None,
    patches_directory: options.Patches = None,
    include_bundled: options.Bundled = False,
    output_directory: options.OutputDirectory = None,
    accept_review: options.AcceptReview = False,
    strict: options.Strict = False,
    as_json: options.Json = False,
) -> None:
    """Apply patch sets to a release, a tree or an installation.

    Nothing is written unless every set applies and passes verification.

    Example: vpatch apply --vllm 0.16.0

    Example: vpatch apply --python python3 --patches /patches
    """
    is_installation = python is not None
    selection = select_sets(
        set_names,
        patches_directory,
        include_bundled=include_bundled,
        allow_fallback=not is_installation,
    )
    target = resolve_apply_target(vllm, upstream, tree, python)
    with TerminalProgress() as progress:
        report = patcher.apply(
            target,
            selection,
            out=output_directory,
            accept_review=accept_review,
            strict=strict,
            progress=progress,
        )
    finish_command(report, as_json, _format_closing_line(report, accept_review, is_installation))


def _format_closing_line(report: Report, accept_review: bool, is_installation: bool) -> str:
    if report.problems:
        return format_apply_failure(report, accept_review)
    if not report.written:
        return f"Already up to date: {format_tree_paths(report)}"
    return f"Patched {'installation' if is_installation else 'tree'}: {format_tree_paths(report)}"
