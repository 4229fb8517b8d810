"""Verify and audit the refreshed files, and attribute each failure to a merged function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from patcher._util.gc import pause_gc
from patcher._util.line_diff import LineChange
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.fs.views import PatchedFiles
from patcher.plugins.analysis.context import AnalysisContext
from patcher.plugins.auditor import audit_files
from patcher.plugins.findings import AuditFinding, Severity
from patcher.plugins.refresh.clone_merge import CloneMerge
from patcher.plugins.refresh.refreshed_file import RefreshedFile, list_applied_changes
from patcher.statuses import Status
from patcher.syntax.source import split_lines
from patcher.verify import find_new_faults, is_verification_fault
from patcher.verify.faults import Fault


class MergeFailure(NamedTuple):
    """A fault that turns `merge` into a conflict."""

    merge: CloneMerge
    diagnostic: Diagnostic
    changes: list[LineChange]
    """The changes of `merge` to enclose in conflict markers."""


@dataclass
class FileVerification:
    """The result for one file. Diagnostics have import paths and lines of `RefreshedFile.text`."""

    failures: list[MergeFailure] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """The errors in code that the refresh did not change."""

    def get_failures(self, merge: CloneMerge) -> list[MergeFailure]:
        return [failure for failure in self.failures if failure.merge is merge]

    def add_audit_error(self, error: AuditFinding, file: RefreshedFile) -> None:
        """Record `error` as a failure of the change that caused it, or else as preexisting."""
        merge = file.find_merge_at(error.line)
        preexisting = codes.PLUGIN_CODE_FAILS.create(
            finding=error.diagnostic, path=error.path, line=error.line, symbol=error.within
        )
        if merge is None:
            # An error outside the refreshed functions is only a note.
            self.diagnostics.append(preexisting.with_status(Status.APPLIED))
            return
        failures = self.get_failures(merge)
        if changes := file.find_changes_at(merge, error.line):
            reported = [*merge.diagnostics, *(failure.diagnostic for failure in failures)]
            if not any(map(is_verification_fault, reported)):
                diagnostic = codes.MERGED_CODE_FAILS.create(
                    finding=error.diagnostic, path=error.path, line=error.line, symbol=error.within
                )
                self.failures.append(MergeFailure(merge, diagnostic, changes))
        elif not failures and merge.status is not Status.CONFLICT:
            self.diagnostics.append(preexisting)


def verify_refreshed_files(
    files: Sequence[RefreshedFile], context: AnalysisContext
) -> Mapping[str, FileVerification]:
    """Return the verification of each of `files` by import path. Clear the caches of `context`."""
    edits = {file.path: file.encode_text() for file in files}
    original_files = context.program.files
    context.clear_caches()
    verifications = {}
    for file in files:
        with pause_gc():
            faults = find_new_faults(
                original_files, PatchedFiles(original_files, edits), [file.path]
            )
        failures = [failure for fault in faults for failure in _attribute_fault(fault, file)]
        verifications[file.path] = FileVerification(failures)

    files_by_path = {file.path: file for file in files}
    refreshed_context = AnalysisContext({**context.program.plugin_files, **edits}, context.history)
    for finding in audit_files(files_by_path, refreshed_context):
        if finding.severity is Severity.ERROR:
            verifications[finding.path].add_audit_error(finding, files_by_path[finding.path])
    return verifications


def _attribute_fault(fault: Fault, file: RefreshedFile) -> list[MergeFailure]:
    """Blame the function that contains `fault`, else those that it names, else all in `file`."""
    name, diagnostic = fault.finding.name, fault.to_diagnostic()
    if fault.path == file.path and (merge := file.find_merge_at(fault.line)):
        changes = file.find_changes_at(merge, fault.line) or _find_changes_of_name(merge, name)
        return [MergeFailure(merge, diagnostic, changes)]
    named_merges = [
        merge
        for merge in file.changed_merges
        if name in merge.clone.plugin_function.location.symbol
    ]
    return [
        MergeFailure(merge, diagnostic, _find_changes_of_name(merge, name))
        for merge in named_merges or file.changed_merges
    ]


def _find_changes_of_name(merge: CloneMerge, name: str) -> list[LineChange]:
    """Return the changes of `merge` that replace a line with `name`, or else its first change."""
    changes, original_lines = list_applied_changes(merge), split_lines(merge.original_text)
    matching_changes = [
        change for change in changes if any(name in original_lines[index] for index in change.old)
    ]
    return matching_changes or changes[:1]
