"""Find our version of the statements that theirs moves, or wraps in a new clause.

The merge moves our nodes and does not copy theirs, so our edits to them are kept.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import MergeConflictError, create_diagnostic
from patcher.merge.edit_script.deletion import check_same_class
from patcher.merge.edit_script.merge_context import MergeContext
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.tree.effects import compute_effects
from patcher.merge.tree.statements import StatementNode, filter_code, find_common_ancestor


class MovedRun(NamedTuple):
    """Consecutive siblings of the base that theirs moves together."""

    base_nodes: list[StatementNode]


def group_added_nodes(
    their_nodes: list[StatementNode], context: MergeContext
) -> list[StatementNode | MovedRun]:
    """Return the siblings `their_nodes`, with each run of moved nodes replaced by a `MovedRun`."""
    groups: list[StatementNode | MovedRun] = []
    for their_node in their_nodes:
        base_node = context.their_matching.base_of.get(their_node)
        previous = groups[-1] if groups else None
        if base_node is None or not context.is_moved_by_theirs(base_node):
            groups.append(their_node)
        elif isinstance(previous, MovedRun) and previous.base_nodes[-1].next_sibling is base_node:
            previous.base_nodes.append(base_node)
        else:
            groups.append(MovedRun([base_node]))
    return groups


def iter_moved_runs(their_nodes: list[StatementNode], context: MergeContext) -> Iterator[MovedRun]:
    """Yield the moved runs among `their_nodes` and inside those of them that are new."""
    for group in group_added_nodes(their_nodes, context):
        if isinstance(group, MovedRun):
            yield group
        else:
            yield from iter_moved_runs(group.children, context)


def has_moved_code(their_node: StatementNode, context: MergeContext) -> bool:
    """Return whether `their_node` is or contains a moved node."""
    return next(iter_moved_runs([their_node], context), None) is not None


def find_our_run(run: MovedRun, context: MergeContext) -> list[StatementNode]:
    """Return the consecutive siblings of ours that correspond to `run`.

    Raise `MergeConflictError` if ours has no such siblings.
    """
    first, matching = run.base_nodes[0], context.our_matching
    matches = [
        match for node in run.base_nodes for match in _find_outermost_matches(node, matching)
    ]
    if not matches:
        raise MergeConflictError(codes.MOVED_CODE_MISSING, code=first.display_name)
    for match in matches:
        check_same_class(matching.base_of[match], match, context)
    block = find_common_ancestor(matches)
    if block is None or len({match.enclosing_scope for match in matches}) > 1:
        raise MergeConflictError(codes.RANGE_SPLIT, code=first.display_name)
    indexes = [block.find_child_containing(match).sibling_index for match in matches]
    our_nodes = _extend_over_additions(run, block, min(indexes), max(indexes) + 1, context)

    if our_nodes[0].is_continuation and not first.is_continuation:
        raise MergeConflictError(codes.MOVED_CODE_CHAINED, code=first.display_name)
    for our_node in (inner for node in our_nodes for inner in (node, *node.iter_scope_nodes())):
        base_node = matching.base_of.get(our_node)
        is_base_sibling = (
            base_node and base_node.parent is first.parent and not base_node.is_comment
        )
        if is_base_sibling and base_node not in run.base_nodes:
            raise MergeConflictError(codes.RANGE_INTERLEAVED, our_code=our_node.display_name)
    return our_nodes


def check_moved_run(
    run: MovedRun, our_nodes: list[StatementNode], context: MergeContext
) -> list[Diagnostic]:
    """Return the review reasons for moving `our_nodes`: our edits in them or next to them."""
    base_nodes, first = run.base_nodes, run.base_nodes[0]
    if all(node.is_definition or not node.is_code for node in base_nodes):
        return []
    base_tokens, our_tokens = (
        [node.tokens for root in nodes for node in root.walk() if node.is_code]
        for nodes in (base_nodes, our_nodes)
    )
    if base_tokens != our_tokens:
        return [create_diagnostic(codes.MOVED_CODE_MODIFIED, code=first.display_name)]
    for neighbor in (our_nodes[0].previous_sibling, our_nodes[-1].next_sibling):
        if neighbor is None or neighbor not in context.our_additions:
            continue
        if not compute_effects([neighbor]).commutes_with(compute_effects(our_nodes)):
            return [
                create_diagnostic(codes.ADDED_NEXT_TO_MOVED_CODE, our_code=neighbor.display_name)
            ]
    if first not in context.our_matching.target_of:
        return []
    return context.scope_changes.check_edited_node(first, our_nodes[0])


def _extend_over_additions(
    run: MovedRun, our_block: StatementNode, start: int, stop: int, context: MergeContext
) -> list[StatementNode]:
    """Return `our_block.children[start:stop]`, and the adjacent additions that belong to `run`.

    They belong to it if the run is a whole block, or if they replace its first or last node. A
    clause that ours added to its last statement always does.
    """
    matching, children = context.our_matching, our_block.children
    first, last = run.base_nodes[0], run.base_nodes[-1]
    assert first.parent

    def is_added_statement(node: StatementNode) -> bool:
        return node in context.our_additions and not node.is_docstring

    has_all_statements = set(run.base_nodes).issuperset(filter_code(first.parent.children))
    is_whole_block = has_all_statements and our_block is matching.target_of.get(first.parent)
    if is_whole_block or not _find_outermost_matches(first, matching):
        start -= len(list(takewhile(is_added_statement, reversed(children[:start]))))
    if (
        stop < len(children)
        and children[stop].documented_name
        and children[stop] in context.our_additions
    ):
        stop += 1  # a field's docstring moves with it
    following = takewhile(is_added_statement, children[stop:])
    if not is_whole_block and _find_outermost_matches(last, matching):
        following = takewhile(context.editor.is_continuation, following)
    return [*children[start:stop], *following]


def _find_outermost_matches(
    base_node: StatementNode, matching: NodeMatching
) -> list[StatementNode]:
    """Return the match of `base_node`, or else the outermost matches of its descendants."""
    if our_node := matching.target_of.get(base_node):
        return [our_node]
    return [
        match for child in base_node.children for match in _find_outermost_matches(child, matching)
    ]
