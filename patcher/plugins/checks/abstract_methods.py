"""Check that a plugin's classes implement upstream's abstract methods."""

import ast
from collections.abc import Iterator

from patcher.diagnostics.codes import plugins as codes
from patcher.plugins.analysis.history import ReleaseHistory
from patcher.plugins.analysis.monkey_patches import (
    get_qualified_name,
)
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.checks.call_paths import iter_calls
from patcher.plugins.checks.candidates import CandidateFinding
from patcher.semantic.bindings import get_last_name
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.subclasses import iter_subclasses
from patcher.semantic.values import ClassValue, FunctionValue
from patcher.syntax.nodes import (
    FunctionNode,
    get_decorator_names,
    iter_scope_statements,
)
from patcher.verify.faults import FaultKind


def check_abstract_methods(
    site: NodeSite, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Yield each abstract method of upstream that the class at `site` must implement but lacks."""
    class_scope = site.scope.get_child_scope(site.node)
    if not resolver.get_upstream_classes(class_scope):
        return
    methods = _find_abstract_methods(class_scope, resolver)
    # A class that lists ABC or adds abstract methods of its own is abstract on purpose.
    is_abstract_class = "ABC" in map(get_last_name, site.node.bases) or not all(
        map(resolver.is_upstream, methods)
    )
    if not methods or is_abstract_class or not _enforces_abstract_methods(class_scope, resolver):
        return
    is_instantiated = _is_instantiated_by_plugin(class_scope, resolver)
    if not is_instantiated and (
        any(iter_subclasses(class_scope, resolver)) or _is_patch_container(class_scope, resolver)
    ):
        return

    # A class of static methods, such as an attention backend, may never be instantiated.
    is_certain = is_instantiated or _has_instance_methods(class_scope)
    for method in methods:
        if is_certain or _is_newly_abstract(method, history):
            problem = codes.UNIMPLEMENTED_METHOD.create(
                class_name=site.node.name, method=method.symbol
            )
            symbol = get_qualified_name(FunctionValue(method))
            yield CandidateFinding(site, FaultKind.ABSTRACT, symbol, problem, is_certain=is_certain)


def _find_abstract_methods(class_scope: Scope, resolver: PluginResolver) -> list[Scope]:
    """Return the abstract methods of `class_scope` that nothing earlier in its MRO overrides."""
    methods: dict[str, Scope] = {}
    for ancestor in reversed(resolver.get_hierarchy(class_scope).resolved_classes):
        for name, bindings in ancestor.bindings.items():
            methods.pop(name, None)
            if _is_abstract_method(node := bindings[-1].node):
                methods[name] = ancestor.get_child_scope(node)
    return list(methods.values())


def _enforces_abstract_methods(class_scope: Scope, resolver: PluginResolver) -> bool:
    """Return whether the class has the metaclass `ABCMeta`, and every base has a known name."""
    hierarchy = resolver.get_hierarchy(class_scope)
    if "" in hierarchy.unresolved_bases:
        return False
    return bool(hierarchy.modeled_bases & {"ABC", "Protocol"}) or any(
        "ABCMeta" in ast.unparse(keyword)
        for ancestor in hierarchy.resolved_classes
        for keyword in ancestor.node.keywords
    )


def _is_instantiated_by_plugin(class_scope: Scope, resolver: PluginResolver) -> bool:
    name = class_scope.node.name
    return any(
        resolver.infer_value(call.node.func, call.scope) == ClassValue(class_scope)
        for module in resolver.search_plugin_modules(name, rf"{name}\(")
        for call in iter_calls(name, module)
    )


def _is_patch_container(class_scope: Scope, resolver: PluginResolver) -> bool:
    """Return whether the class supplies monkey patches, as in `Upstream.f = PluginClass.f`."""
    name = class_scope.node.name
    return bool(resolver.program.search_plugin_paths(name, rf"\.\w+ = \(?\s*{name}\.\w"))


def _has_instance_methods(class_scope: Scope) -> bool:
    return any(
        "self" in class_scope.get_child_scope(statement).bindings
        for statement in iter_scope_statements(class_scope.node)
        if isinstance(statement, FunctionNode)
    )


def _is_newly_abstract(method: Scope, history: ReleaseHistory) -> bool:
    """Return whether `method` was absent or concrete in some earlier version of its class."""
    assert method.parent
    name = method.node.name
    return not all(
        name in old_class.bindings and _is_abstract_method(old_class.bindings[name][-1].node)
        for _, old_class in history.iter_earlier_classes(method.parent, method.parent.node.name)
    )


def _is_abstract_method(node: ast.AST) -> bool:
    return isinstance(node, FunctionNode) and "abstractmethod" in get_decorator_names(node)
