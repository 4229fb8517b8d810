"""Render the code that a rule supplies: indent it, and substitute its captures."""

import ast
import re
import textwrap
from collections.abc import Mapping
from contextlib import suppress

from patcher.rules.added import AddedCode
from patcher.rules.anchor import Anchor
from patcher.rules.errors import InvalidRuleError
from patcher.rules.file_editor import FileEditor
from patcher.rules.pattern import CAPTURE_PREFIX, encode_captures
from patcher.rules.statement_spans import has_own_lines, require_own_lines
from patcher.syntax.source import ParsedSource, ParseError, get_indent
lazy from patcher.rules.snippets import reindent_statements

type CodeTemplate = str | AddedCode
type CaptureAnchors = Mapping[str, Anchor | str]
"""The code or the identifier that each capture name stands for."""

FIRST_PARSED_LINE = 2
"""The line number that `parse_statements` gives to the first line of its input."""

_CAPTURE_REFERENCE = re.compile(rf"{CAPTURE_PREFIX}(\w+)")
_INDENTED_FIRST_STATEMENT = re.compile(r"(?:[ \t]*(?:#.*)?\r?\n)*[ \t]+[^#\s]")


def render_statements(
    editor: FileEditor, template: CodeTemplate, indent: str, captures: CaptureAnchors
) -> str:
    """Return `template` as whole lines at `indent`."""
    if isinstance(template, AddedCode):
        code = template.read_code(editor.context.set_directory)
    elif isinstance(template, str):
        code = encode_captures(textwrap.dedent(template).removeprefix("\n"))
    else:
        raise InvalidRuleError(
            f"the code has the type {type(template).__name__}. Pass a string or added(...)."
        )
    if not code.endswith("\n"):
        code += "\n"
    try:
        if not parse_statements(code):
            raise InvalidRuleError(f"{template!r} contains no code. Pass at least one statement.")
    except ParseError as error:
        raise InvalidRuleError(
            f"{template!r} is not valid Python: {error.reason}. Correct the code."
        ) from None

    code = _reindent_lines(editor, code, indent)
    for reference in reversed(list(_CAPTURE_REFERENCE.finditer(code))):
        name = reference[1]
        if name not in captures:
            raise InvalidRuleError(f"${name} is not captured. Add ${name} to the pattern.")
        text_before, text_after = code[: reference.start()], code[reference.end() :]
        code = _substitute_capture(editor, text_before, captures[name], text_after)
    return code


def render_expression(
    editor: FileEditor, template: CodeTemplate, indent: str, captures: CaptureAnchors
) -> str:
    """Return `template` as an expression for the middle of a line that is indented by `indent`."""
    code = render_statements(editor, template, indent, captures)
    match parse_statements(code):
        case [ast.Expr()]:
            return code.strip()
    raise InvalidRuleError(
        f"{template!r} is not an expression. Pass one, or edit the whole statement instead."
    )


def parse_statements(code: str) -> list[ast.stmt]:
    """Parse the lines `code`, which may be indented. They start at `FIRST_PARSED_LINE`."""
    is_indented = _INDENTED_FIRST_STATEMENT.match(code)
    first_line = "if 1:\n" if is_indented else "\n"
    body = ParsedSource(first_line + code).tree.body
    return body[0].body if is_indented and isinstance(body[0], ast.If) else body


def parenthesize_if_needed(text_before: str, expression: str, text_after: str) -> str:
    """Return `expression`, in parentheses if they change how the surrounding lines parse."""
    if expression.isidentifier() and not text_before[-1:].isidentifier():
        return expression
    parenthesized = f"({expression})"
    expected_syntax = _dump_syntax(text_before + parenthesized + text_after)
    if expected_syntax is None:  # parentheses are invalid here, as around a slice
        return expression
    actual_syntax = _dump_syntax(text_before + expression + text_after)
    return expression if actual_syntax == expected_syntax else parenthesized


def _dump_syntax(code: str) -> list[str] | None:
    """Return a comparable form of the statements in `code`, or None if it is invalid."""
    with suppress(ParseError):
        return [ast.dump(_BoolOpFlattener().visit(node)) for node in parse_statements(code)]
    return None


class _BoolOpFlattener(ast.NodeTransformer):
    """Rewrites `(a and b) and c` as `a and b and c`, which has the same meaning."""

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        operands: list[ast.expr] = []
        for operand in node.values:
            if isinstance(operand, ast.BoolOp) and type(operand.op) is type(node.op):
                operands += operand.values
            else:
                operands.append(operand)
        return ast.BoolOp(node.op, operands)


def _substitute_capture(
    editor: FileEditor, text_before: str, capture: Anchor | str, text_after: str
) -> str:
    """Return the two texts joined by the code of `capture`, reindented for its position."""
    if isinstance(capture, str):
        return text_before + capture + text_after
    source, nodes = editor.source, capture.resolve_nodes()
    line_prefix = text_before.rpartition("\n")[2]
    indent = get_indent(line_prefix)
    is_on_own_line = line_prefix == indent and text_after.startswith("\n")
    parent = source.get_node_path(nodes[0])[-2]
    if (
        is_on_own_line
        and isinstance(parent, ast.Expr)
        and _is_statement_position(text_before, text_after)
    ):
        nodes = [parent]  # substituting the whole statement keeps its trailing comment

    if isinstance(nodes[0], ast.expr):
        code = source.get_code(nodes[0])
        if "\n" in code:
            statement = f"{source.get_line_indent(nodes[0].lineno)}({code})\n"
            code = _reindent_lines(editor, statement, indent).strip()[1:-1]
        return text_before + parenthesize_if_needed(text_before, code, text_after) + text_after
    if not is_on_own_line:
        raise InvalidRuleError(
            "a capture of statements is used inside a line. Put it on a line of its own."
        )
    if has_own_lines(source, nodes):
        code = source.text[slice(*require_own_lines(source, nodes))].removesuffix("\n") + "\n"
    else:
        code = "".join(
            f"{source.get_line_indent(node.lineno)}{source.get_code(node)}\n" for node in nodes
        )
    code = _reindent_lines(editor, code, indent)
    return text_before.removesuffix(indent) + code + text_after.removeprefix("\n")


def _is_statement_position(text_before: str, text_after: str) -> bool:
    return _dump_syntax(f"{text_before}pass{text_after}") is not None


def _reindent_lines(editor: FileEditor, code: str, indent: str) -> str:
    if code.count("\n") == 1:  # this common case does not need to load libcst
        return indent + code.lstrip()
    return reindent_statements(code, indent, editor.indent_unit)
