"""Narrow the return type of an override of `schedule`, which may not be wider than its base's."""

from patcher.rules import Code, rule


@rule(
    "vllm/v1/core/sched/diffusion_scheduler.py",
    "DiffusionAsyncScheduler.schedule",
    upstreamed="def schedule(...) -> RecomputeSchedulerOutput:",
)
def narrow_return_type(schedule: Code) -> None:
    schedule.add_import("from vllm.v1.core.sched.output import RecomputeSchedulerOutput")
    schedule.annotate_return("RecomputeSchedulerOutput")
