"""Run a backport to one target until it finishes or needs the user, like git's sequencer."""

from pathlib import Path

from patcher.backports.cherry_pick import cherry_pick_commit
from patcher.backports.git_objects import write_commit, write_tree
from patcher.backports.history import find_equivalent_commit
from patcher.backports.report import BackportReport, CommitResult
from patcher.backports.source_commit import (
    SourceCommit,
    abbreviate_commit_id,
    find_cherry_picked_ids,
    read_source_commit,
)
from patcher.backports.state import BackportState
from patcher.backports.verification import find_resolution_problems
from patcher.backports.worktree import BackportWorktree
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import backport as codes
from patcher.errors import EnvironmentFailedError, NeedsPersonError
from patcher.git.commit_files import CommitFiles
from patcher.git.revisions import resolve_commit
from patcher.git.runner import Repository
from patcher.progress import Progress
from patcher.statuses import Status, get_worst_status


class BackportSequencer:
    """Advances `state`, which it updates in place. Call one public method on each instance."""

    def __init__(self, repository: Repository, state: BackportState, progress: Progress) -> None:
        self._repository = repository
        self._state = state
        self._progress = progress
        self._files = CommitFiles(repository)
        self._worktree = BackportWorktree(repository, Path(state.worktree_path))
        self._branch_ref = f"refs/heads/{state.branch}"
        self._last_seen_branch_tip = resolve_commit(repository, self._branch_ref)
        self._report = BackportReport(state.target, branch=state.branch)

    def start_backport(self) -> BackportReport:
        """Run a new backport. If its branch already exists, verify and reuse that instead."""
        if self._last_seen_branch_tip:
            return self._reuse_branch(self._last_seen_branch_tip)
        return self._pick_pending_commits()

    def resume_backport(self, verify: bool) -> BackportReport:
        """Check and commit what the user has staged or committed, then pick the other commits."""
        state, git = self._state, self._worktree.git
        if git.run_text("rev-parse", "--symbolic-full-name", "HEAD") != self._branch_ref:
            raise NeedsPersonError(
                f"{git.directory} is no longer on the branch {state.branch}. Switch back to it."
            )
        is_picking = self._worktree.is_cherry_pick_in_progress()
        if unstaged_paths := self._worktree.list_unstaged_paths():
            return self._stop_with(codes.UNSTAGED_CHANGES.create(paths=sorted(unstaged_paths)))
        staged_tree, head = git.run_text("write-tree"), git.run_text("rev-parse", "HEAD")
        tip = state.verified_tip
        if head != tip and not git.run_text("rev-list", f"{tip}..{head}"):
            return self._stop_with(codes.COMMITS_DROPPED.create(commit=abbreviate_commit_id(tip)))
        has_staged_changes = staged_tree != git.run_text("rev-parse", "HEAD^{tree}")
        if has_staged_changes and not is_picking:
            return self._stop_with(codes.UNCOMMITTED_CHANGES.create())
        commit_ids = state.picked_commits + state.pending_commits[:1]
        if problems := self._find_problems(tip, staged_tree, commit_ids, verify):
            return self._stop_with(*problems)

        # With no cherry-pick in progress and no new commit, the user has run
        # `git cherry-pick --abort`. The commit then stays pending, and is picked again.
        if state.pending_commits and (is_picking or head != tip):
            source = read_source_commit(self._repository, state.pending_commits[0])
            if has_staged_changes:
                head = write_commit(
                    self._repository, staged_tree, head, source, state.subject_prefix
                )
            status = Status.UPSTREAMED if head == tip else Status.APPLIED
            note = codes.RESOLVED_MANUALLY.create()
            self._mark_picked(CommitResult(source.id, source.subject, status, diagnostics=[note]))
        state.verified_tip, state.awaits_review = head, False
        self._check_out(staged_tree)
        git.run("cherry-pick", "--quit")
        return self._pick_pending_commits()

    def repeat_backport(self, requested: BackportState) -> BackportReport:
        """Handle a new command, `requested`, for the branch of this stopped backport.

        Resume with its options if it names the same commits, and either accepts the pending review
        or follows a failed check. Otherwise report that the backport is still stopped.
        """
        state = self._state
        is_same_backport = (
            state.target == requested.target
            and state.picked_commits + state.pending_commits == requested.pending_commits
        )
        is_review_accepted = state.awaits_review and requested.accept_review
        if is_same_backport and (is_review_accepted or not state.pending_commits):
            state.check_command = requested.check_command
            state.push_remote = requested.push_remote
            state.accept_review = requested.accept_review
            return self.resume_backport(verify=True)
        status = Status.REVIEW if state.awaits_review else Status.CONFLICT
        return self._stop_with(codes.ALREADY_STOPPED.create(), status=status)

    def _reuse_branch(self, branch_tip: str) -> BackportReport:
        """Verify, check and push the branch from an earlier run, without ever moving it."""
        state = self._state
        if problem := self._find_branch_problem(branch_tip):
            return BackportReport(state.target, Status.CONFLICT, diagnostics=[problem])
        state.verified_tip = branch_tip
        state.picked_commits, state.pending_commits = state.pending_commits, []
        self._report.diagnostics.append(codes.BRANCH_REUSED.create())
        return self._pick_pending_commits()

    def _find_branch_problem(self, branch_tip: str) -> Diagnostic | None:
        """Return why the existing branch is not a complete and valid result of this backport."""
        state = self._state
        branch_base = self._find_branch_base(branch_tip)
        if branch_base is None:
            return codes.BRANCH_UNRELATED.create(branch=state.branch, target=state.target)
        for commit_id in reversed(state.pending_commits):
            if not self._contains_change(branch_tip, commit_id):
                short_id = abbreviate_commit_id(commit_id)
                return codes.BRANCH_INCOMPLETE.create(branch=state.branch, commit=short_id)
        problems = self._find_problems(branch_base, branch_tip, state.pending_commits, verify=True)
        if not problems:
            return None
        cause = problems[0]
        return codes.BRANCH_INVALID.create(
            path=cause.path, line=cause.line, symbol=cause.symbol, branch=state.branch, cause=cause
        )

    def _find_branch_base(self, branch_tip: str) -> str | None:
        """Return the parent of the branch's oldest new commit, if that picks a requested commit."""
        revision_range = f"{self._state.start_commit}..{branch_tip}"
        commit_ids = self._repository.run_text("rev-list", "--topo-order", revision_range).split()
        if not commit_ids:
            return None
        oldest = read_source_commit(self._repository, commit_ids[-1])
        if set(find_cherry_picked_ids(oldest.message)).isdisjoint(self._state.pending_commits):
            return None
        return oldest.parent

    def _contains_change(self, branch_tip: str, commit_id: str) -> bool:
        source = read_source_commit(self._repository, commit_id)
        if find_equivalent_commit(self._repository, source, branch_tip):
            return True
        result = cherry_pick_commit(source, self._files.with_revision(branch_tip), target_label="")
        return result.status is Status.UPSTREAMED

    def _pick_pending_commits(self) -> BackportReport:
        state, report = self._state, self._report
        while state.pending_commits:
            source = read_source_commit(self._repository, state.pending_commits[0])
            if problem := self._pick_commit(source):
                return self._stop_with(problem, status=self._compute_status())
        report.status = self._compute_status()
        return self._finish_backport()

    def _compute_status(self) -> Status:
        # The report lacks the commits of earlier runs, so the branch itself counts too.
        branch_status = Status.APPLIED if self._state.has_new_commits else Status.UPSTREAMED
        return get_worst_status(
            [branch_status, *(result.status for result in self._report.commits)]
        )

    def _pick_commit(self, source: SourceCommit) -> Diagnostic | None:
        """Commit the change of `source`, or leave it in the worktree and return the reason."""
        state, repository = self._state, self._repository
        if equivalent := find_equivalent_commit(repository, source, state.verified_tip):
            note = codes.EQUIVALENT_COMMIT.create(commit=abbreviate_commit_id(equivalent))
            self._mark_picked(
                CommitResult(source.id, source.subject, Status.UPSTREAMED, diagnostics=[note])
            )
            return None
        self._files = self._files.with_revision(state.verified_tip)
        pick = cherry_pick_commit(source, self._files, state.target)
        result = CommitResult(source.id, source.subject, pick.status, pick.files)
        tree = write_tree(repository, state.verified_tip, pick.changed_entries)
        needs_review = pick.status is Status.REVIEW and not state.accept_review
        if needs_review or pick.status is Status.CONFLICT:
            state.awaits_review = needs_review
            self._check_out(tree)
            self._worktree.start_cherry_pick(source, pick.unmerged_entries, state.subject_prefix)
            self._report.commits.append(result)
            code = codes.COMMIT_NEEDS_REVIEW if needs_review else codes.COMMIT_CONFLICT
            return code.create(commit=abbreviate_commit_id(source.id))
        if pick.changed_entries:
            state.verified_tip = write_commit(
                repository, tree, state.verified_tip, source, state.subject_prefix
            )
        self._mark_picked(result)
        return None

    def _mark_picked(self, result: CommitResult) -> None:
        self._state.pending_commits.remove(result.commit)
        self._state.picked_commits.append(result.commit)
        self._report.commits.append(result)

    def _finish_backport(self) -> BackportReport:
        """Update the branch, run the check, remove the worktree, and push."""
        state, report, worktree = self._state, self._report, self._worktree
        if not state.has_new_commits:
            report.branch = None
            if worktree.exists():
                self._check_out(state.verified_tip)
                report.diagnostics += worktree.remove(branch_to_delete=state.branch)
            return report

        if state.check_command or worktree.exists():
            self._check_out(state.verified_tip)
            if state.check_command:
                self._progress.notice(f"Checking {state.branch} in {state.worktree_path}.")
                if failure := worktree.run_check(state.check_command):
                    return self._stop_with(failure)
            report.diagnostics += worktree.remove(branch_to_delete=None)
        else:
            self._update_branch()
        if state.push_remote:
            self._push_branch(state.push_remote)
            report.pushed = True
        return report

    def _push_branch(self, remote: str) -> None:
        branch, refspec = self._state.branch, f"{self._branch_ref}:{self._branch_ref}"
        try:
            self._repository.run("push", "--no-follow-tags", "--", remote, refspec)
        except EnvironmentFailedError as error:
            raise EnvironmentFailedError(
                f"The branch {branch} was created, but {error}. Run `git push {remote} {branch}`."
            ) from None

    def _check_out(self, tree: str) -> None:
        """Update the branch, store the state, and put `tree` in the worktree."""
        self._update_branch()
        self._worktree.check_out(self._state, tree)

    def _update_branch(self) -> None:
        """Move the branch to the verified tip. Fail if another process has moved it meanwhile."""
        new_tip, expected_tip = self._state.verified_tip, self._last_seen_branch_tip or ""
        self._repository.run(
            "update-ref", "-m", "vpatch backport", self._branch_ref, new_tip, expected_tip
        )
        self._last_seen_branch_tip = new_tip

    def _find_problems(
        self, old_revision: str, new_revision: str, commit_ids: list[str], verify: bool
    ) -> list[Diagnostic]:
        """Return the problems of `new_revision`, the backport of `commit_ids` to `old_revision`."""
        sources = (read_source_commit(self._repository, commit_id) for commit_id in commit_ids)
        before = self._files.with_revision(old_revision)
        after = self._files.with_revision(new_revision)
        return find_resolution_problems(before, after, sources, verify)

    def _stop_with(self, *problems: Diagnostic, status: Status = Status.CONFLICT) -> BackportReport:
        """Return the report with `problems`, and the commands to finish or abandon the work."""
        state, report = self._state, self._report
        report.status = status
        report.diagnostics += problems
        report.worktree = state.worktree_path
        report.remaining = state.pending_commits[1:]
        report.finish_commands = self._worktree.format_finish_commands()
        report.abandon_commands = self._worktree.format_removal_commands(state.branch)
        return report
