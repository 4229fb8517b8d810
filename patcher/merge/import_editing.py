"""Add and remove imports in a module's text, without changing any other byte."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from patcher.merge.edit_script.imports import (
    add_import,
    get_imported_names,
    parse_imported_names,
    set_imported_names,
)
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statement_parser import build_statement_tree
from patcher.merge.tree.statements import StatementKind, StatementNode, filter_code
from patcher.semantic.bindings import is_type_checking_block
from patcher.syntax.imports import ImportedName
from patcher.syntax.source import parse_source
from patcher.syntax.tokens import IndentedText


class ImportRequest(NamedTuple):
    """An import to add, and the block to add it to."""

    imported: ImportedName
    is_typing_only: bool = False
    """Whether it belongs under `if TYPE_CHECKING:`, if the module has that block."""
    function_symbol: str = ""
    """The function to import it in, where a module-level import would be circular."""


def edit_imports(
    text: str, path: str, add: Iterable[ImportRequest], remove: Collection[str]
) -> str:
    """Return `text` with the imports `add`, and without those that bind a name in `remove`.

    `path` is the module's import path, whose first component is the first-party package.
    """
    module, editor = build_statement_tree(parse_source(text), path), TreeEditor()
    conditions = (node for node in module.children if node.kind is StatementKind.IF)
    typing_block = next(
        (node for node in conditions if is_type_checking_block(node.ast_node)), None
    )
    blocks = [module, typing_block] if typing_block else [module]
    import_nodes = [node for block in blocks for node in block.children if node.is_import]
    for request in dict.fromkeys(add):
        functions = (
            node
            for node in module.walk()
            if node.is_function and node.symbol == request.function_symbol
        )
        block = next(functions, typing_block if typing_block and request.is_typing_only else module)
        node = add_import(editor, block, request.imported, path.partition("/")[0])
        _separate_from_following_code(editor, node)
    for node in import_nodes:
        _remove_bound_names(editor, node, remove)
    return editor.render_module(module).text


def _separate_from_following_code(editor: TreeEditor, import_node: StatementNode) -> None:
    """Ensure a blank line after `import_node` if it is the last of its run of imports."""
    next_node = import_node.next_sibling
    if next_node is None or next_node.is_import:
        return
    trivia = editor.get_leading_trivia(next_node).text
    if not trivia.startswith("\n"):
        editor.set_leading_trivia(next_node, IndentedText("\n" + trivia, next_node.indent))


def _remove_bound_names(
    editor: TreeEditor, node: StatementNode, bound_names: Collection[str]
) -> None:
    """Remove `bound_names` from the import `node`, unless that would leave its block empty.

    A name that was just added to the statement stays, because it replaces the one that is removed.
    """
    assert node.parent
    removed = [name for name in parse_imported_names(node.header) if name.bound_name in bound_names]
    if not removed:
        return
    kept = [name for name in get_imported_names(editor, node) if name not in removed]
    if not kept and len(filter_code(editor.filter_undeleted(node.parent.children))) <= 1:
        return
    set_imported_names(editor, node, kept)
    next_node = node.next_sibling
    if node in editor.deleted_nodes and next_node and not editor.get_leading_trivia(next_node).text:
        # Keep the blank line between two sections of imports.
        editor.set_leading_trivia(next_node, editor.get_leading_trivia(node))
