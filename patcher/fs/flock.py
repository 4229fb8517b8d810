"""Acquire an advisory lock on file systems that may not support one."""

import errno
import fcntl

_UNSUPPORTED_ERRNOS = frozenset({errno.EBADF, errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP})


def acquire_flock(descriptor: int, operation: int) -> None:
    """Call `fcntl.flock`, and ignore a file system that cannot lock `descriptor`.

    Some cluster file systems cannot lock a directory. The cache's lock files still work there.
    """
    try:
        fcntl.flock(descriptor, operation)
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRNOS:
            raise
