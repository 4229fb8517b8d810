"""Remember the trees that `rebase` and `edit` have written, so that later commands find them.

The cache has one directory for each sets directory, with a symbolic link to each of its trees.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from patcher.fs.cache import compute_short_hash, get_cache_directory
from patcher.fs.locks import lock_path
from patcher.fs.paths import RECEIPT_DIRECTORY


def register_tree(sets_directory: Path, root: Path) -> None:
    """Record that the tree at `root` was written for the sets in `sets_directory`."""
    link = _get_links_directory(sets_directory) / compute_short_hash(str(root))
    with lock_path(link):
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(root)


def list_known_trees(sets_directory: Path) -> list[Path]:
    """Return the tree that contains the working directory, if there is one.

    Otherwise return the trees in `build/` and those registered for `sets_directory`.
    """
    working_directory = Path.cwd()
    for directory in (working_directory, *working_directory.parents):
        if _is_tree(directory):
            return [directory]
    build_directories = (path.resolve() for path in Path("build").glob("[!.]*"))
    return sorted(filter(_is_tree, {*build_directories, *_iter_registered_trees(sets_directory)}))


def _is_tree(directory: Path) -> bool:
    return (directory / RECEIPT_DIRECTORY).is_dir()


def _get_links_directory(sets_directory: Path) -> Path:
    return get_cache_directory("trees", compute_short_hash(str(sets_directory.resolve())))


def _iter_registered_trees(sets_directory: Path) -> Iterator[Path]:
    for link in _get_links_directory(sets_directory).glob("*"):
        with suppress(OSError):
            yield link.readlink()
