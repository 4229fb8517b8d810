"""Check the padding of a first decode step in vLLM's real scheduler and model runner."""

import pytest
import torch
from vllm.v1.worker.gpu_input_batch import InputBatch

from vllm_harness import BLOCK_SIZE, Engine, make_request, run_random_load
from vllm_harness.runner import make_runner, prepare_inputs

ENABLED_OPTIONS = {"pad_first_decode": True}
DRAFT_COUNT = 3
PROMPT_LENGTH = 20
PROMPT_TOKEN = 5  # make_request's default
MAX_TOKENS = 12
PLACEHOLDERS = [-1] * DRAFT_COUNT


def make_decode_engine(**settings):
    defaults = {"options": ENABLED_OPTIONS, "method": "eagle3", "is_async": True, "remote": True}
    return Engine(**{**defaults, "num_drafts": DRAFT_COUNT, **settings})


def run_first_step(engine, request=None):
    """Add `request` to `engine`, and return the first step that schedules it."""
    request = request or make_request("new", PROMPT_LENGTH, MAX_TOKENS)
    engine.add(request)
    return engine.step_until(lambda step: request.request_id in step.num_scheduled_tokens, 10)


def assert_padded(step):
    assert step.num_scheduled_tokens["new"] == 1 + DRAFT_COUNT
    assert step.scheduled_spec_decode_tokens["new"] == PLACEHOLDERS


def assert_unpadded(step, num_tokens=1):
    assert step.num_scheduled_tokens["new"] == num_tokens
    assert "new" not in step.scheduled_spec_decode_tokens


@pytest.mark.parametrize("method", ["eagle3", "eagle", "mtp"])
@pytest.mark.parametrize("role", ["kv_consumer", "kv_both"])
def test_first_step_after_async_remote_load_is_padded(method, role):
    step = run_first_step(make_decode_engine(method=method, role=role))
    assert_padded(step)
    assert step.total_num_scheduled_tokens == 1 + DRAFT_COUNT


def test_first_step_with_sync_remote_load_is_padded():
    engine = make_decode_engine()
    engine.connector.loads_at_once = True
    assert_padded(run_first_step(engine))


def test_batch_with_running_and_new_request_is_uniform():
    engine = make_decode_engine()
    run_first_step(engine, make_request("old", PROMPT_LENGTH))
    assert run_first_step(engine).num_scheduled_tokens == {
        "old": 1 + DRAFT_COUNT,
        "new": 1 + DRAFT_COUNT,
    }


@pytest.mark.parametrize(
    "settings",
    [
        {"max_model_len": PROMPT_LENGTH + DRAFT_COUNT + 1},
        {"long_prefill_threshold": 1 + DRAFT_COUNT},
        {"token_budget": 1 + DRAFT_COUNT},
    ],
    ids=str,
)
def test_first_step_exactly_at_limit_is_padded(settings):
    engine = make_decode_engine(**settings)
    assert_padded(run_first_step(engine))
    engine.run_to_end()
    engine.assert_all_ended_cleanly()


@pytest.mark.guard
@pytest.mark.parametrize(
    "settings",
    [
        {"options": {}},
        {"options": {"pad_first_decode": False}},
        {"method": None},
        {"role": "kv_producer"},
        {"is_async": False},
        {"max_model_len": PROMPT_LENGTH + DRAFT_COUNT - 1},
        {"max_model_len": PROMPT_LENGTH + DRAFT_COUNT},
        {"long_prefill_threshold": DRAFT_COUNT},
        {"token_budget": DRAFT_COUNT},
    ],
    ids=str,
)
def test_first_step_with_ineligible_settings_is_not_padded(settings):
    engine = make_decode_engine(**settings)
    assert_unpadded(run_first_step(engine))
    engine.run_to_end()
    engine.assert_all_ended_cleanly()


@pytest.mark.guard
@pytest.mark.parametrize("length", [1, 2, PROMPT_LENGTH])
def test_local_prefill_is_not_padded(length):
    assert_unpadded(
        run_first_step(make_decode_engine(remote=False), make_request("new", length)), length
    )


@pytest.mark.guard
def test_first_step_without_block_for_padding_runs_unpadded():
    request = make_request("new", 2 * BLOCK_SIZE - DRAFT_COUNT)
    assert_unpadded(run_first_step(make_decode_engine(num_blocks=2), request))


@pytest.mark.guard
def test_first_step_with_v2_model_runner_is_not_padded():
    engine = make_decode_engine()
    engine.scheduler.use_v2_model_runner = True
    assert_unpadded(run_first_step(engine))


@pytest.mark.guard
@pytest.mark.parametrize("model_property", ["is_hybrid", "is_attention_free"])
def test_first_step_with_recurrent_model_is_not_padded(model_property, monkeypatch):
    engine = make_decode_engine()
    monkeypatch.setattr(type(engine.config.model_config), model_property, True)
    assert_unpadded(run_first_step(engine))


@pytest.mark.guard
def test_first_step_with_structured_output_or_prompt_embeddings_is_not_padded(monkeypatch):
    embeddings_request = make_request(
        "new", PROMPT_LENGTH, prompt_embeds=torch.zeros(PROMPT_LENGTH, 8)
    )
    assert_unpadded(run_first_step(make_decode_engine(), embeddings_request))
    monkeypatch.setattr(type(embeddings_request), "use_structured_output", True)
    assert_unpadded(run_first_step(make_decode_engine()))


@pytest.mark.guard
def test_request_after_rejected_placeholders_has_correct_token_counts():
    engine = make_decode_engine()
    run_first_step(engine)
    engine.settle()
    request = engine.requests["new"]
    assert request.num_computed_tokens == request.num_tokens - 1 == PROMPT_LENGTH
    assert request.num_output_placeholders == 0
    engine.run_to_end()
    engine.assert_all_ended_cleanly()
    assert len(engine.tokens("new")) == MAX_TOKENS


@pytest.mark.guard
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("seed", range(8))
def test_random_load_finishes_each_request_once_without_block_leaks(seed, is_async):
    # Unpatched vLLM up to 0.15 mishandles delayed releases. recompute-forwarding checks those.
    settings = {"options": ENABLED_OPTIONS, "method": "eagle3", "delays_release": False}
    engine, _ = run_random_load(seed, is_async=is_async, **settings)
    engine.assert_all_ended_cleanly()


def test_random_load_has_no_partially_padded_step():
    _, steps = run_random_load(
        0, options=ENABLED_OPTIONS, method="eagle3", is_async=True, delays_release=False
    )
    padded = [
        (
            step.num_scheduled_tokens[new_request.req_id],
            step.scheduled_spec_decode_tokens[new_request.req_id],
        )
        for step in steps
        for new_request in step.scheduled_new_reqs
        if new_request.req_id in step.scheduled_spec_decode_tokens
    ]
    assert len(padded) >= 10
    assert all(pair == (1 + DRAFT_COUNT, PLACEHOLDERS) for pair in padded)


def make_runner_with_padded_step():
    """Return a runner and its step, padded here so that the runner is checked in isolation."""
    engine = make_decode_engine()
    step = run_first_step(engine)
    step.num_scheduled_tokens["new"] = step.total_num_scheduled_tokens = 1 + DRAFT_COUNT
    step.scheduled_spec_decode_tokens["new"] = list(PLACEHOLDERS)
    runner = make_runner(engine)
    runner._update_states(step)
    return runner, step


def test_runner_with_padded_step_records_drafts():
    runner, _ = make_runner_with_padded_step()
    batch = runner.input_batch
    assert runner.requests["new"].prev_num_draft_len == DRAFT_COUNT
    assert batch.spec_token_ids[0] == PLACEHOLDERS
    assert batch.token_ids_cpu[0, PROMPT_LENGTH - 1 : PROMPT_LENGTH + DRAFT_COUNT].tolist() == [
        5,
        *PLACEHOLDERS,
    ]
    assert batch.num_tokens_no_spec[0] == PROMPT_LENGTH
    if hasattr(batch, "num_tokens"):
        assert batch.num_tokens[0] == PROMPT_LENGTH + DRAFT_COUNT


# From 0.14, upstream records the drafts itself, so that check passes without the set.
if hasattr(InputBatch, "update_req_spec_token_ids"):
    pytest.mark.guard(test_runner_with_padded_step_records_drafts)


def test_runner_with_padded_step_clamps_negative_ids():
    runner, step = make_runner_with_padded_step()
    # Unpatched 0.13 does not record the placeholders, and would use the buffer's old contents.
    runner.input_batch.token_ids_cpu[0, PROMPT_LENGTH : PROMPT_LENGTH + DRAFT_COUNT] = PLACEHOLDERS
    input_ids, spec_metadata = prepare_inputs(runner, step)
    assert input_ids == [PROMPT_TOKEN, 0, 0, 0]
    assert spec_metadata.draft_token_ids.tolist() == [0] * DRAFT_COUNT


def test_runner_with_step_from_scheduler_prepares_padded_inputs():
    engine = make_decode_engine()
    runner, step = make_runner(engine), run_first_step(engine)
    runner._update_states(step)
    input_ids, spec_metadata = prepare_inputs(runner, step)
    assert input_ids == [PROMPT_TOKEN, 0, 0, 0]
    assert spec_metadata.num_draft_tokens == [DRAFT_COUNT]
