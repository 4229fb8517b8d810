"""The shapes of the values that a function returns, as far as its own code shows them."""

import ast
from typing import NamedTuple

from patcher.merge.validation.bindings.origins import Variable
from patcher.semantic.bindings import get_last_name
from patcher.semantic.declarations import parse_annotation
from patcher.semantic.scopes import Scope
from patcher.syntax.nodes import iter_scope_statements

_NONE, _SCALAR, _ANY_TUPLE = "None", "scalar", "tuple"
_SCALAR_TYPE_NAMES = frozenset({"bool", "bytes", "float", "int", "str"})
_CONTAINER_TYPE_NAMES = frozenset({"dict", "list", "set", _ANY_TUPLE})


class ResultShapes(NamedTuple):
    """Each shape is `None`, `scalar`, a container type, or `tuple[N]` with a known length."""

    known: frozenset[str]
    has_opaque: bool
    """Whether some result comes from a call, and so may have any shape."""
    has_variable: bool
    """Whether some result is another expression of unknown shape."""
    keys: frozenset[object]
    """The constant keys of the returned dict displays."""

    def is_compatible_with(self, old: ResultShapes) -> bool:
        """Return whether code that handles each of the `old` results handles these too."""
        if self.keys and not old.keys <= self.keys:
            return False
        added = {
            shape
            for shape in self.known - old.known
            if not any(_ANY_TUPLE in (shape, s) and s[:5] == shape[:5] for s in old.known)
        }
        if old.has_opaque or old.has_variable:
            # An unknown value is not taken for `None`, nor a variable for a tuple display.
            return not any(
                shape == _NONE or (shape.startswith("tuple[") and not old.has_opaque)
                for shape in added
            )
        lost_tuple = self.has_variable and not self.known and old.known - {_NONE, _SCALAR}
        return not (added or (lost_tuple and any(s.startswith("tuple[") for s in old.known)))


def list_returns(function: Scope) -> list[ast.Return]:
    return [node for node in iter_scope_statements(function.node) if isinstance(node, ast.Return)]


def summarize_shapes(function: Scope) -> ResultShapes:
    """Classify the results of `function`. Its annotation describes those of unknown shape."""
    values = [
        value
        for statement in list_returns(function)
        for value in _list_alternatives(statement.value, function)
    ]
    known = {shape for value in values if (shape := _classify_value(value))}
    unknown = [value for value in values if not _classify_value(value)]
    if unknown or not values:
        annotated = [_classify_type(t) for t in _list_union_members(function.node.returns)]
        known.update(filter(None, annotated))
        if annotated and all(annotated):
            unknown = []
    keys = (key for value in values if isinstance(value, ast.Dict) for key in value.keys)
    is_call = [isinstance(value, ast.Call | ast.Await) for value in unknown]
    return ResultShapes(
        known=frozenset(known),
        has_opaque=any(is_call) or not (known or unknown),
        has_variable=not all(is_call),
        keys=frozenset(key.value for key in keys if isinstance(key, ast.Constant)),
    )


def _list_alternatives(value: ast.expr | None, function: Scope) -> list[ast.expr]:
    """Expand conditional expressions, and replace a local variable with its only value."""
    alternatives, pending = [], [value or ast.Constant(None)]
    for node in pending:
        if isinstance(node, ast.IfExp):
            pending += [node.body, node.orelse]
        elif isinstance(node, ast.Name):
            alternatives.append(Variable(function, node.id).assigned_value or node)
        else:
            alternatives.append(node)
    return alternatives


def _classify_value(value: ast.expr) -> str:
    """Return the shape of `value`, or an empty string if it is unknown."""
    match value:
        case ast.Constant(None):
            return _NONE
        case ast.Constant() | ast.JoinedStr():
            return _SCALAR
        case ast.Tuple(elements):
            is_variadic = any(isinstance(element, ast.Starred) for element in elements)
            return _ANY_TUPLE if is_variadic else f"tuple[{len(elements)}]"
        case ast.List() | ast.ListComp():
            return "list"
        case ast.Dict() | ast.DictComp():
            return "dict"
        case ast.Set() | ast.SetComp():
            return "set"
        case ast.Call(ast.Name("len")):
            return _SCALAR
        case ast.Call(ast.Name() as constructor):
            return _classify_type(constructor) if constructor.id.islower() else ""
    return ""


def _classify_type(annotation: ast.expr) -> str:
    name = get_last_name(annotation).lower()
    match annotation:
        case ast.Constant(None):
            return _NONE
        case ast.Subscript(_, ast.Tuple([*_, last] as items)) if name == _ANY_TUPLE:
            is_variadic = isinstance(last, ast.Constant) and last.value is Ellipsis
            return _ANY_TUPLE if is_variadic else f"tuple[{len(items)}]"
    if name in _SCALAR_TYPE_NAMES:
        return _SCALAR
    return name if name in _CONTAINER_TYPE_NAMES else ""


def _list_union_members(annotation: ast.expr | None) -> list[ast.expr]:
    members, pending = [], [annotation]
    for node in pending:
        match node:
            case ast.Constant(str(text)):
                pending.append(parse_annotation(text))
            case ast.BinOp(left, ast.BitOr(), right):
                pending += [left, right]
            case ast.Subscript(_, item) if get_last_name(node) == "Optional":
                pending += [item, ast.Constant(None)]
            case ast.Subscript(_, ast.Tuple(items)) if get_last_name(node) == "Union":
                pending += items
            case ast.expr():
                members.append(node)
    return members
