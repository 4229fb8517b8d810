"""Detect drift: patched files that no longer match the tree's receipt."""

from enum import Enum, auto
from pathlib import Path

from patcher.fs.modes import is_executable
from patcher.fs.transaction import compute_digest
from patcher.fs.views import DirectoryFiles
from patcher.trees.receipt import Receipt


class Drift(Enum):
    """How a patched file differs from the receipt."""

    REVERTED = auto()
    """It is as it was before the patch."""
    MODIFIED = auto()
    """It has neither the patched nor the unpatched content."""
    MODE_CHANGED = auto()
    """It has the patched content, but not the executable bit that the patch gave it."""
    MISSING = auto()


def detect_drift(root: Path, receipt: Receipt) -> dict[str, Drift]:
    """Return the drift of each patched file below `root` that does not match `receipt`."""
    disk = DirectoryFiles(root)
    return {
        path: drift for path in receipt.changes if (drift := _classify_file(disk, path, receipt))
    }


def _classify_file(disk: DirectoryFiles, path: str, receipt: Receipt) -> Drift | None:
    digests, modes = receipt.changes[path], receipt.modes.get(path)
    digest = compute_digest(disk.read(path))
    if digest == digests.after:
        if digest and modes and is_executable(disk.get_mode(path)) != is_executable(modes.after):
            return Drift.REVERTED if digest == digests.before else Drift.MODE_CHANGED
        return None
    if digest == digests.before:
        return Drift.REVERTED
    return Drift.MODIFIED if digest else Drift.MISSING
