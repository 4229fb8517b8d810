"""Make SGLang return the addresses and sizes of `page_first_kv_split` pages.

Based on https://github.com/ModelEngine-Group/unified-cache-management/pull/930
"""

from patcher.rules import Code, rule

HOST_POOL_PATHS = [
    "sglang/srt/mem_cache/pool_host/mla.py",
    "sglang/srt/mem_cache/memory_pool_host.py",  # up to 0.5.15
]


@rule(
    HOST_POOL_PATHS, "MLATokenToKVPoolHost.get_page_buffer_meta", upstreamed='"page_first_kv_split"'
)
def add_split_layout_branch(method: Code) -> None:
    method.find('if self.layout == "layer_first":').insert_before("""
        if self.layout == "page_first_kv_split":
            buffers = [self.k_buffer, self.v_buffer]
            if getattr(self, "index_k_buffer", None) is not None:
                buffers.append(self.index_k_buffer)
            element_size_list = []
            for index in indices[:: self.page_size]:
                for buffer in buffers:
                    token_size = self.layer_num * buffer.shape[-1] * buffer.itemsize
                    ptr_list.append(buffer.data_ptr() + index * token_size)
                    element_size_list.append(self.page_size * token_size)
            return ptr_list, element_size_list
    """)
