"""Build and validate the arguments of the fused attention operator, and call it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import torch


class SequenceLengths(Protocol):
    """A step's sequence lengths, named as in vllm-ascend's attention metadata."""

    @property
    def actual_seq_lengths_q(self) -> Sequence[int]:
        """The end offset of each request's query tokens."""

    @property
    def seq_lens_list(self) -> Sequence[int]:
        """The number of tokens that each request has in the KV cache."""


class LayerArguments(NamedTuple):
    """A layer's name, and its operator arguments that are the same on each replay."""

    name: str
    query: torch.Tensor
    key_cache: torch.Tensor
    value_cache: torch.Tensor
    block_table: torch.Tensor
    mask: torch.Tensor
    scale: float
    output: torch.Tensor
    softmax_lse: torch.Tensor


def build_length_arguments(
    layer: LayerArguments, lengths: SequenceLengths
) -> dict[str, list[int]]:
    """Return `lengths` as the operator's keyword arguments.

    Raise ValueError if they would make the operator read outside a tensor of `layer`.
    """
    query_ends, kv_lengths = (
        list(lengths.actual_seq_lengths_q),
        list(lengths.seq_lens_list),
    )
    token_count, (row_count, block_count) = len(layer.query), layer.block_table.shape
    capacity = block_count * layer.key_cache.shape[1]
    if not (
        0 < len(query_ends) == len(kv_lengths) <= row_count
        and query_ends[-1] == token_count
        and all(start <= end for start, end in pairwise([0, *query_ends]))
        and 0 <= min(kv_lengths) <= max(kv_lengths) <= capacity
    ):
        raise ValueError(
            f"{layer.name}: query ends {query_ends} and KV lengths {kv_lengths} are "
            f"invalid for {token_count} query tokens and a block table of {row_count} "
            f"requests with up to {capacity} tokens each."
        )
    return {"actual_seq_lengths": query_ends, "actual_seq_lengths_kv": kv_lengths}


def call_operator(
    layer: LayerArguments,
    lengths: dict[str, list[int]],
    workspace: torch.Tensor | None = None,
) -> None:
    """Run the operator, which writes `layer.output` and `layer.softmax_lse`."""
    import torch_npu

    torch_npu.npu_fused_infer_attention_score.out(
        **_build_layer_arguments(layer),
        **lengths,
        workspace=workspace,
        out=[layer.output, layer.softmax_lse],
    )


def allocate_max_workspace(
    layer: LayerArguments, lengths: dict[str, list[int]]
) -> torch.Tensor:
    """Allocate a workspace that suffices for `layer` with any sequence lengths."""
    import torch_npu

    workspace: torch.Tensor = (
        torch_npu._npu_fused_infer_attention_score_get_max_workspace(
            **_build_layer_arguments(layer), **lengths
        )
    )
    return workspace


def _build_layer_arguments(layer: LayerArguments) -> dict[str, Any]:
    block_count, block_size, kv_head_count, _ = layer.key_cache.shape
    return {
        "query": layer.query,
        # These must be views: with a copy, a replay would read a stale cache.
        "key": layer.key_cache.view(block_count, block_size, -1),
        "value": layer.value_cache.view(block_count, block_size, -1),
        "atten_mask": layer.mask,
        "block_table": layer.block_table,
        "block_size": block_size,
        "input_layout": "TND",
        "num_heads": layer.query.shape[1],
        "num_key_value_heads": kv_head_count,
        "scale": layer.scale,
        "sparse_mode": 3,  # causal, aligned to the end of each sequence
    }
