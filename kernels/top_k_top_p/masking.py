# mypy: allow-untyped-decorators
"""The third Triton kernel: write each row once, with -inf below its cutoff."""

import triton
import triton.language as tl

from .workspace import CUTOFF, FIRST_KEPT_TIE, GROUP_MAXIMA, GROUP_SIZE, INF, LOWEST


@triton.jit
def mask_rows(
    logits: tl.tensor,
    workspaces: tl.tensor,
    row_stride: tl.tensor,
    workspace_stride: tl.tensor,
    vocab_size: tl.tensor,
    split_size: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """Mask one split of a row in place, unless the row keeps every logit.

    The load mask excludes each group whose maximum is below the cutoff. On Ascend, the
    load still copies the whole block.
    """
    split_count = (vocab_size + split_size - 1) // split_size
    row_index = (tl.program_id(0) // split_count).to(tl.int64)
    row = logits + row_index * row_stride
    workspace = workspaces + row_index * workspace_stride
    group_count = (vocab_size + GROUP_SIZE - 1) // GROUP_SIZE
    cutoff = tl.load(workspace + CUTOFF)
    first_kept_tie = tl.load(workspace + FIRST_KEPT_TIE)
    split_start = tl.program_id(0) % split_count * split_size
    split_end = tl.minimum(split_start + split_size, vocab_size)
    split_end = tl.where((cutoff > LOWEST) | (first_kept_tie > 0.0), split_end, 0)
    for start in range(split_start, split_end, BLOCK):
        groups = start // GROUP_SIZE + tl.arange(0, BLOCK // GROUP_SIZE)
        maxima = tl.load(workspace + GROUP_MAXIMA + groups, mask=groups < group_count)
        maxima = tl.broadcast_to(maxima[:, None], [BLOCK // GROUP_SIZE, GROUP_SIZE])
        indices = start + tl.arange(0, BLOCK)
        is_in_row = indices < vocab_size
        is_read = is_in_row & (tl.reshape(maxima, [BLOCK]) >= cutoff)
        block = tl.load(row + indices, mask=is_read, other=-INF).to(tl.float32)
        is_masked_tie = (block == cutoff) & (indices.to(tl.float32) < first_kept_tie)
        block = tl.where((block < cutoff) | is_masked_tie, -INF, block)
        tl.store(row + indices, block.to(row.dtype.element_ty), mask=is_in_row)
