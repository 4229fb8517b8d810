"""Find the changes of ours around an edit that may give the edit another meaning."""

import re
from collections.abc import Iterator
from functools import cache

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.matching.config import MATCHER_CONFIG
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.matching.node_similarity import has_distinctive_header
from patcher.merge.tree.bindings import find_bound_names
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statements import StatementKind, StatementNode

_MODULE_SCOPE_NAME = "<module>"
_MEMBER_DEFINITION = re.compile(
    r"\bself\.(?P<attribute>\w+) *(?::[^=\n]+)?=(?!=)|^\s+(?:async )?def (?P<method>\w+)",
    re.MULTILINE,
)


class ScopeChangeDetector:
    """Each `check_` method returns the review reasons that it finds, usually none."""

    def __init__(self, our_matching: NodeMatching, editor: TreeEditor) -> None:
        self._our_matching, self._editor = our_matching, editor
        self._get_member_names = cache(_find_member_names)
        self._get_added_variables = cache(_find_added_variables)

    def check_edited_node(
        self, base_node: StatementNode, our_node: StatementNode
    ) -> list[Diagnostic]:
        """Check whether ours moved or duplicated a node that theirs edits, moves or removes."""
        assert base_node.parent and our_node.parent
        if base_node.is_definition:
            reasons = self.check_block_moved(base_node, our_node)
        else:
            reasons = self.check_block_moved(base_node.parent, our_node.parent)
        return reasons + self.check_occurrence_count(base_node)

    def check_block_moved(
        self, base_block: StatementNode, our_block: StatementNode
    ) -> list[Diagnostic]:
        """Check whether `our_block` is in another file, scope or clause than `base_block`."""
        matching = self._our_matching
        base_path, our_path = base_block.root.path, our_block.root.path
        # The base has an import path, and ours a tree path, which may start with `src/`.
        is_in_other_file = base_path not in (our_path, our_path.partition("/")[2])
        if is_in_other_file and not self._is_same_definition(base_block, our_block):
            symbol = base_block.symbol
            return [create_diagnostic(codes.CODE_MOVED, base_path=base_path, base_symbol=symbol)]
        if base_block.symbol != our_block.symbol:
            reason = create_diagnostic(
                codes.SCOPE_CHANGED,
                base_scope=base_block.symbol or _MODULE_SCOPE_NAME,
                our_scope=our_block.symbol or _MODULE_SCOPE_NAME,
            )
            return [reason]

        base_ancestors = [node for node in base_block.iter_self_and_ancestors() if node.parent]
        matched_ancestors = [matching.target_of.get(node) for node in base_ancestors]
        our_ancestors = [
            node
            for node in our_block.iter_self_and_ancestors()
            if node.parent
            and (
                node in matching.base_of or node not in self._editor.origins
            )  # not added by theirs
        ]
        for node in our_ancestors:
            if node not in matched_ancestors:
                return [create_diagnostic(codes.MOVED_INTO_BLOCK, block=node.display_name)]
        for node, matched_node in zip(base_ancestors, matched_ancestors, strict=True):
            if matched_node not in our_ancestors:
                return [create_diagnostic(codes.MOVED_OUT_OF_BLOCK, block=node.display_name)]
        return []

    def _is_same_definition(self, base_block: StatementNode, our_block: StatementNode) -> bool:
        """Return whether the definitions around a block, or else its module, moved whole.

        A definition must have kept its qualified name.
        """
        base_scopes, our_scopes = (
            [node for node in block.iter_self_and_ancestors() if node.is_definition] or [block.root]
            for block in (base_block, our_block)
        )
        return (
            base_block.symbol == our_block.symbol
            and list(map(self._our_matching.target_of.get, base_scopes)) == our_scopes
        )

    def check_occurrence_count(self, base_node: StatementNode) -> list[Diagnostic]:
        """Check whether ours added or removed a copy of `base_node` in its scope.

        A new copy may need the same edit, or may be the statement that the edit is meant for.
        """
        our_node = self._our_matching.target_of.get(base_node)
        if our_node is None or not has_distinctive_header(base_node):
            return []
        if base_node.is_comment or base_node.is_import or base_node.is_definition:
            return []
        variants = {base_node.tokens, our_node.tokens}
        base_count, our_count = (
            sum(self._editor.count_statements(node.enclosing_scope, tokens) for tokens in variants)
            for node in (base_node, our_node)
        )
        if base_count == our_count:
            return []
        reason = create_diagnostic(
            codes.OCCURRENCE_COUNT_CHANGED,
            code=base_node.display_name,
            base_count=base_count,
            our_count=our_count,
        )
        return [reason]

    def check_name_collisions(
        self, added_nodes: list[StatementNode], base_block: StatementNode, our_block: StatementNode
    ) -> list[Diagnostic]:
        """Check whether ours introduced a variable or member that `added_nodes` also introduce."""
        names = set(_iter_introduced_names(added_nodes))
        collisions: set[str] = set()
        if our_block.body_scope.is_function and any(name.isidentifier() for name in names):
            collisions |= names & self._get_added_variables(
                base_block.body_scope, our_block.body_scope
            )
        if our_block.kind is StatementKind.CLASS:
            names = {f"self.{name}" for name in names}
        base_class, our_class = base_block.class_scope, our_block.class_scope
        if our_class.kind is StatementKind.CLASS and any(
            name.startswith("self.") for name in names
        ):
            our_names = self._get_member_names(our_class)
            collisions |= names & (our_names - self._get_member_names(base_class))
        return [create_diagnostic(codes.SAME_NAME_ADDED, name=name) for name in sorted(collisions)]

    def check_reduced_to_shim(
        self, base_block: StatementNode, our_block: StatementNode
    ) -> list[Diagnostic]:
        """Check whether ours removed most members of a class or module that theirs adds to."""
        members = [node for node in base_block.children if node.is_non_import_code]
        if not any(member.is_definition for member in members):
            return []
        our_members = filter(None, map(self._our_matching.target_of.get, members))
        retained_count = sum(member.parent is our_block for member in our_members)
        if retained_count >= MATCHER_CONFIG.min_retained_ratio * len(members):
            return []
        return [create_diagnostic(codes.SCOPE_REDUCED, scope=base_block.display_name)]


def _iter_introduced_names(nodes: list[StatementNode]) -> Iterator[str]:
    """Yield the `subject_name` of each function and simple statement of `nodes`.

    The descendants of a clause count, and those of a definition in `nodes` do not.
    """
    for root in nodes:
        for node in [root] if root.is_definition else root.walk():
            is_binding = node.kind is StatementKind.SIMPLE or node.is_function
            if is_binding and node.subject_name not in ("", "_", "return"):
                yield node.subject_name


def _find_added_variables(base_scope: StatementNode, our_scope: StatementNode) -> frozenset[str]:
    return find_bound_names(our_scope) - find_bound_names(base_scope)


def _find_member_names(class_node: StatementNode) -> frozenset[str]:
    """Return `self.NAME` for each method and instance attribute of a class, as it was parsed."""
    matches = _MEMBER_DEFINITION.finditer(class_node.source_text)
    return frozenset(f"self.{match['attribute'] or match['method']}" for match in matches)
