"""Compute the call signature of a function, or of a class's constructor."""

import ast
import re
from dataclasses import dataclass
from typing import NamedTuple

from patcher.semantic.bindings import get_last_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.values import ClassValue, FunctionValue, ImportedValue, InferredValue
from patcher.syntax.nodes import get_decorator_names, strip_call

# The base classes that generate a constructor from the annotated fields, as a dataclass does.
_RECORD_BASES = frozenset({"Struct", "NamedTuple"})
_TRANSPARENT_DECORATOR_PREFIXES = ("dataclasses.", "typing.", "functools.")


class Parameter(NamedTuple):
    name: str
    is_required: bool
    allows_positional: bool = True
    allows_keyword: bool = True


@dataclass(frozen=True)
class CallSignature:
    """The parameters that a caller supplies, so without `self` for a bound method."""

    parameters: list[Parameter]
    has_var_positional: bool = False
    has_var_keyword: bool = False

    @property
    def positional(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.allows_positional]

    def accepts_all_calls_of(self, old: CallSignature) -> bool:
        """Return whether every call that is valid for `old` is valid for this signature."""
        old_parameters, new_parameters = set(old.parameters), set(self.parameters)
        return (
            self.positional[: len(old.positional)] == old.positional
            and old_parameters <= new_parameters
            and not any(parameter.is_required for parameter in new_parameters - old_parameters)
            and (self.has_var_positional or not old.has_var_positional)
            and (self.has_var_keyword or not old.has_var_keyword)
        )


def get_call_signature(callee: InferredValue, resolver: Resolver) -> CallSignature | None:
    """Return the signature of `callee`, or None if it cannot be determined."""
    match callee:
        case FunctionValue(scope, is_bound):
            return _build_function_signature(scope.node.args, is_bound=is_bound)
        case ClassValue(scope):
            return _build_constructor_signature(scope, resolver)
    return None


def _build_function_signature(arguments: ast.arguments, *, is_bound: bool) -> CallSignature:
    positional = [*arguments.posonlyargs, *arguments.args]
    required_count = len(positional) - len(arguments.defaults)
    parameters = [
        Parameter(
            node.arg,
            is_required=index < required_count,
            allows_keyword=node not in arguments.posonlyargs,
        )
        for index, node in enumerate(positional)
    ]
    if is_bound:
        del parameters[:1]
    for node, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        parameters.append(Parameter(node.arg, is_required=default is None, allows_positional=False))
    return CallSignature(parameters, bool(arguments.vararg), bool(arguments.kwarg))


def _build_constructor_signature(scope: Scope, resolver: Resolver) -> CallSignature | None:
    hierarchy = resolver.get_hierarchy(scope)
    if None in hierarchy.mro or hierarchy.defines_member("__new__"):
        return None
    ancestors = hierarchy.resolved_classes
    if not all(_has_predictable_decorators(ancestor, resolver) for ancestor in ancestors):
        return None
    is_record = bool(hierarchy.modeled_bases & _RECORD_BASES)
    for ancestor in ancestors:
        if "__init__" in ancestor.bindings:
            initializer = resolver.infer_attribute(ClassValue(ancestor), "__init__")
            if not isinstance(initializer, FunctionValue):
                return None
            return _build_function_signature(initializer.scope.node.args, is_bound=True)
        if is_record or _is_dataclass(ancestor, resolver):
            fields: dict[str, Parameter | None] = {}
            for declaring_class in reversed(ancestors):
                if is_record or _is_dataclass(declaring_class, resolver):
                    fields |= _collect_fields(declaring_class.node)
            return CallSignature([field for field in fields.values() if field])
    return CallSignature([])


def _is_dataclass(scope: Scope, resolver: Resolver) -> bool:
    return "dataclass" in get_decorator_names(scope.node) or any(
        _is_strict_dataclass_transform(decorator, scope, resolver)
        for decorator in scope.node.decorator_list
    )


def _is_strict_dataclass_transform(decorator: ast.expr, scope: Scope, resolver: Resolver) -> bool:
    """Return whether `decorator` makes a dataclass that rejects unknown keywords.

    vLLM's `@config` does. Pydantic rejects them only with `extra="forbid"`, and even then an alias
    or a validator that runs first can accept other names.
    """
    function = resolver.infer_value(decorator, scope.parent or scope)
    return (
        isinstance(function, FunctionValue)
        and "dataclass_transform" in get_decorator_names(function.scope.node)
        and 'extra="forbid"' in function.scope.text
        and not re.search(r"""model_validator\(mode=.(before|wrap)|alias=""", scope.text)
    )


def _has_predictable_decorators(scope: Scope, resolver: Resolver) -> bool:
    """Return whether no decorator of the class `scope` changes `__init__` in an unknown way."""
    for decorator in scope.node.decorator_list:
        if _get_keyword_constant(decorator, "init") is False:
            return False
        match resolver.infer_value(strip_call(decorator), scope.parent or scope):
            case ImportedValue(name) if name.startswith(_TRANSPARENT_DECORATOR_PREFIXES):
                continue
            case FunctionValue(function) if _is_identity_decorator(function):
                continue
            case _ if _is_strict_dataclass_transform(decorator, scope, resolver):
                continue
        return False
    return True


def _is_identity_decorator(function: Scope) -> bool:
    """Return whether `function` assigns nothing and calls only names that it binds itself."""
    nodes = list(ast.walk(function.node))
    callee_names = (get_last_name(node) for node in nodes if isinstance(node, ast.Call))
    has_assignment = any(isinstance(getattr(node, "ctx", None), ast.Store) for node in nodes)
    return not has_assignment and all(name in function.bindings for name in callee_names)


def _collect_fields(class_node: ast.ClassDef) -> dict[str, Parameter | None]:
    """Return the parameter for each annotated field, or None if the constructor omits it."""
    is_keyword_only = any(
        _get_keyword_constant(node, "kw_only") for node in (class_node, *class_node.decorator_list)
    )
    fields: dict[str, Parameter | None] = {}
    for statement in class_node.body:
        if not (isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name)):
            continue
        name, value = statement.target.id, statement.value
        if get_last_name(statement.annotation) == "KW_ONLY":
            is_keyword_only = True
        elif (
            "ClassVar" in ast.unparse(statement.annotation)
            or _get_keyword_constant(value, "init") is False
        ):
            fields[name] = None
        else:
            fields[name] = Parameter(
                name,
                is_required=not _has_field_default(value),
                allows_positional=not (is_keyword_only or _get_keyword_constant(value, "kw_only")),
            )
    return fields


def _has_field_default(value: ast.expr | None) -> bool:
    """Return whether the assigned `value` gives a default. `field(**options)` counts as one."""
    if isinstance(value, ast.Call) and get_last_name(value) in ("field", "Field"):
        return bool(value.args) or any(
            keyword.arg is None or keyword.arg.startswith("default") for keyword in value.keywords
        )
    return value is not None


def _get_keyword_constant(node: ast.AST | None, name: str) -> object:
    """Return the constant that the call or class definition `node` passes as the keyword `name`."""
    values = (keyword.value for keyword in getattr(node, "keywords", ()) if keyword.arg == name)
    return getattr(next(values, None), "value", None)
