"""`vpatch backport`."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

import patcher
from patcher.errors import BadInputError
from vpatch import options
from vpatch.output import (
    STATUS_COLUMN_WIDTH,
    format_notes,
    format_problems,
    format_result,
    print_json,
)
from vpatch.progress import TerminalProgress
from vpatch.terminal import echo
lazy from patcher.backports.report import BackportReport, serialize_backports
lazy from patcher.workflows.backport_github import backport_labelled_pull_requests

_SHORT_HASH_LENGTH = 12

Revisions = Annotated[
    list[str] | None,
    typer.Argument(metavar="COMMIT", help="The commits to cherry-pick, or ranges such as A..B."),
]
TargetBranches = Annotated[
    list[str] | None,
    typer.Option("--to", metavar="BRANCH", help="The release branch to pick onto. Repeatable."),
]
Repository = Annotated[
    Path,
    typer.Option(
        "--repo",
        metavar="DIR",
        help="The git repository. Default: the working directory.",
        show_default=False,
    ),
]
NewBranch = Annotated[
    str | None,
    typer.Option(
        "--branch", metavar="NAME", help="The branch to create. Default: backport-COMMIT-to-BRANCH."
    ),
]
SubjectPrefix = Annotated[
    str | None,
    typer.Option(
        "--prefix", metavar="TEXT", help="The prefix of each commit subject. Default: [BRANCH]."
    ),
]
CheckCommand = Annotated[
    str | None,
    typer.Option(
        "--check", metavar="COMMAND", help="A shell command that must succeed on the result."
    ),
]
Push = Annotated[bool, typer.Option("--push", help="Push each completed branch.")]
Remote = Annotated[str, typer.Option("--remote", metavar="NAME", help="The remote for --push.")]
WorktreeDirectory = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The directory for worktrees. Default: inside .git."),
]
Continue = Annotated[
    bool, typer.Option("--continue", help="Verify your resolution, and resume the backport.")
]
GitHub = Annotated[
    bool,
    typer.Option(
        "--github", help="In GitHub Actions, backport the pull request as its labels request."
    ),
]


def run_backport(
    revisions: Revisions = None,
    target_branches: TargetBranches = None,
    repository: Repository = Path(),
    new_branch: NewBranch = None,
    subject_prefix: SubjectPrefix = None,
    check_command: CheckCommand = None,
    push: Push = False,
    remote: Remote = "origin",
    worktree_directory: WorktreeDirectory = None,
    resume: Continue = False,
    github: GitHub = False,
    accept_review: options.AcceptReview = False,
    no_verify: options.NoVerify = False,
    as_json: options.Json = False,
) -> None:
    """Cherry-pick commits onto release branches.

    The result is a new branch for each target. Your checkout is not modified.

    Example: vpatch backport 1a2b3c4 --to releases/v0.13.0 --check 'pytest tests/ut'
    """
    start_options = {
        "COMMIT": bool(revisions),
        "--to": bool(target_branches),
        "--branch": new_branch is not None,
        "--prefix": subject_prefix is not None,
        "--check": check_command is not None,
        "--push": push,
        "--out": worktree_directory is not None,
    }
    if resume:
        _reject_options(
            "--continue", {**start_options, "--github": github, "--accept-review": accept_review}
        )
    elif github:
        _reject_options("--github", start_options)
    if no_verify and not resume:
        raise BadInputError("--no-verify requires --continue. Add --continue, or omit --no-verify.")

    with TerminalProgress() as progress:
        if github:
            reports = backport_labelled_pull_requests(repository, accept_review=accept_review)
        elif resume:
            reports = [
                patcher.continue_backport(repository, verify=not no_verify, progress=progress)
            ]
        else:
            backport_options = patcher.BackportOptions(
                branch=new_branch,
                prefix=subject_prefix,
                check=check_command,
                push=remote if push else None,
                out=worktree_directory,
                accept_review=accept_review,
            )
            reports = patcher.backport(
                repository,
                revisions or (),
                target_branches or (),
                backport_options,
                progress=progress,
            )

    if as_json:
        print_json(serialize_backports(reports))
    elif github:
        # The Actions runner executes workflow commands in its log, so print no text of a commit.
        for report in reports:
            echo(f"{report.status}: {' '.join(report.notes)}")
    else:
        echo("\n\n".join(map(_format_backport, reports)))
    if any(report.problems for report in reports):
        raise typer.Exit(1)


def _reject_options(mode: str, is_given_by_name: dict[str, bool]) -> None:
    """Raise `BadInputError` if one of the options, which `mode` does not accept, is given."""
    if names := ", ".join(name for name, is_given in is_given_by_name.items() if is_given):
        raise BadInputError(f"{mode} cannot be combined with {names}. Omit {names}.")


def _format_backport(report: BackportReport) -> str:
    lines = [report.target]
    for result in report.commits:
        title = f"{result.commit[:_SHORT_HASH_LENGTH]} {result.subject}"
        lines += format_result(title, result.status, result.diagnostics, result.files)
    for commit in report.remaining:
        lines.append(f"  {'pending':<{STATUS_COLUMN_WIDTH}}{commit[:_SHORT_HASH_LENGTH]}")
    lines += format_problems(report.diagnostics)
    lines += format_notes(report.diagnostics)
    if report.worktree:
        lines += [
            f"Fix the files in the worktree {report.worktree}",
            "Then finish the backport:",
            textwrap.indent("\n".join(report.finish_commands), "  "),
            "Or abandon it:",
            textwrap.indent("\n".join(report.abandon_commands), "  "),
        ]
    elif report.branch:
        lines.append(f"{'Pushed' if report.pushed else 'New'} branch: {report.branch}")
    elif not report.problems:
        lines.append("There is nothing to backport.")
    return "\n".join(lines)
