"""Use the operator for k or p alone: vllm-ascend calls it only if both are given."""

from patcher.rules import Code, add_kernel, marker, rule

SAMPLER_PATH = "vllm_ascend/sample/sampler.py"
OPERATOR_CALL = "torch_npu.npu_top_k_top_p(logits, k=k, p=p)"
# Each shows that a release handles k or p alone. The comments name vllm-ascend releases.
UPSTREAM_MARKERS = [
    marker("k is None or 1 <= int(k.max()) <= 1024", path=SAMPLER_PATH),  # 0.11.0
    marker(
        "torch.ops._C_ascend.npu_apply_top_k_top_p(logits, k=k, p=p)", path=SAMPLER_PATH
    ),  # 0.14
    marker(OPERATOR_CALL, path=SAMPLER_PATH),  # 0.23
    marker(OPERATOR_CALL, path="vllm_ascend/worker/v2/sample/apply_top_k_top_p.py"),  # 0.35
]

add_kernel("top_k_top_p", "vllm_ascend/sample", upstreamed=UPSTREAM_MARKERS)


@rule(SAMPLER_PATH, "AscendTopKTopPSampler._apply_top_k_top_p", upstreamed=UPSTREAM_MARKERS)
def call_npu_kernel(method: Code) -> None:
    method.prepend("""
        if (masked := npu_top_k_top_p(logits, k=k, p=p)) is not None:
            return masked

    """)
    method.add_import("from vllm_ascend.sample.npu_top_k_top_p import npu_top_k_top_p")
