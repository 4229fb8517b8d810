"""Top-k and top-p masking of logits on an Ascend NPU."""

from .dispatch import npu_top_k_top_p

__all__ = ["npu_top_k_top_p"]
