"""Find the position in our tree for the nodes that theirs adds."""

import ast
from enum import IntEnum
from itertools import takewhile
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import MergeConflictError, create_diagnostic
from patcher.merge.edit_script.clauses import adjust_index_for_clauses
from patcher.merge.edit_script.operations import ReplaceRange
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.effects import Effects, compute_effects, is_exit_statement
from patcher.merge.tree.ordering import find_order_dependent_node
from patcher.merge.tree.statements import StatementKind, StatementNode, filter_code

DEPENDENCY_WINDOW = 3
"""The number of statements on each side that are checked for a data dependency on new code."""
MIN_SHARED_WORD_LEAD = 2
"""How many more words new code must share with one neighbor than with the other to belong to it."""
# The weights of the evidence that new code belongs to one neighbor, on the scale of `_Affinity`.
DEPENDENCY_WEIGHT = 2
ADJACENCY_WEIGHT = 3


class _Affinity(IntEnum):
    """The neighbor to which the layout and the words of new code tie it."""

    FOLLOWING_BY_BLANK_LINE = -2
    FOLLOWING_BY_WORDS = -1
    NEITHER = 0
    PRECEDING_BY_WORDS = 1
    PRECEDING_BY_BLANK_LINE = 2


class BlockPosition(NamedTuple):
    """A position between the children of one of our blocks."""

    block: StatementNode
    child_index: int

    @classmethod
    def before(cls, node: StatementNode) -> BlockPosition:
        assert node.parent
        return cls(node.parent, node.sibling_index)

    @classmethod
    def after(cls, node: StatementNode) -> BlockPosition:
        assert node.parent
        return cls(node.parent, node.sibling_index + 1)


class InsertionGap(NamedTuple):
    """The positions in our `block` at which new nodes can go: `start` to `stop`, inclusive."""

    block: StatementNode
    start: int
    stop: int
    missing_preceding: tuple[StatementNode, ...] = ()
    """The base's statements directly above the edit that ours removed or rewrote, nearest first."""
    missing_following: tuple[StatementNode, ...] = ()
    review_reasons: tuple[Diagnostic, ...] = ()

    @property
    def nodes(self) -> list[StatementNode]:
        """Our nodes inside the gap."""
        return self.block.children[self.start : self.stop]


class InsertionPoint(NamedTuple):
    """The chosen position in the block of a gap, and why it may be the wrong one."""

    child_index: int
    review_reasons: list[Diagnostic]


class _Anchor(NamedTuple):
    """The nearest neighbor on one side of an edit that ours still has."""

    our_node: StatementNode | None
    missing_nodes: tuple[StatementNode, ...]
    """The base's statements between the edit and that neighbor."""


class InsertionLocator:
    """Maps positions in the base to positions in our trees. It changes no tree."""

    def __init__(self, our_matching: NodeMatching, editor: TreeEditor) -> None:
        self._our_matching, self._editor = our_matching, editor
        self.move_placeholders: dict[StatementNode, StatementNode] = {}
        """For each of our nodes that theirs moved, the placeholder at its original position."""

    def find_original_position(self, base_node: StatementNode) -> StatementNode | None:
        """Return our match of `base_node`, or its placeholder if the merge has moved it."""
        our_node = self._our_matching.target_of.get(base_node)
        return self.move_placeholders.get(our_node, our_node) if our_node else None

    def find_gap(self, edit: ReplaceRange) -> InsertionGap:
        """Return the gap between the nearest neighbors of `edit` that ours still has.

        Raise `MergeConflictError` if there is none, or if there is no single one.
        """
        block = self._our_matching.target_of.get(edit.base_block)
        above, missing_preceding = self._find_anchor(edit.preceding, is_preceding=True)
        below, missing_following = self._find_anchor(edit.following, is_preceding=False)
        if edit.added and edit.added[0].documented_name and not edit.removed:
            if missing_preceding:
                raise MergeConflictError(
                    codes.PRECEDING_STATEMENT_MISSING,
                    code=edit.added_display_name,
                    base_code=missing_preceding[0].display_name,
                )
            if (
                above
                and below
                and below.parent is above.parent
                and below.sibling_index < above.sibling_index
            ):
                below = above.next_sibling  # a field's docstring follows it to its new position
        start = end = None
        if block:
            start, end = BlockPosition(block, 0), BlockPosition(block, len(block.children))
            if not edit.is_in_function:
                # A declaration stays in its class or module even if a neighbor moved away.
                above, below = (
                    anchor if anchor and anchor.parent is block else None
                    for anchor in (above, below)
                )
                is_first_in_block = edit.following and not edit.preceding
                if not above and not below and not is_first_in_block:
                    return InsertionGap(block, end.child_index, end.child_index)
        start = BlockPosition.after(above) if above else start
        end = BlockPosition.before(below) if below else end

        if start and end and start.block is end.block and start.child_index <= end.child_index:
            gap = InsertionGap(start.block, start.child_index, end.child_index)
        elif start or end:
            gap = _choose_between_separated_anchors(
                edit,
                block,
                start,
                end,
                is_start_distant=bool(missing_preceding),
                is_end_distant=bool(missing_following),
            )
        else:
            raise MergeConflictError(
                codes.BLOCK_MISSING,
                block=edit.base_block.display_name,
                code=edit.added_display_name,
            )
        return gap._replace(
            missing_preceding=missing_preceding, missing_following=missing_following
        )

    def try_find_gap(self, edit: ReplaceRange) -> InsertionGap | None:
        """Return the result of `find_gap`, or None where that raises a conflict."""
        try:
            return self.find_gap(edit)
        except MergeConflictError:
            return None

    def choose_insertion_point(
        self, gap: InsertionGap, edit: ReplaceRange, added: list[StatementNode]
    ) -> InsertionPoint:
        """Return the best position in `gap` for `added`, which is all or part of `edit.added`."""
        gap = self._skip_earlier_insertions(gap, edit)
        _check_compound_statement_exists(added, gap)
        effects = compute_effects(added)
        our_nodes = [
            node for node in self._editor.filter_undeleted(gap.nodes) if not node.is_comment
        ]
        index = _choose_preferred_index(gap, edit, added, effects, our_nodes)
        index = _satisfy_dependencies(index, gap, effects, our_nodes)
        index = _keep_docstring_with_field(index, gap, added)
        index = adjust_index_for_clauses(
            index, range(gap.start, gap.stop), gap.block, added, self._editor
        )

        reasons = []
        if node := find_order_dependent_node(added, our_nodes, edit.base_block):
            reasons.append(create_diagnostic(codes.ORDER_UNCERTAIN, our_code=node.display_name))
        if node := _find_required_neighbor(gap, edit, effects):
            code = node.header_code
            reasons.append(create_diagnostic(codes.ADJACENT_STATEMENT_MISSING, base_code=code))
        if not gap.start <= index <= gap.stop:
            reasons.append(create_diagnostic(codes.CONTEXT_JOINED))
        our_clause = next(filter(self._editor.is_continuation, our_nodes), None)
        if our_clause and added[0].is_continuation:
            reasons.append(
                create_diagnostic(codes.BOTH_ADDED_CLAUSE, clause=our_clause.display_name)
            )
        return InsertionPoint(index, reasons)

    def find_nearest_position(self, edit: ReplaceRange) -> BlockPosition:
        """Return a position near `edit` in its innermost matched block, for a diagnostic."""
        # This ends at the latest at the module, which always has a match.
        while (block := self._our_matching.target_of.get(edit.base_block)) is None:
            edit = ReplaceRange.for_deletion(edit.base_block)
        for our_node in map(self.find_original_position, edit.preceding):
            if our_node and our_node.parent is block:
                return BlockPosition.after(our_node)
        return BlockPosition(block, 0)

    def _skip_earlier_insertions(self, gap: InsertionGap, edit: ReplaceRange) -> InsertionGap:
        """Return the part of `gap` after any nodes that the merge has already inserted into it.

        Two insertions share a gap if ours removed what was between them. They keep their order.
        """
        inserted_nodes = [
            node
            for node in gap.nodes
            if node in self._editor.origins and node not in self._our_matching.base_of
        ]
        if not inserted_nodes or not gap.missing_preceding:
            return gap
        gap = gap._replace(start=inserted_nodes[-1].sibling_index + 1)
        has_replacement = any(node.is_code for node in self._editor.filter_undeleted(gap.nodes))
        # The two insertions probably surround the removed call, as `begin()` and `end()` would.
        if (
            edit.is_in_function
            and not has_replacement
            and compute_effects(gap.missing_preceding).has_call
        ):
            raise MergeConflictError(
                codes.PRECEDING_STATEMENT_MISSING,
                code=edit.added_display_name,
                base_code=gap.missing_preceding[0].display_name,
            )
        return gap

    def _find_anchor(self, neighbors: list[StatementNode], *, is_preceding: bool) -> _Anchor:
        """Return the anchor among the base's `neighbors` of an edit, which are nearest first."""
        missing_nodes: list[StatementNode] = []
        for neighbor in neighbors:
            if our_node := self.find_original_position(neighbor):
                return _Anchor(our_node, tuple(missing_nodes))
            # Ours may have removed a clause's header and kept its body.
            body_nodes = [] if neighbor.is_definition else list(neighbor.iter_scope_nodes())
            for node in reversed(body_nodes) if is_preceding else body_nodes:
                if not node.is_comment and (our_node := self.find_original_position(node)):
                    return _Anchor(our_node, (*missing_nodes, neighbor))
            if neighbor.is_code:
                missing_nodes.append(neighbor)
        return _Anchor(None, tuple(missing_nodes))


def _check_compound_statement_exists(added: list[StatementNode], gap: InsertionGap) -> None:
    """Raise `MergeConflictError` if `added` has a clause of a statement that ours rewrote."""
    if added[0].is_continuation and any(not node.is_continuation for node in gap.missing_preceding):
        raise MergeConflictError(codes.COMPOUND_STATEMENT_REWRITTEN, code=added[0].display_name)
    if added[-1].has_continuation and gap.missing_following:
        raise MergeConflictError(codes.COMPOUND_STATEMENT_REWRITTEN, code=added[-1].display_name)


def _choose_preferred_index(
    gap: InsertionGap,
    edit: ReplaceRange,
    added: list[StatementNode],
    effects: Effects,
    our_nodes: list[StatementNode],
) -> int:
    """Return the index for `added` before dependencies on `our_nodes`, which are in `gap`."""
    is_field = gap.block.kind is StatementKind.CLASS and not added[-1].is_definition
    is_module_import = gap.block.kind is StatementKind.MODULE and added[-1].is_import
    if is_field or is_module_import:
        # These follow their own kind. Our fields come first, since our calls may be positional.
        peers = [node for node in our_nodes if node.kind is added[-1].kind or node.is_docstring]
        return peers[-1].sibling_index + 1 if peers else gap.start
    return gap.stop if _prefers_end_of_gap(gap, edit, effects, our_nodes) else gap.start


def _prefers_end_of_gap(
    gap: InsertionGap, edit: ReplaceRange, effects: Effects, our_nodes: list[StatementNode]
) -> bool:
    """Return whether the added nodes go after `our_nodes`, which is the default."""
    if bool(gap.missing_preceding) != bool(gap.missing_following):
        return bool(gap.missing_preceding)  # stay next to the neighbor that still exists
    if not our_nodes or _is_helper_of_previous_function(edit.added[0]):
        return False
    if not edit.following:
        return True
    if not any(node.is_code for node in edit.preceding):
        # The first statement of a block may be a guard for all the others.
        return effects.commutes_with(compute_effects(our_nodes))
    return _get_affinity(edit) is not _Affinity.PRECEDING_BY_BLANK_LINE


def _satisfy_dependencies(
    index: int, gap: InsertionGap, effects: Effects, our_nodes: list[StatementNode]
) -> int:
    """Return `index`, moved so that new code with `effects` is in a valid order with `our_nodes`.

    In increasing priority: before the readers of what it writes, after docstrings and the writers
    of what it reads, and before any exit statement.
    """
    reader_indexes, min_indexes, exit_indexes = [], [], []
    for node in our_nodes:
        node_index, node_effects = (
            gap.block.children.index(node, gap.start),
            compute_effects([node]),
        )
        if node_effects.reads & effects.writes:
            reader_indexes.append(node_index)
        if node.is_docstring or effects.reads & node_effects.writes:
            min_indexes.append(node_index + 1)
        if is_exit_statement(node):
            exit_indexes.append(node_index)
    index = min([index, *reader_indexes])
    index = max([index, *min_indexes])
    return min([index, *exit_indexes])


def _keep_docstring_with_field(index: int, gap: InsertionGap, added: list[StatementNode]) -> int:
    """Return `index`, moved so that each docstring of a field directly follows that field."""
    children = gap.block.children
    if name := added[0].documented_name:
        is_after_field = gap.start > 0 and children[gap.start - 1].subject_name == name
        if is_after_field:
            return gap.start
    return index + 1 if index < gap.stop and children[index].documented_name else index


def _find_required_neighbor(
    gap: InsertionGap, edit: ReplaceRange, effects: Effects
) -> StatementNode | None:
    """Return a neighbor that ours removed and without which the new code may be misplaced.

    If the other neighbor still determines the position, that takes a data dependency or an exit.
    """
    if not edit.is_in_function:
        return None
    for missing_nodes, opposite_nodes, opposite_missing_nodes in (
        (gap.missing_preceding, edit.following, gap.missing_following),
        (gap.missing_following, edit.preceding, gap.missing_preceding),
    ):
        if not missing_nodes:
            continue
        neighbor_effects = compute_effects(missing_nodes[:1])
        if filter_code(opposite_nodes) and not opposite_missing_nodes:
            named_effects = effects._replace(has_call=False, reads=effects.reads - {"self"})
            if missing_nodes is gap.missing_preceding:
                named_effects = named_effects._replace(has_exit=False)  # it had already run
            is_independent = named_effects.commutes_with(neighbor_effects._replace(has_call=False))
        else:
            is_independent = effects.commutes_with(neighbor_effects)
        if not is_independent:
            return missing_nodes[0]
    return None


def _choose_between_separated_anchors(
    edit: ReplaceRange,
    our_block: StatementNode | None,
    start: BlockPosition | None,
    end: BlockPosition | None,
    *,
    is_start_distant: bool,
    is_end_distant: bool,
) -> InsertionGap:
    """Return the gap for `edit` when its anchors are in different blocks or out of order.

    `our_block` is the match of the edit's block. `start` is the position after the preceding
    anchor, and `end` the one before the following anchor. An anchor is distant if ours removed
    statements between it and the edit.
    """
    effects = compute_effects(edit.added)
    depends_on_preceding = effects.depends_on(compute_effects(edit.preceding[:DEPENDENCY_WINDOW]))
    is_needed_by_following = compute_effects(edit.following[:DEPENDENCY_WINDOW]).depends_on(effects)
    reasons = (create_diagnostic(codes.CONTEXT_SEPARATED),)
    if start and end and (common_gap := _find_gap_in_common_block(start, end)):
        is_start_nested = start.block is not common_gap.block and not start.block.is_definition
        needs_only_preceding = depends_on_preceding and not is_needed_by_following
        is_adjacent = not (is_start_distant or is_end_distant)
        if (
            is_adjacent
            and common_gap.block is our_block
            and _is_unaffected(edit, start, end, common_gap.block)
        ):
            return common_gap
        if not (is_start_nested and needs_only_preceding and not is_start_distant):
            return common_gap._replace(review_reasons=reasons)
        end = None  # the new code follows its dependency into the clause

    if edit.is_in_function:  # here a distant anchor does not determine the position
        start = None if is_start_distant else start
        end = None if is_end_distant else end
    start_score = _score_anchor(
        has_dependency=depends_on_preceding,
        has_neighbor=bool(edit.preceding),
        is_distant=is_start_distant,
    )
    end_score = _score_anchor(
        has_dependency=is_needed_by_following,
        has_neighbor=bool(edit.following),
        is_distant=is_end_distant,
    )
    start_score += _get_affinity(edit)
    position = start if end is None or (start and start_score > end_score) else end
    is_tie = start and end and start_score == end_score
    if position is None or (is_tie and edit.is_in_function):
        raise MergeConflictError(codes.AMBIGUOUS_POSITION, code=edit.added_display_name)
    block, index = position
    return InsertionGap(block, index, index, review_reasons=reasons if edit.is_in_function else ())


def _is_unaffected(
    edit: ReplaceRange, start: BlockPosition, end: BlockPosition, our_block: StatementNode
) -> bool:
    """Return whether one anchor is in `our_block`, and the new code is unrelated to the other.

    The other is then under a new condition, which the new code need not share.
    """
    effects = compute_effects(edit.added)
    if end.block is our_block:
        nested_block, neighbors = start.block, filter_code(edit.preceding)[:1]
        has_dependency = effects.depends_on(compute_effects(neighbors))
    elif start.block is our_block:
        nested_block, neighbors = end.block, filter_code(edit.following)[:1]
        has_dependency = compute_effects(neighbors).depends_on(effects)
    else:
        return False
    # A call statement, such as `acquire()`, may be one half of a pair with the new code.
    is_assignment = any(isinstance(node.ast_node, ast.Assign | ast.AnnAssign) for node in neighbors)
    is_conditional = all(
        clause.kind in (StatementKind.IF, StatementKind.ELSE)
        for clause in takewhile(
            lambda node: node is not our_block, nested_block.iter_self_and_ancestors()
        )
    )
    return is_assignment and is_conditional and not has_dependency


def _score_anchor(*, has_dependency: bool, has_neighbor: bool, is_distant: bool) -> int:
    """Return the evidence that new code belongs next to the anchor on one side."""
    score = DEPENDENCY_WEIGHT if has_dependency else 0
    if has_neighbor:
        score += ADJACENCY_WEIGHT
    if is_distant:
        score -= ADJACENCY_WEIGHT
    return score


def _find_gap_in_common_block(start: BlockPosition, end: BlockPosition) -> InsertionGap | None:
    """Return the gap between the clauses around `start` and `end`, if they are ordered siblings."""
    start_indexes = dict([start, *map(BlockPosition.after, _list_enclosing_clauses(start.block))])
    for block, end_index in [end, *map(BlockPosition.before, _list_enclosing_clauses(end.block))]:
        if block in start_indexes:
            start_index = start_indexes[block]
            return InsertionGap(block, start_index, end_index) if start_index <= end_index else None
    return None


def _list_enclosing_clauses(block: StatementNode) -> list[StatementNode]:
    """Return `block` and its ancestors, up to but excluding the nearest scope."""
    clauses = []
    while block.parent and not block.is_definition:
        clauses.append(block)
        block = block.parent
    return clauses


def _is_helper_of_previous_function(their_node: StatementNode) -> bool:
    previous = their_node.previous_sibling
    return (
        their_node.is_definition
        and previous is not None
        and previous.is_function
        and their_node.subject_name in previous.subtree_words
    )


def _get_affinity(edit: ReplaceRange) -> _Affinity:
    """Return the neighbor in whose paragraph the new code is, or whose words it shares."""
    if not edit.added:
        return _Affinity.NEITHER
    next_node = edit.added[-1].next_sibling
    has_blank_line_above = edit.added[0].leading_trivia.text.startswith("\n")
    has_blank_line_below = next_node is None or next_node.leading_trivia.text.startswith("\n")
    if has_blank_line_below and not has_blank_line_above:
        return _Affinity.PRECEDING_BY_BLANK_LINE
    if has_blank_line_above and not has_blank_line_below:
        return _Affinity.FOLLOWING_BY_BLANK_LINE
    preceding_count, following_count = (
        len(edit.new_words & neighbors[0].words) if neighbors else 0
        for neighbors in (edit.preceding, edit.following)
    )
    if preceding_count - following_count >= MIN_SHARED_WORD_LEAD:
        return _Affinity.PRECEDING_BY_WORDS
    if following_count - preceding_count >= MIN_SHARED_WORD_LEAD:
        return _Affinity.FOLLOWING_BY_WORDS
    return _Affinity.NEITHER
