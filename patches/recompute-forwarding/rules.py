"""Finish a request with stop_reason "recomputed" instead of preempting it.

Based on https://github.com/vllm-project/vllm-ascend/pull/6898
"""

from patcher.rules import Code, added, marker, rule

OUTPUT_PATH = "vllm/v1/core/sched/output.py"
SCHEDULER_PATH = "vllm/v1/core/sched/scheduler.py"
UPSTREAM_MARKER = marker('"recomputed"', path=SCHEDULER_PATH)


@rule(OUTPUT_PATH, "SchedulerOutput", upstreamed=UPSTREAM_MARKER)
def add_output_classes(output_class: Code) -> None:
    output_class.add_import("from dataclasses import dataclass, field")
    output_class.insert_after(added("output.py", "RecomputeSchedulerOutput"))
    output_class.insert_after(added("output.py", "RecomputeNotice"))


@rule(SCHEDULER_PATH, "Scheduler", upstreamed=UPSTREAM_MARKER)
def add_forwarding_methods(scheduler: Code) -> None:
    has_resumable_requests = scheduler.has("$_.resumable")  # from 0.15
    scheduler.add_import("from vllm.v1.core.sched.output import RecomputeNotice")
    scheduler.add_method(added("scheduler.py", "Scheduler._forward_request"), after="schedule")
    scheduler.add_method(added("scheduler.py", "Scheduler._can_forward_request"), after="schedule")
    if not has_resumable_requests:
        scheduler.symbol("_can_forward_request").find("not request.resumable").remove()


@rule(SCHEDULER_PATH, "Scheduler.schedule", upstreamed=UPSTREAM_MARKER)
def forward_preempted_request(schedule: Code) -> None:
    schedule.add_import("from vllm.v1.core.sched.output import RecomputeSchedulerOutput")
    schedule.find("preempted_reqs: $_ = []").insert_after("""
        recomputed_reqs: list[RecomputeNotice] = []
        may_forward = True
    """)

    running_loop = schedule.find("while req_index < len(self.running) and ...:")
    # A forwarded request is still added to preempted_reqs, so this step admits no new request.
    running_loop.find("self._preempt_request(preempted_req, ...)").replace("""
        if may_forward and self._can_forward_request(preempted_req):
            # If the blocks are released late, forwarding more
            # requests would empty the batch and gain nothing.
            may_forward = self._forward_request(
                preempted_req, recomputed_reqs
            )
        else:
            $it
    """)
    # From 0.33, the loop tests the status to detect that a request preempted itself. A forwarded
    # request has a finished status instead.
    if running_loop.has("RequestStatus.PREEMPTED"):
        running_loop.find("request.status == RequestStatus.PREEMPTED").replace(
            "request in preempted_reqs"
        )

    assignment = schedule.find("scheduler_output = $type(...)")
    assignment.find("SchedulerOutput(...)").add_argument("recomputed_reqs=recomputed_reqs")
    assignment["type"].replace("RecomputeSchedulerOutput")


@rule(SCHEDULER_PATH, "Scheduler.update_from_output", upstreamed=UPSTREAM_MARKER)
def send_notices(update_from_output: Code) -> None:
    update_from_output.add_import("from vllm.v1.engine import FinishReason")
    update_from_output.find("outputs: $_ = defaultdict(list)").insert_after("""
        if isinstance(scheduler_output, RecomputeSchedulerOutput):
            for notice in scheduler_output.recomputed_reqs:
                outputs[notice.client_index].append(
                    EngineCoreOutput(
                        request_id=notice.request_id,
                        new_token_ids=[],
                        finish_reason=FinishReason.STOP,
                        stop_reason="recomputed",
                    )
                )
    """)


@rule(
    SCHEDULER_PATH,
    "Scheduler.update_from_output",
    upstreamed=[UPSTREAM_MARKER, "request is None or request.is_finished()"],
)
def skip_output_of_finished_request(update_from_output: Code) -> None:
    """Drop the output of an in-flight step for a request that has finished.

    If the connector delays freeing its blocks, such a request is still in `self.requests`.
    """
    loop = update_from_output.find("for $_ in num_scheduled_tokens.items():")
    loop.find("request is None").replace("$it or request.is_finished()")
