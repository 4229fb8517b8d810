"""Test whether statements are equivalent, ignoring their layout and comments."""

import ast
import re

from patcher.merge.tree.expression_parser import parse_header
from patcher.merge.tree.expressions import ExpressionNode
from patcher.merge.tree.statements import StatementNode, filter_code
from patcher.syntax.nodes import get_dotted_name

_ANNOTATION_SLOTS = ("annotation", "returns")
_ANNOTATION_TOKENS = (":", "-", ">")


def replace_elif_with_if(code: str) -> str:
    """Return the unindented header `code` in a form that parses without a preceding `if`."""
    return re.sub(r"^elif\b", "if", code)


def is_equivalent_code(left: str, right: str, *, has_body: bool) -> bool:
    """Return whether two unindented headers are equivalent. `elif` is equivalent to `if`."""
    if left == right:
        return True
    return _parse_code(left, has_body).key == _parse_code(right, has_body).key


def has_same_spelling(left: str, right: str, *, has_body: bool) -> bool:
    """Return whether two unindented headers differ only in layout and comments."""
    left_tree, right_tree = _parse_code(left, has_body), _parse_code(right, has_body)
    return left_tree.key == right_tree.key and left_tree.spelling == right_tree.spelling


def is_string_statement(code: str) -> bool:
    """Return whether the unindented `code` is a single statement that is only a literal."""
    tree = _parse_code(code, has_body=False)
    return not tree.own_tokens and [slot.kind for slot in tree.slots.values()] == [ast.Constant]


def has_equivalent_header(left: StatementNode, right: StatementNode) -> bool:
    if left.kind is not right.kind or left.tokens != right.tokens:
        return False
    return not left.is_code or is_equivalent_code(
        left.header.reindent(""), right.header.reindent(""), has_body=bool(left.children)
    )


def is_equivalent_subtree(left: StatementNode, right: StatementNode) -> bool:
    """Return whether two nodes and their descendants are equivalent, ignoring docstrings too."""
    left_children, right_children = filter_code(left.children), filter_code(right.children)
    return (
        has_equivalent_header(left, right)
        and len(left_children) == len(right_children)
        and all(map(is_equivalent_subtree, left_children, right_children, strict=True))
    )


def differs_only_in_message_or_annotation(left: StatementNode, right: StatementNode) -> bool:
    """Return whether two headers are equivalent apart from annotations and messages.

    A message is that of an `assert`, the only argument of a raised exception, or a logged text.
    """
    left_tree, right_tree = (
        _parse_code(node.header.reindent(""), bool(node.children)) for node in (left, right)
    )
    match left.ast_node, right.ast_node:
        case ast.Assert(), ast.Assert() if left_tree.slots and right_tree.slots:
            return left_tree.slots["test"].key == right_tree.slots["test"].key
        case ast.Raise(ast.Call(left_type, [_], [])), ast.Raise(ast.Call(right_type, [_], [])):
            return get_dotted_name(left_type) == get_dotted_name(right_type) != ""
    if left.subject_name.startswith("logger.") and left.subject_name == right.subject_name:
        return True
    return _build_unannotated_key(left_tree) == _build_unannotated_key(right_tree)


def _parse_code(code: str, has_body: bool) -> ExpressionNode:
    return parse_header(replace_elif_with_if(code), has_body)


def _build_unannotated_key(node: ExpressionNode) -> object:
    """Return a value that is equal for nodes that differ only in their annotations."""
    slot_keys = {
        name: _build_unannotated_key(child)
        for name, child in node.slots.items()
        if name not in _ANNOTATION_SLOTS
    }
    tokens = list(node.own_tokens)
    if len(slot_keys) < len(node.slots):
        tokens = [token for token in tokens if token not in _ANNOTATION_TOKENS]
    if node.kind is ast.FunctionDef:
        # A function with a return annotation has just lost the colon that ends its header.
        tokens = [token for token in tokens if token != ":"]
    return node.kind, tokens, slot_keys, [_build_unannotated_key(item) for item in node.items]
