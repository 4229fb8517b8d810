"""Edit the import statements of a statement tree, keeping their layout and comments."""

import ast
from collections.abc import Iterable
from contextlib import suppress

from patcher.merge.expressions.errors import ExpressionConflictError
from patcher.merge.expressions.statement_merge import merge_header
from patcher.merge.expressions.text_merge import merge_inline_comments
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.syntax.imports import (
    ImportedName,
    ImportNode,
    format_import,
    get_name_insertion_index,
    list_imported_names,
    plan_import_insertion,
)
from patcher.syntax.layout import DEFAULT_LINE_LENGTH
from patcher.syntax.tokens import IndentedText, find_comments

_BLANK_LINE = IndentedText("\n", "")


def parse_imported_names(header: IndentedText) -> list[ImportedName]:
    """Return the names that the import statement `header` imports."""
    statement = ast.parse(header.reindent("")).body[0]
    assert isinstance(statement, ImportNode)
    return list_imported_names(statement)


def get_imported_names(editor: TreeEditor, node: StatementNode) -> list[ImportedName]:
    """Return the names that the import `node` has after the edits so far."""
    return parse_imported_names(editor.get_header(node))


def get_block_imports(
    editor: TreeEditor, block: StatementNode
) -> dict[ImportedName, StatementNode]:
    """Return each name that a child of `block` imports after the edits so far, with that child."""
    nodes = [node for node in editor.filter_undeleted(block.children) if node.is_import]
    return {name: node for node in nodes for name in get_imported_names(editor, node)}


def replace_imported_names(header: IndentedText, names: list[ImportedName]) -> IndentedText:
    """Return an import of `names`, with the layout and the comments of the import `header`."""
    old_names, old_code = parse_imported_names(header), header.reindent("")
    if names == old_names:
        return header
    # Merging the plain forms of the old and new statements into `header` keeps its layout.
    base, theirs = format_import(old_names), format_import(names)
    code = theirs
    if old_names[0].module and old_names[0].can_share_statement(names[0]):
        with suppress(ExpressionConflictError):  # the plain form is correct too
            code = merge_header(base, old_code, theirs, has_body=False).code
    is_too_long = len(header.indent + code.partition("#")[0]) > DEFAULT_LINE_LENGTH
    if is_too_long and names[0].module and "(" not in code:
        items = "".join(f"    {name.format_item()},\n" for name in names)
        code = f"{names[0].format_prefix()} (\n{items})\n"
    return IndentedText(merge_inline_comments(code, base, old_code, theirs), "")


def set_imported_names(editor: TreeEditor, node: StatementNode, names: list[ImportedName]) -> None:
    """Make the import `node` import exactly `names`. With none, delete it."""
    if names:
        editor.set_header(node, replace_imported_names(editor.get_header(node), names))
    elif find_comments(editor.get_leading_trivia(node).text):
        editor.delete_header(node)  # the comment above may also describe the next statements
    else:
        editor.delete_node(node)


def remove_imported_names(
    editor: TreeEditor, node: StatementNode, removed_names: list[ImportedName]
) -> None:
    names = [name for name in get_imported_names(editor, node) if name not in removed_names]
    set_imported_names(editor, node, names)


def add_import(
    editor: TreeEditor,
    block: StatementNode,
    name: ImportedName,
    package: str,
    *,
    near: StatementNode | None = None,
) -> StatementNode:
    """Import `name` in `block` at the position that isort would choose, and return its node.

    It goes among the block's first imports, or next to the import `near` if that is not one of
    them. `package` is the first-party package.
    """
    if existing_node := get_block_imports(editor, block).get(name):
        return existing_node
    neighbors = _find_leading_imports(editor.filter_undeleted(block.children))
    if near and near not in neighbors:
        neighbors = [near]
    for node in neighbors:
        names = get_imported_names(editor, node)
        has_star = "*" in (names[0].name, name.name)
        if name.module and names[0].can_share_statement(name) and not has_star:
            names.insert(get_name_insertion_index(names, name), name)
            set_imported_names(editor, node, names)
            return node
    return _insert_import_statement(editor, block, name, package, neighbors)


def _insert_import_statement(
    editor: TreeEditor,
    block: StatementNode,
    name: ImportedName,
    package: str,
    neighbors: list[StatementNode],
) -> StatementNode:
    code = format_import([name])
    node = StatementNode(
        kind=StatementKind.IMPORT, header=IndentedText(code, ""), ast_node=ast.parse(code).body[0]
    )
    statements = [neighbor.ast_node for neighbor in neighbors]
    position = plan_import_insertion(
        statements, name, package, after_equal_keys=True, trust_section_start=True
    )
    if position is None:
        index = _count_preamble_nodes(block)
        needs_blank_line = index > 0
    else:
        neighbor = neighbors[position.neighbor_index]
        index = neighbor.sibling_index + 1 if position.is_after else neighbor.sibling_index
        needs_blank_line = position.starts_section
        if not position.is_after:
            editor.move_leading_trivia(neighbor, node)
    if needs_blank_line:
        editor.set_leading_trivia(node, _BLANK_LINE)
    editor.insert_nodes(block, index, [node])
    return node


def _find_leading_imports(nodes: Iterable[StatementNode]) -> list[StatementNode]:
    """Return the first run of imports. Only these are certain to run before the block's code."""
    imports: list[StatementNode] = []
    for node in nodes:
        if node.is_import:
            imports.append(node)
        elif node.is_definition or (imports and node.is_code):
            break
    return imports


def _count_preamble_nodes(block: StatementNode) -> int:
    """Return the number of comments and docstrings that stay above a first import in `block`."""
    for index, node in enumerate(block.children):
        if not node.is_comment:
            return index + 1 if node.is_docstring else index
    return 0
