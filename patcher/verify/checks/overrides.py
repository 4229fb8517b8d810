"""Check a class and its methods against its base classes.

Only a merge reports these findings: they are accidental if the change's own base lacked them.
"""

import re
from collections.abc import Iterator

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import verify as codes
from patcher.semantic.bindings import get_last_name
from patcher.semantic.function_kinds import FunctionKind, classify_function
from patcher.semantic.parameters import CallSignature, get_call_signature
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.subclasses import iter_subclasses
from patcher.semantic.values import ClassValue, InstanceValue
from patcher.syntax.nodes import FunctionNode, get_decorator_names
from patcher.verify.checks.results import get_returned_tuple_lengths
from patcher.verify.faults import CheckFinding, FaultKind, FaultSeverity

# A plain function can return what these kinds do, so they may override one another.
_ITERATOR_KINDS = frozenset(
    {
        FunctionKind.GENERATOR,
        FunctionKind.ASYNC_GENERATOR,
        FunctionKind.CONTEXT_MANAGER,
        FunctionKind.ASYNC_CONTEXT_MANAGER,
    }
)


def check_override(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check that a method overrides on purpose, and accepts the calls of what it overrides."""
    scope, name = site.scope, site.node.name
    if not scope.is_class or (name.startswith("__") and name != "__call__"):
        return
    method = scope.get_child_scope(site.node)
    base_classes = resolver.get_hierarchy(scope).resolved_classes[1:]
    base_class = next((base for base in base_classes if name in base.bindings), None)
    if base_class:
        diagnostics = [
            codes.ACCIDENTAL_OVERRIDE.create(method=name),
            *_find_incompatibilities(method, base_class, resolver),
        ]
    elif base_classes and name != "__call__" and not _is_referenced(method, resolver):
        diagnostics = [codes.ORPHANED_OVERRIDE.create(method=name)]
    else:
        return
    for diagnostic in diagnostics:
        yield CheckFinding(
            FaultKind.OVERRIDE,
            name,
            diagnostic,
            FaultSeverity.REVIEW_IF_MERGED,
            subject=ClassValue(scope),
        )


def check_abstract_methods(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check that a class without subclasses implements the abstract methods that it inherits."""
    scope = site.scope.get_child_scope(site.node)
    if list_abstract_methods(scope) or {"ABC", "Protocol"} & {*map(get_last_name, site.node.bases)}:
        return
    hierarchy = resolver.get_hierarchy(scope)
    names = [
        name
        for base_class in hierarchy.resolved_classes[1:]
        for name in list_abstract_methods(base_class)
        if next(other for other in hierarchy.resolved_classes if name in other.bindings)
        is base_class
    ]
    if names and not any(iter_subclasses(scope, resolver)):
        for name in names:
            yield CheckFinding(
                FaultKind.ABSTRACT,
                site.node.name,
                codes.UNIMPLEMENTED_METHOD.create(class_name=site.node.name, method=name),
                FaultSeverity.REVIEW_IF_MERGED,
                related_names=(name,),
                subject=ClassValue(scope),
            )


def list_abstract_methods(class_scope: Scope) -> list[str]:
    """Return the names of the abstract methods in the class's own body."""
    return [
        statement.name
        for statement in class_scope.node.body
        if isinstance(statement, FunctionNode)
        and "abstractmethod" in get_decorator_names(statement)
    ]


def _is_referenced(method: Scope, resolver: Resolver) -> bool:
    """Return whether the package may use `method`. A decorator may register it."""
    name = method.node.name
    if get_decorator_names(method.node) - {"classmethod", "override", "property", "staticmethod"}:
        return True
    regex = rf"""{name}(?<=[."']{name})\b"""
    return bool(re.search(regex, method.module.source.text)) or any(
        resolver.program.search_paths(name, regex, near=method.module)
    )


def _find_incompatibilities(
    method: Scope, base_class: Scope, resolver: Resolver
) -> Iterator[Diagnostic]:
    assert method.parent
    name = method.node.name
    base_node = base_class.bindings[name][-1].node
    if not isinstance(base_node, FunctionNode):
        return
    kind, base_kind = map(classify_function, (method, base_class.get_child_scope(base_node)))
    kinds = {kind, base_kind}
    if len(kinds) > 1 and not (FunctionKind.PLAIN in kinds and kinds & _ITERATOR_KINDS):
        yield codes.OVERRIDE_KIND.create(
            method=method.symbol, kind=str(kind), base_kind=str(base_kind)
        )
    lengths, base_lengths = map(get_returned_tuple_lengths, (method.node, base_node))
    if lengths and base_lengths and lengths.isdisjoint(base_lengths):
        yield codes.OVERRIDE_KIND.create(
            method=method.symbol,
            kind=f"a function that returns {min(lengths)} values",
            base_kind=f"one that returns {min(base_lengths)}",
        )
    signature, base_signature = (
        get_call_signature(resolver.infer_attribute(InstanceValue(scope), name), resolver)
        for scope in (method.parent, base_class)
    )
    if signature and base_signature:
        for parameter in dict.fromkeys(_iter_mismatched_parameters(signature, base_signature)):
            yield codes.OVERRIDE_SIGNATURE.create(method=method.symbol, parameter=parameter)


def _iter_mismatched_parameters(signature: CallSignature, base: CallSignature) -> Iterator[str]:
    """Yield the parameters for which a call that is valid for `base` fails or binds differently."""
    parameters = {parameter.name: parameter for parameter in signature.parameters}
    for base_parameter in base.parameters:
        if parameter := parameters.pop(base_parameter.name, None):
            if parameter.is_required and not base_parameter.is_required:
                yield parameter.name
        elif base_parameter.allows_keyword and not signature.has_var_keyword:
            yield base_parameter.name
    for parameter, base_parameter in zip(signature.positional, base.positional, strict=False):
        if not base_parameter.allows_keyword:
            parameters.pop(parameter.name, None)
        elif parameter.name != base_parameter.name:
            yield base_parameter.name
    if not (base.has_var_positional or base.has_var_keyword):
        yield from (name for name, parameter in parameters.items() if parameter.is_required)
