"""Check that each implementation keeps the same tokens as vLLM's sampler."""

import runpy
from pathlib import Path

import pytest
import torch
from vllm.v1.sample.ops import topk_topp_sampler as sampler

compute_reference = runpy.run_path(Path(__file__).parents[1] / "reference.py")[
    "top_k_top_p"
]
VOCAB_SIZE, QWEN_VOCAB_SIZE = 2500, 151_936
# The rounding error of a float32 sum. A token this close to p may be kept or masked.
P_TOLERANCE = 2e-6


def make_logits(row_count, size=VOCAB_SIZE, dtype=torch.float32, std=3):
    generator = torch.Generator().manual_seed(row_count * size)
    return (torch.randn(row_count, size, generator=generator) * std).to(dtype)


def make_sparse_logits(row_count, unmasked_count, fill_value=-torch.inf):
    """Return rows of `fill_value` that have `unmasked_count` random logits each."""
    logits = torch.full((row_count, VOCAB_SIZE), fill_value)
    logits[:, torch.arange(unmasked_count) * 97] = make_logits(
        row_count, unmasked_count
    )
    return logits


# Each case is (logits, k per row, p per row).
OPERATOR_CASES = {
    "k": (make_logits(3), [1, 50, 1024], None),
    "p": (make_logits(3), None, [0.3, 0.9, 0.99]),
    "k and p": (make_logits(3), [2, 40, 1024], [0.5, 0.9, 0.95]),
    "p after k": (torch.tensor([[0.4, 0.3, 0.2, 0.1]]).log(), [2], [0.5]),
    "k is the vocabulary": (make_logits(2, 700), [700, 699], [1.0, 0.9]),
    "p near 0": (make_logits(3), None, [0.0, 1e-9, 1e-4]),
    "p near 1": (make_logits(3, std=1), None, [0.999, 1 - 1e-7, 1.0]),
    "ties at k": (make_logits(2).round(), [1, 30], None),
    "ties at p": (make_logits(3).round(), [1, 100, 1000], [0.2, 0.8, 0.97]),
    "all equal": (torch.ones(3, VOCAB_SIZE), [5, 5, 5], [0.0, 0.1234, 1.0]),
    "fewer tokens than k": (make_sparse_logits(3, 7), [3, 7, 50], [0.9, 1.0, 0.9]),
    "one token": (make_sparse_logits(2, 1), [1, 9], [0.0, 0.7]),
    "the lowest float": (make_sparse_logits(2, 7, -3.4e38), [3, 50], [0.9, 0.9]),
    "far from zero": (make_logits(2) - 9000, [20, 900], [0.9, 0.6]),
    "float16": (make_logits(2, dtype=torch.float16), [30, 1000], [0.9, 0.9997]),
    "bfloat16": (make_logits(2, dtype=torch.bfloat16), [30, 1000], [0.9, 0.999]),
    "bfloat16 and k": (make_logits(2, dtype=torch.bfloat16), [1, 1000], None),
    "a large vocabulary": (make_logits(1, QWEN_VOCAB_SIZE), [50], [0.9]),
}
TRITON_ONLY_CASES = {
    "k above 1024": (make_logits(2), [1025, VOCAB_SIZE - 1], None),
    "some rows without k": (
        make_logits(3),
        [VOCAB_SIZE, 20, VOCAB_SIZE],
        [0.8, 0.9, 1.0],
    ),
    "a large vocabulary, without k": (
        make_logits(1, QWEN_VOCAB_SIZE, torch.bfloat16),
        [QWEN_VOCAB_SIZE],
        [0.95],
    ),
}
ALL_CASES = OPERATOR_CASES | TRITON_ONLY_CASES


def get_case_tensors(case):
    logits, k, p = ALL_CASES[case]
    k = None if k is None else torch.tensor(k, dtype=torch.int32)
    p = None if p is None else torch.tensor(p)
    return logits, k, p


def copy_to_device(npu, *tensors):
    return [
        None if tensor is None else tensor.to(npu.device, copy=True)
        for tensor in tensors
    ]


def assert_matches_vllm(npu, result, logits, k, p):
    mask_by_sort = getattr(
        sampler, "apply_top_k_top_p_pytorch", sampler.apply_top_k_top_p
    )

    def get_sorted_keep_mask(masked):
        # Compare in sorted order: vLLM does not specify which equal logits it keeps.
        return masked.sort(dim=1).values.isfinite()

    def get_vllm_keep_mask(p_offset):
        # vLLM's sampler converts logits to float32 before it masks them.
        shifted_p = None if p is None else p + p_offset
        return get_sorted_keep_mask(
            mask_by_sort(npu.on_host(logits.float()), k, shifted_p)
        )

    result = result.cpu()
    is_masked, is_kept = result.isinf(), get_sorted_keep_mask(result)
    assert result.dtype == logits.dtype
    assert torch.equal(result, logits.masked_fill(is_masked, -torch.inf))
    assert torch.equal(result.sort().values[is_kept], logits.sort().values[is_kept])
    assert not (get_vllm_keep_mask(-P_TOLERANCE) & ~is_kept).any(), "too few kept"
    assert not (is_kept & ~get_vllm_keep_mask(P_TOLERANCE)).any(), "too many kept"


@pytest.mark.parametrize("case", ALL_CASES)
def test_reference_matches_vllm(npu, case):
    assert_matches_vllm(
        npu, compute_reference(*get_case_tensors(case)), *get_case_tensors(case)
    )


@pytest.mark.parametrize("case", OPERATOR_CASES)
def test_operator_matches_vllm(npu, kernel, case):
    logits, k, p = get_case_tensors(case)
    result = kernel("top_k_top_p").npu_top_k_top_p(*copy_to_device(npu, logits, k, p))
    if result is None and (k is None or p is None):
        import torch_npu

        assert "Tensor p, Tensor k" in str(torch_npu.npu_top_k_top_p.default._schema)
    else:
        assert_matches_vllm(npu, result, logits, k, p)


@pytest.mark.parametrize("case", ALL_CASES)
def test_triton_kernel_matches_vllm(npu, triton_kernel, case):
    result = triton_kernel(*copy_to_device(npu, *get_case_tensors(case)))
    assert_matches_vllm(npu, result, *get_case_tensors(case))
    # The kernel breaks ties in the same order as the operator and the reference.
    if case in ("ties at p", "all equal", "bfloat16"):
        assert torch.equal(result.cpu(), compute_reference(*get_case_tensors(case)))


def test_triton_kernel_on_strided_view_writes_only_that_view(npu, triton_kernel):
    padded, k = copy_to_device(npu, make_logits(4, 300), torch.tensor([3, 0, 9, 0]))
    expected = padded.clone()
    expected[::2, 5:200] = compute_reference(
        padded[::2, 5:200].cpu(), k[::2].cpu(), None
    )
    triton_kernel(padded[::2, 5:200], k[::2], None)
    assert torch.equal(padded, expected)
    columns = triton_kernel(padded.T[:2], k[[0, 0]], None)
    assert columns.isfinite().sum(1).tolist() == [3, 3]


def test_triton_kernel_with_non_finite_rows_masks_other_rows_correctly(
    npu, triton_kernel
):
    logits, k, p = make_logits(4), torch.full((4,), 9), torch.full((4,), 0.9)
    logits[0], logits[1, 5], logits[2, 5] = -torch.inf, torch.nan, torch.inf
    result = triton_kernel(*copy_to_device(npu, logits, k, p))
    assert_matches_vllm(npu, result[3:], logits[3:], k[3:], p[3:])


@pytest.mark.parametrize("k", [1025, VOCAB_SIZE])
def test_dispatch_uses_triton_only_if_enabled_by_environment(
    npu, kernel, monkeypatch, k
):
    inputs = make_sparse_logits(2, 20), torch.tensor([k, 5]), torch.tensor([0.8, 0.9])
    dispatch = kernel("top_k_top_p").npu_top_k_top_p
    monkeypatch.delenv("NPU_TOP_K_TOP_P_TRITON", raising=False)
    assert dispatch(*copy_to_device(npu, *inputs)) is None
    monkeypatch.setenv("NPU_TOP_K_TOP_P_TRITON", "1")
    result = dispatch(*copy_to_device(npu, *inputs))
    assert_matches_vllm(npu, result, *inputs)
