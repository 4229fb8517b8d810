"""Verify a backport that the user has resolved or committed manually."""

from collections.abc import Iterable

from patcher._util.gc import pause_gc
from patcher.backports.source_commit import SourceCommit
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import backport as codes
from patcher.git.commit_files import CommitFiles
from patcher.merge import has_new_conflict_markers
from patcher.verify import OriginalChange, exclude_preexisting_faults, find_new_faults


@pause_gc()
def find_resolution_problems(
    before: CommitFiles, after: CommitFiles, sources: Iterable[SourceCommit], verify: bool
) -> list[Diagnostic]:
    """Return the conflict markers that `after` adds to `before`, or else its new faults.

    Faults are checked only if `verify` is set. A fault that one of `sources` also has on its own
    parent is preexisting, and is not reported.
    """
    changed_paths = before.list_changed_paths(after)
    marker_problems = [
        codes.UNRESOLVED_MARKERS.create(path=path)
        for path in changed_paths
        if has_new_conflict_markers(before.read(path), after.read(path))
    ]
    if marker_problems or not verify:
        return marker_problems
    faults = exclude_preexisting_faults(
        find_new_faults(before, after, changed_paths),
        (_read_original_change(before, source) for source in sources),
    )
    return [fault.to_diagnostic() for fault in faults]


def _read_original_change(files: CommitFiles, source: SourceCommit) -> OriginalChange:
    """Return the change that `source` makes to its parent. `files` may be of any revision."""
    base, changed = files.with_revision(source.parent), files.with_revision(source.id)
    return OriginalChange(base, changed, base.list_changed_paths(changed))
