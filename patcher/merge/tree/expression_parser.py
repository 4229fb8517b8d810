"""Parse one statement header into an expression tree."""

import ast
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from patcher._util.operation_cache import cache_per_operation
from patcher.merge.tree.expressions import AnyExpressionKind, ExpressionKind, ExpressionNode
from patcher.merge.tree.unordered_displays import find_unordered_displays
from patcher.syntax.nodes import BLOCK_FIELDS, DefinitionNode
from patcher.syntax.source import ParsedSource, ParseError, Span
from patcher.syntax.tokens import BUILTIN_GENERICS, find_tokens

MAX_EXPRESSION_DEPTH = 60
"""A deeper header is one opaque node, because the merge recurses over the tree."""

# These share a kind, so that one can turn into another around an unchanged value or body.
_SHARED_KINDS: frozendict[type[ast.AST], AnyExpressionKind] = frozendict(
    {
        ast.Assign: ExpressionKind.STATEMENT,
        ast.AnnAssign: ExpressionKind.STATEMENT,
        ast.AugAssign: ExpressionKind.STATEMENT,
        ast.Return: ExpressionKind.STATEMENT,
        ast.Expr: ExpressionKind.STATEMENT,
        ast.AsyncFunctionDef: ast.FunctionDef,
        ast.AsyncFor: ast.For,
        ast.AsyncWith: ast.With,
    }
)


class _ListSyntax(NamedTuple):
    """A list in an `ast` node."""

    kind: ExpressionKind
    span: Span
    """The text that holds the items, without any enclosing brackets."""
    members: list[Any]
    """The `ast` nodes in the list, in any order. An item such as `key: value` has two."""
    field_names: tuple[str, ...] = ()
    """The fields of the `ast` node that the list covers."""
    separator: str = ","


@cache_per_operation(maxsize=512)
def parse_header(code: str, has_body: bool, /) -> ExpressionNode:
    """Return the expression tree of `code`, which must be unindented and have `if` for `elif`.

    `has_body` tells whether `code` is a clause whose body follows on later lines.
    """
    prefix = "try: pass\n" if re.match(r"except\b", code) else ""
    suffix = " pass\n" if has_body else ""
    span = Span(0, len(code))
    try:
        source = ParsedSource(prefix + code + suffix)
    except ParseError:
        return _build_opaque_node(code)
    statements = source.tree.body
    if len(statements) != 1 or _measure_depth(statements[0]) > MAX_EXPRESSION_DEPTH:
        return _build_opaque_node(code)
    (statement,) = statements
    ast_node = statement.handlers[0] if isinstance(statement, ast.Try) else statement
    return _ExpressionTreeBuilder(source, code, len(prefix)).build_node(ast_node, span)


def _build_opaque_node(code: str) -> ExpressionNode:
    tokens = tuple(token[0] for token in find_tokens(code, 0, len(code)))
    return ExpressionNode(ExpressionKind.OPAQUE, code, Span(0, len(code)), tokens)


class _ExpressionTreeBuilder:
    def __init__(self, source: ParsedSource, code: str, code_offset: int) -> None:
        """`source` is the parsed text, in which `code` starts at `code_offset`."""
        self._source, self._code, self._code_offset = source, code, code_offset
        self._unordered_displays = find_unordered_displays(source.tree)

    def build_node(self, ast_node: Any, span: Span | None = None) -> ExpressionNode:
        span = span or self._get_span(ast_node)
        match ast_node:
            case ast.Constant(value) | ast.JoinedStr([ast.Constant(value)]):
                return ExpressionNode(ast.Constant, self._code, span, (_format_constant(value),))
            case ast.JoinedStr():
                return ExpressionNode(ast.Constant, self._code, span, (self._dump_node(ast_node),))
            case ast.Name(name):
                normalized_name = BUILTIN_GENERICS.get(name, name)
                return ExpressionNode(ast.Name, self._code, span, (normalized_name,))
            case ast.BoolOp(ast.And(), operands):
                return self._build_operand_list(ExpressionKind.AND, span, operands)
            case ast.BoolOp(ast.Or(), operands):
                return self._build_operand_list(ExpressionKind.OR, span, operands)
            case ast.BinOp(_, ast.BitOr()):
                operands = self._collect_union_operands(ast_node)
                return self._build_operand_list(ExpressionKind.UNION, span, operands)
        kind = _SHARED_KINDS.get(type(ast_node), type(ast_node))
        return self._build_with_slots(kind, span, dict(self._iter_slots(ast_node, span)))

    def _dump_node(self, ast_node: ast.AST) -> str:
        try:
            return ast.dump(ast_node)
        except ValueError:  # an integer exceeds `sys.get_int_max_str_digits()`
            return self._code[slice(*self._get_span(ast_node))]

    def _build_with_slots(
        self, kind: AnyExpressionKind, span: Span, slots: dict[str, ExpressionNode]
    ) -> ExpressionNode:
        own_tokens, offset = [], span.start
        child_spans = sorted(child.span for child in slots.values())
        for child_start, child_end in [*child_spans, (span.end, span.end)]:
            tokens = find_tokens(self._code, offset, child_start)
            own_tokens += [token[0] for token in tokens if token[0] not in ("(", ")")]
            offset = child_end
        return ExpressionNode(kind, self._code, span, tuple(own_tokens), slots=slots)

    def _iter_slots(self, ast_node: Any, span: Span) -> Iterator[tuple[str, ExpressionNode]]:
        list_field_names: set[str] = set()
        for list_syntax in self._iter_lists(ast_node, span):
            list_node = self._build_list(list_syntax)
            list_node.is_unordered = ast_node in self._unordered_displays
            yield list_syntax.kind, list_node
            list_field_names.update(list_syntax.field_names)
        for field_name, value in ast.iter_fields(ast_node):
            is_body = field_name in BLOCK_FIELDS and isinstance(value, list)
            if field_name in list_field_names or is_body:
                continue
            # `Assign.targets` shares its slot with `AnnAssign.target` and `AugAssign.target`.
            slot_name = "target" if field_name == "targets" else field_name
            for index, child in enumerate(_find_positioned_nodes(value)):
                yield f"{slot_name}{index or ''}", self.build_node(child)

    def _iter_lists(self, ast_node: Any, span: Span) -> Iterator[_ListSyntax]:
        start, end = span
        if isinstance(ast_node, DefinitionNode):
            keyword_start = self._get_span(ast_node).start
            yield _ListSyntax(
                ExpressionKind.DECORATORS,
                Span(start, keyword_start),
                ast_node.decorator_list,
                ("decorator_list",),
                separator="\n",
            )
            start = max(
                [
                    keyword_start,
                    *(self._get_span(parameter).end for parameter in ast_node.type_params),
                ]
            )
        match ast_node:
            case ast.Call(callee, arguments, keywords):
                inner = self._find_parenthesized(self._get_span(callee).end, end)
                members = [*arguments, *keywords]
                yield _ListSyntax(ExpressionKind.ARGUMENTS, inner, members, ("args", "keywords"))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                inner = self._find_parenthesized(start, end)
                members = _find_positioned_nodes(ast_node.args)
                yield _ListSyntax(ExpressionKind.PARAMETERS, inner, members, ("args",))
            case ast.ClassDef(_, bases, keywords) if bases or keywords:
                inner, members = self._find_parenthesized(start, end), [*bases, *keywords]
                yield _ListSyntax(ExpressionKind.BASES, inner, members, ("bases", "keywords"))
            case ast.List(elements) | ast.Set(elements):
                inner = Span(start + 1, end - 1)
                yield _ListSyntax(ExpressionKind.COLLECTION_ENTRIES, inner, elements, ("elts",))
            case ast.Dict(keys, values):
                inner, members = Span(start + 1, end - 1), [*filter(None, keys), *values]
                field_names = ("keys", "values")
                yield _ListSyntax(ExpressionKind.COLLECTION_ENTRIES, inner, members, field_names)
            case ast.Tuple(elements):
                # In `(a), (b)`, the first parenthesis is not the tuple's.
                inner = Span(start + 1, end - 1)
                if self._code[start] != "(" or self._find_parenthesized(start, end) != inner:
                    inner = span
                yield _ListSyntax(ExpressionKind.TUPLE_ELEMENTS, inner, elements, ("elts",))
            case ast.ImportFrom(_, names):
                inner = Span(self._get_span(names[0]).start, self._get_span(names[-1]).end)
                if any(token[0] == "(" for token in find_tokens(self._code, start, inner.start)):
                    inner = self._find_parenthesized(start, end)
                yield _ListSyntax(ExpressionKind.IMPORTED_NAMES, inner, names, ("names",))

    def _build_operand_list(
        self, kind: ExpressionKind, span: Span, operands: list[Any]
    ) -> ExpressionNode:
        return self._build_list(_ListSyntax(kind, span, operands, separator=kind.value))

    def _build_list(self, syntax: _ListSyntax) -> ExpressionNode:
        members = sorted(map(self.build_node, syntax.members), key=lambda member: member.span)
        is_call = syntax.kind is ExpressionKind.ARGUMENTS
        if is_call and members and members[0].span.start < syntax.span.start:
            kind, generator = ExpressionKind.GENERATOR_ARGUMENT, members[0]
            return self._build_with_slots(kind, generator.span, {"value": generator})
        items = [
            self._build_item(syntax.kind, span, item_members)
            for span, item_members in self._split_items(syntax, members)
        ]
        return ExpressionNode(
            syntax.kind, self._code, syntax.span, items=items, separator=syntax.separator
        )

    def _split_items(
        self, syntax: _ListSyntax, members: list[ExpressionNode]
    ) -> Iterator[tuple[Span, list[ExpressionNode]]]:
        """Yield the span and the members of each item, by the separators between `members`."""
        item_members: list[ExpressionNode] = []
        item_start: int | None = None
        item_end: int | None = None
        offset = syntax.span.start
        for member in (*members, None):
            gap_end = member.span.start if member else syntax.span.end
            for token in find_tokens(self._code, offset, gap_end):
                is_decorator_start = syntax.kind is ExpressionKind.DECORATORS and token[0] == "@"
                if token[0] == syntax.separator or is_decorator_start:
                    if item_start is not None and item_end is not None:
                        yield Span(item_start, item_end), item_members
                    item_start, item_members = token.start() if is_decorator_start else None, []
                else:
                    item_start = token.start() if item_start is None else item_start
                    item_end = token.end()
            if member:
                item_start = member.span.start if item_start is None else item_start
                item_end = offset = member.span.end
                item_members.append(member)
        if item_start is not None and item_end is not None:
            yield Span(item_start, item_end), item_members

    def _build_item(
        self, list_kind: ExpressionKind, span: Span, members: list[ExpressionNode]
    ) -> ExpressionNode:
        slots = {str(index): member for index, member in enumerate(members)}
        item = self._build_with_slots(ExpressionKind.ITEM, span, slots)
        item.item_name = _get_item_name(item, list_kind, members)
        return item

    def _collect_union_operands(self, ast_node: Any) -> list[Any]:
        operands, start = [], self._get_span(ast_node).start
        while isinstance(ast_node, ast.BinOp) and isinstance(ast_node.op, ast.BitOr):
            if self._get_span(ast_node).start != start:
                break  # it is parenthesized, so it is one operand
            operands.append(ast_node.right)
            ast_node = ast_node.left
        return [*operands, ast_node]

    def _find_parenthesized(self, start: int, end: int) -> Span:
        """Return the inside of the first parentheses after `start`, or an empty span at `end`."""
        depth, inner_start = 0, start
        for token in find_tokens(self._code, start, end):
            if token[0] == "(":
                if depth == 0:
                    inner_start = token.end()
                depth += 1
            elif token[0] == ")" and depth:
                depth -= 1
                if depth == 0:
                    return Span(inner_start, token.start())
        return Span(end, end)

    def _get_span(self, ast_node: Any) -> Span:
        start, end = self._source.get_span(ast_node)
        return Span(start - self._code_offset, end - self._code_offset)


def _format_constant(value: object) -> str:
    """Return a text that identifies `value`. Unlike `repr`, `hex` has no limit on digits."""
    return hex(value) if type(value) is int else repr(value)


def _get_item_name(
    item: ExpressionNode, list_kind: ExpressionKind, members: list[ExpressionNode]
) -> str:
    """Return the parameter, keyword, imported name or dict key that identifies `item`, if any."""
    first = members[0] if members else item
    if list_kind is ExpressionKind.PARAMETERS:
        prefix = "".join(item.own_tokens[:2]).rstrip("=")  # `*`, `**`, `/` or nothing
        return prefix + first.own_tokens[0] if members else prefix
    if first.kind is ast.keyword and first.own_tokens[0] != "*":
        return first.own_tokens[0] + "="
    is_dict_entry = list_kind is ExpressionKind.COLLECTION_ENTRIES and len(members) == 2
    if list_kind is ExpressionKind.IMPORTED_NAMES or is_dict_entry:
        if first.kind is ast.Attribute:
            return first.text
        if first.kind in (ast.alias, ast.Constant, ast.Name):
            return " ".join(first.own_tokens)
    return ""


def _find_positioned_nodes(value: Any) -> list[Any]:
    """Return the outermost `ast` nodes in the field `value` that have a source position."""
    if isinstance(value, list):
        return [node for element in value for node in _find_positioned_nodes(element)]
    if not isinstance(value, ast.AST):
        return []
    if hasattr(value, "lineno"):
        return [value]
    return _find_positioned_nodes(list(ast.iter_child_nodes(value)))


def _measure_depth(ast_node: ast.AST) -> int:
    """Return the height of the tree below `ast_node`, without recursion."""
    depth, level = 0, [ast_node]
    while level := [child for parent in level for child in ast.iter_child_nodes(parent)]:
        depth += 1
    return depth
