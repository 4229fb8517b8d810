"""Find values that the change's new code reads and that the target now computes differently."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import validation as codes
from patcher.merge.validation.accesses import collect_accesses, index_stores, sum_accesses
from patcher.merge.validation.outline import LogicalLine, Scope, are_exclusive
from patcher.merge.validation.versions import (
    FileVersions,
    ScopeIndex,
    list_added_lines,
    match_equal_lines,
    quote_lines,
    report_line,
)
from patcher.syntax.nodes import get_dotted_name


def check_changed_definitions(file: FileVersions) -> Iterator[Diagnostic]:
    """Report each variable or attribute that the change newly reads and the target redefines."""
    if file.is_one_sided:
        return
    for key, result in file.result.items():
        ours, theirs = file.ours.get(key), file.theirs.get(key)
        if theirs is None or (ours and ours.raw_text == result.raw_text):
            continue
        if result.symbol or file.is_same_file:
            yield from _check_scope(file, ours, theirs, result)


def _check_scope(
    file: FileVersions, ours: Scope | None, theirs: Scope, result: Scope
) -> Iterator[Diagnostic]:
    new_reads = sum_accesses(result.lines).reads - sum_accesses(ours.lines if ours else []).reads
    counterparts = dict(match_equal_lines(result, theirs))
    for reader in list_added_lines(result, ours) if ours else result.lines:
        original = counterparts.get(reader)
        if original is None:
            continue
        for name in sorted(collect_accesses(reader).reads.keys() & new_reads.keys()):
            expected = _list_reaching_stores(theirs, original, name)
            actual = _list_reaching_stores(result, reader, name)
            if expected or actual:
                changed_stores = _ValueComparer(file).find_changed_stores(expected, actual)
            else:
                changed_stores = _find_changed_attribute_stores(file, theirs, result, name)
            if changed_stores:
                excerpt = quote_lines(result, changed_stores)
                yield report_line(
                    codes.DEFINITION_CHANGED, result, reader, name=name, excerpt=excerpt
                )
                del new_reads[name]


def _list_reaching_stores(scope: Scope, reader: LogicalLine, name: str) -> list[LogicalLine]:
    """Return the stores of `name` in `scope` whose value `reader` can see, ignoring back edges."""
    stores: list[LogicalLine] = []
    for line in index_stores(scope).get(name, ()):
        if line.line >= reader.line:
            break
        if not are_exclusive(line, reader):
            dominates = reader.branches[: len(line.branches)] == line.branches
            if dominates and name not in collect_accesses(line).reads:
                stores.clear()
            stores.append(line)
    return stores


def _list_attribute_stores(scopes: ScopeIndex, method: Scope, name: str) -> list[LogicalLine]:
    """Return the stores of `name`, if that is `self.ATTRIBUTE`, in the class of `method`."""
    if not re.fullmatch(r"self\.\w+", name):
        return []
    return [
        line
        for scope in scopes.values()
        if scope.parent is method.parent and scope.is_function and scope.mentions(name)
        for line in index_stores(scope).get(name, ())
    ]


def _find_changed_attribute_stores(
    file: FileVersions, theirs: Scope, result: Scope, name: str
) -> list[LogicalLine]:
    """Return the stores by which other methods now give the attribute `name` another kind of value.

    An additional store that only resets the attribute, or updates it from itself, is not one.
    """
    expected = _list_attribute_stores(file.theirs, theirs, name)
    actual = _list_attribute_stores(file.result, result, name)
    comparer = _ValueComparer(file, ignore_arguments=True)
    changed_stores = comparer.find_changed_stores(expected, actual)
    if len(actual) - len(changed_stores) < len(expected):
        return changed_stores
    return [
        store
        for store in changed_stores
        if name not in collect_accesses(store).reads
        and not isinstance(getattr(store.node, "value", None), ast.Constant)
    ]


@dataclass(frozen=True)
class _ValueComparer:
    """Decides whether the target's version of an assignment still assigns the same value."""

    file: FileVersions
    ignore_arguments: bool = False
    """Whether any two calls of one function that is not a builtin give the same kind of value."""

    def find_changed_stores(
        self, expected: Sequence[LogicalLine], actual: Sequence[LogicalLine]
    ) -> list[LogicalLine]:
        """Return the `actual` stores that assign another value than every `expected` one."""
        if not expected:
            return []  # an undefined or newly shadowed name is a matter for the binding checks
        return [new for new in actual if not any(self._is_same_store(old, new) for old in expected)]

    def _is_same_store(self, old: LogicalLine, new: LogicalLine) -> bool:
        if old.text == new.text:
            return True
        old_assignment, new_assignment = _get_assignment(old), _get_assignment(new)
        if old_assignment is None or new_assignment is None:
            return False
        (old_targets, old_value), (new_targets, new_value) = old_assignment, new_assignment
        return old_targets == new_targets and self._is_same_value(old_value, new_value)

    def _is_same_value(self, old: ast.expr, new: ast.expr) -> bool:
        if ast.compare(old, new):
            return True
        match old, new:
            case ast.Call(), ast.Call():
                return self._is_same_call(old, new)
            case ast.ListComp(ast.Call()), ast.ListComp() if self.ignore_arguments:
                return self._is_same_value(old.elt, new.elt)
        return False

    def _is_same_call(self, old: ast.Call, new: ast.Call) -> bool:
        callee = get_dotted_name(new.func)
        if hasattr(builtins, callee) or not self._is_same_callee(old.func, new.func):
            return False
        # An instance of the same class is the same kind of value. A call that only gains or only
        # loses arguments follows a change of the callee's signature.
        is_constructor = callee.rpartition(".")[2].lstrip("_")[:1].isupper()
        old_arguments, new_arguments = _collect_arguments(old), _collect_arguments(new)
        return (
            self.ignore_arguments
            or is_constructor
            or old_arguments <= new_arguments
            or old_arguments >= new_arguments
        )

    def _is_same_callee(self, old: ast.expr, new: ast.expr) -> bool:
        """Return whether the callees are equal, or the target replaced the name in the file."""
        if ast.compare(old, new):
            return True
        old_name, new_name = (get_dotted_name(callee).rpartition(".")[2] for callee in (old, new))
        base_module, our_module = self.file.base["", 0], self.file.ours["", 0]
        return bool(old_name and new_name) and not (
            our_module.mentions(old_name) or base_module.mentions(new_name)
        )


def _collect_arguments(call: ast.Call) -> set[str]:
    return {ast.unparse(value) for value in (*call.args, *(k.value for k in call.keywords))}


def _get_assignment(line: LogicalLine) -> tuple[str, ast.expr] | None:
    """Return the targets and the value of `line`, if it is a plain assignment."""
    match line.node:
        case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
            return ast.unparse(target), value
    return None
