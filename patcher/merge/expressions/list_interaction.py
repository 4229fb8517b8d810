"""Decide whether the edits of the two sides to one list can affect each other."""

import ast
import re
from keyword import iskeyword

from patcher.merge.expressions.item_matching import ListEdit, ListEdits, match_runs
from patcher.merge.expressions.list_merge import get_rank
from patcher.merge.tree.expressions import BOOLEAN_LIST_KINDS, ExpressionKind, ExpressionNode
from patcher.syntax.layout import ArgumentRank
from patcher.syntax.tokens import get_dotted_prefixes

_DOTTED_NAME = re.compile(r"[^\W\d][\w.]*")


def may_edits_interact(edits: ListEdits) -> bool:
    """Return whether the merged list needs a review.

    Edits to the contents of items do not count here: distinct items are independent, and the merge
    of an item that both sides edit decides for itself.
    """
    base, ours, theirs = edits
    if base.key in (ours.node.key, theirs.node.key):
        return False
    if ours.is_reordered and theirs.is_reordered and not base.is_unordered:
        return list(ours.base_of.values()) != list(theirs.base_of.values())
    if base.is_unordered or base.kind in (ExpressionKind.IMPORTED_NAMES, ExpressionKind.UNION):
        return False
    match base.kind:
        case ExpressionKind.ARGUMENTS:
            return _do_both_shift_positions(edits)
        case ExpressionKind.PARAMETERS:
            return _do_both_shift_positions(edits) or _do_both_add_positional_parameters(edits)
        case ExpressionKind.COLLECTION_ENTRIES:
            return _may_entries_interact(edits)
        case ExpressionKind.TUPLE_ELEMENTS:
            return ours.is_restructured or theirs.is_restructured
        case kind if kind in BOOLEAN_LIST_KINDS:
            # An operand that one side removes may guard an operand of the other.
            return (
                any(side.deleted_items or side.is_reordered for side in (ours, theirs))
                or _is_guard_modified(ours, theirs)
                or _is_guard_modified(theirs, ours)
                or _has_insertions_at_one_position(edits)
                or _has_shared_insertion_elsewhere(edits)
            )
    return True


def _may_entries_interact(edits: ListEdits) -> bool:
    """Return whether the edits to a list or dict display interact."""
    _, ours, theirs = edits
    if not (ours.is_restructured and theirs.is_restructured):
        return False
    added_items = [*ours.added_items, *theirs.added_items]
    all_items = [*edits.base.items, *added_items]
    shifted_items = all_items if ours.is_reordered or theirs.is_reordered else added_items
    if any(item.text.startswith("**") for item in shifted_items):
        return True  # it may have any key
    if all(item.item_name or item.text.startswith("**") for item in all_items):
        return False
    # The length of a list of numbers, such as a shape, is part of its meaning.
    is_numeric = any(map(_is_number, added_items))
    return (
        (is_numeric and not _has_same_insertions(edits))
        or ours.is_reordered
        or theirs.is_reordered
        or _has_insertions_at_one_position(edits)
        or _has_shared_insertion_elsewhere(edits)
    )


def _is_guard_modified(side: ListEdit, other: ListEdit) -> bool:
    """Return whether `side` edits an operand on a value that a later edit of `other` uses."""
    tested_names: set[str] = set()
    for item in other.node.items:
        base_item = other.base_of.get(item)
        is_edited = base_item is None or base_item.key != item.key
        if is_edited and any(
            not tested_names.isdisjoint(get_dotted_prefixes(name)) for name in _find_names(item)
        ):
            return True
        if base_item and side.target_of.get(base_item, base_item).key != base_item.key:
            tested_names |= _find_names(base_item)
    return False


def _find_names(item: ExpressionNode) -> set[str]:
    return {name for name in _DOTTED_NAME.findall(item.text) if not iskeyword(name)}


def _do_both_shift_positions(edits: ListEdits) -> bool:
    """Return whether both sides add, remove or reorder positional items, and not in one way."""

    def list_positional_items(side: ListEdit) -> list[object]:
        return [
            side.base_of.get(item) or item.item_name or item.key
            for item in side.node.items
            if _is_positional(item, side.node)
        ]

    base_items = [item for item in edits.base.items if _is_positional(item, edits.base)]
    our_items, their_items = map(list_positional_items, (edits.ours, edits.theirs))
    if our_items != base_items and their_items != base_items:
        return our_items != their_items
    # A side that replaces the value of an item relies on the parameter that its index selects.
    return any(
        items[: len(base_items)] != base_items[: len(items)]
        and any(other.target_of.get(item, item).key != item.key for item in base_items)
        and edits.base.kind is ExpressionKind.ARGUMENTS
        for items, other in ((our_items, edits.theirs), (their_items, edits.ours))
    )


def _do_both_add_positional_parameters(edits: ListEdits) -> bool:
    """Return whether both add, at one position, optional parameters that can be positional."""

    def collect_names(side: ListEdit, run: list[ExpressionNode]) -> set[str]:
        items = side.node.items
        star_index = next((i for i, item in enumerate(items) if item.text[0] == "*"), len(items))
        return {
            item.item_name
            for item in run
            if side.node.item_indexes[item] < star_index and not _is_positional(item, side.node)
        }

    for our_run, their_run in edits.iter_run_pairs():
        our_names = collect_names(edits.ours, our_run)
        their_names = collect_names(edits.theirs, their_run)
        if our_names - their_names and their_names - our_names:
            return True
    return False


def _has_insertions_at_one_position(edits: ListEdits) -> bool:
    return any(
        our_run and their_run and not match_runs(our_run, their_run)
        for our_run, their_run in edits.iter_run_pairs()
    )


def _has_shared_insertion_elsewhere(edits: ListEdits) -> bool:
    """Return whether both sides insert an equal item, which the merged list then has twice."""
    duplicates = edits.match_added_runs()
    our_keys = {item.key for item in edits.ours.added_items}
    return any(item.key in our_keys for item in edits.theirs.added_items if item not in duplicates)


def _has_same_insertions(edits: ListEdits) -> bool:
    duplicate_count = len(edits.match_added_runs())
    return duplicate_count == len(edits.ours.added_items) == len(edits.theirs.added_items)


def _is_positional(item: ExpressionNode, list_node: ExpressionNode) -> bool:
    return get_rank(item, list_node.kind) is not ArgumentRank.KEYWORD


def _is_number(item: ExpressionNode) -> bool:
    return item.key.kind in (ast.Constant, ast.UnaryOp) and item.text.lstrip("-+.")[:1].isdigit()
