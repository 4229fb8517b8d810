# mypy: allow-untyped-decorators
"""The first Triton kernel: read each row once, and summarize it in the workspace."""

import triton
import triton.language as tl

from .workspace import GROUP_MAXIMA, GROUP_SIZE, INF, LOWEST, SPLIT_MASSES, SPLIT_MAXIMA


@triton.jit
def summarize_rows(
    logits: tl.tensor,
    workspaces: tl.tensor,
    row_stride: tl.tensor,
    workspace_stride: tl.tensor,
    vocab_size: tl.tensor,
    split_size: tl.tensor,
    WITH_MASS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Store each group's maximum and, if `WITH_MASS`, each split's maximum and mass.

    A split's mass is the sum of exp(logit - the split's maximum).
    """
    split_count = (vocab_size + split_size - 1) // split_size
    row_index = (tl.program_id(0) // split_count).to(tl.int64)
    split_index = tl.program_id(0) % split_count
    row = logits + row_index * row_stride
    workspace = workspaces + row_index * workspace_stride
    group_count = (vocab_size + GROUP_SIZE - 1) // GROUP_SIZE
    running_maxima = tl.full([BLOCK // GROUP_SIZE], LOWEST, tl.float32)
    masses = tl.full([BLOCK // GROUP_SIZE, GROUP_SIZE], 0.0, tl.float32)
    split_start = split_index * split_size
    split_end = tl.minimum(split_start + split_size, vocab_size)
    for start in range(split_start, split_end, BLOCK):
        indices = start + tl.arange(0, BLOCK)
        block = tl.load(row + indices, mask=indices < vocab_size, other=-INF)
        block = tl.reshape(block.to(tl.float32), [BLOCK // GROUP_SIZE, GROUP_SIZE])
        maxima = tl.max(block, 1)
        groups = start // GROUP_SIZE + tl.arange(0, BLOCK // GROUP_SIZE)
        tl.store(workspace + GROUP_MAXIMA + groups, maxima, mask=groups < group_count)
        if WITH_MASS:
            maxima = tl.maximum(running_maxima, maxima)
            masses *= tl.exp(running_maxima - maxima)[:, None]
            masses += tl.exp(block - maxima[:, None])
            running_maxima = maxima
    if WITH_MASS:
        maximum = tl.max(running_maxima, 0)
        mass = tl.sum(tl.sum(masses, 1) * tl.exp(running_maxima - maximum), 0)
        tl.store(workspace + SPLIT_MAXIMA + split_index, maximum)
        tl.store(workspace + SPLIT_MASSES + split_index, mass)
