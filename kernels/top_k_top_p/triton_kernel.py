"""Top-k and top-p without a sort, for triton-ascend.

Three kernels run in order: `summarize_rows` reads the logits, `select_cutoffs` finds
each row's cutoff from that summary, and `mask_rows` writes the result. No program
waits for another, and none uses an atomic operation.
"""

import torch

from .masking import mask_rows
from .selection import select_cutoffs
from .summary import summarize_rows
from .tiling import ASCEND_TILING, CUDA_TILING, Tiling
from .workspace import GROUP_SIZE, MAX_SPLITS, MAX_VOCAB_SIZE, get_workspace_stride


def triton_top_k_top_p(
    logits: torch.Tensor,
    k: torch.Tensor | None,
    p: torch.Tensor | None,
    tiling: Tiling | None = None,
) -> torch.Tensor:
    """Mask `logits` and return them, in place if each row is contiguous.

    `k` and `p` have one value per row, and every value is supported.
    """
    row_count, vocab_size = logits.shape
    if vocab_size > MAX_VOCAB_SIZE:
        raise ValueError(
            f"logits has {vocab_size} columns, but the maximum is {MAX_VOCAB_SIZE}"
        )
    if logits.numel() == 0 or (k is None and p is None):
        return logits
    if logits.stride(1) != 1 or logits.stride(0) < vocab_size:
        logits = logits.contiguous()
    tiling = tiling or (CUDA_TILING if logits.is_cuda else ASCEND_TILING)
    k, p = (None if limits is None else limits.contiguous() for limits in (k, p))
    if vocab_size >= GROUP_SIZE.value:
        _launch_kernels(logits, k, p, tiling)
        return logits
    padded = logits.new_full((row_count, GROUP_SIZE.value), -torch.inf)
    padded[:, :vocab_size] = logits
    _launch_kernels(padded, k, p, tiling)
    return logits.copy_(padded[:, :vocab_size])


def _launch_kernels(
    logits: torch.Tensor, k: torch.Tensor | None, p: torch.Tensor | None, tiling: Tiling
) -> None:
    row_count, vocab_size = logits.shape
    summary, selection, masking = tiling.summary, tiling.selection, tiling.masking
    workspace_stride = get_workspace_stride(vocab_size)
    workspaces = logits.new_empty((row_count, workspace_stride), dtype=torch.float32)
    arguments = logits, workspaces, logits.stride(0), workspace_stride, vocab_size

    split_size, split_count = summary.split_row(row_count, vocab_size, MAX_SPLITS.value)
    summarize_rows[(row_count * split_count,)](
        *arguments,
        split_size,
        WITH_MASS=p is not None,
        BLOCK=summary.block,
        num_warps=summary.warp_count,
    )
    select_cutoffs[(row_count,)](
        *arguments,
        split_count,
        k,
        p,
        WINDOW_BLOCK=selection.window_block,
        SCAN_BLOCK=selection.scan_block,
        GATHER_GROUPS=selection.gather_groups,
        RANK_PIVOTS=selection.rank_pivots,
        RANK_BLOCK=selection.rank_block,
        num_warps=selection.warp_count,
    )
    split_size, split_count = masking.split_row(row_count, vocab_size, vocab_size)
    mask_rows[(row_count * split_count,)](
        *arguments, split_size, BLOCK=masking.block, num_warps=masking.warp_count
    )
