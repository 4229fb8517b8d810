"""Make vLLM's CUDAGraphWrapper capture and replay graphs on an NPU.

Based on https://github.com/vllm-project/vllm-ascend/pull/1503
"""

from patcher.rules import Code, add_kernel, marker, rule

WRAPPER_PATH = "vllm/compilation/cuda_graph.py"
UPSTREAM_MARKERS = [
    marker(f"$_.{name}", path=WRAPPER_PATH) for name in ("NPUGraph", "graph_task_update_begin")
]

add_kernel("graph_attention", "vllm/compilation", upstreamed=UPSTREAM_MARKERS)


@rule(WRAPPER_PATH, "CUDAGraphWrapper.__call__", upstreamed=UPSTREAM_MARKERS)
def use_npu_graph(method: Code) -> None:
    method.add_import("from vllm.compilation.npu_graph_attention import AttentionGraph")
    method.find("cudagraph = torch.cuda.CUDAGraph()").replace("""
        is_npu = current_platform.device_type == "npu"
        if is_npu:
            cudagraph = AttentionGraph(self.runtime_mode == CUDAGraphMode.FULL)
        else:
            $it
    """)
    method.find('patch("gc.collect", ...)').insert_after("""
        if is_npu:
            stack.enter_context(
                patch("torch.npu.empty_cache", lambda: None)
            )
    """)
    capture = method.find("torch.cuda.graph(cudagraph, pool=$pool, ...)")
    capture.insert_before("""
        if is_npu:
            capture = cudagraph.capture($pool)
        else:
            capture = $it
    """)
    capture.replace("capture")
    method.find("entry.cudagraph.replay()").replace("""
        if isinstance(entry.cudagraph, AttentionGraph):
            entry.cudagraph.replay(forward_context.attn_metadata)
        else:
            $it
    """)


@rule("vllm/utils/torch_utils.py", "weak_ref_tensor", upstreamed=UPSTREAM_MARKERS)
def use_npu_weak_reference(function: Code) -> None:
    function.find("return torch.ops._C.weak_ref_tensor(tensor)").insert_before("""
        if getattr(tensor, "is_npu", False):
            import torch_npu

            return torch_npu._C._weak_ref_tensor(tensor)
    """)
