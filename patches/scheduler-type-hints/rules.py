"""Annotate the return type of `schedule`. recompute-forwarding adds the isinstance test."""

from patcher.rules import Code, rule


@rule(
    "vllm/v1/core/sched/scheduler.py",
    "Scheduler.schedule",
    upstreamed="def schedule(...) -> RecomputeSchedulerOutput:",
)
def narrow_return_type(schedule: Code) -> None:
    schedule.annotate_return("RecomputeSchedulerOutput")
