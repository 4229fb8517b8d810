"""Classify how the value of an expression is used by the code around it."""

import ast
from enum import StrEnum

from patcher.semantic.bindings import get_last_name
from patcher.semantic.sites import NodeSite
from patcher.syntax.nodes import get_dotted_name


class Usage(StrEnum):
    """The values complete the phrase "the value is ..." in diagnostics."""

    DISCARDED = "discarded"
    OPERAND = "used as a plain value"
    """A condition, or the operand of an operator, a subscript or a conversion."""
    DEREFERENCED = "used for attribute access"
    CALLED = "called"
    AWAITED = "awaited"
    ITERATED = "iterated"
    ASYNC_ITERATED = "iterated with `async for`"
    ENTERED = "used in `with`"
    ASYNC_ENTERED = "used in `async with`"
    FORWARDED = "stored or passed on"
    """Assigned, returned or passed to a function, so the final use is unknown."""


_USAGES_BY_FUNCTION = frozendict(
    {
        **dict.fromkeys(
            ["abs", "bool", "float", "int", "len", "range", "reversed", "round"], Usage.OPERAND
        ),
        **dict.fromkeys(
            ["all", "any", "enumerate", "next", "sorted", "sum", "zip"], Usage.ITERATED
        ),
        **dict.fromkeys(["dict", "frozenset", "list", "set", "tuple"], Usage.ITERATED),
        **dict.fromkeys(
            ["asyncio.gather", "asyncio.run", "asyncio.shield", "asyncio.wait_for"], Usage.AWAITED
        ),
        "anext": Usage.ASYNC_ITERATED,
    }
)
_USAGES_BY_METHOD = frozendict(
    {
        "create_task": Usage.AWAITED,
        "ensure_future": Usage.AWAITED,
        "run_coroutine_threadsafe": Usage.AWAITED,
        "run_until_complete": Usage.AWAITED,
        "extend": Usage.ITERATED,
        "enter_context": Usage.ENTERED,
        "enter_async_context": Usage.ASYNC_ENTERED,
    }
)


def classify_usage(site: NodeSite) -> Usage:
    """Return how the expression at `site` is used."""
    while site.parent and _is_result_of(site.node, site.parent.node):
        site = site.parent
    assert site.parent
    node = site.node
    match parent := site.parent.node:
        case ast.Expr():
            return Usage.DISCARDED
        case ast.Await():
            return Usage.AWAITED
        case ast.Attribute():
            return Usage.DEREFERENCED
        case ast.Call(callee) if callee is node:
            return Usage.CALLED
        case ast.Call(callee, [first_argument, *_]) if first_argument is node:
            usage = _USAGES_BY_FUNCTION.get(get_dotted_name(callee))
            return usage or _USAGES_BY_METHOD.get(get_last_name(callee), Usage.FORWARDED)
        case ast.AsyncFor() | ast.comprehension(is_async=1) if parent.iter is node:
            return Usage.ASYNC_ITERATED
        case ast.For() | ast.comprehension() if parent.iter is node:
            return Usage.ITERATED
        case ast.Starred() | ast.YieldFrom() | ast.Assign([ast.Tuple() | ast.List()]):
            return Usage.ITERATED
        case ast.withitem():
            is_async = site.parent.parent and isinstance(site.parent.parent.node, ast.AsyncWith)
            return Usage.ASYNC_ENTERED if is_async else Usage.ENTERED
        case ast.Compare(_, [ast.In() | ast.NotIn()], [container]):
            return Usage.ITERATED if container is node else Usage.FORWARDED
        case ast.Compare(_, [ast.Is() | ast.IsNot()]):
            return Usage.FORWARDED
        case ast.BinOp() | ast.BoolOp() | ast.UnaryOp() | ast.Compare() | ast.comprehension():
            return Usage.OPERAND
    is_operand = getattr(parent, "test", None) is node or (
        isinstance(parent, ast.Subscript) and parent.value is node
    )
    return Usage.OPERAND if is_operand else Usage.FORWARDED


def _is_result_of(node: ast.AST, parent: ast.AST) -> bool:
    """Return whether the expression `parent` may evaluate to its child `node` without using it."""
    match parent:
        case ast.BoolOp(_, operands):
            return node is operands[-1]
        case ast.IfExp(test):
            return node is not test
    return isinstance(parent, ast.NamedExpr)
