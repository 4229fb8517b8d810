# SPDX-License-Identifier: Apache-2.0
"""Merge a request's stop strings or stop token ids with the model's."""

from __future__ import annotations

from typing import Any


def _as_list(stops: Any) -> list:
    if stops is None:
        return []
    return list(stops) if isinstance(stops, (list, tuple)) else [stops]


def merge_stops(requested: Any, defaults: Any) -> list:
    """Return a new list of `requested`, then `defaults`, without duplicates.

    Each may be None, one stop string or token id, or a list of them.
    """
    # An empty default would make SamplingParams reject a valid request.
    valid = [stop for stop in _as_list(defaults) if stop not in ("", None)]
    return list(dict.fromkeys(_as_list(requested) + valid))
