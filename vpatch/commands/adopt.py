"""`vpatch adopt`."""

from pathlib import Path
from typing import Annotated

import typer

import patcher
from patcher.report import Report
from patcher.statuses import Status
from vpatch import options, plugin_options
from vpatch.output import finish_command
from vpatch.progress import TerminalProgress

SetName = Annotated[
    str | None,
    typer.Option(
        "--name",
        metavar="SET",
        help="The name of the new set. Default: derived from the first WHAT.",
    ),
]


def run_adopt(
    plugin: plugin_options.PluginPath,
    selectors: plugin_options.Selectors = None,
    name: SetName = None,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    tree: plugin_options.UpstreamCheckout = None,
    bases: plugin_options.Bases = None,
    patches: options.Patches = None,
    accept_review: options.AcceptReview = False,
    as_json: options.Json = False,
) -> None:
    """Convert a plugin's copies or monkey patches to a set.

    Example: vpatch adopt ~/vllm-ascend RecomputeScheduler --vllm 0.16.0 --name recompute
    """
    target = plugin_options.resolve_release(vllm, upstream, tree)
    with TerminalProgress() as progress:
        report = patcher.adopt(
            plugin,
            target,
            selectors or (),
            name=name,
            patches=patches,
            bases=plugin_options.resolve_bases(bases, target),
            accept_review=accept_review,
            progress=progress,
        )
    finish_command(
        report, as_json, _format_summary(report, patches or Path("patches")), verbose=True
    )


def _format_summary(report: Report, sets_directory: Path) -> str:
    (result,) = report.sets
    if report.written:
        set_directory = sets_directory / result.name
        return f"Adopted as {set_directory}. Inspect it with `vpatch diff {result.name}`."
    if result.status is Status.REVIEW:
        return "Nothing was written. Add --accept-review, then inspect the set with `vpatch diff`."
    if result.status is Status.CONFLICT:
        return (
            "Nothing was written. Select fewer functions, or first run `vpatch refresh` and "
            "resolve the conflict in the plugin."
        )
    return "Nothing was written."
