"""`vpatch backport`: cherry-pick commits onto release branches, on a new branch for each target."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from patcher._util.gc import pause_gc
from patcher._util.operation_cache import operation_scope
from patcher.backports.report import BackportReport
from patcher.backports.sequencer import BackportSequencer
from patcher.backports.source_commit import (
    get_default_subject_prefix,
    read_source_commit,
    resolve_revisions,
)
from patcher.backports.state import BackportState
from patcher.backports.target_branch import TargetBranch, resolve_target_branch
from patcher.backports.worktree import (
    find_common_git_directory,
    find_main_worktree,
    list_stopped_backports,
)
from patcher.errors import BadInputError, join_truncated
from patcher.fs.cache import compute_short_hash
from patcher.fs.locks import lock_path
from patcher.fs.paths import StrPath
from patcher.git.discovery import find_repository
from patcher.git.partial_clone import prefetch_diffs
from patcher.git.revisions import check_branch_name
from patcher.git.runner import Repository
from patcher.progress import Progress

_BRANCH_COMMIT_ID_LENGTH = 8
_BRANCH_HASH_LENGTH = 4


@dataclass(frozen=True)
class BackportOptions:
    """The options of `vpatch backport`."""

    branch: str | None = None
    """The name of the new branch. Default: `backport-COMMIT-to-TARGET`."""
    prefix: str | None = None
    """The prefix of each commit's subject. Default: `[v1.0]` for the target `releases/v1.0`."""
    check: str | None = None
    """A shell command that must succeed in a checkout of the result."""
    push: str | None = None
    """The remote to which each finished branch is pushed."""
    out: StrPath | None = None
    """The directory for worktrees. Default: `.git/vpatch`."""
    accept_review: bool = False


def backport(
    repository: StrPath,
    revisions: Sequence[str],
    targets: Sequence[str],
    options: BackportOptions | None = None,
    *,
    progress: Progress | None = None,
) -> list[BackportReport]:
    """Backport `revisions` to each branch of `targets`, and return a report for each.

    If a report has `problems`, that backport has stopped in its `worktree`. All arguments are
    validated before any branch is created.
    """
    clone, options = find_repository(repository), options or BackportOptions()
    if not targets or (options.branch is not None and len(set(targets)) > 1):
        raise BadInputError("Pass at least one branch as --to, and exactly one with --branch.")
    if options.push is not None and options.push not in clone.run_text("remote").split():
        raise BadInputError(f"{clone.directory} has no remote {options.push!r}. See `git remote`.")
    commit_ids = resolve_revisions(clone, revisions)
    for commit_id in commit_ids:
        read_source_commit(clone, commit_id)  # raises if a shallow clone lacks its parent
    prefetch_diffs(clone, "".join(f"{commit_id}\n" for commit_id in commit_ids).encode())
    target_branches = [resolve_target_branch(clone, target) for target in dict.fromkeys(targets)]
    states = [_create_state(clone, commit_ids, target, options) for target in target_branches]
    main_worktree = find_main_worktree(clone)
    for state in states:
        if Path(state.worktree_path).exists() and not _find_stopped_backport(
            main_worktree, state.branch
        ):
            raise BadInputError(
                f"{state.worktree_path} already exists. Remove it with `git worktree remove`, "
                "or choose another --out."
            )

    reports = []
    for target, state in zip(target_branches, states, strict=True):
        with lock_path(main_worktree.directory / state.branch):
            report = _run_backport(main_worktree, state, progress or Progress())
        report.diagnostics += target.diagnostics
        reports.append(report)
    return reports


@operation_scope()
def continue_backport(
    folder: StrPath, *, verify: bool = True, progress: Progress | None = None
) -> BackportReport:
    """Resume the backport that has stopped in the worktree `folder`.

    `folder` may instead be the repository, if only one backport has stopped there.
    """
    clone = find_repository(folder)
    main_worktree = find_main_worktree(clone)
    states = list_stopped_backports(main_worktree)
    states = [state for state in states if Path(state.worktree_path) == clone.directory] or states
    if not states:
        raise BadInputError(
            f"No backport has stopped in {clone.directory}. Pass its worktree as --repo."
        )
    if len(states) > 1:
        worktrees = join_truncated(state.worktree_path for state in states)
        raise BadInputError(f"Several backports have stopped: {worktrees}. Pass one as --repo.")
    branch = states[0].branch
    with lock_path(main_worktree.directory / branch):
        # The state is read again, because it may have changed before the lock was acquired.
        if (state := _find_stopped_backport(main_worktree, branch)) is None:
            raise BadInputError(f"Another command has finished {branch}. See `git log`.")
        sequencer = BackportSequencer(main_worktree, state, progress or Progress())
        return sequencer.resume_backport(verify)


def get_default_branch_name(commit_ids: Sequence[str], target: str) -> str:
    """Return `backport-COMMIT-to-TARGET`, with a hash of `commit_ids` if there are several."""
    name = commit_ids[-1][:_BRANCH_COMMIT_ID_LENGTH]
    if len(commit_ids) > 1:
        name += "-" + compute_short_hash(" ".join(commit_ids))[:_BRANCH_HASH_LENGTH]
    return f"backport-{name}-to-{target}"


def _create_state(
    clone: Repository, commit_ids: list[str], target: TargetBranch, options: BackportOptions
) -> BackportState:
    branch, prefix = options.branch, options.prefix
    if branch is None:
        branch = get_default_branch_name(commit_ids, target.name)
    check_branch_name(clone, branch)
    if branch == target.name:
        raise BadInputError(
            f"--branch {branch} is the target, but a backport needs a branch of its own. "
            "Choose another name."
        )
    worktrees_directory = Path(options.out or find_common_git_directory(clone) / "vpatch").resolve()
    return BackportState(
        target=target.name,
        start_commit=target.commit,
        branch=branch,
        subject_prefix=get_default_subject_prefix(target.name) if prefix is None else prefix,
        check_command=options.check,
        push_remote=options.push,
        accept_review=options.accept_review,
        verified_tip=target.commit,
        pending_commits=list(commit_ids),
        worktree_path=str(worktrees_directory / branch.replace("/", "-")),
    )


@pause_gc()
def _run_backport(
    repository: Repository, state: BackportState, progress: Progress
) -> BackportReport:
    if stopped_state := _find_stopped_backport(repository, state.branch):
        return BackportSequencer(repository, stopped_state, progress).repeat_backport(state)
    return BackportSequencer(repository, state, progress).start_backport()


def _find_stopped_backport(repository: Repository, branch: str) -> BackportState | None:
    states = list_stopped_backports(repository)
    return next((state for state in states if state.branch == branch), None)
