"""A two-layer model that calls the graph attention kernel as an NPU backend would."""

from itertools import accumulate
from types import SimpleNamespace

import torch

HEAD_COUNT, KV_HEAD_COUNT, HEAD_SIZE, BLOCK_SIZE, SCALE = 4, 2, 128, 128, 0.09
REQUEST_COUNT, BLOCKS_PER_REQUEST = 4, 2
LAYERS = ("layers.0.attn", "layers.1.attn")


def lengths(cached, queries=None):
    """Return one layer's attention metadata.

    `cached` has each request's KV length, and `queries` its query length, which defaults to 1.
    """
    query_ends = list(accumulate(queries or [1] * len(cached)))
    return SimpleNamespace(actual_seq_lengths_q=query_ends, seq_lens_list=cached)


class Model:
    """Residual attention layers with random KV caches. `kernel` is the graph attention package."""

    def __init__(self, kernel, device, dtype=torch.float16):
        self._kernel, self._device, self._dtype = kernel, device, dtype
        self._generator = torch.Generator().manual_seed(0)
        block_count = REQUEST_COUNT * BLOCKS_PER_REQUEST
        # Each layer has a key cache and a value cache.
        self.caches = {
            name: [
                self._make_random_tensor(block_count, BLOCK_SIZE, KV_HEAD_COUNT, HEAD_SIZE)
                for _ in range(2)
            ]
            for name in LAYERS
        }
        block_order = torch.randperm(block_count, generator=self._generator)
        self.block_table = block_order.view(REQUEST_COUNT, -1).int().to(device)
        self._mask = kernel.causal_mask(device)

    def tokens(self, count):
        """Return random hidden states for `count` tokens."""
        return self._make_random_tensor(count, HEAD_COUNT, HEAD_SIZE)

    def __call__(self, hidden, by_layer):
        """Run all layers on `hidden`. `by_layer` maps each layer's name to its metadata."""
        for name in LAYERS:
            hidden = hidden + self.attend(name, hidden * 2, by_layer[name])
        return hidden

    def attend(self, name, query, lengths):
        """Return the attention output of the layer `name` for `query`."""
        output = torch.zeros_like(query)
        options = {"block_table": self.block_table, "mask": self._mask, "scale": SCALE}
        self._kernel.paged_attention(
            name, query, *self.caches[name], output, lengths=lengths, **options
        )
        return output

    def _make_random_tensor(self, *shape):
        return torch.randn(shape, generator=self._generator).to(self._device, self._dtype)
