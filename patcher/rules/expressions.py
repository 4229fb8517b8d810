"""Edit code within one statement."""

import ast
from contextlib import suppress
from functools import partial

from patcher._util.line_diff import count_common_affixes
from patcher.rules import existing_code
from patcher.rules.equivalence import is_same_code
from patcher.rules.errors import InvalidRuleError
from patcher.rules.file_editor import FileEditor
from patcher.rules.pattern import compile_pattern
from patcher.rules.pattern_matcher import find_matches
from patcher.rules.statement_spans import (
    get_enclosing_statement,
    get_header_span,
    has_own_lines,
    require_own_lines,
)
from patcher.rules.template import (
    CaptureAnchors,
    CodeTemplate,
    parenthesize_if_needed,
    parse_statements,
    render_expression,
)
from patcher.syntax.source import ParsedSource, Span


def replace_expression(
    editor: FileEditor, node: ast.expr, code: CodeTemplate, captures: CaptureAnchors
) -> ast.AST:
    """Replace `node` with `code`, and return the new expression's node.

    If the release already has `code` there, return its node instead.
    """
    source = editor.source
    expression = render_expression(editor, code, source.get_line_indent(node.lineno), captures)
    if (existing_node := _find_existing_expression(source, node, expression)) and (
        existing_code.record_if_upstreamed(editor, [existing_node])
    ):
        return existing_node
    if _has_template_shape(source, node, code):
        existing_code.record_repetition(editor, node, partial(is_same_code, node))

    span = source.get_span(node)
    statements = [parent for parent in source.get_node_path(node) if isinstance(parent, ast.stmt)]
    # Whether parentheses are needed is decided by parsing the smallest enclosing whole lines.
    parsable = [statement for statement in statements if has_own_lines(source, [statement])]
    context = require_own_lines(source, parsable[-1:]) if parsable else source.get_span(source.tree)
    text = parenthesize_if_needed(
        source.text[context.start : span.start],
        expression,
        source.text[span.end : context.end],
    )
    editor.replace_in_statement(span, text, get_header_span(source, statements[-1]))
    new_span = Span(span.start, span.start + len(text))
    return _find_outermost_expression(editor.source, new_span) or statements[-1]


def _find_existing_expression(source: ParsedSource, node: ast.expr, code: str) -> ast.expr | None:
    """Return the expression at or around `node` that already is `code`."""
    match parse_statements(code):
        case [ast.Expr(new_node)]:
            existing_node = existing_code.find_replacing_expression(source, node, new_node)
            adds_comment = "#" in code and code != source.get_code(node)
            return None if existing_node is node and adds_comment else existing_node
    return None


def _has_template_shape(source: ParsedSource, node: ast.expr, template: CodeTemplate) -> bool:
    """Return whether `node` could be the result of `template`, as `size + 1` of `$it + 1`.

    Only the rule's author knows whether the template is then meant to apply a second time.
    """
    if isinstance(template, str) and "$it" in template:
        with suppress(InvalidRuleError):  # the template is no valid pattern
            matches = find_matches(compile_pattern(template), source, [node])
            return any(
                match.nodes == [node] and match.captures.keys() == {"it"} for match in matches
            )
    return False


def _find_outermost_expression(source: ParsedSource, span: Span) -> ast.expr | None:
    for line in range(source.get_line_number(span.start), source.get_line_number(span.end - 1) + 1):
        for *_, node in source.iter_node_paths(line):  # a parent precedes its children
            if isinstance(node, ast.expr):
                start, end = source.get_span(node)
                if span.start <= start and end <= span.end:
                    return node
    return None


def rewrite_span(
    editor: FileEditor, node: ast.AST, span: Span, new_text: str, *, is_shared: bool = False
) -> None:
    """Replace `span`, which is part of `node`'s statement, with `new_text`.

    Only the part that differs is edited, so that anchors in the rest of `span` stay valid. With
    `is_shared`, other sets may edit the same statement without an overlap.
    """
    source = editor.source
    prefix_length, suffix_length = count_common_affixes(source.text[slice(*span)], new_text)
    changed_span = Span(span.start + prefix_length, span.end - suffix_length)
    changed_text = new_text[prefix_length : len(new_text) - suffix_length]
    if is_shared:
        editor.replace_unowned(changed_span, changed_text)
    else:
        header_span = get_header_span(source, get_enclosing_statement(source, node))
        editor.replace_in_statement(changed_span, changed_text, header_span)
