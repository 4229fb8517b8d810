"""Choose the release for a command that edits or exports sets and was given none."""

from collections.abc import Sequence

from patcher.errors import BadInputError
from patcher.progress import Progress
from patcher.releases.fetch import fetch_base
from patcher.releases.release import Release
from patcher.sets.manifest import PatchSet


def fetch_newest_base(patch_sets: Sequence[PatchSet], progress: Progress | None) -> Release:
    """Return the newest release that a diff of `patch_sets` was made on.

    Raise `BadInputError` unless the sets have diffs for exactly one upstream.
    """
    step_by_base = {
        step.base: step for patch_set in patch_sets for step in patch_set.steps if step.base
    }
    if len({step.upstream for step in step_by_base.values()}) != 1:
        raise BadInputError(
            "The release cannot be inferred from the sets. Specify it with --vllm VERSION, "
            "--upstream NAME==VERSION or --tree DIR."
        )
    newest_version = max(step_by_base)
    step = step_by_base[newest_version]
    return fetch_base(step.upstream, newest_version, step.base_from, progress or Progress())
