"""Find the declarations that a change removed or restricted, whose uses must be verified too."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from patcher.semantic.function_kinds import FunctionKind, classify_function
from patcher.semantic.parameters import CallSignature, get_call_signature
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.values import ClassValue, ImportedValue
from patcher.syntax.nodes import DefinitionNode, FunctionNode, overlaps_lines
from patcher.verify.checks.results import get_returned_tuple_lengths


class AffectedName(NamedTuple):
    """A name whose uses a change may have broken."""

    name: str
    affects_only_calls: bool = False

    @property
    def search_text(self) -> str:
        """The text that every affected use contains."""
        return f"{self.name}(" if self.affects_only_calls else self.name


def iter_affected_names(
    old_scope: Scope,
    new_scope: Scope,
    old_lines: list[int],
    old_resolver: Resolver,
    new_resolver: Resolver,
) -> Iterator[AffectedName]:
    """Yield the names declared on `old_lines` of `old_scope` that `new_scope` lacks or restricts.

    The scopes are two versions of one module or class.
    """
    for name, bindings in old_scope.bindings.items():
        old_binding = next(
            (binding for binding in bindings if overlaps_lines(old_lines, binding.statement)), None
        )
        if old_binding is None:
            continue
        new_bindings = new_scope.bindings.get(name, [])
        if not any(
            old_binding.is_type_checking_only or not binding.is_type_checking_only
            for binding in new_bindings
        ):
            yield AffectedName(name)
            continue
        old_node, new_node = old_binding.node, new_bindings[0].node
        is_imported = isinstance(old_node, ast.alias) or isinstance(new_node, ast.alias)
        if not is_imported and _is_called(name, old_scope) != _is_called(name, new_scope):
            yield AffectedName(name)
        elif has_incompatible_result(name, old_scope, new_scope) or (
            isinstance(old_node, DefinitionNode)
            and has_stricter_signature(name, old_scope, new_scope, old_resolver, new_resolver)
        ):
            yield AffectedName(name, affects_only_calls=True)
        if isinstance(old_node, ast.ClassDef) and isinstance(new_node, ast.ClassDef):
            yield from iter_affected_names(
                old_scope.get_child_scope(old_node),
                new_scope.get_child_scope(new_node),
                old_lines,
                old_resolver,
                new_resolver,
            )
        elif isinstance(old_node, FunctionNode) and old_scope.is_class:
            for target, _, _ in old_scope.get_child_scope(old_node).self_assignments:
                if not overlaps_lines(old_lines, target):
                    continue
                hierarchy = new_resolver.get_hierarchy(new_scope)
                if not hierarchy.may_have_attribute(target.attr, include_unknown=False):
                    yield AffectedName(target.attr)


def has_stricter_signature(
    name: str, old_scope: Scope, new_scope: Scope, old_resolver: Resolver, new_resolver: Resolver
) -> bool:
    """Return whether the definition `name` may reject a call that its old version accepts."""
    old_signature = _get_member_signature(old_scope, name, old_resolver)
    new_signature = _get_member_signature(new_scope, name, new_resolver)
    return new_signature is not None and not (
        old_signature and new_signature.accepts_all_calls_of(old_signature)
    )


def _get_member_signature(scope: Scope, name: str, resolver: Resolver) -> CallSignature | None:
    owner = ClassValue(scope) if scope.is_class else ImportedValue(scope.module.name)
    return get_call_signature(resolver.infer_attribute(owner, name), resolver)


def has_incompatible_result(name: str, old_scope: Scope, new_scope: Scope) -> bool:
    """Return whether the function `name` changed its kind, or returns a tuple of a new length."""
    old_function, new_function = _find_function(name, old_scope), _find_function(name, new_scope)
    if not (old_function and new_function):
        return False
    return classify_function(old_function) is not classify_function(new_function) or bool(
        get_returned_tuple_lengths(new_function.node)
        - get_returned_tuple_lengths(old_function.node)
    )


def _is_called(name: str, scope: Scope) -> bool:
    """Return whether `name` is a function other than a property."""
    function = _find_function(name, scope)
    return function is not None and classify_function(function) is not FunctionKind.PROPERTY


def _find_function(name: str, scope: Scope) -> Scope | None:
    node = next((binding.node for binding in scope.bindings.get(name, ())), None)
    return scope.get_child_scope(node) if isinstance(node, FunctionNode) else None
