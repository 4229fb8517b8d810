"""The functions that an attention backend calls, inside or outside a graph capture."""

import torch

from .graph import capturing_graph
from .task import LayerArguments, SequenceLengths, build_length_arguments, call_operator

MASK_SIZE = 2048  # the operator requires this size, whatever the sequence length


def causal_mask(device: torch.device) -> torch.Tensor:
    """Create the `mask` argument of `paged_attention` on `device`.

    Call this once, before any capture: a capture records operators without running
    them, so a mask that is created during one is uninitialized.
    """
    return torch.ones(MASK_SIZE, MASK_SIZE, dtype=torch.int8, device=device).triu_(1)


def paged_attention(
    name: str,
    query: torch.Tensor,
    key_cache: torch.Tensor,
    value_cache: torch.Tensor,
    output: torch.Tensor,
    *,
    block_table: torch.Tensor,
    mask: torch.Tensor,
    scale: float,
    lengths: SequenceLengths,
) -> None:
    """Write the causal attention of the layer `name` to `output`.

    `query` and `output` are (tokens, heads, head size), and each cache is
    (blocks, block size, KV heads, head size).
    """
    import torch_npu

    softmax_lse = torch.empty(1, dtype=query.dtype, device=query.device)
    layer = LayerArguments(
        name,
        query,
        key_cache,
        value_cache,
        block_table,
        mask,
        scale,
        output,
        softmax_lse,
    )
    if graph := capturing_graph.get():
        graph.add_task(layer, lengths)
    elif torch_npu.npu.is_current_stream_capturing():
        raise RuntimeError(
            f"Layer {name} is being captured in a graph that cannot update its "
            "sequence lengths. Capture it with AttentionGraph(is_full=True)."
        )
    else:
        call_operator(layer, build_length_arguments(layer, lengths))
