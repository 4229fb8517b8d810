"""Remove one operand from a chain of `and` or `or`."""

import ast

import libcst as cst

from patcher.rules.errors import InvalidRuleError
from patcher.rules.expressions import rewrite_span
from patcher.rules.file_editor import FileEditor
from patcher.rules.snippets import parse_expression


def remove_operand(editor: FileEditor, operand: ast.expr) -> None:
    source = editor.source
    operation = source.get_node_path(operand)[-2]
    if not isinstance(operation, ast.BoolOp):
        raise InvalidRuleError(
            f"cannot remove {source.get_code(operand)!r}, which is neither a statement nor an "
            "operand of `and` or `or`. Replace the enclosing expression instead."
        )
    module, chain = parse_expression(source.get_code(operation))
    remainder = _drop_operand(chain, len(operation.values), operation.values.index(operand))
    rewrite_span(editor, operation, source.get_span(operation), module.code_for_node(remainder))


def _drop_operand(chain: cst.BaseExpression, operand_count: int, index: int) -> cst.BaseExpression:
    """Return `chain` without the operand at `index`.

    libcst represents `a and b and c` as `(a and b) and c`.
    """
    operation = cst.ensure_type(chain, cst.BooleanOperation)
    if index == operand_count - 1:
        return operation.left
    if operand_count == 2:
        return operation.right
    return operation.with_changes(left=_drop_operand(operation.left, operand_count - 1, index))
