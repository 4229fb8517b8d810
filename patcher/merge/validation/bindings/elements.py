"""Compare the element that each constant index or unpacking in a side's new code selects."""

import ast
from collections.abc import Iterator

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import bindings as codes
from patcher.merge.validation.bindings.callees import infer_callee
from patcher.merge.validation.bindings.origins import find_variable
from patcher.merge.validation.bindings.pairing import NodePair, SideComparison
from patcher.semantic.parameters import get_call_signature
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.values import ClassValue, FunctionValue
from patcher.syntax.nodes import iter_scope_statements

_MAX_INDIRECTIONS = 4
"""How many variables and calls are followed from an expression to a sequence display."""

type Layout = tuple[str, ...]
"""The code of each element of a sequence, or the fields of a named tuple."""


def check_selected_elements(side: SideComparison) -> Iterator[Diagnostic]:
    """Report each selection whose element has another index in the result."""
    for pair in side.pairs:
        own, result = _get_selection(pair.own), _get_selection(pair.result)
        if not (own and result):
            continue
        own_layouts = list_layouts(own[0], pair.own.scope, side.own_resolver)
        if not own_layouts:
            continue
        result_layouts = list_layouts(result[0], pair.result.scope, side.result_resolver)
        for key in own[1].keys() & result[1].keys():
            expected = _select_elements(own_layouts, own[1][key])
            actual = _select_elements(result_layouts, result[1][key])
            if actual and _is_displaced(expected, actual, own_layouts, result_layouts):
                yield _report_element(pair, result[0], expected, actual)
                break


def list_layouts(
    node: ast.AST | None, scope: Scope, resolver: Resolver, depth: int = _MAX_INDIRECTIONS
) -> set[Layout]:
    """Return the known layouts of the sequences that `node` can evaluate to."""
    if depth < 0:
        return set()
    match node:
        case ast.Tuple(elements) | ast.List(elements):
            if not any(isinstance(element, ast.Starred) for element in elements):
                return {tuple(map(ast.unparse, elements))}
        case ast.Await(value):
            return list_layouts(value, scope, resolver, depth)
        case ast.Name() | ast.Attribute() if variable := find_variable(node, scope, resolver):
            return list_layouts(variable.assigned_value, variable.scope, resolver, depth - 1)
        case ast.Call(function):
            match infer_callee(function, scope, resolver):
                case FunctionValue(callee):
                    return list_returned_layouts(callee, resolver, depth - 1)
                case ClassValue(record) as constructor if (
                    "NamedTuple" in resolver.get_hierarchy(record).modeled_bases
                ) and (signature := get_call_signature(constructor, resolver)):
                    return {tuple(field.name for field in signature.positional)}
    return set()


def list_returned_layouts(
    function: Scope, resolver: Resolver, depth: int = _MAX_INDIRECTIONS
) -> set[Layout]:
    return {
        layout
        for statement in iter_scope_statements(function.node)
        if isinstance(statement, ast.Return)
        for layout in list_layouts(statement.value, function, resolver, depth)
    }


def shifts_elements(old_layouts: set[Layout], new_layouts: set[Layout]) -> bool:
    """Return whether some index, from either end, selects a displaced element in `new_layouts`."""
    length = max(map(len, old_layouts), default=0)
    return any(
        _is_displaced(
            _select_elements(old_layouts, index),
            _select_elements(new_layouts, index),
            old_layouts,
            new_layouts,
        )
        for index in range(-length, length)
    )


def _get_selection(site: NodeSite) -> tuple[ast.expr, dict[str, int]] | None:
    """Return the sequence that `site` indexes or unpacks, and the index for each target."""
    match site.node, site.parent and site.parent.node:
        case ast.Subscript(sequence, ast.Constant(int(index))), _:
            return sequence, {"": index}
        case ast.Subscript(sequence, ast.UnaryOp(ast.USub(), ast.Constant(int(index)))), _:
            return sequence, {"": -index}
        case (
            ast.Tuple(targets, ast.Store()) | ast.List(targets, ast.Store()),
            ast.Assign(_, sequence),
        ) if not isinstance(sequence, ast.Tuple | ast.List):
            indexes, offset = {}, 0
            for index, target in enumerate(targets):
                if isinstance(target, ast.Starred):
                    offset = len(targets)
                elif (name := ast.unparse(target)) != "_":
                    indexes[name] = index - offset
            return sequence, indexes
    return None


def _select_elements(layouts: set[Layout], index: int) -> set[str]:
    return {layout[index] for layout in layouts if -len(layout) <= index < len(layout)}


def _is_displaced(
    expected: set[str], actual: set[str], own_layouts: set[Layout], result_layouts: set[Layout]
) -> bool:
    """Return whether an element moved from or to the index, as opposed to being rewritten."""
    lost, gained = expected - actual, actual - expected
    return bool(lost and gained) and (
        any(not lost.isdisjoint(layout) for layout in result_layouts)
        or any(not gained.isdisjoint(layout) for layout in own_layouts)
    )


def _report_element(
    pair: NodePair, sequence: ast.expr, expected: set[str], actual: set[str]
) -> Diagnostic:
    return pair.report(
        codes.ELEMENT_REBOUND,
        sequence=ast.unparse(sequence),
        expected=min(expected - actual),
        actual=min(actual - expected),
    )
