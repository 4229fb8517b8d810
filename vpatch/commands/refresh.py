"""`vpatch refresh`."""

from typing import Annotated

import typer

import patcher
from patcher.report import Report
from patcher.statuses import Status
from vpatch import options, plugin_options
from vpatch.output import finish_command
from vpatch.progress import TerminalProgress

DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Report on every copy without writing any file.")
]


def run_refresh(
    plugin: plugin_options.PluginPath,
    selectors: plugin_options.Selectors = None,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    tree: plugin_options.UpstreamCheckout = None,
    bases: plugin_options.Bases = None,
    accept_review: options.AcceptReview = False,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Merge upstream's changes into a plugin's copies, in place.

    Example: vpatch refresh ~/vllm-ascend core/recompute_scheduler.py --vllm 0.16.0
    """
    target = plugin_options.resolve_release(vllm, upstream, tree)
    with TerminalProgress() as progress:
        report = patcher.refresh(
            plugin,
            target,
            selectors or (),
            bases=plugin_options.resolve_bases(bases, target),
            accept_review=accept_review,
            dry_run=dry_run,
            progress=progress,
        )
    finish_command(report, as_json, _format_summary(report), verbose=True)


def _format_summary(report: Report) -> str:
    if not report.sets:
        return "No copies were found, so nothing was written."
    if not report.written:
        return "Nothing was written."
    if any(result.status is Status.CONFLICT for result in report.sets):
        return "The files were written. Resolve the conflict markers, then run `vpatch audit`."
    if report.problems:
        return "The files were written. Review the listed functions before you commit them."
    return "Refreshed."
