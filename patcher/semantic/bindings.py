"""Find the nodes of a statement that bind a name or an attribute of `self`."""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from patcher.syntax.nodes import FunctionNode, iter_scope_statements, list_child_nodes

# These expressions bind no name, unless they contain `:=`.
NON_BINDING_TYPES = (
    ast.Attribute,
    ast.BinOp,
    ast.BoolOp,
    ast.Call,
    ast.Compare,
    ast.Constant,
    ast.Dict,
    ast.Subscript,
)


class Binding(NamedTuple):
    """One place where a name gets a value."""

    node: Any
    """The name, parameter, alias or definition."""
    statement: Any
    """The construct that supplies the value, such as an assignment, loop, import or function."""
    is_type_checking_only: bool = False


def is_type_checking_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and get_last_name(node.test) == "TYPE_CHECKING"


def get_last_name(node: ast.AST | None) -> str:
    """Return `c` for `a.b.c`, `c(...)` and `c[...]`, and an empty string for other nodes."""
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return name
        case ast.Call(base) | ast.Subscript(base):
            return get_last_name(base)
    return ""


def find_self_assignments(method: FunctionNode) -> list[Binding]:
    """Return each assignment in `method` to an attribute of its first parameter."""
    self_names = [parameter.arg for parameter in (*method.args.posonlyargs, *method.args.args)][:1]
    return [
        Binding(target, statement)
        for statement in _iter_nested_statements(method)
        for target in _iter_assignment_targets(statement)
        if isinstance(target, ast.Attribute) and getattr(target.value, "id", None) in self_names
    ]


def _iter_nested_statements(function: FunctionNode) -> Iterator[ast.stmt]:
    """Yield the statements of `function` and of the functions nested in it."""
    for statement in iter_scope_statements(function):
        yield statement
        if isinstance(statement, FunctionNode):
            yield from _iter_nested_statements(statement)


def _iter_assignment_targets(statement: ast.stmt) -> Iterator[ast.expr]:
    """Yield the targets of an assignment, a loop or a `with`, including those inside tuples."""
    with_targets = [item.optional_vars for item in getattr(statement, "items", ())]
    pending = [*getattr(statement, "targets", [getattr(statement, "target", None), *with_targets])]
    for target in pending:
        if isinstance(getattr(target, "ctx", None), ast.Store):
            yield target
            pending += (
                [target.value] if isinstance(target, ast.Starred) else getattr(target, "elts", ())
            )


def iter_bindings(
    node: Any, statement: Any, is_type_checking_only: bool, skipped_types: tuple[type, ...]
) -> Iterator[tuple[str, Binding]]:
    """Yield each name that `node`, a part of `statement`, binds in its scope, with the binding.

    A `global` or `nonlocal` statement is yielded too, as the binding's `node`, for each name that
    it declares. Children of `skipped_types` are not searched.
    """
    if isinstance(node, ast.stmt | ast.comprehension | ast.NamedExpr | ast.withitem):
        statement = node
    match node:
        case ast.Name(name, context):
            if isinstance(context, ast.Store):
                yield name, Binding(node, statement, is_type_checking_only)
            return
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name, Binding(node, node, is_type_checking_only)
            return
        case ast.Lambda() | ast.Constant():
            return
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            # Only `:=` binds in the scope that encloses a comprehension.
            for descendant in ast.walk(node):
                if isinstance(descendant, ast.NamedExpr):
                    target = descendant.target
                    yield target.id, Binding(target, descendant, is_type_checking_only)
            return
        case ast.alias(name, alias):
            yield alias or name.partition(".")[0], Binding(node, statement, is_type_checking_only)
        case ast.Global(names) | ast.Nonlocal(names):
            for name in names:
                yield name, Binding(node, node, is_type_checking_only)
        case (
            ast.ExceptHandler(name=str(name))
            | ast.MatchAs(name=str(name))
            | ast.MatchStar(name=str(name))
            | ast.MatchMapping(rest=str(name))
        ):
            yield name, Binding(node, node, is_type_checking_only)
    type_checking_body = node.body if is_type_checking_block(node) else ()
    for child in list_child_nodes(None, node):
        is_load = type(child) is ast.Name and type(child.ctx) is ast.Load
        if not is_load and type(child) not in skipped_types:
            yield from iter_bindings(
                child,
                statement,
                is_type_checking_only or child in type_checking_body,
                skipped_types,
            )
