"""Call the NPU kernel in `apply_top_k_top_p`, and fall back to upstream's code.

Based on https://github.com/vllm-project/vllm-ascend/pull/4153
"""

from patcher.rules import Code, add_kernel, marker, rule

SAMPLER_PATH = "vllm/v1/sample/ops/topk_topp_sampler.py"
UPSTREAM_MARKERS = [
    marker(name, path=SAMPLER_PATH) for name in ("npu_top_k_top_p", "$_.npu_top_k_top_p")
]

add_kernel("top_k_top_p", "vllm/v1/sample/ops", upstreamed=UPSTREAM_MARKERS)


@rule(SAMPLER_PATH, "apply_top_k_top_p", upstreamed=UPSTREAM_MARKERS)
def call_npu_kernel(function: Code) -> None:
    function.prepend("""
        if (masked := npu_top_k_top_p(logits, k=k, p=p)) is not None:
            return masked

    """)
    function.add_import("from vllm.v1.sample.ops.npu_top_k_top_p import npu_top_k_top_p")
