"""Approximate what statements read and write, to tell whether their order can matter."""

import ast
from collections.abc import Iterable, Iterator
from collections.abc import Set as AbstractSet
from typing import NamedTuple

from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.syntax.nodes import BLOCK_FIELDS, ExitNode, get_dotted_name
from patcher.syntax.tokens import get_dotted_prefixes

_PURE_CALLABLES = frozenset(
    {
        *("abs", "all", "any", "bool", "defaultdict", "deque", "dict", "field", "float"),
        *("frozenset", "getattr", "hasattr", "int", "isinstance", "len", "list", "max", "min"),
        *("range", "set", "sorted", "str", "sum", "tuple"),
        *("Field", "NewType", "ParamSpec", "TypeVar", "dataclasses.field", "logging.getLogger"),
        *("init_logger", "re.compile"),
    }
)


class Effects(NamedTuple):
    """The effects of some statements. Names are dotted, as in `self.queue`."""

    reads: AbstractSet[str]
    writes: AbstractSet[str]
    has_call: bool
    """Whether they run code with unknown side effects, by a call, `await` or `yield`."""
    has_exit: bool
    """Whether they contain `return`, `raise`, `break` or `continue`."""

    def depends_on(self, other: Effects) -> bool:
        """Return whether these statements read something that `other` writes."""
        return _may_alias(self.reads, other.writes)

    def commutes_with(self, other: Effects) -> bool:
        """Return whether these statements and `other` can run in either order."""
        return not (
            self.depends_on(other)
            or other.depends_on(self)
            or _may_alias(self.writes, other.writes)
            or self._may_skip(other)
            or other._may_skip(self)
            or (self.has_call and other.has_call)
        )

    def _may_skip(self, other: Effects) -> bool:
        """Return whether an exit in these statements can prevent an effect of `other`."""
        return self.has_exit and (other.has_exit or other.has_call or bool(other.writes))


def compute_effects(nodes: Iterable[StatementNode]) -> Effects:
    """Return the effects of running `nodes`. The body of a definition does not run."""
    collector = _EffectCollector()
    for node in nodes:
        collector.visit_statement(node)
        if not node.is_definition:
            for descendant in node.iter_scope_nodes():
                collector.visit_statement(descendant)
    return Effects(
        reads=collector.reads,
        writes=collector.writes,
        has_call=collector.has_call,
        has_exit=collector.has_exit,
    )


def is_exit_statement(node: StatementNode) -> bool:
    return node.kind is StatementKind.SIMPLE and isinstance(node.ast_node, ExitNode)


def is_pure_call(call: ast.Call) -> bool:
    """Return whether `call` is known to have no effect other than reading its arguments."""
    return get_dotted_name(call.func) in _PURE_CALLABLES


def is_logging_call(call: ast.Call) -> bool:
    return _is_logger(call.func)


class _EffectCollector:
    def __init__(self) -> None:
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        self.has_call = self.has_exit = False

    def visit_statement(self, node: StatementNode) -> None:
        """Add the effects of the header of `node`."""
        is_in_function = node.enclosing_scope.is_function
        if node.is_definition:
            self.writes.add(node.subject_name)
        if node.is_import and is_in_function:
            imported_names = (alias.asname or alias.name for alias in node.ast_node.names)
            self.writes.update(name.partition(".")[0] for name in imported_names)
        pending = list(iter_header_ast_nodes(node))
        while pending:
            ast_node = pending.pop()
            name = get_dotted_name(ast_node)
            if name and isinstance(ast_node, ast.Name | ast.Attribute):
                (self.reads if isinstance(ast_node.ctx, ast.Load) else self.writes).add(name)
            else:
                self._visit_operation(ast_node, is_in_function)
                pending += ast.iter_child_nodes(ast_node)

    def _visit_operation(self, ast_node: ast.AST, is_in_function: bool) -> None:
        match ast_node:
            case ast.AugAssign(target):
                self.reads.add(get_dotted_name(target))
            case ast.Subscript(container, _, ast.Store() | ast.Del()):
                self.writes.add(get_dotted_name(container))
            case ast.Expr(ast.Call(ast.Attribute(receiver))) if not _is_logger(receiver):
                # A method whose result is discarded is called to modify its receiver.
                self.has_call = True
                self.writes.add(get_dotted_name(receiver))
            case ast.Expr(ast.Call(ast.Name())) | ast.Await() | ast.Yield() | ast.YieldFrom():
                self.has_call = True
            case ast.Call(ast.Attribute(ast.Name("self"))):
                self.reads.add("self")  # a method may read any attribute
        if isinstance(ast_node, ast.Call) and is_in_function:
            self.has_call |= not is_pure_call(ast_node) and not is_logging_call(ast_node)
        self.has_exit |= isinstance(ast_node, ExitNode)


def iter_header_ast_nodes(node: StatementNode) -> Iterator[ast.AST]:
    """Yield the `ast` nodes that make up the header of `node`."""
    if node.ast_node is None:
        return
    if not node.children:
        yield node.ast_node
        return
    for field_name, value in ast.iter_fields(node.ast_node):
        if field_name not in BLOCK_FIELDS:
            values = value if isinstance(value, list) else [value]
            yield from (child for child in values if isinstance(child, ast.AST))


def _is_logger(expression: ast.AST) -> bool:
    return get_dotted_name(expression).partition(".")[0] == "logger"


def _may_alias(left: AbstractSet[str], right: AbstractSet[str]) -> bool:
    """Return whether a name in one set equals a name in the other, or is an attribute of one."""
    return any(
        not names.isdisjoint(get_dotted_prefixes(other_name))
        for names, other_names in ((left, right), (right, left))
        for other_name in other_names
        if other_name
    )
