"""Ascend's fused attention in a full graph, with new sequence lengths per replay."""

from .attention import causal_mask, paged_attention
from .graph import AttentionGraph

__all__ = ["AttentionGraph", "causal_mask", "paged_attention"]
