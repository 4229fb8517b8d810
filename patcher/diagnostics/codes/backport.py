"""The diagnostics of `backport`, apart from those of the merge and of verification."""

from patcher.diagnostics.model import DiagnosticCode
from patcher.statuses import Status

_EXISTING_BRANCH_ACTION = "Fix it, delete it with `git branch -D {branch}`, or set --branch."

# One file of a commit.

FILE_MOVED = DiagnosticCode(
    "backport.file-moved",
    Status.REVIEW,
    "the commit's {original_path} has this path on the target branch",
    "Check that the change belongs in this file.",
)
LINK_CONFLICT = DiagnosticCode(
    "backport.link-conflict",
    Status.CONFLICT,
    "the commit and the target branch both changed this symbolic link or submodule",
    "Stage the correct version.",
)
MODE_OF_MISSING_FILE = DiagnosticCode(
    "backport.mode-of-missing-file",
    Status.CONFLICT,
    "the commit changes the mode of a file that the target branch lacks",
    "Add the file, or stage its deletion.",
)
FILE_DIRECTORY_CONFLICT = DiagnosticCode(
    "backport.file-directory-conflict",
    Status.CONFLICT,
    "this path requires a file and a directory with the same name",
    "Rename or delete one of them.",
)

# One commit.

COMMIT_CONFLICT = DiagnosticCode(
    "backport.commit-conflict",
    Status.CONFLICT,
    "commit {commit} has a conflict",
    "Resolve it in the worktree.",
    is_aggregate=True,
)
COMMIT_NEEDS_REVIEW = DiagnosticCode(
    "backport.commit-needs-review",
    Status.REVIEW,
    "commit {commit} needs a review",
    "Read the staged result in the worktree.",
    is_aggregate=True,
)
EQUIVALENT_COMMIT = DiagnosticCode(
    "backport.equivalent-commit",
    Status.UPSTREAMED,
    "the branch already has this change as commit {commit}",
    "",
)
RESOLVED_MANUALLY = DiagnosticCode(
    "backport.resolved-manually", Status.APPLIED, "the commit has your resolution", ""
)

# Resuming a stopped backport.

ALREADY_STOPPED = DiagnosticCode(
    "backport.already-stopped",
    Status.CONFLICT,
    "this backport stopped in an earlier run",
    "Finish it with `--continue`, or remove its worktree and branch.",
)
UNSTAGED_CHANGES = DiagnosticCode(
    "backport.unstaged-changes",
    Status.CONFLICT,
    "the worktree has unstaged changes in {paths:5}",
    "Stage them, or undo them.",
)
UNCOMMITTED_CHANGES = DiagnosticCode(
    "backport.uncommitted-changes",
    Status.CONFLICT,
    "the worktree has staged changes, and no cherry-pick is in progress",
    "Commit them, or undo them.",
)
COMMITS_DROPPED = DiagnosticCode(
    "backport.commits-dropped",
    Status.CONFLICT,
    "commits that were already picked are no longer on the branch",
    "Reset the branch to {commit}.",
)
UNRESOLVED_MARKERS = DiagnosticCode(
    "backport.unresolved-markers",
    Status.CONFLICT,
    "the file still has conflict markers",
    "Resolve the conflict, and stage the file.",
)
CHECK_FAILED = DiagnosticCode(
    "backport.check-failed",
    Status.CONFLICT,
    "the --check command failed",
    "Commit a fix in the worktree.",
    detail="{output}",
)
CHECK_MODIFIED_FILES = DiagnosticCode(
    "backport.check-modified-files",
    Status.CONFLICT,
    "the --check command modified tracked files",
    "Commit those changes, or undo them.",
)
WORKTREE_IN_USE = DiagnosticCode(
    "backport.worktree-in-use",
    Status.APPLIED,
    "the worktree was not removed, because it contains the working directory",
    "Change to another directory, and run: `{command}`.",
)

# The target branch and the backport's own branch.

TARGET_BEHIND = DiagnosticCode(
    "backport.target-behind", Status.APPLIED, "{target} is behind {remote_branch}", ""
)
BRANCH_REUSED = DiagnosticCode(
    "backport.branch-reused", Status.APPLIED, "the branch is from an earlier run", ""
)
BRANCH_UNRELATED = DiagnosticCode(
    "backport.branch-unrelated",
    Status.CONFLICT,
    "branch {branch} already exists, and is not this backport to {target}",
    _EXISTING_BRANCH_ACTION,
)
BRANCH_INCOMPLETE = DiagnosticCode(
    "backport.branch-incomplete",
    Status.CONFLICT,
    "branch {branch} already exists, and lacks commit {commit}",
    _EXISTING_BRANCH_ACTION,
)
BRANCH_INVALID = DiagnosticCode(
    "backport.branch-invalid",
    Status.CONFLICT,
    "branch {branch} already exists, and fails verification: {cause}",
    _EXISTING_BRANCH_ACTION,
)
LABEL_FAILED = DiagnosticCode(
    "backport.label-failed",
    Status.CONFLICT,
    "the backport to {target} failed",
    "Correct the cause, and run the workflow again.",
    detail="{error}",
)
