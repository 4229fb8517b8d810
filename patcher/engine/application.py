"""The result of applying one set to a workspace, and the builder that accumulates it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from packaging.version import Version

from patcher._util.line_diff import count_changed_lines
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import engine as codes
from patcher.diagnostics.codes.merge import PREEXISTING_FAULT
from patcher.engine.line_mapping import remap_file_result
from patcher.fs.views import Files
from patcher.patchfiles.changeset import Changeset
from patcher.patchfiles.file_diff import FileDiff
from patcher.report import FileResult, SetResult
from patcher.sets.plan import PlannedSet
from patcher.statuses import Status, get_worst_status
from patcher.workspace import FileRevision, Workspace
lazy from patcher.merge.diagnostics import create_diagnostic
lazy from patcher.verify import Fault

type RuleIndexes = Mapping[str, Collection[int]]
"""Indexes of rules, by the name of their rules file."""


class BasedDiff(NamedTuple):
    """A diff's changes, together with the files that it was made on."""

    base_files: Files
    changeset: Changeset
    base_label: str
    """The name of the base in conflict markers and messages."""
    is_base_exact: bool = True
    """If false, `base_files` only approximate the base, so no fault counts as preexisting."""


@dataclass(frozen=True, kw_only=True, eq=False)
class SetApplication:
    """The result of applying one set on top of the workspace `before`."""

    planned_set: PlannedSet
    before: Workspace
    after: Workspace
    """It has conflict markers wherever a merge failed."""
    file_results: Mapping[str, FileResult] = frozendict()
    """By import path. The lines of their diagnostics refer to `after`."""
    diagnostics: tuple[Diagnostic, ...] = ()
    """Those about the whole set."""
    skip_status: Status | None = None
    """The status of a set that was skipped because a precondition failed."""
    based_diffs: tuple[BasedDiff, ...] = ()
    """The diffs that were applied."""
    unshipped_diffs: tuple[FileDiff, ...] = ()
    """The set's changes to files that the release does not ship, such as its documentation."""
    failed_rules: RuleIndexes = frozendict()
    overlapping_sets: frozenset[str] = frozenset()
    """The earlier, unrelated sets whose edits interact with this set's."""
    fallback_version: Version | None = None
    """The release whose diff was merged instead of a rule that failed."""

    @property
    def name(self) -> str:
        return self.planned_set.patch_set.name

    @property
    def status(self) -> Status:
        return self.skip_status or _compute_set_status(self.file_results, self.unshipped_diffs)

    @property
    def is_skipped(self) -> bool:
        return self.skip_status is not None

    @property
    def has_failed(self) -> bool:
        """Whether later sets are applied to `before`, because `after` is not usable."""
        return self.status in (Status.UNSUPPORTED, Status.CONFLICT)

    def list_changed_paths(self) -> list[str]:
        """Return the sorted tree paths of the files that the set changed."""
        return self.after.list_changed_paths(self.before)

    def with_diagnostics(self, *diagnostics: Diagnostic) -> SetApplication:
        """Return a copy that also has `diagnostics` about the whole set."""
        return replace(self, diagnostics=(*self.diagnostics, *diagnostics))

    def with_file_diagnostics(self, import_path: str, *diagnostics: Diagnostic) -> SetApplication:
        """Return a copy in which the result for `import_path` also has `diagnostics`."""
        original = self.file_results[import_path]
        file_result = replace(original, diagnostics=list(original.diagnostics))
        file_result.add_diagnostics(*diagnostics)
        return replace(self, file_results={**self.file_results, import_path: file_result})

    def to_result(self, tree_files: Files | None = None) -> SetResult:
        """Return the set's entry in a report, with lines as they are in `tree_files`."""
        diagnostics = list(self.diagnostics)
        if unshipped_paths := {file_diff.path for file_diff in self.unshipped_diffs}:
            diagnostics.append(codes.UNSHIPPED_FILES.create(paths=unshipped_paths))
        set_files = self.after.files
        file_results = [
            remap_file_result(file_result, set_files, tree_files or set_files)
            for file_result in self.file_results.values()
        ]
        version = self.planned_set.patch_set.version
        return SetResult(self.name, version, self.status, file_results, diagnostics=diagnostics)


class ApplicationBuilder:
    """Accumulates the edits and results of one set's steps. See `SetApplication` for the fields."""

    def __init__(self, planned_set: PlannedSet, before: Workspace) -> None:
        self.planned_set = planned_set
        self.before = before
        self.after = before.copy()
        self.file_results: dict[str, FileResult] = {}
        self.diagnostics: list[Diagnostic] = []
        self.based_diffs: list[BasedDiff] = []
        self.unshipped_diffs: list[FileDiff] = []
        self.failed_rules: dict[str, set[int]] = {}
        self.overlapping_sets: set[str] = set()
        self.paths_changed_by_rules: set[str] = set()

    @property
    def name(self) -> str:
        return self.planned_set.patch_set.name

    @property
    def status(self) -> Status:
        return _compute_set_status(self.file_results, self.unshipped_diffs)

    def add_file_result(self, addition: FileResult) -> FileResult:
        """Merge `addition` into the set's result for the same file, and return that result."""
        result = self.file_results.setdefault(
            addition.path, FileResult(addition.path, addition.status)
        )
        result.targets = list(dict.fromkeys(result.targets + addition.targets))
        result.escalate_status(addition.status)
        result.add_diagnostics(*addition.diagnostics)
        return result

    def add_written_file(self, tree_path: str, import_path: str, content: bytes | None) -> None:
        """Add an `applied` result for a file that got `content` without a merge."""
        targets = [] if content is None else [tree_path]
        self.add_file_result(FileResult(import_path, Status.APPLIED, targets))

    def get_or_create_file_result(self, tree_path: str) -> FileResult:
        """Return the result that covers `tree_path`. A set can break a file without editing it."""
        import_path = self.after.files.to_import_path(tree_path)
        if import_path in self.file_results:
            return self.file_results[import_path]
        for result in self.file_results.values():
            if tree_path in result.targets:
                return result
        return self.add_file_result(FileResult(import_path, Status.APPLIED))

    def add_fault(self, fault: Fault, status: Status) -> None:
        """Report the verification `fault` with `status`, on the file that has it."""
        diagnostic = fault.to_diagnostic().with_status(status)
        self.get_or_create_file_result(fault.path).add_diagnostics(diagnostic)

    def add_preexisting_fault(self, fault: Fault) -> None:
        """Report `fault`, which the set also has on its own base, as a merge would."""
        diagnostic = create_diagnostic(
            PREEXISTING_FAULT,
            path=fault.path,
            line=fault.line,
            symbol=fault.symbol,
            fault=fault.finding.diagnostic,
        )
        self.get_or_create_file_result(fault.path).add_diagnostics(diagnostic)

    def remap_lines(self, old_files: Files, new_files: Files) -> None:
        """Convert the lines of the diagnostics added so far from `old_files` to `new_files`."""
        for import_path, result in self.file_results.items():
            if result.diagnostics:
                self.file_results[import_path] = remap_file_result(result, old_files, new_files)

    def add_line_counts(self) -> None:
        """Add the counts of added and removed lines to the file results. Call it once."""
        for path in self.after.list_changed_paths(self.before):
            added_count, removed_count = count_changed_lines(
                self.before.files.read(path), self.after.edits[path]
            )
            result = self.get_or_create_file_result(path)
            result.added += added_count
            result.removed += removed_count

    def build(self) -> SetApplication:
        """Append the set to the history of `after`, and return the application."""
        before_files, after_files = self.before.files, self.after.files
        self.after.set_names = (*self.before.set_names, self.name)
        unshipped_paths = [file_diff.path for file_diff in self.unshipped_diffs]
        for path in {*unshipped_paths, *self.after.list_changed_paths(self.before)}:
            revision = FileRevision(
                set_name=self.name,
                before=before_files.read(path),
                after=after_files.read(path),
                is_by_rules=path in self.paths_changed_by_rules,
            )
            self.after.history[path] = (*self.before.history.get(path, ()), revision)
        return self._create_application(skip_status=None)

    def build_skipped(self, reason: Diagnostic) -> SetApplication:
        """Return the application of a set whose remaining steps cannot run because of `reason`."""
        return self._create_application(skip_status=reason.status).with_diagnostics(reason)

    def _create_application(self, skip_status: Status | None) -> SetApplication:
        return SetApplication(
            planned_set=self.planned_set,
            before=self.before,
            after=self.after,
            file_results=self.file_results,
            diagnostics=tuple(self.diagnostics),
            skip_status=skip_status,
            based_diffs=tuple(self.based_diffs),
            unshipped_diffs=tuple(self.unshipped_diffs),
            failed_rules=self.failed_rules,
            overlapping_sets=frozenset(self.overlapping_sets),
        )


def _compute_set_status(
    file_results: Mapping[str, FileResult], unshipped_diffs: Collection[FileDiff]
) -> Status:
    if file_results:
        return get_worst_status(result.status for result in file_results.values())
    return Status.APPLIED if unshipped_diffs else Status.UPSTREAMED
