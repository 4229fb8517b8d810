"""Merge the edits of both sides to one statement header, on its expression tree."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum, auto
from itertools import permutations
from typing import NamedTuple

from patcher._util.similarity import select_unambiguous_best
from patcher.merge.expressions.errors import ExpressionConflictError
from patcher.merge.expressions.item_matching import ListEdits, compute_expression_similarity
from patcher.merge.expressions.list_interaction import may_edits_interact
from patcher.merge.expressions.list_layout import format_list
from patcher.merge.expressions.list_merge import (
    MergedItem,
    find_common_affixes,
    merge_items,
)
from patcher.merge.expressions.text_merge import merge_string_literal
from patcher.merge.tree.expression_parser import parse_header
from patcher.merge.tree.expressions import (
    BOOLEAN_LIST_KINDS,
    OPERAND_LIST_KINDS,
    ExpressionKey,
    ExpressionKind,
    ExpressionNode,
)
from patcher.syntax.tokens import (
    IndentedText,
    normalize_tokens,
    reindent_continuation_lines,
    strip_comments,
)

WRAPPED_SIMILARITY_THRESHOLDS = (1.0, 0.6)
"""For the base expression inside a wrapper: first an equivalent one, then a similar one."""
MIN_WRAPPED_MARGIN = 0.05

_OPERATION_KINDS = frozenset(
    {*OPERAND_LIST_KINDS, ast.BinOp, ast.Compare, ast.IfExp, ast.Lambda, ast.UnaryOp, ast.NamedExpr}
)
# A child of these can be any operation without parentheses.
_LOWEST_PRECEDENCE_KINDS = frozenset(
    {ExpressionKind.STATEMENT, ast.keyword, ast.If, ast.While, ast.Assert}
)
# Edits to different slots of these, such as decorators and parameters, do not affect each other.
_INDEPENDENT_SLOT_KINDS = frozenset({ast.FunctionDef, ast.ClassDef, ast.ImportFrom})
_NON_EXPRESSION_KINDS = frozenset(
    {ExpressionKind.ITEM, ExpressionKind.STATEMENT, ExpressionKind.OPAQUE}
)


class HeaderMerge(NamedTuple):
    code: str
    needs_review: bool
    """Whether the edits of the two sides may affect each other."""


class _Parentheses(Enum):
    """Where an operation that replaces a child gets parentheses, in the order of attempts."""

    NOWHERE = auto()
    INSIDE_EXPRESSIONS = auto()
    EVERYWHERE = auto()


class _MergedExpression(NamedTuple):
    text: str
    key: ExpressionKey
    """The structure that `text` is meant to have."""
    indent: str
    """The indentation of the line on which `text` started."""

    @classmethod
    def from_node(cls, node: ExpressionNode) -> _MergedExpression:
        return cls(node.text, node.key, node.line_indent)

    @classmethod
    def from_text(cls, text: str, indent: str) -> _MergedExpression:
        statement = parse_header(f"({text})\n", False)
        if "value" not in statement.slots:
            raise ExpressionConflictError
        return cls(text, statement.slots["value"].key, indent)


def merge_header(base: str, ours: str, theirs: str, *, has_body: bool) -> HeaderMerge:
    """Merge three unindented versions of a header, or raise `ExpressionConflictError`.

    The merged text must parse back to the merged tree, which may take added parentheses.
    """
    trees = [parse_header(code, has_body) for code in (base, ours, theirs)]
    for parentheses in _Parentheses:
        merger = _ExpressionMerger(parentheses)
        merged = merger.merge_nodes(*trees)
        if parse_header(merged.text, has_body).key == merged.key:
            _check_added_tokens_are_kept(base, ours, theirs, merged.text)
            return HeaderMerge(merged.text, merger.needs_review)
    raise ExpressionConflictError


def _check_added_tokens_are_kept(base: str, ours: str, theirs: str, merged: str) -> None:
    """Raise `ExpressionConflictError` if `merged` lacks a token that either side added."""
    base_tokens, our_tokens, their_tokens, merged_tokens = (
        set(normalize_tokens(strip_comments(code))) for code in (base, ours, theirs, merged)
    )
    if (our_tokens | their_tokens) - base_tokens - merged_tokens:
        raise ExpressionConflictError


class _ExpressionMerger:
    """One attempt to merge a header."""

    def __init__(self, parentheses: _Parentheses) -> None:
        self._parentheses = parentheses
        self.needs_review = False

    def merge_nodes(
        self, base: ExpressionNode, ours: ExpressionNode, theirs: ExpressionNode
    ) -> _MergedExpression:
        """Merge three versions of one node, or raise `ExpressionConflictError`."""
        if base.text == ours.text:
            return _MergedExpression.from_node(theirs)
        if theirs.key in (base.key, ours.key):
            return self._merge_spelling(base, ours, theirs)

        # If ours only reformatted the node, the result is theirs, in our layout where possible.
        is_ours_reformatted = ours.key == base.key
        previous_needs_review = self.needs_review
        has_same_kind = base.kind is ours.kind is theirs.kind
        if has_same_kind:
            with suppress(ExpressionConflictError):
                merge_children = self._merge_list if base.is_list else self._merge_slots
                merged = merge_children(base, ours, theirs)
                if not is_ours_reformatted or merged.key == theirs.key:
                    return merged
        if is_ours_reformatted:
            self.needs_review = previous_needs_review
            return _MergedExpression.from_node(theirs)

        self.needs_review |= not _extends_own_operand(base, ours, theirs)
        if has_same_kind and base.kind is ast.Constant:
            text = merge_string_literal(base.text, ours.text, theirs.text)
            return _MergedExpression.from_text(text, ours.line_indent)
        return self._merge_wrapped(base, ours, theirs)

    def _merge_spelling(
        self, base: ExpressionNode, ours: ExpressionNode, theirs: ExpressionNode
    ) -> _MergedExpression:
        """Return the equivalent of `ours` that has any change of spelling that theirs makes."""
        if theirs.spelling in (base.spelling, ours.spelling):
            return _MergedExpression.from_node(ours)
        previous_needs_review = self.needs_review
        has_children = bool(base.slots or base.is_list)
        if has_children and base.kind is ours.kind is theirs.kind:
            with suppress(ExpressionConflictError):
                merge_children = self._merge_list if base.is_list else self._merge_slots
                merged = merge_children(base, ours, theirs)
                if merged.key == ours.key:
                    if ours.key == theirs.key:
                        self.needs_review = previous_needs_review
                    return merged
        self.needs_review = previous_needs_review
        if ours.spelling == base.spelling and ours.key == base.key:
            return _MergedExpression.from_node(theirs)
        if ours.key != theirs.key and _list_names(base) != _list_names(theirs):
            raise ExpressionConflictError  # theirs replaces an alias in code that ours rewrote
        # The quotes of a literal that ours replaced have nothing left to apply to.
        self.needs_review |= ours.key != theirs.key and base.kind is not ast.Constant
        return _MergedExpression.from_node(ours)

    def _merge_slots(
        self, base: ExpressionNode, ours: ExpressionNode, theirs: ExpressionNode
    ) -> _MergedExpression:
        """Merge two nodes slot by slot, in the shape of the side that changed the shape, if any."""
        is_our_shape_used = theirs.shape in (base.shape, ours.shape)
        if (
            base.is_parenthesized_tuple
            == ours.is_parenthesized_tuple
            != theirs.is_parenthesized_tuple
        ):
            # `except A, B:` needs Python 3.14. Line breaks need the parentheses that ours has.
            is_our_shape_used = ours.is_parenthesized_tuple and "\n" in ours.text
        template, other = (ours, theirs) if is_our_shape_used else (theirs, ours)
        if other.shape not in (base.shape, template.shape):
            raise ExpressionConflictError
        for name in other.slots.keys() - template.slots.keys():
            if other.slots[name].key != base.slots[name].key:
                raise ExpressionConflictError  # one side edits a slot that the other removes
        merged_slots = {}
        for name in template.slots.keys() & other.slots.keys():
            our_child, their_child = ours.slots[name], theirs.slots[name]
            if name in base.slots:
                merged_child = self.merge_nodes(base.slots[name], our_child, their_child)
                merged_slots[template.slots[name]] = merged_child
            elif our_child.key != their_child.key:
                raise ExpressionConflictError  # both sides add the slot
        if base.kind not in _INDEPENDENT_SLOT_KINDS and _has_edits_in_different_slots(
            base, ours, theirs
        ):
            self.needs_review = True
        return self._replace_children(template, merged_slots)

    def _merge_list(
        self, base: ExpressionNode, ours: ExpressionNode, theirs: ExpressionNode
    ) -> _MergedExpression:
        """Merge the order of the items, then the contents of each, and format the list."""
        edits = ListEdits.from_versions(base, ours, theirs)
        items = merge_items(edits)
        self.needs_review |= may_edits_interact(edits)
        merged_items = [self._merge_item(item) for item in items]

        their_positional_indexes = [
            index for index, item in enumerate(items) if not item.ours and not item.node.item_name
        ]
        if their_positional_indexes and (affixes := find_common_affixes(edits, items)):
            self.needs_review = True
            for index in their_positional_indexes:
                text, _, indent = merged_items[index]
                restyled_text = affixes.prefix + text + affixes.suffix
                merged_items[index] = _MergedExpression.from_text(restyled_text, indent)

        is_operand_list = base.kind in OPERAND_LIST_KINDS
        if not items and (is_operand_list or base.kind is ExpressionKind.IMPORTED_NAMES):
            raise ExpressionConflictError  # these lists cannot be empty
        if len(items) == 1 and is_operand_list:
            return merged_items[0]
        item_texts = [IndentedText(merged.text, merged.indent) for merged in merged_items]
        key = ours.build_key({}, [merged.key for merged in merged_items])
        return _MergedExpression(
            format_list(ours, theirs, items, item_texts), key, ours.line_indent
        )

    def _merge_item(self, item: MergedItem) -> _MergedExpression:
        if item.base and item.ours and item.theirs:
            return self.merge_nodes(item.base, item.ours, item.theirs)
        return _MergedExpression.from_node(item.node)

    def _merge_wrapped(
        self, base: ExpressionNode, ours: ExpressionNode, theirs: ExpressionNode
    ) -> _MergedExpression:
        """Merge where one side wraps the base expression `x`, as in `x and ready` or `f(x)`."""
        is_item_list = base.is_list and base.kind not in OPERAND_LIST_KINDS
        if is_item_list or base.kind in _NON_EXPRESSION_KINDS:
            raise ExpressionConflictError
        occurrences = [
            node
            for node in theirs.walk()
            if node.key == base.key and node.kind is not ExpressionKind.ITEM
        ]
        if len(occurrences) > 1:
            replacements = dict.fromkeys(occurrences, _MergedExpression.from_node(ours))
            return self._replace_descendants(theirs, replacements)
        for min_similarity in WRAPPED_SIMILARITY_THRESHOLDS:
            for wrapper in (theirs, ours):
                inner = _find_wrapped_node(base, wrapper, min_similarity)
                if inner is None or inner is wrapper:
                    continue
                sides = (ours, inner) if wrapper is theirs else (inner, theirs)
                with suppress(ExpressionConflictError):
                    merged_inner = self.merge_nodes(base, *sides)
                    return self._replace_descendants(wrapper, {inner: merged_inner})
        return self._merge_single_operand(base, ours, theirs)

    def _merge_single_operand(
        self, base: ExpressionNode, ours: ExpressionNode, theirs: ExpressionNode
    ) -> _MergedExpression:
        """Merge `and` or `or` lists of which one side kept only one operand."""
        if base.kind in BOOLEAN_LIST_KINDS:
            if theirs.kind is base.kind and _is_operand_of(ours, base):
                return self._merge_list(base, _wrap_in_list(ours, base), theirs)
            if ours.kind is base.kind and _is_operand_of(theirs, base):
                return self._merge_list(base, ours, _wrap_in_list(theirs, base))
        raise ExpressionConflictError

    def _replace_descendants(
        self, node: ExpressionNode, replacements: Mapping[ExpressionNode, _MergedExpression]
    ) -> _MergedExpression:
        if node in replacements:
            return replacements[node]
        child_replacements = {
            child: self._replace_descendants(child, replacements)
            for child in (*node.slots.values(), *node.items)
            if not replacements.keys().isdisjoint(child.walk())
        }
        return self._replace_children(node, child_replacements)

    def _replace_children(
        self, node: ExpressionNode, replacements: Mapping[ExpressionNode, _MergedExpression]
    ) -> _MergedExpression:
        """Return `node` with each child in `replacements` replaced by its merged text."""
        text = node.text
        for child in sorted(replacements, key=lambda child: child.span, reverse=True):
            new = replacements[child]
            new_text = reindent_continuation_lines(new.text, new.indent, child.line_indent)
            is_operation = (
                new.key.kind in _OPERATION_KINDS and child.kind is not ExpressionKind.ITEM
            )
            if is_operation and new_text != child.text and self._adds_parentheses_in(node):
                new_text = f"({new_text})"
            start, end = (offset - node.span.start for offset in child.span)
            text = text[:start] + new_text + text[end:]
        slot_keys = {name: replacements.get(child, child).key for name, child in node.slots.items()}
        item_keys = [replacements.get(item, item).key for item in node.items]
        return _MergedExpression(text, node.build_key(slot_keys, item_keys), node.line_indent)

    def _adds_parentheses_in(self, parent: ExpressionNode) -> bool:
        if self._parentheses is _Parentheses.INSIDE_EXPRESSIONS:
            return parent.kind not in _LOWEST_PRECEDENCE_KINDS
        return self._parentheses is _Parentheses.EVERYWHERE


def _has_edits_in_different_slots(
    base: ExpressionNode, ours: ExpressionNode, theirs: ExpressionNode
) -> bool:
    """Return whether both sides edit the node, and not only in one and the same slot."""
    our_slots, their_slots = _find_edited_slots(base, ours), _find_edited_slots(base, theirs)
    return bool(our_slots and their_slots) and len(our_slots | their_slots) > 1


def _find_edited_slots(base: ExpressionNode, side: ExpressionNode) -> set[str | None]:
    """Return the names of the slots that `side` edits, and None if it changes the node's shape."""
    edited_slots: set[str | None] = {
        name
        for name, child in base.slots.items()
        if name in side.slots and side.slots[name].key != child.key
    }
    if side.shape != base.shape:
        edited_slots.add(None)
    return edited_slots


def _list_names(node: ExpressionNode) -> list[str]:
    return [name.text for name in node.walk() if name.kind is ast.Name]


def _extends_own_operand(base: ExpressionNode, *sides: ExpressionNode) -> bool:
    """Return whether one side makes `base` an operand of `and` or `or`, and one extends its set.

    An example is `kind in ("a",) or is_forced` with `kind in ("a", "b")`.
    """
    for wrapper, other in permutations(sides):
        if wrapper.kind in BOOLEAN_LIST_KINDS and _is_operand_of(base, wrapper):
            return _strip_unordered_items(other) == _strip_unordered_items(base)
    return False


def _strip_unordered_items(node: ExpressionNode) -> ExpressionKey:
    """Return the key of `node` without the items of its unordered lists."""
    slot_keys = {name: _strip_unordered_items(child) for name, child in node.slots.items()}
    item_keys = tuple(map(_strip_unordered_items, [] if node.is_unordered else node.items))
    return ExpressionKey(node.kind, node.own_tokens, tuple(slot_keys.items()), item_keys)


def _find_wrapped_node(
    base: ExpressionNode, wrapper: ExpressionNode, min_similarity: float
) -> ExpressionNode | None:
    """Return the node in `wrapper` that is clearly the most similar to `base`, if any."""
    candidates = (node for node in wrapper.walk() if node.kind is base.kind)
    return select_unambiguous_best(
        ((compute_expression_similarity(base, node), node) for node in candidates),
        min_score=min_similarity,
        min_margin=MIN_WRAPPED_MARGIN,
    )


def _is_operand_of(node: ExpressionNode, operand_list: ExpressionNode) -> bool:
    return node.kind is not operand_list.kind and any(
        item.key == node.key for item in operand_list.items
    )


def _wrap_in_list(operand: ExpressionNode, template: ExpressionNode) -> ExpressionNode:
    """Return a list of the same kind as `template`, whose only item is `operand`."""
    code, span = operand.statement_code, operand.span
    item = ExpressionNode(ExpressionKind.ITEM, code, span, slots={"0": operand})
    return ExpressionNode(template.kind, code, span, items=[item], separator=template.separator)
