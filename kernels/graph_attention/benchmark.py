"""Time a decode step's attention with and without a graph.

Run this in kernels/, on an NPU: python -m graph_attention.benchmark
"""

import argparse
from collections.abc import Callable, Sequence
from statistics import median
from time import perf_counter
from typing import NamedTuple

import torch

from . import AttentionGraph, causal_mask, paged_attention

HEAD_COUNT, KV_HEAD_COUNT, HEAD_SIZE, BLOCK_SIZE = 32, 8, 128, 128


class StepLengths(NamedTuple):
    actual_seq_lengths_q: list[int]
    seq_lens_list: list[int]


def measure_milliseconds(run_step: Callable[[], None], run_count: int) -> str:
    """Return the median duration of `run_step` over `run_count` runs, formatted."""
    import torch_npu

    durations = []
    for _ in range(1 + run_count):  # the first run is a warm-up
        start = perf_counter()
        run_step()
        torch_npu.npu.synchronize()
        durations.append(perf_counter() - start)
    return f"{median(durations[1:]) * 1000:.3f}"


def measure_eager_and_graph(batch_size: int, options: argparse.Namespace) -> list[str]:
    """Return the milliseconds of one step in eager mode and as a graph replay."""
    device, block_count = options.device, -(-options.length // BLOCK_SIZE)
    shape = (batch_size * block_count, BLOCK_SIZE, KV_HEAD_COUNT, HEAD_SIZE)
    keys, values = (torch.randn(shape, device=device).half() for _ in "kv")
    query = torch.randn(batch_size, HEAD_COUNT, HEAD_SIZE, device=device).half()
    block_table = (
        torch.arange(batch_size * block_count, device=device)
        .int()
        .view(batch_size, block_count)
    )
    mask, output = causal_mask(device), torch.empty_like(query)
    step_lengths = StepLengths(
        list(range(1, batch_size + 1)), [options.length] * batch_size
    )
    lengths_by_layer = {
        f"layer {index}": step_lengths for index in range(options.layers)
    }

    def run_layers() -> None:
        for name in lengths_by_layer:
            paged_attention(
                name,
                query,
                keys,
                values,
                output,
                block_table=block_table,
                mask=mask,
                scale=HEAD_SIZE**-0.5,
                lengths=step_lengths,
            )

    graph = AttentionGraph()
    with graph.capture():
        run_layers()
    step_functions = (run_layers, lambda: graph.replay(lengths_by_layer))
    return [measure_milliseconds(run_step, options.runs) for run_step in step_functions]


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="npu")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 4, 16, 64, 256])
    parser.add_argument("--layers", type=int, default=32)
    parser.add_argument("--length", type=int, default=1024)
    parser.add_argument("--runs", type=int, default=50)
    options = parser.parse_args(argv)
    print("batch", "eager ms", "graph ms", sep="\t")
    for batch_size in options.batches:
        print(batch_size, *measure_eager_and_graph(batch_size, options), sep="\t")


if __name__ == "__main__":
    main()
