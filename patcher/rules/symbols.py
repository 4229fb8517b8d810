"""Convert between definitions and their qualified names, such as `Scheduler.schedule`."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

from patcher.diagnostics import Diagnostic
from patcher.syntax.nodes import DefinitionNode, get_decorator_names, iter_scope_statements
from patcher.syntax.source import ParsedSource

# A function with one of these decorators only accompanies the main definition of its name.
_SECONDARY_DECORATORS = frozenset({"overload", "setter", "deleter"})


def find_definitions(root: ast.AST, symbol: str) -> list[ast.AST]:
    """Return the definitions of the dotted `symbol` under `root`, or `root` if it is empty."""
    definitions = [root]
    for name in filter(None, symbol.split(".")):
        definitions = [
            statement
            for parent in definitions
            for statement in iter_scope_statements(parent)
            if isinstance(statement, DefinitionNode)
            and statement.name == name
            and not get_decorator_names(statement) & _SECONDARY_DECORATORS
        ]
    return definitions


def iter_symbols(root: ast.AST, prefix: str = "") -> Iterator[tuple[str, DefinitionNode]]:
    """Yield every definition under `root` with its qualified name, which starts with `prefix`."""
    for statement in iter_scope_statements(root):
        if isinstance(statement, DefinitionNode):
            yield prefix + statement.name, statement
            yield from iter_symbols(statement, f"{prefix}{statement.name}.")


def get_qualified_name(node_path: Sequence[ast.AST]) -> str:
    """Return the qualified name of the innermost definition in `node_path`, if any."""
    return ".".join(node.name for node in node_path if isinstance(node, DefinitionNode))


def locate_at_node(diagnostic: Diagnostic, source: ParsedSource, node: Any) -> Diagnostic:
    """Return `diagnostic` with the line of `node` and the definition that is or encloses it."""
    if isinstance(node, ast.Module):
        return diagnostic
    symbol = get_qualified_name(source.get_node_path(node))
    return diagnostic.locate(line=node.lineno, symbol=symbol)
