"""Resolve the name that `--to` gives to a local branch, a remote-tracking branch or a tag."""

from dataclasses import dataclass

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import backport as codes
from patcher.errors import BadInputError, suggest_close_match
from patcher.git.revisions import resolve_commit
from patcher.git.runner import Repository

_BEHIND_INDICATORS = ("<", "<>")
"""The values of `%(upstream:trackshort)` for a branch that is behind, and for one that diverged."""


@dataclass(frozen=True)
class TargetBranch:
    name: str
    """The name without a remote's, such as `v1.0` for `origin/v1.0`."""
    commit: str
    diagnostics: list[Diagnostic]


def resolve_target_branch(repository: Repository, target: str) -> TargetBranch:
    """Return the branch or tag `target`. A fresh clone has it only as a remote-tracking branch."""
    ref_format = "--format=%(refname) %(upstream:short) %(upstream:trackshort)"
    output = repository.run_text(
        "for-each-ref", ref_format, "refs/heads", "refs/remotes", "refs/tags"
    )
    tracking_by_ref = {ref: tracking for ref, *tracking in map(str.split, output.splitlines())}
    for ref, name in _list_candidate_refs(repository, target):
        if ref in tracking_by_ref and (commit := resolve_commit(repository, ref)):
            match tracking_by_ref[ref]:
                case [remote_branch, indicator] if indicator in _BEHIND_INDICATORS:
                    note = codes.TARGET_BEHIND.create(target=target, remote_branch=remote_branch)
                    return TargetBranch(name, commit, [note])
                case _:
                    return TargetBranch(name, commit, [])
    suggestion = suggest_close_match(target, map(_get_short_name, tracking_by_ref))
    raise BadInputError(
        f"{repository.directory} has no branch {target!r}.{suggestion} "
        "Run `git fetch`, and list the branches with `git branch --all`."
    )


def _list_candidate_refs(repository: Repository, target: str) -> list[tuple[str, str]]:
    """Return each ref that `target` may mean, in order of precedence, with its branch name."""
    remotes = sorted(repository.run_text("remote").split(), key=lambda remote: remote != "origin")
    return [
        (f"refs/heads/{target}", target),
        *((f"refs/remotes/{remote}/{target}", target) for remote in remotes),
        (f"refs/remotes/{target}", target.partition("/")[2]),
        (f"refs/tags/{target}", target),
    ]


def _get_short_name(ref: str) -> str:
    """Return `ref` without its prefix `refs/heads/`, `refs/tags/` or `refs/remotes/REMOTE/`."""
    prefix_component_count = 3 if ref.startswith("refs/remotes/") else 2
    return ref.split("/", prefix_component_count)[-1]
