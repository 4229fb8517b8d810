"""Keep each `elif`, `else`, `except` and `finally` with the statement that it continues."""

import ast
import re
from itertools import takewhile

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.edit_script.operations import ReplaceRange
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.equivalence import has_equivalent_header
from patcher.merge.tree.statements import FINAL_CLAUSE_KINDS, StatementKind, StatementNode
from patcher.syntax.tokens import IndentedText


def adjust_index_for_clauses(
    index: int, gap: range, our_block: StatementNode, added: list[StatementNode], editor: TreeEditor
) -> int:
    """Return an index near `index` at which inserting `added` leaves every statement valid.

    An index from `gap.start` to `gap.stop`, inclusive, is preferred. It is between two clauses of
    one statement only if `added` is part of that statement.
    """
    children = our_block.children

    def is_before_continuation(position: int) -> bool:
        following = editor.filter_undeleted(children[position:])
        return bool(following) and editor.is_continuation(following[0])

    if added[0].is_continuation:
        # A new clause follows our clauses of its kind. A final clause follows all of ours.
        index = gap.start
        while index < gap.stop and is_before_continuation(index):
            if (
                added[0].kind not in FINAL_CLAUSE_KINDS
                and children[index].kind is not added[0].kind
            ):
                break
            index += 1
        return index
    if added[-1].has_continuation:
        return gap.stop
    step = -1 if gap and index == gap.stop else 1
    while is_before_continuation(index):
        index += step
    return index


def check_competing_clauses(
    clause: StatementNode, our_matching: NodeMatching, editor: TreeEditor
) -> list[Diagnostic]:
    """Check whether ours adds or edits an `except` or a `case` beside their new or edited `clause`.

    The first clause that matches runs, so either one may shadow the other.
    """
    if clause.kind not in (StatementKind.EXCEPT, StatementKind.CASE) or clause.parent is None:
        return []
    siblings = [node for node in editor.filter_undeleted(clause.parent.children) if node.is_code]
    index = siblings.index(clause)
    their_clause = editor.origins.get(clause, clause)
    for neighbors in (reversed(siblings[:index]), siblings[index + 1 :]):
        for node in takewhile(lambda neighbor: neighbor.kind is clause.kind, neighbors):
            base_node = our_matching.base_of.get(node)
            is_edited = (
                not has_equivalent_header(base_node, node)
                if base_node
                else node not in editor.origins
            )
            if is_edited and not _are_disjoint_cases(node, their_clause):
                return [create_diagnostic(codes.CLAUSES_COMPETE, our_code=node.display_name)]
    return []


def _are_disjoint_cases(left: StatementNode, right: StatementNode) -> bool:
    """Return whether both are `case` clauses that each match one value, and not the same."""
    match left.ast_node, right.ast_node:
        case ast.match_case(ast.MatchValue(first)), ast.match_case(ast.MatchValue(second)):
            return not ast.compare(first, second)
    return False


def join_leading_clauses(
    inserted: list[StatementNode], edit: ReplaceRange, editor: TreeEditor
) -> list[Diagnostic]:
    """Handle both sides adding a first clause to one statement, and return the review reasons.

    `inserted` is our copy of the last nodes of `edit.added`. If it starts with the new `if`, that
    becomes an `elif` after our new `if`.
    """
    if not edit.added[-1].has_continuation:
        return []
    block = inserted[-1].parent
    assert block
    following = editor.filter_undeleted(block.children[inserted[-1].sibling_index + 1 :])
    if not following or not following[0].is_continuation:
        return []
    first_clause = next(
        (node for node in reversed(inserted) if not editor.is_continuation(node)), None
    )
    if first_clause is None or any(not node.is_continuation for node in edit.removed):
        return []
    if first_clause is inserted[0] and first_clause.kind is StatementKind.IF:
        text, indent = editor.get_header(first_clause)
        elif_text = re.sub(r"\bif\b", "elif", text, count=1)
        editor.set_header(first_clause, IndentedText(elif_text, indent))
    return [create_diagnostic(codes.BOTH_ADDED_CLAUSE, clause=following[0].display_name)]
