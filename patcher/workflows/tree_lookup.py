"""Find the tree that an earlier `rebase` or `edit` wrote, so that the user need not name it."""

from pathlib import Path

from patcher.authoring.user_tree import has_user_edits
from patcher.errors import BadInputError, join_truncated
from patcher.fs.paths import StrPath
from patcher.fs.views import DirectoryFiles
from patcher.releases.request import ReleaseRequest
from patcher.sets.directory import get_sets_directory
from patcher.targets.tree import Tree
from patcher.trees.receipt import EDITED_SET_PATH, read_receipt
from patcher.trees.registry import list_known_trees
from patcher.workflows.rebase.state import read_rebase_state


def find_rebase(patches: StrPath | None = None, upstream: str | None = None) -> Path:
    """Return the tree of the only stopped rebase of the sets in `patches` onto `upstream`."""
    roots = [
        root
        for root in _list_trees(patches, upstream)
        if (state := read_rebase_state(root))
        and (patches is None or state.sets_directory == str(Path(patches).resolve()))
    ]
    if not roots:
        raise BadInputError(
            "No rebase has stopped here. Specify its tree with --out, or start a rebase."
        )
    return _require_single_tree(roots, "--out")


def find_edited(name: str, patches: StrPath | None = None, upstream: str | None = None) -> Tree:
    """Return the tree that `edit` wrote for the set `name`, or else the one that has edits."""
    roots = _list_trees(patches, upstream)
    if not roots:
        raise BadInputError(
            f"No tree to capture was found. Run `vpatch edit {name}`, or specify one with --tree."
        )
    roots = [
        root for root in roots if DirectoryFiles(root).read(EDITED_SET_PATH) == name.encode()
    ] or roots
    if len(roots) > 1:
        roots = [root for root in roots if has_user_edits(root)] or roots
    return Tree(_require_single_tree(roots, "--tree"))


def _list_trees(patches: StrPath | None, upstream: str | None) -> list[Path]:
    """Return the known trees of `patches` whose release matches `upstream`, if that is given."""
    request = ReleaseRequest.parse(upstream) if upstream else None
    roots = list_known_trees(get_sets_directory(patches))
    if request is None:
        return roots
    return [
        root
        for root in roots
        if (receipt := read_receipt(root))
        and receipt.upstream == request.name
        and request.specifier.contains(receipt.version, prereleases=True)
    ]


def _require_single_tree(roots: list[Path], option: str) -> Path:
    if len(roots) > 1:
        raise BadInputError(
            f"Several trees match: {join_truncated(map(str, roots))}. Specify one with {option}."
        )
    return roots[0]
