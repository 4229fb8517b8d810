"""Define the CPU feature queries that vLLM 0.17 calls and later torch releases have removed.

This is a `sitecustomize` module so that it also takes effect in vLLM's subprocesses.
"""

import torch

for feature in ("avx2", "avx512", "avx512_bf16", "amx_tile"):
    vars(torch._C._cpu).setdefault(f"_is_{feature}_supported", lambda: False)
