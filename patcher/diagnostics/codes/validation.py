"""Codes of the checks that validate a merge result independently of the matcher."""

from patcher.diagnostics.model import DiagnosticCode
from patcher.diagnostics.templates import Template
from patcher.statuses import Status


def _define_interference(name: str, summary: Template, action: str) -> DiagnosticCode:
    """Define a review whose detail quotes the lines of the side that interferes."""
    return DiagnosticCode(name, Status.REVIEW, summary, action, detail=("", "{excerpt}"))


THEIR_CODE_LOST = DiagnosticCode(
    "conservation.their-code-lost",
    Status.REVIEW,
    "{theirs} has {code:code}, which is not intact in the result",
    "Restore the missing part, unless it is obsolete.",
)
OUR_CODE_LOST = DiagnosticCode(
    "conservation.our-code-lost",
    Status.REVIEW,
    "{ours} has {code:code}, which is not intact in the result",
    "Restore the missing part, unless it is obsolete.",
)
UNEXPECTED_CODE = DiagnosticCode(
    "conservation.unexpected-code",
    Status.REVIEW,
    "the result has {code:code} more often than the edits of the two sides explain",
    "Check the statement against both sides.",
)
THEIR_ORDER_CHANGED = DiagnosticCode(
    "conservation.their-order-changed",
    Status.REVIEW,
    "{theirs} has {first:code/second} before {second:code/first}, but the result has it after",
    "Check the order.",
)
OUR_ORDER_CHANGED = DiagnosticCode(
    "conservation.our-order-changed",
    Status.REVIEW,
    "{ours} has {first:code/second} before {second:code/first}, but the result has it after",
    "Check the order.",
)
NESTING_CHANGED = DiagnosticCode(
    "conservation.nesting-changed",
    Status.REVIEW,
    "{code:code} is inside other blocks or branches than in {theirs}",
    "Check that it runs under the intended conditions.",
)
DUPLICATE_ELSEWHERE = DiagnosticCode(
    "conservation.duplicate-elsewhere",
    Status.REVIEW,
    "both sides add {code:code}, at different positions, and the result has it once",
    "Check that it runs at the time that both sides need.",
)
DOCSTRING_DETACHED = DiagnosticCode(
    "conservation.docstring-detached",
    Status.REVIEW,
    "{field} is followed by the docstring of {original_field}",
    "Move the docstring below its field.",
)
NOT_VALIDATED = DiagnosticCode(
    "conservation.not-validated",
    Status.REVIEW,
    "the merge is not validated, because an expression is nested too deeply or is too large",
    "Check the edits in this file.",
)
DEFINITION_CHANGED = _define_interference(
    "interference.definition-changed",
    "the new code reads `{name}`, whose definition {ours} changed",
    "Check that the value still means what the new code expects.",
)
EXIT_ADDED = _define_interference(
    "interference.exit-added",
    "{ours} added a `{keyword}` that skips this edit",
    "Check whether the new path needs the edit too.",
)
SAME_CALL_ADDED = _define_interference(
    "interference.same-call-added",
    "{ours} and {theirs} both add a call of `{name}`",
    "Check whether both calls are needed.",
)
SAME_STORE_ADDED = _define_interference(
    "interference.same-store-added",
    "{ours} and {theirs} both add an assignment to `{name}`",
    "Check that neither assignment overwrites a value that the other side needs.",
)
REMOVED_USE_ADDED = _define_interference(
    "interference.removed-use-added",
    "{theirs} removes a use of `{name}`, and {ours} adds another",
    "Check whether the new use needs the same edit.",
)
READER_ADDED = _define_interference(
    "interference.reader-added",
    "{ours} now reads `{name}` before {theirs} assigns it",
    "Check whether that read needs the new value.",
)
EFFECT_RESTORED = _define_interference(
    "interference.effect-restored",
    "{theirs} removes {code:code}, and {ours} adds a side effect on the same variable next to it",
    "Check whether the new statement has to be removed too.",
)
STORE_OVERWRITTEN = _define_interference(
    "interference.store-overwritten",
    "{theirs} edits the value of `{name}`, which {ours} now assigns again",
    "Check whether the new assignment needs the same edit.",
)
