"""List the names that a scope of a statement tree binds."""

import ast

from patcher.merge.tree.statements import StatementKind, StatementNode


def find_bound_names(scope: StatementNode) -> frozenset[str]:
    """Return the names that `scope` binds.

    For a function, these are its parameters and variables, and those of nested scopes. For a
    module, they are its imports and the `subject_name` of each of its statements.
    """
    if scope.kind is StatementKind.MODULE:
        nodes = list(scope.iter_scope_nodes())
        aliases = (alias for node in nodes if node.is_import for alias in node.ast_node.names)
        imported_names = {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
        return frozenset(imported_names | {node.subject_name for node in nodes})
    return frozenset(
        ast_node.arg if isinstance(ast_node, ast.arg) else ast_node.id
        for ast_node in ast.walk(scope.ast_node)
        if isinstance(ast_node, ast.arg)
        or (isinstance(ast_node, ast.Name) and isinstance(ast_node.ctx, ast.Store))
    )
