"""Queries on `ast` nodes."""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, get_args

BLOCK_FIELDS = ("body", "orelse", "finalbody", "handlers", "cases")

# These are unions rather than `type` aliases, because `isinstance` must accept them.
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
DefinitionNode = FunctionNode | ast.ClassDef
ExitNode = ast.Return | ast.Raise | ast.Continue | ast.Break

# Every node type except operators and contexts such as `Load`, which have no fields or position.
_TRAVERSED_TYPES = frozenset(
    node_type
    for node_type in vars(ast).values()
    if isinstance(node_type, type)
    and issubclass(node_type, ast.AST)
    and (node_type._fields or node_type._attributes)
)
_CONTROL_FLOW_TYPES = frozenset(
    node_type
    for node_type in _TRAVERSED_TYPES
    if set(node_type._fields).intersection(BLOCK_FIELDS)
    and node_type not in get_args(DefinitionNode)
)


def get_line_range(node: Any) -> range:
    """Return the one-based line numbers of `node`, including its decorators."""
    decorators = getattr(node, "decorator_list", None)
    return range((decorators[0] if decorators else node).lineno, node.end_lineno + 1)


def overlaps_lines(lines: list[int], node: Any) -> bool:
    """Return whether `node` spans one of the sorted `lines`, or has no position."""
    last_line = getattr(node, "end_lineno", None)
    if last_line is None:
        return True
    # This is the hottest path of verification, and half of all nodes end before the first line.
    if not lines or last_line < lines[0]:
        return False
    decorators = getattr(node, "decorator_list", None)
    index = bisect_left(lines, (decorators[0] if decorators else node).lineno)
    return index < len(lines) and lines[index] <= last_line


def list_child_nodes(lines: list[int] | None, node: ast.AST) -> list[Any]:
    """Return the children of `node` that overlap the sorted `lines`, or all if `lines` is None.

    Operators and contexts such as `Load`, which are a third of all nodes, are omitted.
    """
    children: list[Any] = []
    for field_name in node._fields:
        value = getattr(node, field_name, None)
        if type(value) is list:
            children += [item for item in value if type(item) in _TRAVERSED_TYPES]
        elif type(value) in _TRAVERSED_TYPES:
            children.append(value)
    if lines is None:
        return children
    return [child for child in children if overlaps_lines(lines, child)]


def is_bare_string(node: ast.AST) -> bool:
    """Return whether `node` is a statement that is only a string literal, such as a docstring."""
    match node:
        case ast.Expr(ast.Constant(str())):
            return True
    return False


def iter_blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """Yield the non-empty statement lists directly under `node`."""
    for clause in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        for field_name in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(clause, field_name, None), list) and block:
                yield block


def iter_scope_statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield the statements in the scope of `node`, entering control flow but not definitions."""
    for block in iter_blocks(node):
        for statement in block:
            yield statement
            if type(statement) in _CONTROL_FLOW_TYPES:
                yield from iter_scope_statements(statement)


def get_decorator_names(definition: DefinitionNode) -> set[str]:
    """Return the last component of each decorator: `cache` for `@functools.cache()`."""
    return {
        re.sub(r".*\.", "", ast.unparse(strip_call(decorator)))
        for decorator in definition.decorator_list
    }


def strip_call(node: ast.expr) -> ast.expr:
    """Return the callee if `node` is a call, and otherwise `node`."""
    return node.func if isinstance(node, ast.Call) else node


def get_enclosing_block(node_path: Sequence[ast.AST]) -> list[ast.stmt]:
    """Return the statement list that contains the last node of `node_path`."""
    return next(block for block in iter_blocks(node_path[-2]) if node_path[-1] in block)


def get_dotted_name(node: ast.AST) -> str:
    """Return `a.b.c` for such an attribute chain, and an empty string for any other expression."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(attributes)]) if isinstance(node, ast.Name) else ""
