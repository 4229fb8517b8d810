"""Match patterns against syntax trees by backtracking, ignoring layout, comments and quoting.

The private functions are generators that yield the captures for each way to match, because an
early capture may have to agree with a later use of the same name.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from patcher.rules.pattern import (
    ANY_ITEMS_NAME,
    CodePattern,
    get_capture_name,
    is_ellipsis,
    is_wildcard,
)
from patcher.syntax.nodes import is_bare_string, iter_blocks, list_child_nodes, overlaps_lines
from patcher.syntax.source import ParsedSource

type Captures = Mapping[str, Any]
"""An expression node, a list of statement nodes or an identifier, for each capture name."""
type _SubpatternPairs = list[tuple[Any, Any]]
"""Each part of a pattern, with the part of the code that it must match."""

_IGNORED_FIELDS = frozenset({"ctx", "kind", "type_comment", "simple"})
# A pattern that omits one of these fields matches any value of it.
_OPTIONAL_FIELDS = frozenset({"orelse", "finalbody", "decorator_list", "returns", "type_params"})


class PatternMatch(NamedTuple):
    nodes: list[Any]
    """One expression, or a sequence of adjacent statements."""
    captures: Captures


def find_matches(
    pattern: CodePattern, source: ParsedSource, roots: Sequence[ast.AST]
) -> list[PatternMatch]:
    """Return the matches of `pattern` in the nodes `roots` of `source`, in textual order."""
    regex = pattern.prefilter_regex
    candidate_lines = source.find_matching_lines(regex) if regex else None
    source.parse_deferred_bodies(None if pattern.may_span_functions else candidate_lines)
    matches = []
    for candidate in _iter_candidates(pattern, roots, candidate_lines):
        if shortest_match := next(_match_prefix(pattern.nodes, candidate, 0, {}), None):
            length, captures = shortest_match
            matches.append(PatternMatch(candidate[:length], captures))
    return sorted(matches, key=lambda match: (match.nodes[0].lineno, match.nodes[0].col_offset))


def iter_searchable_nodes(
    roots: Sequence[ast.AST], lines: list[int] | None = None
) -> Iterator[ast.AST]:
    """Yield the nodes in `roots`, or only those that span one of the sorted `lines`.

    Docstrings are skipped, as are the contents of f-strings, whose positions Python 3.11 lacks.
    """
    pending = [node for node in roots if lines is None or overlaps_lines(lines, node)]
    while pending:
        if not is_bare_string(node := pending.pop()):
            yield node
            if not isinstance(node, ast.JoinedStr):
                pending += list_child_nodes(lines, node)


def _iter_candidates(
    pattern: CodePattern, roots: Sequence[ast.AST], lines: list[int] | None
) -> Iterator[list[Any]]:
    """Yield the node sequences that start with a node of the same type as `pattern`."""
    first_type = type(pattern.nodes[0])
    nodes = iter_searchable_nodes(roots, lines)
    if issubclass(first_type, ast.expr):
        yield from ([node] for node in nodes if type(node) is first_type)
        return
    # Only a pattern with a wildcard can match more statements than it has.
    has_wildcard = any(map(is_wildcard, pattern.nodes))
    for block in [roots, *(block for node in nodes for block in iter_blocks(node))]:
        for start, statement in enumerate(block):
            if type(statement) is first_type:
                end = None if has_wildcard else start + len(pattern.nodes)
                yield list(block[start:end])


def _match_value(pattern: Any, value: Any, captures: Captures) -> Iterator[Captures]:
    """Match a node, a list of nodes, or a primitive field such as an identifier."""
    if name := get_capture_name(pattern):
        if value is not None:
            yield from _bind_capture(name, value, captures)
    elif is_ellipsis(pattern):
        if value is not None:
            yield captures
    elif isinstance(pattern, list):
        for length, new_captures in _match_prefix(pattern, value, 0, captures):
            if length == len(value):
                yield new_captures
    elif type(pattern) is not type(value):
        return
    elif isinstance(pattern, ast.AST):
        if (pairs := _pair_fields(pattern, value)) is not None:
            yield from _match_pairs(pairs, captures)
    elif pattern == value:
        yield captures


def _match_pairs(pairs: _SubpatternPairs, captures: Captures) -> Iterator[Captures]:
    if not pairs:
        yield captures
        return
    for new_captures in _match_value(*pairs[0], captures):
        yield from _match_pairs(pairs[1:], new_captures)


def _pair_fields(pattern: Any, node: Any) -> _SubpatternPairs | None:
    """Return the parts that must match for two nodes of one type, or None if they cannot."""
    match pattern:
        case ast.Call():
            return _pair_call_fields(pattern, node)
        case ast.arguments():
            return _pair_parameters(pattern, node)
        case ast.Subscript(slice=ast.Tuple(pattern_indexes)):
            # In `x[..., 0]`, the ellipsis is a literal index and not a wildcard.
            if len(pattern_indexes) != len(getattr(node.slice, "elts", ())):
                return None
            pairs = list(zip(pattern_indexes, node.slice.elts, strict=True))
            if any(is_ellipsis(expected) and not is_ellipsis(actual) for expected, actual in pairs):
                return None
            return [(pattern.value, node.value), *pairs]
    return [
        (value, getattr(node, field_name))
        for field_name, value in ast.iter_fields(pattern)
        if field_name not in _IGNORED_FIELDS and (value or field_name not in _OPTIONAL_FIELDS)
    ]


def _pair_call_fields(pattern: ast.Call, call: ast.Call) -> _SubpatternPairs | None:
    """Pair keyword arguments by name. A `...` among the arguments permits further keywords."""
    expected = {keyword.arg: keyword.value for keyword in pattern.keywords}
    actual = {keyword.arg: keyword.value for keyword in call.keywords}
    allows_more = any(map(_is_sequence_wildcard, pattern.args))
    if not (expected.keys() <= actual.keys() if allows_more else expected.keys() == actual.keys()):
        return None
    keyword_pairs = [(value, actual[name]) for name, value in expected.items()]
    return [(pattern.func, call.func), (pattern.args, call.args), *keyword_pairs]


def _pair_parameters(pattern: ast.arguments, node: ast.arguments) -> _SubpatternPairs | None:
    """Pair parameters by name, with only the annotations and defaults that the pattern states."""
    expected, actual = _index_parameters(pattern), _index_parameters(node)
    allows_more = expected.pop(ANY_ITEMS_NAME, None) is not None
    if not (expected.keys() <= actual.keys() if allows_more else list(expected) == list(actual)):
        return None
    return [
        (expected_part, actual_part)
        for name, expected_parts in expected.items()
        for expected_part, actual_part in zip(expected_parts, actual[name], strict=True)
        if expected_part
    ]


def _index_parameters(node: ast.arguments) -> dict[str, tuple[ast.expr | None, ast.expr | None]]:
    """Return the annotation and the default of each parameter, by name."""
    positional = [*node.posonlyargs, *node.args]
    defaults = [None] * (len(positional) - len(node.defaults)) + [*node.defaults]
    parameters = [
        *zip(positional, defaults, strict=True),
        (node.vararg, None),
        *zip(node.kwonlyargs, node.kw_defaults, strict=True),
        (node.kwarg, None),
    ]
    return {
        parameter.arg: (parameter.annotation, default)
        for parameter, default in parameters
        if parameter
    }


def _match_prefix(
    patterns: Sequence[Any], nodes: Sequence[Any], start: int, captures: Captures
) -> Iterator[tuple[int, Captures]]:
    """Yield each `end` for which `patterns` match `nodes[start:end]`, with its captures.

    Each wildcard tries its shortest match first.
    """
    if not patterns:
        yield start, captures
        return
    first, rest = patterns[0], patterns[1:]
    if isinstance(first, ast.Expr) and (name := get_capture_name(first.value)):
        for end in range(start + 1, len(nodes) + 1):
            for new_captures in _bind_capture(name, nodes[start:end], captures):
                yield from _match_prefix(rest, nodes, end, new_captures)
    elif _is_sequence_wildcard(first):
        for end in range(start, len(nodes) + 1):
            yield from _match_prefix(rest, nodes, end, captures)
    elif start < len(nodes):
        for new_captures in _match_value(first, nodes[start], captures):
            yield from _match_prefix(rest, nodes, start + 1, new_captures)


def _is_sequence_wildcard(pattern: object) -> bool:
    """Return whether the list item `pattern` stands for any number of items."""
    match pattern:
        case ast.Starred(ast.Name(name)):
            return name == ANY_ITEMS_NAME
        case ast.Expr():
            return is_wildcard(pattern)
    return is_ellipsis(pattern)


def _bind_capture(name: str, value: Any, captures: Captures) -> Iterator[Captures]:
    """Yield `captures` with `name` bound to `value`, unless it is bound to different code."""
    if name == "_":
        yield captures
    elif name not in captures:
        yield {**captures, name: value}
    elif _unparse_capture(captures[name]) == _unparse_capture(value):
        yield captures


def _unparse_capture(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_unparse_capture, value))
    return value if isinstance(value, str) else ast.unparse(value)
