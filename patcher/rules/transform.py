"""Run a libcst transformer on part of a file, for edits that the rules API does not offer."""

import ast
from collections.abc import Sequence
from typing import Any

import libcst as cst

from patcher._util.line_diff import diff_lines
from patcher.rules.file_editor import FileEditor
from patcher.rules.snippets import Snippet, parse_losslessly
from patcher.rules.statement_spans import get_header_span, require_own_lines
from patcher.syntax.source import ParsedSource, Span, split_lines


def apply_transformer(
    editor: FileEditor, nodes: Sequence[Any], transformer: cst.CSTTransformer
) -> None:
    """Transform `nodes`, a module or adjacent statements, and edit only the lines that change."""
    source = editor.source
    if isinstance(nodes[0], ast.Module):
        first_line, old_code = 1, source.text
        new_code = cst.MetadataWrapper(parse_losslessly(old_code)).visit(transformer).code
    else:
        span = require_own_lines(source, nodes)
        first_line, old_code = source.get_line_number(span.start), source.text[slice(*span)]
        snippet = Snippet.from_code(old_code, editor.indent_unit)
        new_module = cst.MetadataWrapper(snippet.module).visit(transformer)
        new_code = Snippet(new_module, snippet.indent).render()

    new_lines = split_lines(new_code)
    # Editing from the bottom up keeps the offsets of the remaining changes valid.
    for change in reversed(diff_lines(split_lines(old_code), new_lines)):
        span = Span(
            source.get_line_offset(first_line + change.old.start),
            source.get_line_offset(first_line + change.old.stop),
        )
        text = "".join(new_lines[change.new.start : change.new.stop])
        editor.replace_in_statement(span, text, _widen_to_statements(source, span))


def _widen_to_statements(source: ParsedSource, span: Span) -> Span:
    """Return `span` widened to whole statements. An empty span covers both adjacent statements."""
    start, end = span if span.start < span.end else (max(span.start - 1, 0), span.end + 1)
    for line in (source.get_line_number(start), source.get_line_number(end - 1)):
        for *_, node in source.iter_node_paths(line):
            if isinstance(node, ast.stmt):
                header = get_header_span(source, node)
                if header.start < end and start < header.end:
                    start, end = min(start, header.start), max(end, header.end)
    return Span(start, end)
