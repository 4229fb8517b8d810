"""Traverse a module, or some of its lines, tracking each node's scope and ancestors."""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

from patcher.semantic.bindings import get_last_name, is_type_checking_block
from patcher.semantic.scopes import (
    ComprehensionNode,
    Scope,
    ScopeNode,
    SourceModule,
    list_scoped_children,
)
from patcher.syntax.nodes import list_child_nodes

# The node types whose children may be in another scope than the node itself.
_SCOPE_BOUNDARY_TYPES = frozenset({*get_args(ScopeNode), ast.comprehension})


class NodeSite(NamedTuple):
    """A node, with the scope in which it is evaluated and the site of its parent node."""

    node: Any
    scope: Scope
    parent: NodeSite | None

    def iter_child_parent_pairs(self) -> Iterator[tuple[Any, Any]]:
        """Yield each node from this one up to the module, with its parent."""
        site = self
        while site.parent:
            yield site.node, site.parent.node
            site = site.parent

    @property
    def is_type_checking_only(self) -> bool:
        return any(
            is_type_checking_block(parent) and child in parent.body
            for child, parent in self.iter_child_parent_pairs()
        )

    def catches_exception(self, *exception_names: str) -> bool:
        """Return whether an enclosing `try` or `suppress` names one of `exception_names`."""
        for child, parent in self.iter_child_parent_pairs():
            handled_types = []
            if isinstance(parent, ast.Try) and child in parent.body:
                handled_types = [
                    handler.type or ast.Name("Exception") for handler in parent.handlers
                ]
            elif isinstance(parent, ast.With) and child in parent.body:
                contexts = (item.context_expr for item in parent.items)
                handled_types = [call for call in contexts if get_last_name(call) == "suppress"]
            if any(
                get_last_name(node) in exception_names
                for expression in handled_types
                for node in ast.walk(expression)
            ):
                return True
        return False


def iter_sites(module: SourceModule, lines: list[int] | None = None) -> Iterator[NodeSite]:
    """Yield the module's root, then every node, or only those that span the sorted `lines`."""
    pending = [NodeSite(module.source.tree, module.scope, None)]
    while pending:
        site = pending.pop()
        yield site
        is_boundary = type(site.node) in _SCOPE_BOUNDARY_TYPES
        for child in list_child_nodes(lines, site.node):
            scope = _get_scope_of_child(child, site) if is_boundary else site.scope
            pending.append(NodeSite(child, scope, site))


def find_site(node: Any, module: SourceModule) -> NodeSite:
    """Return the site of `node`, which must be in `module`."""
    return next(site for site in iter_sites(module, [node.lineno]) if site.node is node)


def _get_scope_of_child(child: ast.AST, site: NodeSite) -> Scope:
    is_scope = isinstance(site.node, ScopeNode)
    if is_scope and (isinstance(child, ast.stmt) or child in list_scoped_children(site.node)):
        return site.scope.get_child_scope(site.node)
    # The first iterable of a comprehension is evaluated in the enclosing scope.
    parent = site.parent
    if (
        parent
        and isinstance(parent.node, ComprehensionNode)
        and child is parent.node.generators[0].iter
    ):
        return parent.scope
    return site.scope
