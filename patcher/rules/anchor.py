"""A reference to nodes of a file that stays valid while later edits shift and reparse them."""

import ast
from collections.abc import Sequence
from typing import Any

from patcher.ownership_map import RangeEdit
from patcher.rules.errors import InvalidRuleError
from patcher.rules.file_editor import FileEditor
from patcher.syntax.nodes import get_enclosing_block
from patcher.syntax.source import Span


class Anchor:
    """An expression or a sequence of adjacent statements. Without `nodes`, the whole file."""

    def __init__(self, editor: FileEditor, nodes: Sequence[ast.AST] = ()) -> None:
        self.editor = editor
        self._boundary_nodes = [
            (type(node), editor.source.get_span(node)) for node in (*nodes[:1], *nodes[-1:])
        ]
        self._initial_edit_count = len(editor.edits)

    def resolve_nodes(self) -> list[Any]:
        """Return the anchored nodes in the current syntax tree of the file."""
        source = self.editor.source
        if not self._boundary_nodes:
            return [source.tree]
        first, last = (self._find_node(*boundary) for boundary in self._boundary_nodes)
        if first is last:
            return [first]
        block = get_enclosing_block(source.get_node_path(first))
        if last not in block:
            raise _build_stale_anchor_error()
        return list(block[block.index(first) : block.index(last) + 1])

    def _find_node(self, node_type: type, original_span: Span) -> Any:
        span = original_span
        for edit in self.editor.edits[self._initial_edit_count :]:
            span = _shift_span(span, edit)
        source = self.editor.source
        candidates = [
            node
            for *_, node in source.iter_node_paths(source.get_line_number(span.start))
            if type(node) is node_type and source.get_span(node).start == span.start
        ]
        if not candidates:
            raise _build_stale_anchor_error()
        # Several nodes of one type can start at one offset, such as the two calls in `a().b()`.
        return min(candidates, key=lambda node: abs(source.get_span(node).end - span.end))


def _shift_span(span: Span, edit: RangeEdit) -> Span:
    """Return `span` after `edit`. Raise if `edit` replaced all of it or crossed its start."""
    if edit.end <= span.start:
        return Span(span.start + edit.length_delta, span.end + edit.length_delta)
    if span.end <= edit.start:
        return span
    if edit.start < span.start or (edit.start == span.start and span.end <= edit.end):
        raise _build_stale_anchor_error()
    return Span(span.start, span.end + edit.length_delta)


def _build_stale_anchor_error() -> InvalidRuleError:
    return InvalidRuleError(
        "an earlier edit replaced the code of this match. Find it again after that edit."
    )
