"""The codes of the commands that write sets: import, rebase, edit and capture."""

from patcher.diagnostics.model import DiagnosticCode
from patcher.statuses import Status

DIFF_RECORDED = DiagnosticCode(
    "record.diff-recorded",
    Status.APPLIED,
    ("recorded as {diff_file} for {requirement}", ", on top of {required_sets}"),
    "",
    is_transient=True,
)
RULES_EXTENDED = DiagnosticCode(
    "record.rules-extended",
    Status.APPLIED,
    "the set's rules now also support {requirement}",
    "",
    is_transient=True,
)
BUNDLED_SET_COPIED = DiagnosticCode(
    "record.bundled-set-copied",
    Status.APPLIED,
    "the bundled set {set_name} was copied to {directory}",
    "",
)
NEW_SET = DiagnosticCode(
    "record.new-set",
    Status.APPLIED,
    ("{set_name} is a new set", " (a similar name is {similar_name})"),
    "",
    is_transient=True,
)

REJECT_FILE_WRITTEN = DiagnosticCode(
    "resolve.reject-file-written",
    Status.CONFLICT,
    "the change that could not be applied is in {reject_path}",
    "Make the change manually or drop it, then delete that file.",
)
REJECT_FILE_REMAINS = DiagnosticCode(
    "resolve.reject-file-remains",
    Status.CONFLICT,
    "the reject file still exists",
    "Make its change manually or drop it, then delete the file.",
)
MARKERS_REMAIN = DiagnosticCode(
    "resolve.markers-remain",
    Status.CONFLICT,
    "the file still has conflict markers",
    "Resolve the conflict and delete the markers.",
)

PENDING_SETS = DiagnosticCode(
    "rebase.pending-sets", Status.APPLIED, "sets that remain to be rebased: {set_names}", ""
)
TREE_KEPT = DiagnosticCode(
    "rebase.tree-kept", Status.APPLIED, "the tree has your edits, so it is kept as {directory}", ""
)

NO_NEW_EDITS = DiagnosticCode(
    "capture.no-new-edits", Status.APPLIED, "the tree has no new edit, so the set is unchanged", ""
)
OTHER_DIFFS_OUTDATED = DiagnosticCode(
    "capture.other-diffs-outdated",
    Status.APPLIED,
    "the set's diffs for {versions:5} lack this edit",
    "Edit the set on those releases too.",
)
DEPENDENT_SETS_OUTDATED = DiagnosticCode(
    "capture.dependent-sets-outdated",
    Status.APPLIED,
    "other sets were made on the previous version of {set_name}: {dependent_sets:5}",
    "Check them with `vpatch rebase --upstream {requirement}`.",
)

ALREADY_UPSTREAMED = DiagnosticCode(
    "import.already-upstreamed",
    Status.UPSTREAMED,
    "{release} already has this change, so it was not imported",
    "",
)
IMPORTED_BY_MERGE = DiagnosticCode(
    "import.merged",
    Status.APPLIED,
    "the patch was made on another version of these files, and was merged into this one",
    "",
)
REVIEW_DEFERRED = DiagnosticCode(
    "import.review-deferred",
    Status.APPLIED,
    "the patch was made on another version of these files, so `apply` will ask for a review",
    "",
)
REQUIRES_SETS = DiagnosticCode(
    "import.requires-sets", Status.APPLIED, "the set requires {required_sets}", ""
)
MERGE_COMMIT = DiagnosticCode(
    "import.merge-commit",
    Status.APPLIED,
    "the commit is a merge, so the set has all changes against its first parent",
    "",
)
EMPTY_COMMIT = DiagnosticCode(
    "import.empty-commit", Status.APPLIED, "{commit} changes no file, so it was not imported", ""
)
LATER_PATCHES_SKIPPED = DiagnosticCode(
    "import.later-patches-skipped",
    Status.APPLIED,
    "the patches after the one that failed were not imported: {sources}",
    "Import them once that patch is resolved.",
)
NOTHING_TO_IMPORT = DiagnosticCode(
    "import.nothing-to-import",
    Status.UNSUPPORTED,
    "there is nothing to import",
    "Name a release that lacks the change.",
)
