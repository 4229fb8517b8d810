"""The steps of the manual that tests exclude, with the reasons. A key is a step's first line."""

import sys

SKIPPED_STEPS = {
    ".venv/bin/nox": "it runs these tests",
    "pip install uv": "real/test_installed.py installs vpatch with uv",
    "uv tool install --python 3.15 /path/to/vpatch": "real/test_installed.py covers it",
    "uv tool install --python 3.15 git+https://github.com/OWNER/vpatch@COMMIT": "needs GitHub",
    "patches/": "a directory layout, not a command's output",
    "vpatch backport --github": "needs GitHub; the backport tests run it on a stub",
    "vpatch matrix --upstream 'vllm @ git+https://github.com/vllm-project/vllm@main'": (
        "needs GitHub"
    ),
    "git clone --depth 1 --branch v0.16.0 https://github.com/vllm-project/vllm /vllm": (
        "needs GitHub"
    ),
    "git -C vllm-ascend format-patch -1 --stdout ad3a1eaf70 > oom.patch": "needs GitHub",
    "vpatch build --vllm 0.16.0 --from-source": "compiles vLLM's CUDA kernels",
    "VLLM_TARGET_DEVICE=empty vpatch build --vllm 0.16.0 --from-source --python python3": (
        "pip downloads gigabytes of torch and CUDA for the build"
    ),
    "VLLM_TARGET_DEVICE=empty pip install -e /vllm": "needs the clone from GitHub, torch and CUDA",
    "python -m top_k_top_p.benchmark --device npu": "needs an NPU",
    "TRITON_INTERPRET=1 python -m top_k_top_p.benchmark --device cpu --measure passes "
    "--batches 2": "needs torch and Triton; the kernel's checks count the passes",
    "python -m graph_attention.benchmark": "needs an NPU",
    """vllm serve MODEL --additional-config '{"forward_recompute": true}' """
    "--kv-transfer-config ...": "needs a model, and a prefill and a decode node",
    """vllm serve MODEL --additional-config '{"pad_first_decode": true}' """
    "--async-scheduling ...": "needs a model, and a prefill and a decode node",
}
if sys.platform != "linux":
    SKIPPED_STEPS["vpatch build --upstream vllm-ascend==0.13.0rc1"] = (
        "it has no wheel for this platform"
    )

# Only real/manual_suite.py runs these steps.
SLOW_STEPS = {
    "python3 -m venv .venv": "takes seconds, and only the installs below need it",
    ".venv/bin/pip install -q .": "installs all dependencies, as real/test_installed.py does",
    ".venv/bin/pip install -q nox": "installs nox",
    "vpatch build --vllm 0.16.0": "downloads 500 MB",
    "vpatch build recompute-forwarding --vllm 0.16.0": "downloads 500 MB",
    "pip install dist/vllm-0.16.0+vpatch.*.whl": "needs the wheel from a slow step",
    "vpatch matrix --vllm '>=0.11'": "applies every bundled set to every release series",
    "vpatch matrix recompute-forwarding --vllm 0.16.0 --level behaviour": "runs vLLM twice",
    "vpatch matrix npu-top-k-top-p npu-full-graph --vllm 0.16.0 --level kernels,device": (
        "runs the kernels' checks, as real/test_levels.py does"
    ),
}
