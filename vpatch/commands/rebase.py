"""`vpatch rebase`."""

from pathlib import Path
from typing import Annotated

import typer

import patcher
from patcher.errors import BadInputError
from patcher.report import Report
from patcher.statuses import Status
from vpatch import options
from vpatch.output import (
    finish_command,
    format_notes,
    is_rejected_by_strict,
    print_json,
    shorten_path,
)
from vpatch.progress import TerminalProgress
from vpatch.set_selection import select_sets
from vpatch.targets import get_release_spec, resolve_target
from vpatch.terminal import echo
lazy from patcher.sets.directory import undo_interrupted_write
lazy from patcher.trees.rebase_guard import REBASE_STATE_PATH

ReleaseTree = Annotated[
    Path | None,
    typer.Option("--tree", metavar="DIR", help="The new release as a checkout. Not modified."),
]
RebaseDirectory = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="DIR",
        help="The directory for the rebased tree. Default: build/rebase-NAME-VERSION.",
    ),
]
Continue = Annotated[
    bool, typer.Option("--continue", help="Record your resolution, and resume the rebase.")
]
Abort = Annotated[
    bool, typer.Option("--abort", help="Restore the sets to their state before the rebase.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report on every set, and write nothing.")]


def run_rebase(
    set_names: options.Sets = None,
    vllm: options.Vllm = None,
    upstream: options.Upstream = None,
    tree: ReleaseTree = None,
    patches_directory: options.Patches = None,
    output_directory: RebaseDirectory = None,
    resume: Continue = False,
    abort: Abort = False,
    dry_run: DryRun = False,
    accept_review: options.AcceptReview = False,
    strict: options.Strict = False,
    no_verify: options.NoVerify = False,
    record_url: options.RecordUrl = False,
    as_json: options.Json = False,
) -> None:
    """Port sets to another release.

    The rebase stops at the first set that has a conflict or needs a review.

    Example: vpatch rebase --vllm 0.17.0
    """
    if [resume, abort, dry_run].count(True) > 1:
        raise BadInputError("--continue, --abort and --dry-run are mutually exclusive. Pass one.")
    if no_verify and not resume:
        raise BadInputError("--no-verify requires --continue. Add --continue, or omit --no-verify.")
    if no_verify and strict:
        raise BadInputError("--no-verify and --strict are mutually exclusive. Pass one.")

    def find_stopped_rebase() -> Path:
        if output_directory:
            return output_directory
        # --tree can also be repeated from the command that started the rebase, where it named
        # the release.
        if tree and _has_stopped_rebase(tree):
            return tree
        return patcher.find_rebase(patches_directory, get_release_spec(vllm, upstream))

    with TerminalProgress() as progress:
        if abort:
            _print_abort_report(patcher.abort_rebase(find_stopped_rebase(), progress), as_json)
            return
        if resume:
            report = patcher.continue_rebase(
                find_stopped_rebase(),
                accept_review=accept_review,
                strict=strict,
                verify=not no_verify,
                progress=progress,
            )
        else:
            if not dry_run and undo_interrupted_write(patches_directory):
                progress.notice("An interrupted write to the sets was undone.")
            selection = select_sets(set_names, patches_directory)
            report = patcher.rebase(
                resolve_target(vllm, upstream, tree, record_url=record_url),
                selection,
                out=output_directory,
                accept_review=accept_review,
                strict=strict,
                dry_run=dry_run,
                progress=progress,
            )
    finish_command(report, as_json, _format_closing_line(report), verbose=True)


def _has_stopped_rebase(tree: Path) -> bool:
    return (tree / REBASE_STATE_PATH).exists()


def _print_abort_report(report: Report, as_json: bool) -> None:
    if as_json:
        print_json(report.to_json())
    else:
        closing_line = "The sets are restored to their state before the rebase."
        echo("\n".join([*format_notes(report.diagnostics), closing_line]))


def _format_closing_line(report: Report) -> str:
    if report.tree is None or is_rejected_by_strict(report):
        return "Nothing was written."
    tree_path = shorten_path(report.tree)
    if not report.problems:
        return f"Rebased. Patched tree: {tree_path}"
    if not _has_stopped_rebase(Path(report.tree)):
        return "The sets before the failing one are recorded. Fix that set, then rebase again."
    is_review = report.sets[-1].status is Status.REVIEW
    action = "Review those files" if is_review else "Resolve the conflicts"
    return f"{action} in {tree_path}, then run `vpatch rebase --continue` (or `--abort`)."
