"""Edit a list of arguments, parameters or imported names, preserving its layout and comments."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import libcst as cst

from patcher.rules.file_editor import FileEditor
from patcher.syntax.source import Span

_TRAILING_WHITESPACE_FIELDS = ("whitespace_after_arg", "whitespace_after_param", "whitespace_after")


@dataclass
class CommaListItem:
    leading_trivia: str
    """The comment lines above the item and its indentation, if it starts a line."""
    code: str
    trailing_trivia: str
    """The whitespace and comment after the item's comma, through the end of its line."""

    @property
    def ends_line(self) -> bool:
        return self.trailing_trivia.endswith("\n")


@dataclass
class CommaList:
    """The text of a call, a signature or an import, split around its comma-separated items."""

    prefix: str
    """The text through the opening bracket, and the rest of that line if no item is on it."""
    items: list[CommaListItem]
    suffix: str
    has_trailing_comma: bool

    @classmethod
    def from_nodes(
        cls,
        module: cst.Module,
        text: str,
        nodes: Sequence[Any],
        opening_whitespace: str,
        closing_whitespace: str = "",
    ) -> CommaList:
        """Split `text` around the libcst `nodes`, which the two whitespace strings enclose."""
        inner_text = "".join(
            [opening_whitespace, *map(module.code_for_node, nodes), closing_whitespace]
        )
        parenthesized_text = f"({inner_text})"
        if text.endswith(parenthesized_text):
            prefix, suffix = text[: -len(inner_text) - 1], ")"
        elif parenthesized_text in text:  # a signature continues after its parameter list
            before, _, after = text.partition(parenthesized_text)
            prefix, suffix = f"{before}(", f"){after}"
        else:
            prefix, suffix = text.removesuffix(inner_text), ""

        rest_of_opening_line, leading_trivia = _split_after_first_line(opening_whitespace)
        items, has_comma = [], False
        for node in nodes:
            code = _get_code_without_trivia(module, node)
            trivia = module.code_for_node(node).removeprefix(code)
            if node is nodes[-1]:
                trivia += closing_whitespace
            has_comma = isinstance(node.comma, cst.Comma)
            if has_comma:
                whitespace_before_comma = module.code_for_node(node.comma.whitespace_before)
                code += whitespace_before_comma
                trivia = trivia[len(whitespace_before_comma) + 1 :]
            trailing_trivia, next_leading_trivia = _split_after_first_line(trivia)
            items.append(CommaListItem(leading_trivia, code, trailing_trivia))
            leading_trivia = next_leading_trivia
        return cls(prefix + rest_of_opening_line, items, leading_trivia + suffix, has_comma)

    @property
    def is_one_per_line(self) -> bool:
        if len(self.items) < 2:
            return self.has_trailing_comma and self.prefix.endswith("\n")
        return all(item.ends_line for item in self.items[:-1])

    def insert_item(self, index: int, code: str) -> None:
        items, new_item = self.items, CommaListItem("", code, " ")
        if not items:
            new_item.trailing_trivia = ""
        elif self.is_one_per_line:
            indent = items[-1].leading_trivia.rpartition("\n")[2]
            new_item.leading_trivia, new_item.trailing_trivia = indent, "\n"
            if index == 0 and not self.prefix.endswith("\n"):
                new_item.leading_trivia, items[0].leading_trivia = "", indent
            if index == len(items) and not items[-1].ends_line:
                new_item.trailing_trivia = items[-1].trailing_trivia
                items[-1].trailing_trivia = "\n"
        elif index < len(items):
            new_item.leading_trivia = items[index].leading_trivia
            items[index].leading_trivia = ""
        else:
            new_item.trailing_trivia = items[-1].trailing_trivia
            items[-1].trailing_trivia = " "
        items.insert(index, new_item)

    def remove_item(self, index: int) -> None:
        """Remove the item at `index`, handing its line break or indentation to a neighbor."""
        items = self.items
        removed_item = items.pop(index)
        was_last = index == len(items)
        if not items:
            if "#" not in self.prefix + self.suffix:
                self.prefix, self.suffix = self.prefix.rstrip(), self.suffix.lstrip()
        elif index and not items[index - 1].ends_line:
            items[index - 1].trailing_trivia = removed_item.trailing_trivia
        elif not was_last:
            had_own_line = removed_item.ends_line and removed_item.leading_trivia
            if not had_own_line and "#" not in items[index].leading_trivia:
                items[index].leading_trivia = removed_item.leading_trivia
        elif not removed_item.ends_line and "#" not in items[-1].trailing_trivia:
            items[-1].trailing_trivia = removed_item.trailing_trivia

    def render(self) -> str:
        pieces = [self.prefix]
        for item in self.items:
            comma = "," if item is not self.items[-1] or self.has_trailing_comma else ""
            pieces += [item.leading_trivia, item.code, comma, item.trailing_trivia]
        return "".join([*pieces, self.suffix])

    def render_wrapped(self, editor: FileEditor, span: Span) -> str:
        """Return the text that replaces `span`, wrapped if the edit made a line too long.

        The wrapping follows ruff and black. A list with comments or multi-line items keeps its
        layout, as does one that was too long before.
        """
        source = editor.source
        line = source.get_line_number(span.start)
        text_before = source.text[source.get_line_offset(line) : span.start]
        text_after = source.text[span.end :].partition("\n")[0]

        def is_within_limit(text: str) -> bool:
            lines = (text_before + text + text_after).split("\n")
            return max(map(len, lines)) <= editor.max_line_length

        can_wrap = "#" not in self.prefix and not any(
            "#" in item.leading_trivia + item.trailing_trivia or "\n" in item.code
            for item in self.items
        )
        unwrapped = self.render()
        if (
            self.is_one_per_line
            or not can_wrap
            or is_within_limit(unwrapped)
            or not is_within_limit(source.text[slice(*span)])
        ):
            return unwrapped

        prefix, suffix = self.prefix.rstrip(), self.suffix.lstrip()
        is_single_parameter = len(self.items) == 1 and prefix.startswith(("def ", "async def "))
        needs_one_per_line = is_single_parameter or prefix.startswith(("from ", "lazy from "))
        if not prefix.endswith("("):
            prefix, suffix = f"{prefix} (", ")"
        outer_indent = source.get_line_indent(line)
        inner_indent = outer_indent + editor.indent_unit
        item_codes = [item.code for item in self.items]
        on_one_line = f"{prefix}\n{inner_indent}{', '.join(item_codes)}\n{outer_indent}{suffix}"
        if is_within_limit(on_one_line) and not needs_one_per_line:
            return on_one_line
        item_lines = "".join(f"{inner_indent}{code},\n" for code in item_codes)
        return f"{prefix}\n{item_lines}{outer_indent}{suffix}"


def _get_code_without_trivia(module: cst.Module, node: Any) -> str:
    """Return the code of the list item `node` without its comma and trailing whitespace."""
    if isinstance(node, cst.ParamStar):
        return "*"
    empty_whitespace = {
        name: cst.SimpleWhitespace("")
        for name in _TRAILING_WHITESPACE_FIELDS
        if hasattr(node, name)
    }
    return module.code_for_node(
        node.with_changes(comma=cst.MaybeSentinel.DEFAULT, **empty_whitespace)
    )


def _split_after_first_line(text: str) -> tuple[str, str]:
    first_line, newline, rest = text.partition("\n")
    return first_line + newline, rest
