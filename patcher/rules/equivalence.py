"""Compare a rule's new code with existing code, ignoring layout, comments and docstrings."""

import ast
from collections.abc import Iterable, Sequence
from typing import Any

from patcher.syntax.nodes import DefinitionNode, is_bare_string

# `ctx` depends on where an expression is used, and `kind` is a string's `u` prefix.
_IGNORED_FIELDS = frozenset({"ctx", "kind"})


def is_same_code(left: Any, right: Any) -> bool:
    """Return whether two nodes, lists of nodes or primitive fields are equal."""
    if type(left) is not type(right):
        return False
    if isinstance(left, list):
        left, right = strip_docstrings(left), strip_docstrings(right)
        return len(left) == len(right) and all(map(is_same_code, left, right, strict=True))
    if isinstance(left, ast.AST):
        return all(
            is_same_code(value, getattr(right, name))
            for name, value in ast.iter_fields(left)
            if name not in _IGNORED_FIELDS
        )
    return bool(left == right)


def has_same_header(left: ast.stmt, right: ast.stmt) -> bool:
    """Return whether two compound statements are equal apart from their blocks."""
    if type(left) is not type(right) or isinstance(left, DefinitionNode | ast.Try | ast.TryStar):
        return False
    return hasattr(left, "body") and all(
        is_same_code(value, getattr(right, name))
        for name, value in ast.iter_fields(left)
        if name not in ("body", "orelse")
    )


def contains_code(nodes: Iterable[ast.AST], expected: ast.AST) -> bool:
    return any(is_same_code(expected, node) for node in nodes)


def find_sequences[NodeT: ast.AST](
    nodes: Sequence[NodeT], expected: Sequence[ast.AST]
) -> list[list[NodeT]]:
    """Return each run of adjacent `nodes` that has the same code as `expected`."""
    length = len(expected)
    runs = (list(nodes[start : start + length]) for start in range(len(nodes) - length + 1))
    return [run for run in runs if run and is_same_code(list(expected), run)]


def strip_docstrings[ItemT](items: Iterable[ItemT]) -> list[ItemT]:
    return [item for item in items if not (isinstance(item, ast.AST) and is_bare_string(item))]
