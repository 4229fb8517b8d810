"""Check vLLM's real CUDAGraphWrapper on the NPU stub."""

from contextlib import nullcontext
from importlib import import_module
from unittest.mock import Mock

import pytest
import torch
from vllm.compilation import cuda_graph
from vllm.config import CUDAGraphMode as Mode
from vllm.forward_context import BatchDescriptor, get_forward_context, set_forward_context
from vllm.platforms import current_platform

from npu_stand_in.model import LAYERS, Model, lengths
from vllm_harness.building import make_config

GRAPH_POOL = (0, 7)


@pytest.fixture(scope="module")
def config():
    return make_config(role=None)


@pytest.fixture
def set_device_type(config, monkeypatch):
    """Return a function that sets the platform's `device_type`, as a platform plugin does."""
    monkeypatch.setattr(current_platform, "get_global_graph_pool", lambda: GRAPH_POOL)
    return lambda name: monkeypatch.setattr(current_platform, "device_type", name)


@pytest.fixture
def npu_platform(npu, set_device_type, monkeypatch):
    set_device_type("npu")
    for name in ("CUDAGraph", "graph", "current_stream"):
        monkeypatch.setattr(torch.cuda, name, Mock(side_effect=AssertionError("CUDA is used")))


def make_model_and_wrapper(config):
    model = Model(import_module("vllm.compilation.npu_graph_attention"), "cpu")
    return model, cuda_graph.CUDAGraphWrapper(
        lambda tokens: model(tokens, get_forward_context().attn_metadata), config, Mode.FULL
    )


def make_metadata(kv_lengths):
    return dict.fromkeys(LAYERS, lengths(kv_lengths))


def call_wrapper(wrapper, tokens, metadata=None, mode=Mode.FULL):
    batch = BatchDescriptor(num_tokens=len(tokens))
    options = {"cudagraph_runtime_mode": mode, "batch_descriptor": batch}
    with set_forward_context(metadata, wrapper.vllm_config, **options):
        output = wrapper(tokens)
    if hasattr(torch, "npu"):
        torch.npu.synchronize()
    return output


def test_full_graph_is_captured_once_per_size_and_uses_new_lengths(npu, npu_platform, config):
    model, wrapper = make_model_and_wrapper(config)
    one_token, three_tokens = model.tokens(1), model.tokens(3)
    for tokens in (one_token, three_tokens):
        call_wrapper(wrapper, tokens, make_metadata([1] * len(tokens)))
    assert (npu.calls.count("capture"), npu.calls.count("replay")) == (2, 0)
    for tokens, kv_lengths in [
        (three_tokens, [9, 140, 30]),
        (one_token, [77]),
        (three_tokens, [10, 141, 31]),
    ]:
        assert torch.equal(
            call_wrapper(wrapper, tokens, make_metadata(kv_lengths)),
            model(tokens, make_metadata(kv_lengths)),
        )
    assert (npu.calls.count("capture"), npu.calls.count("replay")) == (2, 3)


def test_full_graph_with_missing_layer_raises_before_replay(npu, npu_platform, config):
    model, wrapper = make_model_and_wrapper(config)
    tokens = model.tokens(1)
    call_wrapper(wrapper, tokens, make_metadata([1]))
    with pytest.raises(ValueError, match=LAYERS[1]):
        call_wrapper(wrapper, tokens, {LAYERS[0]: lengths([2])})
    assert "replay" not in npu.calls


@pytest.mark.parametrize(
    ("gc_disable", "expected_calls"),
    [(False, ["capture", "empty_cache", "replay"]), (True, ["capture", "replay"])],
)
def test_piecewise_graph_without_metadata_replays(
    npu, npu_platform, config, gc_disable, expected_calls
):
    options = cuda_graph.CUDAGraphOptions(gc_disable=gc_disable)
    wrapper = cuda_graph.CUDAGraphWrapper(lambda x: [x + 1], config, Mode.PIECEWISE, options)
    tokens = torch.zeros(2)
    call_wrapper(wrapper, tokens, mode=Mode.PIECEWISE)
    assert call_wrapper(wrapper, tokens.fill_(4), mode=Mode.PIECEWISE)[0].tolist() == [5, 5]
    assert npu.calls == expected_calls


@pytest.mark.guard
@pytest.mark.parametrize("mode", [Mode.NONE, Mode.PIECEWISE])
def test_wrapper_in_other_runtime_mode_runs_eagerly(npu, npu_platform, config, mode):
    wrapper = cuda_graph.CUDAGraphWrapper(lambda x: x + 1, config, Mode.FULL)
    assert call_wrapper(wrapper, torch.zeros(1), mode=mode).tolist() == [1]
    assert not npu.calls


@pytest.mark.guard
def test_wrapper_on_cuda_makes_unchanged_calls(set_device_type, config, monkeypatch):
    set_device_type("cuda")
    cuda = Mock(**{"graph.return_value": nullcontext()})
    monkeypatch.setattr(torch.cuda, "CUDAGraph", cuda.CUDAGraph)
    monkeypatch.setattr(torch.cuda, "graph", cuda.graph)
    monkeypatch.setattr(cuda_graph, "current_stream", lambda: "stream", raising=False)
    monkeypatch.setattr(torch.ops._C, "weak_ref_tensor", cuda.weak, raising=False)
    options = cuda_graph.CUDAGraphOptions(weak_ref_output=False)
    wrapper = cuda_graph.CUDAGraphWrapper(lambda x: x, config, Mode.FULL, options)
    call_wrapper(wrapper, torch.zeros(1))
    assert call_wrapper(wrapper, torch.zeros(1)) is cuda.weak.return_value
    names = [name for name, _, _ in cuda.mock_calls]
    assert names == ["CUDAGraph", "graph", "weak", "CUDAGraph().replay"]
    cuda.CUDAGraph.return_value.replay.assert_called_once_with()
    assert cuda.graph.call_args.args == (cuda.CUDAGraph.return_value,)
    assert cuda.graph.call_args.kwargs in (
        {"pool": GRAPH_POOL},
        {"pool": GRAPH_POOL, "stream": "stream"},
    )
