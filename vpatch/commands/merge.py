"""`vpatch merge`."""

from pathlib import Path
from typing import Annotated

import typer

import patcher
from patcher.diagnostics.serialization import serialize_diagnostics
from patcher.statuses import Status
from vpatch import options
from vpatch.output import format_diagnostics, print_json
from vpatch.terminal import echo

_GIT_MARKER_SIZE = 7
_MAX_MARKER_SIZE = 200

BaseFile = Annotated[Path, typer.Argument(metavar="BASE", help="The common ancestor.")]
OurFile = Annotated[
    Path, typer.Argument(metavar="OURS", help="The target version. The result replaces it.")
]
TheirFile = Annotated[Path, typer.Argument(metavar="THEIRS", help="BASE with the change to merge.")]
RepositoryPath = Annotated[
    str | None,
    typer.Option(
        "--path",
        metavar="P",
        help="The file's real path, whose extension determines whether it is merged as Python.",
    ),
]
MarkerSize = Annotated[
    int,
    typer.Option(
        "--marker-size",
        min=1,
        max=_MAX_MARKER_SIZE,
        metavar="N",
        help="The length of conflict markers.",
    ),
]
AcceptReview = Annotated[
    bool, typer.Option("--accept-review", help="Treat the status 'review' as a clean merge.")
]


def run_merge(
    base: BaseFile,
    ours: OurFile,
    theirs: TheirFile,
    path: RepositoryPath = None,
    marker_size: MarkerSize = _GIT_MARKER_SIZE,
    accept_review: AcceptReview = False,
    as_json: options.Json = False,
) -> None:
    """Merge one file on its syntax tree, as a git merge driver.

    Example: git config merge.vpatch.driver 'vpatch merge %O %A %B --path %P --marker-size %L'
    """
    result = patcher.merge_file(
        base, ours, theirs, path, accept_review=accept_review, marker_size=marker_size
    )
    if as_json:
        diagnostics = serialize_diagnostics((None, item) for item in result.diagnostics)
        print_json({**result.to_json(), "diagnostics": diagnostics})
    elif result.diagnostics:
        heading = f"vpatch: {result.status}: {result.path}"
        echo("\n".join([heading, *format_diagnostics(result.diagnostics, "  ")]), err=True)
    if result.status is Status.CONFLICT or (result.status is Status.REVIEW and not accept_review):
        raise typer.Exit(1)
