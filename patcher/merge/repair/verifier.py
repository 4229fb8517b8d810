"""Verify the merged files, repair what can be repaired, and attribute each fault to an edit."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.diagnostics.codes.verify import AFFECTED_FILE
from patcher.fs.views import Edits, Files, PatchedFiles
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.file_merge import parse_python_versions
from patcher.merge.merged_file import MergedFile, MergedHunk
from patcher.merge.repair.unapplied_edits import is_caused_by_conflict
from patcher.semantic.program import Program
from patcher.semantic.resolver import Resolver
from patcher.statuses import Status
from patcher.syntax.nodes import get_line_range, iter_blocks
from patcher.syntax.source import ParseError, parse_source, split_lines
from patcher.verify import Fault, OriginalChange, find_new_faults, is_preexisting_fault
from patcher.verify.faults import FaultKind, FaultSeverity
from patcher.verify.removed_attributes import RemovedAttributeChecker
lazy from patcher.merge.repair.repairer import FileRepairer, RepairSources

MAX_REPAIR_ROUNDS = 3
"""A repair can need another: an added import may have to be redirected in turn."""
MAX_EXTRA_HUNK_LINES = 2
"""A hunk with more lines than this outside a faulty statement is too large to mark as a whole."""


class MergeVerifier:
    """Verifies one merge. It edits the text and the hunks of `merged_files`.

    `merged_files` and `other_edits` are by tree path, and together give the merged tree. The
    former take precedence. `their_edits` are by import path.
    """

    def __init__(
        self,
        base_files: Files,
        their_edits: Edits,
        our_files: Files,
        merged_files: Mapping[str, MergedFile],
        other_edits: Edits,
    ) -> None:
        self._base_files, self._their_edits, self._our_files = base_files, their_edits, our_files
        self._merged_files, self._other_edits = merged_files, other_edits
        self.their_files = PatchedFiles(
            base_files, {base_files.to_tree_path(path): text for path, text in their_edits.items()}
        )
        self._get_original_change = cache(self._create_original_change)

    def build_merged_tree(self) -> PatchedFiles:
        """Return our tree with the current text of every merged file."""
        contents = {path: file.content for path, file in self._merged_files.items()}
        return PatchedFiles(self._our_files, {**self._other_edits, **contents})

    def verify_and_repair(self) -> list[Fault]:
        """Report each remaining fault in a merged file on a hunk. Return those in other files."""
        faults, introduced_faults = self._repair_until_stable()
        reported_names = {(fault.path, fault.finding.name) for fault in faults}
        for fault in self._find_removed_attributes():
            if (fault.path, fault.finding.name) not in reported_names:
                faults.append(fault)
                introduced_faults.append(fault)

        external_faults = []
        for fault in faults:
            is_introduced = fault in introduced_faults
            diagnostic = _create_fault_diagnostic(fault, is_introduced=is_introduced)
            if diagnostic is None:
                continue
            if file := self._merged_files.get(fault.path):
                hunk = find_or_add_hunk(file, fault.line, name=fault.finding.name)
                hunk.add_diagnostics(diagnostic)
            elif diagnostic.status is Status.CONFLICT:
                external_faults.append(fault)
            else:
                self._report_on_changed_file(fault, is_introduced=is_introduced)
        return external_faults

    def _report_on_changed_file(self, fault: Fault, *, is_introduced: bool) -> None:
        """Report `fault`, which is in an unchanged file, on the edit that most likely causes it."""
        file = self._merged_files.get(fault.changed_path)
        if not (file and file.hunks):
            return
        diagnostic = AFFECTED_FILE.create(
            other_path=fault.path,
            other_line=fault.line,
            fault=fault.finding.diagnostic,
            source_line=fault.source_line,
        )
        if not is_introduced:
            diagnostic = create_diagnostic(codes.PREEXISTING_FAULT, fault=diagnostic)
        _guess_causing_hunk(file, fault.finding.name).add_diagnostics(diagnostic)

    def _repair_until_stable(self) -> tuple[list[Fault], list[Fault]]:
        """Return all faults that remain after the repairs, and those that the merge introduced."""
        faults: list[Fault] = []
        pending_paths = [*self._other_edits, *self._merged_files]
        remaining_rounds = MAX_REPAIR_ROUNDS
        while True:
            merged_tree = self.build_merged_tree()
            changed_paths = [
                path
                for path in dict.fromkeys(pending_paths)
                if merged_tree.edits[path] != self._our_files.read(path)
            ]
            faults = [fault for fault in faults if fault.changed_path not in pending_paths]
            faults += find_new_faults(self._our_files, merged_tree, changed_paths, is_merge=True)
            resolver = Resolver(Program(merged_tree))
            faults = [
                fault
                for fault in faults
                if not is_caused_by_conflict(fault, self._merged_files, resolver)
            ]
            introduced_faults = [fault for fault in faults if not self._is_preexisting(fault)]
            repaired_paths = (
                self._repair_files(introduced_faults, merged_tree) if remaining_rounds else []
            )
            if not repaired_paths:
                return faults, introduced_faults
            remaining_rounds -= 1
            # A fault in a repaired file is found again by verifying the file that caused it.
            causes = [fault.changed_path for fault in faults if fault.path in repaired_paths]
            pending_paths = repaired_paths + causes

    def _repair_files(self, faults: list[Fault], merged_tree: Files) -> list[str]:
        """Try to repair `faults`, and return the tree paths of the files that changed."""
        if not faults:
            return []
        sources = RepairSources.from_files(
            ours=self._our_files, theirs=self.their_files, merged=merged_tree
        )
        repaired_paths = []
        for tree_path, file in self._merged_files.items():
            file_faults = [fault for fault in faults if fault.path == tree_path and fault.line]
            is_compilable = all(fault.finding.kind is not FaultKind.SYNTAX for fault in file_faults)
            if not (file_faults and file.hunks and is_compilable):
                continue
            repairer = FileRepairer(tree_path, sources)
            outcomes = {
                fault: repairer.repair_fault(
                    fault, file.find_hunk_at(fault.line - 1) or file.hunks[0]
                )
                for fault in dict.fromkeys(file_faults)
            }
            for fault, outcome in outcomes.items():
                if reasons := [
                    reason.locate(symbol=fault.symbol) for reason in outcome.review_reasons
                ]:
                    find_or_add_hunk(file, fault.line, name=fault.finding.name).add_diagnostics(
                        *reasons
                    )
            is_any_repaired = any(outcome.is_repaired for outcome in outcomes.values())
            if is_any_repaired and (text := repairer.render_text()) != file.text:
                file.replace_text(text)
                repaired_paths.append(tree_path)
        return repaired_paths

    def _find_removed_attributes(self) -> Iterator[Fault]:
        """Yield the uses of attributes that ours removed everywhere, whatever their receiver is."""
        their_contents = filter(None, self._their_edits.values())
        checker = RemovedAttributeChecker(self._base_files, self._our_files, their_contents)
        for tree_path, file in self._merged_files.items():
            for source in parse_python_versions(tree_path, file.content):
                yield from checker.find_faults(tree_path, source)
                yield from checker.find_reflection_faults(tree_path, source)

    def _is_preexisting(self, fault: Fault) -> bool:
        """Return whether theirs has `fault` on its own base, so that the merge did not cause it."""
        file = self._merged_files.get(fault.changed_path)
        change_paths = {hunk.change_path for hunk in file.hunks} if file else set()
        change_paths = change_paths or {self._our_files.to_import_path(fault.changed_path)}
        return is_preexisting_fault(fault, map(self._get_original_change, change_paths))

    def _create_original_change(self, change_path: str) -> OriginalChange:
        changed_paths = [self._base_files.to_tree_path(change_path)]
        return OriginalChange(self._base_files, self.their_files, changed_paths, is_merge=True)


def find_statement_lines(text: str, line_number: int) -> range:
    """Return the zero-based lines of the simple statement at the one-based `line_number`.

    In the header of a clause or a definition, or if `text` does not parse, that is only the given
    line. For `line_number` 0, which means the whole file, the range is empty.
    """
    if not line_number:
        return range(0)
    with suppress(ParseError):
        for node_path in parse_source(text).iter_node_paths(line_number):
            node = node_path[-1]
            if isinstance(node, ast.stmt) and not any(iter_blocks(node)):
                line_numbers = get_line_range(node)
                return range(line_numbers.start - 1, line_numbers.stop - 1)
    return range(line_number - 1, line_number)


def _create_fault_diagnostic(fault: Fault, *, is_introduced: bool) -> Diagnostic | None:
    """Return the diagnostic for `fault`, or None if its author may have meant it."""
    severity = fault.finding.severity
    if is_introduced:
        is_review = severity is FaultSeverity.REVIEW_IF_MERGED
        return fault.to_diagnostic().with_status(Status.REVIEW if is_review else Status.CONFLICT)
    if severity is not FaultSeverity.ERROR:
        return None
    diagnostic = fault.finding.diagnostic
    return create_diagnostic(codes.PREEXISTING_FAULT, fault=diagnostic, symbol=fault.symbol)


def find_or_add_hunk(
    file: MergedFile, line: int, *, name: str = "", change_path: str | None = None
) -> MergedHunk:
    """Return the hunk that wrote the statement at `line`, or add a hunk for only that statement.

    A new hunk belongs to `change_path`, or else to the edit that most likely concerns `name`.
    """
    line_indexes = find_statement_lines(file.text, line)
    enclosing_hunk = file.find_hunk_at(line - 1)
    max_length = len(line_indexes) + MAX_EXTRA_HUNK_LINES
    if (
        enclosing_hunk
        and enclosing_hunk.is_applied
        and len(enclosing_hunk.line_indexes) <= max_length
    ):
        return enclosing_hunk

    statement = "".join(split_lines(file.text)[line_indexes.start : line_indexes.stop])
    is_in_ours = enclosing_hunk is None or statement in enclosing_hunk.alternative_text
    our_text = statement if is_in_ours else ""
    cause = enclosing_hunk or _guess_causing_hunk(file, name)
    hunk = MergedHunk(
        change_path=change_path or cause.change_path,
        line_indexes=line_indexes,
        base_text=our_text,
        alternative_text=our_text,
        base_symbol=cause.base_symbol,
    )
    file.hunks.append(hunk)
    return hunk


def _guess_causing_hunk(file: MergedFile, name: str) -> MergedHunk:
    """Return the first hunk that replaced text with `name`, or else the first hunk."""
    hunks = [hunk for hunk in file.hunks if hunk.status is not Status.UPSTREAMED] or file.hunks
    return next((hunk for hunk in hunks if name and name in hunk.base_text), hunks[0])
