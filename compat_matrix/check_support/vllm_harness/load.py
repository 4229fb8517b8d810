"""A seeded random workload for an engine that has too few KV blocks."""

import random

from vllm_harness.building import make_request
from vllm_harness.engine import Engine

_ARRIVAL_PROBABILITY = 0.7  # per step
_RELEASE_PROBABILITY = 0.5  # per step
_MAX_STEP_COUNT = 20_000


def run_random_load(seed, *, num_requests=40, **settings):
    """Run `num_requests` random requests to completion. `settings` go to `Engine`.

    Return the engine and the `SchedulerOutput` of every step.
    """
    rng = random.Random(seed)
    random_settings = {
        "num_blocks": rng.randint(14, 24),
        "delays_release": rng.random() < 0.5,
        "prefix_caching": rng.random() < 0.5,
        "token_budget": rng.choice([24, 64, 1024]),
    }
    engine = Engine(remote=True, **{**random_settings, **settings})
    engine.accepted_drafts = lambda num_drafts: rng.randint(0, num_drafts)
    steps = []
    while len(engine.requests) < num_requests or engine.scheduler.requests:
        # Add a request only if none is waiting: a request holds its blocks during a remote
        # load, and too many such requests deadlock unpatched vLLM.
        _, num_waiting = engine.scheduler.get_request_counts()
        if (
            len(engine.requests) < num_requests
            and not num_waiting
            and rng.random() < _ARRIVAL_PROBABILITY
        ):
            request = make_request(
                f"request-{len(engine.requests)}",
                prompt_length=rng.randint(1, 50),
                max_tokens=rng.randint(1, 70),
                token=rng.randint(1, 4),
                client_index=rng.randrange(3),
                priority=rng.randrange(3),
                arrival_time=len(steps),
            )
            engine.add(request)
        engine.may_release = rng.random() < _RELEASE_PROBABILITY
        steps.append(engine.step())
        assert len(steps) < _MAX_STEP_COUNT, f"requests remain after {len(steps)} steps"
    engine.settle()
    return engine, steps
