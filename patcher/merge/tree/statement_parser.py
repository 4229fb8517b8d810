"""Build the statement tree of a module from its `ast` and its lines."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from patcher.merge.tree.statements import StatementKind, StatementNode, starts_with_continuation
from patcher.syntax.nodes import DefinitionNode, get_line_range, is_bare_string
from patcher.syntax.source import ParsedSource, decode_source, get_indent, parse_source
from patcher.syntax.tokens import IndentedText

_CLAUSE_KEYWORD = re.compile(r"(?:async\s+)?(\w+)")


class _Clause(NamedTuple):
    ast_node: Any
    """None for `else` and `finally`, which have no node in `ast`."""
    body: list[Any]


def parse_statement_tree(content: bytes, path: str) -> StatementNode:
    """Return the statement tree of the module `content`, after adding any missing final newline."""
    text = decode_source(content)[0]
    if text and not text.endswith("\n"):
        text += "\n"
    return build_statement_tree(parse_source(text), path)


def build_statement_tree(source: ParsedSource, path: str) -> StatementNode:
    """Return the statement tree of `source`, whose text must be empty or end with a newline."""
    return _StatementTreeBuilder(source, path).build_module()


class _StatementTreeBuilder:
    """Consumes the lines of a module in order, and assigns each to exactly one node.

    Line indexes are zero-based, and an `end_index` is exclusive.
    """

    def __init__(self, source: ParsedSource, path: str) -> None:
        self._source, self._lines, self._path = source, source.lines, path
        self._line_index = 0

    def build_module(self) -> StatementNode:
        module = StatementNode(
            kind=StatementKind.MODULE,
            ast_node=self._source.tree,
            path=self._path,
            source_text=self._source.text,
        )
        # The license header is a node of its own, not the trivia of the first statement.
        self._add_comments(module, "", self._scan_while(lambda line: line.startswith("#")))
        self._add_block(module, self._source.tree.body)
        module.leading_trivia = IndentedText(self._consume_until(len(self._lines)), "")
        return module

    def _consume_until(self, end_index: int) -> str:
        start_index, self._line_index = self._line_index, end_index
        return "".join(self._lines[start_index:end_index])

    def _scan_while(self, predicate: Callable[[str], bool]) -> int:
        """Return the index of the first unconsumed line for which `predicate` is false."""
        index = self._line_index
        while index < len(self._lines) and predicate(self._lines[index]):
            index += 1
        return index

    def _add_block(self, parent: StatementNode, statements: list[Any]) -> None:
        indent, pending = "", statements[::-1]
        while pending:
            statement = pending.pop()
            indent = get_indent(self._lines[self._scan_while(_is_trivia)])
            if clauses := list(self._iter_clauses(statement)):
                for clause in clauses:
                    self._add_clause(parent, indent, clause)
                continue
            kind, end_index = _classify_simple_statement(statement), statement.end_lineno
            while pending and pending[-1].lineno == end_index:  # follows a semicolon
                kind, end_index = StatementKind.SIMPLE, pending.pop().end_lineno
            self._add_statement(parent, kind, indent, statement, end_index)

        # Trailing comments belong to the block if they have at least its indentation.
        end_index = self._scan_while(
            lambda line: not line.strip() or (line.startswith(indent) and _is_comment(line))
        )
        self._add_comments(parent, indent, end_index)

    def _add_comments(self, parent: StatementNode, indent: str, end_index: int) -> None:
        """Add one node for each paragraph of comments that starts before `end_index`."""
        while (start_index := self._scan_while(str.isspace)) < end_index:
            blank_lines = self._consume_until(start_index)
            paragraph = self._consume_until(min(self._scan_while(_is_comment), end_index))
            parent.children.append(
                StatementNode(
                    kind=StatementKind.COMMENT,
                    leading_trivia=IndentedText(blank_lines, indent),
                    header=IndentedText(paragraph, indent),
                    line_number=start_index + 1,
                    path=self._path,
                    parent=parent,
                    source_text=blank_lines + paragraph,
                )
            )

    def _iter_clauses(self, statement: Any) -> Iterator[_Clause]:
        """Yield the clauses of a compound statement in source order, or none for a simple one."""
        if body := getattr(statement, "cases", None) or getattr(statement, "body", None):
            yield _Clause(statement, body)
        while isinstance(statement, ast.If) and self._is_elif(statement.orelse):
            statement = statement.orelse[0]
            yield _Clause(statement, statement.body)
        for handler in getattr(statement, "handlers", ()):
            yield _Clause(handler, handler.body)
        for field_name in ("orelse", "finalbody"):
            if body := getattr(statement, field_name, None):
                yield _Clause(None, body)

    def _is_elif(self, else_body: list[ast.stmt]) -> bool:
        """Return whether `else_body` is written as `elif`, which `ast` does not distinguish."""
        is_single_if = len(else_body) == 1 and isinstance(else_body[0], ast.If)
        return is_single_if and self._lines[else_body[0].lineno - 1].lstrip().startswith("elif")

    def _add_clause(self, parent: StatementNode, indent: str, clause: _Clause) -> None:
        kind = _classify_clause(clause, self._lines[self._scan_while(_is_trivia)])
        first = clause.body[0]
        if isinstance(first, ast.match_case):
            # A `case` has no position in `ast`, and its pattern may start on a later line.
            header_end_index = first.pattern.lineno - 1
            while not self._lines[header_end_index].lstrip().startswith("case"):
                header_end_index -= 1
        elif self._lines[first.lineno - 1][: first.col_offset].strip():
            # The body follows the colon on the same line, so the clause is a leaf.
            self._add_statement(parent, kind, indent, clause.ast_node, clause.body[-1].end_lineno)
            return
        else:
            header_end_index = get_line_range(first).start - 1
        while _is_trivia(self._lines[header_end_index - 1]):
            header_end_index -= 1
        node = self._add_statement(parent, kind, indent, clause.ast_node, header_end_index)
        self._add_block(node, clause.body)
        node.source_text += "".join(self._lines[header_end_index : self._line_index])

    def _add_statement(
        self, parent: StatementNode, kind: StatementKind, indent: str, ast_node: Any, end_index: int
    ) -> StatementNode:
        """Add the node whose header ends at `end_index`, after any comments detached from it."""
        start_index = self._scan_while(_is_trivia)
        trivia_indexes = range(self._line_index, start_index)
        # No node may come between two clauses of one statement.
        if trivia_indexes and not starts_with_continuation(self._lines[start_index]):
            blank_indexes = [index for index in trivia_indexes if self._lines[index].isspace()]
            self._add_comments(parent, indent, max(blank_indexes, default=0))
        trivia, header = self._consume_until(start_index), self._consume_until(end_index)
        node = StatementNode(
            kind=kind,
            leading_trivia=IndentedText(trivia, indent),
            header=IndentedText(header, indent),
            ast_node=ast_node,
            line_number=start_index + 1,
            path=self._path,
            parent=parent,
            source_text=trivia + header,
        )
        previous = parent.children[-1] if parent.children else None
        if (
            node.is_docstring
            and previous
            and isinstance(previous.ast_node, ast.Assign | ast.AnnAssign)
        ):
            node.documented_name = previous.subject_name
        parent.children.append(node)
        return node


def _classify_simple_statement(statement: ast.stmt) -> StatementKind:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return StatementKind.IMPORT
    return StatementKind.DOCSTRING if is_bare_string(statement) else StatementKind.SIMPLE


def _classify_clause(clause: _Clause, first_line: str) -> StatementKind:
    if isinstance(clause.ast_node, DefinitionNode):
        is_class = isinstance(clause.ast_node, ast.ClassDef)
        return StatementKind.CLASS if is_class else StatementKind.FUNCTION
    match = _CLAUSE_KEYWORD.match(first_line.lstrip())
    keyword = match[1].replace("elif", "if") if match else ""
    return StatementKind(keyword) if keyword in StatementKind else StatementKind.OTHER_CLAUSE


def _is_trivia(line: str) -> bool:
    """Return whether `line` is blank or only a comment."""
    return line.lstrip()[:1] in ("", "#")


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")
