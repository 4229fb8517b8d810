"""Fixtures that make the Triton kernel run faster in Triton's interpreter."""

import os
from dataclasses import replace
from functools import partial

import pytest

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


@pytest.fixture(autouse=True)
def disable_overflow_checks(monkeypatch):
    """Skip the debug-mode overflow check that follows each integer operation."""
    if IS_INTERPRETED:
        from triton.runtime.interpreter import interpreter_builder as builder

        options = replace(builder.options, sanitize_overflow=False)
        monkeypatch.setattr(builder, "options", options)


@pytest.fixture
def triton_kernel(kernel):
    """Return `triton_top_k_top_p`, with large tiles if it is interpreted.

    The interpreter's run time grows with the number of tiles.
    """
    mask_function = kernel("top_k_top_p.triton_kernel").triton_top_k_top_p
    if not IS_INTERPRETED:
        return mask_function
    tiling_module = kernel("top_k_top_p.tiling")
    stream = tiling_module.StreamTiling(block=32768, program_count=1)
    selection = tiling_module.SelectionTiling(32768, 8192, 128, 256, 512)
    return partial(
        mask_function, tiling=tiling_module.Tiling(stream, selection, stream)
    )
