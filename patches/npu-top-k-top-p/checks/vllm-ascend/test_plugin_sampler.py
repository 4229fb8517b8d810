"""Check vllm-ascend's real sampler on the NPU stub."""

import sys
from importlib import import_module
from types import SimpleNamespace

import pytest
import torch
import vllm.v1.sample.sampler  # noqa: F401 (import transformers before the stub exists)

LOGITS = torch.randn(2, 3000, generator=torch.Generator().manual_seed(0)) * 3


@pytest.fixture
def mask_logits(npu, monkeypatch):
    """Return a function of k and p that returns the masked LOGITS and the operator call count."""
    # The plugin's build generates this module for the device that it detects.
    build_info = SimpleNamespace(__soc_version__="ASCEND910B1", __device_type__="_910B")
    monkeypatch.setattr("vllm_ascend._build_info", build_info, raising=False)
    monkeypatch.setitem(sys.modules, "torch_npu.npu", torch.npu)
    monkeypatch.setitem(sys.modules, "torch_npu.npu.streams", SimpleNamespace(Event=None))
    module = import_module("vllm_ascend.sample.sampler")
    monkeypatch.setattr(module, "torch_npu", sys.modules["torch_npu"])

    def mask_and_count_calls(k, p):
        k = None if k is None else torch.tensor(k, dtype=torch.int32)
        p = None if p is None else torch.tensor(p)
        with npu.counting("npu_top_k_top_p") as calls:
            result = module.AscendTopKTopPSampler._apply_top_k_top_p(None, LOGITS.clone(), k, p)
        return result, len(calls)

    return mask_and_count_calls


def test_sampler_with_only_k_calls_operator(mask_logits):
    result, call_count = mask_logits([3, 1024], None)
    assert (result.isfinite().sum(1).tolist(), call_count) == ([3, 1024], 1)


def test_sampler_with_only_p_calls_operator(mask_logits):
    result, call_count = mask_logits(None, [0.5, 0.9])
    assert call_count == 1
    assert torch.equal(result, mask_logits([3000, 3000], [0.5, 0.9])[0])


@pytest.mark.guard
@pytest.mark.parametrize(
    ("k", "p", "expected"), [([5, 9], [0.9, 0.9], 1), ([5, 1025], None, 0), (None, None, 0)]
)
def test_sampler_with_other_arguments_has_unchanged_call_count(mask_logits, k, p, expected):
    assert mask_logits(k, p)[1] == expected
