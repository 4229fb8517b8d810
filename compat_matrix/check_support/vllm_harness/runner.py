"""Run the real model runner's batch state and input preparation, without a model."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from vllm.config import set_current_vllm_config
from vllm.distributed import init_distributed_environment, initialize_model_parallel
from vllm.v1.worker import block_table
from vllm.v1.worker.cpu_model_runner import CPUModelRunner

from vllm_harness.building import BLOCK_SIZE, make_config


@cache
def _init_process_group():
    init_distributed_environment(1, 0, f"file://{Path.cwd()}/process-group", 0, "gloo")
    initialize_model_parallel(1, 1)


def make_runner(engine):
    """Return a `CPUModelRunner` that accepts the steps that `engine` schedules."""
    config = make_config(role=None)  # the CPU runner rejects a speculative config
    config.cache_config.block_size = BLOCK_SIZE
    with set_current_vllm_config(config):
        _init_process_group()
        runner = CPUModelRunner(config, torch.device("cpu"))
    runner.use_async_scheduling = engine.config.scheduler_config.async_scheduling
    runner.kv_cache_config = engine.scheduler.kv_cache_config
    runner.num_spec_tokens = engine.scheduler.num_spec_tokens
    if hasattr(block_table, "_compute_slot_mapping_kernel"):
        # Later releases map slots in a device kernel, which is not compiled in an sdist.
        runner.input_batch.block_table.compute_slot_mapping = lambda *arguments: None
    return runner


def prepare_inputs(runner, step):
    """Return the input ids of `step`, and the metadata for the rejection sampler."""
    token_counts = [step.num_scheduled_tokens[name] for name in runner.input_batch.req_ids]
    _, spec_metadata = runner._prepare_inputs(step, np.array(token_counts, dtype=np.int32))
    return runner.input_ids.gpu[: sum(token_counts)].tolist(), spec_metadata
