"""Write to several trees in place, so that either all of them change or none does.

Each tree is written in a transaction of its own. An error rolls back the trees that were already
written. A killed process cannot do that, so each tree has a marker file until all are written.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from patcher.fs.locks import lock_path
from patcher.fs.paths import join_within_root, remove_empty_directories
from patcher.fs.transaction import Digests, compute_digest, recover_interrupted_write
from patcher.fs.views import DirectoryFiles, Edits, Modes, PatchedFiles
from patcher.targets.tree import Tree
from patcher.trees.rebase_guard import check_no_stopped_rebase

_UNFINISHED_MARKER_FILE = "unfinished"


@dataclass(frozen=True)
class WritePlan:
    """The edits to write to one tree. Computing a plan changes nothing on disk."""

    tree: Tree
    edits: Edits
    modes: Modes
    expected: Digests
    """The digests that the files must still have, or else the write is aborted."""

    @classmethod
    def from_edits(
        cls, tree: Tree, edits: Edits, modes: Modes, unpatched: PatchedFiles
    ) -> WritePlan:
        """Plan `edits`, which were computed from `unpatched`: the tree's `open_unpatched_files`."""
        assert isinstance(unpatched.base, DirectoryFiles)
        contents = unpatched.base.first_read_contents
        expected = {path: compute_digest(contents[path]) for path in edits if path in contents}
        return cls(tree, edits, modes, expected)

    def open_patched_files(self) -> PatchedFiles:
        """Return the tree as it would be after the write."""
        return PatchedFiles(DirectoryFiles(self.tree.root), self.edits, self.modes)

    def has_pending_changes(self) -> bool:
        """Return whether the files on disk differ from the plan."""
        patched = self.open_patched_files()
        return bool(patched.base.list_differing_paths(patched, self.edits))

    def compute_rollback(self) -> WritePlan:
        """Return the plan that restores the files as they are now, after this one is written."""
        disk = DirectoryFiles(self.tree.root)
        contents = {path: disk.read(path) for path in self.edits}
        modes = {path: disk.get_mode(path) for path in contents if contents[path] is not None}
        expected = {path: compute_digest(content) for path, content in self.edits.items()}
        return WritePlan(self.tree, contents, modes, expected)


@contextmanager
def lock_and_recover_trees(trees: Sequence[Tree]) -> Iterator[None]:
    """Hold the locks of `trees`, and first roll back any interrupted transaction in them."""
    with ExitStack() as locks:
        # A fixed order prevents deadlocks.
        for root in sorted({tree.root.resolve() for tree in trees}):
            locks.enter_context(lock_path(root))
            check_no_stopped_rebase(root)
        for tree in trees:
            recover_interrupted_write(tree.root, tree.receipt_directory)
        yield


def write_plans(plans: Sequence[WritePlan]) -> list[bool]:
    """Write all of `plans` or none, and return for each whether it changed a file.

    The caller must be inside `lock_and_recover_trees`.
    """
    rollbacks = [plan.compute_rollback() for plan in plans]
    changing_trees = [plan.tree for plan in plans if plan.has_pending_changes()]
    marked_trees = []
    if len(changing_trees) > 1:
        marked_trees = [tree for tree in changing_trees if not has_unfinished_marker(tree)]
    written_flags = []
    try:
        with ExitStack() as rollback_stack:
            for tree in marked_trees:
                _create_unfinished_marker(tree)
            for plan, rollback in zip(plans, rollbacks, strict=True):
                written_flags.append(_write_plan(plan))
                rollback_stack.callback(_write_plan, rollback)
            rollback_stack.pop_all()
    except BaseException:
        if not any(rollback.has_pending_changes() for rollback in rollbacks):
            for tree in marked_trees:
                _remove_unfinished_marker(tree)
        raise
    for plan in plans:
        _remove_unfinished_marker(plan.tree)
    return written_flags


def has_unfinished_marker(tree: Tree) -> bool:
    """Return whether a write to several trees stopped, so that `tree` may not match the others."""
    return (tree.root / _get_marker_path(tree)).exists()


def _write_plan(plan: WritePlan) -> bool:
    return bool(plan.edits) and plan.tree.write_edits(plan.edits, plan.modes, plan.expected)


def _get_marker_path(tree: Tree) -> str:
    return f"{tree.receipt_directory}/{_UNFINISHED_MARKER_FILE}"


def _create_unfinished_marker(tree: Tree) -> None:
    marker_file = join_within_root(tree.root, _get_marker_path(tree))
    marker_file.parent.mkdir(exist_ok=True)
    marker_file.touch()


def _remove_unfinished_marker(tree: Tree) -> None:
    if has_unfinished_marker(tree):
        join_within_root(tree.root, _get_marker_path(tree)).unlink()
    remove_empty_directories(tree.root / tree.receipt_directory, tree.root)
