"""The vpatch library. It never prints; see docs/library.md."""

# Each name is imported on first use, so that `vpatch list` does not load the engine.
lazy from patcher.errors import BadInputError, EnvironmentFailedError, NeedsPersonError, VpatchError
lazy from patcher.plugins.findings import Audit
lazy from patcher.progress import Progress
lazy from patcher.releases.fetch import fetch_release
lazy from patcher.releases.release import Release
lazy from patcher.report import Report
lazy from patcher.sets.catalog import select_sets
lazy from patcher.statuses import Status
lazy from patcher.targets.installation import Installation
lazy from patcher.targets.tree import Tree
lazy from patcher.workflows.adopt import adopt
lazy from patcher.workflows.apply import apply
lazy from patcher.workflows.audit import audit
lazy from patcher.workflows.backport import BackportOptions, backport, continue_backport
lazy from patcher.workflows.build import build_wheel
lazy from patcher.workflows.capture import capture
lazy from patcher.workflows.diff import diff
lazy from patcher.workflows.edit import edit
lazy from patcher.workflows.export import export_branch, export_patches
lazy from patcher.workflows.imports.commands import import_commits, import_patches
lazy from patcher.workflows.imports.options import ImportOptions
lazy from patcher.workflows.merge import merge_file
lazy from patcher.workflows.rebase.commands import abort_rebase, continue_rebase, rebase
lazy from patcher.workflows.refresh import refresh
lazy from patcher.workflows.revert import revert
lazy from patcher.workflows.status import status
lazy from patcher.workflows.tree_lookup import find_edited, find_rebase
lazy from patcher.workflows.unpack import unpack

__all__ = [
    "Audit",
    "BackportOptions",
    "BadInputError",
    "EnvironmentFailedError",
    "ImportOptions",
    "Installation",
    "NeedsPersonError",
    "Progress",
    "Release",
    "Report",
    "Status",
    "Tree",
    "VpatchError",
    "abort_rebase",
    "adopt",
    "apply",
    "audit",
    "backport",
    "build_wheel",
    "capture",
    "continue_backport",
    "continue_rebase",
    "diff",
    "edit",
    "export_branch",
    "export_patches",
    "fetch_release",
    "find_edited",
    "find_rebase",
    "import_commits",
    "import_patches",
    "merge_file",
    "rebase",
    "refresh",
    "revert",
    "select_sets",
    "status",
    "unpack",
]
