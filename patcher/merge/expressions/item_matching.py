"""Match the items of a list in the base with those of each side."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from patcher._util.similarity import dice_coefficient
from patcher.merge.matching.sequences import align_by_similarity, iter_gaps, match_by_unique_key
from patcher.merge.tree.expressions import ExpressionNode

INEXACT_SIMILARITY_FACTOR = 0.95
"""Keeps an expression with the same words below an equivalent one."""
MIN_ITEM_SIMILARITY = 0.5

type ItemMatching = dict[ExpressionNode, ExpressionNode]
type _Run = list[ExpressionNode]
"""The items that one side inserts between two items that both sides retain."""


class ListEdit:
    """The difference between the list `base` and one side's version of it, `node`."""

    def __init__(self, base: ExpressionNode, node: ExpressionNode) -> None:
        self.node = node
        self.target_of = _match_items(base, node)
        base_of = {item: base_item for base_item, item in self.target_of.items()}
        self.base_of = {item: base_of[item] for item in node.items if item in base_of}
        """In the order of the side."""
        self.added_items = [item for item in node.items if item not in base_of]
        self.deleted_items = [item for item in base.items if item not in self.target_of]
        retained_items = [item for item in base.items if item in self.target_of]
        self.is_reordered = retained_items != list(self.base_of.values())

    @property
    def is_restructured(self) -> bool:
        """Whether the side does more than edit the contents of items."""
        return bool(self.added_items or self.deleted_items or self.is_reordered)


class ListEdits(NamedTuple):
    base: ExpressionNode
    ours: ListEdit
    theirs: ListEdit

    @classmethod
    def from_versions(
        cls, base: ExpressionNode, ours: ExpressionNode, theirs: ExpressionNode
    ) -> ListEdits:
        return cls(base, ListEdit(base, ours), ListEdit(base, theirs))

    def iter_run_pairs(self) -> Iterator[tuple[_Run, _Run]]:
        """Yield our run, which may be empty, and theirs, for each position where theirs inserts."""
        our_runs = _group_added_items(self.ours, self.theirs)
        for anchor, their_run in _group_added_items(self.theirs, self.ours).items():
            yield our_runs.get(anchor, []), their_run

    def match_added_runs(self) -> ItemMatching:
        """Return our item for each item of theirs that is part of an insertion of both sides."""
        return {
            their_item: our_item
            for runs in self.iter_run_pairs()
            for our_item, their_item in match_runs(*runs)
        }


def match_runs(our_run: _Run, their_run: _Run) -> list[tuple[ExpressionNode, ExpressionNode]]:
    """Return the pairs of equivalent items if one run contains the whole other, without a gap.

    Runs that only share some items, as `"-e", "A"` and `"-e", "B"` do, are different insertions.
    """
    our_keys, their_keys = ([item.key for item in run] for run in (our_run, their_run))
    length = min(len(our_run), len(their_run))
    for our_start in range(len(our_run) - length + 1):
        for their_start in range(len(their_run) - length + 1):
            our_slice = slice(our_start, our_start + length)
            their_slice = slice(their_start, their_start + length)
            if our_keys[our_slice] == their_keys[their_slice]:
                return list(zip(our_run[our_slice], their_run[their_slice], strict=True))
    return []


def _group_added_items(side: ListEdit, other: ListEdit) -> dict[ExpressionNode | None, _Run]:
    """Return the runs of `side`, by the nearest preceding base item that `other` retains too."""
    runs: dict[ExpressionNode | None, _Run] = defaultdict(list)
    anchor = None
    for item in side.node.items:
        if item not in side.base_of:
            runs[anchor].append(item)
        elif side.base_of[item] in other.target_of:
            anchor = side.base_of[item]
    return runs


def compute_expression_similarity(left: ExpressionNode, right: ExpressionNode) -> float:
    """Return 1 for equivalent expressions, and otherwise a lower value from their shared words."""
    if left.key == right.key:
        return 1.0
    left_words, right_words = (
        set(re.findall(r"\w+", node.text)) - {"self"} for node in (left, right)
    )
    return INEXACT_SIMILARITY_FACTOR * dice_coefficient(left_words, right_words)


def _match_items(base: ExpressionNode, side: ExpressionNode) -> ItemMatching:
    """Match items by name or key, and the rest by position or similarity."""
    matching = dict(
        match_by_unique_key(base.items, side.items, lambda item: item.item_name or item.key)
    )
    matched_side_items = set(matching.values())
    for base_gap, side_gap in list(iter_gaps(base.items, side.items, matching.get)):
        base_items = [item for item in base.items[base_gap] if item not in matching]
        side_items = [item for item in side.items[side_gap] if item not in matched_side_items]
        is_positional = not any(item.item_name for item in (*base_items, *side_items))
        if is_positional and len(base_items) == len(side_items):
            matching.update(zip(base_items, side_items, strict=True))
        else:
            matching.update(
                align_by_similarity(
                    base_items, side_items, _compute_item_similarity, MIN_ITEM_SIMILARITY
                )
            )
    return matching


def _compute_item_similarity(left: ExpressionNode, right: ExpressionNode) -> float:
    # `f(x)` may become `f(x=x)`, but one name never matches another.
    return 0.0 if left.item_name and right.item_name else compute_expression_similarity(left, right)
