"""Edit statement trees, and render them as text."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from patcher.merge.tree.statements import (
    EMPTY_TEXT,
    StatementKind,
    StatementNode,
    Tokens,
    starts_with_continuation,
)
from patcher.syntax.source import split_lines
from patcher.syntax.tokens import IndentedText


class RenderedSpan(NamedTuple):
    """The zero-based line indexes of a node in the rendered text. Each stop is exclusive."""

    start: int
    """The first line of the leading trivia."""
    header_start: int
    header_stop: int
    stop: int


class RenderedModule(NamedTuple):
    lines: list[str]
    spans: dict[StatementNode, RenderedSpan]

    @property
    def text(self) -> str:
        return "".join(self.lines)

    def get_line_indexes(self, nodes: list[StatementNode], *, is_header_only: bool) -> range:
        """Return the lines that cover `nodes`, or only the header of the first."""
        spans = [self.spans[node] for node in nodes if node in self.spans]
        if is_header_only:
            return range(spans[0].header_start, spans[0].header_stop)
        return range(min(span.start for span in spans), max(span.stop for span in spans))


class TreeEditor:
    """Edits any number of statement trees.

    Insertions and moves change `children` and `parent`. New text and deletions are recorded here,
    so a node's `header` and `leading_trivia` stay as they were parsed.
    """

    def __init__(self) -> None:
        self.deleted_nodes: set[StatementNode] = set()
        """They stay in their blocks, unrendered, as anchors for other edits and for markers."""
        self.origins: dict[StatementNode, StatementNode] = {}
        """For each node that was inserted or updated, the node of another tree that it is from."""
        self._headers: dict[StatementNode, IndentedText] = {}
        self._leading_trivia: dict[StatementNode, IndentedText] = {}
        self._indent_steps: dict[StatementNode, str] = {}
        self._statement_counts: dict[StatementNode, Counter[Tokens]] = {}

    def get_header(self, node: StatementNode) -> IndentedText:
        return self._headers.get(node, node.header)

    def set_header(self, node: StatementNode, header: IndentedText) -> None:
        self._headers[node] = header

    def get_leading_trivia(self, node: StatementNode) -> IndentedText:
        return self._leading_trivia.get(node, node.leading_trivia)

    def set_leading_trivia(self, node: StatementNode, trivia: IndentedText) -> None:
        self._leading_trivia[node] = trivia

    def move_leading_trivia(self, source: StatementNode, destination: StatementNode) -> None:
        self.set_leading_trivia(destination, self.get_leading_trivia(source))
        self.set_leading_trivia(source, EMPTY_TEXT)

    def is_continuation(self, node: StatementNode) -> bool:
        """Return whether the edited header of `node` is `elif`, `else`, `except` or `finally`."""
        return starts_with_continuation(self.get_header(node).text)

    def filter_undeleted(self, nodes: Iterable[StatementNode]) -> list[StatementNode]:
        return [node for node in nodes if node not in self.deleted_nodes]

    def is_in_deleted_subtree(self, node: StatementNode) -> bool:
        return not self.deleted_nodes.isdisjoint(node.iter_self_and_ancestors())

    def delete_node(self, node: StatementNode) -> None:
        self.deleted_nodes.add(node)

    def delete_header(self, node: StatementNode) -> None:
        """Delete the simple statement `node`, but keep its leading trivia as a comment."""
        self.set_header(node, EMPTY_TEXT)
        node.kind = StatementKind.COMMENT

    def restore_subtree(self, node: StatementNode) -> None:
        """Undo the deletion of `node` and its descendants."""
        self.deleted_nodes.difference_update(node.walk())

    def copy_node(self, node: StatementNode, module: StatementNode) -> StatementNode:
        """Return a detached copy of `node`, without its children, to be inserted into `module`."""
        copy = replace(node, parent=None, children=[])
        if node.children:
            step = self._get_indent_step(node)
            source_step, destination_step = map(self._get_module_indent_step, (node.root, module))
            # A block that is indented like the rest of its file follows the style of the new file.
            is_regular = step == source_step
            self._indent_steps[copy] = destination_step if destination_step and is_regular else step
        self.origins[copy] = node
        return copy

    def insert_nodes(self, block: StatementNode, index: int, nodes: list[StatementNode]) -> None:
        self._record_unedited_state(block)
        block.children[index:index] = nodes
        for node in nodes:
            node.parent = block

    def insert_placeholder(self, block: StatementNode, index: int) -> StatementNode:
        """Insert and return an empty, deleted node, which marks a position in `block`."""
        placeholder = StatementNode(kind=StatementKind.COMMENT)
        self.insert_nodes(block, index, [placeholder])
        self.delete_node(placeholder)
        return placeholder

    def detach_node(self, node: StatementNode) -> StatementNode:
        """Remove `node` from its block, and return the placeholder that replaces it."""
        assert node.parent
        index = node.sibling_index
        placeholder = self.insert_placeholder(node.parent, index)
        del node.parent.children[index + 1]
        return placeholder

    def get_indent(self, node: StatementNode) -> str:
        """Return the indentation with which `node` is rendered."""
        return "".join(map(self._get_indent_step, node.iter_ancestors()))

    def count_statements(self, scope: StatementNode, tokens: Tokens) -> int:
        """Return how many statements with `tokens` `scope` had before nodes were inserted."""
        self._record_statement_counts(scope)
        return self._statement_counts[scope][tokens]

    def render_module(self, module: StatementNode) -> RenderedModule:
        lines: list[str] = []
        spans: dict[StatementNode, RenderedSpan] = {}

        def render_children(block: StatementNode, indent: str) -> None:
            for node in block.children:
                start = len(lines)
                if node in self.deleted_nodes:
                    empty_span = RenderedSpan(start, start, start, start)
                    spans.update(dict.fromkeys(node.walk(), empty_span))
                    continue
                lines.extend(split_lines(self.get_leading_trivia(node).reindent(indent)))
                header_start = len(lines)
                lines.extend(split_lines(self.get_header(node).reindent(indent)))
                header_stop = len(lines)
                if node.children:
                    render_children(node, indent + self._get_indent_step(node))
                spans[node] = RenderedSpan(start, header_start, header_stop, len(lines))

        render_children(module, "")
        lines.extend(split_lines(self.get_leading_trivia(module).text))
        return RenderedModule(lines, spans)

    def _record_unedited_state(self, block: StatementNode) -> None:
        """Record the values that are derived from the children of `block`, before those change.

        They are computed on demand, because most blocks never need them.
        """
        self._record_indent_step(block)
        is_detached_copy = block.parent is None and block in self.origins
        if not is_detached_copy:
            self._record_statement_counts(block.body_scope)

    def _record_statement_counts(self, scope: StatementNode) -> None:
        if scope not in self._statement_counts:
            tokens = (node.tokens for node in scope.iter_scope_nodes())
            self._statement_counts[scope] = Counter(tokens)

    def _record_indent_step(self, block: StatementNode) -> None:
        if block not in self._indent_steps:
            is_indented = block.parent and block.children
            step = block.children[0].indent.removeprefix(block.indent) if is_indented else ""
            self._indent_steps[block] = step

    def _get_indent_step(self, block: StatementNode) -> str:
        """Return the indentation of the children of `block`, relative to its header."""
        self._record_indent_step(block)
        return self._indent_steps[block]

    def _get_module_indent_step(self, module: StatementNode) -> str:
        """Return the indent step of the first unedited block of `module`, if it has one."""
        blocks = (node for node in module.children if node.children and node not in self.origins)
        return next(map(self._get_indent_step, blocks), "")
