"""`vpatch backport --github`: for each `backport BRANCH` label, open a pull request or comment."""

import shlex
import textwrap
from pathlib import Path

from patcher._util.markdown import format_code_block
from patcher.backports.github import GitHubClient, PullRequest, list_event_pulls
from patcher.backports.report import BackportReport
from patcher.backports.source_commit import (
    abbreviate_commit_id,
    add_subject_prefix,
    get_default_subject_prefix,
)
from patcher.diagnostics.codes import backport as codes
from patcher.errors import BadInputError, VpatchError
from patcher.git.discovery import find_repository
from patcher.git.revisions import require_commit, resolve_commit
from patcher.git.runner import Repository
from patcher.statuses import Status
from patcher.workflows.backport import BackportOptions, backport, get_default_branch_name


def backport_labelled_pull_requests(
    repository: Path, *, accept_review: bool = False
) -> list[BackportReport]:
    """Backport the pull requests of the workflow's event, and return a report for each label.

    A report's `github_url` is that of the backport's pull request, or of the comment that explains
    why there is none.
    """
    clone, client = find_repository(repository), GitHubClient()
    return [
        report
        for pull in list_event_pulls(clone, client)
        if pull.targets
        for report in _backport_pull(clone, client, pull, accept_review)
    ]


def _backport_pull(
    clone: Repository, client: GitHubClient, pull: PullRequest, accept_review: bool
) -> list[BackportReport]:
    commit_ids = _list_merged_commits(clone, client, pull)
    reports = []
    for target in pull.targets:
        try:
            report = _open_backport_pull(clone, client, pull, commit_ids, target, accept_review)
        except VpatchError as error:
            problem = codes.LABEL_FAILED.create(target=target, error=str(error))
            report = BackportReport(target, Status.CONFLICT, diagnostics=[problem])
        if not report.github_url:
            comment = _format_comment(report, commit_ids)
            report.github_url = client.create_comment(pull.number, comment)
        reports.append(report)
    return reports


def _list_merged_commits(clone: Repository, client: GitHubClient, pull: PullRequest) -> list[str]:
    """Return the commits that merging `pull` added to its base branch, oldest first.

    A merge or a squash adds one commit. Only GitHub knows how many a rebase has added.
    """
    commit_ids = [require_commit(clone, pull.merge_commit)]
    while (
        len(commit_ids) < pull.commit_count
        and not resolve_commit(clone, f"{commit_ids[0]}^2")  # not a merge commit
        and (parent := resolve_commit(clone, f"{commit_ids[0]}^"))
        and client.is_commit_from_pull(parent, pull.number)
    ):
        commit_ids.insert(0, parent)
    return commit_ids


def _open_backport_pull(
    clone: Repository,
    client: GitHubClient,
    pull: PullRequest,
    commit_ids: list[str],
    target: str,
    accept_review: bool,
) -> BackportReport:
    """Backport `commit_ids` to `target`. If that pushes a branch, open a pull request for it."""
    ref_format = "--format=%(refname:lstrip=3)"
    remote_branches = clone.run_text("for-each-ref", ref_format, "refs/remotes/origin").split()
    if target not in remote_branches:
        raise BadInputError(f"There is no branch {target!r}. Correct the label.")
    branch = get_default_branch_name(commit_ids, target)
    if url := client.find_open_pull_url(branch):
        return BackportReport(target, Status.APPLIED, branch=branch, github_url=url)
    if branch in remote_branches:
        # A user pushed it, or an earlier run that then failed to open the pull request.
        clone.run("update-ref", f"refs/heads/{branch}", f"refs/remotes/origin/{branch}")
    options = BackportOptions(push="origin", accept_review=accept_review)
    (report,) = backport(clone.directory, commit_ids, [f"origin/{target}"], options)
    if report.pushed:
        report.github_url = client.create_pull(
            branch=branch,
            target=target,
            title=add_subject_prefix(pull.title, get_default_subject_prefix(target)),
            body=f"Backport of #{pull.number}.\n\n{_format_summary(report)}",
            is_draft=report.status is Status.REVIEW,
        )
    return report


def _format_comment(report: BackportReport, commit_ids: list[str]) -> str:
    summary = _format_summary(report)
    if not report.problems:
        return f"The branch already has all of these changes.\n\n{summary}"
    command = ["vpatch", "backport", *commit_ids, f"--to=origin/{report.target}", "--push"]
    commands = format_code_block(f"git fetch origin\n{shlex.join(command)}")
    return (
        "This backport must be finished manually. Run these commands in a clone, and follow their "
        f"output. Then open the pull request, or run the workflow again.\n\n{commands}\n\n"
        f"Current state:\n\n{summary}"
    )


def _format_summary(report: BackportReport) -> str:
    """Return `report` as a Markdown code block, in which GitHub ignores mentions and markup."""
    lines = [f"Target: {report.target}"]
    for result in report.commits:
        lines.append(f"{result.status}: {abbreviate_commit_id(result.commit)} {result.subject}")
        for file in result.files:
            if file.status in (Status.REVIEW, Status.CONFLICT):
                lines.append(f"  {file.status}: {file.path}")
                lines += [textwrap.indent(note, "    ") for note in file.notes]
    lines += [f"pending: {abbreviate_commit_id(commit_id)}" for commit_id in report.remaining]
    return format_code_block("\n".join([*lines, *report.problems]))
