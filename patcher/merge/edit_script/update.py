"""Apply an `Update`: merge the edit of theirs to one node's header and leading trivia."""

import re

from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import MergeConflictError, create_diagnostic
from patcher.merge.edit_script.clauses import check_competing_clauses
from patcher.merge.edit_script.code_adapter import AdaptedHeader
from patcher.merge.edit_script.duplicates import report_omitted_comment
from patcher.merge.edit_script.import_update import add_names_of_missing_import, apply_import_update
from patcher.merge.edit_script.merge_context import MergeContext
from patcher.merge.edit_script.operations import ReplaceRange, Update
from patcher.merge.edit_script.recorder import BlankLineEdit
from patcher.merge.expressions.errors import ExpressionConflictError
from patcher.merge.expressions.statement_merge import merge_header
from patcher.merge.expressions.text_merge import (
    merge_inline_comments,
    merge_leading_trivia,
    merge_text,
)
from patcher.merge.tree.equivalence import (
    has_equivalent_header,
    has_same_spelling,
    is_string_statement,
    replace_elif_with_if,
)
from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.syntax.tokens import IndentedText, find_comments


def apply_update(edit: Update, context: MergeContext) -> None:
    """Apply `edit` to our match of its node, and record the result."""
    base_node, their_node = edit.base_node, edit.their_node
    our_node = context.our_matching.target_of.get(base_node)
    if our_node is None:
        _handle_missing_node(edit, context)
        return
    _update_leading_trivia(edit, our_node, context)
    if base_node.header.text == their_node.header.reindent(base_node.indent):
        return
    if base_node.is_import and base_node.header.reindent("") != our_node.header.reindent(""):
        apply_import_update(edit, our_node, context)
        return
    try:
        _update_header(edit, our_node, context)
    except MergeConflictError as error:
        context.recorder.record_conflict(
            [our_node],
            base_node,
            error.diagnostic,
            base_text=base_node.header.reindent(our_node.indent),
            their_text=their_node.header.reindent(our_node.indent),
            is_header_only=True,
        )


def _update_leading_trivia(edit: Update, our_node: StatementNode, context: MergeContext) -> None:
    indent, our_trivia = our_node.indent, context.editor.get_leading_trivia(our_node)
    versions = (edit.base_node.leading_trivia, our_trivia, edit.their_node.leading_trivia)
    text = merge_leading_trivia(*(trivia.reindent(indent) for trivia in versions))
    if text == our_trivia.reindent(indent):
        return
    context.editor.set_leading_trivia(our_node, IndentedText(text, indent))
    result = context.recorder.record_applied(
        [our_node], edit.base_node, our_text=our_node.header.text, is_header_only=True
    )
    if text.split() == our_trivia.text.split():
        context.recorder.blank_line_edits[our_node] = BlankLineEdit(our_trivia, result)


def _update_header(edit: Update, our_node: StatementNode, context: MergeContext) -> None:
    """Merge the three headers into `our_node`, or raise `MergeConflictError`."""
    base_node, their_node = edit.base_node, edit.their_node
    try:
        if base_node.is_code:
            header, review_reasons = _merge_code(edit, our_node, context)
        else:
            header, review_reasons = _merge_comment_or_docstring(edit, our_node)
    except ExpressionConflictError:
        raise MergeConflictError(
            codes.BOTH_MODIFIED, our_code=our_node.header_code, their_code=their_node.header_code
        ) from None

    if header.reindent(our_node.indent) == our_node.header.text:
        known_comments = find_comments(base_node.header.text + our_node.header.text)
        omitted_comments = sorted(set(find_comments(their_node.header.text)) - set(known_comments))
        notes = [
            create_diagnostic(codes.COMMENT_OMITTED, comment=text) for text in omitted_comments
        ]
        context.recorder.record_upstreamed([our_node], base_node, notes)
    elif base_node.is_import:
        apply_import_update(edit, our_node, context)
    else:
        context.editor.set_header(our_node, header)
        context.editor.origins[our_node] = their_node
        if not _is_cosmetic(edit):
            review_reasons += context.scope_changes.check_edited_node(base_node, our_node)
            review_reasons += check_competing_clauses(
                our_node, context.our_matching, context.editor
            )
        context.recorder.record_applied(
            [our_node],
            base_node,
            review_reasons,
            base_text=base_node.header.reindent(our_node.indent),
            our_text=our_node.header.text,
            is_header_only=True,
        )


def _merge_code(edit: Update, our_node: StatementNode, context: MergeContext) -> AdaptedHeader:
    """Return the merged header of a statement or a clause."""
    base_node, their_node = edit.base_node, edit.their_node
    base_header, (their_header, review_reasons) = _apply_our_renames(edit, our_node, context)
    becomes_continuation = their_node.is_continuation and not (
        base_node.is_continuation or our_node.is_continuation
    )
    if becomes_continuation and not _has_intended_predecessor(edit, our_node, context):
        raise MergeConflictError(codes.COMPOUND_STATEMENT_REWRITTEN, code=their_node.display_name)
    if base_node.header.text == our_node.header.reindent(base_node.indent):
        return AdaptedHeader(their_header, review_reasons)

    has_body = bool(base_node.children)
    base, ours, theirs = (
        replace_elif_with_if(header.reindent(""))
        for header in (base_header, our_node.header, their_header)
    )
    code, needs_review = merge_header(base, ours, theirs, has_body=has_body)
    if has_same_spelling(code, ours, has_body=has_body) and not _is_cosmetic(edit):
        code = ours  # ours already has the edit, and its comments stand for theirs
    else:
        code = merge_inline_comments(code, base, ours, theirs)
    is_keyword_changed_by_ours = our_node.is_continuation != base_node.is_continuation
    is_continuation = (our_node if is_keyword_changed_by_ours else their_node).is_continuation
    if base_node.kind is StatementKind.IF and is_continuation:
        code = re.sub(r"(?m)^if\b", "elif", code, count=1)
    if code == our_node.header.reindent(""):
        return AdaptedHeader(our_node.header, [])
    if needs_review:
        review_reasons.append(create_diagnostic(codes.EDITS_COMBINED, code=base_node.display_name))
    return AdaptedHeader(IndentedText(code, ""), review_reasons)


def _apply_our_renames(
    edit: Update, our_node: StatementNode, context: MergeContext
) -> tuple[IndentedText, AdaptedHeader]:
    """Return the headers of the base and of theirs, with our renames applied to both."""
    base_node, their_node = edit.base_node, edit.their_node
    if base_node.is_definition:
        # A renamed parameter is our edit to this very header, which the merge handles.
        return base_node.header, AdaptedHeader(their_node.header, [])
    base_header, base_reasons = context.adapter.apply_renames(base_node, base_node, our_node)
    their_header, their_reasons = context.adapter.apply_renames(their_node, base_node, our_node)
    # A rename needs a review only if theirs adds or removes a use of the name.
    review_reasons = [
        reason
        for reason in (*their_reasons, *base_reasons)
        if their_reasons.count(reason) != base_reasons.count(reason)
    ]
    return base_header, AdaptedHeader(their_header, review_reasons)


def _has_intended_predecessor(edit: Update, our_node: StatementNode, context: MergeContext) -> bool:
    """Return whether an `if` that theirs turns into `elif` continues the same statement in ours."""
    their_predecessor = edit.their_node.previous_sibling
    assert their_predecessor
    base_predecessor = context.their_matching.base_of.get(their_predecessor)
    if base_predecessor is None or base_predecessor.next_sibling is not edit.base_node:
        return True  # another edit of theirs puts the predecessor there
    our_predecessor = context.our_matching.target_of.get(base_predecessor)
    return our_predecessor is not None and our_predecessor.next_sibling is our_node


def _merge_comment_or_docstring(edit: Update, our_node: StatementNode) -> AdaptedHeader:
    base_node, their_node = edit.base_node, edit.their_node
    is_changed_by_ours = base_node.header.reindent("") != our_node.header.reindent("")
    if is_changed_by_ours and base_node.tokens == their_node.tokens:
        return AdaptedHeader(our_node.header, [])  # theirs only reformats it
    if base_node.is_docstring and base_node.tokens == our_node.tokens:
        return AdaptedHeader(their_node.header, [])  # ours at most reformats it
    versions = (node.header.reindent(our_node.indent) for node in (base_node, our_node, their_node))
    text, has_overlap = merge_text(*versions)
    if base_node.is_docstring and not is_string_statement(text.lstrip()):
        raise ExpressionConflictError  # the merged lines are not a single string literal
    review_reasons = [create_diagnostic(codes.TEXT_COMBINED)] if has_overlap else []
    return AdaptedHeader(IndentedText(text, our_node.indent), review_reasons)


def _handle_missing_node(edit: Update, context: MergeContext) -> None:
    """Record the result of an update whose node has no match in ours."""
    base_node, their_node, recorder = edit.base_node, edit.their_node, context.recorder
    if base_node.is_import:
        add_names_of_missing_import(edit, context)
    base_range = ReplaceRange.for_deletion(base_node)
    gap = context.locator.try_find_gap(base_range)
    for our_node in context.our_matching.filter_unmatched_target(gap.nodes if gap else []):
        if has_equivalent_header(our_node, their_node):
            notes = report_omitted_comment([their_node], [our_node])
            recorder.record_upstreamed([our_node], base_node, notes)
            return

    def mark_position() -> list[StatementNode]:
        position = context.locator.find_nearest_position(base_range)
        return [context.editor.insert_placeholder(*position)]

    added_comments = _get_own_comments(their_node) - _get_own_comments(base_node)
    if base_node.is_non_import_code and not _is_cosmetic(edit):
        recorder.record_conflict(
            mark_position(),
            base_node,
            create_diagnostic(codes.MODIFIED_CODE_MISSING, code=base_node.display_name),
            base_text=base_node.header.text,
            their_text=their_node.header.text,
        )
    elif added_comments or (base_node.is_docstring and base_node.tokens != their_node.tokens):
        comment = "\n".join(sorted(added_comments)) or their_node.header.text
        reason = create_diagnostic(codes.COMMENTED_CODE_MISSING, comment=comment)
        recorder.record_applied(mark_position(), base_node, [reason])


def _get_own_comments(node: StatementNode) -> set[str]:
    """Return the comments in the leading trivia and the header of `node`."""
    return set(find_comments(node.leading_trivia.text + node.header.text))


def _is_cosmetic(edit: Update) -> bool:
    """Return whether `edit` changes only the layout and the comments of its node."""
    base_node, their_node = edit.base_node, edit.their_node
    has_same_keyword = base_node.is_continuation == their_node.is_continuation
    return has_same_keyword and has_equivalent_header(base_node, their_node)
