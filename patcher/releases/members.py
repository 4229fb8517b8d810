"""The files of a release: their modes, and the limits on their number, sizes and paths."""

import stat
import zipfile
from collections.abc import Iterable, Iterator
from itertools import accumulate

from patcher.errors import BadInputError
from patcher.fs.paths import casefold_path, describe_exceeded_path_limit, is_patchable_path
from patcher.fs.views import FileMember

SYMLINK_MODE = stat.S_IFLNK | 0o777
"""The mode with which a release stores a symlink."""
ZIP_MODE_SHIFT = 16
"""The Unix mode is in the high bits of `ZipInfo.external_attr`."""

MAX_RELEASE_SIZE = 4 * 2**30
MAX_RELEASE_FILE_COUNT = 200_000
MAX_FILE_SIZE = 256 * 2**20
"""The limit for a file that is read into memory. A wheel's compiled libraries never are."""
MAX_COMPRESSION_RATIO = 200
"""Source code has a ratio of about 5."""
_RATIO_EXEMPT_SIZE = 64 * 2**20
"""Up to this unpacked size, any compression ratio is accepted."""
_LIMIT_HINT = "If you trust it, unpack it yourself and use --tree."


def get_zip_entry_mode(entry: zipfile.ZipInfo) -> int:
    return entry.external_attr >> ZIP_MODE_SHIFT


def check_release_size(
    *, file_count: int, total_size: int, compressed_size: int | None = None
) -> None:
    """Raise `BadInputError` if a release is too large or is a decompression bomb."""
    if file_count > MAX_RELEASE_FILE_COUNT or total_size > MAX_RELEASE_SIZE:
        raise BadInputError(
            f"The archive is over the limit of {MAX_RELEASE_FILE_COUNT:,} files or "
            f"{MAX_RELEASE_SIZE >> 30} GiB. {_LIMIT_HINT}"
        )
    if (
        compressed_size
        and total_size > _RATIO_EXEMPT_SIZE
        and total_size > compressed_size * MAX_COMPRESSION_RATIO
    ):
        raise BadInputError(
            f"The archive unpacks to over the limit of {MAX_COMPRESSION_RATIO} times its size. "
            f"{_LIMIT_HINT}"
        )


def check_file_size(path: str, size: int) -> None:
    if size > MAX_FILE_SIZE:
        raise BadInputError(
            f"{path!r:.200} in the archive is over the limit of {MAX_FILE_SIZE >> 20} MiB "
            f"for one file. {_LIMIT_HINT}"
        )


def validate_member_paths(members: Iterable[FileMember], upstream: str) -> Iterator[FileMember]:
    """Yield `members`, checking that writing them in order stays in the tree and cannot collide."""
    # Symlinks are case-folded, because some file systems treat several spellings as one name.
    folded_symlinks: set[str] = set()
    files: set[str] = set()
    directories: set[str] = set()

    def create_error(problem: str, path: str) -> BadInputError:
        return BadInputError(
            f"The archive of {upstream} contains {problem}: {path!r:.200}. Do not use it."
        )

    for member in members:
        path, is_symlink = member.path, stat.S_ISLNK(member.mode)
        if problem := _describe_unwritable_path(path):
            raise create_error(problem, path)
        if not is_patchable_path(path) or folded_symlinks & get_path_prefixes(casefold_path(path)):
            raise create_error("a path outside its tree", path)
        parents = get_path_prefixes(path) - {path}
        if files & parents or path in directories or (is_symlink and path in files):
            raise create_error("a file and a directory or symlink with the same name", path)
        files.add(path)
        directories |= parents
        if is_symlink:
            folded_symlinks.add(casefold_path(path))
        yield member


def get_path_prefixes(path: str) -> set[str]:
    """Return `path` and all its parents: `a`, `a/b` and `a/b/c` for `a/b/c`."""
    return set(accumulate(path.split("/"), "{}/{}".format))


def _describe_unwritable_path(path: str) -> str | None:
    """Return why a file system may reject `path`, as a noun phrase, or None if it is valid."""
    try:
        return describe_exceeded_path_limit(path.encode()) or None
    except UnicodeError:
        return "a path that is not UTF-8"
