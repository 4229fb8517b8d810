"""Build the diagnostics for a file, symbol or pattern that a rule did not find.

Each lists the most similar candidates, with their line numbers in the pristine release.
"""

import ast
import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher, get_close_matches
from typing import Any, NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import rules as codes
from patcher.fs.views import Files
from patcher.rules.file_editor import FileEditor
from patcher.rules.pattern import CodePattern, is_wildcard
from patcher.rules.pattern_matcher import PatternMatch, find_matches, iter_searchable_nodes
from patcher.rules.symbols import find_definitions, get_qualified_name, iter_symbols, locate_at_node
from patcher.syntax.nodes import DefinitionNode, get_line_range, iter_blocks, iter_scope_statements

_MAX_SUGGESTIONS = 3
_MAX_LISTED_MATCHES = 10
_MAX_EXCERPT_LENGTH = 100
_MIN_PATH_SIMILARITY = 0.85
_MIN_PATTERN_COVERAGE = 0.4
_OTHER_NODE_TYPE_WEIGHT = 0.8
_MAX_COMPARED_LENGTH_RATIO = 3
"""How much of a compound statement is compared with a pattern, relative to the pattern's length."""


class _Similarity(NamedTuple):
    coverage: float
    """The fraction of the pattern's words that the code contains."""
    ratio: float
    """difflib's ratio, which breaks ties in favor of code with fewer other words."""


def report_missing_pattern(
    editor: FileEditor, pattern: CodePattern, roots: Sequence[Any]
) -> Diagnostic:
    """Report that `pattern` has no match within the nodes `roots`."""
    source = editor.source
    source.parse_deferred_bodies()
    similar_nodes = _find_similar_nodes(editor, pattern, roots)
    other_matches = find_matches(pattern, source, [source.tree])[:_MAX_SUGGESTIONS]
    is_whole_file = isinstance(roots[0], ast.Module)
    diagnostic = codes.PATTERN_NOT_FOUND.create(
        pattern=pattern,
        searched_lines=None if is_whole_file else _format_line_range(editor, roots),
        similar_code=_format_excerpts(editor, similar_nodes),
        other_matches=_format_excerpts(
            editor, (match.nodes[0] for match in other_matches), include_symbol=True
        ),
    )
    nearest_line = similar_nodes[0].lineno if similar_nodes else None
    return locate_at_node(diagnostic, source, roots[0]).locate(line=nearest_line)


def report_wrong_match_count(
    editor: FileEditor,
    pattern: CodePattern,
    roots: Sequence[Any],
    matches: list[PatternMatch],
    expected_count: int,
) -> Diagnostic:
    first_nodes = [match.nodes[0] for match in matches[:_MAX_LISTED_MATCHES]]
    diagnostic = codes.WRONG_MATCH_COUNT.create(
        pattern=pattern,
        expected_count=expected_count,
        actual_count=len(matches),
        matches=_format_excerpts(editor, first_nodes),
    )
    return locate_at_node(diagnostic, editor.source, roots[0]).locate(line=first_nodes[0].lineno)


def report_unresolved_symbol(
    editor: FileEditor, parent: ast.AST, name: str, definitions: list[Any]
) -> Diagnostic:
    """Report that `parent` has not exactly one definition of `name`, but `definitions`."""
    source = editor.source
    source.parse_deferred_bodies()
    symbol = f"{get_qualified_name(source.get_node_path(parent))}.{name}".lstrip(".")
    if definitions:
        return codes.AMBIGUOUS_SYMBOL.create(
            line=definitions[0].lineno,
            symbol=symbol,
            count=len(definitions),
            definitions=_format_excerpts(editor, definitions),
        )
    if import_statement := _find_reexport(source.tree, symbol.partition(".")[0]):
        return codes.SYMBOL_NOT_FOUND.create(
            line=import_statement.lineno,
            symbol=symbol,
            import_statement=_format_excerpts(editor, [import_statement]),
        )
    similar_definitions = _find_similar_definitions(source.tree, symbol)
    nearest_node = similar_definitions[0] if similar_definitions else parent
    return codes.SYMBOL_NOT_FOUND.create(
        line=getattr(nearest_node, "lineno", None),
        symbol=symbol,
        similar_definitions=_format_excerpts(editor, similar_definitions, include_symbol=True),
    )


def report_missing_file(files: Files, path: str) -> Diagnostic:
    """Report that `files` lacks `path`, suggesting files with the same name or a similar path."""
    file_name = path.rpartition("/")[2]
    all_paths = files.list_paths()
    same_name_paths = [other for other in all_paths if other.rpartition("/")[2] == file_name]
    similar_paths = get_close_matches(path, same_name_paths, _MAX_SUGGESTIONS, cutoff=0)
    if not similar_paths:
        similar_paths = get_close_matches(path, all_paths, _MAX_SUGGESTIONS, _MIN_PATH_SIMILARITY)
    return codes.FILE_NOT_FOUND.create(similar_paths=similar_paths)


def describe_nodes(editor: FileEditor, nodes: Sequence[Any]) -> str:
    """Return a noun phrase with the location of `nodes`, for an error message."""
    if isinstance(nodes[0], ast.Module):
        return f"the file {editor.import_path}"
    location = f"{editor.import_path}:{_format_line_range(editor, nodes)}"
    symbol = get_qualified_name(editor.source.get_node_path(nodes[0]))
    if isinstance(nodes[0], DefinitionNode):
        return f"{symbol} at {location}"
    return f"the code at {location} in {symbol}" if symbol else f"the code at {location}"


def _find_reexport(tree: ast.Module, name: str) -> ast.ImportFrom | None:
    """Return the import that may supply `name`, if `tree` does not define it."""
    if find_definitions(tree, name):
        return None
    for statement in iter_scope_statements(tree):
        if isinstance(statement, ast.ImportFrom) and any(
            (alias.asname or alias.name) in (name, "*") for alias in statement.names
        ):
            return statement
    return None


def _find_similar_definitions(tree: ast.Module, symbol: str) -> list[DefinitionNode]:
    """Return the definitions with the last component of `symbol`, then those spelled similarly."""
    definitions_by_symbol = dict(iter_symbols(tree))
    name = symbol.rpartition(".")[2]
    candidates = [other for other in definitions_by_symbol if other.rpartition(".")[2] == name]
    candidates += get_close_matches(symbol, definitions_by_symbol)
    return [definitions_by_symbol[other] for other in dict.fromkeys(candidates)][:_MAX_SUGGESTIONS]


def _find_similar_nodes(
    editor: FileEditor, pattern: CodePattern, roots: Sequence[ast.AST]
) -> list[Any]:
    """Return the nodes under `roots` that resemble `pattern`, best first, at most one per line."""
    pattern_words = _split_words(re.sub(r"\$\w+|\.\.\.", "", pattern.text))
    pattern_type = type(pattern.nodes[0])
    has_literal_body = not all(
        is_wildcard(statement) for block in iter_blocks(pattern.nodes[0]) for statement in block
    )
    matcher = SequenceMatcher(None, b=pattern_words, autojunk=False)

    def compute_similarity(node: ast.AST) -> _Similarity:
        if has_literal_body:
            code = editor.source.get_code(node)[: _MAX_COMPARED_LENGTH_RATIO * len(pattern.text)]
        else:
            code = _format_header(editor, node)
        matcher.set_seq1(_split_words(code))
        matched_count = sum(block.size for block in matcher.get_matching_blocks())
        coverage = matched_count / max(len(pattern_words), 1)
        if type(node) is not pattern_type:
            coverage *= _OTHER_NODE_TYPE_WEIGHT
        return _Similarity(coverage, matcher.ratio())

    similarities = {
        node: compute_similarity(node)
        for node in iter_searchable_nodes(roots)
        if type(node) is pattern_type or isinstance(node, ast.stmt)
    }
    best_node_by_line: dict[int, ast.AST] = {}
    least_similar_first = sorted(similarities, key=similarities.__getitem__)
    for node in reversed(least_similar_first):
        if similarities[node].coverage >= _MIN_PATTERN_COVERAGE:
            best_node_by_line.setdefault(get_line_range(node).start, node)
    return list(best_node_by_line.values())[:_MAX_SUGGESTIONS]


def _split_words(code: str) -> list[str]:
    """Split `code` into numbers, operators and the words of its identifiers."""
    return re.findall(r"[A-Za-z][a-z]*|\d+|[=<>!+*/-]+", code)


def _format_header(editor: FileEditor, node: Any) -> str:
    """Return `node` on one line, without comments. A compound statement gives only its header."""
    start, end = editor.source.get_span(node)
    if isinstance(getattr(node, "body", None), list):
        end = editor.source.get_span(node.body[0]).start
    code = re.sub(r"(^|\s)# .*", "", editor.text[start:end])
    # Joining the lines leaves spaces and a trailing comma inside the brackets.
    return re.sub(r"(?<=[(\[]) |,? (?=[)\]])", "", " ".join(code.split()))


def _format_line_range(editor: FileEditor, nodes: Sequence[Any]) -> str:
    first_line = editor.to_release_line(get_line_range(nodes[0]).start)
    last_line = editor.to_release_line(nodes[-1].end_lineno)
    return str(first_line) if first_line == last_line else f"{first_line}-{last_line}"


def _format_excerpts(
    editor: FileEditor, nodes: Iterable[Any], *, include_symbol: bool = False
) -> str:
    """Return one indented line for each of `nodes`, with its line number and its header."""
    excerpts = []
    for node in nodes:
        code = _format_header(editor, node)
        if len(code) > _MAX_EXCERPT_LENGTH:
            code = f"{code[:_MAX_EXCERPT_LENGTH]}..."
        location = f"line {editor.to_release_line(node.lineno)}"
        if include_symbol and (symbol := get_qualified_name(editor.source.get_node_path(node))):
            location += f", {symbol}"
        excerpts.append(f"  {location}: {code}")
    return "\n".join(excerpts)
