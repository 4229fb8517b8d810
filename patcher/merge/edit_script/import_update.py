"""Apply an `Update` of an import statement, whose names merge as a set."""

from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.edit_script.imports import (
    add_import,
    get_block_imports,
    parse_imported_names,
    replace_imported_names,
    set_imported_names,
)
from patcher.merge.edit_script.merge_context import MergeContext
from patcher.merge.edit_script.operations import ReplaceRange, Update
from patcher.merge.expressions.text_merge import merge_inline_comments
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statements import StatementNode
from patcher.syntax.imports import ImportedName
from patcher.syntax.tokens import IndentedText


def apply_import_update(edit: Update, our_node: StatementNode, context: MergeContext) -> None:
    """Add to and remove from the import `our_node` the names that theirs adds and removes."""
    assert our_node.parent
    editor = context.editor
    base_header, their_header = edit.base_node.header, edit.their_node.header
    our_header = editor.get_header(our_node)
    base_names, our_names, their_names = map(
        parse_imported_names, (base_header, our_header, their_header)
    )

    # `lazy` applies to a whole statement, so it also affects a module that the other side adds.
    is_lazy_changed_by_theirs = their_names[0].is_lazy != base_names[0].is_lazy
    is_lazy = (their_names if is_lazy_changed_by_theirs else our_names)[0].is_lazy
    review_reasons = [
        create_diagnostic(codes.LAZY_IMPORT_CHANGED, module=name.name)
        for name in (*their_names, *our_names)
        if not name.module and name not in base_names and name.is_lazy != is_lazy
    ]
    base_names, our_names, their_names = (
        [name._replace(is_lazy=is_lazy) for name in names]
        for names in (base_names, our_names, their_names)
    )

    # A name that ours now imports in another statement is not imported again.
    our_added_names = context.our_additions.get_imports(our_node.parent).keys()
    added_elsewhere = our_added_names - {*base_names, *our_names}
    required_names = [name for name in their_names if name not in added_elsewhere]
    if required_names and our_header.reindent("") == base_header.reindent(""):
        editor.set_header(our_node, replace_imported_names(their_header, required_names))
    else:
        set_imported_names(editor, our_node, _merge_names(base_names, our_names, required_names))
        if our_node.is_import and our_node not in editor.deleted_nodes:
            _merge_comments(editor, our_node, base_header, our_header, their_header)

    if editor.get_header(our_node) == our_header and our_node not in editor.deleted_nodes:
        context.recorder.record_upstreamed([our_node], edit.base_node)
        return
    editor.origins[our_node] = edit.their_node
    context.recorder.record_applied(
        [our_node],
        edit.base_node,
        review_reasons,
        base_text=base_header.text,
        our_text=our_node.header.text,
        is_header_only=True,
    )


def add_names_of_missing_import(edit: Update, context: MergeContext) -> None:
    """Import the names that theirs adds to an import statement that ours no longer has."""
    editor = context.editor
    block = context.locator.find_nearest_position(ReplaceRange.for_deletion(edit.base_node)).block
    has_same_scope_kind = block.enclosing_scope.kind is edit.base_node.enclosing_scope.kind
    if not has_same_scope_kind and not block.is_function:
        block = block.root
    base_names = parse_imported_names(edit.base_node.header)
    for name in parse_imported_names(edit.their_node.header):
        if name not in base_names and name not in get_block_imports(editor, block):
            node = add_import(editor, block, name, context.package)
            editor.origins[node] = edit.their_node
            context.recorder.record_applied([node], edit.base_node, is_header_only=True)


def _merge_names(
    base: list[ImportedName], ours: list[ImportedName], theirs: list[ImportedName]
) -> list[ImportedName]:
    """Return `ours` with the additions of `theirs` in alphabetical order, less its removals."""
    names = list(ours)
    for name in theirs:
        if name not in base and name not in names:
            names.insert(sum(other.name.lower() < name.name.lower() for other in names), name)
    return [name for name in names if name in theirs or name not in base]


def _merge_comments(
    editor: TreeEditor,
    node: StatementNode,
    base: IndentedText,
    ours: IndentedText,
    theirs: IndentedText,
) -> None:
    """Give the merged import `node` the merged comments of its three versions."""
    code = editor.get_header(node).reindent("")
    versions = (header.reindent("") for header in (base, ours, theirs))
    if (commented_code := merge_inline_comments(code, *versions)) != code:
        editor.set_header(node, IndentedText(commented_code, ""))
