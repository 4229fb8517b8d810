"""Make UCM's SGLang connector store pages in Ascend's host layouts.

Based on https://github.com/ModelEngine-Group/unified-cache-management/pull/930
"""

from patcher.rules import Code, added, marker, rule

STORE_PATH = "ucm/integration/sglang/unifiedcache_store.py"
CONNECTOR_PATH = "ucm/integration/sglang/ucm_connector.py"
LAYOUTS_MODULE = "ucm.integration.sglang.layouts"
UPSTREAM_MARKER = marker('"page_first_kv_split"', path=STORE_PATH)


@rule("ucm/integration/sglang/layouts.py", upstreamed=UPSTREAM_MARKER)
def add_layouts_module(file: Code) -> None:
    file.create(added("layouts.py"))


@rule(STORE_PATH, "UnifiedCacheStore.register_mem_pool_host", upstreamed=UPSTREAM_MARKER)
def accept_ascend_layouts(method: Code) -> None:
    method.add_import(f"from {LAYOUTS_MODULE} import ASCEND_LAYOUTS")
    # Insert before the call that replaces self.mem_pool_host.
    method.find("super().register_mem_pool_host($pool)").insert_before("""
        layout = $pool.layout
        if self.connector is not None and layout != self.mem_pool_host.layout:
            # The connector's keys and sizes are those of the first pool.
            raise ValueError(f"UnifiedCacheStore cannot change layout to {layout!r}.")

    """)
    layout_check = 'if $_.layout != "page_first":'
    # From 0.9.0rc2, UCM also accepts page_first_direct, but stores both layouts under one key.
    if not method.has(layout_check):
        layout_check = 'if $_.layout not in ("page_first", "page_first_direct"):'
    method.find(layout_check).replace("""
        if layout not in ("page_first", *ASCEND_LAYOUTS):
            raise ValueError(
                "UnifiedCacheStore currently requires --hicache-mem-layout page_first, "
                f"page_first_direct or page_first_kv_split, got {layout!r}."
            )
    """)


@rule(CONNECTOR_PATH, "UnifiedCacheStoreConfig.load_from_config", upstreamed=UPSTREAM_MARKER)
def configure_store_sizes(method: Code) -> None:
    method.add_import(f"from {LAYOUTS_MODULE} import ASCEND_LAYOUTS, configure_store_for_layout")
    method.find('cfg["block_size"] = block_size').insert_after("""
        if mem_pool_host.layout in ASCEND_LAYOUTS:
            configure_store_for_layout(cfg, mem_pool_host)
    """)


@rule(CONNECTOR_PATH, "SglangUcmConnector._generate_task", upstreamed=UPSTREAM_MARKER)
def pass_chunk_addresses(method: Code) -> None:
    method.add_import(f"from {LAYOUTS_MODULE} import split_into_chunks")
    method.find("ptr_list, _ = $meta").replace("""
        ptr_list, size_list = $meta

        if self.mem_pool_host.layout in ASCEND_LAYOUTS:
            chunks = split_into_chunks(ptr_list, size_list, len(encoded_keys))
            return encoded_keys, shard_index_list, chunks
    """)


@rule(CONNECTOR_PATH, "SglangUcmConnector._build_config_suffix", upstreamed=UPSTREAM_MARKER)
def add_layout_to_keys(method: Code) -> None:
    method.add_import(f"from {LAYOUTS_MODULE} import get_layout_suffix")
    method.find("model_name = $_").insert_after("layout = get_layout_suffix(self.mem_pool_host)")
    for return_statement in method.find_all("return $suffix"):
        return_statement["suffix"].replace("$it + layout")
