"""Edit the arguments of a call."""

import ast

import libcst as cst

from patcher.diagnostics.codes import rules as codes
from patcher.rules.comma_lists import CommaList
from patcher.rules.equivalence import contains_code, is_same_code
from patcher.rules.errors import RuleConflictError
from patcher.rules.existing_code import record_if_upstreamed
from patcher.rules.expressions import rewrite_span
from patcher.rules.file_editor import FileEditor
from patcher.rules.snippets import parse_expression
from patcher.rules.symbols import locate_at_node
from patcher.rules.template import CaptureAnchors, parse_statements, render_expression
from patcher.syntax.layout import ArgumentRank


def add_argument(
    editor: FileEditor, call: ast.Call, code: str, captures: CaptureAnchors, *, is_arity_fixed: bool
) -> None:
    """Insert each argument in `code` after the existing arguments of the same rank.

    An argument that the release already passes is skipped. `is_arity_fixed` means that the rule's
    pattern lists all positional arguments, so that none of them can be the new one.
    """
    source = editor.source
    last_node = (call.keywords or call.args or [call])[-1]
    # An argument such as `size=1` is not an expression, so it is rendered inside a call.
    rendered_call = render_expression(
        editor, f"f({code.strip()})", source.get_line_indent(last_node.lineno), captures
    )
    new_arguments, new_list = _parse_arguments(rendered_call)
    arguments, argument_list = _parse_arguments(source.get_code(call))
    existing_keywords = {keyword.arg for keyword in call.keywords}
    upstreamed_indexes = _find_upstreamed_arguments(editor, call, rendered_call, is_arity_fixed)
    if upstreamed_indexes and len(upstreamed_indexes) == len(new_arguments):
        return
    for new_index, (argument, item) in enumerate(zip(new_arguments, new_list.items, strict=True)):
        if new_index in upstreamed_indexes:
            continue
        if argument.keyword and argument.keyword.value in existing_keywords:
            diagnostic = codes.ARGUMENT_EXISTS.create(keyword=argument.keyword.value)
            raise RuleConflictError(locate_at_node(diagnostic, source, call))
        index = sum(_get_rank(other) <= _get_rank(argument) for other in arguments)
        arguments.insert(index, argument)
        argument_list.insert_item(index, item.code)
    span = source.get_span(call)
    rewrite_span(editor, call, span, argument_list.render_wrapped(editor, span))


def remove_argument(editor: FileEditor, call: ast.Call, key: str | int) -> None:
    source = editor.source
    value = get_argument_value(editor, call, key)
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    _, argument_list = _parse_arguments(source.get_code(call))
    argument_list.remove_item(sorted(values, key=source.get_span).index(value))
    rewrite_span(editor, call, source.get_span(call), argument_list.render())


def get_argument_value(editor: FileEditor, call: ast.Call, key: str | int) -> ast.expr:
    """Return the argument with the keyword or position `key`. Positions end at the first `*`."""
    values_by_key: dict[str | int | None, ast.expr] = {
        keyword.arg: keyword.value for keyword in call.keywords
    }
    for position, value in enumerate(call.args):
        if isinstance(value, ast.Starred):
            break
        values_by_key[position] = value
    if key not in values_by_key:
        diagnostic = codes.ARGUMENT_NOT_FOUND.create(
            key=repr(key), existing_keys=list(map(repr, values_by_key))
        )
        raise RuleConflictError(locate_at_node(diagnostic, editor.source, call))
    return values_by_key[key]


def _find_upstreamed_arguments(
    editor: FileEditor, call: ast.Call, new_call_code: str, is_arity_fixed: bool
) -> set[int]:
    """Return the indexes of the arguments of `new_call_code` that the release passes in `call`."""
    (statement,) = parse_statements(new_call_code)
    if not (isinstance(statement, ast.Expr) and isinstance(new_call := statement.value, ast.Call)):
        return set()

    def is_upstreamed(existing: ast.expr | ast.keyword) -> bool:
        def has_argument(node: ast.AST) -> bool:
            return (
                isinstance(node, ast.Call)
                and is_same_code(call.func, node.func)
                and contains_code([*node.args, *node.keywords], existing)
            )

        return record_if_upstreamed(editor, [existing], has_argument)

    upstreamed: list[ast.expr | ast.keyword] = [
        new_keyword
        for new_keyword in new_call.keywords
        for keyword in call.keywords
        if is_same_code(new_keyword, keyword) and is_upstreamed(keyword)
    ]
    last_arguments = call.args[-len(new_call.args) :]
    is_repeated = not is_arity_fixed and is_same_code(new_call.args, last_arguments)
    if is_repeated and all(map(is_upstreamed, last_arguments)):
        upstreamed += new_call.args
    new_arguments: list[ast.expr | ast.keyword] = [*new_call.args, *new_call.keywords]
    new_arguments.sort(key=lambda node: (node.lineno, node.col_offset))
    return set(map(new_arguments.index, upstreamed))


def _parse_arguments(call_code: str) -> tuple[list[cst.Arg], CommaList]:
    module, expression = parse_expression(call_code)
    call = cst.ensure_type(expression, cst.Call)
    opening_whitespace = module.code_for_node(call.whitespace_before_args)
    argument_list = CommaList.from_nodes(module, call_code, call.args, opening_whitespace)
    for argument, item in zip(call.args, argument_list.items, strict=True):
        # A generator needs its own parentheses unless it is the only argument.
        if isinstance(argument.value, cst.GeneratorExp) and not argument.value.lpar:
            item.code = f"({item.code})"
    return list(call.args), argument_list


def _get_rank(argument: cst.Arg) -> ArgumentRank:
    if argument.star == "**":
        return ArgumentRank.DOUBLE_STAR
    return ArgumentRank.POSITIONAL if argument.keyword is None else ArgumentRank.KEYWORD
