"""Codes for `vpatch export`."""

from patcher.diagnostics.model import DiagnosticCode
from patcher.statuses import Status

NO_CHANGES = DiagnosticCode(
    "export.no-changes",
    Status.CONFLICT,
    "the selected sets change nothing in {upstream} {version}, so there is no commit to export",
    "Select other sets or another release.",
)
UNSHIPPED_FILES_OMITTED = DiagnosticCode(
    "export.unshipped-files-omitted",
    Status.APPLIED,
    "changes to files that the release does not ship are omitted",
    "To include them, export for a git clone with `--repo`.",
)
PATCH_FILE = DiagnosticCode(
    "export.patch-file",
    Status.APPLIED,
    "the set {name} is exported as {filename}",
    "",
)
