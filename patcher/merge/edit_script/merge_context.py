"""The collaborators that applying the edit script of one changed file needs."""

from dataclasses import dataclass

from patcher.merge.edit_script.code_adapter import CodeAdapter
from patcher.merge.edit_script.locator import InsertionLocator
from patcher.merge.edit_script.our_additions import OurAdditions
from patcher.merge.edit_script.recorder import EditRecorder
from patcher.merge.edit_script.scope_changes import ScopeChangeDetector
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statements import StatementNode


@dataclass(eq=False, repr=False, kw_only=True)
class MergeContext:
    """An edit can go to any of our files, so the first four fields are shared by all contexts."""

    our_matching: NodeMatching
    """From the base to ours."""
    editor: TreeEditor
    locator: InsertionLocator
    scope_changes: ScopeChangeDetector

    base_module: StatementNode
    their_module: StatementNode
    their_matching: NodeMatching
    """From `base_module` to `their_module`."""
    our_additions: OurAdditions
    adapter: CodeAdapter
    recorder: EditRecorder

    @property
    def our_module(self) -> StatementNode:
        return self.our_matching.target_of[self.base_module]

    @property
    def package(self) -> str:
        """The top-level package of the changed file."""
        return self.base_module.path.partition("/")[0]

    def is_moved_by_theirs(self, base_node: StatementNode) -> bool:
        """Return whether `base_node`, which an edit removes, is to be moved and not deleted.

        Deleting and inserting again is simpler for an import outside a function, and for a comment
        or an import that ours no longer has.
        """
        if base_node.is_import and not base_node.enclosing_scope.is_function:
            return False
        if base_node not in self.their_matching.target_of:
            return False
        is_in_ours = base_node in self.our_matching.target_of
        return is_in_ours or not (base_node.is_comment or base_node.is_import)
