"""Parse and reindent a few statements at a time with libcst.

libcst takes about ten times as long as `ast` to parse a file, so it gets only the edited part.
"""

import re
import textwrap
from dataclasses import dataclass

import libcst as cst

from patcher.diagnostics.codes import rules as codes
from patcher.rules.errors import RuleConflictError
from patcher.syntax.source import get_indent

_BLANK_LINE = re.compile(r"\n\s*\n")


def parse_losslessly(code: str) -> cst.Module:
    """Parse upstream's `code`. Raise a conflict unless libcst reproduces it exactly."""
    try:
        module = cst.parse_module(code)
        if module.code == code:
            return module
        reason = "its output differs from its input"
    except cst.ParserSyntaxError as error:
        reason = error.message.splitlines()[0]
    except RecursionError:
        reason = "maximum recursion depth exceeded"
    raise RuleConflictError(codes.UNSUPPORTED_BY_LIBCST.create(reason=reason))


def parse_expression(code: str) -> tuple[cst.Module, cst.BaseExpression]:
    """Parse `code`, which may span lines. The returned module converts nodes back to text."""
    module = parse_losslessly(f"({code})\n")
    line = cst.ensure_type(module.body[0], cst.SimpleStatementLine)
    expression = cst.ensure_type(line.body[0], cst.Expr).value
    return module, expression.with_changes(lpar=expression.lpar[1:], rpar=expression.rpar[:-1])


@dataclass
class Snippet:
    """Statements that may be indented, as a libcst module."""

    module: cst.Module
    """The statements, as if they were at the top level."""
    indent: str

    @classmethod
    def from_code(cls, code: str, indent_unit: str) -> Snippet:
        """Parse `code`. A block that is added to it later is indented by `indent_unit`."""
        first_code_line = next(
            line for line in code.split("\n") if line.strip()[:1] not in ("", "#")
        )
        indent = get_indent(first_code_line)
        # libcst takes the indentation of new blocks from the first block that it parses.
        first_block = f"if 1:\n{indent_unit}pass\n"
        if not indent:
            module = parse_losslessly(f"{first_block}pass\n{code}")
            return cls(module.with_changes(body=module.body[2:]), indent)
        module = parse_losslessly(f"{first_block}if 1:\n{code}")
        block = cst.ensure_type(cst.ensure_type(module.body[1], cst.If).body, cst.IndentedBlock)
        unindented_footer = [line.with_changes(indent=False) for line in module.footer]
        footer = [*block.footer, *unindented_footer]
        return cls(module.with_changes(body=block.body, footer=footer), indent)

    def render(self) -> str:
        if not self.module.body:
            return ""
        if not self.indent:
            return self.module.code
        block = cst.IndentedBlock(self.module.body, footer=self.module.footer, indent=self.indent)
        wrapper = self.module.with_changes(body=[cst.If(cst.Integer("1"), block)], footer=[])
        return wrapper.code.partition("\n")[2]


def reindent_statements(code: str, indent: str, indent_unit: str) -> str:
    """Return the lines `code` at `indent`, with each nested block indented by `indent_unit`.

    Strings other than docstrings keep their value.
    """
    snippet = Snippet.from_code(code, indent_unit)
    transformer = _ReindentTransformer(
        snippet.indent, indent, has_blank_lines=bool(_BLANK_LINE.search(code))
    )
    return Snippet(snippet.module.visit(transformer), indent).render()


class _ReindentTransformer(cst.CSTTransformer):
    """Resets the indentation of blocks, strips blank lines and reindents docstrings."""

    def __init__(self, old_indent: str, new_indent: str, *, has_blank_lines: bool) -> None:
        self._old_indent, self._new_indent = old_indent, new_indent
        self._has_blank_lines = has_blank_lines

    def on_visit(self, node: cst.CSTNode) -> bool:
        # Visiting is slow, and inside a simple statement only blank lines change.
        return not isinstance(node, cst.BaseSmallStatement) or self._has_blank_lines

    def leave_IndentedBlock(
        self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock
    ) -> cst.IndentedBlock:
        return updated_node.with_changes(indent=None)

    def leave_EmptyLine(
        self, original_node: cst.EmptyLine, updated_node: cst.EmptyLine
    ) -> cst.EmptyLine:
        return updated_node if updated_node.comment else cst.EmptyLine(indent=False)

    def leave_Expr(self, original_node: cst.Expr, updated_node: cst.Expr) -> cst.Expr:
        if not isinstance(docstring := updated_node.value, cst.SimpleString):
            return updated_node
        first_line, newline, rest = docstring.value.partition("\n")
        dedented = "\n".join(line.removeprefix(self._old_indent) for line in rest.split("\n"))
        value = first_line + newline + textwrap.indent(dedented, self._new_indent)
        return updated_node.with_changes(value=docstring.with_changes(value=value))
