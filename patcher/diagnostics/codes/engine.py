"""The codes for applying a stack of sets to a release."""

from patcher.diagnostics.model import DiagnosticCode
from patcher.statuses import Status

SET_HAS_CONFLICT = DiagnosticCode(
    "set.has-conflict",
    Status.CONFLICT,
    "{set_name} has a conflict",
    "",
    is_aggregate=True,
)
SET_NEEDS_REVIEW = DiagnosticCode(
    "set.needs-review",
    Status.REVIEW,
    "{set_name} needs a review",
    "",
    is_aggregate=True,
)
SET_HAS_PREEXISTING_FAULT = DiagnosticCode(
    "set.has-preexisting-fault",
    Status.CONFLICT,
    "{set_name} has a fault on its own base",
    "Correct the faults listed for that set, or omit --strict.",
    is_aggregate=True,
)
SET_IS_UNSUPPORTED = DiagnosticCode(
    "set.is-unsupported",
    Status.UNSUPPORTED,
    "{set_name} does not support {release}",
    "Rebase that set, or select other sets.",
    is_aggregate=True,
)
NO_SUPPORTED_SET = DiagnosticCode(
    "set.none-supported",
    Status.UNSUPPORTED,
    "no selected set supports {release}",
    "Select another release or other sets.",
)
UNSUPPORTED_VERSION = DiagnosticCode(
    "set.unsupported-version",
    Status.UNSUPPORTED,
    "the set supports only {requirements}",
    "Rebase it to support this release.",
)
UNSUPPORTED_UPSTREAM = DiagnosticCode(
    "set.unsupported-upstream",
    Status.UNSUPPORTED,
    "the set has steps only for {upstreams:2}",
    "Apply it to that upstream.",
)
REQUIRED_SET_FAILED = DiagnosticCode(
    "set.required-set-failed",
    Status.CONFLICT,
    "the set requires {required_set}, whose status is {required_status}",
    "Rebase {required_set} first.",
)
UNSHIPPED_FILES = DiagnosticCode(
    "set.unshipped-files",
    Status.APPLIED,
    "the set also changes files that this release does not ship: {paths}",
    "",
)

BASE_UNAVAILABLE = DiagnosticCode(
    "diff.base-unavailable",
    Status.CONFLICT,
    "the base of {diff_file} cannot be rebuilt: {reason}",
    "Make the required sets apply to that release.",
)
EMPTY_DIFF = DiagnosticCode(
    "diff.empty", Status.UPSTREAMED, "the set changes nothing in this release", ""
)
BASE_FILE_MISSING = DiagnosticCode(
    "diff.file-missing",
    Status.CONFLICT,
    "{release} has no file {old_path}",
    "Make the change where the code is now, or drop it.",
)
BASE_FILE_DIFFERS = DiagnosticCode(
    "diff.file-differs",
    Status.CONFLICT,
    "the file in {release} differs from the one that the patch was made on",
    "Make the change manually, or drop it.",
)
HUNK_NOT_FOUND = DiagnosticCode(
    "diff.hunk-not-found",
    Status.CONFLICT,
    "no location in {release} matches the hunk for line {hunk_line}",
    "Apply the hunk manually, or drop it.",
)
MODE_TARGET_MISSING = DiagnosticCode(
    "diff.mode-target-missing",
    Status.CONFLICT,
    "the diff changes the mode of a file that no longer exists",
    "Change the mode of the file that replaces it, or drop the change.",
)

_OVERLAP_ACTION = "If the result is correct, make one set require the other."
SAME_STATEMENT = DiagnosticCode(
    "overlap.same-statement",
    Status.REVIEW,
    "{earlier_set} and {later_set} both change the same statement",
    _OVERLAP_ACTION,
)
SAME_INSERTION_POINT = DiagnosticCode(
    "overlap.same-insertion-point",
    Status.REVIEW,
    "{earlier_set} and {later_set} both insert code at the same position, and the order may matter",
    _OVERLAP_ACTION,
)
SAME_CHANGE = DiagnosticCode(
    "overlap.same-change",
    Status.REVIEW,
    "{earlier_set} and {later_set} both make the same change",
    _OVERLAP_ACTION,
)
CHANGED_BY_EARLIER_SETS = DiagnosticCode(
    "overlap.changed-by-earlier-sets",
    Status.CONFLICT,
    "the file was changed earlier by {earlier_sets}",
    "Check whether that change causes the conflict.",
)

FALLBACK_DIFF_MERGED = DiagnosticCode(
    "fallback.diff-merged",
    Status.APPLIED,
    "a rule failed, so its diff on {release} was merged instead",
    "",
)
NO_FALLBACK_RELEASE = DiagnosticCode(
    "fallback.no-release",
    Status.CONFLICT,
    "a rule failed, and the rules apply to no nearby release either",
    "Correct the rule, or make its change manually.",
)
