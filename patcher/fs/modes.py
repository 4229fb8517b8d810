"""File permission bits. Like git, vpatch tracks only whether a file is executable."""

import stat

DEFAULT_FILE_MODE = 0o644
PERMISSION_BITS = 0o777
_READ_BITS = 0o444
_EXECUTE_BITS = 0o111


def is_executable(mode: int) -> bool:
    return bool(mode & stat.S_IXUSR)


def with_executable_bit(mode: int, executable: bool) -> int:
    """Return `mode` without execute bits, or with one for each read bit, as git sets them."""
    if executable:
        return mode | (mode & _READ_BITS) >> 2
    return mode & ~_EXECUTE_BITS
