"""Check for reads of attributes that a module or a class of the tree does not have."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from patcher.diagnostics.codes import verify as codes
from patcher.semantic.bindings import get_last_name
from patcher.semantic.module_exports import may_provide_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.subclasses import iter_subclasses
from patcher.semantic.values import ClassValue, ImportedValue, InferredValue, InstanceValue
from patcher.syntax.nodes import strip_call
from patcher.verify.faults import CheckFinding, FaultKind, FaultSeverity

REFLECTION_FUNCTIONS = ("getattr", "hasattr", "setattr", "delattr")
# The external class decorators that are known to add no public attribute.
_NON_EXTENDING_DECORATORS = ("dataclass", "final")


def check_attribute(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    node = site.node
    if not isinstance(node, ast.Attribute) or not isinstance(node.ctx, ast.Load):
        return
    name, owner = node.attr, resolver.infer_value(node.value, site.scope)
    finding = _find_missing_attribute(owner, name, site, resolver)
    if finding and not (
        is_attribute_guarded(name, site) or is_assigned_externally(name, site, resolver)
    ):
        yield finding


def check_reflection(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check the attribute that a call of `getattr`, `hasattr` or `setattr` names by a literal."""
    match site.node:
        case ast.Call(ast.Name(function), [receiver, ast.Constant(str(name)), *other_arguments]):
            if function not in REFLECTION_FUNCTIONS or not name.isidentifier():
                return
        case _:
            return
    owner = resolver.infer_value(receiver, site.scope)
    finding = _find_missing_attribute(owner, name, site, resolver)
    if not finding or (function != "setattr" and is_assigned_externally(name, site, resolver)):
        return
    is_probe = function != "getattr" or other_arguments
    if is_probe or site.catches_exception("AttributeError") or "hasattr(" in site.scope.text:
        diagnostic = codes.UNDECLARED_ATTRIBUTE.create(name=name)
        finding = replace(finding, diagnostic=diagnostic, severity=FaultSeverity.REVIEW_IF_MERGED)
    yield finding


def _find_missing_attribute(
    owner: InferredValue, name: str, site: NodeSite, resolver: Resolver
) -> CheckFinding | None:
    match owner:
        case ImportedValue(module_name):
            if may_provide_name(module_name, name, site, resolver.program):
                return None
            owner_name = module_name
        case ClassValue(scope) | InstanceValue(scope):
            if _may_have_attribute(scope, name, resolver, include_unknown=False):
                return None
            if _may_have_attribute(scope, name, resolver, include_unknown=True):
                diagnostic = codes.UNDECLARED_ATTRIBUTE.create(name=name)
                severity = FaultSeverity.REVIEW_IF_MERGED
                return CheckFinding(FaultKind.ATTRIBUTE, name, diagnostic, severity, subject=owner)
            owner_name = scope.symbol
        case _:
            return None
    diagnostic = codes.MISSING_ATTRIBUTE.create(owner=owner_name, name=name)
    return CheckFinding(FaultKind.ATTRIBUTE, name, diagnostic, subject=owner)


def is_attribute_guarded(name: str, site: NodeSite) -> bool:
    """Return whether the scope probes for `name`, or the code at `site` catches its absence."""
    probe_regex = rf"""(hasattr|getattr)\(\s*[^,]+,\s*["']{name}["']"""
    return bool(re.search(probe_regex, site.scope.text)) or site.catches_exception("AttributeError")


def is_assigned_externally(name: str, site: NodeSite, resolver: Resolver) -> bool:
    """Return whether any code in the package sets the attribute `name` other than on `self`."""
    regex = build_external_assignment_regex(name)
    return any(resolver.program.search_paths(name, regex, near=site.scope.module))


def build_external_assignment_regex(name: str) -> str:
    """Return a regex for `x.name = ...`, where `x` is not `self`, and for `setattr(x, "name"`."""
    return rf"""\.(?<!\bself\.){name} *(:[^=\n]+)?=(?!=)|setattr\([^,]+,\s*["']{name}["']"""


def _may_have_attribute(
    scope: Scope, name: str, resolver: Resolver, *, include_unknown: bool
) -> bool:
    """Return whether the class `scope`, an external decorator or a subclass may supply `name`."""
    hierarchy = resolver.get_hierarchy(scope)
    if hierarchy.may_have_attribute(name, include_unknown=include_unknown):
        return True
    for ancestor in hierarchy.resolved_classes:
        for decorator in ancestor.node.decorator_list:
            value = resolver.infer_value(strip_call(decorator), ancestor.parent or ancestor)
            is_external = value is None or isinstance(value, ImportedValue)
            if (
                include_unknown
                and is_external
                and get_last_name(decorator) not in _NON_EXTENDING_DECORATORS
            ):
                return True
    # The object may be an instance of a subclass, and a mixin relies on its subclasses.
    return any(
        resolver.get_hierarchy(subclass).may_have_attribute(name, include_unknown=include_unknown)
        for subclass in iter_subclasses(scope, resolver)
    )
