"""An inverted index that finds candidates for a node without comparing it with every node."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from collections.abc import Set as AbstractSet

from patcher.merge.matching.config import MATCHER_CONFIG
from patcher.merge.tree.statements import StatementNode


class WordIndex:
    """Indexes `nodes` by the words that `get_words` returns, by their tokens and by their name."""

    def __init__(
        self, nodes: Iterable[StatementNode], get_words: Callable[[StatementNode], AbstractSet[str]]
    ) -> None:
        self._get_words = get_words
        self._positions = {node: position for position, node in enumerate(nodes)}
        self._nodes_by_key: dict[Hashable, list[StatementNode]] = defaultdict(list)
        for node in self._positions:
            for key in (*get_words(node), *_get_exact_keys(node)):
                self._nodes_by_key[key].append(node)

    def find_candidates(self, node: StatementNode) -> list[StatementNode]:
        """Return the nodes of the same kind that share the name, tokens or a rare word of `node`.

        They are in the order in which they were indexed.
        """
        groups = [self._nodes_by_key.get(word, ()) for word in self._get_words(node)]
        groups = [group for group in groups if len(group) <= MATCHER_CONFIG.max_word_frequency]
        groups += [self._nodes_by_key.get(key, ()) for key in _get_exact_keys(node)]
        candidates = {other for group in groups for other in group if other.kind is node.kind}
        return sorted(candidates, key=self._positions.__getitem__)


def _get_exact_keys(node: StatementNode) -> list[Hashable]:
    """Return the keys that count however frequent they are. All docstrings share one."""
    if node.subject_name or node.is_docstring:
        return [node.tokens, (node.kind, node.subject_name)]
    return [node.tokens]
