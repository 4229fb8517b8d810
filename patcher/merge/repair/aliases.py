"""Restore a local alias, such as `ids = self.batch.ids`, that ours removed and theirs still reads.

A variable that holds a computed value is not restored, so its use remains a conflict.
"""

import ast

from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.effects import compute_effects
from patcher.merge.tree.statements import StatementKind, StatementNode, find_common_ancestor


def find_alias_assignment(name: str, function: StatementNode) -> StatementNode | None:
    """Return the statement that makes `name` an alias in `function`, if it can be repeated later.

    It must be the only assignment of `name`, and not be inside a clause. What it reads must not be
    assigned after it.
    """
    assignments = [
        node for node in function.iter_scope_nodes() if name in _get_assigned_names(node)
    ]
    if len(assignments) != 1:
        return None
    (assignment,) = assignments
    if assignment.parent is not function or not _is_alias_assignment(assignment):
        return None
    later_targets = {
        node.subject_name
        for sibling in function.children[assignment.sibling_index + 1 :]
        for node in sibling.walk()
        if _get_assigned_names(node)
    }
    return None if later_targets & compute_effects([assignment]).reads else assignment


def insert_alias(editor: TreeEditor, assignment: StatementNode, reader: StatementNode) -> None:
    """Insert a copy of `assignment` before its first use in the function of `reader`.

    It goes in the innermost block that contains every use, unless that block already has it.
    """
    name = assignment.subject_name
    readers = [
        node
        for node in reader.enclosing_scope.iter_scope_nodes()
        if node is reader or (name in node.words and name in _get_read_variables(node))
    ]
    block = find_common_ancestor(readers)
    assert block
    if any(node.subject_name == name for node in block.children):
        return
    index = block.find_child_containing(readers[0]).sibling_index
    while editor.is_continuation(block.children[index]):
        index -= 1
    copy = editor.copy_node(assignment, block.root)
    editor.move_leading_trivia(block.children[index], copy)
    editor.insert_nodes(block, index, [copy])


def _get_read_variables(node: StatementNode) -> set[str]:
    return {name.partition(".")[0] for name in compute_effects([node]).reads}


def _get_assigned_names(node: StatementNode) -> set[str]:
    """Return the targets of an assignment, or the names in the header of a `for` or `with`."""
    ast_node = node.ast_node
    is_assignment = isinstance(ast_node, ast.Assign | ast.AnnAssign | ast.AugAssign)
    if node.kind is StatementKind.SIMPLE and is_assignment:
        return set(compute_effects([node]).writes)
    targets = filter(None, [getattr(ast_node, "target", None), *getattr(ast_node, "items", ())])
    return {
        name.id for target in targets for name in ast.walk(target) if isinstance(name, ast.Name)
    }


def _is_alias_assignment(node: StatementNode) -> bool:
    """Return whether `node` is `name = a.b.c`, `name = get_a()` or `name = get_a().b`."""
    value = getattr(node.ast_node, "value", None)
    if not node.subject_name.isidentifier() or not isinstance(value, ast.Attribute | ast.Call):
        return False
    while isinstance(value, ast.Attribute):
        value = value.value
    match value:
        case ast.Call(ast.Name(function_name), [], []):
            return function_name.startswith("get_")
    return isinstance(value, ast.Name)
