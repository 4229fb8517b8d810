"""Check vLLM's real `apply_top_k_top_p` on the NPU stub."""

import sys

import pytest
import torch
from vllm.v1.sample.ops import topk_topp_sampler as sampler

from npu_stand_in.device import ATLAS_310P

VOCAB_SIZE = 3000
LOGITS = torch.randn(2, VOCAB_SIZE, generator=torch.Generator().manual_seed(0)) * 3
SORT_FUNCTION_NAME = "apply_top_k_top_p_pytorch"


@pytest.fixture(autouse=True)
def disable_compiled_samplers(monkeypatch):
    """Force the PyTorch fallback: later releases default to kernels that need a GPU or a build."""
    monkeypatch.setattr(sampler, "HAS_TRITON", False, raising=False)
    monkeypatch.delenv("NPU_TOP_K_TOP_P_TRITON", raising=False)
    if hasattr(sampler, "apply_top_k_top_p_cpu"):
        monkeypatch.setattr(sampler, "apply_top_k_top_p_cpu", getattr(sampler, SORT_FUNCTION_NAME))


def mask_logits(logits, k, p):
    k = None if k is None else torch.tensor(k, dtype=torch.int32)
    p = None if p is None else torch.tensor(p)
    return sampler.apply_top_k_top_p(logits, k, p)


def count_operator_calls(npu, k, p):
    """Assert that the NPU and the host give equal results. Return the operator call count."""
    with npu.counting("npu_top_k_top_p") as calls:
        result = mask_logits(LOGITS.clone(), k, p)
    assert torch.equal(result, mask_logits(npu.on_host(LOGITS), k, p))
    assert result.isinf().any() == bool(k or p)
    return len(calls)


@pytest.mark.parametrize(
    ("k", "p"), [([1, 50], None), (None, [0.5, 0.9]), ([9, 50], [0.9, 0.5]), ([1024, 1], None)]
)
def test_sampler_with_supported_arguments_calls_operator(npu, k, p):
    assert count_operator_calls(npu, k, p) == 1


@pytest.mark.guard
@pytest.mark.parametrize(
    ("k", "p"),
    [(None, None), ([5, 1025], None), ([5, VOCAB_SIZE], None), ([VOCAB_SIZE, 5], [0.9, 0.9])],
)
def test_sampler_with_unsupported_arguments_falls_back(npu, k, p):
    assert count_operator_calls(npu, k, p) == 0


@pytest.mark.guard
def test_sampler_on_310p_falls_back(npu):
    npu.pretend(ATLAS_310P)
    assert count_operator_calls(npu, [5, 5], [0.9, 0.9]) == 0


@pytest.mark.guard
def test_sampler_on_cpu_does_not_import_torch_npu(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_npu", None)
    assert mask_logits(LOGITS.clone(), [5, 7], None).isfinite().sum(1).tolist() == [5, 7]
