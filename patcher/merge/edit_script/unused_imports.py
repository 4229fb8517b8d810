"""Remove the imports that the edits of theirs leave unused in our file, though not in theirs."""

import re
from collections.abc import Iterable

from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.edit_script.imports import get_block_imports, remove_imported_names
from patcher.merge.edit_script.merge_context import MergeContext
from patcher.merge.tree.bindings import find_bound_names
from patcher.merge.tree.statements import StatementNode
from patcher.statuses import Status
from patcher.syntax.imports import ImportedName, ImportNode, list_imported_names
from patcher.syntax.tokens import IndentedText


def remove_unused_imports(context: MergeContext) -> None:
    """Remove each unused import that theirs added, or whose name theirs stopped binding.

    An import that its own file never used stays: it is there for other files or for its effects.
    """
    editor, recorder = context.editor, context.recorder
    base_module, their_module = context.base_module, context.their_module
    our_module = context.our_module
    if any(result.status is Status.CONFLICT for result in recorder.iter_results()):
        return  # the resolution of the conflict may need them

    added_imports = (
        _list_imports(their_module) - _list_imports(base_module) - _list_imports(our_module)
    )
    if added_imports:
        their_words = _find_used_words(their_module)
        added_imports = {name for name in added_imports if name.bound_name in their_words}
    unbound_names = find_bound_names(base_module) - find_bound_names(their_module)
    if unbound_names:
        unbound_names &= _find_used_words(base_module)
    candidates = {
        name: node
        for name, node in get_block_imports(editor, our_module).items()
        if name in added_imports or name.bound_name in unbound_names
    }
    if not candidates:
        return

    merged_words = _find_words(
        editor.get_header(node)
        for node in our_module.walk()
        if _can_use_import(node) and not editor.is_in_deleted_subtree(node)
    )
    for name, node in candidates.items():
        if name.bound_name in merged_words:
            continue
        remove_imported_names(editor, node, [name])
        our_text = "" if node in editor.origins else node.source_text
        recorder.record_applied([node], base_module, our_text=our_text)
        if name in added_imports:
            note = create_diagnostic(codes.IMPORT_OMITTED, name=name.bound_name)
            recorder.record_upstreamed([node], base_module, [note])


def _list_imports(module: StatementNode) -> set[ImportedName]:
    """Return the top-level imports of `module` as it was parsed."""
    statements = (node for node in module.ast_node.body if isinstance(node, ImportNode))
    return {name for statement in statements for name in list_imported_names(statement)}


def _find_used_words(module: StatementNode) -> set[str]:
    """Return the words of an unedited `module` that may refer to an import."""
    return _find_words(node.header for node in module.walk() if _can_use_import(node))


def _can_use_import(node: StatementNode) -> bool:
    return not node.is_import and not node.is_comment


def _find_words(headers: Iterable[IndentedText]) -> set[str]:
    return set(re.findall(r"\w+", "".join(header.text for header in headers)))
