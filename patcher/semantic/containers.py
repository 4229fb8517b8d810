"""Infer the items that methods, builtins, subscripts and loops take out of containers."""

import ast
from collections.abc import Callable

from patcher.semantic.values import ContainerValue, ImportedValue, InferredValue

type InferFunction = Callable[[ast.AST], InferredValue]

_ITEM_RETURNING_BUILTINS = frozenset(
    ImportedValue(f"builtins.{name}") for name in ("max", "min", "next")
)
_ITERABLE_RETURNING_BUILTINS = frozenset(
    ImportedValue(f"builtins.{name}") for name in ("iter", "list", "reversed", "set", "sorted")
)


def infer_method_result(
    container: ContainerValue, method_name: str, arguments: list[ast.expr]
) -> InferredValue:
    if method_name == "values":
        return ContainerValue(container.item, is_mapping=False)
    has_default = len(arguments) > 1
    return container.item if method_name in ("get", "pop", "popleft") and not has_default else None


def infer_builtin_result(
    callee: InferredValue, arguments: list[ast.expr], infer: InferFunction
) -> InferredValue:
    """Infer the result of a builtin such as `max` or `sorted` that is called on one container."""
    if len(arguments) != 1:
        return None
    if callee in _ITEM_RETURNING_BUILTINS:
        return _get_iteration_item(infer(arguments[0]))
    if callee in _ITERABLE_RETURNING_BUILTINS:
        return ContainerValue(_get_iteration_item(infer(arguments[0])), is_mapping=False)
    return None


def infer_loop_variable(
    variable: ast.AST, target: ast.expr, iterable: ast.expr, infer: InferFunction
) -> InferredValue:
    """Infer `variable`, which is all or part of the `target` of `for target in iterable`."""
    match target, iterable:
        case ast.Tuple([_, second]), ast.Call(ast.Attribute(mapping, "items"), []):
            if second is variable:
                return get_subscript_item(infer(mapping))
        case ast.Tuple([_, second]), ast.Call(ast.Name("enumerate"), [sequence, *_]):
            if second is variable:
                return _get_iteration_item(infer(sequence))
    return _get_iteration_item(infer(iterable)) if target is variable else None


def get_subscript_item(container: InferredValue) -> InferredValue:
    return container.item if isinstance(container, ContainerValue) else None


def _get_iteration_item(container: InferredValue) -> InferredValue:
    """Return what iterating over `container` yields. The keys of a mapping are unknown."""
    if isinstance(container, ContainerValue) and not container.is_mapping:
        return container.item
    return None
