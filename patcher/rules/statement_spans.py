"""Compute the lines and offsets that statements, their headers and their comments occupy."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from patcher.diagnostics.codes import rules as codes
from patcher.rules.errors import RuleConflictError
from patcher.rules.symbols import locate_at_node
from patcher.syntax.nodes import get_enclosing_block, get_line_range
from patcher.syntax.source import ParsedSource, Span

_TRAILING_TRIVIA = re.compile(r"[\s;]*(#.*\s*)?")


def get_enclosing_statement(source: ParsedSource, node: ast.AST) -> ast.stmt:
    """Return the innermost statement that is or contains `node`."""
    ancestors = reversed(source.get_node_path(node))
    return next(ancestor for ancestor in ancestors if isinstance(ancestor, ast.stmt))


def has_own_lines(source: ParsedSource, statements: Sequence[ast.stmt]) -> bool:
    """Return whether the adjacent `statements` share no line with other code, and are no `elif`."""
    first, last = statements[0], statements[-1]
    start, end = source.get_span(first).start, source.get_span(last).end
    text_before = source.text[source.get_line_offset(first.lineno) : start]
    text_after = source.text[end : source.get_line_offset(get_line_range(last).stop)]
    is_elif = isinstance(first, ast.If) and source.text.startswith("elif", start)
    return not text_before.strip() and not is_elif and bool(_TRAILING_TRIVIA.fullmatch(text_after))


def require_own_lines(source: ParsedSource, statements: Sequence[ast.stmt]) -> Span:
    """Return the span of the whole lines of `statements`. Raise a conflict if they are shared."""
    first, last = statements[0], statements[-1]
    if not has_own_lines(source, statements):
        diagnostic = codes.SHARED_LINE.create(code=source.lines[first.lineno - 1].strip())
        raise RuleConflictError(locate_at_node(diagnostic, source, first))
    return Span(
        source.get_line_offset(get_line_range(first).start),
        source.get_line_offset(get_line_range(last).stop),
    )


def get_header_span(source: ParsedSource, statement: Any) -> Span:
    """Return the span of `statement` without the blocks on the lines below it."""
    start, end = source.get_span(statement)
    if (body := getattr(statement, "body", None)) and body[0].lineno > statement.lineno:
        end = source.get_line_offset(get_leading_comment_line(source, body[0]))
    return Span(start, end)


def get_leading_comment_line(source: ParsedSource, statement: Any) -> int:
    """Return the first line of the comment directly above `statement`, or else its own first."""
    block = get_enclosing_block(source.get_node_path(statement))
    index = block.index(statement)
    min_line = get_line_range(block[index - 1]).stop if index else 1
    statement_line = line = get_line_range(statement).start
    comment_prefix = source.get_line_indent(statement_line) + "#"
    while line > min_line and source.lines[line - 2].startswith(comment_prefix):
        line -= 1
    # A comment that starts on the first line, such as a license, belongs to the file.
    return statement_line if line == 1 else line


def get_line_after(source: ParsedSource, statement: ast.stmt) -> int:
    """Return the first line below `statement` and the comments at the end of its blocks."""
    nested_comment = re.compile(re.escape(source.get_line_indent(statement.lineno)) + r"[ \t]+#")
    line = get_line_range(statement).stop
    while line <= len(source.lines) and nested_comment.match(source.lines[line - 1]):
        line += 1
    return line
