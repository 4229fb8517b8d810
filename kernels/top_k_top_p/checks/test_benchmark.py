"""Check the benchmark, and the number of passes that the Triton kernel makes."""

import os
import sys
from importlib import import_module
from pathlib import Path
from statistics import mean

import pytest
import torch

VOCAB_SIZE = 151_936


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return import_module("top_k_top_p.benchmark")


@pytest.mark.skipif(
    os.environ.get("TRITON_INTERPRET") != "1",
    reason="only Triton's interpreter can count passes",
)
def test_triton_kernel_on_benchmark_cases_averages_at_most_five_passes(
    benchmark_module, triton_kernel
):
    reference = import_module("top_k_top_p.reference").top_k_top_p

    def mask_and_verify(logits, k, p):
        expected = reference(logits, k, p)
        assert torch.equal(triton_kernel(logits, k, p), expected)

    passes = {
        (case.distribution, case.name): benchmark_module.count_passes(
            mask_and_verify, case
        )
        for case in benchmark_module.generate_cases(2, VOCAB_SIZE, "cpu")
    }
    assert mean(passes.values()) <= 5, passes
    # One read and one write are the minimum, and only a wide nucleus needs more.
    assert passes.pop(("wide", "p")) < 5.5
    assert passes.pop(("wide", "mixed")) < 4
    assert all(2 <= count < 2.3 for count in passes.values()), passes


def test_benchmark_without_vllm_omits_vllm_baselines(
    npu, benchmark_module, monkeypatch, capsys
):
    assert "vLLM sort" in benchmark_module.find_baselines(npu.device)
    monkeypatch.setitem(sys.modules, "vllm.v1.sample.ops.topk_topp_sampler", None)
    *_, last_case = benchmark_module.generate_cases(2, 99, npu.device)
    monkeypatch.setattr(benchmark_module, "generate_cases", lambda *_: [last_case])
    size_options = ["--batches", "2", "--runs", "1"]
    benchmark_module.main(["--device", npu.device, *size_options])
    header, *lines = (line.split("\t") for line in capsys.readouterr().out.splitlines())
    assert header[3] == "sort" and header[-1] == "Triton" and "vLLM sort" not in header
    assert lines[0][:3] == ["wide", "mixed", "2"] and float(lines[0][-1]) > 0
    assert lines[1][0].startswith("speedup over sort: minimum")


def test_mask_by_sort_on_benchmark_cases_matches_reference(benchmark_module):
    reference = import_module("top_k_top_p.reference").top_k_top_p
    for _, _, logits, k, p in benchmark_module.generate_cases(2, 300, "cpu"):
        result = benchmark_module.mask_by_sort(logits.clone(), k, p)
        assert torch.equal(result, reference(logits, k, p))
