"""Detect that the release already has the code of an edit.

At the edit's position, that code makes the edit redundant, so it is skipped. At another position
of the same function, the edit is made and needs a review. Code that a set added proves nothing
about the release, so it counts for neither.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import rules as codes
from patcher.rules.equivalence import (
    contains_code,
    find_sequences,
    has_same_header,
    is_same_code,
    strip_docstrings,
)
from patcher.rules.errors import InvalidRuleError
from patcher.rules.file_editor import FileEditor, InsertedStatement
from patcher.rules.pattern import compile_pattern
from patcher.rules.pattern_matcher import find_matches
from patcher.rules.symbols import get_qualified_name, iter_symbols
from patcher.rules.template import CodeTemplate
from patcher.syntax.imports import ImportNode
from patcher.syntax.nodes import (
    DefinitionNode,
    ExitNode,
    get_enclosing_block,
    get_line_range,
    iter_scope_statements,
)
from patcher.syntax.source import ParsedSource, ParseError, decode_source, parse_source

# A second copy of one of these either has no effect, or is a fault that verification reports.
_REPEATABLE_STATEMENT_TYPES = (
    ExitNode | ImportNode | DefinitionNode | ast.Pass | ast.Global | ast.Nonlocal
)


def record_if_upstreamed(
    editor: FileEditor, nodes: Sequence[Any], is_match: Callable[[Any], bool] | None = None
) -> bool:
    """Return whether the existing `nodes` are the release's. If so, record them as upstreamed.

    `is_match` recognizes the release's version of a node that the rule may have edited since.
    """
    source = editor.source
    symbol = _get_scope_name(source, nodes[0])
    scopes = _find_release_scopes(editor, symbol)
    predicates = [is_match] if is_match else [partial(is_same_code, node) for node in nodes]
    if not all(
        any(predicate(node) for scope in scopes for node in ast.walk(scope))
        for predicate in predicates
    ):
        return False
    code = source.get_code(nodes[0]).partition("\n")[0]
    editor.record_diagnostic(
        codes.EDIT_UPSTREAMED.create(line=nodes[0].lineno, symbol=symbol, code=code)
    )
    return True


def find_inserted_statements(
    source: ParsedSource,
    block: list[ast.stmt],
    index: int,
    new_statements: list[ast.stmt],
    anchor: ast.stmt | None,
) -> list[ast.stmt]:
    """Return the statements of `block` that inserting `new_statements` at `index` would repeat.

    They cannot include `anchor`, the statement that the rule matched to locate `index`.
    """
    expected = strip_docstrings(new_statements)
    if not expected:
        neighbors = block[max(index - 1, 0) : index + 1]
        return [
            neighbor
            for neighbor in neighbors
            if neighbor is not anchor and all(ast.compare(neighbor, new) for new in new_statements)
        ]
    _parse_namesakes(source, block, expected)
    before, after = strip_docstrings(block[:index]), strip_docstrings(block[index:])
    for candidate in (after[: len(expected)], before[-len(expected) :]):
        if anchor not in candidate and is_same_code(expected, candidate):
            return candidate
    return []


def find_declarations(block: list[ast.stmt], new_statements: list[ast.stmt]) -> list[ast.stmt]:
    """Return the copy in `block` of each of `new_statements`, or none unless all have one."""
    copies = []
    for new_statement in strip_docstrings(new_statements):
        copy = next(filter(partial(is_same_code, new_statement), block), None)
        if copy is None:
            return []
        copies.append(copy)
    return copies


def find_replacing_statements(
    source: ParsedSource, old_statements: Sequence[ast.stmt], new_statements: list[ast.stmt]
) -> list[ast.stmt]:
    """Return the statements around `old_statements` that already are `new_statements`."""
    old_code, expected = strip_docstrings(old_statements), strip_docstrings(new_statements)
    node_path = source.get_node_path(old_statements[0])
    for depth in range(len(node_path), 1, -1):
        statement = node_path[depth - 1]
        if not isinstance(statement, ast.stmt):
            continue
        block = get_enclosing_block(node_path[:depth])
        _parse_namesakes(source, block, expected)
        covered = old_code if depth == len(node_path) else [statement]
        for run in find_sequences(strip_docstrings(block), expected):
            if covered and run != old_code and set(covered) <= set(run):
                return run
    return []


def find_replacing_expression(
    source: ParsedSource, old_node: ast.expr, new_node: ast.expr
) -> ast.expr | None:
    """Return the expression that is or contains `old_node`, and that already is `new_node`."""
    node_path = source.get_node_path(old_node)
    for node in reversed(node_path):
        if isinstance(node, ast.expr) and is_same_code(new_node, node):
            return node
    if isinstance(new_node, ast.BoolOp):
        # A repeated operand does not change the value, and the chain may have further operands.
        operands = _list_operands(new_node, new_node.op)
        expected = [
            operand
            for index, operand in enumerate(operands)
            if not contains_code(operands[:index], operand)
        ]
        old_operands = set(_list_operands(old_node, new_node.op))
        for chain in node_path[-2:]:
            if isinstance(chain, ast.BoolOp):
                runs = find_sequences(_list_operands(chain, new_node.op), expected)
                if any(old_operands <= set(run) for run in runs):
                    return chain
    return None


def record_insertions(editor: FileEditor, neighbor: ast.stmt, statements: list[ast.stmt]) -> None:
    """Record that `statements` are about to be added to the scope of `neighbor`."""
    symbol = _get_scope_name(editor.source, neighbor)
    scope = _get_scope(editor.source, neighbor)
    for statement in strip_docstrings(statements):
        if not isinstance(statement, _REPEATABLE_STATEMENT_TYPES) and contains_code(
            iter_scope_statements(scope), statement
        ):
            editor.inserted_statements.append(InsertedStatement(symbol, statement))


def record_repeated_header(editor: FileEditor, old: ast.stmt, new: ast.stmt) -> None:
    """Record a review if `new` wraps `old` in a header whose block already contains `old`."""
    source = editor.source
    for parent, child in pairwise(source.get_node_path(old)):
        if (
            isinstance(parent, ast.stmt)
            and has_same_header(new, parent)
            and not has_same_header(new, old)
            and child in getattr(parent, "body", ())
        ):
            record_repetition(editor, parent, partial(has_same_header, new))


def record_repeated_template(editor: FileEditor, old: ast.stmt, template: CodeTemplate) -> None:
    """Record a review if `old` is a part of code that `template` yields with other captures.

    A pattern that matches within the rule's own result captures different code than it did before.
    """
    if not isinstance(template, str) or "$" not in template:
        return
    source = editor.source
    ancestors = set(source.get_node_path(old))
    with suppress(InvalidRuleError):  # the template is no valid pattern
        for match in find_matches(compile_pattern(template), source, [_get_scope(source, old)]):
            first_node = match.nodes[0]
            is_larger = isinstance(first_node, ast.stmt) and match.nodes != [old]
            if is_larger and not ancestors.isdisjoint(match.nodes):
                record_repetition(editor, first_node, partial(is_same_code, first_node))


def record_repetition(editor: FileEditor, node: Any, is_match: Callable[[Any], bool]) -> None:
    """Record that an edit repeats the code of `node`, if `is_match` finds it in the release."""
    source = editor.source
    symbol = _get_scope_name(source, node)
    scopes = _find_release_scopes(editor, symbol)
    if any(is_match(child) for scope in scopes for child in ast.walk(scope)):
        editor.record_diagnostic(_create_repetition(source, node, symbol))


def iter_repeated_statements(editor: FileEditor) -> Iterator[Diagnostic]:
    """Yield a review for each statement that the finished rule has repeated in its scope.

    A rule that also removes the release's copy has only moved the statement.
    """
    for symbol, statement in editor.inserted_statements:
        release_count = len(_find_copies(_find_release_scopes(editor, symbol), statement))
        if release_count:
            source = parse_source(editor.text)
            copies = _find_copies(_find_scopes(source, symbol), statement)
            if len(copies) > release_count:
                yield _create_repetition(source, copies[0], symbol)


def _create_repetition(source: ParsedSource, node: Any, symbol: str) -> Diagnostic:
    code = source.get_code(node).partition("\n")[0]
    return codes.REPEATED_CODE.create(line=node.lineno, symbol=symbol, code=code)


def _find_copies(scopes: list[ast.AST], statement: ast.stmt) -> list[ast.stmt]:
    candidates = (other for scope in scopes for other in iter_scope_statements(scope))
    return [other for other in candidates if is_same_code(statement, other)]


def _find_release_scopes(editor: FileEditor, symbol: str) -> list[ast.AST]:
    with suppress(ParseError):
        return _find_scopes(parse_source(decode_source(editor.release_content or b"")[0]), symbol)
    return []


def _find_scopes(source: ParsedSource, symbol: str) -> list[ast.AST]:
    """Return every definition of `symbol`, a property's setter included, or else the module."""
    if not symbol:
        return [source.tree]
    return [definition for name, definition in iter_symbols(source.tree) if name == symbol]


def _get_scope(source: ParsedSource, node: ast.AST) -> ast.AST:
    ancestors = reversed(source.get_node_path(node)[:-1])
    return next((parent for parent in ancestors if isinstance(parent, DefinitionNode)), source.tree)


def _get_scope_name(source: ParsedSource, node: ast.AST) -> str:
    return get_qualified_name(source.get_node_path(node)[:-1])


def _parse_namesakes(source: ParsedSource, block: list[ast.stmt], new: list[ast.stmt]) -> None:
    """Parse the deferred bodies of the definitions in `block` that have a name from `new`."""
    names = {statement.name for statement in new if isinstance(statement, DefinitionNode)}
    for statement in block:
        if isinstance(statement, DefinitionNode) and statement.name in names:
            source.parse_deferred_bodies(list(get_line_range(statement)))


def _list_operands(node: ast.expr, operator: ast.boolop) -> list[ast.expr]:
    """Return the operands of a chain of `operator`, ignoring parentheses, or else `node`."""
    if isinstance(node, ast.BoolOp) and type(node.op) is type(operator):
        return [operand for value in node.values for operand in _list_operands(value, operator)]
    return [node]
