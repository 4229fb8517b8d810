"""Find the git repository at or above a directory."""

from pathlib import Path

from patcher.errors import BadInputError
from patcher.fs.paths import StrPath
from patcher.git.runner import Repository


def open_repository(directory: StrPath) -> Repository:
    """Return the repository whose root is `directory`.

    Parent directories are not searched, since a repository there belongs to another project.
    """
    root = Path(directory)
    if not _is_bare_repository(root) and not (root / ".git").exists():
        raise BadInputError(f"{root} is not a git repository. Pass the root directory of a clone.")
    return Repository(root.resolve())


def find_repository(directory: StrPath) -> Repository:
    """Return the repository that contains `directory`, searching its parents as git does."""
    start = Path(directory).resolve()
    if start.is_dir() and not _is_bare_repository(start):
        for candidate in (start, *start.parents):
            if (candidate / ".git").exists():
                return open_repository(candidate)
    return open_repository(start)


def _is_bare_repository(directory: Path) -> bool:
    return (directory / "HEAD").is_file() and (directory / "objects").is_dir()
