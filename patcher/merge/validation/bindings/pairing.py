"""Pair the nodes of one side's new code with the same nodes in the result."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from patcher._util.line_diff import diff_lines_anchored
from patcher._util.operation_cache import cache_per_operation
from patcher._util.similarity import multiset_dice_coefficient
from patcher.diagnostics import Diagnostic, DiagnosticCode
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.validation.bindings.resolvers import IdentityKey, get_module, get_resolver
from patcher.merge.validation.outline import LogicalLine, Scope
from patcher.merge.validation.versions import FileVersions, ScopeIndex, match_equal_lines
from patcher.semantic.bindings import get_last_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.sites import NodeSite, iter_sites
from patcher.syntax.nodes import BLOCK_FIELDS, list_child_nodes, strip_call

_MIN_LINE_SIMILARITY = 0.5
"""The token similarity from which a line that the merge altered is a version of a side's line."""
_MAX_SIMILARITY_COMPARISONS = 10_000
"""Per scope. Beyond it, only equal lines are paired."""
_REFERENCE_NODE = ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.Tuple | ast.List


class ScopeSides(NamedTuple):
    """One scope on the side under test, in the result, in the base and on the other side."""

    own: Scope
    result: Scope
    base: Scope | None
    other: Scope | None


class NodePair(NamedTuple):
    """An expression of a side's new code, on that side and in the result."""

    own: NodeSite
    result: NodeSite
    scopes: ScopeSides

    @property
    def is_new_use(self) -> bool:
        """False if the side has the expression's name no more often than the base's scope."""
        name, (own, _, base, _) = _get_name_key(strip_call(self.own.node)), self.scopes
        return base is None or count_names(own)[name] > count_names(base)[name]

    def report(self, code: DiagnosticCode, /, **arguments: object) -> Diagnostic:
        """Return a diagnostic at the expression in the result."""
        scope, line = self.scopes.result, self.result.node.lineno
        return create_diagnostic(code, path=scope.path, line=line, symbol=scope.symbol, **arguments)


@dataclass(frozen=True, kw_only=True)
class SideComparison:
    """The new code of one side of `file`, compared with the result."""

    file: FileVersions
    is_theirs: bool
    is_scope_relevant: Callable[[ScopeSides], bool] = lambda _: True
    is_node_relevant: Callable[[ast.AST], bool] = lambda _: True

    @property
    def _own_scopes(self) -> ScopeIndex:
        return self.file.theirs if self.is_theirs else self.file.ours

    @property
    def _other_scopes(self) -> ScopeIndex:
        return self.file.ours if self.is_theirs else self.file.theirs

    @cached_property
    def own_resolver(self) -> Resolver:
        return get_resolver(self.file.trees.theirs if self.is_theirs else self.file.trees.ours)

    @cached_property
    def other_resolver(self) -> Resolver:
        return get_resolver(self.file.trees.ours if self.is_theirs else self.file.trees.theirs)

    @cached_property
    def result_resolver(self) -> Resolver:
        return get_resolver(self.file.trees.result)

    @cached_property
    def edited_scopes(self) -> list[ScopeSides]:
        """The relevant scopes that the side adds or edits, and that the result has."""
        file = self.file
        scopes = (
            ScopeSides(own, file.result[key], file.base.get(key), self._other_scopes.get(key))
            for key, own in self._own_scopes.items()
            if key in file.result and (own.symbol or file.is_same_file)
        )
        return [
            sides
            for sides in scopes
            if not (sides.base and sides.base.raw_text == sides.own.raw_text)
            and self.is_scope_relevant(sides)
        ]

    @cached_property
    def pairs(self) -> list[NodePair]:
        """The references in the lines that the side adds or modifies, in source order."""
        nodes = [
            (own_node, result_node, sides)
            for sides in self.edited_scopes
            for own_line, result_line in _pair_new_lines(sides)
            for own_node, result_node in _pair_nodes(own_line, result_line)
            if isinstance(own_node, _REFERENCE_NODE) and self.is_node_relevant(own_node)
        ]
        if not nodes:
            return []
        own_nodes, result_nodes, (sides, *_) = zip(*nodes, strict=True)
        own_sites = _index_sites(own_nodes, sides.own, self.own_resolver)
        result_sites = _index_sites(result_nodes, sides.result, self.result_resolver)
        return [
            NodePair(own_sites[own_node], result_sites[result_node], sides)
            for own_node, result_node, sides in nodes
        ]


def compare_our_side(file: FileVersions, affected_names: Collection[str]) -> SideComparison:
    """Compare only the target's scopes that the merge edits or that use `affected_names`."""
    mention = re.compile(rf"\b(?:{'|'.join(affected_names)})\b")

    def is_scope_relevant(sides: ScopeSides) -> bool:
        own = sides.own
        return own.raw_text != sides.result.raw_text or bool(
            affected_names and mention.search(own.source.get_code(own.node))
        )

    return SideComparison(file=file, is_theirs=False, is_scope_relevant=is_scope_relevant)


def compare_their_side(file: FileVersions) -> SideComparison:
    """Return the comparison of the change's new code, which consecutive checks share."""
    return _create_their_comparison(IdentityKey(file))


@cache_per_operation(maxsize=1)
def _create_their_comparison(key: IdentityKey[FileVersions], /) -> SideComparison:
    return SideComparison(file=key.value, is_theirs=True)


def list_line_nodes(line: LogicalLine) -> list[Any]:
    """Return the nodes of `line` in preorder, without its blocks and annotations."""
    blocks = (getattr(line.node, name, ()) for name in BLOCK_FIELDS)
    skipped_nodes = {statement for block in blocks for statement in block}
    nodes, pending = [], [line.node]
    while pending:
        nodes.append(node := pending.pop())
        skipped_nodes |= {getattr(node, "annotation", None), getattr(node, "returns", None)}
        pending += [c for c in reversed(list_child_nodes(None, node)) if c not in skipped_nodes]
    return nodes


@cache_per_operation(maxsize=2**10)
def count_names(scope: Scope, /) -> Counter[str]:
    """Count each variable in the lines of `scope`, and each attribute as `.NAME`."""
    return Counter(_get_name_key(node) for line in scope.lines for node in list_line_nodes(line))


def _get_name_key(node: ast.AST) -> str:
    match node:
        case ast.Name(name) | ast.arg(name):
            return name
        case ast.Attribute(_, name):
            return f".{name}"
    return ""


def _pair_new_lines(sides: ScopeSides) -> Iterator[tuple[LogicalLine, LogicalLine]]:
    """Yield each line that the side adds, modifies or moves, with its version in the result."""
    own, result, base, _ = sides
    old_lines = {line for line, _ in match_equal_lines(own, base)} if base else set()
    counterparts = dict(match_equal_lines(own, result))
    paired_lines = set(counterparts.values())
    candidates = {line: Counter(line.tokens) for line in result.lines if line not in paired_lines}
    unpaired_lines = [line for line in own.lines if not (line in old_lines or line in counterparts)]
    if len(unpaired_lines) * len(candidates) <= _MAX_SIMILARITY_COMPARISONS:
        for line in unpaired_lines:
            tokens = Counter(line.tokens)
            scores = {
                candidate: multiset_dice_coefficient(tokens, candidate_tokens)
                for candidate, candidate_tokens in candidates.items()
                if type(candidate.node) is type(line.node)
            }
            best = max(scores, key=scores.__getitem__, default=None)
            if best and scores[best] >= _MIN_LINE_SIMILARITY:
                counterparts[line] = best
                del candidates[best]
    for line in own.lines:
        if line in counterparts and line not in old_lines:
            yield line, counterparts[line]


def _pair_nodes(own_line: LogicalLine, result_line: LogicalLine) -> Iterator[tuple[Any, Any]]:
    """Yield the nodes that a diff of the two lines leaves unchanged, or only renames."""
    own_nodes, result_nodes = list_line_nodes(own_line), list_line_nodes(result_line)
    labels = (list(map(_get_node_label, nodes)) for nodes in (own_nodes, result_nodes))
    for change in reversed(diff_lines_anchored(*labels)):
        old, new = (slice(indexes.start, indexes.stop) for indexes in change)
        if list(map(type, own_nodes[old])) != list(map(type, result_nodes[new])):
            del own_nodes[old], result_nodes[new]
    return zip(own_nodes, result_nodes, strict=True)


def _get_node_label(node: ast.AST) -> str:
    name = get_last_name(node) if not isinstance(node, ast.Subscript) else ""
    return f"{type(node).__name__} {name}"


def _index_sites(nodes: tuple[Any, ...], scope: Scope, resolver: Resolver) -> dict[Any, NodeSite]:
    """Return the site of each of `nodes`, which are in the file of `scope`."""
    lines = sorted({node.lineno for node in nodes})
    return {site.node: site for site in iter_sites(get_module(scope, resolver), lines)}
