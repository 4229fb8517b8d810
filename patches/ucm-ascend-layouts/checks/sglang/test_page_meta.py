"""Check the addresses and sizes that SGLang's `get_page_buffer_meta` returns."""

import pytest
import torch

from ..host_pools import (
    INDEX_WIDTH,
    PAGE_FIRST,
    PAGE_FIRST_DIRECT,
    PAGE_FIRST_KV_SPLIT,
    get_addresses_and_sizes,
    get_token_indices,
    make_pool,
)

PAGES = [5, 0, 2]


def get_page_meta(pool):
    return pool.get_page_buffer_meta(get_token_indices(pool, PAGES))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.uint8], ids=str)
def test_page_meta_with_split_layout_lists_k_and_v_slices(dtype):
    pool = make_pool(PAGE_FIRST_KV_SPLIT, store_dtype=dtype)
    assert get_page_meta(pool) == get_addresses_and_sizes(pool, PAGES)
    assert len(get_page_meta(pool)[0]) == 2 * len(PAGES)


def test_page_meta_with_index_buffer_lists_three_parts():
    pool = make_pool(PAGE_FIRST_KV_SPLIT, index_head_dim=INDEX_WIDTH)
    if not hasattr(pool, "index_k_buffer"):
        pytest.skip("this release has no index buffer")
    assert get_page_meta(pool) == get_addresses_and_sizes(pool, PAGES)
    assert len(get_page_meta(pool)[0]) == 3 * len(PAGES)


@pytest.mark.guard
@pytest.mark.parametrize("is_mla", [True, False], ids=["mla", "mha"])
@pytest.mark.parametrize("layout", [PAGE_FIRST, PAGE_FIRST_DIRECT])
def test_page_meta_with_other_page_layouts_is_unchanged(layout, is_mla):
    pool = make_pool(layout, is_mla)
    assert get_page_meta(pool) == get_addresses_and_sizes(pool, PAGES)


@pytest.mark.guard
def test_page_meta_with_layer_first_lists_one_address_per_layer():
    pool = make_pool("layer_first")
    layers = [layer[page * pool.page_size] for page in PAGES for layer in pool.kv_buffer]
    assert get_page_meta(pool)[0] == [layer.data_ptr() for layer in layers]
