"""Filter out the faults that a change already has on the base that it was written for.

Such a fault is the author's, and not the result of merging the change onto another version.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from patcher.fs.views import Files
from patcher.verify.faults import CheckFinding, Fault
from patcher.verify.verifier import find_new_faults


@dataclass(frozen=True, eq=False)
class OriginalChange:
    """A change on its own base. The fields are the arguments of `find_new_faults`."""

    old_files: Files
    new_files: Files
    changed_paths: Collection[str]
    is_merge: bool = field(default=False, kw_only=True)

    @cached_property
    def findings(self) -> frozenset[CheckFinding]:
        """The findings that the change introduces there, verified on first use."""
        faults = find_new_faults(
            self.old_files, self.new_files, self.changed_paths, is_merge=self.is_merge
        )
        return frozenset(fault.finding for fault in faults)


def is_preexisting_fault(fault: Fault, changes: Iterable[OriginalChange]) -> bool:
    """Return whether one of `changes` has the finding of `fault`, at any location.

    A fault that prevents the import of its file never counts as preexisting.
    """
    if fault.finding.prevents_import:
        return False
    return any(fault.finding in change.findings for change in changes)


def exclude_preexisting_faults(
    faults: Sequence[Fault], changes: Iterable[OriginalChange]
) -> list[Fault]:
    """Return the `faults` that are not preexisting. `changes` is consumed only if there are any."""
    change_list = list(changes) if faults else []
    return [fault for fault in faults if not is_preexisting_fault(fault, change_list)]
