"""Delete the nodes that theirs removes, unless that would discard an edit of ours."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from patcher._util.similarity import dice_coefficient
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import MergeConflictError, create_diagnostic
from patcher.merge.edit_script.imports import (
    get_imported_names,
    parse_imported_names,
    set_imported_names,
)
from patcher.merge.edit_script.merge_context import MergeContext
from patcher.merge.edit_script.operations import ReplaceRange
from patcher.merge.matching.move_constraints import is_in_unrelated_class
from patcher.merge.tree.equivalence import (
    differs_only_in_message_or_annotation,
    has_equivalent_header,
    is_equivalent_code,
)
from patcher.merge.tree.statements import StatementNode, filter_code
from patcher.syntax.tokens import find_comments

MIN_REPLACEMENT_SIMILARITY = 0.3
"""An addition of ours that is this similar to removed statements is their replacement."""


class DeletionPlan(NamedTuple):
    our_nodes: list[StatementNode]
    """The nodes to delete, children before their parents."""
    missing_nodes: list[StatementNode]
    """The removed statements of the base that have no match in ours."""
    review_reasons: list[Diagnostic]


def plan_deletion(
    edit: ReplaceRange, moved_nodes: Collection[StatementNode], context: MergeContext
) -> DeletionPlan:
    """Return what removing `edit.removed` means in ours, without changing anything.

    `moved_nodes` are our nodes that `edit` moves elsewhere. Raise `MergeConflictError` if ours
    modified or extended a removed node.
    """
    plan = DeletionPlan([], [], [])
    for base_node in _iter_deleted_nodes(edit.removed, context):
        our_node = context.our_matching.target_of.get(base_node)
        if our_node is None:
            if base_node.is_non_import_code:
                plan.missing_nodes.append(base_node)
            continue
        if base_node.is_comment and base_node.tokens != our_node.tokens:
            continue  # ours rewrote the comment, so it stays
        check_same_class(base_node, our_node, context)
        if not base_node.is_import:
            plan.review_reasons.extend(_check_unmodified(base_node, our_node, context))
        _check_not_extended(base_node, our_node, moved_nodes, context)
        plan.our_nodes.append(our_node)
        if base_node.parent is edit.base_block and base_node.is_non_import_code:
            plan.review_reasons.extend(context.scope_changes.check_edited_node(base_node, our_node))
    return plan


def check_same_class(
    base_node: StatementNode, our_node: StatementNode, context: MergeContext
) -> None:
    """Raise `MergeConflictError` if removing `our_node` would edit an unrelated class."""
    if base_node.is_code and is_in_unrelated_class(base_node, our_node, context.our_matching):
        raise MergeConflictError(
            codes.REMOVED_CODE_ELSEWHERE,
            code=base_node.display_name,
            our_scope=our_node.enclosing_scope.symbol,
        )


def check_missing_nodes(plan: DeletionPlan, edit: ReplaceRange, context: MergeContext) -> None:
    """Raise `MergeConflictError` unless ours simply removed `plan.missing_nodes` too.

    Ours may instead have rewritten them, or removed or moved their whole scope.
    """
    if not plan.missing_nodes:
        return
    base_scope = edit.base_block.body_scope
    our_scope = context.our_matching.target_of.get(base_scope)
    if not plan.our_nodes and (our_scope is None or not our_scope.source_text):
        raise MergeConflictError(codes.MODIFIED_CODE_MISSING, code=base_scope.display_name)
    if not edit.is_in_function:
        return

    missing_words = frozenset().union(*(node.words for node in plan.missing_nodes))
    gap_nodes = context.locator.find_gap(edit).nodes
    additions = [node for node in filter_code(gap_nodes) if node in context.our_additions]
    replacements = [
        node
        for addition in additions
        for node in addition.walk()
        if dice_coefficient(node.words, missing_words) >= MIN_REPLACEMENT_SIMILARITY
    ]
    if not replacements and len(gap_nodes) == 1:
        replacements = additions  # a single statement at the same position, however different
    if replacements:
        raise MergeConflictError(
            codes.REMOVED_CODE_MODIFIED,
            base_code=plan.missing_nodes[0].display_name,
            our_code=replacements[0].display_name,
        )


def delete_nodes(our_nodes: list[StatementNode], context: MergeContext) -> None:
    """Delete the planned `our_nodes` of a whole file. Every move must have been applied first."""
    for node in our_nodes:
        _delete_node(node, context)
    editor = context.editor
    for block in dict.fromkeys(node.parent for node in our_nodes):
        if block is None or block.parent is None or editor.is_in_deleted_subtree(block):
            continue
        if all(node.is_comment for node in editor.filter_undeleted(block.children)):
            _restore_empty_block(
                block, [node for node in our_nodes if node.parent is block], context
            )


def _iter_deleted_nodes(
    base_nodes: list[StatementNode], context: MergeContext
) -> Iterator[StatementNode]:
    """Yield the subtrees of `base_nodes` in post-order, without the subtrees that theirs moves."""
    for node in base_nodes:
        if not context.is_moved_by_theirs(node):
            yield from _iter_deleted_nodes(node.children, context)
            yield node


def _check_unmodified(
    base_node: StatementNode, our_node: StatementNode, context: MergeContext
) -> list[Diagnostic]:
    """Raise if ours changed the behavior of the header. Return a reason if it changed only text."""
    if base_node.is_continuation == our_node.is_continuation:
        renamed_header = context.adapter.apply_renames(base_node, base_node, our_node).header
        if has_equivalent_header(base_node, our_node) or is_equivalent_code(
            renamed_header.reindent(""),
            our_node.header.reindent(""),
            has_body=bool(base_node.children),
        ):
            return []
        if base_node.is_docstring or differs_only_in_message_or_annotation(base_node, our_node):
            return [create_diagnostic(codes.REMOVED_CODE_REWORDED, code=base_node.display_name)]
    raise MergeConflictError(
        codes.REMOVED_CODE_MODIFIED, base_code=base_node.header_code, our_code=our_node.header_code
    )


def _check_not_extended(
    base_node: StatementNode,
    our_node: StatementNode,
    moved_nodes: Collection[StatementNode],
    context: MergeContext,
) -> None:
    """Raise `MergeConflictError` if ours added a child, a clause or a field docstring."""
    dependents = list(our_node.children)
    next_node = our_node.next_sibling
    if next_node and next_node.is_continuation and not our_node.is_continuation:
        dependents.append(next_node)
    dependents = [node for node in dependents if not node.is_docstring]
    if (
        next_node
        and next_node.documented_name
        and next_node.documented_name == our_node.subject_name
    ):
        dependents.append(next_node)
    for node in dependents:
        if node in context.our_additions and node not in moved_nodes:
            raise MergeConflictError(
                codes.REMOVED_CODE_EXTENDED, code=base_node.display_name, our_code=node.display_name
            )


def _delete_node(node: StatementNode, context: MergeContext) -> None:
    """Delete `node`, keeping the names that ours added to an import and reporting its comments."""
    editor, recorder = context.editor, context.recorder
    base_node = context.our_matching.base_of[node]
    if node.is_import:
        base_names = {name.to_eager() for name in parse_imported_names(base_node.header)}
        added_names = [
            name for name in get_imported_names(editor, node) if name.to_eager() not in base_names
        ]
        if added_names:
            set_imported_names(editor, node, added_names)
            return

    remaining_children = editor.filter_undeleted(node.children)
    if remaining_code := filter_code(remaining_children):
        diagnostic = create_diagnostic(
            codes.REMOVED_CODE_EXTENDED,
            code=base_node.display_name,
            our_code=remaining_code[0].display_name,
        )
        recorder.record_conflict(
            [node], base_node, diagnostic, base_text=base_node.source_text, their_text=""
        )
        return

    base_comments = find_comments(base_node.source_text)
    texts = (owner.leading_trivia.text + owner.header.text for owner in (node, *remaining_children))
    our_comments = (comment for text in texts for comment in find_comments(text))
    if added_comment := next((text for text in our_comments if text not in base_comments), None):
        reason = create_diagnostic(codes.COMMENT_REMOVED, comment=added_comment)
        recorder.record_applied([node], base_node, [reason], our_text=node.source_text)
    editor.delete_node(node)


def _restore_empty_block(
    block: StatementNode, deleted_nodes: list[StatementNode], context: MergeContext
) -> None:
    """Undo the deletions that left `block` without a statement, and record a conflict."""
    for node in deleted_nodes:
        context.editor.restore_subtree(node)
    base_node = context.our_matching.base_of[deleted_nodes[0]]
    diagnostic = create_diagnostic(
        codes.EMPTY_BLOCK, code=base_node.display_name, block=block.display_name
    )
    context.recorder.record_conflict(
        deleted_nodes, base_node, diagnostic, base_text=base_node.source_text, their_text=""
    )
