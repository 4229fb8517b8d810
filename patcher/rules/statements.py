"""Insert, replace and remove whole statements."""

import ast
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

from patcher.rules import existing_code
from patcher.rules.equivalence import contains_code
from patcher.rules.file_editor import FileEditor
from patcher.rules.statement_spans import (
    get_leading_comment_line,
    get_line_after,
    require_own_lines,
)
from patcher.rules.template import (
    FIRST_PARSED_LINE,
    CaptureAnchors,
    CodeTemplate,
    parse_statements,
    render_statements,
)
from patcher.syntax.imports import ImportNode
from patcher.syntax.layout import get_definition_spacing
from patcher.syntax.nodes import DefinitionNode, get_enclosing_block, is_bare_string
from patcher.syntax.source import Span


def insert_adjacent(
    editor: FileEditor,
    statement: ast.stmt,
    code: CodeTemplate,
    captures: CaptureAnchors,
    *,
    is_after: bool,
    is_matched: bool = False,
) -> None:
    """Insert `code` before or after `statement`, adding the blank lines that PEP 8 requires.

    Nothing is inserted if the release has `code` there. `is_matched` means that the rule selected
    `statement` itself, which therefore does not count as that code.
    """
    source = editor.source
    require_own_lines(source, [statement])
    node_path = source.get_node_path(statement)
    parent, block = node_path[-2], get_enclosing_block(node_path)
    if is_after:
        index, line = block.index(statement) + 1, get_line_after(source, statement)
    else:
        index, line = block.index(statement), get_leading_comment_line(source, statement)
    previous_statement = block[index - 1] if index else None
    next_statement = block[index] if index < len(block) else None

    text = render_statements(editor, code, source.get_line_indent(statement.lineno), captures)
    new_statements, new_lines = parse_statements(text), text.splitlines()
    existing_statements = existing_code.find_inserted_statements(
        source, block, index, new_statements, statement if is_matched else None
    )
    if not existing_statements and all(
        _is_position_independent(parent, new_statement) for new_statement in new_statements
    ):
        existing_statements = existing_code.find_declarations(block, new_statements)
    if existing_statements and existing_code.record_if_upstreamed(editor, existing_statements):
        return
    added_statements = [
        new for new in new_statements if not (is_matched and contains_code([statement], new))
    ]
    existing_code.record_insertions(editor, statement, added_statements)
    if is_matched:
        existing_code.record_repeated_template(editor, statement, code)

    lines_above, lines_below = source.lines[: line - 1], source.lines[line - 1 :]
    text = (
        _get_padding(parent, previous_statement, new_statements[0], lines_above, new_lines)
        + text
        + _get_padding(parent, new_statements[-1], next_statement, new_lines, lines_below)
    )
    if lines_above and not lines_above[-1].endswith(("\n", "\r")):
        text = "\n" + text.removesuffix("\n")  # the file keeps its lack of a final newline

    neighbor_offsets = []
    if not all(_is_declaration(parent, new_statement) for new_statement in new_statements):
        neighbors = filter(None, (previous_statement, next_statement))
        neighbor_offsets = [source.get_span(neighbor).start for neighbor in neighbors]
    editor.insert_text(source.get_line_offset(line), text, neighbor_offsets)


def insert_in_body(
    editor: FileEditor,
    parent: Any,
    code: CodeTemplate,
    captures: CaptureAnchors,
    *,
    after: ast.stmt | None,
) -> None:
    """Insert `code` in the body of `parent`, below the statement `after`.

    If `after` is None, insert it at the start, below any docstring and `__future__` imports.
    """
    if not parent.body:
        separator = "\n" if editor.text and not editor.text.endswith("\n") else ""
        text = render_statements(editor, code, "", captures)
        editor.insert_text(len(editor.text), separator + text, [])
    elif after:
        insert_adjacent(editor, after, code, captures, is_after=True)
    elif preamble := list(takewhile(_is_preamble, parent.body)):
        insert_adjacent(editor, preamble[-1], code, captures, is_after=True)
    else:
        insert_adjacent(editor, parent.body[0], code, captures, is_after=False)


def replace_statements(
    editor: FileEditor, statements: Sequence[ast.stmt], code: CodeTemplate, captures: CaptureAnchors
) -> list[ast.stmt]:
    """Replace `statements` with `code`, keeping their trailing comment. Return the new nodes.

    If the release already has `code` there, return its nodes instead.
    """
    source = editor.source
    span = require_own_lines(source, statements)
    text = render_statements(editor, code, source.get_line_indent(statements[0].lineno), captures)
    new_statements = parse_statements(text)
    existing_statements = existing_code.find_replacing_statements(
        source, statements, new_statements
    )
    if _is_unchanged(source.text[slice(*span)], text, statements, new_statements):
        existing_statements = list(statements)
    if existing_statements and existing_code.record_if_upstreamed(editor, existing_statements):
        return existing_statements
    added_statements = [new for new in new_statements if not contains_code(statements, new)]
    existing_code.record_insertions(editor, statements[0], added_statements)
    if len(statements) == 1:
        existing_code.record_repeated_template(editor, statements[0], code)
    for added_statement in added_statements:
        existing_code.record_repeated_header(editor, statements[0], added_statement)

    comment = source.text[source.get_span(statements[-1]).end : span.end].rstrip("\r\n")
    if "#" in comment and comment not in text:
        text = re.sub(r"\n*\Z", lambda newlines: comment + newlines[0], text, count=1)
    if not source.text[: span.end].endswith("\n"):
        text = text.removesuffix("\n")
    first_line = source.get_line_number(span.start) + new_statements[0].lineno - FIRST_PARSED_LINE
    editor.replace_in_statement(span, text, span, is_insertion=True)

    node_path = next(
        node_path
        for node_path in editor.source.iter_node_paths(first_line)
        if isinstance(node_path[-1], ast.stmt) and node_path[-1].lineno == first_line
    )
    block = get_enclosing_block(node_path)
    return [node for node in block if node.lineno >= first_line][: len(new_statements)]


def remove_statements(editor: FileEditor, statements: Sequence[ast.stmt]) -> None:
    """Delete `statements`. If they are all of an indented block, leave `pass`."""
    source = editor.source
    span = require_own_lines(source, statements)
    node_path = source.get_node_path(statements[0])
    block = get_enclosing_block(node_path)
    if len(block) == len(statements) and not isinstance(node_path[-2], ast.Module):
        indent = source.get_line_indent(statements[0].lineno)
        editor.replace_in_statement(span, f"{indent}pass\n", span)
        return
    # Without this, the blank lines above and below the statements would add up.
    first_line = source.get_line_number(span.start)
    surplus_count = _count_leading_blank_lines(reversed(source.lines[: first_line - 1]))
    if statements[-1] is not block[-1]:
        lines_below = source.lines[source.get_line_number(span.end - 1) :]
        surplus_count = min(surplus_count, _count_leading_blank_lines(lines_below))
    span = Span(source.get_line_offset(first_line - surplus_count), span.end)
    editor.replace_in_statement(span, "", span)


def _is_unchanged(
    old_text: str, new_text: str, old_nodes: Sequence[ast.stmt], new_nodes: Sequence[ast.stmt]
) -> bool:
    """Return whether a replacement changes at most the layout, and no comment or docstring."""
    if len(old_nodes) != len(new_nodes) or ("#" in new_text and new_text != old_text):
        return False
    # `old_nodes` may have deferred bodies, so `old_text` is parsed again.
    return all(map(ast.compare, parse_statements(old_text), new_nodes, strict=True))


def _get_padding(
    parent: ast.AST,
    upper_statement: ast.stmt | None,
    lower_statement: ast.stmt | None,
    upper_lines: list[str],
    lower_lines: list[str],
) -> str:
    """Return the blank lines that are missing between `upper_lines` and `lower_lines`."""
    required_count = _get_required_spacing(parent, upper_statement, lower_statement)
    existing_count = _count_leading_blank_lines(reversed(upper_lines))
    existing_count += _count_leading_blank_lines(lower_lines)
    return "\n" * max(required_count - existing_count, 0)


def _get_required_spacing(parent: ast.AST, upper: ast.stmt | None, lower: ast.stmt | None) -> int:
    """Return the number of blank lines that PEP 8 requires between two statements of `parent`."""
    if upper is None or lower is None:
        return 0
    if isinstance(upper, DefinitionNode) or isinstance(lower, DefinitionNode):
        return get_definition_spacing(is_module_level=isinstance(parent, ast.Module))
    follows_docstring = isinstance(parent, ast.Module | ast.ClassDef) and is_bare_string(upper)
    return 1 if follows_docstring else 0


def _count_leading_blank_lines(lines: Iterable[str]) -> int:
    return len(list(takewhile(lambda line: not line.strip(), lines)))


def _is_preamble(statement: ast.stmt) -> bool:
    """Return whether `statement` must stay at the start of its block."""
    return is_bare_string(statement) or getattr(statement, "module", None) == "__future__"


def _is_position_independent(parent: ast.AST, statement: ast.stmt) -> bool:
    """Return whether a copy of `statement` anywhere in its block makes it redundant.

    An import is excluded, because a later one would not run before the code between them.
    """
    is_declaration = _is_declaration(parent, statement) and not isinstance(statement, ImportNode)
    return is_declaration or is_bare_string(statement)


def _is_declaration(parent: ast.AST, statement: ast.stmt) -> bool:
    """Return whether the order of `statement` among other sets' insertions is irrelevant."""
    if isinstance(statement, ast.AnnAssign | ast.Assign):
        return isinstance(parent, ast.ClassDef)
    return isinstance(statement, DefinitionNode | ImportNode)
