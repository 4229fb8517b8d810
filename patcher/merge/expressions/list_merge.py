"""Merge the items of a list: parameters, arguments, entries, names, operands or decorators."""

from itertools import chain
from typing import NamedTuple

from patcher.merge.expressions.errors import ExpressionConflictError
from patcher.merge.expressions.item_matching import ItemMatching, ListEdits
from patcher.merge.matching.sequences import (
    find_longest_increasing,
)
from patcher.merge.tree.expressions import (
    BOOLEAN_LIST_KINDS,
    AnyExpressionKind,
    ExpressionKind,
    ExpressionNode,
)
from patcher.syntax.layout import ArgumentRank

# A side has restyled a list if it changed more than this number, and this share, of its items.
RESTYLED_ITEM_COUNT = 2
RESTYLED_ITEM_RATIO = 0.7

_RANKED_KINDS = (ExpressionKind.ARGUMENTS, ExpressionKind.PARAMETERS, ExpressionKind.BASES)
# In these an unnamed item can occur twice, so an equal item alone is not a duplicate.
_SEQUENCE_KINDS = (
    ExpressionKind.ARGUMENTS,
    ExpressionKind.COLLECTION_ENTRIES,
    ExpressionKind.TUPLE_ELEMENTS,
)


class MergedItem(NamedTuple):
    """One item of the merged list, as each version has it. At least one side has it."""

    base: ExpressionNode | None
    ours: ExpressionNode | None
    theirs: ExpressionNode | None

    @property
    def node(self) -> ExpressionNode:
        """Our version of the item, or else theirs."""
        node = self.ours or self.theirs
        assert node
        return node


class Affixes(NamedTuple):
    """The text that a side put before and after an item, such as `list(` and `)`."""

    prefix: str
    suffix: str


def merge_items(edits: ListEdits) -> list[MergedItem]:
    """Return the items of the merged list in order. Their contents are not merged yet."""
    base, ours, theirs = edits.base, edits.ours.node, edits.theirs.node
    our_matching, their_matching = edits.ours.target_of, edits.theirs.target_of
    _check_deleted_items(base, our_matching, their_matching)
    is_tuple = base.kind is ExpressionKind.TUPLE_ELEMENTS
    if is_tuple and _has_starred_item(ours) != _has_starred_item(theirs) and ours.key != base.key:
        raise ExpressionConflictError  # a new `*rest` would take other values than intended

    # Start from our list, without the items that theirs deleted.
    merged_items = []
    for our_item in ours.items:
        base_item = edits.ours.base_of.get(our_item)
        if base_item is None:
            merged_items.append(MergedItem(None, our_item, None))
        elif base_item in their_matching:
            merged_items.append(MergedItem(base_item, our_item, their_matching[base_item]))
    if _is_reordered(base, theirs, their_matching):
        if _is_reordered(base, ours, our_matching) or any(not item.base for item in merged_items):
            raise ExpressionConflictError
        merged_items.sort(key=lambda item: item.theirs.span if item.theirs else ())
    elif edits.theirs.is_reordered and not edits.ours.is_reordered:
        _apply_their_order(merged_items)
    return _add_their_items(merged_items, edits)


def find_common_affixes(edits: ListEdits, merged_items: list[MergedItem]) -> Affixes | None:
    """Return the affixes that ours gave nearly every item, or None if it changed only a few.

    Raise `ExpressionConflictError` if it changed nearly every item in some other way, because an
    item that theirs adds would then be the only one in the old style.
    """
    modified_pairs = [
        (item.base, item.ours)
        for item in merged_items
        if item.base and item.ours and item.base.key != item.ours.key
    ]
    deleted_count = len(edits.ours.deleted_items)
    changed_count = len(modified_pairs) + deleted_count
    if changed_count <= max(RESTYLED_ITEM_COUNT, len(edits.base.items) * RESTYLED_ITEM_RATIO):
        return None
    affixes = set()
    for base_item, our_item in modified_pairs:
        prefix, base_text, suffix = our_item.text.partition(base_item.text)
        if not base_text:
            raise ExpressionConflictError
        affixes.add(Affixes(prefix, suffix))
    if deleted_count or len(affixes) != 1:
        raise ExpressionConflictError
    return affixes.pop()


def _check_deleted_items(
    base: ExpressionNode, our_matching: ItemMatching, their_matching: ItemMatching
) -> None:
    """Raise `ExpressionConflictError` if one side edits an item that the other deletes."""
    for base_item in base.items:
        match our_matching.get(base_item), their_matching.get(base_item):
            case (kept_item, None) | (None, kept_item) if kept_item:
                if kept_item.key != base_item.key and not _is_keyword_form(kept_item, base_item):
                    raise ExpressionConflictError


def _has_starred_item(node: ExpressionNode) -> bool:
    return any(item.text.startswith("*") for item in node.items)


def _is_keyword_form(item: ExpressionNode, positional_item: ExpressionNode) -> bool:
    """Return whether `item` is `positional_item` passed by keyword."""
    is_keyword = item.item_name.endswith("=")
    return is_keyword and item.slots["0"].slots["value"].key == positional_item.key


def _is_reordered(base: ExpressionNode, side: ExpressionNode, matching: ItemMatching) -> bool:
    """Return whether `side` reorders parameters, or items that have no name."""
    ordered_items = [
        item
        for item in base.items
        if item in matching and (not item.item_name or base.kind is ExpressionKind.PARAMETERS)
    ]
    positions = [(index, matching[item].span.start) for index, item in enumerate(ordered_items)]
    return side is not base and len(find_longest_increasing(positions)) < len(positions)


def _apply_their_order(items: list[MergedItem]) -> None:
    """Permute the named and `**` items that both sides retain into the order of theirs."""
    indexes = [
        index
        for index, (_, ours, theirs) in enumerate(items)
        if ours
        and theirs
        and all(node.item_name or node.text[:2] == "**" for node in (ours, theirs))
    ]
    named_items = (items[index] for index in indexes)
    sorted_items = sorted(named_items, key=lambda item: item.theirs.span if item.theirs else ())
    for index, item in zip(indexes, sorted_items, strict=True):
        items[index] = item


def _add_their_items(our_items: list[MergedItem], edits: ListEdits) -> list[MergedItem]:
    """Return `our_items` with each item that theirs adds."""
    theirs, matched_items, list_kind = edits.theirs.node, edits.theirs.base_of, edits.base.kind
    is_sequence = list_kind in _SEQUENCE_KINDS and not edits.base.is_unordered
    run_duplicates = edits.match_added_runs() if is_sequence else {}
    items = list(our_items)
    our_added_names = {item.node.item_name for item in items if not item.base}
    cursor = 0  # the index after the previous item of theirs
    for their_item in theirs.items:
        if their_item in matched_items:
            indexes = chain(range(cursor, len(items)), range(cursor))
            cursor = next((i + 1 for i in indexes if items[i].theirs is their_item), cursor)
            continue
        index = None
        if our_item := run_duplicates.get(their_item):
            index = next(i for i, item in enumerate(items) if item.ours is our_item)
        elif not their_item.item_name or their_item.item_name in our_added_names:
            index = _find_duplicate_index(their_item, items, is_sequence=is_sequence)
        if index is None:
            is_first = their_item is theirs.items[0]
            index = _skip_our_additions(their_item, items, cursor, list_kind, is_first=is_first)
            if list_kind in _RANKED_KINDS:
                index = _constrain_to_grammar(their_item, items, index, cursor, list_kind)
            items.insert(index, MergedItem(None, None, their_item))
        else:
            items[index] = items[index]._replace(theirs=their_item)
        cursor = index + 1
    return items


def _find_duplicate_index(
    their_item: ExpressionNode, items: list[MergedItem], *, is_sequence: bool
) -> int | None:
    """Return the index of an item that ours added and that is equivalent to `their_item`."""
    for index, (base, ours, theirs) in enumerate(items):
        if base or theirs or not ours:
            continue
        is_identified_by_value = bool(their_item.item_name) or not is_sequence
        if (is_identified_by_value and ours.key == their_item.key) or _is_keyword_form(
            ours, their_item
        ):
            return index
        if their_item.item_name and ours.item_name == their_item.item_name:
            # A parameter to which only ours gives a default also serves the callers of theirs.
            if "=" in ours.own_tokens and not their_item.own_tokens:
                return index
            raise ExpressionConflictError
    return None


def _skip_our_additions(
    their_item: ExpressionNode,
    items: list[MergedItem],
    index: int,
    list_kind: AnyExpressionKind,
    *,
    is_first: bool,
) -> int:
    """Return the index after the items that were added at `index`, so that ours come first."""
    if is_first and list_kind in BOOLEAN_LIST_KINDS:
        return index  # the first operand may guard all the others
    while index < len(items) and not items[index].base:
        is_sorted = list_kind is ExpressionKind.IMPORTED_NAMES
        if is_sorted and items[index].node.item_name.lower() > their_item.item_name.lower():
            break
        index += 1
    return index


def _constrain_to_grammar(
    their_item: ExpressionNode,
    items: list[MergedItem],
    index: int,
    cursor: int,
    list_kind: AnyExpressionKind,
) -> int:
    """Return the valid index for `their_item` that is nearest to `index`.

    `items[:cursor]` includes every item that precedes it in their list.
    """
    ranks = [get_rank(item.node, list_kind) for item in items]
    rank = get_rank(their_item, list_kind)
    is_parameter = list_kind is ExpressionKind.PARAMETERS
    is_keyword_only = is_parameter and any(
        item.theirs and get_rank(item.theirs, list_kind) is ArgumentRank.STAR_PARAMETER
        for item in items[:cursor]
    )
    if is_keyword_only:
        if ArgumentRank.DOUBLE_STAR in ranks:
            return min(index, ranks.index(ArgumentRank.DOUBLE_STAR))
        return index

    lower_limit = min(rank, ArgumentRank.STAR_PARAMETER)
    min_index = max((i + 1 for i, other in enumerate(ranks) if other < lower_limit), default=0)
    if ArgumentRank.STAR_PARAMETER in ranks:
        min_index = min(min_index, ranks.index(ArgumentRank.STAR_PARAMETER))
    max_index = next((i for i, other in enumerate(ranks) if other > rank), len(items))
    if list_kind is ExpressionKind.ARGUMENTS and max_index < cursor:
        # Ours passes by keyword an argument that this positional one has to follow.
        raise ExpressionConflictError
    return min(max(index, min_index), max_index)


def get_rank(item: ExpressionNode, list_kind: AnyExpressionKind) -> ArgumentRank:
    if item.text.startswith("**"):
        return ArgumentRank.DOUBLE_STAR
    if list_kind is ExpressionKind.PARAMETERS:
        if item.text.startswith("*"):
            return ArgumentRank.STAR_PARAMETER
        is_keyword = "=" in item.own_tokens
    else:
        is_keyword = item.item_name.endswith("=")
    return ArgumentRank.KEYWORD if is_keyword else ArgumentRank.POSITIONAL
