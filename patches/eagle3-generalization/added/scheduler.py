from vllm.v1.request import Request, RequestStatus


class Scheduler:
    def _get_num_placeholder_drafts(
        self, request: Request, num_computed_tokens: int, token_budget: int
    ) -> int:
        """Return the number of drafts that pad `request`'s first step, or 0."""
        config = self.vllm_config
        if not (
            isinstance(config.additional_config, dict)
            and config.additional_config.get("pad_first_decode") is True
            and config.kv_transfer_config is not None
            and config.kv_transfer_config.is_kv_consumer
            and config.scheduler_config.async_scheduling
            # The V2 runner would overwrite the last prompt token.
            and not self.use_v2_model_runner
            # A recurrent state cannot roll back drafts that ran with a prefill.
            and not config.model_config.is_hybrid
            and not config.model_config.is_attention_free
            and request.status == RequestStatus.WAITING
            and 0 < num_computed_tokens == request.num_prompt_tokens - 1
            # Grammars and prompt embeddings do not support placeholder ids.
            and not request.use_structured_output
            and request.prompt_embeds is None
        ):
            return 0
        num_drafts = self.num_spec_tokens
        num_free_blocks = self.kv_cache_manager.block_pool.get_num_free_blocks()
        num_free_slots = (
            num_free_blocks * self.block_size + -num_computed_tokens % self.block_size
        )
        max_num_tokens = min(
            token_budget,
            config.scheduler_config.long_prefill_token_threshold or token_budget,
            # As for running requests, the last position stays free.
            self.max_model_len - 1 - num_computed_tokens,
            # Never wait for a block that only the padding needs.
            num_free_slots - self.num_lookahead_tokens,
        )
        return num_drafts if 1 + num_drafts <= max_num_tokens else 0
