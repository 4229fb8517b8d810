"""Apply a `ReplaceRange`: insert, move and remove nodes."""

from collections.abc import Iterator

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import MergeConflictError, create_diagnostic
from patcher.merge.edit_script.blank_lines import normalize_surrounding_blank_lines
from patcher.merge.edit_script.clauses import check_competing_clauses, join_leading_clauses
from patcher.merge.edit_script.deletion import check_missing_nodes, plan_deletion
from patcher.merge.edit_script.duplicates import (
    DuplicateAnalysis,
    InsertionSegment,
    analyze_duplicates,
    find_duplicate_move,
    report_omitted_comment,
)
from patcher.merge.edit_script.imports import parse_imported_names, replace_imported_names
from patcher.merge.edit_script.locator import InsertionGap, InsertionPoint
from patcher.merge.edit_script.merge_context import MergeContext
from patcher.merge.edit_script.moved_code import (
    MovedRun,
    check_moved_run,
    find_our_run,
    group_added_nodes,
    has_moved_code,
    iter_moved_runs,
)
from patcher.merge.edit_script.operations import ReplaceRange
from patcher.merge.tree.statements import StatementNode
from patcher.syntax.tokens import IndentedText


def split_replacement(edit: ReplaceRange) -> Iterator[ReplaceRange]:
    """Split an edit of declarations into one insertion, and one deletion for each removed node.

    A conflict about one declaration then does not block the others. Any other edit stays whole.
    """
    has_clause = any(
        node.children and not node.is_definition for node in (*edit.removed, *edit.added)
    )
    if edit.is_in_function or has_clause or not edit.removed:
        yield edit
        return
    if edit.added:
        yield edit._replace(stop=edit.start)
    yield from map(ReplaceRange.for_deletion, edit.removed)


def apply_replacement(edit: ReplaceRange, context: MergeContext) -> list[StatementNode]:
    """Apply the insertions and moves of `edit`, and record its result.

    Return our nodes that it deletes. The caller passes them to `delete_nodes` after all edits,
    because a later edit may move a node out of one of them.
    """
    try:
        if our_nodes := find_duplicate_move(edit, context):
            notes = report_omitted_comment(edit.added, our_nodes)
            context.recorder.record_upstreamed(our_nodes, edit.base_block, notes)
            return []
        return _RangeReplacer(edit, context).apply_edit()
    except MergeConflictError as error:
        our_nodes = _find_or_mark_position(edit, context)
        indent = context.editor.get_indent(our_nodes[0])
        context.recorder.record_conflict(
            our_nodes,
            edit.base_block,
            error.diagnostic,
            base_text=_join_source_texts(edit.removed, indent),
            their_text=_join_source_texts(edit.added, indent),
        )
        return []


class _RangeReplacer:
    """Applies one edit. Every `MergeConflictError` is raised before the first change to a tree."""

    def __init__(self, edit: ReplaceRange, context: MergeContext) -> None:
        self._edit, self._context, self._editor = edit, context, context.editor
        self._review_reasons: list[Diagnostic] = []
        self._our_runs: dict[StatementNode, list[StatementNode]] = {}
        """For the first base node of each moved run, our nodes to move."""
        for run in iter_moved_runs(edit.added, context):
            our_nodes = self._our_runs[run.base_nodes[0]] = find_our_run(run, context)
            self._review_reasons += check_moved_run(run, our_nodes, context)
        self._moved_nodes = [node for nodes in self._our_runs.values() for node in nodes]
        self._deletion = plan_deletion(edit, self._moved_nodes, context)
        self._review_reasons += self._deletion.review_reasons

    def apply_edit(self) -> list[StatementNode]:
        """Insert and move nodes, record the result, and return our nodes to delete."""
        edit, context, nodes_to_delete = self._edit, self._context, self._deletion.our_nodes
        replaced_nodes = _find_replaced_nodes(edit, context)
        if edit.added:
            inserted_nodes = self._insert_added_nodes()
            if inserted_nodes or nodes_to_delete:
                self._record_applied(inserted_nodes, replaced_nodes)
        else:
            check_missing_nodes(self._deletion, edit, context)
            if replaced_nodes or nodes_to_delete:
                self._record_applied([], replaced_nodes)
            else:
                our_nodes = _find_or_mark_position(edit, context)
                context.recorder.record_upstreamed(our_nodes, edit.base_block)
        return nodes_to_delete

    def _record_applied(
        self, inserted_nodes: list[StatementNode], replaced_nodes: list[StatementNode]
    ) -> None:
        """Record the edit. `replaced_nodes` are those that were in the range before any move."""
        our_nodes = _find_replaced_nodes(self._edit, self._context)
        if inserted_nodes:
            block = inserted_nodes[0].parent
            our_nodes = [node for node in our_nodes if node.parent is block] + inserted_nodes
        our_nodes = our_nodes or self._deletion.our_nodes[-1:]
        indent = self._editor.get_indent(our_nodes[0])
        self._context.recorder.record_applied(
            our_nodes,
            self._edit.base_block,
            self._review_reasons,
            base_text=_join_source_texts(self._edit.removed, indent),
            our_text=_join_source_texts(replaced_nodes, indent),
        )

    def _insert_added_nodes(self) -> list[StatementNode]:
        """Insert the added nodes that ours lacks, and return them."""
        edit, context = self._edit, self._context
        gap = self._find_gap()
        self._check_moves_are_possible(gap)
        analysis = analyze_duplicates(edit, gap, context)
        new_nodes = [node for segment in analysis.segments for node in segment.their_nodes]
        adds_code = any(node.is_non_import_code for node in new_nodes)
        if adds_code:
            self._check_removed_nodes_exist()
        elif not analysis.duplicates:
            check_missing_nodes(self._deletion, edit, context)
        points = [
            context.locator.choose_insertion_point(segment.gap, edit, segment.their_nodes)
            for segment in analysis.segments
        ]

        self._record_duplicates(analysis, adds_code=adds_code)
        if adds_code:
            self._review_reasons += [
                *gap.review_reasons,
                *analysis.review_reasons,
                *self._check_surroundings(gap, new_nodes),
                *(reason for point in points for reason in point.review_reasons),
            ]
        else:  # an import has effects too
            reasons = (reason for point in points for reason in point.review_reasons)
            self._review_reasons += [item for item in reasons if item.code == codes.ORDER_UNCERTAIN]
        return self._insert_segments(gap.block, analysis.segments, points)

    def _find_gap(self) -> InsertionGap:
        """Return the position of the replaced nodes, or else the gap between the neighbors."""
        edit, locator = self._edit, self._context.locator
        base_nodes = [node for node in edit.removed if not node.is_comment]
        our_nodes = []
        for base_node in base_nodes:
            if base_node in self._our_runs:
                our_nodes += self._our_runs[base_node]
            elif our_node := locator.find_original_position(base_node):
                our_nodes.append(our_node)
        moved_subtrees = {node for root in self._moved_nodes for node in root.walk()}
        moved_roots = moved_subtrees.intersection(our_nodes)
        our_nodes = [node for node in our_nodes if moved_roots.isdisjoint(node.iter_ancestors())]

        block_count = len({node.parent for node in our_nodes})
        if not our_nodes or (block_count > 1 and not edit.is_in_function):
            return locator.find_gap(edit)
        block = our_nodes[0].parent
        if block_count > 1 or block is None:
            raise MergeConflictError(codes.RANGE_SPLIT, code=base_nodes[0].display_name)
        indexes = [node.sibling_index for node in our_nodes]
        if edit.is_in_function:
            for node in self._editor.filter_undeleted(block.children[min(indexes) : max(indexes)]):
                if node.is_code and node not in our_nodes and node not in moved_subtrees:
                    raise MergeConflictError(codes.RANGE_INTERLEAVED, our_code=node.display_name)
        return InsertionGap(block, min(indexes), min(indexes))

    def _check_moves_are_possible(self, gap: InsertionGap) -> None:
        """Raise `MergeConflictError` if a node would be moved twice, or into its own subtree."""
        moved_nodes = self._moved_nodes
        immovable_nodes = {
            *gap.block.iter_self_and_ancestors(),
            *self._context.locator.move_placeholders,
        }
        if len(set(moved_nodes)) < len(moved_nodes) or not immovable_nodes.isdisjoint(moved_nodes):
            raise MergeConflictError(codes.BOTH_MOVED, code=moved_nodes[0].display_name)

    def _check_removed_nodes_exist(self) -> None:
        """Raise `MergeConflictError` if ours lacks a statement that theirs replaces with code."""
        for node in self._deletion.missing_nodes:
            if node.tokens != ("pass",):
                raise MergeConflictError(codes.BOTH_REPLACED, code=node.display_name)

    def _record_duplicates(self, analysis: DuplicateAnalysis, *, adds_code: bool) -> None:
        recorder, base_block = self._context.recorder, self._edit.base_block
        for their_node, our_node in analysis.duplicates.items():
            notes = report_omitted_comment([their_node], [our_node])
            recorder.record_upstreamed([our_node], base_block, notes)
        if analysis.duplicates and analysis.review_reasons and not adds_code:
            # No inserted code can carry the reasons, so the last duplicate does.
            our_node = next(reversed(analysis.duplicates.values()))
            our_text = _join_source_texts([our_node], self._editor.get_indent(our_node))
            recorder.record_applied(
                [our_node], base_block, analysis.review_reasons, our_text=our_text
            )

    def _check_surroundings(
        self, gap: InsertionGap, new_nodes: list[StatementNode]
    ) -> list[Diagnostic]:
        """Return the review reasons for our changes to the block that receives `new_nodes`."""
        edit, scope_changes = self._edit, self._context.scope_changes
        reasons = scope_changes.check_block_moved(edit.base_block, gap.block)
        unmoved_nodes = [node for node in new_nodes if not has_moved_code(node, self._context)]
        reasons += scope_changes.check_name_collisions(unmoved_nodes, edit.base_block, gap.block)
        if not edit.is_in_function:
            return reasons + scope_changes.check_reduced_to_shim(edit.base_block, gap.block)

        # The position is ambiguous only if every neighbor has a new number of copies.
        neighbors = [*edit.preceding[:1], *edit.following[:1]]
        count_reasons = [scope_changes.check_occurrence_count(node) for node in neighbors]
        if count_reasons and all(count_reasons):
            reasons += count_reasons[0]
        if gap.missing_preceding and gap.missing_following:
            reasons.append(create_diagnostic(codes.CONTEXT_REWRITTEN))
        return reasons

    def _insert_segments(
        self, block: StatementNode, segments: list[InsertionSegment], points: list[InsertionPoint]
    ) -> list[StatementNode]:
        """Insert each of `segments` into `block` at its point, and return the inserted nodes."""
        editor = self._editor
        # Mark every position first, from the bottom up, because an insertion shifts later indexes.
        placeholders = [
            editor.insert_placeholder(block, point.child_index) for point in reversed(points)
        ]
        inserted_nodes = []
        for (their_nodes, _), placeholder in zip(segments, reversed(placeholders), strict=True):
            nodes = self._build_nodes(their_nodes, block)
            editor.insert_nodes(block, placeholder.sibling_index, nodes)
            if their_nodes[-1] is self._edit.added[-1]:
                self._review_reasons += join_leading_clauses(nodes, self._edit, editor)
            for node in nodes:
                self._review_reasons += check_competing_clauses(
                    node, self._context.our_matching, editor
                )
            normalize_surrounding_blank_lines(editor, nodes, their_nodes, self._deletion.our_nodes)
            inserted_nodes += nodes
        return inserted_nodes

    def _build_nodes(
        self, their_nodes: list[StatementNode], block: StatementNode
    ) -> list[StatementNode]:
        """Return detached nodes for `their_nodes`: copies of new ones, and ours for moved ones."""
        nodes = []
        for group in group_added_nodes(their_nodes, self._context):
            if isinstance(group, MovedRun):
                for node in self._our_runs[group.base_nodes[0]]:
                    self._context.locator.move_placeholders[node] = self._editor.detach_node(node)
                    nodes.append(node)
            else:
                nodes.append(self._copy_subtree(group, block))
        return nodes

    def _copy_subtree(self, their_node: StatementNode, block: StatementNode) -> StatementNode:
        """Return a copy of the new `their_node`, adapted to our imports and renames in `block`."""
        context, editor = self._context, self._editor
        copy = editor.copy_node(their_node, block.root)
        if their_node.is_import and their_node in self._edit.added:
            our_imports = context.our_additions.get_imports(block)
            names = parse_imported_names(their_node.header)
            new_names = [name for name in names if name not in our_imports]
            editor.set_header(copy, replace_imported_names(their_node.header, new_names or names))
        elif their_node.is_non_import_code:
            adapted = context.adapter.adapt_insertion(their_node, self._edit.base_block, block)
            editor.set_header(copy, adapted.header)
            self._review_reasons += adapted.review_reasons
        editor.insert_nodes(copy, 0, self._build_nodes(their_node.children, block))
        return copy


def _find_replaced_nodes(edit: ReplaceRange, context: MergeContext) -> list[StatementNode]:
    """Return our nodes at the positions of `edit.removed`, as far as they are in one block."""
    our_nodes = list(filter(None, map(context.locator.find_original_position, edit.removed)))
    return [node for node in our_nodes if node.parent is our_nodes[0].parent]


def _find_or_mark_position(edit: ReplaceRange, context: MergeContext) -> list[StatementNode]:
    """Return our nodes that `edit` replaces, or else a new placeholder near its position."""
    if our_nodes := _find_replaced_nodes(edit, context):
        return our_nodes
    return [context.editor.insert_placeholder(*context.locator.find_nearest_position(edit))]


def _join_source_texts(nodes: list[StatementNode], indent: str) -> str:
    return "".join(IndentedText(node.source_text, node.indent).reindent(indent) for node in nodes)
