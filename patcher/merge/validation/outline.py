"""Flatten a module into scopes of logical lines, in a form that ignores layout.

This deliberately shares nothing with the merge's own statement tree, so that a mistake in matching
cannot also hide itself from validation.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from patcher._util.operation_cache import cache_per_operation
from patcher.syntax.nodes import (
    BLOCK_FIELDS,
    DefinitionNode,
    FunctionNode,
    get_line_range,
    is_bare_string,
    iter_scope_statements,
)
from patcher.syntax.source import ParsedSource

_TOKEN = re.compile(r"""\w+|\\.|[^\s,()]""")
"""Words inside string literals are tokens too. Commas and parentheses only delimit."""


class Branch(NamedTuple):
    """One block of a compound statement."""

    statement: Any
    block_name: str


@dataclass(frozen=True)
class NormalizedCode:
    """The layout-independent form of a logical line, shared by all versions that have the line."""

    raw_key: tuple[object, ...]
    """Identifies the source text."""
    node: Any = field(compare=False)

    @cached_property
    def header(self) -> Any:
        """`node` without its blocks."""
        block_fields = [name for name in BLOCK_FIELDS if name in self.node._fields]
        return replace(self.node, **{name: [] for name in block_fields})

    @cached_property
    def text(self) -> str:
        try:
            return ast.unparse(self.header).strip()
        except RecursionError, ValueError:  # very deep nesting, or a very large integer
            return "".join(part for part in self.raw_key if isinstance(part, str)).strip()

    @cached_property
    def tokens(self) -> list[str]:
        return _TOKEN.findall(self.text)


@dataclass(frozen=True, eq=False)
class LogicalLine:
    """A simple statement, or the header of a compound statement or of a clause."""

    node: Any
    code: NormalizedCode
    branches: tuple[Branch, ...]
    """The enclosing blocks within the scope, outermost first."""

    @property
    def text(self) -> str:
        return self.code.text

    @property
    def tokens(self) -> list[str]:
        return self.code.tokens

    @property
    def line(self) -> int:
        located = self.node.pattern if isinstance(self.node, ast.match_case) else self.node
        return int(located.lineno)

    @property
    def nesting(self) -> tuple[tuple[type, str], ...]:
        """The kinds of the enclosing blocks, without their conditions."""
        return tuple((type(statement), name) for statement, name in self.branches)


@dataclass(frozen=True, eq=False)
class Scope:
    """A module, a class or a function. A function includes the definitions nested in it."""

    path: str
    symbol: str
    source: ParsedSource
    node: Any
    parent: Scope | None

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, FunctionNode)

    @cached_property
    def raw_text(self) -> object:
        """A value that is equal for scopes whose own source text is equal."""
        if not self.is_function:
            return [(line.code, line.nesting) for line in self.lines], list_field_docstrings(self)
        lines = get_line_range(self.node)
        return self.source.lines[lines.start - 1 : lines.stop - 1]

    @cached_property
    def lines(self) -> list[LogicalLine]:
        """The logical lines, without imports, docstrings and the scopes inside this one."""
        lines = list(self._iter_lines(self.node, ()))
        if self.parent is None:
            return lines
        return [self._build_line(self.node, ()), *lines]

    @cached_property
    def line_counts(self) -> Counter[str]:
        return Counter(line.text for line in self.lines)

    def mentions(self, name: str) -> bool:
        """Return whether the source text of the scope contains `name` as a whole word."""
        text = self.source.get_code(self.node)
        return name in text and bool(re.search(rf"\b{re.escape(name)}\b", text))

    def _build_line(self, node: Any, branches: tuple[Branch, ...]) -> LogicalLine:
        if isinstance(node, ast.match_case | ast.Match):  # these lack the positions used below
            raw_key: tuple[object, ...] = (node,)
        else:
            last_line = node.body[0].lineno if hasattr(node, "body") else node.end_lineno
            raw_lines = self.source.lines[get_line_range(node).start - 1 : last_line]
            raw_key = type(node), node.col_offset, *raw_lines
        return LogicalLine(node, _intern_code(NormalizedCode(raw_key, node)), branches)

    def _iter_lines(self, parent: Any, branches: tuple[Branch, ...]) -> Iterator[LogicalLine]:
        for block_name in ("body", "handlers", "cases", "orelse", "finalbody"):
            for node in getattr(parent, block_name, ()):
                inner = branches if parent is self.node else (*branches, Branch(parent, block_name))
                if isinstance(node, ast.Import | ast.ImportFrom | ast.Pass) or is_bare_string(node):
                    continue
                if self.is_function or not isinstance(node, DefinitionNode):
                    yield self._build_line(node, inner)
                    yield from self._iter_lines(node, inner)


type ScopeKey = tuple[str, int]
"""A qualified name, and the index among the definitions that have it."""


def index_scopes(path: str, source: ParsedSource) -> dict[ScopeKey, Scope]:
    """Return the scopes of `source`. The module's qualified name is empty."""
    scopes: dict[ScopeKey, Scope] = {}
    definition_counts: Counter[str] = Counter()

    def add_scope(scope: Scope) -> None:
        scopes[scope.symbol, definition_counts[scope.symbol]] = scope
        definition_counts[scope.symbol] += 1
        if scope.is_function:
            return
        for node in iter_scope_statements(scope.node):
            if isinstance(node, DefinitionNode):
                symbol = f"{scope.symbol}.{node.name}".removeprefix(".")
                add_scope(Scope(path, symbol, source, node, scope))

    add_scope(Scope(path, "", source, source.tree, None))
    return scopes


def are_exclusive(first: LogicalLine, second: LogicalLine) -> bool:
    """Return whether the lines are in different branches of one `if` or `match` statement."""
    for first_branch, second_branch in zip(first.branches, second.branches, strict=False):
        if first_branch != second_branch:
            if first_branch.statement is second_branch.statement:
                return isinstance(first_branch.statement, ast.If)
            return isinstance(first_branch.statement, ast.match_case)
    return False


def list_field_docstrings(scope: Scope) -> list[tuple[str, str]]:
    """Return the name and the docstring of each documented field of `scope`."""
    docstrings = []
    for statement, next_statement in pairwise(scope.node.body):
        match statement:
            case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                if is_bare_string(next_statement):
                    docstrings.append((name, next_statement.value.value))
    return docstrings


@cache_per_operation(maxsize=2**16)
def _intern_code(code: NormalizedCode, /) -> NormalizedCode:
    """Return the first equal instance, so that each distinct line is normalized only once."""
    return code
