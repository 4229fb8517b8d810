"""Check the results of functions: tuples of the wrong length, and coroutines never awaited."""

import ast
from collections.abc import Iterator

from patcher.diagnostics.codes import verify as codes
from patcher.semantic.bindings import get_last_name
from patcher.semantic.callees import infer_call_target, iter_overrides
from patcher.semantic.resolver import Resolver
from patcher.semantic.sites import NodeSite
from patcher.semantic.values import FunctionValue
from patcher.syntax.nodes import FunctionNode, get_decorator_names, iter_scope_statements
from patcher.verify.faults import CheckFinding, FaultKind


def check_unpacking(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check that `a, b = f()` unpacks as many values as `f` returns."""
    match site.node:
        case ast.Assign([ast.Tuple(targets)], (ast.Call() as call) | ast.Await(ast.Call() as call)):
            target = infer_call_target(call, site.scope, resolver)
        case _:
            return
    if isinstance(callee := target.callee, FunctionValue) and _has_fixed_length(targets):
        lengths = get_returned_tuple_lengths(callee.scope.node)
        if lengths and len(targets) not in lengths:
            is_instance_call = get_last_name(call) != callee.scope.node.name
            if is_instance_call and any(True for _ in iter_overrides(target, resolver)):
                return
            diagnostic = codes.UNPACKING_MISMATCH.create(
                callee=callee.scope.symbol, returned_count=min(lengths), unpacked_count=len(targets)
            )
            yield CheckFinding(
                FaultKind.RESULT, get_last_name(call.func), diagnostic, subject=callee
            )


def check_missing_await(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check for a coroutine that is discarded or unpacked."""
    match site.node:
        case ast.Expr(ast.Call() as call) | ast.Assign([ast.Tuple()], ast.Call() as call):
            callee = resolver.infer_value(call.func, site.scope)
        case _:
            return
    if isinstance(callee, FunctionValue) and isinstance(callee.scope.node, ast.AsyncFunctionDef):
        diagnostic = codes.MISSING_AWAIT.create(callee=callee.scope.symbol)
        yield CheckFinding(FaultKind.RESULT, get_last_name(call.func), diagnostic, subject=callee)


def get_returned_tuple_lengths(function: FunctionNode) -> set[int]:
    """Return the lengths of the tuple literals that `function` returns.

    The result is empty if `function` is abstract or any `return` has another kind of value.
    """
    lengths = set()
    for statement in iter_scope_statements(function):
        match statement:
            case ast.Return(ast.Tuple(elements)) if _has_fixed_length(elements):
                lengths.add(len(elements))
            case ast.Return():
                return set()
    return set() if "abstractmethod" in get_decorator_names(function) else lengths


def get_tuple_length(node: ast.expr | None) -> int | None:
    """Return the length of a tuple literal without `*`, and None for any other `node`."""
    return len(node.elts) if isinstance(node, ast.Tuple) and _has_fixed_length(node.elts) else None


def _has_fixed_length(elements: list[ast.expr]) -> bool:
    return not any(isinstance(element, ast.Starred) for element in elements)
