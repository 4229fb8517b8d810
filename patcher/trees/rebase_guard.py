"""Keep other commands from changing a tree in which a rebase has stopped."""

from pathlib import Path

from patcher.errors import NeedsPersonError
from patcher.fs.paths import RECEIPT_DIRECTORY
from patcher.fs.views import DirectoryFiles
from patcher.trees.ownership import is_truncated

REBASE_STATE_PATH = f"{RECEIPT_DIRECTORY}/rebase.json"


def read_rebase_state_file(root: Path) -> bytes | None:
    """Return the content of the tree's state file, or None if no rebase has stopped at `root`."""
    content = DirectoryFiles(root).read(REBASE_STATE_PATH)
    return None if is_truncated(content) else content


def check_no_stopped_rebase(root: Path) -> None:
    """Raise `NeedsPersonError` if a rebase has stopped in the tree at `root`."""
    if read_rebase_state_file(root) is not None:
        raise NeedsPersonError(
            f"{root}: a rebase has stopped in this tree. "
            "Run `vpatch rebase --continue` or `vpatch rebase --abort` first."
        )
