"""Adapt the code that theirs adds to the renames and edits of ours."""

from dataclasses import dataclass
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.edit_script.our_additions import OurAdditions
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.matching.node_similarity import has_distinctive_header
from patcher.merge.matching.renames import RenameDetector
from patcher.merge.tree.bindings import find_bound_names
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.effects import compute_effects
from patcher.merge.tree.equivalence import has_equivalent_header, is_equivalent_code
from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.syntax.tokens import IndentedText


class AdaptedHeader(NamedTuple):
    header: IndentedText
    review_reasons: list[Diagnostic]
    """One for each occurrence of a name that was replaced, and one for any other change."""


@dataclass(eq=False, repr=False, kw_only=True)
class CodeAdapter:
    """Rewrites the headers of one changed file for our tree. It edits no tree itself."""

    our_matching: NodeMatching
    their_matching: NodeMatching
    editor: TreeEditor
    our_additions: OurAdditions
    rename_detector: RenameDetector

    def apply_renames(
        self, node: StatementNode, base_location: StatementNode, our_location: StatementNode
    ) -> AdaptedHeader:
        """Return the header of `node`, from the base or from theirs, with our renames applied.

        The header was written in the scope of `base_location`, and goes to that of `our_location`.
        """
        is_from_base = node.root is base_location.root
        code, replacements = self.rename_detector.apply_renames(
            node.header.text,
            base_location.body_scope,
            our_location.body_scope,
            excluded_names=set() if is_from_base else self._find_their_local_names(node),
        )
        review_reasons = [
            create_diagnostic(codes.NAME_REPLACED, old_name=old_name, new_name=new_name)
            for old_name, new_name in replacements
        ]
        return AdaptedHeader(IndentedText(code, node.indent), review_reasons)

    def adapt_insertion(
        self, their_node: StatementNode, base_block: StatementNode, our_block: StatementNode
    ) -> AdaptedHeader:
        """Return the header to insert into `our_block` for `their_node`, added to `base_block`.

        If the node copies a statement of its function that ours modified, that is our version.
        """
        header, review_reasons = self.apply_renames(their_node, base_block, our_block)
        original = self._find_our_original(their_node, base_block.body_scope)
        if original is None or is_equivalent_code(
            original.header.reindent(""), header.reindent(""), has_body=False
        ):
            return AdaptedHeader(header, review_reasons)
        reason = create_diagnostic(codes.COPIED_CODE_MODIFIED, code=their_node.display_name)
        return AdaptedHeader(original.header, [*review_reasons, reason])

    def _find_their_local_names(self, their_node: StatementNode) -> set[str]:
        """Return the names that are bound by the new definitions around `their_node`."""
        names: set[str] = set()
        for scope in their_node.iter_self_and_ancestors():
            if scope.is_definition and scope not in self.their_matching.base_of:
                # In a new method of an existing class, `self` is still an instance of that class.
                names |= find_bound_names(scope) - {"self"} if scope.is_function else {"self"}
        return names

    def _find_our_original(
        self, their_node: StatementNode, base_scope: StatementNode
    ) -> StatementNode | None:
        """Return our version of the statement of `base_scope` of which `their_node` is a copy."""
        may_be_copy = (
            base_scope.is_function
            and their_node.kind is StatementKind.SIMPLE
            and self.editor.count_statements(base_scope, their_node.tokens)
            and has_distinctive_header(their_node)
        )
        if not may_be_copy:
            return None
        our_versions = [
            self.our_matching.target_of.get(base_node)
            for base_node in base_scope.iter_scope_nodes()
            if has_equivalent_header(base_node, their_node)
        ]
        original = our_versions[0] if our_versions else None
        if original is None or type(original.ast_node) is not type(their_node.ast_node):
            return None
        if not all(node and has_equivalent_header(node, original) for node in our_versions):
            return None
        # A statement that depends on statements that ours added cannot be copied without them.
        siblings = original.parent.children if original.parent else []
        additions = (node for node in siblings if node in self.our_additions)
        return (
            None if compute_effects([original]).depends_on(compute_effects(additions)) else original
        )
