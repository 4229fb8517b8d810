"""Check that each `return` agrees with the rest of its function."""

import ast
from collections.abc import Iterator

from patcher.diagnostics.codes import verify as codes
from patcher.semantic.function_kinds import FunctionKind, classify_function, contains_yield
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite, find_site
from patcher.semantic.values import FunctionValue
from patcher.syntax.nodes import ExitNode, iter_blocks, iter_scope_statements
from patcher.verify.checks.results import get_returned_tuple_lengths, get_tuple_length
from patcher.verify.faults import CheckFinding, FaultKind, FaultSeverity


def check_returns(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    function, name = site.scope.get_child_scope(site.node), site.node.name
    returns = [node for node in iter_scope_statements(site.node) if isinstance(node, ast.Return)]
    if not returns:
        return
    match classify_function(function):
        case FunctionKind.CONTEXT_MANAGER | FunctionKind.ASYNC_CONTEXT_MANAGER:
            # Without any `yield`, the function returns a generator that it got elsewhere.
            if any(map(contains_yield, site.node.body)):
                diagnostic = codes.RETURN_BEFORE_YIELD.create(function=name)
                for node in returns:
                    if not _may_follow_yield(find_site(node, function.module), function):
                        yield CheckFinding(FaultKind.RESULT, name, diagnostic, nodes=(node,))
        case FunctionKind.GENERATOR:
            diagnostic = codes.RETURN_IN_GENERATOR.create(function=name)
            severity = FaultSeverity.REVIEW_IF_MERGED
            for node in returns:
                if not _returns_none(node):
                    yield CheckFinding(FaultKind.RESULT, name, diagnostic, severity, nodes=(node,))
        case _:
            yield from _find_mixed_shapes(function, returns, resolver)


def _find_mixed_shapes(
    function: Scope, returns: list[ast.Return], resolver: Resolver
) -> Iterator[CheckFinding]:
    """Yield a finding for each of `returns` that differs from a tuple that another returns."""
    name = function.node.name
    lengths = {node: get_tuple_length(node.value) for node in returns}
    tuple_returns = [node for node in returns if lengths[node] is not None]
    tuple_lengths = sorted({length for length in lengths.values() if length is not None})
    if len(tuple_lengths) > 1:
        diagnostic = codes.INCONSISTENT_RETURNS.create(function=name, lengths=tuple_lengths)
        is_certain = len(tuple_returns) == len(returns)
        severity = FaultSeverity.ERROR_IF_MERGED if is_certain else FaultSeverity.REVIEW_IF_MERGED
        yield CheckFinding(FaultKind.RESULT, name, diagnostic, severity, nodes=(*tuple_returns,))
    for node in returns if tuple_returns else ():
        if lengths[node] is None and not _infer_lengths(node, function, resolver) & {
            *tuple_lengths
        }:
            # `None` marks the absence of a result, whatever the length of the tuples is.
            is_none = _returns_none(node)
            diagnostic = codes.MIXED_RETURNS.create(
                function=name,
                value="None" if is_none else "another value",
                lengths=None if is_none else tuple_lengths,
            )
            severity = FaultSeverity.REVIEW_IF_MERGED
            nodes = (node, *tuple_returns)
            yield CheckFinding(FaultKind.RESULT, name, diagnostic, severity, nodes=nodes)


def _infer_lengths(node: ast.Return, function: Scope, resolver: Resolver) -> set[int]:
    """Return the lengths of the tuples that `node` returns through a call."""
    match node.value:
        case (ast.Call() as call) | ast.Await(ast.Call() as call):
            if isinstance(callee := resolver.infer_value(call.func, function), FunctionValue):
                return get_returned_tuple_lengths(callee.scope.node)
    return set()


def _returns_none(node: ast.Return) -> bool:
    return node.value is None or (isinstance(node.value, ast.Constant) and node.value.value is None)


def _may_follow_yield(site: NodeSite, function: Scope) -> bool:
    """Return whether a `yield` of `function` may run before the `return` at `site` does."""
    for child, parent in site.iter_child_parent_pairs():
        block = next((block for block in iter_blocks(parent) if child in block), [])
        if block and any(map(_may_yield_and_continue, block[: block.index(child)])):
            return True
        if parent is function.node:
            break
        is_loop = isinstance(parent, ast.For | ast.AsyncFor | ast.While)
        follows_try_body = isinstance(parent, ast.Try | ast.TryStar) and block is not parent.body
        if (is_loop or follows_try_body) and contains_yield(parent):
            return True
    return contains_yield(site.node)


def _may_yield_and_continue(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.If):
        return contains_yield(statement)
    return any(
        not isinstance(block[-1], ExitNode) and any(map(_may_yield_and_continue, block))
        for block in iter_blocks(statement)
    )
