"""Replace one file atomically."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replace_atomically(file: Path) -> Iterator[Path]:
    """Yield a temporary path to write, and rename it to `file` unless the block raises."""
    temporary_file = file.with_name(f".{file.name}.vpatch-new")
    try:
        # A killed command may have left one, which may be read-only or a link.
        temporary_file.unlink(missing_ok=True)
        yield temporary_file
        temporary_file.replace(file)
    finally:
        temporary_file.unlink(missing_ok=True)
