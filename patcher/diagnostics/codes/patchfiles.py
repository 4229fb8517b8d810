"""Codes for reading a patch file, and for hunks whose position is inferred."""

from patcher.diagnostics.model import DiagnosticCode
from patcher.statuses import Status

_CHECK_POSITION = "Check that the change is at the intended position."

AMBIGUOUS_POSITION = DiagnosticCode(
    "hunk.ambiguous-position",
    Status.REVIEW,
    "the hunk for line {hunk_line} matches {match_count} positions about equally well",
    _CHECK_POSITION,
)
WEAK_CONTEXT_MATCH = DiagnosticCode(
    "hunk.weak-context-match",
    Status.REVIEW,
    "only {percent}% of the original text of the hunk for line {hunk_line} is in the file",
    _CHECK_POSITION,
)
ADJACENT_CONTEXT_DIFFERS = DiagnosticCode(
    "hunk.adjacent-context-differs",
    Status.REVIEW,
    "the lines next to the change differ from those in the hunk for line {hunk_line}",
    "Check that the change is right for the surrounding code.",
)
NO_CONTEXT = DiagnosticCode(
    "hunk.no-context",
    Status.REVIEW,
    "the hunk for line {hunk_line} has no context lines that confirm its position",
    _CHECK_POSITION,
)
NOT_AT_END_OF_FILE = DiagnosticCode(
    "hunk.not-at-end-of-file",
    Status.REVIEW,
    "the hunk for line {hunk_line} appends to its file, but this file continues after its context",
    _CHECK_POSITION,
)
OUTSIDE_HEADING = DiagnosticCode(
    "hunk.outside-heading",
    Status.REVIEW,
    "the hunk for line {hunk_line} matches outside {heading:code}, which its @@ header names",
    _CHECK_POSITION,
)
WRONG_LINE_COUNTS = DiagnosticCode(
    "hunk.wrong-line-counts",
    Status.APPLIED,
    "the hunk for line {hunk_line} of {file} has wrong line counts, so its lines were recounted",
    "",
)
ONE_SIDED_FILE = DiagnosticCode(
    "patch.one-sided-file",
    Status.APPLIED,
    "the patch says '{text}' but lacks the content of that file",
    "To include the file, create the patch with `diff -ruN`.",
)
