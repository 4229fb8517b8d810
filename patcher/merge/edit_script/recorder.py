"""Record the status and the diagnostics of each edit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.tree.statements import StatementNode
from patcher.statuses import Status
from patcher.syntax.tokens import IndentedText


@dataclass(eq=False, kw_only=True)
class EditResult:
    """The outcome of one edit, located by nodes. `MergedHunk` is the same, located by lines."""

    change_path: str
    """The import path of the changed file that the edit is from."""
    status: Status
    diagnostics: list[Diagnostic]
    our_nodes: list[StatementNode]
    """The nodes that hold the edit, or that mark where it belongs."""
    is_header_only: bool
    """Whether the edit covers only the header of the first of `our_nodes`."""
    base_text: str
    alternative_text: str
    """The version that is not in the tree: theirs after a conflict, and otherwise ours."""
    base_symbol: str
    """The definition of the base that the edit is in."""


class BlankLineEdit(NamedTuple):
    """An edit that changed only the blank lines above a node."""

    original_trivia: IndentedText
    result: EditResult


class EditRecorder:
    """Records the edits of the changed file `change_path`.

    In each method, `base_node` is the node of the base that the edit updates or is inside.
    """

    def __init__(
        self, change_path: str, our_matching: NodeMatching, all_results: list[EditResult]
    ) -> None:
        """`all_results` is the log that the recorders of one merge share."""
        self._change_path, self._our_matching = change_path, our_matching
        self._all_results = all_results
        self.blank_line_edits: dict[StatementNode, BlankLineEdit] = {}

    def iter_results(self) -> Iterator[EditResult]:
        """Yield the results that this recorder has recorded."""
        return (result for result in self._all_results if result.change_path == self._change_path)

    def record_applied(
        self,
        our_nodes: list[StatementNode],
        base_node: StatementNode,
        review_reasons: Iterable[Diagnostic] = (),
        *,
        base_text: str = "",
        our_text: str = "",
        is_header_only: bool = False,
    ) -> EditResult:
        """Record an edit that replaced `our_text`. With any `review_reasons`, it needs a review."""
        diagnostics = list(review_reasons)
        status = Status.REVIEW if diagnostics else Status.APPLIED
        return self._record(
            status, our_nodes, base_node, diagnostics, base_text, our_text, is_header_only
        )

    def record_upstreamed(
        self,
        our_nodes: list[StatementNode],
        base_node: StatementNode,
        notes: Iterable[Diagnostic] = (),
    ) -> None:
        """Record an edit that ours already has."""
        self._record(Status.UPSTREAMED, our_nodes, base_node, notes)

    def record_conflict(
        self,
        our_nodes: list[StatementNode],
        base_node: StatementNode,
        diagnostic: Diagnostic,
        *,
        base_text: str,
        their_text: str,
        is_header_only: bool = False,
    ) -> None:
        """Record an edit that was not applied, with the texts for its conflict markers."""
        self._record(
            Status.CONFLICT,
            our_nodes,
            base_node,
            [diagnostic],
            base_text,
            their_text,
            is_header_only,
        )

    def _record(
        self,
        status: Status,
        our_nodes: list[StatementNode],
        base_node: StatementNode,
        diagnostics: Iterable[Diagnostic],
        base_text: str = "",
        alternative_text: str = "",
        is_header_only: bool = False,
    ) -> EditResult:
        if status is Status.CONFLICT and base_node.body_scope not in self._our_matching.target_of:
            symbol = base_node.symbol  # ours has no such scope, so only this name identifies it
        else:
            symbol = (our_nodes[0] if is_header_only else our_nodes[0].enclosing_scope).symbol
        result = EditResult(
            change_path=self._change_path,
            status=status,
            diagnostics=[unique.locate(symbol=symbol) for unique in dict.fromkeys(diagnostics)],
            our_nodes=our_nodes,
            is_header_only=is_header_only,
            base_text=base_text,
            alternative_text=alternative_text,
            base_symbol=base_node.symbol,
        )
        self._all_results.append(result)
        return result
