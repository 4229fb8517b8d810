"""Check when `npu_top_k_top_p` calls the operator, and when it returns None."""

import pytest
import torch

OPERATOR_NAME = "npu_top_k_top_p"
SCHEMA_REQUIRING_K_AND_P = (
    f"{OPERATOR_NAME}(Tensor logits, Tensor p, Tensor k) -> Tensor"
)


@pytest.fixture
def is_operator_called(npu, kernel, monkeypatch):
    """Return a function that runs the dispatch and reports if it used the operator."""
    monkeypatch.delenv("NPU_TOP_K_TOP_P_TRITON", raising=False)

    def run_dispatch(
        k, p, shape=(2, 2000), dtype=torch.float32, transform=lambda logits: logits
    ):
        logits = transform(torch.ones(shape, dtype=dtype, device=npu.device))
        k, p = (
            None if values is None else torch.tensor(values, device=npu.device)
            for values in (k, p)
        )
        with npu.counting(OPERATOR_NAME) as calls:
            result = kernel("top_k_top_p").npu_top_k_top_p(logits, k, p)
        assert len(calls) == (result is not None)
        return result is not None

    return run_dispatch


@pytest.mark.parametrize(
    ("k", "expected"), [([1, 1024], True), ([1, 1025], False), ([0, 5], False)]
)
def test_dispatch_calls_operator_only_for_k_in_range(is_operator_called, k, expected):
    assert is_operator_called(k, [0.5, 0.5]) == expected


def test_dispatch_with_unsupported_arguments_skips_operator(npu, is_operator_called):
    assert not is_operator_called(None, None)
    assert not is_operator_called([5, 11], [0.5, 0.5], shape=(2, 10))
    assert not is_operator_called([5, 5], [0.5, 0.5], shape=(2, 1, 10))
    assert not is_operator_called(
        [5, 5], [0.5, 0.5], transform=lambda logits: logits.int()
    )
    assert not is_operator_called([5, 5], [0.5, 0.5], transform=npu.on_host)


@pytest.mark.parametrize(
    "soc_version", [202, 219, 220, 225, 226, 249, 250, 256, 257, 260]
)
def test_dispatch_calls_operator_only_on_a2_and_a3(
    npu, is_operator_called, soc_version
):
    """The ranges are those of vllm-ascend 0.35.0rc1: 220 to 225, and 250 to 256."""
    npu.pretend(soc_version)
    npu.is_a2_or_a3 = True  # only the dispatch's own SoC test can reject the call
    assert is_operator_called([5, 5], [0.5, 0.5]) == (
        soc_version in (220, 225, 250, 256)
    )


def test_dispatch_with_schema_requiring_k_and_p_skips_operator_for_one(
    npu, is_operator_called
):
    npu.pretend(schemas={OPERATOR_NAME: SCHEMA_REQUIRING_K_AND_P})
    assert is_operator_called([5, 5], [0.5, 0.5])
    assert not is_operator_called([5, 5], None)
    assert not is_operator_called(None, [0.5, 0.5])


def test_dispatch_without_installed_operator_returns_none(npu, is_operator_called):
    npu.pretend(schemas={OPERATOR_NAME: None})
    assert not is_operator_called([5, 5], [0.5, 0.5])


def test_operator_with_invalid_arguments_raises(npu):
    """The other checks rely on the operator to reject invalid arguments."""
    import torch_npu

    logits = torch.ones(2, 2000, device=npu.device)
    p, k = logits[:, 0] / 2, logits[:, 0].int()
    for arguments in [(k, p), (p, k.long()), (p.half(), k), (None, None)]:
        with pytest.raises(RuntimeError):
            torch_npu.npu_top_k_top_p(logits, *arguments).cpu()
