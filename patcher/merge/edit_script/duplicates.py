"""Detect the nodes that theirs adds and that ours has added too, in the same form or another."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import MergeConflictError, create_diagnostic
from patcher.merge.edit_script.imports import parse_imported_names
from patcher.merge.edit_script.locator import InsertionGap
from patcher.merge.edit_script.merge_context import MergeContext
from patcher.merge.edit_script.moved_code import has_moved_code, iter_moved_runs
from patcher.merge.edit_script.operations import ReplaceRange
from patcher.merge.matching.node_similarity import compute_similarity, has_distinctive_header
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.effects import compute_effects
from patcher.merge.tree.equivalence import has_equivalent_header, is_equivalent_subtree
from patcher.merge.tree.ordering import get_call_key
from patcher.merge.tree.statements import (
    FINAL_CLAUSE_KINDS,
    NAMESPACE_KINDS,
    StatementKind,
    StatementNode,
    filter_code,
)
from patcher.syntax.tokens import find_comments

MIN_CONFLICTING_CLAUSE_SIMILARITY = 0.7
"""Two clauses that are this similar, added at one position, are versions of the same clause."""
MIN_REDUNDANT_SIMILARITY = 0.65
"""Two statements that are this similar, added to one function, may do the same."""

# Definitions with one of these decorators legitimately share a name.
_REDEFINING_DECORATORS = frozenset({"setter", "deleter", "overload"})


class InsertionSegment(NamedTuple):
    """Consecutive nodes of theirs that ours lacks, and the gap in which they go."""

    their_nodes: list[StatementNode]
    gap: InsertionGap


class DuplicateAnalysis(NamedTuple):
    """The added nodes of one edit, divided into those that ours lacks and those that it has."""

    segments: list[InsertionSegment]
    duplicates: dict[StatementNode, StatementNode]
    """For each added node that needs no insertion, our node that stands for it."""
    review_reasons: list[Diagnostic]


class _DuplicateMatch(NamedTuple):
    """The result of a search. A reason without a node reports a node that is only similar."""

    our_node: StatementNode | None = None
    review_reason: Diagnostic | None = None


def find_duplicate_move(edit: ReplaceRange, context: MergeContext) -> list[StatementNode]:
    """Return our nodes for `edit.added` if ours moved or wrapped the same code in the same way."""
    moved_nodes = [node for run in iter_moved_runs(edit.added, context) for node in run.base_nodes]
    if not moved_nodes or (gap := context.locator.try_find_gap(edit)) is None:
        return []
    our_nodes, added = filter_code(gap.nodes), filter_code(edit.added)
    affected_nodes = {
        our_node
        for root in (*edit.removed, *moved_nodes)
        for base_node in root.walk()
        if base_node.is_code and (our_node := context.our_matching.target_of.get(base_node))
    }
    for start in range(len(our_nodes) - len(added) + 1):
        window = our_nodes[start : start + len(added)]
        is_equivalent = all(map(is_equivalent_subtree, added, window, strict=True))
        if is_equivalent and affected_nodes <= {node for root in window for node in root.walk()}:
            return window
    return []


def analyze_duplicates(
    edit: ReplaceRange, gap: InsertionGap, context: MergeContext
) -> DuplicateAnalysis:
    """Separate `edit.added` into duplicates and the segments that must be inserted into `gap`.

    Raise `MergeConflictError` if ours added a different version of one of the nodes.
    """
    search_gap = gap
    # A replacement has an exact position, but its duplicate may be anywhere between its neighbors.
    wider_gap = context.locator.try_find_gap(edit) if edit.removed else None
    if wider_gap and wider_gap.block is gap.block:
        search_gap = wider_gap
    has_imports = any(node.is_import for node in edit.added)
    our_imports = context.our_additions.get_imports(gap.block) if has_imports else {}

    duplicates: dict[StatementNode, StatementNode] = {}
    review_reasons = []
    for node in edit.added:
        match = _DuplicateMatch()
        if node.is_import:
            names = parse_imported_names(node.header)
            if all(name in our_imports for name in names):
                match = _DuplicateMatch(our_imports[names[0]])
        elif not has_moved_code(node, context):
            renamed_node = _apply_renames_to_subtree(node, edit, gap.block, context)
            additions = context.our_additions.find_candidates(renamed_node, gap.block.body_scope)
            candidates = [other for other in additions if other not in duplicates.values()]
            is_pinned = _has_new_continuation(node, context)
            match = _find_duplicate(
                renamed_node, candidates, search_gap, context.editor, is_pinned=is_pinned
            )
        if match.our_node:
            duplicates[node] = match.our_node
        if match.review_reason:
            review_reasons.append(match.review_reason)
    for comment in list(_iter_comments_of_new_code(edit.added, duplicates)):
        duplicates.pop(comment, None)
    segments = _split_into_segments(edit.added, duplicates, gap)
    return DuplicateAnalysis(segments, duplicates, review_reasons)


def report_omitted_comment(
    their_nodes: list[StatementNode], our_nodes: list[StatementNode]
) -> list[Diagnostic]:
    """Return a note on the first comment or docstring of `their_nodes` that `our_nodes` lack."""
    our_text = "".join(node.source_text for node in our_nodes)
    our_docstrings = {
        node.tokens for root in our_nodes for node in root.walk() if node.is_docstring
    }
    their_comments = [text for node in their_nodes for text in find_comments(node.source_text)]
    their_docstrings = [node for root in their_nodes for node in root.walk() if node.is_docstring]
    omitted_texts = [
        *(comment for comment in their_comments if comment not in our_text),
        *(node.header.text for node in their_docstrings if node.tokens not in our_docstrings),
    ]
    return [create_diagnostic(codes.COMMENT_OMITTED, comment=text) for text in omitted_texts[:1]]


def _split_into_segments(
    added: list[StatementNode], duplicates: Mapping[StatementNode, StatementNode], gap: InsertionGap
) -> list[InsertionSegment]:
    """Split `added` and `gap` at each duplicate in the gap, so that the nodes keep their order."""
    segments, nodes = [], []
    remaining_gap = InsertionGap(gap.block, gap.start, gap.stop, gap.missing_preceding)
    for node in added:
        if node not in duplicates:
            nodes.append(node)
        elif duplicates[node] in remaining_gap.nodes:
            index = duplicates[node].sibling_index
            segments.append(InsertionSegment(nodes, remaining_gap._replace(stop=index)))
            nodes, remaining_gap = [], InsertionGap(gap.block, index + 1, gap.stop)
    final_gap = remaining_gap._replace(missing_following=gap.missing_following)
    segments.append(InsertionSegment(nodes, final_gap))
    return [segment for segment in segments if segment.their_nodes]


def _iter_comments_of_new_code(
    added: list[StatementNode], duplicates: Mapping[StatementNode, StatementNode]
) -> Iterator[StatementNode]:
    """Yield the comments that are inserted even if ours has them, such as a repeated `# Why:`.

    These precede a statement that is no duplicate, or are in a final run that is partly new.
    """
    comments: list[StatementNode] = []
    for node in added:
        if node.is_comment:
            comments.append(node)
            continue
        if node not in duplicates:
            yield from comments
        comments = []
    if not all(comment in duplicates for comment in comments):
        yield from comments


def _apply_renames_to_subtree(
    node: StatementNode, edit: ReplaceRange, our_block: StatementNode, context: MergeContext
) -> StatementNode:
    """Return their `node` as it would read in `our_block`: a copy if anything is renamed."""
    header = node.header
    if node.is_code:
        header = context.adapter.apply_renames(node, edit.base_block, our_block).header
    children = [
        _apply_renames_to_subtree(child, edit, our_block, context) for child in node.children
    ]
    if header == node.header and children == node.children:
        return node
    return replace(node, header=header, children=children)


def _has_new_continuation(their_node: StatementNode, context: MergeContext) -> bool:
    is_next_new = their_node.next_sibling not in context.their_matching.base_of
    return their_node.has_continuation and is_next_new


def _find_duplicate(
    node: StatementNode,
    candidates: list[StatementNode],
    gap: InsertionGap,
    editor: TreeEditor,
    *,
    is_pinned: bool,
) -> _DuplicateMatch:
    """Search our `candidates` for a duplicate of the added `node`, best kind of match first.

    If `is_pinned`, a new clause continues `node`, and would be cut off by a match outside `gap`.
    """
    if not candidates:
        return _DuplicateMatch()
    gap_nodes = set(gap.nodes)
    candidates = sorted(candidates, key=lambda candidate: candidate not in gap_nodes)
    if not node.is_code:
        return _find_duplicate_text(node, candidates, gap)

    equivalents = [candidate for candidate in candidates if is_equivalent_subtree(node, candidate)]
    for candidate in equivalents:
        if candidate.is_continuation == node.is_continuation and (
            candidate in gap_nodes
            or (not is_pinned and _is_position_irrelevant(node, candidate, gap, editor))
        ):
            return _DuplicateMatch(candidate)
    if has_distinctive_header(node) and not node.is_continuation:
        for candidate in equivalents:
            if block := next(
                (ancestor for ancestor in candidate.iter_ancestors() if ancestor in gap_nodes), None
            ):
                reason = create_diagnostic(
                    codes.DUPLICATE_IN_NESTED_BLOCK,
                    code=node.display_name,
                    block=block.display_name,
                )
                return _DuplicateMatch(candidate, reason)
    for candidate in candidates:
        if _is_conflicting_addition(node, candidate, gap):
            if not _is_superset(candidate, node):
                raise MergeConflictError(codes.BOTH_ADDED, code=node.display_name)
            reason = create_diagnostic(codes.DUPLICATE_EXTENDED, code=node.display_name)
            return _DuplicateMatch(candidate, reason)
    if gap.block.body_scope.is_function and (similar := _find_similar_statement(node, candidates)):
        reason = create_diagnostic(codes.SIMILAR_CODE_ADDED, our_code=similar.display_name)
        return _DuplicateMatch(None, reason)
    return _DuplicateMatch()


def _find_duplicate_text(
    node: StatementNode, candidates: list[StatementNode], gap: InsertionGap
) -> _DuplicateMatch:
    """Find an equal comment in the block, or a docstring of the same definition or field."""
    for candidate in candidates:
        if candidate.parent is not gap.block or candidate.documented_name != node.documented_name:
            continue
        is_same_docstring = node.is_docstring and (node.documented_name or candidate in gap.nodes)
        if candidate.tokens == node.tokens or is_same_docstring:
            return _DuplicateMatch(candidate)
    return _DuplicateMatch()


def _find_similar_statement(
    node: StatementNode, candidates: list[StatementNode]
) -> StatementNode | None:
    """Return the first of `candidates` that may do the same as `node`."""
    is_trivial = (
        not has_distinctive_header(node)
        and not node.children
        and node.subject_name in ("", "return")
    )
    if is_trivial or node.is_definition or node.is_continuation:
        return None
    key = get_call_key(node)
    for candidate in candidates:
        if key is not None and get_call_key(candidate) not in (None, key) and not _is_message(key):
            continue  # two registrations under different keys
        is_similar = compute_similarity(node, candidate) >= MIN_REDUNDANT_SIMILARITY
        if is_similar or _is_same_target_overwritten(node, candidate):
            return candidate
    return None


def _is_message(text: str) -> bool:
    return len(text.split()) != 1


def _is_position_irrelevant(
    node: StatementNode, duplicate: StatementNode, gap: InsertionGap, editor: TreeEditor
) -> bool:
    """Return whether `duplicate`, which is outside `gap`, has the effect of `node` inside it."""
    if duplicate.parent is not gap.block:
        return False
    if node.is_definition:
        return True
    if not has_distinctive_header(node) and not node.subject_name:
        return False
    if gap.block.kind in NAMESPACE_KINDS:
        return True
    children, index = gap.block.children, duplicate.sibling_index
    between = editor.filter_undeleted(children[gap.stop : index] or children[index + 1 : gap.start])
    return compute_effects([node]).commutes_with(compute_effects(between))


def _is_conflicting_addition(
    node: StatementNode, our_node: StatementNode, gap: InsertionGap
) -> bool:
    """Return whether one of the two added nodes would override or repeat the other."""
    if our_node.parent is not gap.block:
        return False
    if node.is_definition:
        is_redefinable = not _REDEFINING_DECORATORS.isdisjoint(node.words | our_node.words)
        return node.subject_name == our_node.subject_name and not is_redefinable
    is_in_gap = our_node in gap.nodes
    if node.kind in FINAL_CLAUSE_KINDS:
        # They conflict only if both continue the statement that precedes the gap.
        preceding_nodes = gap.block.children[gap.start : our_node.sibling_index]
        return is_in_gap and all(other.is_continuation for other in preceding_nodes)
    if _is_same_target_overwritten(node, our_node):
        return (
            is_in_gap or gap.block.kind in NAMESPACE_KINDS or gap.block.subject_name == "__init__"
        )
    return (
        is_in_gap
        and bool(node.children)
        and has_distinctive_header(node)
        and compute_similarity(node, our_node) >= MIN_CONFLICTING_CLAUSE_SIMILARITY
    )


def _is_same_target_overwritten(left: StatementNode, right: StatementNode) -> bool:
    """Return whether both statements assign the same target without reading it.

    `x += 1` and `x = f(x)` build on the previous value, so they can follow each other.
    """
    target = left.subject_name
    if left.kind is not StatementKind.SIMPLE or not target or target != right.subject_name:
        return False
    both_effects = compute_effects([left]), compute_effects([right])
    return all(target in effects.writes and target not in effects.reads for effects in both_effects)


def _is_superset(outer: StatementNode, inner: StatementNode) -> bool:
    """Return whether `outer` is `inner` with zero or more statements inserted at any depth."""
    if not has_equivalent_header(outer, inner):
        return False
    # The iterator is shared, so the children must occur in the same order.
    outer_children = iter(filter_code(outer.children))
    return all(
        any(_is_superset(outer_child, inner_child) for outer_child in outer_children)
        for inner_child in filter_code(inner.children)
    )
