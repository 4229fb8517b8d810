"""The diagnostics about trees, installations and wheels."""

from patcher.diagnostics.model import DiagnosticCode
from patcher.statuses import Status

_RESTORE_ACTION = "Run `vpatch apply` to patch it again, or `vpatch revert`."

# The state of a patched tree.

FILE_MODIFIED = DiagnosticCode(
    "deploy.file-modified",
    Status.CONFLICT,
    "the file was edited after it was patched",
    "Record the edit with `vpatch capture`, or undo it.",
)
FILE_REVERTED = DiagnosticCode(
    "deploy.file-reverted", Status.CONFLICT, "the file has its unpatched contents", _RESTORE_ACTION
)
FILE_MISSING = DiagnosticCode(
    "deploy.file-missing", Status.CONFLICT, "the patched file is missing", _RESTORE_ACTION
)
FILE_MODE_CHANGED = DiagnosticCode(
    "deploy.file-mode-changed",
    Status.CONFLICT,
    "the executable bit changed after the file was patched",
    _RESTORE_ACTION,
)
FILES_TRUNCATED = DiagnosticCode(
    "deploy.files-truncated",
    Status.CONFLICT,
    "files of the release are empty, as after a power failure: {paths:5}",
    "Repeat the `vpatch apply` command that wrote the tree.",
)
WRITE_INTERRUPTED = DiagnosticCode(
    "deploy.write-interrupted",
    Status.CONFLICT,
    "a write was interrupted",
    "Run `vpatch apply` or `vpatch revert`, which first roll it back.",
)
REBASE_IN_PROGRESS = DiagnosticCode(
    "deploy.rebase-in-progress",
    Status.CONFLICT,
    "a rebase has stopped in this tree",
    "Run `vpatch rebase` with `--continue` or `--abort`.",
)
SET_NOT_APPLIED = DiagnosticCode(
    "deploy.set-not-applied",
    Status.CONFLICT,
    "{set_name} is not applied",
    "Apply it with `vpatch apply`.",
)
FILES_IGNORED = DiagnosticCode(
    "deploy.files-ignored",
    Status.APPLIED,
    "ignored editor and build artifacts: {paths:5}",
    "",
)
CHECKOUT_VERSION = DiagnosticCode(
    "deploy.checkout-version",
    Status.APPLIED,
    "setuptools-scm gives a modified checkout a development version",
    "To keep the release's version, install it with SETUPTOOLS_SCM_PRETEND_VERSION={version}.",
)
SOURCES_ONLY = DiagnosticCode(
    "deploy.sources-only",
    Status.APPLIED,
    "the tree has only the wheel's sources, without its compiled libraries",
    "",
)

# Installations.

PACKAGE_SHADOWED = DiagnosticCode(
    "deploy.package-shadowed",
    Status.CONFLICT,
    "{python} imports {package} from {directory}, not from {root}",
    "Patch that copy with --tree, or remove it from the import path.",
)
PATCH_OVERWRITTEN = DiagnosticCode(
    "deploy.patch-overwritten",
    Status.CONFLICT,
    "{distribution} was reinstalled over its patch",
    _RESTORE_ACTION,
)
PATCH_REMOVED = DiagnosticCode(
    "deploy.patch-removed",
    Status.CONFLICT,
    "{distribution} was patched, but a reinstall or a revert has removed the patch",
    "Patch it again with `vpatch apply`, or confirm the removal with `vpatch revert`.",
)
DISTRIBUTION_UNPATCHED = DiagnosticCode(
    "deploy.distribution-unpatched",
    Status.CONFLICT,
    "none of your sets for {distribution} is applied ({set_names:5})",
    "Run `vpatch apply {target_option}`.",
)
EDITABLE_INSTALL = DiagnosticCode(
    "deploy.editable-install",
    Status.APPLIED,
    "{distribution} is an editable install of {root}",
    "",
)
EDITABLE_VERSION_MISMATCH = DiagnosticCode(
    "deploy.editable-version-mismatch",
    Status.APPLIED,
    "{distribution} was installed as {installed_version}, which plugins may compare, "
    "but its checkout is {version}",
    "Reinstall it with SETUPTOOLS_SCM_PRETEND_VERSION={version}.",
)
STALE_WHEEL_VERSION = DiagnosticCode(
    "deploy.stale-wheel-version",
    Status.APPLIED,
    "the installed version is still {version}, but the files differ from that wheel's",
    "To restore them, install the wheel with --force-reinstall.",
)
FILES_OUTSIDE_PACKAGE = DiagnosticCode(
    "deploy.files-outside-package",
    Status.APPLIED,
    "files outside the package stay in the set and are not written: {paths}",
    "",
)

# Wheels.

WHEEL_PYTHON_SPECIFIC = DiagnosticCode(
    "deploy.wheel-python-specific",
    Status.APPLIED,
    "the wheel supports only one version of Python",
    "Select another with --python.",
)
UNCOMMITTED_EDITS_EXCLUDED = DiagnosticCode(
    "deploy.uncommitted-edits-excluded",
    Status.APPLIED,
    "the build uses the last commit of {root}, without uncommitted edits",
    "",
)
BUILD_VERSION_DIFFERS = DiagnosticCode(
    "deploy.build-version-differs",
    Status.APPLIED,
    "the build gave the wheel the version {built_version}, not {version}",
    "",
)
