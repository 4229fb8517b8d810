"""Find the faults that sets have on their own base, and make them problems for `--strict`.

Such a fault never changes a set's status, so the status is the same with and without `--strict`.
"""

from collections.abc import Iterable

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes.engine import SET_HAS_PREEXISTING_FAULT
from patcher.diagnostics.codes.merge import PREEXISTING_FAULT
from patcher.diagnostics.codes.verify import is_verification_fault
from patcher.report import SetResult, iter_set_diagnostics


def list_strict_problems(results: Iterable[SetResult]) -> list[Diagnostic]:
    """Return a problem for each of `results` that has a preexisting fault."""
    set_names = dict.fromkeys(
        set_name
        for set_name, diagnostic in iter_set_diagnostics(results)
        if _is_preexisting_fault(diagnostic)
    )
    return [SET_HAS_PREEXISTING_FAULT.create(set_name=set_name) for set_name in set_names]


def _is_preexisting_fault(diagnostic: Diagnostic) -> bool:
    """A merge wraps such a fault in its own code, whereas an import only makes it a note."""
    is_import_note = is_verification_fault(diagnostic) and not diagnostic.status.is_blocking
    return is_import_note or diagnostic.code == PREEXISTING_FAULT
