"""Find edits of the target that can change the effect of the change's edits in the same scope."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from patcher._util.line_diff import diff_lines_anchored
from patcher.diagnostics import Diagnostic, DiagnosticCode
from patcher.diagnostics.codes import validation as codes
from patcher.merge.validation.accesses import Accesses, collect_accesses, sum_accesses
from patcher.merge.validation.outline import LogicalLine, Scope, are_exclusive
from patcher.merge.validation.versions import FileVersions, ScopeVersions, quote_lines, report_line
from patcher.syntax.nodes import DefinitionNode

_LOGGING_CALL = re.compile(r"(?i)(.*\.)?_?(log|logger|logging|warnings)\.\w+|print")
_LOOP = ast.For | ast.AsyncFor | ast.While

type _SelectCounts = Callable[[Accesses], Counter[str]]


def check_interference(file: FileVersions) -> Iterator[Diagnostic]:
    if file.is_one_sided:
        return
    for versions in file.edited_scopes:
        if not versions.is_one_sided and versions.result.raw_text != versions.ours.raw_text:
            checker = _ScopeChecker(versions)
            yield from checker.check_added_exits()
            yield from checker.check_duplicate_effects()
            yield from checker.check_overwritten_stores()
            yield from checker.check_added_uses()
            yield from checker.check_calls_beside_deletions()


class _ScopeChecker:
    def __init__(self, versions: ScopeVersions) -> None:
        self._versions = versions
        self._base = sum_accesses(versions.base.lines)
        self._ours = sum_accesses(versions.ours.lines)
        self._theirs = sum_accesses(versions.theirs.lines)
        self._result = sum_accesses(versions.result.lines)

    def check_added_exits(self) -> Iterator[Diagnostic]:
        """Report the first edit that more exit statements can skip than on its own side."""
        versions = self._versions
        result_exits, their_exits = _list_exits(versions.result), _list_exits(versions.theirs)
        if len(result_exits) <= len(their_exits):
            return
        for line in versions.their_new_lines:
            original = versions.their_counterparts.get(line)
            if original is None or _is_only_logging(line):
                continue
            exits = [exit_line for exit_line in result_exits if _can_skip(exit_line, line)]
            if len(exits) > sum(_can_skip(exit_line, original) for exit_line in their_exits):
                new_exits = [e for e in exits if e not in versions.their_counterparts] or exits
                yield self._report(
                    codes.EXIT_ADDED, line, new_exits, keyword=new_exits[0].tokens[0]
                )
                return

    def check_duplicate_effects(self) -> Iterator[Diagnostic]:
        """Report a call or an assignment that the result has from each side."""
        checks = (codes.SAME_CALL_ADDED, _get_effect_calls), (codes.SAME_STORE_ADDED, _get_stores)
        for code, select in checks:
            result = select(self._result)
            for name in (result - select(self._ours)) & (result - select(self._theirs)):
                their_lines = _select_lines(self._versions.their_new_lines, name, select)
                our_lines = _select_lines(self._versions.our_new_lines, name, select)
                pairs = [
                    (their_line, our_line)
                    for their_line in their_lines
                    for our_line in our_lines
                    if not are_exclusive(their_line, our_line)
                    and not _have_distinct_keys(their_line, our_line)
                ]
                if pairs and not _LOGGING_CALL.fullmatch(name) and name != "_":
                    yield self._report(code, pairs[0][0], [pairs[0][1]], name=name)

    def check_overwritten_stores(self) -> Iterator[Diagnostic]:
        """Report a modified assignment of the change that a new one of the target overwrites."""
        versions = self._versions
        for name in self._result.stores - self._theirs.stores:
            if self._result.stores[name] > self._ours.stores[name]:
                continue  # both sides add a store, which `check_duplicate_effects` reports
            for store in _select_lines(versions.their_new_lines, name, _get_stores):
                overwrites = [
                    line
                    for line in _select_lines(versions.our_new_lines, name, _get_stores)
                    if line.line > store.line
                    and name not in collect_accesses(line).reads
                    and not are_exclusive(line, store)
                ]
                if overwrites and name != "_":
                    yield self._report(codes.STORE_OVERWRITTEN, store, overwrites, name=name)
                    break

    def check_added_uses(self) -> Iterator[Diagnostic]:
        """Report new uses by the target of a name that the change stops using, or assigns later."""
        versions = self._versions
        added_reads = self._ours.reads - self._base.reads
        removed_calls = self._base.effect_calls - self._theirs.effect_calls
        for name in added_reads:
            readers = _select_lines(versions.our_new_lines, name, _get_reads)
            if not readers or _LOGGING_CALL.fullmatch(name):
                continue
            is_eliminated = name in self._base.reads and name not in self._theirs.reads
            variable = name.partition(".")[0]
            if self._ours.stores[variable] > self._base.stores[variable]:
                is_eliminated = False  # the target reads a value of its own under the same name
            if is_eliminated or name in removed_calls:
                yield self._report(codes.REMOVED_USE_ADDED, readers[0], readers, name=name)
            elif self._theirs.stores[name] > self._base.stores[name]:
                for store in _select_lines(versions.their_new_lines, name, _get_stores):
                    earlier_readers = [
                        reader
                        for reader in readers
                        if reader.line < store.line and not are_exclusive(reader, store)
                    ]
                    if earlier_readers:
                        yield self._report(codes.READER_ADDED, store, earlier_readers, name=name)
                        break

    def check_calls_beside_deletions(self) -> Iterator[Diagnostic]:
        """Report a call that the target adds next to side effects that the change deletes.

        If they share a variable, the call may have the effect that the change removes.
        """
        versions = self._versions
        base_texts = [line.text for line in versions.base.lines]
        our_insertions = {
            change.old.start: versions.ours.lines[change.new.start : change.new.stop]
            for change in diff_lines_anchored(
                base_texts, [line.text for line in versions.ours.lines]
            )
            if not change.old
        }
        for change in diff_lines_anchored(
            base_texts, [line.text for line in versions.theirs.lines]
        ):
            deleted_lines = versions.base.lines[change.old.start : change.old.stop]
            effects = [line for line in deleted_lines if _has_side_effect(line)]
            if change.new or not effects:
                continue
            variables = sum_accesses(effects).reads.keys() - {"self"}
            adjacent_texts = {
                line.text
                for index in (change.old.start, change.old.stop)
                for line in our_insertions.get(index, ())
                if _has_side_effect(line) and variables & collect_accesses(line).reads.keys()
            }
            if calls := [line for line in versions.our_new_lines if line.text in adjacent_texts]:
                yield self._report(codes.EFFECT_RESTORED, calls[0], calls, code=effects[0].text)

    def _report(
        self,
        code: DiagnosticCode,
        line: LogicalLine,
        our_lines: Sequence[LogicalLine],
        /,
        **arguments: object,
    ) -> Diagnostic:
        result = self._versions.result
        return report_line(code, result, line, excerpt=quote_lines(result, our_lines), **arguments)


def _list_exits(scope: Scope) -> list[LogicalLine]:
    """Return the exits of `scope`. A `raise` is left out, because it skips nothing silently."""
    return [
        line for line in scope.lines if isinstance(line.node, ast.Return | ast.Continue | ast.Break)
    ]


def _can_skip(exit_line: LogicalLine, line: LogicalLine) -> bool:
    if exit_line.line >= line.line or are_exclusive(exit_line, line):
        return False
    exited_type = DefinitionNode if isinstance(exit_line.node, ast.Return) else _LOOP
    exited = [branch for branch in exit_line.branches if isinstance(branch.statement, exited_type)]
    return not exited or exited[-1] in line.branches


def _have_distinct_keys(first: LogicalLine, second: LogicalLine) -> bool:
    """Return whether the lines are calls whose first arguments are different string literals.

    Such calls register different things, as `add_argument("--a")` and `add_argument("--b")` do.
    """
    match first.node, second.node:
        case (
            ast.Expr(ast.Call(args=[ast.Constant(str(first_key)), *_])),
            ast.Expr(ast.Call(args=[ast.Constant(str(second_key)), *_])),
        ):
            return first_key != second_key
    return False


def _has_side_effect(line: LogicalLine) -> bool:
    """Return whether `line` is a call other than logging, or assigns an attribute or an item."""
    accesses = collect_accesses(line)
    if accesses.effect_calls:
        return not _is_only_logging(line)
    return not all(name.isidentifier() for name in accesses.stores)


def _is_only_logging(line: LogicalLine) -> bool:
    return any(map(_LOGGING_CALL.fullmatch, collect_accesses(line).effect_calls))


def _select_lines(
    lines: Sequence[LogicalLine], name: str, select: _SelectCounts
) -> list[LogicalLine]:
    return [line for line in lines if name in select(collect_accesses(line))]


def _get_reads(accesses: Accesses) -> Counter[str]:
    return accesses.reads


def _get_stores(accesses: Accesses) -> Counter[str]:
    return accesses.stores


def _get_effect_calls(accesses: Accesses) -> Counter[str]:
    return accesses.effect_calls
