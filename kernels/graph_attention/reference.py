"""The reference implementation of paged attention, in plain PyTorch."""

from collections.abc import Sequence
from itertools import pairwise

import torch


def paged_attention(
    query: torch.Tensor,
    key_cache: torch.Tensor,
    value_cache: torch.Tensor,
    block_table: torch.Tensor,
    query_ends: Sequence[int],
    kv_lengths: Sequence[int],
    scale: float,
) -> torch.Tensor:
    """Return the causal attention of `query` over the paged caches.

    Request i has the query tokens up to `query_ends[i]`. They are the last tokens of
    its sequence, whose length is `kv_lengths[i]`.
    """
    output = torch.zeros_like(query)
    heads_per_kv_head = query.shape[1] // key_cache.shape[2]
    for request_index, (start, end) in enumerate(pairwise([0, *query_ends])):
        length, blocks = kv_lengths[request_index], block_table[request_index].long()
        keys, values = (
            cache[blocks]
            .flatten(0, 1)[:length]
            .repeat_interleave(heads_per_kv_head, 1)
            .float()
            for cache in (key_cache, value_cache)
        )
        for token_index in range(start, end):
            visible_count = max(length - (end - 1 - token_index), 0)
            scores = torch.einsum(
                "hd,thd->ht", query[token_index].float(), keys[:visible_count]
            )
            weights = (scores * scale).softmax(dim=1)
            output[token_index] = torch.einsum(
                "ht,thd->hd", weights, values[:visible_count]
            )
    return output
