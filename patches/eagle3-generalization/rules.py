"""Pad a request's first decode step with placeholder draft tokens.

Based on https://github.com/vllm-project/vllm-ascend/pull/6443
"""

from patcher.rules import Code, added, marker, rule

SCHEDULER_PATH = "vllm/v1/core/sched/scheduler.py"
RUNNER_PATH = "vllm/v1/worker/gpu_model_runner.py"
UPSTREAM_MARKER = marker("pad_spec_decode", path=SCHEDULER_PATH)


@rule(SCHEDULER_PATH, "Scheduler", upstreamed=UPSTREAM_MARKER)
def add_draft_count_method(scheduler: Code) -> None:
    method_name = "_get_num_placeholder_drafts"
    scheduler.add_method(
        added("scheduler.py", f"Scheduler.{method_name}"), after="_preempt_request"
    )
    if scheduler.has("self.dynamic_sd_lookup"):  # 0.24
        scheduler.symbol(method_name).find("num_drafts = $_").insert_before("""
            if self.dynamic_sd_lookup is not None:
                return 0  # The number of drafts varies from step to step.
        """)


@rule(SCHEDULER_PATH, "Scheduler.schedule", upstreamed=UPSTREAM_MARKER)
def pad_first_step(schedule: Code) -> None:
    # Insert after all code that reduces num_new_tokens, so that padding is never truncated.
    schedule.find("effective_lookahead_tokens = $_").insert_before("""
        num_placeholder_drafts = 0
        if num_new_tokens == 1:
            num_placeholder_drafts = self._get_num_placeholder_drafts(
                request, num_computed_tokens, token_budget
            )
            num_new_tokens += num_placeholder_drafts

    """)
    schedule.find("request.status = RequestStatus.RUNNING").insert_before("""
        if num_placeholder_drafts:
            placeholders = [-1] * num_placeholder_drafts
            scheduled_spec_decode_tokens[request.request_id] = placeholders
    """)


@rule(
    RUNNER_PATH,
    "GPUModelRunner._update_states",
    upstreamed=[
        UPSTREAM_MARKER,
        """
        self.input_batch.add_request($request)
        ...
        self.input_batch.update_req_spec_token_ids($request, ...)
        """,
    ],
)
def record_placeholder_drafts(update_states: Code) -> None:
    loop = update_states.find("for request in reqs_to_add:")
    loop.find("self.input_batch.add_request(request)").insert_after("""
        req_id = request.req_id
        drafts = scheduler_output.scheduled_spec_decode_tokens.get(req_id)
        if drafts and not request.output_token_ids:
            # Record the padding: the next step counts its rejected drafts.
            row = self.input_batch.req_id_to_index[req_id]
            start = self.input_batch.num_tokens_no_spec[row]
            end = start + len(drafts)
            self.input_batch.token_ids_cpu[row, start:end] = drafts
            self.input_batch.num_tokens[row] = end
            self.input_batch.spec_token_ids[row].extend(drafts)
            request.prev_num_draft_len = len(drafts)
    """)


@rule(RUNNER_PATH, "GPUModelRunner._prepare_inputs", upstreamed=UPSTREAM_MARKER)
def clamp_placeholder_ids(prepare_inputs: Code) -> None:
    prepare_inputs.find("self._prepare_input_ids(...)").insert_after("""
        if any(
            new_req.req_id in scheduler_output.scheduled_spec_decode_tokens
            for new_req in scheduler_output.scheduled_new_reqs
        ):
            # Placeholder drafts are -1, which neither the embedding nor the
            # rejection sampler can look up.
            self.input_ids.gpu[:total_num_scheduled_tokens].clamp_(min=0)
    """)
