"""Compare what each name in a side's new code is bound to."""

import ast
import builtins
from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import bindings as codes
from patcher.merge.validation.accesses import collect_accesses
from patcher.merge.validation.bindings.origins import follow_reexports, list_origins
from patcher.merge.validation.bindings.pairing import NodePair, SideComparison, count_names
from patcher.merge.validation.bindings.resolvers import find_counterpart, get_resolver
from patcher.merge.validation.outline import Scope
from patcher.merge.validation.versions import match_equal_lines
from patcher.semantic.program import Program
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import ComprehensionNode
from patcher.semantic.scopes import Scope as SemanticScope
from patcher.semantic.sites import NodeSite
from patcher.semantic.values import InstanceValue
from patcher.syntax.nodes import FunctionNode, get_dotted_name


class BindingKind(StrEnum):
    LOCAL = "a local variable"
    PARAMETER = "a parameter"
    ENCLOSING = "a variable of an enclosing function"
    CLASS = "a class attribute"
    MODULE = "a module-level name"
    IMPORT = "an import"
    BUILTIN = "a builtin"


class _Referent(NamedTuple):
    kind: BindingKind
    origins: list[str]
    """The dotted names, for an import or a module-level name."""
    owner: tuple[str, bool] | None = None
    """For a function's variable, the function's name and whether the variable is a parameter."""

    def describe(self) -> str:
        return f"`{self.origins[-1]}`" if self.kind is BindingKind.IMPORT else str(self.kind)


def check_name_bindings(side: SideComparison) -> Iterator[Diagnostic]:
    """Report, once per scope, each name that the result binds differently than its own side."""
    seen = set()
    for pair in side.pairs:
        if not isinstance(pair.own.node, ast.Name):
            continue
        key = pair.result.scope, pair.own.node.id, pair.result.node.id
        if key in seen:
            continue
        seen.add(key)
        expected, actual = _find_referent(pair.own), _find_referent(pair.result)
        if not (expected and actual) or _is_same_referent(
            expected, actual, side.result_resolver.program
        ):
            continue
        if pair.is_new_use or isinstance(pair.own.node.ctx, ast.Store):
            yield pair.report(
                codes.NAME_REBOUND,
                name=pair.result.node.id,
                expected=expected.describe(),
                actual=actual.describe(),
            )


def check_orphaned_stores(side: SideComparison) -> Iterator[Diagnostic]:
    """Report each store to a variable or attribute that the other side renamed or removed."""
    seen = set()
    for pair in side.pairs:
        node = pair.result.node
        name = get_dotted_name(node)
        if not name or isinstance(node.ctx, ast.Load) or name != get_dotted_name(pair.own.node):
            continue
        is_variable = isinstance(node, ast.Name)
        is_orphaned = _is_variable_orphaned if is_variable else _is_attribute_orphaned
        if (pair.result.scope, name) not in seen and is_orphaned(pair, side):
            seen.add((pair.result.scope, name))
            yield pair.report(codes.STORE_ORPHANED, name=name)


def _find_referent(site: NodeSite) -> _Referent | None:
    """Return None for an undefined name, which verification reports."""
    name, scope = site.node.id, site.scope
    binding_scope = scope.find_binding_scope(name)
    if binding_scope is None:
        return _Referent(BindingKind.BUILTIN, []) if name in vars(builtins) else None
    while isinstance(scope.node, ComprehensionNode) and scope is not binding_scope and scope.parent:
        scope = scope.parent
    origins, owner = list_origins(binding_scope, name), None
    is_parameter = isinstance(binding_scope.bindings[name][0].node, ast.arg)
    if isinstance(binding_scope.node, FunctionNode):
        owner = binding_scope.node.name, is_parameter
    if origins and origins[-1] != f"{scope.module.name}.{name}":
        kind = BindingKind.IMPORT
    elif binding_scope.parent is None:
        kind = BindingKind.MODULE
    elif binding_scope.is_class:
        kind = BindingKind.CLASS
    elif binding_scope is not scope:
        kind = BindingKind.ENCLOSING
    elif is_parameter:
        kind = BindingKind.PARAMETER
    else:
        kind = BindingKind.LOCAL
    return _Referent(kind, origins, owner)


def _is_same_referent(expected: _Referent, actual: _Referent, program: Program) -> bool:
    if BindingKind.IMPORT not in (expected.kind, actual.kind):
        # Code that is now inside a nested function still refers to the same variable.
        is_same_variable = expected.owner is not None and expected.owner == actual.owner
        return expected.kind is actual.kind or is_same_variable
    if not set(expected.origins).isdisjoint(actual.origins):
        return True
    # A definition that the merged tree lacks at its old location has moved to the new one.
    definitions = {follow_reexports(origin, program) for origin in expected.origins}
    return any(
        (None in definitions and program.is_first_party(origin))
        or follow_reexports(origin, program) in definitions
        for origin in actual.origins
    )


def _is_variable_orphaned(pair: NodePair, side: SideComparison) -> bool:
    name, (own, result, base, other) = pair.own.node.id, pair.scopes
    binding_scope = pair.own.scope.find_binding_scope(name)
    if binding_scope is None or isinstance(binding_scope.node, ComprehensionNode):
        return False
    if binding_scope.parent is None or binding_scope.is_class:
        return _is_declaration_dropped(binding_scope, name, side)
    if not (base and other and count_names(base)[name]) or count_names(other)[name]:
        return False
    # Only a store whose value reached the base's code has lost a reader.
    return _is_read_by_base_line(own, base, name, pair.own.node.lineno) or (
        _is_read(own, name) and not _is_read(result, name)
    )


def _is_attribute_orphaned(pair: NodePair, side: SideComparison) -> bool:
    node = pair.own.node
    own = side.own_resolver.infer_value(node.value, pair.own.scope)
    if not isinstance(own, InstanceValue):
        return False
    result = side.result_resolver.infer_value(pair.result.node.value, pair.result.scope)
    return (
        isinstance(result, InstanceValue)
        and _declares_attribute(own.scope, node.attr, get_resolver(side.file.trees.base)) is True
        and _declares_attribute(result.scope, node.attr, side.other_resolver) is False
    )


def _declares_attribute(class_scope: SemanticScope, name: str, resolver: Resolver) -> bool | None:
    """Return whether `resolver`'s version of the class declares `name`, or None if it has none."""
    counterpart = find_counterpart(class_scope, resolver)
    return resolver.get_hierarchy(counterpart).declares_attribute(name) if counterpart else None


def _is_declaration_dropped(scope: SemanticScope, name: str, side: SideComparison) -> bool:
    """Return whether the base binds `name` in `scope`, and the other side does not."""
    base = find_counterpart(scope, get_resolver(side.file.trees.base))
    other = find_counterpart(scope, side.other_resolver)
    return bool(base and other and name in base.bindings and name not in other.bindings)


def _is_read(scope: Scope, name: str) -> bool:
    return any(name in collect_accesses(line).reads for line in scope.lines)


def _is_read_by_base_line(own: Scope, base: Scope, name: str, store_line: int) -> bool:
    """Return whether the first of the base's lines that uses `name` after `store_line` reads it."""
    for line, _ in match_equal_lines(own, base):
        if line.line > store_line:
            accesses = collect_accesses(line)
            if name in accesses.reads or name in accesses.stores:
                return name in accesses.reads
    return False
