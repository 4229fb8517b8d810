"""Find calls in upstream's code, and decide whether they still run with the plugin installed."""

import ast
import re
from collections.abc import Iterator

from patcher.plugins.analysis.program import PluginProgram
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.semantic.bindings import get_last_name
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import NodeSite, iter_sites
from patcher.semantic.subclasses import iter_class_scopes
from patcher.semantic.values import FunctionValue, InstanceValue
from patcher.syntax.nodes import FunctionNode

_MAX_CALLER_FILES = 4
"""A function that is called from more files is assumed to run."""
_MAX_CALLER_DEPTH = 4


def iter_calls(name: str, module: SourceModule) -> Iterator[NodeSite]:
    """Yield the calls in `module` of any function or method that is named `name`."""
    for site in iter_sites(module, module.source.find_matching_lines(rf"{name}\(")):
        match site.node:
            case ast.Call(ast.Name() | ast.Attribute() as callee) if get_last_name(callee) == name:
                yield site


def find_upstream_calling_paths(name: str, program: PluginProgram) -> list[str]:
    """Return the release's files that call any function or method that is named `name`."""
    paths = program.search_paths(f"{name}(", _build_call_regex(name))
    return [path for path in paths if path not in program.plugin_files]


def is_call_live(
    call: NodeSite, receiver_class: Scope | None, resolver: PluginResolver, depth: int = 0
) -> bool:
    """Return whether upstream's `call` still runs, without a handler for `TypeError`.

    It does not if the plugin replaces the calling function, or every path that leads to it.
    `receiver_class` is the plugin's class on which the call would fail.
    """
    caller = _find_outermost_function(call.scope)
    if caller is None or depth > _MAX_CALLER_DEPTH:
        return True
    if call.catches_exception("TypeError") or _is_replaced(caller, receiver_class, resolver):
        return False
    name, program = caller.node.name, resolver.program
    if name.startswith("__") or program.search_plugin_paths(name, _build_call_regex(name)):
        return True
    paths = find_upstream_calling_paths(name, program)
    if not 0 < len(paths) <= _MAX_CALLER_FILES:
        return True
    return any(
        is_call_live(outer_call, receiver_class, resolver, depth + 1)
        for module in program.iter_modules(paths)
        for outer_call in iter_calls(name, module)
        if outer_call.scope is not caller
    )


def find_root_declaration(name: str, classes: list[Scope]) -> Scope:
    """Return the most distant ancestor in the MRO `classes` that declares `name`."""
    return [class_scope for class_scope in classes if name in class_scope.bindings][-1]


def _build_call_regex(name: str) -> str:
    return rf"{name}\((?<!\w{name}\()(?<!def {name}\()"


def _find_outermost_function(scope: Scope) -> Scope | None:
    outer_function = _find_outermost_function(scope.parent) if scope.parent else None
    return outer_function or (scope if isinstance(scope.node, FunctionNode) else None)


def _is_replaced(function: Scope, receiver_class: Scope | None, resolver: PluginResolver) -> bool:
    """Return whether the plugin patches `function`, or overrides it without calling `super()`."""
    name, declaring_class = function.node.name, function.parent
    if resolver.program.search_plugin_paths(name, rf"""\.{name}(?: *=[^=]|["'])"""):
        return True
    if declaring_class is None or not declaring_class.is_class:
        return False
    if (
        receiver_class
        and declaring_class in resolver.get_hierarchy(receiver_class).resolved_classes
    ):
        plugin_classes = [receiver_class]
    else:
        plugin_classes = _find_alternative_classes(declaring_class, name, resolver)
    for plugin_class in plugin_classes:
        method = resolver.infer_attribute(InstanceValue(plugin_class), name)
        if isinstance(method, FunctionValue) and method.scope is not function:
            is_subclass = declaring_class in resolver.get_hierarchy(plugin_class).resolved_classes
            if not (is_subclass and re.search(rf"super\(.*\)\.{name}\(", method.scope.text)):
                return True
    return False


def _find_alternative_classes(
    upstream_class: Scope, method_name: str, resolver: PluginResolver
) -> list[Scope]:
    """Return the plugin's classes that share the root of `method_name` with `upstream_class`.

    For example, a plugin's worker is used instead of upstream's worker, which is its sibling.
    """
    if method_name.startswith("__"):
        return []
    ancestors = resolver.get_hierarchy(upstream_class).resolved_classes
    root = find_root_declaration(method_name, ancestors)
    return [
        class_scope
        for module in resolver.search_plugin_modules(method_name, rf"def {method_name}\(")
        for class_scope in iter_class_scopes(module)
        if root in resolver.get_hierarchy(class_scope).mro
    ]
