"""The edit script: the operations that turn the base's version of a file into theirs."""

from collections.abc import Iterator
from typing import NamedTuple

from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.matching.sequences import iter_gaps
from patcher.merge.tree.statements import StatementNode


class Update(NamedTuple):
    """Changes the header or the leading trivia of one node."""

    base_node: StatementNode
    their_node: StatementNode

    @property
    def anchor_nodes(self) -> list[StatementNode]:
        """The nodes of the base that must be found in ours to apply the edit."""
        return [self.base_node]

    @property
    def new_words(self) -> frozenset[str]:
        """The words of the code that the edit writes."""
        return self.their_node.words


class ReplaceRange(NamedTuple):
    """Replaces `base_block.children[start:stop]` with `added`, which are nodes of theirs.

    An insertion removes nothing and a deletion adds nothing. A node that theirs moves is removed by
    one edit and added by the same edit or by another.
    """

    base_block: StatementNode
    start: int
    stop: int
    added: list[StatementNode]

    @classmethod
    def for_deletion(cls, base_node: StatementNode) -> ReplaceRange:
        assert base_node.parent
        index = base_node.sibling_index
        return cls(base_node.parent, index, index + 1, [])

    @property
    def is_in_function(self) -> bool:
        """False in a class or a module, where the order of statements matters little."""
        return self.base_block.body_scope.is_function

    @property
    def removed(self) -> list[StatementNode]:
        return self.base_block.children[self.start : self.stop]

    @property
    def preceding(self) -> list[StatementNode]:
        """The siblings above the range, nearest first."""
        return self.base_block.children[: self.start][::-1]

    @property
    def following(self) -> list[StatementNode]:
        """The siblings below the range, nearest first."""
        return self.base_block.children[self.stop :]

    @property
    def anchor_nodes(self) -> list[StatementNode]:
        """The nodes of the base that must be found in ours to apply the edit."""
        nodes = [self.base_block, *self.removed]
        if self.added and self.is_in_function:
            for siblings in (self.preceding, self.following):
                if nearest := next((node for node in siblings if not node.is_comment), None):
                    nodes.append(nearest)
        return nodes

    @property
    def new_words(self) -> frozenset[str]:
        """The words of the code that the edit writes."""
        return frozenset().union(*(node.subtree_words for node in self.added))

    @property
    def added_display_name(self) -> str | None:
        """The first added statement, for a diagnostic."""
        if not self.added:
            return None
        return next((node for node in self.added if node.is_code), self.added[0]).display_name


type EditOperation = Update | ReplaceRange


def compute_edit_script(
    their_node: StatementNode, their_matching: NodeMatching
) -> Iterator[EditOperation]:
    """Yield the edits that produce the subtree of `their_node`, outermost first."""
    if base_node := their_matching.base_of.get(their_node):
        if _is_unchanged(base_node, their_node, their_matching):
            return
        if base_node.parent and _has_different_text(base_node, their_node):
            yield Update(base_node, their_node)
        gaps = iter_gaps(base_node.children, their_node.children, their_matching.target_of.get)
        for base_gap, their_gap in gaps:
            added = their_node.children[their_gap]
            yield ReplaceRange(base_node, base_gap.start, base_gap.stop, added)
    for child in their_node.children:
        yield from compute_edit_script(child, their_matching)


def _is_unchanged(
    base_node: StatementNode, their_node: StatementNode, their_matching: NodeMatching
) -> bool:
    """Return whether two subtrees have the same text, and are matched node for node."""
    return base_node.source_text == their_node.source_text and all(
        their_matching.target_of.get(base) is theirs
        for base, theirs in zip(base_node.walk(), their_node.walk(), strict=False)
    )


def _has_different_text(base_node: StatementNode, their_node: StatementNode) -> bool:
    """Return whether the leading trivia or the headers differ in more than indentation."""
    pairs = [
        (base_node.leading_trivia, their_node.leading_trivia),
        (base_node.header, their_node.header),
    ]
    return any(base.text != theirs.reindent(base.indent) for base, theirs in pairs)
