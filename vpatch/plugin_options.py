"""The arguments and options that `audit`, `refresh` and `adopt` share."""

import re
from pathlib import Path
from typing import Annotated

import typer

import patcher
from patcher.errors import BadInputError
from vpatch.targets import resolve_optional_target

_BARE_VERSION = re.compile(r"v?\d|latest$")

PluginPath = Annotated[
    Path,
    typer.Argument(metavar="DIR", help="The plugin's checkout, one of its packages, or one file."),
]
Selectors = Annotated[
    list[str] | None,
    typer.Argument(metavar="WHAT", help="A file, directory, class or function, or FILE::NAME."),
]
UpstreamCheckout = Annotated[
    Path | None,
    typer.Option("--tree", metavar="DIR", help="Use the last commit of this upstream checkout."),
]
Bases = Annotated[
    list[str] | None,
    typer.Option(
        "--base",
        metavar="VERSION",
        help="A release that the plugin may have copied code from. Repeatable. "
        "Default: the first release of each recent series.",
    ),
]


def resolve_release(vllm: str | None, upstream: str | None, tree: Path | None) -> patcher.Release:
    """Return the release that `--vllm`, `--upstream` or `--tree` names."""
    target = resolve_optional_target(vllm, upstream, tree)
    if target is None:
        raise BadInputError(
            "No release is specified. Pass --vllm VERSION, --upstream NAME==VERSION or --tree DIR."
        )
    return target.snapshot_release() if isinstance(target, patcher.Tree) else target


def resolve_related_release(specifier: str, target: patcher.Release) -> patcher.Release:
    """Return the release for a version of the upstream of `target`, or an `--upstream` value."""
    if _BARE_VERSION.match(specifier):
        specifier = f"{target.upstream}=={specifier}"
    return resolve_release(vllm=None, upstream=specifier, tree=None)


def resolve_bases(specifiers: list[str] | None, target: patcher.Release) -> list[patcher.Release]:
    """Return the releases that the `--base` options name."""
    return [resolve_related_release(specifier, target) for specifier in specifiers or ()]
