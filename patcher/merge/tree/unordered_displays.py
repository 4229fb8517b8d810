"""Find the list, tuple and set displays of a statement whose order has no effect."""

import ast

from patcher.syntax.nodes import get_dotted_name

_UNORDERED_VARIABLES = ("__all__", "__slots__")
# For each callable, the index of the argument that it uses as a set.
_UNORDERED_ARGUMENT_INDEXES = frozendict(
    set=0, frozenset=0, startswith=0, endswith=0, isinstance=1, issubclass=1
)


def find_unordered_displays(tree: ast.AST) -> set[ast.AST]:
    operands = (operand for node in ast.walk(tree) for operand in _list_unordered_operands(node))
    return {operand for operand in operands if isinstance(operand, ast.List | ast.Tuple | ast.Set)}


def _list_unordered_operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Set():
            return [node]
        case ast.Compare(_, [ast.In() | ast.NotIn()], [container]):
            return [container]
        case ast.ExceptHandler(ast.expr() as types):
            return [types]
        case ast.Subscript(generic, members) if _get_last_name(generic) in ("Literal", "Union"):
            return [members]
        case ast.keyword("choices", value):
            return [value]
        case (
            ast.Assign([ast.Name(name)], value)
            | ast.AugAssign(ast.Name(name), _, value)
            | ast.AnnAssign(ast.Name(name), _, ast.expr() as value)
        ) if name in _UNORDERED_VARIABLES:
            return [value]
        case ast.Call(callee, arguments) if _get_last_name(callee) in _UNORDERED_ARGUMENT_INDEXES:
            index = _UNORDERED_ARGUMENT_INDEXES[_get_last_name(callee)]
            return arguments[index : index + 1]
    return []


def _get_last_name(expression: ast.expr) -> str:
    return expression.attr if isinstance(expression, ast.Attribute) else get_dotted_name(expression)
