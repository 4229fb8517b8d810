"""Check for an `except` clause whose exceptions an earlier clause catches."""

import ast
import builtins
from collections.abc import Iterator

from patcher.diagnostics.codes import verify as codes
from patcher.semantic.bindings import get_last_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.values import ClassValue, ImportedValue
from patcher.verify.faults import CheckFinding, FaultKind, FaultSeverity

type _ExceptionType = type | Scope | str
"""A builtin, a class of the tree, or the code of any other expression."""


def check_handlers(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    if len(site.node.handlers) <= 1:
        return
    earlier_types: dict[_ExceptionType, ast.expr] = {}
    for handler in site.node.handlers:
        expressions = getattr(handler.type, "elts", [handler.type]) if handler.type else []
        ancestries = {node: _list_ancestors(node, site.scope, resolver) for node in expressions}
        shadowing_nodes = {
            node: earlier_types[ancestor]
            for node, ancestors in ancestries.items()
            for ancestor in ancestors
            if ancestor in earlier_types
        }
        is_unreachable = len(shadowing_nodes) == len(expressions)
        severity = FaultSeverity.ERROR if is_unreachable else FaultSeverity.REVIEW_IF_MERGED
        for node, earlier_node in shadowing_nodes.items():
            name = get_last_name(node)
            diagnostic = codes.UNREACHABLE_HANDLER.create(
                exception=ast.unparse(node), earlier_exception=ast.unparse(earlier_node)
            )
            yield CheckFinding(
                FaultKind.STRUCTURE, name, diagnostic, severity, nodes=(node, earlier_node)
            )
        earlier_types = {types[0]: node for node, types in ancestries.items()} | earlier_types


def _list_ancestors(node: ast.expr, scope: Scope, resolver: Resolver) -> list[_ExceptionType]:
    """Return the exception type `node`, followed by its known base classes."""
    match resolver.infer_value(node, scope):
        case ImportedValue(name):
            return _list_external_ancestors(name)
        case ClassValue(class_scope):
            hierarchy = resolver.get_hierarchy(class_scope)
            external_bases = map(_list_external_ancestors, sorted(hierarchy.unresolved_bases))
            return [*hierarchy.resolved_classes, *(base for mro in external_bases for base in mro)]
    return [ast.unparse(node), BaseException]


def _list_external_ancestors(dotted_name: str) -> list[_ExceptionType]:
    module_name, _, name = dotted_name.rpartition(".")
    if module_name == "builtins" and isinstance(builtin := getattr(builtins, name, None), type):
        return list(builtin.__mro__)
    # By convention such a class derives from `Exception`. asyncio's `CancelledError` does not.
    if name.endswith(("Error", "Exception")) and not name.startswith(("Base", "Cancelled")):
        return [dotted_name, Exception, BaseException]
    return [dotted_name, BaseException]
