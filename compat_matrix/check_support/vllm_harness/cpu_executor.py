"""Run a real model on vLLM 0.16's sources, whose CPU attention operators are not compiled.

Pass `CpuExecutor` as the executor backend, so that the engine's process imports this module.
"""

from pathlib import Path
from uuid import uuid4

import torch
from torch.nn.functional import scaled_dot_product_attention
from vllm.v1.executor.uniproc_executor import UniProcExecutor


class CpuExecutor(UniProcExecutor):
    """An executor that replaces the compiled attention operators with PyTorch code."""

    def _init_executor(self):
        # The real operator only partitions the work.
        torch.ops._C.get_scheduler_metadata = lambda *arguments: None
        torch.ops._C.cpu_attn_reshape_and_cache = _write_cache
        torch.ops._C.cpu_attention_with_kv_cache = _compute_attention
        # vLLM calls this to select a variant of those operators.
        torch._C._cpu._is_amx_tile_supported = lambda: False
        super()._init_executor()

    def _distributed_args(self):
        # Use a file store, because torch's TCP store would listen on all addresses.
        return f"file://{Path.cwd()}/{uuid4()}", 0, 0


def _write_cache(key, value, key_cache, value_cache, slots, isa):
    """Write `key` and `value` to the cache positions in `slots`.

    A cache has the dimensions (block, head, position in the block, head size).
    """
    block_size, token_count = key_cache.shape[2], len(slots)
    for cache, new_entries in ((key_cache, key), (value_cache, value)):
        cache[slots // block_size, :, slots % block_size] = new_entries[:token_count]


def _compute_attention(
    query, key_cache, value_cache, output, query_starts, kv_lengths, scale, *options
):
    is_causal, alibi, left_window, right_window, block_table, softcap, _, sinks = options
    assert is_causal and alibi is sinks is None and left_window == right_window == -1
    assert not softcap
    for row, length in enumerate(kv_lengths.tolist()):
        start, end = query_starts[row : row + 2].tolist()
        blocks = block_table[row, : -(-length // key_cache.shape[2])]
        key, value = (
            cache[blocks].transpose(0, 1).flatten(1, 2)[:, :length]
            for cache in (key_cache, value_cache)
        )
        is_visible = torch.ones(end - start, length, dtype=torch.bool).tril(length - (end - start))
        output[start:end] = scaled_dot_product_attention(
            query[start:end].transpose(0, 1), key, value, is_visible, scale=scale, enable_gqa=True
        ).transpose(0, 1)
