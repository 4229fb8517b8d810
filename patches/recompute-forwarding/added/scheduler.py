from vllm.v1.core.sched.output import RecomputeNotice
from vllm.v1.request import Request, RequestStatus


class Scheduler:
    def _can_forward_request(self, request: Request) -> bool:
        """Return whether to send `request` back to the proxy, not preempt it."""
        options = self.vllm_config.additional_config
        kv_transfer_config = self.vllm_config.kv_transfer_config
        return (
            isinstance(options, dict)
            and options.get("forward_recompute") is True
            and kv_transfer_config is not None
            # A "kv_both" node does its own prefills.
            and kv_transfer_config.kv_role == "kv_consumer"
            # Streaming endpoints drop an empty chunk before the first token.
            and request.num_output_tokens > 0
            and not request.resumable
        )

    def _forward_request(
        self, request: Request, notices: list[RecomputeNotice]
    ) -> bool:
        """Finish `request` and add a notice. Return whether blocks were freed."""
        block_pool = self.kv_cache_manager.block_pool
        num_free_blocks = block_pool.get_num_free_blocks()
        self.finish_requests(request.request_id, RequestStatus.FINISHED_STOPPED)
        notices.append(RecomputeNotice(request.request_id, request.client_index))
        return block_pool.get_num_free_blocks() > num_free_blocks
