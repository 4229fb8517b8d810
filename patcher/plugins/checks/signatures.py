"""Decide whether a plugin's function accepts the calls meant for the one that it replaces."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.checks.call_paths import (
    find_root_declaration,
    find_upstream_calling_paths,
    is_call_live,
    iter_calls,
)
from patcher.semantic.bindings import get_last_name
from patcher.semantic.parameters import CallSignature
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.subclasses import iter_subclasses
from patcher.semantic.values import ClassValue, FunctionValue, InstanceValue
from patcher.verify.checks.calls import MismatchKind, find_argument_mismatches

type MismatchDescription = Mapping[str, Any]
"""The arguments with which a diagnostic describes a mismatch. Empty if there is none."""

_MAX_CALLER_FILES = 24
"""If more files call a name, only those of the function and its upstream classes are parsed."""
_MAX_DEFINING_FILES = 48
"""A method name that more files define is too common to identify a class hierarchy."""
_ARGUMENT_NAMES = frozendict(
    {
        MismatchKind.UNKNOWN_KEYWORD: "unexpected_keywords",
        MismatchKind.DUPLICATE: "duplicate_arguments",
        MismatchKind.MISSING: "missing_arguments",
    }
)


class SignaturePair(NamedTuple):
    """The signatures of an upstream function and of the plugin's replacement for it."""

    upstream: CallSignature
    plugin: CallSignature


class SignatureMismatch(NamedTuple):
    description: MismatchDescription
    failing_call: Diagnostic | None = None
    """A hint with the location of an upstream call that is certain to fail."""


def accepts_call(signature: CallSignature, call: ast.Call) -> bool:
    return not any(find_argument_mismatches(call, signature))


def find_signature_mismatch(
    original: FunctionValue,
    signatures: SignaturePair,
    receiver_class: Scope | None,
    resolver: PluginResolver,
) -> SignatureMismatch | None:
    """Return how the replacement for `original` is incompatible, with a failing call if any.

    `receiver_class` is the class in which the replacement is a method, or None for a function.
    """
    upstream, plugin = signatures
    difference = describe_signature_difference(signatures)
    is_variadic = plugin.has_var_keyword and plugin.has_var_positional
    if not difference and (is_variadic or plugin.accepts_all_calls_of(upstream)):
        return None
    description = difference
    for call in _iter_upstream_calls(original.scope, receiver_class, resolver):
        if (
            not accepts_call(plugin, call.node)
            and accepts_call(upstream, call.node)
            and _dispatches_to_replacement(call, original, receiver_class, resolver)
        ):
            description = difference or describe_call_mismatch(call.node, plugin)
            if is_call_live(call, receiver_class, resolver):
                path = resolver.release.to_import_path(call.scope.module.path)
                return SignatureMismatch(
                    description, codes.FAILING_CALL.create(path=path, line=call.node.lineno)
                )
    return SignatureMismatch(description) if description else None


def describe_signature_difference(signatures: SignaturePair) -> MismatchDescription:
    """Return the parameters that the plugin's signature lacks, adds or reorders.

    If both have the same number of positional parameters, renaming one is not a difference.
    """
    upstream, plugin = signatures
    upstream_names = {parameter.name for parameter in upstream.parameters}
    plugin_keywords = {
        parameter.name for parameter in plugin.parameters if parameter.allows_keyword
    }
    match_by_position = len(upstream.positional) == len(plugin.positional)
    missing_names = [
        parameter.name
        for parameter in upstream.parameters
        if parameter.name not in plugin_keywords
        and not (match_by_position and parameter in upstream.positional)
        and not (parameter.allows_positional and plugin.has_var_positional)
        and not plugin.has_var_keyword
    ]
    extra_names = [
        parameter.name
        for parameter in plugin.parameters
        if parameter.is_required
        and parameter.name not in upstream_names
        and not (match_by_position and parameter in plugin.positional)
        and not (upstream.has_var_keyword or upstream.has_var_positional)
    ]
    if missing_names or extra_names:
        return {"missing_parameters": missing_names, "extra_parameters": extra_names}

    shared_names = upstream_names & plugin_keywords
    upstream_order, plugin_order = (
        [parameter.name for parameter in signature.positional if parameter.name in shared_names]
        for signature in signatures
    )
    if upstream_order != plugin_order and set(upstream_order) == set(plugin_order):
        return {"parameter_order": [parameter.name for parameter in plugin.positional]}
    return {}


def describe_call_mismatch(call: ast.Call, signature: CallSignature) -> MismatchDescription:
    """Return every reason why `signature` does not accept `call`."""
    counts: dict[str, int] = {}
    names: dict[str, list[str]] = {}
    for mismatch in find_argument_mismatches(call, signature):
        if mismatch.kind is MismatchKind.TOO_MANY_POSITIONAL:
            counts["max_positional_count"] = mismatch.expected_count
            counts["positional_count"] = mismatch.actual_count
        else:
            names.setdefault(_ARGUMENT_NAMES[mismatch.kind], []).append(mismatch.parameter)
    return {**counts, **names}


def _iter_upstream_calls(
    function: Scope, receiver_class: Scope | None, resolver: PluginResolver
) -> Iterator[NodeSite]:
    """Yield upstream's calls of anything that has the name of `function`."""
    paths = find_upstream_calling_paths(function.node.name, resolver.program)
    if len(paths) > _MAX_CALLER_FILES:
        classes = resolver.get_upstream_classes(receiver_class)
        related_paths = {scope.module.path for scope in (function, *classes)}
        paths = [path for path in paths if path in related_paths]
    for module in resolver.program.iter_modules(paths):
        yield from iter_calls(function.node.name, module)


def _dispatches_to_replacement(
    call: NodeSite, original: FunctionValue, receiver_class: Scope | None, resolver: PluginResolver
) -> bool:
    """Return whether upstream's `call` would reach the plugin's replacement for `original`."""
    callee = call.node.func
    if receiver_class is None:
        return resolver.infer_value(callee, call.scope) == original
    if not isinstance(callee, ast.Attribute):
        return False
    upstream_classes = resolver.get_upstream_classes(receiver_class)
    match resolver.infer_value(callee.value, call.scope):
        case InstanceValue(class_scope, is_super=False):
            return class_scope in upstream_classes
        case ClassValue(class_scope):
            return class_scope in upstream_classes and get_last_name(callee.value) == "cls"
        case None:
            return _is_unique_to_hierarchy(callee.attr, upstream_classes, resolver)
    return False


def _is_unique_to_hierarchy(
    method_name: str, upstream_classes: list[Scope], resolver: PluginResolver
) -> bool:
    """Return whether a call of `method_name` on an unknown type must be for `upstream_classes`.

    That holds if the name has several words, and only files of that hierarchy define it.
    """
    root = find_root_declaration(method_name, upstream_classes)
    program = resolver.program
    defining_paths = set(program.search_paths(f"def {method_name}(", rf"def {method_name}\("))
    if "_" not in method_name.strip("_") or len(defining_paths) > _MAX_DEFINING_FILES:
        return False
    hierarchy_paths = {scope.module.path for scope in (root, *iter_subclasses(root, resolver))}
    return defining_paths <= hierarchy_paths | program.plugin_files.keys()
