"""Check a plugin's imports, calls and dataclasses with the verifier's checks.

Only faults that involve an upstream definition are reported.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace

from patcher.diagnostics.codes import plugins as codes
from patcher.plugins.analysis.guards import recovers_from_exception
from patcher.plugins.analysis.history import ReleaseHistory
from patcher.plugins.analysis.monkey_patches import (
    get_qualified_name,
)
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.analysis.torch_modules import TORCH_MODULE_NAMES
from patcher.plugins.checks.candidates import CandidateFinding
from patcher.plugins.checks.signatures import accepts_call, describe_call_mismatch
from patcher.semantic.bindings import get_last_name
from patcher.semantic.parameters import CallSignature, get_call_signature
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.subclasses import iter_subclasses
from patcher.semantic.values import ClassValue, FunctionValue, ImportedValue, InstanceValue
from patcher.syntax.nodes import (
    get_decorator_names,
)
from patcher.verify.checks.calls import check_call_arguments
from patcher.verify.checks.imports import IMPORT_ERRORS, find_unresolved_import
from patcher.verify.checks.results import check_missing_await, check_unpacking
from patcher.verify.checks.structure import check_structure
from patcher.verify.faults import FaultKind


def check_import(
    site: NodeSite, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check the `ast.alias` at `site`, unless the plugin recovers from its `ImportError`."""
    if not resolver.guards.is_upstream_import(site):
        return
    for finding in find_unresolved_import(site, resolver.program):
        if recovers_from_exception(site, *IMPORT_ERRORS):
            return
        assert isinstance(finding.subject, ImportedValue) and site.parent
        module_name = finding.subject.name
        if isinstance(site.parent.node, ast.ImportFrom) and site.node.name != "*":
            parent_name, name = module_name, site.node.name
        else:
            parent_name, _, name = module_name.rpartition(".")
        if finding.kind is FaultKind.MODULE:
            problem = codes.MISSING_MODULE.create(module=module_name)
        else:
            problem = codes.MISSING_IMPORT.create(module=module_name, name=name)
        hint = history.find_location_hint(parent_name, name, resolver.program)
        symbol = f"{parent_name}.{name}"
        yield CandidateFinding(site, finding.kind, symbol, problem, is_certain=True, hint=hint)


def check_dynamic_import(
    site: NodeSite, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check a call of `import_module` with a literal, as the equivalent import statement."""
    match site.node:
        case ast.Call(callee, [ast.Constant(str(module_name))]) if get_last_name(
            callee
        ) == "import_module" and all(map(str.isidentifier, module_name.split("."))):
            alias = ast.copy_location(ast.alias(module_name), site.node)
            statement_site = NodeSite(ast.Import([alias]), site.scope, site)
            alias_site = NodeSite(alias, site.scope, statement_site)
            for candidate in check_import(alias_site, resolver, history):
                yield replace(candidate, site=site)


def check_call(
    site: NodeSite, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check the arguments of a call to an upstream function or constructor."""
    callee = resolver.infer_value(site.node.func, site.scope)
    if isinstance(callee, ClassValue) and not get_call_signature(callee, resolver):
        yield from _check_initializer_call(site, callee, resolver)
    elif (
        isinstance(callee, ClassValue | FunctionValue)
        and _has_upstream_signature(callee, resolver)
        and any(check_call_arguments(site, resolver))
        and (signature := get_call_signature(callee, resolver))
    ):
        is_accepted_by_subclass = any(
            _method_accepts_call(subclass, site.node.func.attr, site.node, resolver)
            for subclass in _iter_receiver_overrides(site.node, site.scope, resolver)
        )
        yield _build_call_finding(site, callee, signature, is_certain=not is_accepted_by_subclass)


def check_call_result(
    site: NodeSite, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check that the statement at `site` unpacks or awaits an upstream call's result correctly."""
    for finding in (*check_unpacking(site, resolver), *check_missing_await(site, resolver)):
        if resolver.is_upstream(finding.subject):
            assert isinstance(finding.subject, ClassValue | FunctionValue)
            call = next(node for node in ast.walk(site.node.value) if isinstance(node, ast.Call))
            is_overridden = any(_iter_receiver_overrides(call, site.scope, resolver))
            problem = codes.RESULT_MISMATCH.create(fault=finding.diagnostic)
            symbol = get_qualified_name(finding.subject)
            yield CandidateFinding(
                site, finding.kind, symbol, problem, is_certain=not is_overridden
            )


def check_dataclass_fields(
    site: NodeSite, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check for a field without a default after an upstream base's field that has one."""
    for finding in check_structure(site, resolver):
        subject = finding.subject
        if isinstance(subject, ClassValue) and _has_upstream_signature(subject, resolver):
            problem = codes.INVALID_DATACLASS.create(fault=finding.diagnostic)
            symbol = get_qualified_name(subject)
            yield CandidateFinding(site, finding.kind, symbol, problem, is_certain=True)


def _has_upstream_signature(callee: ClassValue | FunctionValue, resolver: PluginResolver) -> bool:
    """Return whether upstream declares the parameters of `callee`, or a base with its fields."""
    if isinstance(callee, FunctionValue):
        return resolver.is_upstream(callee)
    if initializer := resolver.infer_attribute(callee, "__init__"):
        return resolver.is_upstream(initializer)
    return bool(resolver.get_upstream_classes(callee.scope))


def _check_initializer_call(
    site: NodeSite, callee: ClassValue, resolver: PluginResolver
) -> Iterator[CandidateFinding]:
    """Check a call against `__init__`, for a class whose signature the verifier cannot determine.

    A torch module has a base outside the release, and `CustomOp.__new__` may return a subclass.
    """
    hierarchy = resolver.get_hierarchy(callee.scope)
    initializer = resolver.infer_attribute(InstanceValue(callee.scope), "__init__")
    signature = get_call_signature(initializer, resolver)
    if (
        not signature
        or not resolver.is_upstream(initializer)
        or not hierarchy.unresolved_bases <= TORCH_MODULE_NAMES
        or get_last_name(site.node) == "cls"
        or accepts_call(signature, site.node)
        or site.catches_exception("TypeError")
    ):
        return
    has_unknown_decorator = any(
        not name.startswith("register")
        for ancestor in hierarchy.resolved_classes
        for name in get_decorator_names(ancestor.node)
    )
    may_create_accepting_subclass = hierarchy.defines_member("__new__") and any(
        _method_accepts_call(subclass, "__init__", site.node, resolver)
        for subclass in _iter_overriding_subclasses(callee.scope, "__init__", resolver)
        if not resolver.is_upstream(subclass)
    )
    is_certain = not (has_unknown_decorator or may_create_accepting_subclass)
    yield _build_call_finding(site, callee, signature, is_certain=is_certain)


def _build_call_finding(
    site: NodeSite,
    callee: ClassValue | FunctionValue,
    signature: CallSignature,
    *,
    is_certain: bool,
) -> CandidateFinding:
    mismatch = describe_call_mismatch(site.node, signature)
    problem = codes.CALL_MISMATCH.create(callee=callee.scope.symbol, **mismatch)
    symbol = get_qualified_name(callee)
    return CandidateFinding(site, FaultKind.CALL, symbol, problem, is_certain=is_certain)


def _iter_receiver_overrides(
    call: ast.Call, scope: Scope, resolver: PluginResolver
) -> Iterator[Scope]:
    """Yield the subclasses to which the method call `call` may dispatch at run time."""
    if isinstance(call.func, ast.Attribute):
        match resolver.infer_value(call.func.value, scope):
            case InstanceValue(class_scope, is_super=False):
                yield from _iter_overriding_subclasses(class_scope, call.func.attr, resolver)


def _iter_overriding_subclasses(
    class_scope: Scope, name: str, resolver: PluginResolver
) -> Iterator[Scope]:
    subclasses = iter_subclasses(class_scope, resolver)
    return (subclass for subclass in subclasses if name in subclass.bindings)


def _method_accepts_call(
    class_scope: Scope, name: str, call: ast.Call, resolver: PluginResolver
) -> bool:
    """Return whether the method `name` accepts `call`, or has an unknown signature."""
    method = resolver.infer_attribute(InstanceValue(class_scope), name)
    signature = get_call_signature(method, resolver)
    return signature is None or accepts_call(signature, call)
