"""Format a merged list in the layout that it has in ours.

A gap is the text between two items, or between an item and an end of the list: the separator,
whitespace and comments.
"""

import re
from collections.abc import Sequence

from patcher.merge.expressions.list_merge import MergedItem
from patcher.merge.tree.expressions import OPERAND_LIST_KINDS, ExpressionKind, ExpressionNode
from patcher.syntax.layout import DEFAULT_LINE_LENGTH
from patcher.syntax.source import get_indent
from patcher.syntax.tokens import IndentedText, find_comments, reindent_continuation_lines


def format_list(
    ours: ExpressionNode,
    theirs: ExpressionNode,
    items: Sequence[MergedItem],
    item_texts: Sequence[IndentedText],
) -> str:
    """Return the text of the list, without its brackets.

    `item_texts` has the merged text of each of `items`, with the indentation of its first line.
    """
    return _ListFormatter(ours, theirs).format_items(items, item_texts) if items else ""


class _ListFormatter:
    """Keeps each gap of ours whose two items are still adjacent, and formats the others."""

    def __init__(self, ours: ExpressionNode, theirs: ExpressionNode) -> None:
        self._ours, self._theirs = ours, theirs
        self._template = ours if ours.items else theirs
        """The list whose layout new gaps imitate."""
        self._item_indent = _find_item_indent(self._template)
        """The indentation of an item that starts a line, or None if the list is on one line."""
        if self._item_indent is not None and self._template is theirs:
            relative_indent = self._item_indent.removeprefix(theirs.line_indent)
            self._item_indent = ours.line_indent + relative_indent

    def format_items(self, items: Sequence[MergedItem], item_texts: Sequence[IndentedText]) -> str:
        has_line_per_item = self._has_line_per_item()
        output, previous = "", None
        for item, (text, original_indent) in zip(items, item_texts, strict=True):
            gap = self._find_existing_gap(previous, item)
            if gap is None:
                is_line_full = has_line_per_item or self._exceeds_line_length(output, text)
                gap = self._format_new_gap(previous, item, is_line_full=is_line_full)
            output += gap
            _, newline, last_line = output.rpartition("\n")
            indent = get_indent(last_line) if newline else self._ours.line_indent
            output += reindent_continuation_lines(text, original_indent, indent)
            previous = item
        final_gap = self._find_existing_gap(items[-1], None)
        return output + (self._format_final_gap(items) if final_gap is None else final_gap)

    def _has_line_per_item(self) -> bool:
        if self._item_indent is None:
            return False
        template = self._template
        if len(template.items) == 1:
            return "," in _get_gap(template, 1)  # a trailing comma keeps a list expanded
        return all("\n" in _get_gap(template, index) for index in range(1, len(template.items)))

    def _exceeds_line_length(self, output: str, item_text: str) -> bool:
        if self._ours.kind is ExpressionKind.IMPORTED_NAMES:
            return False  # `replace_imported_names` wraps a long import as a whole
        _, newline, last_line = output.rpartition("\n")
        column = len(last_line) if newline else self._ours.column + len(last_line)
        return column + len(item_text.partition("\n")[0]) > DEFAULT_LINE_LENGTH

    def _find_existing_gap(self, left: MergedItem | None, right: MergedItem | None) -> str | None:
        """Return our gap between two items, if they are adjacent in ours. None is an end."""
        ours = self._ours
        if not ours.items or any(item and not item.ours for item in (left, right)):
            return None
        left_index = ours.item_indexes[left.node] if left else -1
        right_index = ours.item_indexes[right.node] if right else len(ours.items)
        return _get_gap(ours, right_index) if right_index == left_index + 1 else None

    def _format_new_gap(
        self, previous: MergedItem | None, item: MergedItem, *, is_line_full: bool
    ) -> str:
        """Return the gap before `item`, with the comments that it and `previous` have."""
        ours = self._ours
        if previous:
            trailing_comment = self._format_trailing_comment(previous)
        else:
            trailing_comment = _format_first_line_comment(_get_gap(ours, 0))
        comments_above = find_comments(self._get_gap_at(item, offset=0).partition("\n")[2])

        if ours.kind is ExpressionKind.DECORATORS:
            line_end = f"{trailing_comment}\n" if previous else trailing_comment
            return line_end + "".join(f"{comment}\n" for comment in comments_above)

        indent = " " * ours.column if self._item_indent is None else self._item_indent
        line_break = trailing_comment + "".join(
            f"\n{indent}{text}" for text in (*comments_above, "")
        )
        if ours.kind in OPERAND_LIST_KINDS:
            return self._format_operator_gap(line_break) if previous else ""
        has_comments = bool(trailing_comment or comments_above)
        if previous is None:
            return line_break if has_comments or "\n" in _get_gap(self._template, 0) else ""
        is_wrapped = has_comments or (is_line_full and self._can_wrap())
        return f",{line_break}" if is_wrapped else ", "

    def _format_operator_gap(self, line_break: str) -> str:
        operator = self._ours.separator
        if self._item_indent is None:
            return f" {operator} "
        is_at_line_end = re.match(rf"\s*?{re.escape(operator)} *(#.*)?\n", _get_gap(self._ours, 1))
        return f" {operator}{line_break}" if is_at_line_end else f"{line_break}{operator} "

    def _can_wrap(self) -> bool:
        """Return whether a line break between two items is valid syntax."""
        preceding_code = self._template.statement_code[: self._template.span.start]
        return preceding_code.endswith(("(", "[", "{")) or self._item_indent is not None

    def _format_final_gap(self, items: Sequence[MergedItem]) -> str:
        ours, template = self._ours, self._template
        trailing_comment = self._format_trailing_comment(items[-1])
        if ours.kind is ExpressionKind.DECORATORS:
            return trailing_comment + "\n"
        if ours.kind in OPERAND_LIST_KINDS:
            return ""
        template_gap = _get_gap(template, len(template.items))
        _, newline, following_lines = template_gap.partition("\n")
        # The comma of a one-element tuple on one line is syntax, not a style to imitate.
        has_trailing_comma = template_gap.lstrip().startswith(",") and (
            len(template.items) > 1 or bool(newline)
        )
        is_single_element_tuple = ours.kind is ExpressionKind.TUPLE_ELEMENTS and len(items) == 1
        gap = (
            f",{trailing_comment}"
            if has_trailing_comma or is_single_element_tuple
            else trailing_comment
        )
        if newline and template is ours:
            return f"{gap}\n{following_lines}"
        return f"{gap}\n{ours.line_indent}" if newline or trailing_comment else gap

    def _format_trailing_comment(self, item: MergedItem) -> str:
        return _format_first_line_comment(self._get_gap_at(item, offset=1))

    def _get_gap_at(self, item: MergedItem, *, offset: int) -> str:
        """Return the gap before (`offset` 0) or after (`offset` 1) `item` in its own list."""
        source_list = self._ours if item.ours else self._theirs
        return _get_gap(source_list, source_list.item_indexes[item.node] + offset)


def _get_gap(list_node: ExpressionNode, index: int) -> str:
    """Return the gap before item `index`, or after the last item if `index` is the item count."""
    items = list_node.items
    start = items[index - 1].span.end if index else list_node.span.start
    end = items[index].span.start if index < len(items) else list_node.span.end
    return list_node.statement_code[start:end]


def _format_first_line_comment(gap: str) -> str:
    """Return any comment on the first line of `gap`, preceded by two spaces."""
    return "".join(f"  {comment}" for comment in find_comments(gap.partition("\n")[0]))


def _find_item_indent(list_node: ExpressionNode) -> str | None:
    """Return the indentation of the first item that follows a line break, if any does."""
    for index, item in enumerate(list_node.items):
        if "\n" in _get_gap(list_node, index):
            return item.line_indent
    return None
