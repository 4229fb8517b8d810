"""Query the statements that ours added since the base."""

from patcher.merge.edit_script.imports import get_block_imports, parse_imported_names
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.matching.word_index import WordIndex
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statements import StatementNode
from patcher.syntax.imports import ImportedName


class OurAdditions:
    """The nodes of ours that match no node of the base, and that the merge has not edited."""

    def __init__(self, our_matching: NodeMatching, editor: TreeEditor) -> None:
        self._our_matching, self._editor = our_matching, editor
        self._indexes: dict[StatementNode, WordIndex] = {}

    def __contains__(self, our_node: StatementNode) -> bool:
        return not (
            our_node in self._our_matching.base_of
            or our_node in self._editor.origins
            or our_node in self._editor.deleted_nodes
        )

    def find_candidates(
        self, their_node: StatementNode, our_scope: StatementNode
    ) -> list[StatementNode]:
        """Return the additions to `our_scope` that may be similar to `their_node`."""
        if our_scope not in self._indexes:
            nodes = (node for node in our_scope.iter_scope_nodes() if node in self)
            self._indexes[our_scope] = WordIndex(nodes, lambda node: node.words)
        candidates = self._indexes[our_scope].find_candidates(their_node)
        return [node for node in candidates if node in self]

    def get_imports(self, our_block: StatementNode) -> dict[ImportedName, StatementNode]:
        """Return the names that `our_block` now imports and its base did not, with their nodes."""
        base_block = self._our_matching.base_of.get(our_block)
        base_nodes = base_block.children if base_block else []
        base_names = {
            name
            for node in base_nodes
            if node.is_import
            for name in parse_imported_names(node.header)
        }
        imports = get_block_imports(self._editor, our_block)
        return {name: node for name, node in imports.items() if name not in base_names}
