"""Build small instances of SGLang's real host pools on a CPU, filled with random bytes."""

from contextlib import suppress
from pkgutil import resolve_name
from types import SimpleNamespace

import torch

PAGE_FIRST, PAGE_FIRST_DIRECT, PAGE_FIRST_KV_SPLIT = (
    "page_first",
    "page_first_direct",
    "page_first_kv_split",
)
PAGE_SIZE, LAYER_COUNT = 4, 3
# No width divides another, so a chunk is smaller than every part of a page.
K_WIDTH, V_WIDTH, INDEX_WIDTH = 40, 12, 18
SPLIT_BUFFER_NAMES = ["k_buffer", "v_buffer", "index_k_buffer", "index_k_scale_buffer"]


def make_pool(layout, is_mla=True, page_size=PAGE_SIZE, seed=0, **device_fields):
    device_pool = {
        "device": "cpu",
        "store_dtype": torch.bfloat16,
        "size": 4 * page_size,
        "layer_num": LAYER_COUNT,
        "start_layer": 0,
        "end_layer": LAYER_COUNT,
        "kv_lora_rank": K_WIDTH,
        "qk_rope_head_dim": V_WIDTH,
        "index_head_dim": None,
        "head_num": 2,
        "head_dim": V_WIDTH,
        "layer_shard_enabled": False,
    }
    pool = _get_host_pool_class("mla" if is_mla else "mha")(
        SimpleNamespace(**device_pool | device_fields),
        host_to_device_ratio=2,
        host_size=0,
        page_size=page_size,
        layout=layout,
        pin_memory=False,
    )
    generator = torch.Generator().manual_seed(seed)
    for buffer in get_buffers(pool):
        buffer.view(torch.uint8).random_(1, 256, generator=generator)
    return pool


def _get_host_pool_class(attention_type):
    name = f"{attention_type.upper()}TokenToKVPoolHost"
    with suppress(ImportError):
        return resolve_name(f"sglang.srt.mem_cache.pool_host.{attention_type}:{name}")
    return resolve_name(f"sglang.srt.mem_cache.memory_pool_host:{name}")


def get_buffers(pool):
    """Return the buffers of `pool`. Each holds one part of every page, in page order."""
    if pool.layout == PAGE_FIRST_KV_SPLIT:
        split_buffers = [getattr(pool, name, None) for name in SPLIT_BUFFER_NAMES]
        if getattr(pool, "dsa_kv_cache_store_fp8", False):
            del split_buffers[1]  # V is packed into K
        return [buffer for buffer in split_buffers if buffer is not None]
    return [pool.kv_buffer] if hasattr(pool, "kv_lora_rank") else list(pool.kv_buffer)


def get_page_parts(pool, page):
    """Return a byte view of each part of the page with the index `page`."""
    return [buffer.view(torch.uint8).view(pool.page_num, -1)[page] for buffer in get_buffers(pool)]


def get_token_indices(pool, pages):
    return torch.cat([torch.arange(pool.page_size) + page * pool.page_size for page in pages])


def get_addresses_and_sizes(pool, pages):
    views = [part for page in pages for part in get_page_parts(pool, page)]
    return [view.data_ptr() for view in views], [len(view) for view in views]
