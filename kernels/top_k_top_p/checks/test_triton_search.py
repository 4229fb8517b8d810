"""Check the Triton kernel on rows that exercise each path of its cutoff search."""

import runpy
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import torch

compute_reference = runpy.run_path(Path(__file__).parents[1] / "reference.py")[
    "top_k_top_p"
]
VOCAB_SIZE = 32_700  # more groups than lanes; a partial last group and block
P_TOLERANCE = 2e-6
NORMAL = torch.randn(VOCAB_SIZE, generator=torch.Generator().manual_seed(0))
INDICES = torch.arange(VOCAB_SIZE)

# Each case is (row of logits, k, p).
CASES = {
    "the largest logits in the last group": (NORMAL.sort().values, 40, 0.9),
    "the largest logits in one lane": (NORMAL + 9 * (INDICES % 8192 < 32), 50, None),
    "a flat row": (NORMAL / 100, None, 0.5),
    "a sample below the cutoff": (NORMAL + 3 * (INDICES % 512 // 64 == 3), None, 0.6),
    "ties in a window": ((NORMAL * 2).bfloat16(), None, 0.9),
    "more ties than candidates": (NORMAL.round(), None, 0.7),
    "a large k, then a wide nucleus": (NORMAL, 9000, 0.8),
    "k among the lowest floats": (NORMAL.where(INDICES % 9 == 0, -3.4e38), 5000, 0.9),
    "k above the finite logits": (
        NORMAL.where(INDICES % 9 == 0, -torch.inf),
        5000,
        None,
    ),
    "infinite logits": (NORMAL.where(INDICES % 9 > 0, torch.inf), 50, None),
    "a window that ends at inf": (NORMAL.where(INDICES % 80 > 0, torch.inf), 450, None),
    "logits of the order of 1e30": (NORMAL * 1e30, 3000, None),
}


def assert_matches_reference(mask_function, device, row, k, p):
    """Assert that the result masks a prefix of the stable sort, as the reference."""
    logits = row[None]
    k = None if k is None else torch.tensor([k])
    p = None if p is None else torch.tensor([p])
    inputs = (
        tensor if tensor is None else tensor.to(device, copy=True)
        for tensor in (logits, k, p)
    )
    result = mask_function(*inputs).cpu()
    min_kept_count, max_kept_count = (
        int(
            (
                compute_reference(logits, k, p if p is None else p + offset)
                > -torch.inf
            ).sum()
        )
        for offset in (-P_TOLERANCE, P_TOLERANCE)
    )
    kept_count = int((result > -torch.inf).sum())
    assert min_kept_count <= kept_count <= max_kept_count
    masked_indices = row.sort(stable=True).indices[: len(row) - kept_count]
    assert torch.equal(result[0], row.index_fill(0, masked_indices, -torch.inf))


@pytest.mark.parametrize("case", CASES)
def test_triton_kernel_on_each_search_path_matches_reference(npu, triton_kernel, case):
    assert_matches_reference(triton_kernel, npu.device, *CASES[case])


@pytest.mark.parametrize("size", [1, 31, 32, 33])
def test_triton_kernel_with_vocabulary_near_group_size_matches_reference(
    npu, triton_kernel, size
):
    assert_matches_reference(triton_kernel, npu.device, NORMAL[:size], size, 0.9)


def test_triton_kernel_with_single_row_launches_several_programs(
    npu, kernel, monkeypatch
):
    """Use the device's default tiling, with which each loop has several iterations."""
    module = kernel("top_k_top_p.triton_kernel")
    for name in ("summarize_rows", "mask_rows"):
        spy = MagicMock()
        spy.__getitem__.side_effect = getattr(module, name).__getitem__
        monkeypatch.setattr(module, name, spy)
    row = (NORMAL * 2).bfloat16().repeat(2)[:40_001]
    assert_matches_reference(module.triton_top_k_top_p, npu.device, row, None, 0.9)
    module.summarize_rows.__getitem__.assert_called_once_with((10,))
    module.mask_rows.__getitem__.assert_called_once_with((10,))
