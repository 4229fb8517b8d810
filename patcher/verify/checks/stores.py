"""Check for assignments to attributes that the class rejects or does not declare."""

import ast
import re
from collections.abc import Iterator

from patcher.diagnostics.codes import verify as codes
from patcher.semantic.dynamic_attributes import get_slot_names
from patcher.semantic.hierarchy import ClassHierarchy, find_instance_bindings
from patcher.semantic.module_exports import may_provide_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.subclasses import iter_subclasses
from patcher.semantic.values import ClassValue, ImportedValue, InstanceValue
from patcher.syntax.nodes import FunctionNode, get_decorator_names
from patcher.verify.faults import CheckFinding, FaultKind, FaultSeverity


def check_store(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check a store to a frozen class, to a property without a setter, or outside `__slots__`."""
    node = site.node
    if isinstance(node.ctx, ast.Load):
        return
    owner = resolver.infer_value(node.value, site.scope)
    if not isinstance(owner, InstanceValue):
        return
    name, hierarchy = node.attr, resolver.get_hierarchy(owner.scope)
    if hierarchy.defines_member("__setattr__"):
        return
    if _is_frozen(hierarchy, name):
        code = codes.FROZEN_STORE
    elif isinstance(node.ctx, ast.Store) and _is_read_only_property(hierarchy, name):
        code = codes.READ_ONLY_PROPERTY
    elif _lacks_slot(hierarchy, name):
        code = codes.MISSING_SLOT
    else:
        return
    if not site.catches_exception("AttributeError", "FrozenInstanceError"):
        # An instance of a subclass may have a `__dict__` or a setter.
        is_certain = code is codes.FROZEN_STORE or not any(iter_subclasses(owner.scope, resolver))
        severity = FaultSeverity.ERROR if is_certain else FaultSeverity.ERROR_IF_MERGED
        diagnostic = code.create(owner=owner.scope.symbol, name=name)
        yield CheckFinding(FaultKind.ATTRIBUTE, name, diagnostic, severity, subject=owner)


def check_undeclared_store(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check for a store that creates an attribute, as one does that missed upstream's rename."""
    node, name = site.node, site.node.attr
    if not isinstance(node.ctx, ast.Store) or name.startswith("__"):
        return
    owner = resolver.infer_value(node.value, site.scope)
    code = codes.UNDECLARED_ATTRIBUTE
    match owner:
        case ImportedValue(module_name):
            if may_provide_name(module_name, name, site, resolver.program):
                return
        case ClassValue(scope) | InstanceValue(scope):
            if _is_declared_elsewhere(resolver.get_hierarchy(scope), site):
                return
            if _is_initializer(site.scope):
                if _is_read(name, site, resolver):
                    return
                code = codes.UNUSED_ATTRIBUTE
        case _:
            return
    severity = FaultSeverity.REVIEW_IF_MERGED
    yield CheckFinding(FaultKind.ATTRIBUTE, name, code.create(name=name), severity, subject=owner)


def _is_declared_elsewhere(hierarchy: ClassHierarchy, site: NodeSite) -> bool:
    """Return whether a class body, or a method other than that of `site`, assigns the attribute."""
    name = site.node.attr
    return hierarchy.defines_member(name) or any(
        method is not site.scope and not isinstance(binding.statement, ast.AugAssign)
        for class_scope in hierarchy.resolved_classes
        for binding, method in find_instance_bindings(class_scope, name)
    )


def _is_initializer(scope: Scope) -> bool:
    return getattr(scope.node, "name", "") in ("__init__", "__post_init__")


def _is_read(name: str, site: NodeSite, resolver: Resolver) -> bool:
    """Return whether the package has `.name` or the string `name` other than as a plain target."""
    regex = rf"""{name}(?<=[."']{name})\b(?! *(:[^=\n]+)?=(?!=))"""
    module = site.scope.module
    return bool(re.search(regex, module.source.text)) or any(
        resolver.program.search_paths(name, regex, near=module)
    )


def has_class_option(class_node: ast.ClassDef, option: str) -> bool:
    """Return whether the class definition or a decorator has the keyword `option=True`."""
    return any(
        keyword.arg == option and getattr(keyword.value, "value", None) is True
        for node in (class_node, *class_node.decorator_list)
        for keyword in getattr(node, "keywords", ())
    )


def _is_frozen(hierarchy: ClassHierarchy, name: str) -> bool:
    """A subclass of a frozen class may add attributes, but not assign the inherited fields."""
    class_scope, *ancestors = hierarchy.resolved_classes
    return (
        has_class_option(class_scope.node, "frozen")
        or ("NamedTuple" in hierarchy.modeled_bases and hierarchy.defines_member(name))
        or any(
            has_class_option(ancestor.node, "frozen") and name in ancestor.bindings
            for ancestor in ancestors
        )
    )


def _is_read_only_property(hierarchy: ClassHierarchy, name: str) -> bool:
    class_scope = hierarchy.find_defining_class(name)
    match class_scope and class_scope.bindings[name]:
        case [binding] if isinstance(binding.node, FunctionNode):
            return "property" in get_decorator_names(binding.node)
    return False


def _lacks_slot(hierarchy: ClassHierarchy, name: str) -> bool:
    if None in hierarchy.mro or name.startswith("__"):
        return False
    for class_scope in hierarchy.resolved_classes:
        names = _get_writable_names(class_scope, is_struct="Struct" in hierarchy.modeled_bases)
        if names is None or names & {name, "__dict__"}:
            return False
    return True


def _get_writable_names(class_scope: Scope, *, is_struct: bool) -> set[str] | None:
    """Return the class's slots and possible descriptors, or None if it has a `__dict__`."""
    node = class_scope.node
    if has_class_option(node, "slots") or (is_struct and not has_class_option(node, "dict")):
        return set(class_scope.bindings)
    slot_names = get_slot_names(class_scope)
    return None if slot_names is None else slot_names | class_scope.bindings.keys()
