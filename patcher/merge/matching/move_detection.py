"""Match code that was renamed, moved to another scope or file, or extracted into a helper."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from patcher._util.similarity import dice_coefficient, select_unambiguous_best
from patcher.merge.matching.config import MATCHER_CONFIG
from patcher.merge.matching.move_constraints import (
    is_preexisting_in_file,
    is_reachable_from,
    is_referenced_by,
    is_replacement_for,
)
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.matching.node_similarity import (
    compute_definition_similarity,
    compute_similarity,
    has_distinctive_header,
)
from patcher.merge.matching.word_index import WordIndex
from patcher.merge.tree.statements import StatementKind, StatementNode, Tokens

type ModuleSearch = Callable[[list[StatementNode]], list[StatementNode]]
"""Returns the other modules of the target that may contain the given nodes of the base."""


class _Destination(NamedTuple):
    """A scope of the target to which statements may have moved."""

    scope: StatementNode
    unmatched_nodes: list[StatementNode]


def detect_moves(
    base_nodes: Iterable[StatementNode],
    matching: NodeMatching,
    target_module: StatementNode,
    search_modules: ModuleSearch | None = None,
) -> None:
    """Add to `matching` the unmatched `base_nodes` that moved, and their enclosing definitions.

    Each is looked for in `target_module` first, and then in the results of `search_modules`.
    """
    detector = _MoveDetector(matching, target_module, search_modules or (lambda _: []))
    for node in base_nodes:
        detector.match_node(node)


def find_moved_module(
    base_module: StatementNode, candidates: list[StatementNode], matching: NodeMatching
) -> StatementNode | None:
    """Return the new module among `candidates` that has most of the code of `base_module`."""
    base_statements = _get_distinctive_statements(base_module)
    return select_unambiguous_best(
        (
            (dice_coefficient(base_statements, _get_distinctive_statements(module)), module)
            for module in matching.filter_unmatched_target(candidates)
        ),
        min_score=MATCHER_CONFIG.min_module_similarity,
        min_margin=MATCHER_CONFIG.min_module_margin,
    )


def _get_distinctive_statements(module: StatementNode) -> set[Tokens]:
    return {
        node.tokens
        for node in module.walk()
        if not node.is_import and not node.is_comment and has_distinctive_header(node)
    }


class _MoveDetector:
    """One run of `detect_moves`, which searches for each node at most once."""

    def __init__(
        self, matching: NodeMatching, target_module: StatementNode, search_modules: ModuleSearch
    ) -> None:
        self._matching = matching
        self._target_module, self._search_modules = target_module, search_modules
        self._visited_nodes: set[StatementNode] = set()
        self._definition_indexes: dict[StatementNode, WordIndex] = {}

    def match_node(self, node: StatementNode) -> None:
        """Match the definitions around `node`, outermost first, and then `node` itself."""
        own_module = [self._target_module]
        for scope in reversed(list(node.iter_self_and_ancestors())):
            if scope.is_definition and self._is_pending(scope):
                self._visited_nodes.add(scope)
                if not self._match_definition(scope, own_module):
                    other_modules = self._search_modules(list(scope.walk()))
                    self._match_definition(scope, own_module + other_modules)

        is_statement = node.parent and node.is_non_import_code and not node.is_definition
        if is_statement and self._is_pending(node):
            self._visited_nodes.add(node)
            unmatched_run = self._find_unmatched_run(node)
            if not any(map(has_distinctive_header, unmatched_run)):
                self._visited_nodes.update(unmatched_run)
            elif not self._match_statements(node, unmatched_run, own_module):
                self._match_statements(node, unmatched_run, self._search_modules(unmatched_run))

    def _is_pending(self, node: StatementNode) -> bool:
        return node not in self._matching.target_of and node not in self._visited_nodes

    def _match_definition(self, base: StatementNode, modules: list[StatementNode]) -> bool:
        """Match the definition `base` with one in `modules`. Return whether one was found."""
        candidates = self._matching.filter_unmatched_target(
            candidate
            for module in dict.fromkeys(modules)
            for candidate in self._find_similar_definitions(base, module)
        )
        target = select_unambiguous_best(
            ((self._score_definition(base, candidate), candidate) for candidate in candidates),
            min_score=MATCHER_CONFIG.min_definition_score,
            min_margin=MATCHER_CONFIG.min_definition_margin,
        )
        if target is None:
            return False
        if (
            target.subject_name != base.subject_name
            and self._find_best_base(target, base.root) is not base
        ):
            return False  # `target` may equally be another definition under a new name
        self._matching.match_nodes(base, target)
        return True

    def _find_best_base(
        self, target: StatementNode, base_module: StatementNode
    ) -> StatementNode | None:
        """Return the unmatched definition of `base_module` that clearly fits `target` best."""
        similar_definitions = self._find_similar_definitions(target, base_module)
        return select_unambiguous_best(
            (
                (self._score_definition(base, target), base)
                for base in self._matching.filter_unmatched_base(similar_definitions)
            ),
            min_margin=MATCHER_CONFIG.min_reverse_definition_margin,
        )

    def _find_similar_definitions(
        self, definition: StatementNode, module: StatementNode
    ) -> list[StatementNode]:
        if module not in self._definition_indexes:
            definitions = (node for node in module.walk() if node.is_definition)
            index = WordIndex(definitions, lambda node: node.subtree_words)
            self._definition_indexes[module] = index
        return self._definition_indexes[module].find_candidates(definition)

    def _score_definition(self, base: StatementNode, target: StatementNode) -> float:
        """Return the evidence that `target` is `base` after a move or a rename."""
        config = MATCHER_CONFIG
        score = compute_definition_similarity(base, target)
        is_small = len(base.subtree_words) < config.min_large_definition_word_count
        has_same_parent = (
            base.parent is not None and self._matching.target_of.get(base.parent) is target.parent
        )
        base_scope = base.enclosing_scope
        has_same_scope_name = base_scope.subject_name == target.enclosing_scope.subject_name
        if not has_same_parent:
            is_same_class = base_scope.kind is StatementKind.CLASS and has_same_scope_name
            if base.subject_name.startswith("__") and not is_same_class:
                return 0  # every class has these methods
            is_weak = is_small or score < config.min_unreferenced_definition_similarity
            if is_weak and not is_reachable_from(target, base, self._matching):
                return 0

        base_name, target_name = base.subject_name.strip("_"), target.subject_name.strip("_")
        if base_name == target_name:
            score += config.same_name_bonus
            return score + config.same_class_name_bonus if has_same_scope_name else score
        name_similarity = dice_coefficient(
            set(base_name.lower().split("_")), set(target_name.lower().split("_"))
        )
        score += config.name_similarity_weight * name_similarity
        if has_same_parent:
            score += config.same_parent_bonus
        return score - (
            config.small_definition_rename_penalty if is_small else config.rename_penalty
        )

    def _find_unmatched_run(self, node: StatementNode) -> list[StatementNode]:
        """Return the unmatched nodes around `node`, up to the nearest distinctive matched ones."""

        def is_anchor(other: StatementNode) -> bool:
            return other in self._matching.target_of and has_distinctive_header(other)

        nodes = [other for other in node.enclosing_scope.iter_scope_nodes() if not other.is_comment]
        runs = (list(group) for _, group in groupby(nodes, is_anchor))
        return self._matching.filter_unmatched_base(next(run for run in runs if node in run))

    def _match_statements(
        self, node: StatementNode, unmatched_run: list[StatementNode], modules: list[StatementNode]
    ) -> bool:
        """Match `unmatched_run` in the best scope of `modules`. Return whether `node` matched."""
        config = MATCHER_CONFIG
        index, radius = unmatched_run.index(node), config.moved_context_radius
        window = unmatched_run[max(index - radius, 0) : index + radius + 1]
        context = list(filter(has_distinctive_header, window))
        scored_destinations = [
            (score, destination)
            for destination in self._iter_destinations(node.enclosing_scope, modules)
            if (score := self._score_destination(node, context, destination)) is not None
        ]
        best_score = max((score for score, _ in scored_destinations), default=0)
        if best := select_unambiguous_best(
            scored_destinations,
            min_score=config.min_moved_statements_score,
            min_margin=best_score * config.min_moved_statements_margin_ratio,
        ):
            base_nodes = self._matching.filter_unmatched_base(unmatched_run)
            self._matching.match_scope_nodes(node.enclosing_scope, base_nodes, best.unmatched_nodes)
        return node in self._matching.target_of

    def _iter_destinations(
        self, base_scope: StatementNode, modules: list[StatementNode]
    ) -> Iterator[_Destination]:
        """Yield the scopes of `modules` to which statements of `base_scope` can have moved."""
        matching = self._matching
        for module in dict.fromkeys(modules):
            for scope in module.walk():
                is_scope = scope.is_definition or scope is module
                if not is_scope or scope is matching.target_of.get(base_scope):
                    continue
                if scope.is_function != base_scope.is_function:
                    continue
                nodes = matching.filter_unmatched_target(scope.iter_scope_nodes())
                if not nodes or not is_reachable_from(scope, base_scope, matching):
                    continue
                if module is not matching.target_of[base_scope.root]:
                    nodes = [node for node in nodes if not is_preexisting_in_file(node, matching)]
                yield _Destination(scope, nodes)

    def _score_destination(
        self, node: StatementNode, context: list[StatementNode], destination: _Destination
    ) -> float | None:
        """Return the evidence that `node` and its `context` moved to `destination`.

        Return None if the destination is ruled out.
        """
        config, matching = MATCHER_CONFIG, self._matching
        scope, base_scope, close = destination.scope, node.enclosing_scope, config.close_similarity
        # Comparing words first rules out most statements cheaply.
        scope_words = scope.subtree_words
        candidates = [
            statement
            for statement in context
            if len(statement.words & scope_words) >= close * len(statement.words)
        ]
        similarities = {
            base: max(
                (compute_similarity(base, target) for target in destination.unmatched_nodes),
                default=0,
            )
            for base in {node, *candidates}
        }
        is_node_found = similarities[node] >= config.min_moved_statement_similarity or any(
            similarities.get(descendant, 0) >= close for descendant in node.walk()
        )
        if not is_node_found:
            return None

        found_nodes = [base for base in candidates if similarities[base] >= close]
        matched_scope = matching.target_of.get(base_scope)
        is_sibling = matched_scope is not None and scope.parent is matched_scope.parent
        is_called = is_referenced_by(scope, base_scope, matching)
        score = sum(len(base.words) * similarities[base] ** 2 for base in found_nodes)
        if is_called or is_replacement_for(scope, base_scope, matching):
            score *= config.related_scope_factor
            return score * config.called_sibling_factor if is_called and is_sibling else score
        required_count = config.min_unrelated_scope_match_count
        if is_sibling:
            required_count = min(required_count, len(context))
        return score if len(found_nodes) >= required_count else None
