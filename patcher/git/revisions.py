"""Resolve commits and commit ranges, and validate branch names."""

from patcher.errors import BadInputError
from patcher.git.runner import Repository

MAX_COMMIT_COUNT = 1000


def resolve_commit(repository: Repository, ref: str) -> str | None:
    """Return the id of the commit that `ref` names, or None if there is none."""
    options = "--verify", "--quiet", "--end-of-options"
    try:
        return repository.run_text(
            "rev-parse", *options, f"{ref}^{{commit}}", error_type=BadInputError
        )
    except BadInputError:
        return None


def require_commit(repository: Repository, ref: str) -> str:
    """Return the id of the commit that `ref` names. Raise `BadInputError` if there is none."""
    commit = resolve_commit(repository, ref)
    if not commit or commit.startswith("^"):  # rev-parse accepts the exclusion `^REF`
        raise BadInputError(
            f"{repository.directory} has no commit {ref!r}. "
            "Run `git log --oneline --decorate --all` there, or `git fetch --tags`."
        )
    return commit


def list_commit_range(repository: Repository, revisions: str, hint: str) -> list[list[str]]:
    """Return `[commit, *parents]` for each commit of the range `revisions`, oldest first.

    Only first parents are followed, so a merge counts as one commit and the commits' diffs add up
    to the tip's tree. `hint` ends the error for a range that has no single fork point.
    """
    start_ref, separator, tip_ref = revisions.partition("..")
    if not separator or tip_ref.startswith("."):
        raise BadInputError(f"{revisions!r} is not a commit range. Write one like v0.16.0..main.")
    start, tip = (require_commit(repository, ref or "HEAD") for ref in (start_ref, tip_ref))
    options = "--first-parent", "--parents", f"--max-count={MAX_COMMIT_COUNT + 1}"
    output = repository.run_text("rev-list", *options, f"{start}..{tip}", "--")
    rows = [line.split() for line in reversed(output.splitlines())]
    if not rows or len(rows) > MAX_COMMIT_COUNT:
        count = f"more than the limit of {MAX_COMMIT_COUNT} commits" if rows else "no commit"
        raise BadInputError(f"{revisions} has {count}. Check it with `git log {revisions}`.")
    oldest_commit = rows[0][0]
    fork_point = resolve_commit(repository, f"{oldest_commit}^")
    if fork_point is None or fork_point != repository.run_text("merge-base", start, tip):
        raise BadInputError(
            f"The commits of {revisions} do not start from one commit of {start_ref or 'HEAD'}, "
            f"for example because upstream was merged in. {hint}"
        )
    return rows


def check_branch_name(repository: Repository, branch: str) -> None:
    """Raise `BadInputError` unless `branch` is a valid branch name."""
    try:
        repository.run("check-ref-format", f"refs/heads/{branch}", error_type=BadInputError)
        is_valid = not branch.startswith("-") and branch != "HEAD"
    except BadInputError:
        is_valid = False
    if not is_valid:
        raise BadInputError(f"{branch!r} is not a valid git branch name. Choose another --branch.")


def check_new_branch(repository: Repository, branch: str) -> None:
    """Raise `BadInputError` unless `branch` is a valid branch name that is not in use."""
    check_branch_name(repository, branch)
    if resolve_commit(repository, f"refs/heads/{branch}"):
        raise BadInputError(
            f"{repository.directory} already has a branch {branch}. Choose another --branch."
        )
