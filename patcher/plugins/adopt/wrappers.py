"""Analyze wrappers: plugin functions that call the upstream function which they replace."""

import ast
from collections.abc import Mapping

from patcher.plugins.analysis.resolver import PluginResolver
from patcher.semantic.bindings import get_last_name
from patcher.semantic.definition_locator import DefinitionLocator
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import iter_sites
from patcher.semantic.values import ClassValue, ImportedValue, InstanceValue
from patcher.syntax.nodes import get_line_range, is_bare_string, iter_scope_statements

type OriginalReferences = Mapping[ast.AST, str]
"""Each reference to the replaced function, with the qualifier that an equivalent reference needs.

That is `self.` for `super().name`, `Class.` for a saved method, and empty for a saved function.
"""

_MAX_VARIADIC_PARAMETER_COUNT = 3
"""`self`, `*args` and `**kwargs`."""


def find_original_references(
    wrapper: Scope, original: Scope, resolver: PluginResolver
) -> OriginalReferences:
    """Return the references to upstream's function `original` in the body of `wrapper`."""
    references: dict[ast.AST, str] = {}
    parent = original.parent
    class_qualifier = f"{parent.symbol}." if parent and parent.is_class else ""
    for site in iter_sites(wrapper.module, list(get_line_range(wrapper.node))):
        is_in_body = any(node in wrapper.node.body for node, _ in site.iter_child_parent_pairs())
        if is_in_body and _refers_to(site.node, site.scope, original, resolver):
            is_super = get_last_name(getattr(site.node, "value", None)) == "super"
            references[site.node] = (
                f"{wrapper.node.args.args[0].arg}." if is_super else class_qualifier
            )
    return references


def find_appendable_call(
    wrapper: Scope, original: Scope, references: OriginalReferences
) -> ast.stmt | None:
    """Return the first statement of `wrapper`, if the others can be appended to `original`.

    It must be the only call of `original`, and pass the arguments of `wrapper` on unchanged.
    """
    body = wrapper.node.body
    first_statement, *other_statements = body[1:] if is_bare_string(body[0]) else body
    match first_statement:
        case ast.Expr(ast.Call() as call) if (
            list(references) == [call.func]
            and _forwards_arguments(call, wrapper, original)
            and _can_append(other_statements, wrapper, original)
        ):
            return first_statement
    return None


def _refers_to(node: ast.AST, scope: Scope, original: Scope, resolver: PluginResolver) -> bool:
    """Return whether `node` refers to the function `original`.

    This follows names and imports, because a function with an unknown decorator has no known value.
    """
    locator = DefinitionLocator(resolver.program, resolver.program)
    origin = original.module.name, original.symbol
    match node:
        case ast.Attribute(base, name) if name == original.node.name:
            match resolver.infer_value(base, scope):
                case ImportedValue(module_name):
                    return locator.resolve_origin(module_name, name) == origin
                case ClassValue(class_scope) if resolver.is_upstream(class_scope):
                    return original.parent in resolver.get_hierarchy(class_scope).mro
                case InstanceValue(is_super=True):
                    return True
        case ast.Name(name) if binding_scope := scope.find_binding_scope(name):
            for binding in resolver.get_effective_bindings(binding_scope, name):
                if isinstance(binding.statement, ast.ImportFrom):
                    return locator.resolve_origin(binding_scope.module.name, name) == origin
                if isinstance(value := getattr(binding.statement, "value", None), ast.Attribute):
                    return _refers_to(value, binding_scope, original, resolver)
    return False


def _forwards_arguments(call: ast.Call, wrapper: Scope, original: Scope) -> bool:
    """Return whether `call` gives `original` exactly the arguments that `wrapper` received."""
    parameters, parameter_names = wrapper.node.args, _list_parameter_names(wrapper)
    is_variadic = (
        parameters.vararg is not None
        and parameters.kwarg is not None
        and len(parameter_names) <= _MAX_VARIADIC_PARAMETER_COUNT
    )
    has_defaults = parameters.defaults or any(parameters.kw_defaults)
    has_same_parameters = parameter_names == _list_parameter_names(original) and not has_defaults
    # `value` unwraps `*args`, `**kwargs` and `name=name`.
    arguments = (getattr(argument, "value", argument) for argument in (*call.args, *call.keywords))
    argument_names = [getattr(argument, "id", "") for argument in arguments]
    return (
        (is_variadic or has_same_parameters)
        and argument_names in (parameter_names, parameter_names[1:])
        and all(keyword.arg in (None, get_last_name(keyword.value)) for keyword in call.keywords)
    )


def _can_append(statements: list[ast.stmt], wrapper: Scope, original: Scope) -> bool:
    """Return whether `statements` of `wrapper` would behave the same at the end of `original`."""
    if any(isinstance(statement, ast.Return) for statement in iter_scope_statements(original.node)):
        return False
    used_names = {
        node.id
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, ast.Name)
    }
    wrapper_parameters = set(_list_parameter_names(wrapper))
    # The statements may use a parameter only if `original` has it too, and never rebinds it.
    shared_parameters = {
        name
        for name in _list_parameter_names(original)
        if name in wrapper_parameters and len(original.bindings[name]) == 1
    }
    return used_names.isdisjoint({*wrapper_parameters, *original.bindings} - shared_parameters)


def _list_parameter_names(function: Scope) -> list[str]:
    return [
        node.arg for node in ast.iter_child_nodes(function.node.args) if isinstance(node, ast.arg)
    ]
