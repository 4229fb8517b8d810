"""Classify a function by what a call of it returns."""

import ast
from enum import StrEnum

from patcher.semantic.bindings import get_last_name
from patcher.semantic.scopes import Scope
from patcher.syntax.nodes import FunctionNode, get_decorator_names, list_child_nodes

PROPERTY_DECORATORS = frozenset({"property", "cached_property"})


class FunctionKind(StrEnum):
    """The values complete the phrase "the function is ..." in diagnostics."""

    PLAIN = "a plain function"
    PROPERTY = "a property"
    COROUTINE = "async"
    GENERATOR = "a generator"
    ASYNC_GENERATOR = "an async generator"
    CONTEXT_MANAGER = "a context manager"
    ASYNC_CONTEXT_MANAGER = "an async context manager"


def classify_function(function: Scope) -> FunctionKind:
    node = function.node
    decorators = get_decorator_names(node)
    if decorators & {*PROPERTY_DECORATORS, "setter", "deleter"}:
        return FunctionKind.PROPERTY
    if "contextmanager" in decorators:
        return FunctionKind.CONTEXT_MANAGER
    if "asynccontextmanager" in decorators:
        return FunctionKind.ASYNC_CONTEXT_MANAGER
    has_yield = "yield" in function.text and any(map(contains_yield, node.body))
    if isinstance(node, ast.FunctionDef):
        return FunctionKind.GENERATOR if has_yield else FunctionKind.PLAIN
    # An interface declares an async generator by its return annotation alone.
    if has_yield or (is_stub(node) and get_last_name(node.returns).startswith("Async")):
        return FunctionKind.ASYNC_GENERATOR
    return FunctionKind.COROUTINE


def contains_yield(node: ast.AST) -> bool:
    """Return whether `node` has a `yield` outside nested functions."""
    pending = [node]
    for descendant in pending:
        if isinstance(descendant, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(descendant, FunctionNode | ast.Lambda):
            pending += list_child_nodes(None, descendant)
    return False


def is_stub(function: FunctionNode) -> bool:
    """Return whether the body of `function` is only a docstring, `pass`, `...` or `raise`."""
    return all(
        isinstance(statement, ast.Pass | ast.Raise)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
        for statement in function.body
    )
