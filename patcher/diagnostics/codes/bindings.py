"""Codes of the checks that compare what a side's new code refers to before and after a merge."""

from patcher.diagnostics.model import DiagnosticCode
from patcher.statuses import Status

_EXCERPT = ("", "{excerpt}")

NAME_REBOUND = DiagnosticCode(
    "binding.name-rebound",
    Status.REVIEW,
    "`{name}` is {actual} after the merge, but this code was written for {expected}",
    "Rename one of the two, or restore the declaration.",
)
STORE_ORPHANED = DiagnosticCode(
    "binding.store-orphaned",
    Status.REVIEW,
    "one side assigns `{name}`, which the other side renamed or removed",
    "Assign the name that the merged code reads.",
)
ARGUMENT_REBOUND = DiagnosticCode(
    "binding.argument-rebound",
    Status.REVIEW,
    "the argument {argument:code} of `{callee}` reaches `{actual}` after the merge, "
    "instead of `{expected}`",
    "Pass the argument by keyword, or reorder the parameters.",
)
ELEMENT_REBOUND = DiagnosticCode(
    "binding.element-rebound",
    Status.REVIEW,
    "the element taken from {sequence:code} is {actual:code} after the merge, "
    "instead of {expected:code}",
    "Update the index or the order of the targets.",
)
CALLER_REBOUND = DiagnosticCode(
    "binding.caller-rebound",
    Status.REVIEW,
    "{ours} added a use in {caller_path}, where {fault}",
    "Update that use, or keep the positions that it relies on.",
    detail=_EXCERPT,
)
ENUM_VALUE_CHANGED = DiagnosticCode(
    "binding.enum-value-changed",
    Status.REVIEW,
    "`auto()` gives the new member `{member}` another value after the merge, "
    "and the values are used as numbers",
    "Check that nothing depends on the old number.",
)
ENUM_RANK_CHANGED = DiagnosticCode(
    "binding.enum-rank-changed",
    Status.REVIEW,
    "the new member `{member}` has another rank after the merge, "
    "and the members are compared by order",
    "Check the order of the members against each comparison.",
)
OVERRIDE_ADDED = DiagnosticCode(
    "interference.override-added",
    Status.REVIEW,
    "{ours} added an override of `{name}` that does not call the edited method",
    "Check whether the override needs the edit too.",
    detail=_EXCERPT,
)
UNREFERENCED = DiagnosticCode(
    "interference.unreferenced",
    Status.REVIEW,
    "{ours} no longer refers to `{name}`, as the base did",
    "Check whether other code has replaced it.",
    detail=_EXCERPT,
)
RETURN_SHAPE_CHANGED = DiagnosticCode(
    "interference.return-shape-changed",
    Status.REVIEW,
    "the new code calls `{name}`, whose result has another shape in {ours}",
    "Check that the new code handles that result.",
    detail=_EXCERPT,
)
CONSTANT_CHANGED = DiagnosticCode(
    "interference.constant-changed",
    Status.REVIEW,
    "the new code reads `{name}`, whose value {ours} changed",
    "Check that the value still means what the new code expects.",
    detail=_EXCERPT,
)
