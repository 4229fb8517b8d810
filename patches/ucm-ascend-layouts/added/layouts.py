"""Store the pages of the host layouts that SGLang uses on Ascend.

A page has several parts of different sizes, but the Posix store transfers exactly
`tensor_size` bytes per address. So each part is split into chunks of that size.
"""

import math
from typing import Any

import torch

ASCEND_LAYOUTS = ("page_first_direct", "page_first_kv_split")
_DIRECT_IO_ALIGNMENT = 4096


def _get_first_page_meta(mem_pool_host: Any) -> tuple[list[int], list[int]]:
    # get_size_per_token() does not count the same buffers in every release.
    indices = torch.arange(mem_pool_host.page_size)
    # A logical pool has no buffers.
    return mem_pool_host.get_page_buffer_meta(indices) or ([], [])


def configure_store_for_layout(cfg: dict[str, Any], mem_pool_host: Any) -> None:
    engine = cfg.get("posix_io_engine", "psync")
    if engine != "psync":
        # aio transfers only the first address of a page.
        raise ValueError(
            f"The {mem_pool_host.layout} layout requires posix_io_engine psync, "
            f"got {engine!r}."
        )
    ptr_list, size_list = _get_first_page_meta(mem_pool_host)
    cfg["tensor_size"] = math.gcd(*size_list)
    cfg["shard_size"] = cfg["block_size"] = sum(size_list)
    if math.gcd(*ptr_list, *size_list) % _DIRECT_IO_ALIGNMENT:
        # Direct I/O can be the store's default, and fails on unaligned chunks.
        cfg.setdefault("io_direct", False)


def get_layout_suffix(mem_pool_host: Any) -> str:
    """Return a key suffix that distinguishes pages by layout and part sizes."""
    if mem_pool_host.layout not in ASCEND_LAYOUTS:
        return ""
    _, size_list = _get_first_page_meta(mem_pool_host)
    return "".join(f"_{part}" for part in [mem_pool_host.layout, *size_list])


def split_into_chunks(
    ptr_list: list[int], size_list: list[int], page_count: int
) -> list[list[int]]:
    """Return the addresses of each page's equal-sized chunks."""
    chunk_size = math.gcd(*size_list)
    chunks = [
        ptr + offset
        for ptr, size in zip(ptr_list, size_list, strict=True)
        for offset in range(0, size, chunk_size)
    ]
    row_length = len(chunks) // page_count
    return [chunks[i : i + row_length] for i in range(0, len(chunks), row_length)]
