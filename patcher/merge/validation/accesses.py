"""The variables and attributes that a logical line reads, assigns and calls."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from patcher._util.operation_cache import cache_per_operation
from patcher.merge.validation.outline import LogicalLine, NormalizedCode, Scope
from patcher.syntax.nodes import FunctionNode, get_dotted_name

_COMPREHENSION = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


@dataclass
class Accesses:
    """Occurrence counts, keyed by dotted name, such as `x` or `self.queue`."""

    reads: Counter[str] = field(default_factory=Counter)
    """Each prefix counts too: `a.b` reads `a` and `a.b`."""
    stores: Counter[str] = field(default_factory=Counter)
    """A store to an item with a constant key, such as `env['A']`, has that as its name."""
    effect_calls: Counter[str] = field(default_factory=Counter)
    """The calls whose result is discarded, which exist only for their side effect."""


def collect_accesses(line: LogicalLine) -> Accesses:
    return _collect_code_accesses(line.code)


@cache_per_operation(maxsize=2**16)
def _collect_code_accesses(line: NormalizedCode, /) -> Accesses:
    accesses = Accesses()
    if isinstance(line.node, FunctionNode | ast.ClassDef):
        return accesses
    if isinstance(line.node, ast.AnnAssign) and line.node.value is None:
        return accesses
    for node in _iter_evaluated_nodes(line.header):
        match node:
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
                if name := get_dotted_name(node):
                    accesses.reads[name] += 1
            case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                if name := get_dotted_name(node):
                    accesses.stores[name] += 1
            case ast.Subscript(container, ast.Constant(), ast.Store()) if get_dotted_name(
                container
            ):
                accesses.stores[ast.unparse(node)] += 1
            case ast.Expr(ast.Call(callee) | ast.Await(ast.Call(callee))):
                if name := get_dotted_name(callee):
                    accesses.effect_calls[name] += 1
    if isinstance(line.node, ast.AugAssign) and (name := get_dotted_name(line.node.target)):
        accesses.reads[name] += 1
    return accesses


def sum_accesses(lines: Iterable[LogicalLine]) -> Accesses:
    total = Accesses()
    for accesses in map(collect_accesses, lines):
        total.reads.update(accesses.reads)
        total.stores.update(accesses.stores)
        total.effect_calls.update(accesses.effect_calls)
    return total


@cache_per_operation(maxsize=2**10)
def index_stores(scope: Scope, /) -> dict[str, list[LogicalLine]]:
    """Return the lines of `scope` that assign each name, in order."""
    stores: dict[str, list[LogicalLine]] = {}
    for line in scope.lines:
        for name in collect_accesses(line).stores:
            stores.setdefault(name, []).append(line)
    return stores


def _iter_evaluated_nodes(root: Any) -> Iterator[ast.AST]:
    """Yield the nodes of `root`, except annotations and the variables of comprehensions."""
    pending: list[tuple[Any, frozenset[str]]] = [(root, frozenset())]
    while pending:
        node, inner_names = pending.pop()
        if isinstance(node, _COMPREHENSION):
            targets = (n for generator in node.generators for n in ast.walk(generator.target))
            inner_names |= {target.id for target in targets if isinstance(target, ast.Name)}
        if get_dotted_name(node).partition(".")[0] not in inner_names:
            yield node
        annotation = getattr(node, "annotation", None)
        pending += [(c, inner_names) for c in ast.iter_child_nodes(node) if c is not annotation]
