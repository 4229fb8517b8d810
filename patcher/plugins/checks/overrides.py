"""Check that each overriding method is compatible with upstream's base method."""

import ast
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from packaging.version import Version

from patcher.diagnostics.codes import plugins as codes
from patcher.plugins.analysis.history import ReleaseHistory
from patcher.plugins.analysis.monkey_patches import (
    get_qualified_name,
)
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.checks.call_paths import iter_calls
from patcher.plugins.checks.candidates import CandidateFinding
from patcher.plugins.checks.signatures import (
    SignaturePair,
    accepts_call,
    describe_signature_difference,
    find_signature_mismatch,
)
from patcher.semantic.bindings import get_last_name
from patcher.semantic.parameters import CallSignature, get_call_signature
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.values import ClassValue, FunctionValue, InstanceValue
from patcher.syntax.nodes import (
    FunctionNode,
    get_decorator_names,
    iter_blocks,
)
from patcher.verify.faults import FaultKind

_MAX_STUB_STATEMENTS = 2
"""A docstring and a `raise`."""


class _Compatibility(NamedTuple):
    """How an override relates to its base method in the earlier releases."""

    last_compatible_version: Version | None
    incompatible_count: int
    """The number of releases after `last_compatible_version` that have the base method."""


def check_override(
    site: NodeSite, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check the function definition at `site`, if its class has an upstream base."""
    class_scope, name = site.scope, site.node.name
    bases = resolver.get_upstream_classes(class_scope)
    if not bases:
        return
    declaring_base = next((base for base in bases if name in base.bindings), None)
    if declaring_base is None:
        yield from _check_removed_base_method(site, bases, resolver, history)
        return
    base_method = resolver.infer_attribute(InstanceValue(declaring_base), name)
    method = resolver.infer_attribute(InstanceValue(class_scope), name)
    upstream_signature = get_call_signature(base_method, resolver)
    plugin_signature = get_call_signature(method, resolver)
    if (
        isinstance(base_method, FunctionValue)
        and upstream_signature
        and plugin_signature
        and not _is_raising_stub(site.node)
    ):
        signatures = SignaturePair(upstream=upstream_signature, plugin=plugin_signature)
        yield from _check_signature(site, base_method, signatures, resolver, history)


def _check_signature(
    site: NodeSite,
    base_method: FunctionValue,
    signatures: SignaturePair,
    resolver: PluginResolver,
    history: ReleaseHistory,
) -> Iterator[CandidateFinding]:
    name = site.node.name
    method_symbol, base_symbol = f"{site.scope.symbol}.{name}", base_method.scope.symbol
    create_problem = partial(
        codes.INCOMPATIBLE_OVERRIDE.create, method=method_symbol, base_method=base_symbol
    )
    build_finding = partial(
        CandidateFinding, site, FaultKind.OVERRIDE, get_qualified_name(base_method)
    )

    if name.startswith("__"):
        # A constructor's caller is unknown, and a subclass may take other arguments on purpose.
        # So only report a signature that was compatible with an earlier release.
        if difference := describe_signature_difference(signatures):
            compatibility = _get_compatibility(base_method, signatures.plugin, history)
            if version := compatibility.last_compatible_version:
                hint = codes.LAST_COMPATIBLE.create(version=version)
                yield build_finding(create_problem(**difference), is_certain=False, hint=hint)
    elif mismatch := find_signature_mismatch(base_method, signatures, site.scope, resolver):
        is_certain = (
            mismatch.failing_call is not None
            and not _was_always_incompatible(base_method, signatures.plugin, history)
            and not _has_plugin_specific_calls(name, signatures, resolver)
        )
        yield build_finding(
            create_problem(**mismatch.description),
            is_certain=is_certain,
            hint=mismatch.failing_call if is_certain else None,
        )
    elif type(site.node) is not type(base_method.scope.node) and not _contains_yield(site.node):
        if isinstance(site.node, ast.AsyncFunctionDef):
            async_method, sync_method = method_symbol, base_symbol
        else:
            async_method, sync_method = base_symbol, method_symbol
        problem = codes.ASYNC_MISMATCH.create(async_method=async_method, sync_method=sync_method)
        yield build_finding(problem, is_certain=False)


def _check_removed_base_method(
    site: NodeSite, bases: list[Scope], resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check for a method that overrode one in an earlier release, or is marked `@override`."""
    name, hierarchy = site.node.name, resolver.get_hierarchy(site.scope)
    if name.startswith("__") or any(
        name in base.bindings for base in hierarchy.resolved_classes[1:]
    ):
        return
    removed = history.find_removed_member(bases, name)
    is_marked = "override" in get_decorator_names(site.node) and not hierarchy.unresolved_bases
    if (removed or is_marked) and not resolver.get_hierarchy(bases[0]).declares_attribute(name):
        symbol = f"{get_qualified_name(ClassValue(bases[0]))}.{name}"
        yield CandidateFinding(
            site,
            FaultKind.OVERRIDE,
            removed.qualified_name if removed else symbol,
            codes.MISSING_BASE_METHOD.create(
                method=f"{site.scope.symbol}.{name}", base_class=bases[0].symbol
            ),
            is_certain=False,
            hint=removed.hint if removed else None,
        )


def _get_compatibility(
    base_method: FunctionValue, plugin_signature: CallSignature, history: ReleaseHistory
) -> _Compatibility:
    assert base_method.scope.parent
    name, incompatible_count = base_method.scope.node.name, 0
    for release, old_class in history.iter_earlier_classes(base_method.scope.parent, name):
        old_resolver = history.get_resolver(release)
        old_method = old_resolver.infer_attribute(InstanceValue(old_class), name)
        if old_signature := get_call_signature(old_method, old_resolver):
            if not describe_signature_difference(SignaturePair(old_signature, plugin_signature)):
                return _Compatibility(release.version, incompatible_count)
            incompatible_count += 1
    return _Compatibility(None, incompatible_count)


def _was_always_incompatible(
    base_method: FunctionValue, plugin_signature: CallSignature, history: ReleaseHistory
) -> bool:
    """Return whether several earlier releases have `base_method`, and none is compatible.

    Upstream's calls probably never reach such an override, or its failure would have been fixed.
    """
    compatibility = _get_compatibility(base_method, plugin_signature, history)
    return compatibility.last_compatible_version is None and compatibility.incompatible_count > 1


def _has_plugin_specific_calls(
    name: str, signatures: SignaturePair, resolver: PluginResolver
) -> bool:
    """Return whether the plugin calls the method `name` in a way that only its override accepts."""
    return any(
        accepts_call(signatures.plugin, call.node)
        and not accepts_call(signatures.upstream, call.node)
        for module in resolver.search_plugin_modules(name, rf"\.{name}\(")
        for call in iter_calls(name, module)
        if get_last_name(getattr(call.node.func, "value", None)) != "super"
    )


def _is_raising_stub(function: FunctionNode) -> bool:
    """Return whether `function` only raises, as a method that is not supported does."""
    return (
        isinstance(function.body[-1], ast.Raise)
        and len(function.body) <= _MAX_STUB_STATEMENTS
        and not any(iter_blocks(function.body[0]))
    )


def _contains_yield(function: FunctionNode) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))
