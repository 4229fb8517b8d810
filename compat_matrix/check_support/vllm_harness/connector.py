"""A fake KV connector that simulates a prefill node which has every prompt's KV cache."""

from vllm.distributed.kv_transfer.kv_connector.v1.base import (
    KVConnectorBase_V1,
    KVConnectorMetadata,
)


class EmptyMetadata(KVConnectorMetadata):
    pass


class PrefillNodeConnector(KVConnectorBase_V1):
    """The scheduler side of a KV connector.

    Attributes:
        loads_remotely: Whether a new request's prompt is loaded from the prefill node.
        loads_at_once: Whether that load is synchronous, within the step that schedules it.
        delays_release: Whether a finished request's blocks are freed in a later step.
        loading: The ids of requests with an asynchronous load in progress.
        loaded: The ids of requests that have been allocated blocks, and are not loaded again.
        releasing: The ids of finished requests whose blocks are not yet freed.
        finished: The request id of each `request_finished` call, in order.
    """

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.loads_remotely = False
        self.loads_at_once = False
        self.delays_release = False
        self.loading, self.loaded, self.releasing = set(), set(), set()
        self.finished = []

    def get_num_new_matched_tokens(self, request, num_computed_tokens):
        missing_count = request.num_prompt_tokens - 1 - num_computed_tokens
        if not self.loads_remotely or request.request_id in self.loaded or missing_count <= 0:
            return 0, False
        return missing_count, not self.loads_at_once

    def update_state_after_alloc(self, request, blocks, num_external_tokens):
        self.loaded.add(request.request_id)
        if num_external_tokens and not self.loads_at_once:
            self.loading.add(request.request_id)

    def request_finished(self, request, block_ids):
        self.finished.append(request.request_id)
        if self.delays_release:
            self.releasing.add(request.request_id)
        return self.delays_release, None

    def build_connector_meta(self, scheduler_output):
        return EmptyMetadata()

    def _reject_worker_call(self, *args, **kwargs):
        raise NotImplementedError("PrefillNodeConnector implements only the scheduler side")

    start_load_kv = wait_for_layer_load = save_kv_layer = wait_for_save = _reject_worker_call
