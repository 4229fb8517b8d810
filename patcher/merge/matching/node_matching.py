"""A one-to-one mapping from the nodes of the base to those of another version, the target.

Unambiguous pairs are matched first. Each later pass builds on them: a clause is matched by its
children, and its children by their position between matched siblings.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from patcher._util.similarity import dice_coefficient, select_unambiguous_best
from patcher.merge.matching.config import MATCHER_CONFIG
from patcher.merge.matching.node_similarity import compute_similarity, has_distinctive_header
from patcher.merge.matching.sequences import align_by_similarity, iter_gaps, match_by_unique_key
from patcher.merge.tree.statements import NAMESPACE_KINDS, StatementKind, StatementNode

_EXACT_SIMILARITY = 1.0


class _ScopePair(NamedTuple):
    """The nodes of a scope of the base, and the nodes of the target that they may match."""

    base_scope: StatementNode
    base_nodes: list[StatementNode]
    target_nodes: list[StatementNode]


class NodeMatching:
    """The merge has one matching from the base to ours, and one to theirs for each changed file."""

    def __init__(self) -> None:
        self.target_of: dict[StatementNode, StatementNode] = {}
        self.base_of: dict[StatementNode, StatementNode] = {}
        self._pending_scopes: list[_ScopePair] = []

    def filter_unmatched_base(self, nodes: Iterable[StatementNode]) -> list[StatementNode]:
        return [node for node in nodes if node not in self.target_of]

    def filter_unmatched_target(self, nodes: Iterable[StatementNode]) -> list[StatementNode]:
        return [node for node in nodes if node not in self.base_of]

    def match_nodes(self, base: StatementNode, target: StatementNode) -> None:
        """Match two nodes unless one is matched already, then their unambiguous descendants."""
        if base in self.target_of or target in self.base_of:
            return
        if base.parent and bool(base.children) != bool(target.children):
            return  # `if x: y` on one line has no children to match
        self.target_of[base], self.base_of[target] = target, base
        if base.children and base.source_text == target.source_text:
            self._match_pairs(zip(base.children, target.children, strict=False))
        elif base.is_definition or not base.parent:
            base_nodes, target_nodes = base.iter_scope_nodes(), target.iter_scope_nodes()
            self.match_scope_nodes(base, list(base_nodes), list(target_nodes))

    def discard_match(self, base: StatementNode) -> None:
        del self.base_of[self.target_of.pop(base)]

    def match_scope_nodes(
        self,
        base_scope: StatementNode,
        base_nodes: list[StatementNode],
        target_nodes: list[StatementNode],
    ) -> None:
        """Match `base_nodes`, which are in `base_scope`, with `target_nodes` of any one scope."""
        scope_pair = _ScopePair(base_scope, base_nodes, target_nodes)
        self._pending_scopes.append(scope_pair)
        for get_key in (_get_declaration_key, _get_block_key, _get_header_key):
            self._match_pairs(match_by_unique_key(base_nodes, target_nodes, get_key))
        self._propagate_matches(scope_pair, _EXACT_SIMILARITY)
        self._propagate_matches(scope_pair, MATCHER_CONFIG.close_similarity)
        self._match_reordered_nodes(scope_pair)

    def match_loosely_similar_nodes(self) -> None:
        """Run the last pass. It must follow move detection, whose matches are more reliable."""
        while self._pending_scopes:
            scope_pair = self._pending_scopes.pop()
            has_base_nodes = self.filter_unmatched_base(scope_pair.base_nodes)
            if has_base_nodes and self.filter_unmatched_target(scope_pair.target_nodes):
                self._match_siblings(scope_pair, MATCHER_CONFIG.loose_similarity)

    def _match_pairs(self, pairs: Iterable[tuple[StatementNode, StatementNode]]) -> None:
        for base, target in pairs:
            self.match_nodes(base, target)

    def _match_reordered_nodes(self, scope_pair: _ScopePair) -> None:
        """Match distinctive nodes at any position that are each other's most similar node."""
        config = MATCHER_CONFIG
        _, base_nodes, target_nodes = scope_pair
        bases = self.filter_unmatched_base(filter(has_distinctive_header, base_nodes))
        targets = self.filter_unmatched_target(filter(has_distinctive_header, target_nodes))
        if not 0 < len(bases) * len(targets) <= config.max_comparison_count:
            return
        for base in bases:
            best_target = select_unambiguous_best(
                ((compute_similarity(base, target), target) for target in targets),
                min_score=config.min_reordered_similarity,
                min_margin=config.min_reordered_margin,
            )
            if best_target is None:
                continue
            best_base = select_unambiguous_best(
                ((compute_similarity(other, best_target), other) for other in bases),
                min_margin=config.min_reordered_margin,
            )
            if best_base is base:
                self.match_nodes(base, best_target)
        self._propagate_matches(scope_pair, config.close_similarity)

    def _propagate_matches(self, scope_pair: _ScopePair, min_similarity: float) -> None:
        """Extend the existing matches upwards to clauses, then sideways to nodes between them."""
        _, base_nodes, target_nodes = scope_pair
        for node in reversed(self.filter_unmatched_base(base_nodes)):
            if node.children and not node.is_definition:
                self._match_clause_by_children(node)
        self._match_siblings(scope_pair, min_similarity)
        # This pass ignores blocks, so it finds code that was indented or unindented.
        for base_gap, target_gap in iter_gaps(base_nodes, target_nodes, self.target_of.get):
            unmatched_bases = self.filter_unmatched_base(base_nodes[base_gap])
            bases = list(filter(has_distinctive_header, unmatched_bases))
            targets = self.filter_unmatched_target(target_nodes[target_gap])
            pairs = align_by_similarity(bases, targets, compute_similarity, min_similarity)
            self._match_pairs(pairs)

    def _match_clause_by_children(self, clause: StatementNode) -> None:
        """Match `clause` with the similar clause that holds most of its matched children."""
        config = MATCHER_CONFIG
        votes: Counter[StatementNode] = Counter()
        for child in clause.children:
            if (target := self.target_of.get(child)) and target.parent:
                votes[target.parent] += len(child.subtree_words)
        for candidate, _ in votes.most_common():
            if candidate.kind is not clause.kind or candidate in self.base_of:
                continue
            has_matched_parent = (
                clause.parent and self.target_of.get(clause.parent) is candidate.parent
            )
            header_similarity = dice_coefficient(clause.words, candidate.words)
            is_anchored = has_matched_parent or header_similarity >= config.loose_similarity
            min_similarity = (
                config.min_anchored_clause_similarity if is_anchored else config.close_similarity
            )
            if compute_similarity(clause, candidate) >= min_similarity:
                self.match_nodes(clause, candidate)
                return

    def _match_siblings(self, scope_pair: _ScopePair, min_similarity: float) -> None:
        """In each pair of matched blocks, match the children between matched children."""
        for base_block in (scope_pair.base_scope, *scope_pair.base_nodes):
            target_block = self.target_of.get(base_block)
            if target_block is None or not self.filter_unmatched_base(base_block.children):
                continue
            base_children, target_children = base_block.children, target_block.children
            gaps = list(iter_gaps(base_children, target_children, self.target_of.get))
            for base_gap, target_gap in gaps:
                bases = self.filter_unmatched_base(base_children[base_gap])
                targets = self.filter_unmatched_target(target_children[target_gap])
                if _have_same_tokens(bases, targets):
                    pairs = list(zip(bases, targets, strict=True))
                else:
                    pairs = align_by_similarity(bases, targets, compute_similarity, min_similarity)
                self._match_pairs(pairs)


def _have_same_tokens(bases: list[StatementNode], targets: list[StatementNode]) -> bool:
    return len(bases) == len(targets) and all(
        base.kind is target.kind and base.tokens == target.tokens
        for base, target in zip(bases, targets, strict=True)
    )


def _get_declaration_key(node: StatementNode) -> Hashable | None:
    """Identify a `from` import, a definition, or a variable or its docstring by its name."""
    parent_kind = node.parent.kind if node.parent else None
    if node.is_import:
        return (node.subject_name, parent_kind) if node.subject_name else None
    if node.documented_name:
        return node.kind, node.documented_name
    is_variable = node.kind is StatementKind.SIMPLE and parent_kind in NAMESPACE_KINDS
    if node.is_definition or (is_variable and node.subject_name.isidentifier()):
        return node.kind, node.subject_name
    return None


def _get_block_key(node: StatementNode) -> Hashable | None:
    """Identify a clause that is large enough by the tokens of its whole subtree."""
    if not node.children or node.is_definition:
        return None
    if len(node.subtree_words) < MATCHER_CONFIG.min_distinctive_block_word_count:
        return None
    return tuple(descendant.tokens for descendant in node.walk())


def _get_header_key(node: StatementNode) -> Hashable | None:
    """Identify a distinctive statement by its tokens."""
    return (node.kind, node.tokens) if has_distinctive_header(node) else None
