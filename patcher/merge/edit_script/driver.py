"""Merge the changed Python files into our trees: match, compute each edit script, and apply it."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from patcher.merge.edit_script.blank_lines import (
    is_upstreamed_except_blank_lines,
    revert_blank_line_edits,
)
from patcher.merge.edit_script.code_adapter import CodeAdapter
from patcher.merge.edit_script.deletion import delete_nodes
from patcher.merge.edit_script.empty_blocks import fill_empty_blocks
from patcher.merge.edit_script.locator import InsertionLocator
from patcher.merge.edit_script.merge_context import MergeContext
from patcher.merge.edit_script.operations import (
    EditOperation,
    ReplaceRange,
    Update,
    compute_edit_script,
)
from patcher.merge.edit_script.our_additions import OurAdditions
from patcher.merge.edit_script.recorder import EditRecorder, EditResult
from patcher.merge.edit_script.replacement import apply_replacement, split_replacement
from patcher.merge.edit_script.scope_changes import ScopeChangeDetector
from patcher.merge.edit_script.unused_imports import remove_unused_imports
from patcher.merge.edit_script.update import apply_update
from patcher.merge.matching.move_detection import detect_moves
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.matching.renames import RenameDetector
from patcher.merge.matching.scattered_matches import discard_scattered_matches
from patcher.merge.matching.tree_cache import TreeCache
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statements import StatementNode


class TreeMerge(NamedTuple):
    editor: TreeEditor
    """Renders our modules with the edits."""
    results: list[EditResult]


class _ModuleDiff(NamedTuple):
    """The difference between the base's version of one file and theirs."""

    base_module: StatementNode
    their_module: StatementNode
    their_matching: NodeMatching
    edit_script: list[EditOperation]


def merge_trees(trees: TreeCache, their_modules: Mapping[str, StatementNode]) -> TreeMerge:
    """Edit our trees in `trees` to include the changes of `their_modules`, given by import path."""
    our_matching = trees.our_matching
    for path in their_modules:
        our_matching.match_nodes(trees.get_base_module(path), trees.find_our_version(path))
    diffs = [
        _diff_modules(trees.get_base_module(path), module) for path, module in their_modules.items()
    ]
    for diff in diffs:
        _detect_our_moves(diff, trees)
    our_matching.match_loosely_similar_nodes()
    for diff in diffs:
        discard_scattered_matches(diff.base_module, our_matching)

    merge = TreeMerge(TreeEditor(), [])
    contexts = _create_contexts(diffs, our_matching, merge)
    for diff, context in zip(diffs, contexts, strict=True):
        apply_edit_script(diff.edit_script, context)
    for context in contexts:
        remove_unused_imports(context)
        fill_empty_blocks(context)
    return merge


def apply_edit_script(edit_script: list[EditOperation], context: MergeContext) -> None:
    """Apply the edits of one file: first updates, then insertions and moves, then deletions."""
    for edit in edit_script:
        if isinstance(edit, Update):
            apply_update(edit, context)
    nodes_to_delete = []
    for edit in edit_script:
        if isinstance(edit, ReplaceRange):
            for part in split_replacement(edit):
                nodes_to_delete += apply_replacement(part, context)
    delete_nodes(nodes_to_delete, context)

    their_final_blank_lines = context.their_module.leading_trivia
    if is_upstreamed_except_blank_lines(context.recorder):
        revert_blank_line_edits(context.editor, context.recorder)
    elif their_final_blank_lines.text != context.base_module.leading_trivia.text:
        context.editor.set_leading_trivia(context.our_module, their_final_blank_lines)


def _diff_modules(base_module: StatementNode, their_module: StatementNode) -> _ModuleDiff:
    matching = NodeMatching()
    matching.match_nodes(base_module, their_module)
    detect_moves(matching.filter_unmatched_base(base_module.walk()), matching, their_module)
    matching.match_loosely_similar_nodes()
    edit_script = list(compute_edit_script(their_module, matching))
    return _ModuleDiff(base_module, their_module, matching, edit_script)


def _detect_our_moves(diff: _ModuleDiff, trees: TreeCache) -> None:
    """Search ours for the moved nodes that `diff` needs. Searching for all would be too slow."""
    anchor_nodes = [node for edit in diff.edit_script for node in edit.anchor_nodes]
    # If ours renamed a definition that the new code uses, the new code needs the new name.
    new_words = frozenset().union(*(edit.new_words for edit in diff.edit_script))
    used_definitions = [
        node
        for node in diff.base_module.walk()
        if node.is_definition
        and node.subject_name in new_words
        and not node.subject_name.startswith("__")
    ]
    detect_moves(
        anchor_nodes + used_definitions,
        trees.our_matching,
        trees.our_matching.target_of[diff.base_module],
        partial(trees.search_modules, import_path=diff.base_module.path),
    )


def _create_contexts(
    diffs: list[_ModuleDiff], our_matching: NodeMatching, merge: TreeMerge
) -> list[MergeContext]:
    """Return a context for each of `diffs`. They all write to `merge`."""
    editor = merge.editor
    locator = InsertionLocator(our_matching, editor)
    scope_changes = ScopeChangeDetector(our_matching, editor)
    rename_detector = RenameDetector(our_matching)

    def create_context(diff: _ModuleDiff) -> MergeContext:
        our_additions = OurAdditions(our_matching, editor)
        return MergeContext(
            our_matching=our_matching,
            editor=editor,
            locator=locator,
            scope_changes=scope_changes,
            base_module=diff.base_module,
            their_module=diff.their_module,
            their_matching=diff.their_matching,
            our_additions=our_additions,
            adapter=CodeAdapter(
                our_matching=our_matching,
                their_matching=diff.their_matching,
                editor=editor,
                our_additions=our_additions,
                rename_detector=rename_detector,
            ),
            recorder=EditRecorder(diff.base_module.path, our_matching, merge.results),
        )

    return [create_context(diff) for diff in diffs]
