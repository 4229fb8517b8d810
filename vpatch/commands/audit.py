"""`vpatch audit`."""

from enum import StrEnum
from typing import Annotated

import typer

import patcher
from vpatch import options, plugin_options
from vpatch.output import print_json
from vpatch.progress import TerminalProgress
from vpatch.terminal import echo
lazy from vpatch.audit_output import iter_github_annotations, iter_text_lines


class OutputFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"


Since = Annotated[
    str | None,
    typer.Option(
        "--since",
        metavar="VERSION",
        help="Report only the findings that are new after this release, with upstream's diff.",
    ),
]
Format = Annotated[
    OutputFormat,
    typer.Option("--format", help="The output format. 'github' prints workflow annotations."),
]


def run_audit(
    plugin: plugin_options.PluginPath,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    tree: plugin_options.UpstreamCheckout = None,
    since: Since = None,
    bases: plugin_options.Bases = None,
    output_format: Format = OutputFormat.TEXT,
    as_json: options.Json = False,
) -> None:
    """Report what a release breaks in a plugin, and its copies.

    Example: vpatch audit ~/vllm-ascend --vllm 0.16.0 --since 0.15.0
    """
    target = plugin_options.resolve_release(vllm, upstream, tree)
    with TerminalProgress() as progress:
        report = patcher.audit(
            plugin,
            target,
            since=None if since is None else plugin_options.resolve_related_release(since, target),
            bases=plugin_options.resolve_bases(bases, target),
            progress=progress,
        )
    if as_json or output_format is OutputFormat.JSON:
        print_json(report.to_json())
    elif output_format is OutputFormat.GITHUB:
        echo("\n".join(iter_github_annotations(report)))
    else:
        echo("\n".join(iter_text_lines(report)))
    if report.errors:
        raise typer.Exit(1)
