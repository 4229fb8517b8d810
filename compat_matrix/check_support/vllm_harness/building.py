"""Factories for vLLM's configuration, scheduler and request objects, for releases from 0.12."""

import copy
import inspect
from functools import cache

import torch
from vllm import config as configs
from vllm.sampling_params import SamplingParams
from vllm.utils.hashing import sha256
from vllm.v1 import kv_cache_interface as kv
from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
from vllm.v1.core.sched.async_scheduler import AsyncScheduler
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager

BLOCK_SIZE = 16


def construct_with_supported_arguments(cls, **arguments):
    """Call `cls` with those `arguments` that are parameters of it in this vLLM release."""
    parameters = inspect.signature(cls).parameters
    return cls(**{name: value for name, value in arguments.items() if name in parameters})


@cache
def _get_model_config(max_model_len):
    return configs.ModelConfig(
        model="facebook/opt-125m", max_model_len=max_model_len, skip_tokenizer_init=True
    )


def make_config(
    *,
    options=None,
    role="kv_consumer",
    is_async=False,
    method=None,
    num_drafts=3,
    policy="fcfs",
    max_model_len=1024,
    token_budget=1024,
    long_prefill_threshold=0,
    prefix_caching=False,
):
    """Return a `VllmConfig` for a small model.

    `options` is the `additional_config`. `role` is the `kv_role`, or None for no KV connector.
    `method` is the speculative decoding method, or None, and `num_drafts` its tokens per step.
    `token_budget` is the maximum number of tokens that a step schedules.
    """
    kv_transfer_config = speculative_config = None
    if role:
        kv_transfer_config = configs.KVTransferConfig(
            kv_connector="PrefillNodeConnector",
            kv_connector_module_path="vllm_harness.connector",
            kv_role=role,
        )
    if method:
        # ngram is the only method that needs no draft model. `method` replaces it below.
        speculative_config = configs.SpeculativeConfig(
            model="ngram", num_speculative_tokens=num_drafts
        )
    config = configs.VllmConfig(
        model_config=copy.copy(_get_model_config(max_model_len)),
        cache_config=configs.CacheConfig(block_size=BLOCK_SIZE),
        scheduler_config=construct_with_supported_arguments(
            configs.SchedulerConfig,
            max_num_seqs=16,
            max_num_batched_tokens=1024,
            max_model_len=max_model_len,
            is_encoder_decoder=False,
            async_scheduling=False,
            policy=policy,
            watermark=0.0,
        ),
        kv_transfer_config=kv_transfer_config,
        speculative_config=speculative_config,
    )
    # Set these after validation, in which the CPU platform would override or reject them.
    # The scheduler's behaviour does not depend on the platform.
    config.additional_config = {} if options is None else options
    config.cache_config.enable_prefix_caching = prefix_caching
    config.scheduler_config.async_scheduling = is_async
    config.scheduler_config.enable_chunked_prefill = True
    config.scheduler_config.long_prefill_token_threshold = long_prefill_threshold
    config.scheduler_config.max_num_batched_tokens = token_budget
    if hasattr(config.scheduler_config, "max_num_scheduled_tokens"):
        config.scheduler_config.max_num_scheduled_tokens = token_budget
    if method:
        config.speculative_config.method = method
    return config


def make_scheduler(config, num_blocks):
    """Return a scheduler for `config` that has `num_blocks` free KV blocks."""
    config.cache_config.num_gpu_blocks = num_blocks + 1  # the first is the null block
    scheduler_class = AsyncScheduler if config.scheduler_config.async_scheduling else Scheduler
    return scheduler_class(
        vllm_config=config,
        kv_cache_config=kv.KVCacheConfig(
            num_blocks=num_blocks + 1, kv_cache_tensors=[], kv_cache_groups=[_make_cache_group()]
        ),
        structured_output_manager=StructuredOutputManager(config),
        block_size=BLOCK_SIZE,
    )


def _make_cache_group():
    shape = {"block_size": BLOCK_SIZE, "num_kv_heads": 1, "head_size": 1, "dtype": torch.float32}
    if hasattr(kv, "KVCacheGroupSpec"):  # up to 0.34
        return kv.KVCacheGroupSpec(["layer"], kv.FullAttentionSpec(**shape))
    layer = FullAttentionManager.layer_config(kv.AttentionSpec(**shape))
    spec = layer.spec
    return kv.KVCacheGroup({"layer": spec}, layer.manager_config, BLOCK_SIZE, spec.dcp_sharded)


@cache
def _get_block_hasher():
    init_none_hash(sha256)
    return get_request_block_hasher(BLOCK_SIZE, sha256)


def make_request(name, prompt_length, max_tokens=64, *, token=5, **arguments):
    """Return a request with the id `name`, whose prompt is `token` repeated."""
    return construct_with_supported_arguments(
        Request,
        request_id=name,
        prompt_token_ids=[token] * prompt_length,
        sampling_params=SamplingParams(max_tokens=max_tokens, ignore_eos=True),
        pooling_params=None,
        eos_token_id=None,
        block_hasher=_get_block_hasher(),
        **arguments,
    )
