"""Pause the garbage collector during an operation that builds millions of syntax nodes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from patcher._util.operation_cache import clear_operation_caches, operation_scope

_COLLECTION_THRESHOLD = 1_000_000
"""The net allocations since the last collection above which a pause starts with a collection."""


@contextmanager
def pause_gc() -> Iterator[None]:
    """Disable the garbage collector and enter an `operation_scope`.

    The nodes stay reachable until the operation ends, so a collection would free nothing. The
    garbage of earlier operations is collected first.
    """
    if gc.get_count()[0] > _COLLECTION_THRESHOLD:
        gc.collect()
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        with operation_scope():
            yield
    finally:
        if was_enabled:
            # Freeing the cached trees is faster than one traversal of them by the collector.
            clear_operation_caches()
            gc.enable()
