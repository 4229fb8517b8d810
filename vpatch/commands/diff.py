"""`vpatch diff`."""

import typer

import patcher
from vpatch import options
from vpatch.output import finish_command, print_json
from vpatch.progress import TerminalProgress
from vpatch.set_selection import select_sets
from vpatch.targets import resolve_apply_target
from vpatch.terminal import echo_patch


def run_diff(
    set_names: options.Sets = None,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    tree: options.Tree = None,
    python: options.Python = None,
    patches_directory: options.Patches = None,
    include_bundled: options.Bundled = False,
    accept_review: options.AcceptReview = False,
    strict: options.Strict = False,
    as_json: options.Json = False,
) -> None:
    """Print the changes that apply would make, as a patch.

    The patch goes to stdout, and the report to stderr.

    Example: vpatch diff recompute-forwarding --vllm 0.16.0
    """
    selection = select_sets(
        set_names, patches_directory, include_bundled=include_bundled, allow_fallback=python is None
    )
    target = resolve_apply_target(vllm, upstream, tree, python)
    with TerminalProgress() as progress:
        report, patch = patcher.diff(
            target, selection, accept_review=accept_review, strict=strict, progress=progress
        )
    if as_json:
        print_json({**report.to_json(), "diff": patch.decode(errors="surrogateescape")})
        raise typer.Exit(1 if report.problems else 0)
    echo_patch(patch)
    finish_command(report, as_json=False, closing_line="", err=True)
