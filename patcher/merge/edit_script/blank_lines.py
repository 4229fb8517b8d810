"""Adjust the blank lines that edits add or change."""

from patcher.merge.edit_script.recorder import EditRecorder
from patcher.merge.expressions.text_merge import count_leading_blank_lines
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.statuses import Status
from patcher.syntax.layout import get_definition_spacing
from patcher.syntax.tokens import IndentedText


def normalize_surrounding_blank_lines(
    editor: TreeEditor,
    inserted: list[StatementNode],
    their_nodes: list[StatementNode],
    pending_deletions: list[StatementNode],
) -> None:
    """Apply PEP 8 spacing on each side of `inserted` where its neighbor differs from theirs.

    `inserted` is our copy of `their_nodes`. The nodes in `pending_deletions` count as absent.
    """
    block = inserted[0].parent
    assert block
    siblings = [
        node for node in editor.filter_undeleted(block.children) if node not in pending_deletions
    ]
    inserted = [node for node in inserted if node in siblings]
    if not inserted:
        return
    start, stop = siblings.index(inserted[0]), siblings.index(inserted[-1]) + 1
    above = siblings[start - 1] if start else None
    below = siblings[stop] if stop < len(siblings) else None
    if not _is_same_neighbor(above, their_nodes[0].previous_sibling):
        _normalize_blank_lines(editor, above, inserted[0])
    if below and not _is_same_neighbor(below, their_nodes[-1].next_sibling):
        _normalize_blank_lines(editor, inserted[-1], below)


def is_upstreamed_except_blank_lines(recorder: EditRecorder) -> bool:
    """Return whether a file has edits other than to blank lines, and ours has them all."""
    blank_line_results = {edit.result for edit in recorder.blank_line_edits.values()}
    results = (result for result in recorder.iter_results() if result not in blank_line_results)
    return {result.status for result in results} == {Status.UPSTREAMED}


def revert_blank_line_edits(editor: TreeEditor, recorder: EditRecorder) -> None:
    """Undo the edits that changed only blank lines, and mark them as upstreamed."""
    for node, edit in recorder.blank_line_edits.items():
        editor.set_leading_trivia(node, edit.original_trivia)
        edit.result.status = Status.UPSTREAMED


def _is_same_neighbor(ours: StatementNode | None, theirs: StatementNode | None) -> bool:
    if ours is None or theirs is None:
        return ours is theirs
    return ours.kind is theirs.kind and ours.tokens == theirs.tokens


def _normalize_blank_lines(
    editor: TreeEditor, above: StatementNode | None, below: StatementNode
) -> None:
    """Set the number of blank lines between two siblings. `above` is None at a block's start."""
    assert below.parent
    trivia, indent = editor.get_leading_trivia(below)
    is_module_level = below.parent.kind is StatementKind.MODULE
    blank_line_count = count_leading_blank_lines(trivia)
    if above is None:
        blank_line_count = 0
    elif not above.is_comment and (above.is_definition or below.is_definition):
        blank_line_count = get_definition_spacing(is_module_level=is_module_level)
    elif not is_module_level:
        blank_line_count = min(blank_line_count, 1)
    text = "\n" * blank_line_count + trivia.lstrip("\n")
    editor.set_leading_trivia(below, IndentedText(text, indent))
