"""Time each masking implementation, or count the Triton kernel's passes over a row.

Run one of these in kernels/:

python -m top_k_top_p.benchmark --device npu
python -m top_k_top_p.benchmark --device cuda --measure graph
TRITON_INTERPRET=1 python -m top_k_top_p.benchmark --device cpu --measure passes

If vLLM is installed, its sort and its Triton kernel are timed too.
"""

import argparse
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from statistics import geometric_mean, mean, median
from time import perf_counter
from typing import Any, NamedTuple
from unittest.mock import patch

import torch

from .dispatch import npu_top_k_top_p
from .triton_kernel import triton_top_k_top_p

MaskFunction = Callable[..., object]


class BenchmarkCase(NamedTuple):
    distribution: str
    name: str
    logits: torch.Tensor
    k: torch.Tensor | None
    p: torch.Tensor | None


def generate_cases(
    batch_size: int, vocab_size: int, device: str, top_k: int = 50, top_p: float = 0.9
) -> Iterator[BenchmarkCase]:
    """Yield each combination of a logit distribution and top-k/top-p parameters.

    The probability mass is in 40 tokens of a `peaked` row, and in thousands of tokens
    of a `wide` row.
    """
    generator = torch.Generator().manual_seed(batch_size)
    wide = torch.randn(batch_size, vocab_size, generator=generator) * 3
    peak_indices = torch.randperm(vocab_size, generator=generator)[:40]
    peaked = wide.clone()
    peaked[:, peak_indices] += torch.linspace(22, 10, len(peak_indices))
    k = torch.full((batch_size,), min(top_k, vocab_size), device=device).int()
    p, mixed_k = torch.full((batch_size,), top_p, device=device), k.clone()
    mixed_k[::2] = vocab_size
    limits = {"k": (k, None), "p": (None, p), "k, p": (k, p), "mixed": (mixed_k, p)}
    for distribution, logits in {"peaked": peaked, "wide": wide}.items():
        for name, (case_k, case_p) in limits.items():
            yield BenchmarkCase(distribution, name, logits.to(device), case_k, case_p)


def mask_by_sort(
    logits: torch.Tensor, k: torch.Tensor | None, p: torch.Tensor | None
) -> torch.Tensor:
    """Mask `logits` in place by the reference algorithm, in their own dtype."""
    values, indices = logits.sort(dim=1)
    if k is not None:
        cutoffs = values.gather(1, logits.shape[1] - k.long()[:, None])
        values.masked_fill_(values < cutoffs, -torch.inf)
    if p is not None:
        is_masked = values.softmax(dim=1).cumsum(dim=1) <= 1 - p[:, None]
        values[:, :-1].masked_fill_(is_masked[:, :-1], -torch.inf)
    return logits.scatter_(1, indices, values)


def find_baselines(device: str) -> dict[str, MaskFunction]:
    """Return the other implementations that are available on `device`, by name."""
    baselines: dict[str, MaskFunction] = {"sort": mask_by_sort}
    if device == "npu":
        baselines["operator"] = npu_top_k_top_p
    try:
        sampler = import_module("vllm.v1.sample.ops.topk_topp_sampler")
    except ImportError:
        return baselines
    vllm_sort = getattr(sampler, "apply_top_k_top_p_pytorch", None)
    baselines["vLLM sort"] = vllm_sort or sampler.apply_top_k_top_p
    kernel_module = getattr(sampler, "topk_topp_triton", sampler)
    if device != "cpu" and hasattr(kernel_module, "apply_top_k_top_p_triton"):
        baselines["vLLM Triton"] = kernel_module.apply_top_k_top_p_triton
    return baselines


def time_calls(
    mask_function: MaskFunction, case: BenchmarkCase, run_count: int
) -> float | None:
    """Return the median duration of a call in microseconds, on the host's clock.

    Return None if `mask_function` does not support `case`.
    """
    synchronize, durations = torch.get_device_module(case.logits.device).synchronize, []
    for _ in range(1 + run_count):  # the first run compiles the kernel
        logits = case.logits.clone()
        synchronize()
        start = perf_counter()
        if mask_function(logits, case.k, case.p) is None:
            return None
        synchronize()
        durations.append(perf_counter() - start)
    return median(durations[1:]) * 1e6


def time_graph(
    mask_function: MaskFunction, case: BenchmarkCase, run_count: int
) -> float:
    """Return the median microseconds of a CUDA graph replay, on the device's clock."""
    logits, graph, events = case.logits.clone(), torch.cuda.CUDAGraph(), []
    mask_function(logits, case.k, case.p)  # compiles the kernel
    with torch.cuda.graph(graph):
        mask_function(logits, case.k, case.p)
    for _ in range(run_count):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        logits.copy_(case.logits)
        # Keep the device busy until the host has queued the replay and both events.
        torch.cuda._sleep(200_000)
        start.record()
        graph.replay()
        end.record()
        events.append((start, end))
    torch.cuda.synchronize()
    return float(median(start.elapsed_time(end) for start, end in events)) * 1e3


def count_passes(mask_function: MaskFunction, case: BenchmarkCase) -> float:
    """Return the bytes that Triton's interpreter loads and stores per logit byte."""
    builder = import_module("triton.runtime.interpreter").InterpreterBuilder
    byte_counts = []

    def patch_to_count_bytes(name: str, mask_argument_index: int) -> Any:
        original_method = getattr(builder, name)

        def count_and_call(self: Any, *arguments: Any, **keywords: Any) -> Any:
            element_size = arguments[0].get_element_ty().primitive_bitwidth // 8
            byte_counts.append(
                int(arguments[mask_argument_index].data.sum()) * element_size
            )
            return original_method(self, *arguments, **keywords)

        return patch.object(builder, name, count_and_call)

    with (
        patch_to_count_bytes("create_masked_load", 1),
        patch_to_count_bytes("create_masked_store", 2),
    ):
        mask_function(case.logits.clone(), case.k, case.p)
    return sum(byte_counts) / int(case.logits.nbytes)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", required=True, choices=["npu", "cuda", "cpu"])
    parser.add_argument(
        "--measure", choices=["calls", "graph", "passes"], default="calls"
    )
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 4, 16, 64, 256])
    parser.add_argument("--vocabulary", type=int, default=151_936)
    parser.add_argument("--top-k", type=int, default=50)
    parser.add_argument("--top-p", type=float, default=0.9)
    parser.add_argument("--runs", type=int, default=50)
    options = parser.parse_args(argv)
    if options.measure == "graph" and options.device != "cuda":
        parser.error("--measure graph requires --device cuda")
    is_interpreted = os.environ.get("TRITON_INTERPRET") == "1"
    if (options.measure == "passes" or options.device == "cpu") and not is_interpreted:
        parser.error("--measure passes and --device cpu require TRITON_INTERPRET=1")
    return options


def main(argv: Sequence[str] | None = None) -> None:
    options = parse_arguments(argv)
    measure: Callable[[MaskFunction, BenchmarkCase], float | None] = count_passes
    baselines, unit = {}, "passes"
    if options.measure != "passes":
        timer = time_graph if options.measure == "graph" else time_calls
        measure = partial(timer, run_count=options.runs)
        baselines, unit = find_baselines(options.device), "microseconds"
    mask_functions = {**baselines, "Triton": triton_top_k_top_p}
    print(unit, "case", "batch", *mask_functions, sep="\t")
    rows: list[dict[str, float]] = []
    for batch_size in options.batches:
        for case in generate_cases(
            batch_size, options.vocabulary, options.device, options.top_k, options.top_p
        ):
            results = {
                name: measure(mask_function, case)
                for name, mask_function in mask_functions.items()
            }
            cells = [f"{value:.2f}" if value else "-" for value in results.values()]
            print(case.distribution, case.name, batch_size, *cells, sep="\t")
            rows.append({name: value for name, value in results.items() if value})
    if options.measure == "passes":
        print(f"mean: {mean(row['Triton'] for row in rows):.2f} passes")
    for name in baselines:
        if speedups := [row[name] / row["Triton"] for row in rows if name in row]:
            print(
                f"speedup over {name}: minimum {min(speedups):.2f}, "
                f"geometric mean {geometric_mean(speedups):.2f}"
            )


if __name__ == "__main__":
    main()
