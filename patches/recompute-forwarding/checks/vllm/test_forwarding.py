"""Check request forwarding in vLLM's real scheduler.

A request is evicted when it loses its KV blocks: either it is preempted, or it is forwarded.
"""

import dataclasses
import inspect

import pytest
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.engine import FinishReason
from vllm.v1.request import Request

from vllm_harness import BLOCK_SIZE, Engine, make_request, run_random_load

ENABLED_OPTIONS = {"forward_recompute": True}
parametrize_is_async = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


def make_full_engine(*requests, **settings):
    """Return an engine with `requests` and exactly one KV block for each.

    The request with the longest prompt is the first to need a second block.
    """
    engine = Engine(num_blocks=len(requests), **{"options": ENABLED_OPTIONS, **settings})
    engine.add(*requests)
    return engine


def make_two_request_engine(**settings):
    older, newer = make_request("older", 12, 10), make_request("newer", 8, 10, client_index=2)
    return make_full_engine(older, newer, **settings)


def step_until_eviction(engine):
    def is_evicted(request):
        return request.num_preemptions or request.is_finished()

    return engine.step_until(lambda _: any(map(is_evicted, engine.requests.values())))


def defers_block_free(engine):
    """Return whether blocks stay allocated while an in-flight step may write them (from 0.24)."""
    return getattr(engine.scheduler, "defer_block_free", False)


def disable_deferred_free(engine):
    """Make `engine` free blocks immediately, and return it.

    From 0.30, the scheduler never evicts a request whose blocks it would free later.
    """
    engine.scheduler.defer_block_free = False
    return engine


def get_forwarded_ids(engine):
    return [
        name
        for name in engine.requests
        if any(output.stop_reason == "recomputed" for _, output in engine.outputs[name])
    ]


def assert_forwarded(engine, name):
    client_index, notice = engine.ending(name)
    assert client_index == engine.requests[name].client_index != 0
    assert notice.finish_reason == FinishReason.STOP
    assert notice.stop_reason == "recomputed"
    assert notice.new_token_ids == []
    assert engine.connector.finished.count(name) == 1


def assert_preempted(engine, name):
    step_until_eviction(engine)
    assert engine.requests[name].num_preemptions == 1
    assert engine.requests[name] in list(engine.scheduler.waiting)
    assert not get_forwarded_ids(engine)


@parametrize_is_async
def test_evicted_request_is_forwarded(is_async):
    engine = make_two_request_engine(is_async=is_async)
    step = step_until_eviction(engine)
    engine.settle()

    assert_forwarded(engine, "newer")
    assert "newer" in step.finished_req_ids
    assert list(engine.scheduler.requests) == ["older"]
    assert sum(engine.scheduler.get_request_counts()) == 1
    assert "older" in step.num_scheduled_tokens or defers_block_free(engine)
    engine.run_to_end()
    engine.assert_all_ended_cleanly()
    assert len(engine.tokens("older")) == 10


@parametrize_is_async
def test_self_evicted_request_is_forwarded_in_empty_step(is_async):
    engine = make_full_engine(make_request("alone", 12, client_index=1), is_async=is_async)
    step = step_until_eviction(engine)
    engine.settle()

    assert step.total_num_scheduled_tokens == 0
    assert_forwarded(engine, "alone")
    engine.assert_all_ended_cleanly()


@parametrize_is_async
def test_priority_policy_forwards_lowest_priority_request(is_async):
    engine = disable_deferred_free(
        Engine(num_blocks=2, options=ENABLED_OPTIONS, policy="priority", is_async=is_async)
    )
    engine.add(make_request("low-priority", 4, 10, priority=9, client_index=1))
    engine.step()
    engine.add(make_request("high-priority", 12, 10, priority=0))
    step = step_until_eviction(engine)
    engine.settle()

    assert_forwarded(engine, "low-priority")
    assert list(step.num_scheduled_tokens) == ["high-priority"]
    engine.run_to_end()
    engine.assert_all_ended_cleanly()


@pytest.mark.guard
def test_self_evicted_low_priority_request_leaves_schedule_unchanged():
    def get_tokens_scheduled_at_eviction(options):
        engine = Engine(num_blocks=2, options=options, policy="priority")
        engine.add(make_request("low-priority", 12, 10, priority=9))
        engine.step()
        engine.add(make_request("high-priority", 4, 10, priority=0))
        return step_until_eviction(engine).num_scheduled_tokens

    assert get_tokens_scheduled_at_eviction(ENABLED_OPTIONS) == get_tokens_scheduled_at_eviction({})


@parametrize_is_async
def test_delayed_release_forwards_one_request_and_drops_its_in_flight_output(is_async):
    requests = [make_request(f"r{i}", 12 if i == 0 else 8, 10, client_index=1) for i in range(4)]
    engine = disable_deferred_free(
        make_full_engine(*requests, is_async=is_async, delays_release=True)
    )
    engine.may_release = False
    engine.step_until(lambda _: requests[0].num_computed_tokens == BLOCK_SIZE)
    token_count = len(engine.tokens("r3"))
    engine.step()
    engine.settle()

    assert get_forwarded_ids(engine) == ["r3"]
    assert_forwarded(engine, "r3")
    assert len(engine.tokens("r3")) == token_count
    assert requests[2].num_preemptions == 1
    assert "r3" in engine.scheduler.requests
    engine.may_release = True
    engine.run_to_end()
    engine.assert_all_ended_cleanly()


def test_forwarding_step_admits_no_new_request():
    older, newer = make_request("older", 12, 10), make_request("newer", 36, 20, client_index=1)
    engine = Engine(num_blocks=4, options=ENABLED_OPTIONS)
    engine.add(older, newer, make_request("new", 4, 2))
    step = step_until_eviction(engine)

    assert_forwarded(engine, "newer")
    assert "new" not in step.num_scheduled_tokens
    assert "new" in engine.step().num_scheduled_tokens


@pytest.mark.guard
@parametrize_is_async
@pytest.mark.parametrize(
    "settings",
    [
        {"options": {}},
        {"options": {"forward_recompute": False}},
        {"options": {"forward_recompute": "false"}},
        {"options": object()},
        {"role": "kv_both"},
        {"role": "kv_producer"},
        {"role": None},
    ],
    ids=["absent", "false", "text", "no-dict", "both", "producer", "no-connector"],
)
def test_evicted_request_with_ineligible_settings_is_preempted(settings, is_async):
    engine = make_two_request_engine(is_async=is_async, **settings)
    assert_preempted(engine, "newer")
    # With deferred freeing, unpatched 0.28 never finishes these two requests in so few blocks.
    disable_deferred_free(engine).run_to_end()
    engine.assert_all_ended_cleanly()
    assert len(engine.tokens("newer")) == 10


@pytest.mark.guard
def test_evicted_request_with_first_token_in_flight_is_preempted():
    older, newer = make_request("older", BLOCK_SIZE), make_request("newer", 8)
    assert_preempted(disable_deferred_free(make_full_engine(older, newer, is_async=True)), "newer")


@pytest.mark.guard
@pytest.mark.skipif("resumable" not in inspect.signature(Request).parameters, reason="before 0.15")
def test_evicted_resumable_request_is_preempted():
    older, newer = make_request("older", 12), make_request("newer", 8, resumable=True)
    assert_preempted(make_full_engine(older, newer), "newer")


@pytest.mark.guard
def test_prefix_cache_reset_forwards_no_request():
    engine = Engine(options=ENABLED_OPTIONS, prefix_caching=True)
    engine.add(make_request("only", 12, 10))
    engine.step()
    engine.scheduler.reset_prefix_cache(reset_running_requests=True)
    engine.run_to_end()
    assert len(engine.tokens("only")) == 10


@pytest.mark.guard
def test_update_from_output_accepts_base_scheduler_output():
    engine = Engine(options=ENABLED_OPTIONS)
    schedule = engine.scheduler.schedule

    def schedule_with_base_class():
        step, fields = schedule(), dataclasses.fields(SchedulerOutput)
        return SchedulerOutput(
            **{field.name: getattr(step, field.name) for field in fields if field.init}
        )

    engine.scheduler.schedule = schedule_with_base_class
    engine.add(make_request("only", 12, 10))
    engine.run_to_end()
    engine.assert_all_ended_cleanly()


@pytest.mark.guard
@parametrize_is_async
@pytest.mark.parametrize("policy", ["fcfs", "priority"])
@pytest.mark.parametrize("seed", range(8))
def test_random_load_finishes_each_request_once_without_block_leaks(seed, policy, is_async):
    engine, _ = run_random_load(seed, options=ENABLED_OPTIONS, policy=policy, is_async=is_async)
    engine.assert_all_ended_cleanly()
    for name in engine.requests.keys() - get_forwarded_ids(engine):
        assert len(engine.tokens(name)) == engine.requests[name].max_tokens


@parametrize_is_async
def test_random_load_forwards_requests(is_async):
    engine, _ = run_random_load(0, options=ENABLED_OPTIONS, is_async=is_async)
    assert len(get_forwarded_ids(engine)) >= 3


def test_random_load_with_speculation_and_delayed_releases_forwards_requests():
    """If eagle3-generalization is also applied, this covers padded steps too."""
    options = {**ENABLED_OPTIONS, "pad_first_decode": True}
    settings = {"method": "eagle3", "is_async": True, "delays_release": True}
    engines = [run_random_load(seed, options=options, **settings)[0] for seed in range(8)]
    for engine in engines:
        engine.assert_all_ended_cleanly()
    assert any(map(get_forwarded_ids, engines))
