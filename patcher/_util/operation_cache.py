"""Memoization whose entries live only as long as the current operation.

Source text and syntax trees are large, so a module-level cache of them would keep the memory of a
finished operation alive in a long-running process.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any

type _CachedFunctions = dict[Callable[..., Any], Callable[..., Any]]

_cached_functions: ContextVar[_CachedFunctions | None] = ContextVar(
    "cached functions of the current operation", default=None
)


@contextmanager
def operation_scope() -> Iterator[None]:
    """Own the entries of every `cache_per_operation` function. A nested scope shares the outer."""
    if _cached_functions.get() is not None:
        yield
        return
    token = _cached_functions.set({})
    try:
        yield
    finally:
        _cached_functions.reset(token)


def clear_operation_caches(*functions: Callable[..., Any]) -> None:
    """Drop the current operation's entries for `functions`, or for all if none is given."""
    cached_functions = _cached_functions.get() or {}
    for function in functions or list(cached_functions):
        cached_functions.pop(function, None)


def cache_per_operation[*Arguments, Result](
    *, maxsize: int | None
) -> Callable[[Callable[[*Arguments], Result]], Callable[[*Arguments], Result]]:
    """Like `functools.lru_cache`, but only within an `operation_scope`. Outside, nothing is cached.

    The decorated function takes positional arguments only.
    """

    def decorate(function: Callable[[*Arguments], Result]) -> Callable[[*Arguments], Result]:
        @wraps(function)
        def call_cached(*arguments: *Arguments) -> Result:
            cached_functions = _cached_functions.get()
            if cached_functions is None:
                return function(*arguments)
            cached: Callable[..., Result] | None = cached_functions.get(call_cached)
            if cached is None:
                cached = cached_functions[call_cached] = lru_cache(maxsize)(function)
            return cached(*arguments)

        return call_cached

    return decorate
