"""The temporary directory beside an output tree, in which its replacement is built."""

import fcntl
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path

from patcher.fs.locks import lock_directory
from patcher.fs.paths import remove_empty_directories

_RANDOM_SUFFIX_BYTES = 4
_RANDOM_SUFFIX_GLOB = "[0-9a-f]" * (2 * _RANDOM_SUFFIX_BYTES)
_OLD_TREE_SUFFIX = "-old"


@contextmanager
def create_staging_directory(output_directory: Path) -> Iterator[Path]:
    """Yield a new, locked directory beside `output_directory`.

    Unless the block renames it, it is removed on exit, with the ancestors that were created for it.
    """
    existing_ancestor = next(filter(Path.exists, output_directory.parents))
    try:
        while True:
            # The name is random, because a killed command's subprocess may still write to its own.
            name = _get_name_prefix(output_directory) + secrets.token_hex(_RANDOM_SUFFIX_BYTES)
            directory = output_directory.with_name(name)
            try:
                directory.mkdir(parents=True)
                with lock_directory(directory):
                    # Another user's command may have removed it as stale before it was locked.
                    if directory.is_dir():
                        yield directory
                        return
            finally:
                shutil.rmtree(directory, ignore_errors=True)
    finally:
        remove_empty_directories(output_directory.parent, existing_ancestor)


def replace_directory(
    new_tree: Path, output_directory: Path, check_old_tree: Callable[[Path], None]
) -> None:
    """Rename `new_tree` to `output_directory`, unless `check_old_tree` raises.

    The old tree is renamed before that check, so that an editor can no longer save to it. If
    neither tree can be renamed to `output_directory`, the old one is kept beside it, where
    `has_staging_directory` detects it.
    """
    old_tree = new_tree.with_name(new_tree.name + _OLD_TREE_SUFFIX)
    try:
        with suppress(FileNotFoundError):
            output_directory.rename(old_tree)
        if old_tree.exists():
            check_old_tree(old_tree)
        new_tree.rename(output_directory)
    except BaseException:
        if old_tree.exists() and new_tree.exists():
            old_tree.rename(output_directory)
        raise
    shutil.rmtree(old_tree, ignore_errors=True)


def has_staging_directory(output_directory: Path) -> bool:
    """Return whether a write to `output_directory` is in progress or was interrupted."""
    return any(output_directory.parent.glob(f"{escape(_get_name_prefix(output_directory))}*"))


def remove_stale_staging_directories(output_directory: Path) -> None:
    """Remove the directories that killed commands left. Skip those that are still locked."""
    parent = output_directory.parent
    pattern = escape(_get_name_prefix(output_directory)) + _RANDOM_SUFFIX_GLOB
    for directory in (*parent.glob(pattern), *parent.glob(pattern + _OLD_TREE_SUFFIX)):
        with suppress(OSError), lock_directory(directory, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(directory, ignore_errors=True)


def _get_name_prefix(output_directory: Path) -> str:
    return f".{output_directory.name}.vpatch-"
