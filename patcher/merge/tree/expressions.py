"""The expression tree of one statement header, with the source span of each node."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from patcher.syntax.source import Span, get_indent
from patcher.syntax.tokens import find_tokens


class ExpressionKind(StrEnum):
    """The kinds of node that have no class in `ast`. Any other node's kind is its `ast` class."""

    STATEMENT = "statement"
    """An assignment, `return` or expression statement, which can all wrap the same value."""
    OPAQUE = "opaque"
    """A header that cannot be parsed on its own, or that is nested too deeply."""
    GENERATOR_ARGUMENT = "generator argument"
    """A call's only argument, if it is a generator that shares the call's parentheses."""
    ITEM = "item"
    """One item of a list, with any default, key, `*` or parentheses of its own."""

    # Lists of operands. The value is the operator.
    AND = "and"
    OR = "or"
    UNION = "|"

    # Other lists. The value is the name of the slot that holds the list.
    DECORATORS = "decorators"
    ARGUMENTS = "arguments"
    PARAMETERS = "parameters"
    BASES = "bases"
    COLLECTION_ENTRIES = "collection_entries"
    """The entries of a list, set or dict display."""
    TUPLE_ELEMENTS = "tuple_elements"
    IMPORTED_NAMES = "imported_names"


type AnyExpressionKind = ExpressionKind | type[ast.AST]

BOOLEAN_LIST_KINDS = frozenset({ExpressionKind.AND, ExpressionKind.OR})
OPERAND_LIST_KINDS = BOOLEAN_LIST_KINDS | {ExpressionKind.UNION}


class ExpressionKey(NamedTuple):
    """The structure of a node without its layout. Equivalent nodes have equal keys."""

    kind: AnyExpressionKind
    own_tokens: tuple[str, ...] = ()
    slots: tuple[tuple[str, ExpressionKey], ...] = ()
    items: tuple[ExpressionKey, ...] = ()


_NONE_KEY = ExpressionKey(ast.Constant, ("None",))
_OPTIONAL_KEY = ExpressionKey(ast.Name, ("Optional",))
_UNION_KEY = ExpressionKey(ast.Name, ("Union",))


@dataclass(eq=False)
class ExpressionNode:
    """A list, whose children are `items`, or a node of fixed shape, whose children are `slots`."""

    kind: AnyExpressionKind
    statement_code: str
    """The text of the whole header, into which `span` points."""
    span: Span
    own_tokens: tuple[str, ...] = ()
    """The tokens that are in no child, without parentheses."""
    slots: dict[str, ExpressionNode] = field(default_factory=dict, kw_only=True)
    """The children by `ast` field name. Those of an item are named `0`, `1` and so on."""
    items: list[ExpressionNode] = field(default_factory=list, kw_only=True)
    separator: str = field(default="", kw_only=True)
    """The token between `items`, or a newline between decorators. Only a list has one."""
    item_name: str = field(default="", kw_only=True)
    """What identifies an item in its list, such as `size=`. Empty if only its position does."""
    is_unordered: bool = field(default=False, kw_only=True)
    """Whether the node is a list that is used as a set, so the order of `items` has no effect."""

    @property
    def text(self) -> str:
        return self.statement_code[slice(*self.span)]

    @property
    def is_list(self) -> bool:
        return bool(self.separator)

    @property
    def shape(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The node without its children: its own tokens and the names of its slots."""
        return self.own_tokens, tuple(self.slots)

    @property
    def line_indent(self) -> str:
        """The indentation of the line on which the node starts."""
        start = self.span.start
        return get_indent(self.statement_code[start - self.column : start + 1])

    @property
    def column(self) -> int:
        """The zero-based column at which the node starts."""
        return self.span.start - self.statement_code.rfind("\n", 0, self.span.start) - 1

    @cached_property
    def key(self) -> ExpressionKey:
        slot_keys = {name: child.key for name, child in self.slots.items()}
        return self.build_key(slot_keys, [item.key for item in self.items])

    @property
    def is_parenthesized_tuple(self) -> bool:
        return (
            self.kind is ast.Tuple and self.slots[ExpressionKind.TUPLE_ELEMENTS].span != self.span
        )

    @cached_property
    def spelling(self) -> tuple[tuple[str, ...], int]:
        """What `key` normalizes apart from layout: quotes, aliases and parentheses of tuples."""
        tokens = (token[0] for token in find_tokens(self.statement_code, *self.span))
        return (
            tuple(token for token in tokens if token not in ("(", ")", ",")),
            sum(node.is_parenthesized_tuple for node in self.walk()),
        )

    @cached_property
    def item_indexes(self) -> dict[ExpressionNode, int]:
        return {item: index for index, item in enumerate(self.items)}

    def walk(self) -> Iterator[ExpressionNode]:
        """Yield the node and its descendants."""
        yield self
        for child in (*self.slots.values(), *self.items):
            yield from child.walk()

    def build_key(
        self, slot_keys: Mapping[str, ExpressionKey], item_keys: Sequence[ExpressionKey]
    ) -> ExpressionKey:
        """Return the key that the node would have with these keys for its children."""
        if self.kind is ExpressionKind.ITEM and not self.own_tokens and len(slot_keys) == 1:
            return next(iter(slot_keys.values()))
        if self.kind is ast.Subscript and slot_keys["value"] in (_OPTIONAL_KEY, _UNION_KEY):
            return _build_union_key(slot_keys["value"], slot_keys["slice"])
        if self.kind in OPERAND_LIST_KINDS:
            item_keys = _flatten_operands(self.kind, item_keys)
        return ExpressionKey(self.kind, self.own_tokens, tuple(slot_keys.items()), tuple(item_keys))


def _build_union_key(generic_key: ExpressionKey, argument_key: ExpressionKey) -> ExpressionKey:
    """Return the key of `Optional[...]` or `Union[...]` as if it were written with `|`."""
    member_keys = [argument_key]
    if argument_key.kind is ast.Tuple:
        member_keys = list(dict(argument_key.slots)[ExpressionKind.TUPLE_ELEMENTS].items)
    if generic_key == _OPTIONAL_KEY:
        member_keys.append(_NONE_KEY)
    operand_keys = _flatten_operands(ExpressionKind.UNION, member_keys)
    return ExpressionKey(ExpressionKind.UNION, items=tuple(operand_keys))


def _flatten_operands(
    kind: AnyExpressionKind, operand_keys: Sequence[ExpressionKey]
) -> list[ExpressionKey]:
    """Inline nested lists of the same associative operator: `(a or b) or c` is `a or b or c`."""
    return [inner for key in operand_keys for inner in (key.items if key.kind is kind else [key])]
