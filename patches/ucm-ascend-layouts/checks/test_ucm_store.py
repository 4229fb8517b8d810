"""Check UCM's real store and connector with SGLang's real host pools."""

import hashlib
import inspect
import mmap
from pkgutil import resolve_name
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from .host_pools import (
    INDEX_WIDTH,
    K_WIDTH,
    PAGE_FIRST,
    PAGE_FIRST_DIRECT,
    PAGE_FIRST_KV_SPLIT,
    get_addresses_and_sizes,
    get_buffers,
    get_page_parts,
    get_token_indices,
    make_pool,
)

KEYS = ["one", "two", "three"]
SAVED_PAGES, LOADED_PAGES = [5, 0, 2], [1, 7, 4]
ASCEND_POOL_OPTIONS = {
    "direct-mha": {"layout": PAGE_FIRST_DIRECT, "is_mla": False},
    "direct-mla": {"layout": PAGE_FIRST_DIRECT},
    "split": {"layout": PAGE_FIRST_KV_SPLIT},
    "split-with-index": {"layout": PAGE_FIRST_KV_SPLIT, "index_head_dim": INDEX_WIDTH},
}
parametrize_ascend_pools = pytest.mark.parametrize(
    "pool_options", ASCEND_POOL_OPTIONS.values(), ids=ASCEND_POOL_OPTIONS
)
parametrize_is_mla = pytest.mark.parametrize("is_mla", [True, False], ids=["mla", "mha"])


@pytest.fixture
def make_store(tree, tmp_path):
    """Return a factory of stores. All stores of one check share a storage directory."""
    if not (tree / "ucm").exists():
        pytest.skip("the tree under test is not UCM")

    def make_store(pool, is_mla=None, **options):
        connector = {
            "ucm_connector_name": "UcmPipelineStore",
            "ucm_connector_config": {"storage_backends": str(tmp_path), **options},
        }
        config_class = resolve_name("sglang.srt.mem_cache.hicache_storage:HiCacheStorageConfig")
        fields = inspect.signature(config_class).parameters
        # The fields differ between releases. Set each size to 1, and each rank or flag to 0.
        config = {name: 1 if name.endswith("_size") else 0 for name in fields} | {
            "model_name": "org/model",
            "is_mla_model": is_mla or hasattr(pool, "kv_lora_rank"),
            "extra_config": {"kv_connector_extra_config": connector},
        }
        store_class = resolve_name("ucm.integration.sglang.unifiedcache_store:UnifiedCacheStore")
        store = store_class(config_class(**config))
        store.register_mem_pool_host(pool)
        return store

    return make_store


def save_pages(store):
    assert store.batch_set_v1(KEYS, get_token_indices(store.mem_pool_host, SAVED_PAGES)) == [
        True
    ] * len(KEYS)
    assert store.batch_exists(KEYS) == len(KEYS)


def assert_round_trip(store):
    """Save some pages, zero the pool, and load them into other pages.

    Assert that the loaded pages equal the saved ones, and that all other pages are still zero.
    """
    pool = store.mem_pool_host
    originals = [torch.cat(get_page_parts(pool, page)) for page in SAVED_PAGES]
    save_pages(store)
    for buffer in get_buffers(pool):
        buffer.zero_()
    assert store.batch_get_v1(KEYS, get_token_indices(pool, LOADED_PAGES)) == [True] * len(KEYS)
    contents_by_page = dict(zip(LOADED_PAGES, originals, strict=True))
    for page in range(pool.page_num):
        expected = contents_by_page.get(page, torch.zeros_like(originals[0]))
        assert torch.equal(torch.cat(get_page_parts(pool, page)), expected), f"page {page}"


@parametrize_ascend_pools
def test_store_with_ascend_layout_round_trips_pages(make_store, pool_options):
    assert_round_trip(make_store(make_pool(**pool_options)))


def test_store_with_scale_buffer_and_packed_v_round_trips_pages(make_store):
    pool = make_pool(
        PAGE_FIRST_KV_SPLIT,
        index_head_dim=INDEX_WIDTH,
        num_indexer_layers=2,
        index_k_scale_buffer=True,
        dsa_kv_cache_store_fp8=True,
        kv_cache_dim=K_WIDTH + 8,
    )
    if not hasattr(pool, "index_k_scale_buffer"):
        pytest.skip("SGLang has these from 0.5.20")
    assert_round_trip(make_store(pool))


@parametrize_is_mla
def test_direct_lookup_of_page_first_page_misses(make_store, is_mla):
    save_pages(make_store(make_pool(PAGE_FIRST, is_mla), io_direct=False))
    store = make_store(make_pool(PAGE_FIRST_DIRECT, is_mla))
    assert store.batch_exists(KEYS) == 0
    assert not store.exists(KEYS[0])


def test_lookup_of_split_page_hits_only_with_same_parts(make_store):
    save_pages(make_store(make_pool(PAGE_FIRST_KV_SPLIT)))
    assert make_store(make_pool(PAGE_FIRST_KV_SPLIT)).batch_exists(KEYS) == len(KEYS)
    assert make_store(make_pool(PAGE_FIRST_DIRECT)).batch_exists(KEYS) == 0
    assert (
        make_store(make_pool(PAGE_FIRST_KV_SPLIT, index_head_dim=INDEX_WIDTH)).batch_exists(KEYS)
        == 0
    )


@parametrize_ascend_pools
def test_store_with_aio_engine_raises(make_store, pool_options):
    with pytest.raises(ValueError, match="requires posix_io_engine psync"):
        make_store(make_pool(**pool_options), posix_io_engine="aio")


@pytest.mark.parametrize(("offset", "io_direct"), [(0, None), (64, False)])
def test_store_disables_direct_io_only_for_unaligned_chunks(make_store, offset, io_direct):
    pool = make_pool(PAGE_FIRST_KV_SPLIT, page_size=512)  # every size is a multiple of 4096
    for name in ("k_buffer", "v_buffer"):
        buffer = getattr(pool, name)
        mapped_buffer = torch.frombuffer(
            mmap.mmap(-1, offset + buffer.nbytes), dtype=buffer.dtype, offset=offset
        )
        setattr(pool, name, mapped_buffer.view(buffer.shape).copy_(buffer))
    store = make_store(pool)
    assert store.store.config.get("io_direct") is io_direct
    assert make_store(pool, io_direct=True).store.config["io_direct"] is True
    assert_round_trip(store)


def test_register_pool_with_different_layout_raises(make_store):
    store = make_store(make_pool(PAGE_FIRST_KV_SPLIT))
    store.register_mem_pool_host(make_pool(PAGE_FIRST_KV_SPLIT))
    with pytest.raises(ValueError, match="cannot change layout"):
        store.register_mem_pool_host(make_pool(PAGE_FIRST))
    assert_round_trip(store)


@pytest.fixture
def require_pool_groups(make_store, tree):
    if b"anchor_entry" not in (tree / "ucm/integration/sglang/unifiedcache_store.py").read_bytes():
        pytest.skip("this release does not support pool groups")


def test_store_with_pool_group_uses_anchor_pool(make_store, require_pool_groups):
    group = SimpleNamespace(anchor_entry=SimpleNamespace(host_pool=make_pool(PAGE_FIRST_KV_SPLIT)))
    assert_round_trip(make_store(group, is_mla=True))


def test_register_pool_without_buffers_succeeds(make_store, require_pool_groups):
    logical_pool_class = resolve_name("sglang.srt.mem_cache.memory_pool_host:LogicalHostPool")
    assert make_store(
        logical_pool_class(8, 4, PAGE_FIRST_KV_SPLIT), is_mla=True
    ).connector.config_suffix.endswith(PAGE_FIRST_KV_SPLIT)


@pytest.mark.guard
@parametrize_is_mla
def test_store_with_page_first_has_unchanged_keys_addresses_and_sizes(make_store, is_mla):
    pool = make_pool(PAGE_FIRST, is_mla)
    store = make_store(pool, io_direct=False)
    dump = store.store.dump_data = Mock(wraps=store.store.dump_data)
    assert_round_trip(store)

    suffix = "_org-model" if is_mla else "_org-model_0_1"
    keys = [hashlib.md5(f"{key}{suffix}".encode()).digest() for key in KEYS]
    dump.assert_called_once_with(
        keys, [0] * 3, [get_addresses_and_sizes(pool, [page])[0] for page in SAVED_PAGES]
    )
    sizes, config = get_addresses_and_sizes(pool, [0])[1], store.store.config
    assert config["tensor_size"] == sizes[0]
    assert config["shard_size"] == config["block_size"] == sum(sizes)


@pytest.mark.guard
def test_store_with_page_first_has_unchanged_options(make_store):
    config = make_store(make_pool(PAGE_FIRST), posix_io_engine="aio").store.config
    assert config["posix_io_engine"] == "aio"
    assert "io_direct" not in config


@pytest.mark.guard
def test_store_with_layer_first_raises(make_store):
    with pytest.raises(ValueError, match="got 'layer_first'"):
        make_store(make_pool("layer_first"))
