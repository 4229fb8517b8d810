"""Report each block that the edits of both sides together leave without a statement."""

from collections.abc import Iterator

from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.edit_script.merge_context import MergeContext
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.syntax.tokens import IndentedText


def fill_empty_blocks(context: MergeContext) -> None:
    """Put `pass` and a conflict in each empty block of the files that `context` has edited.

    `delete_nodes` undoes a deletion that empties a block. A move or a merged import can do so too.
    """
    editor, recorder = context.editor, context.recorder
    modules = dict.fromkeys(result.our_nodes[0].root for result in recorder.iter_results())
    for block in [block for module in modules for block in _iter_empty_blocks(module, editor)]:
        filler = StatementNode(kind=StatementKind.SIMPLE, header=IndentedText("pass\n", ""))
        editor.insert_nodes(block, len(block.children), [filler])
        recorder.record_conflict(
            [filler],
            context.our_matching.base_of.get(block, context.base_module),
            create_diagnostic(codes.BLOCK_EMPTIED, block=block.display_name),
            base_text="",
            their_text="",
        )


def _iter_empty_blocks(parent: StatementNode, editor: TreeEditor) -> Iterator[StatementNode]:
    for block in editor.filter_undeleted(parent.children):
        if block.children and all(
            node.is_comment for node in editor.filter_undeleted(block.children)
        ):
            yield block
        yield from _iter_empty_blocks(block, editor)
