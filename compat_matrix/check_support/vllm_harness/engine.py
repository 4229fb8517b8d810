"""A minimal version of vLLM's engine core loop, around the real scheduler."""

import pickle
from collections import defaultdict, deque

from vllm.v1.outputs import KVConnectorOutput, ModelRunnerOutput

from vllm_harness.building import construct_with_supported_arguments, make_config, make_scheduler

SAMPLED_TOKEN = 7


class Engine:
    """A real scheduler with `num_blocks` KV blocks, driven by a simulated model.

    With `remote`, prompts are loaded from a simulated prefill node. With `delays_release`, the
    connector frees a finished request's blocks in a later step. `settings` go to `make_config`.

    Attributes:
        may_release: Whether the next step completes the connector's delayed releases.
        accepted_drafts: A function from a request's draft count to the accepted draft count.
        requests: Every request that was added, by id.
        outputs: For each request id, its (client index, output) pairs, in order.
    """

    def __init__(self, num_blocks=256, *, remote=False, delays_release=False, **settings):
        self.config = make_config(**settings)
        self.scheduler = make_scheduler(self.config, num_blocks)
        self.num_blocks = num_blocks
        self.connector = self.scheduler.connector
        if self.connector:
            self.connector.loads_remotely = remote
            self.connector.delays_release = delays_release
        self.may_release = True
        self.accepted_drafts = lambda num_drafts: 0
        self.requests = {}
        self.outputs = defaultdict(list)
        self._in_flight = deque()

    def add(self, *requests):
        for request in requests:
            self.requests[request.request_id] = request
            self.scheduler.add_request(request)

    def step(self):
        """Schedule and run one step, and return its `SchedulerOutput`.

        With async scheduling, the model's output is processed during the next step.
        """
        step = self.scheduler.schedule()
        pickle.dumps(step)  # vLLM pickles it to send it to the workers
        self._in_flight.append((step, self._run_model(step)))
        max_in_flight = 1 if self.config.scheduler_config.async_scheduling else 0
        if len(self._in_flight) > max_in_flight:
            self._process_oldest_output()
        return step

    def settle(self):
        """Process the model outputs of all steps that are in flight."""
        while self._in_flight:
            self._process_oldest_output()

    def step_until(self, condition, limit=2000):
        """Run up to `limit` steps, and return the first for which `condition` is true."""
        for _ in range(limit):
            if condition(step := self.step()):
                return step
        raise AssertionError(f"the condition is still false after {limit} steps")

    def run_to_end(self):
        """Run steps until every request has finished."""
        self.step_until(lambda step: not self.scheduler.requests)
        self.settle()

    def tokens(self, name):
        """Return the token ids that were output for the request `name`."""
        return [token for _, output in self.outputs[name] for token in output.new_token_ids]

    def ending(self, name):
        """Return the (client index, output) pair that finished the request `name`.

        Assert that exactly one output has a finish reason, and that it is the last.
        """
        final_outputs = [pair for pair in self.outputs[name] if pair[1].finish_reason is not None]
        assert len(final_outputs) == 1, f"{name} finished {len(final_outputs)} times"
        assert final_outputs[0] is self.outputs[name][-1], f"{name} has output after it finished"
        return final_outputs[0]

    def assert_all_ended_cleanly(self):
        """Assert that each request finished once, to its own client, and that no block leaked."""
        for name, request in self.requests.items():
            self.ending(name)
            assert {client_index for client_index, _ in self.outputs[name]} == {
                request.client_index
            }
        assert not self.scheduler.requests
        assert self.scheduler.get_request_counts() == (0, 0)
        assert self.scheduler.kv_cache_manager.block_pool.get_num_free_blocks() == self.num_blocks
        if self.connector:
            assert sorted(self.connector.finished) == sorted(self.requests)

    def _run_model(self, step):
        request_ids = list(step.num_scheduled_tokens)
        sampled_token_ids = []
        for name in request_ids:
            request = self.requests[name]
            drafts = step.scheduled_spec_decode_tokens.get(name, ())
            is_past_prompt = request.num_computed_tokens >= request.num_tokens
            token_count = 1 + self.accepted_drafts(len(drafts)) if is_past_prompt else 0
            sampled_token_ids.append([SAMPLED_TOKEN] * token_count)
        return construct_with_supported_arguments(
            ModelRunnerOutput,
            req_ids=request_ids,
            req_id_to_index={name: index for index, name in enumerate(request_ids)},
            sampled_token_ids=sampled_token_ids,
            logprobs=None,
            prompt_logprobs_dict={},
            pooler_output=[],
            kv_connector_output=self._finish_transfers(),
        )

    def _finish_transfers(self):
        if not self.connector:
            return None
        received, self.connector.loading = self.connector.loading, set()
        sent = set(self.connector.releasing) if self.may_release else set()
        self.connector.releasing -= sent
        return KVConnectorOutput(finished_recving=received, finished_sending=sent)

    def _process_oldest_output(self):
        for client_index, batch in self.scheduler.update_from_output(
            *self._in_flight.popleft()
        ).items():
            for output in batch.outputs:
                self.outputs[output.request_id].append((client_index, output))
