"""Syntactic queries on annotations, methods and bindings that need no name resolution."""

import ast
from contextlib import suppress

from patcher.semantic.bindings import Binding
from patcher.semantic.scopes import Scope
from patcher.semantic.values import ClassValue, InstanceValue
from patcher.syntax.nodes import FunctionNode, get_decorator_names
from patcher.syntax.source import ParsedSource, ParseError

_IMPLICIT_CLASS_METHODS = ("__new__", "__init_subclass__", "__class_getitem__")


def parse_annotation(text: str) -> ast.expr | None:
    """Return the expression in the string annotation `text`, or None if it is not one."""
    with suppress(ParseError):
        match ParsedSource(text.strip()).tree.body:
            case [ast.Expr(expression)]:
                return expression
    return None


def get_receiver_type(function: Scope) -> type[ClassValue] | type[InstanceValue] | None:
    """Return what the first parameter of `function` receives. None unless it is `self` or `cls`."""
    is_in_class = function.parent and function.parent.is_class
    if not (is_in_class and isinstance(function.node, FunctionNode)):
        return None
    decorators = get_decorator_names(function.node)
    if "staticmethod" in decorators:
        return None
    if "classmethod" in decorators or function.node.name in _IMPLICIT_CLASS_METHODS:
        return ClassValue
    return InstanceValue


def is_none_assignment(binding: Binding) -> bool:
    match binding.statement:
        case ast.Assign(targets, ast.Constant(None)):
            return binding.node in targets
    return False


def is_overload(node: ast.AST) -> bool:
    return isinstance(node, FunctionNode) and "overload" in get_decorator_names(node)


def strip_subscript(node: ast.expr) -> ast.expr:
    """Return `Base` for `Base[T]`, and otherwise `node`."""
    return node.value if isinstance(node, ast.Subscript) else node
