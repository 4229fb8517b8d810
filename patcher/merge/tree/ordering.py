"""Prove that the order of two insertions at one position has no effect.

`Effects.commutes_with` sees only the names that statements share. Here an unknown call may read or
modify any object, and any two names may refer to the same object.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from enum import Flag, auto
from itertools import chain

from patcher.merge.tree.constructors import is_plain_class
from patcher.merge.tree.effects import (
    compute_effects,
    is_logging_call,
    is_pure_call,
    iter_header_ast_nodes,
)
from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.syntax.nodes import ExitNode, get_dotted_name
from patcher.syntax.tokens import strip_comments_and_strings

# These only wrap or annotate a definition. Any other decorator may register it, in source order.
_PURE_DECORATORS = frozenset(
    {
        *("abstractmethod", "asynccontextmanager", "cache", "cached_property", "classmethod"),
        *("compile", "contextmanager", "dataclass", "deleter", "deprecated", "final"),
        *("inference_mode", "jit", "lru_cache", "no_grad", "overload", "override", "property"),
        *("runtime_checkable", "setter", "staticmethod", "total_ordering", "unique", "wraps"),
    }
)
_ITERATING_CALLABLES = frozenset(
    {
        *("all", "any", "deque", "dict", "frozenset", "list", "max", "min", "set", "sorted"),
        *("sum", "tuple"),
    }
)


class _Access(Flag):
    """What code does to objects that other code can reach."""

    NONE = 0
    READ = auto()
    STORE = auto()
    """Assigns a name or an attribute that existed in the base."""
    IMPORT = auto()
    UNKNOWN = auto()
    """An unknown call, an in-place modification, or an exit that may guard other code."""


def find_order_dependent_node(
    their_nodes: list[StatementNode], our_nodes: Iterable[StatementNode], base_block: StatementNode
) -> StatementNode | None:
    """Return the first of `our_nodes` whose order relative to `their_nodes` may have an effect.

    `base_block` is the block of the base into which both sides insert.
    """
    for our_node in our_nodes:
        other_nodes = [node for node in their_nodes if not _are_distinct_options(node, our_node)]
        if not compute_effects(other_nodes).commutes_with(compute_effects([our_node])):
            return our_node
        their_access = _compute_access(other_nodes, base_block)
        our_access = _compute_access([our_node], base_block)
        if _can_affect(their_access, our_access) or _can_affect(our_access, their_access):
            return our_node
        if _find_iterated_names(other_nodes) & _find_iterated_names([our_node]):
            return our_node  # the first iteration may exhaust an iterator
    return None


def get_call_key(node: StatementNode) -> str | None:
    """Return the first argument of the call statement `node`, if that is a string literal."""
    match node.ast_node:
        case ast.Expr(ast.Call(_, [ast.Constant(str(key)), *_])):
            return key
    return None


def _are_distinct_options(left: StatementNode, right: StatementNode) -> bool:
    """Return whether both declare an `argparse` option, each with a different flag."""
    flags = {get_call_key(node) or "" for node in (left, right) if _is_option_declaration(node)}
    return len(flags) == 2 and all(flag.startswith("-") for flag in flags)


def _is_option_declaration(node: StatementNode) -> bool:
    return node.subject_name.endswith(".add_argument()")


def _can_affect(source: _Access, target: _Access) -> bool:
    if _Access.UNKNOWN in source:
        return bool(target)
    return _Access.STORE in source and bool(target & (_Access.READ | _Access.IMPORT))


def _compute_access(roots: list[StatementNode], base_block: StatementNode) -> _Access:
    access = _Access.NONE
    for node in _iter_executed_nodes(roots):
        access |= _compute_header_access(node, base_block)
    return access


def _find_iterated_names(roots: list[StatementNode]) -> set[str]:
    iterables: list[ast.expr] = []
    for node in _iter_executed_nodes(roots):
        if isinstance(node.ast_node, ast.For):
            iterables.append(node.ast_node.iter)
        for ast_node in chain.from_iterable(map(ast.walk, iter_header_ast_nodes(node))):
            match ast_node:
                case ast.Call(ast.Name(callee), [iterable]) if callee in _ITERATING_CALLABLES:
                    iterables.append(iterable)
                case ast.comprehension(_, iterable) | ast.Starred(iterable):
                    iterables.append(iterable)
    return set(map(get_dotted_name, iterables)) - {""}


def _iter_executed_nodes(roots: list[StatementNode]) -> Iterator[StatementNode]:
    """Yield `roots` and their descendants, except the bodies of definitions."""
    for root in roots:
        yield root
        if not root.is_definition:
            yield from root.iter_scope_nodes()


def _compute_header_access(node: StatementNode, base_block: StatementNode) -> _Access:
    if node.is_import:
        return _Access.NONE if getattr(node.ast_node, "is_lazy", False) else _Access.IMPORT
    if node.is_definition:
        is_plain = all(map(_is_pure_decorator, node.ast_node.decorator_list))
        return _Access.NONE if is_plain else _Access.UNKNOWN
    if node.kind is StatementKind.SIMPLE and _has_several_statements(node):
        return _Access.UNKNOWN

    access = _Access.NONE
    # With each node, whether the code uses its contents and not only its identity.
    pending = [(ast_node, True) for ast_node in iter_header_ast_nodes(node)]
    while pending:
        ast_node, is_inspected = pending.pop()
        if isinstance(ast_node, ast.Call) and _is_known_call(ast_node, node.root):
            is_inspected = not is_logging_call(ast_node)
            pending += [(child, is_inspected) for child in (*ast_node.args, *ast_node.keywords)]
            continue
        access |= _get_own_access(ast_node, base_block, is_inspected=is_inspected)
        match ast_node:
            case ast.Lambda() | ast.TypeAlias():
                pass  # evaluated later
            case ast.Attribute(ast.Name(), _, ast.Store()):
                pass
            case ast.AnnAssign(target, _, value):
                pending += [(child, False) for child in (target, value) if child]
            case ast.Assign() | ast.List() | ast.Tuple():
                pending += [(child, False) for child in ast.iter_child_nodes(ast_node)]
            case _:
                pending += [(child, True) for child in ast.iter_child_nodes(ast_node)]
    return access


def _is_known_call(call: ast.Call, module: StatementNode) -> bool:
    """Return whether `call`, which is in `module`, modifies nothing that the program can read."""
    if is_pure_call(call) or is_logging_call(call):
        return True
    return isinstance(call.func, ast.Name) and is_plain_class(call.func.id, module)


def _get_own_access(ast_node: ast.AST, base_block: StatementNode, *, is_inspected: bool) -> _Access:
    """Return the access of `ast_node` without that of its children."""
    match ast_node:
        case ast.Call():
            return _Access.UNKNOWN
        case ast.Await() | ast.Yield() | ast.YieldFrom() | ast.Assert() | ast.Delete():
            return _Access.UNKNOWN
        case ast.AugAssign() | ast.Subscript(_, _, ast.Store()):
            return _Access.READ | _Access.STORE
        case ast.Name(_, ast.Store()) | ast.Attribute(_, _, ast.Store()):
            return _Access.NONE if _is_private_target(ast_node, base_block) else _Access.STORE
        case ast.Name(name):
            is_constant = name.isupper() and not base_block.body_scope.is_function
            return _Access.READ if is_inspected and not is_constant else _Access.NONE
    return _Access.UNKNOWN if isinstance(ast_node, ExitNode) else _Access.NONE


def _is_private_target(target: ast.Name | ast.Attribute, base_block: StatementNode) -> bool:
    """Return whether only code that names `target` can see its value: it is local, or new."""
    scope = base_block.body_scope
    match target:
        case ast.Name(name):
            is_local = scope.is_function and scope.identifiers.isdisjoint(("global", "nonlocal"))
            return is_local or name not in scope.identifiers
        case ast.Attribute(ast.Name("self"), name):
            return not re.search(rf"\.{name}\b", scope.class_scope.source_text)
    return False


def _has_several_statements(node: StatementNode) -> bool:
    """Return whether statements follow a semicolon. `node.ast_node` is only the first."""
    return ";" in strip_comments_and_strings(node.header.text)


def _is_pure_decorator(decorator: ast.expr) -> bool:
    callee = decorator.func if isinstance(decorator, ast.Call) else decorator
    return get_dotted_name(callee).rpartition(".")[2] in _PURE_DECORATORS
