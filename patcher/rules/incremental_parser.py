"""Reparse a file after an edit, deferring the bodies of unchanged functions until they are read.

A set edits one large file many times. Verification later parses the whole result independently.
"""

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from patcher._util.line_diff import count_common_affixes
from patcher.syntax.nodes import FunctionNode, get_line_range, iter_scope_statements, overlaps_lines
from patcher.syntax.source import (
    ParsedSource,
    ParseError,
    compile_without_warnings,
    parse_source,
    split_lines,
)


class _DeferredBody(NamedTuple):
    """A function body that is parsed as blank lines followed by `placeholder`."""

    first_line: int
    last_line: int
    placeholder: str
    """A line with one name that ends where the body does, so that no other position changes."""


class _PartiallyParsedSource(ParsedSource):
    """A source whose tree has a placeholder for each deferred function body."""

    def __init__(self, text: str, lines: list[str], bodies: list[_DeferredBody]) -> None:
        stubbed_lines = list(lines)
        for first_line, last_line, placeholder in bodies:
            blank_lines = ["\n"] * (last_line - first_line)
            stubbed_lines[first_line - 1 : last_line] = [*blank_lines, placeholder]
        super().__init__("".join(stubbed_lines))
        self.text, self.lines = text, lines
        bodies_by_last_line = {body.last_line: body for body in bodies}
        self.deferred_bodies = {
            function: bodies_by_last_line[function.body[0].lineno]
            for function in _iter_outermost_functions(self.tree)
            if len(function.body) == 1 and function.body[0].lineno in bodies_by_last_line
        }

    def parse_deferred_bodies(self, lines: list[int] | None = None) -> None:
        for function in list(self.deferred_bodies):
            if lines is None or overlaps_lines(lines, function):
                first_line, last_line, _ = self.deferred_bodies.pop(function)
                # The padding keeps the line numbers, and `if 1:` permits the indentation.
                padding = "\n" * (first_line - 2)
                code = "".join([padding, "if 1:\n", *self.lines[first_line - 1 : last_line]])
                function.body = compile_without_warnings(code, ast.PyCF_ONLY_AST).body[0].body


def reparse_source(old_source: ParsedSource, new_text: str) -> ParsedSource:
    """Parse `new_text`, deferring the function bodies that it shares with `old_source`."""
    old_lines, new_lines = old_source.lines, split_lines(new_text)
    prefix_length, suffix_length = count_common_affixes(old_lines, new_lines)
    line_delta = len(new_lines) - len(old_lines)
    bodies = []
    for function in _iter_outermost_functions(old_source.tree):
        if body := _get_deferrable_body(function, old_source):
            first_line, last_line, placeholder = body
            if last_line < prefix_length:
                bodies.append(body)
            elif function.lineno > len(old_lines) - suffix_length:
                bodies.append(
                    _DeferredBody(first_line + line_delta, last_line + line_delta, placeholder)
                )
    if bodies:
        # The edit may have changed how unchanged lines parse, as by appending to a function.
        with suppress(ParseError):
            source = _PartiallyParsedSource(new_text, new_lines, bodies)
            if len(source.deferred_bodies) == len(bodies):
                return source
    return parse_source(new_text)


def _iter_outermost_functions(parent: ast.AST) -> Iterator[FunctionNode]:
    """Yield the functions and methods under `parent` that are not nested in another function."""
    for statement in iter_scope_statements(parent):
        if isinstance(statement, FunctionNode):
            yield statement
        elif isinstance(statement, ast.ClassDef):
            yield from _iter_outermost_functions(statement)


def _get_deferrable_body(function: FunctionNode, source: ParsedSource) -> _DeferredBody | None:
    """Return the body of `function` if it has several lines, all below the header."""
    if isinstance(source, _PartiallyParsedSource) and function in source.deferred_bodies:
        return source.deferred_bodies[function]
    first_statement, last_line = function.body[0], get_line_range(function).stop - 1
    indent = source.get_line_indent(first_statement.lineno)
    name_length = (function.end_col_offset or 0) - len(indent)
    starts_own_line = len(indent) == first_statement.col_offset
    if not starts_own_line or name_length < 1 or last_line == first_statement.lineno:
        return None
    placeholder = f"{indent}{'_' * name_length}\n"
    return _DeferredBody(get_line_range(first_statement).start, last_line, placeholder)
