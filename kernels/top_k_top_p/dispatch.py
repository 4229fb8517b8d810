"""Dispatch to Ascend's fused operator, the Triton kernel or the caller's fallback."""

import os
from typing import Any

import torch

MAX_OPERATOR_K = 1024
ENABLE_TRITON_ENV = "NPU_TOP_K_TOP_P_TRITON"

_A2_A3_SOC_VERSIONS = frozenset([*range(220, 226), *range(250, 257)])
_SUPPORTED_DTYPES = (torch.float32, torch.float16, torch.bfloat16)


def npu_top_k_top_p(
    logits: torch.Tensor, k: torch.Tensor | None, p: torch.Tensor | None
) -> torch.Tensor | None:
    """Return `logits` with -inf outside each row's top `k` and top `p`.

    Return None if the device or the arguments are unsupported. The caller then has to
    mask the logits itself.
    """
    # torch_npu defines is_npu, so other devices return before torch_npu is imported.
    if not getattr(logits, "is_npu", False) or (k is None and p is None):
        return None
    import torch_npu

    if (
        torch_npu.npu.get_soc_version() not in _A2_A3_SOC_VERSIONS
        or logits.dim() != 2
        or logits.dtype not in _SUPPORTED_DTYPES
    ):
        return None
    operator = getattr(torch_npu, "npu_top_k_top_p", None)
    if operator is not None and _supports_arguments(operator, logits, k, p):
        # p must have the logits' dtype, and bfloat16 would round a p of 0.999 to 1.
        masked: torch.Tensor = operator(
            logits if p is None else logits.float(),
            k=None if k is None else k.int(),
            p=None if p is None else p.float(),
        )
        return masked.to(logits.dtype)
    if os.environ.get(ENABLE_TRITON_ENV) == "1":
        from .triton_kernel import triton_top_k_top_p

        return triton_top_k_top_p(logits, k, p)
    return None


def _supports_arguments(
    operator: Any, logits: torch.Tensor, k: torch.Tensor | None, p: torch.Tensor | None
) -> bool:
    """Return whether the installed `operator` accepts `k` and `p` for `logits`."""
    # Some torch-npu releases, including recent ones, require both k and p.
    if (k is None or p is None) and not all(
        argument.has_default_value()
        for argument in operator.default._schema.arguments[1:]
    ):
        return False
    # In a row without top-k, k is the vocabulary size.
    max_k = min(MAX_OPERATOR_K, logits.shape[1])
    return k is None or not bool(((k < 1) | (k > max_k)).any())
