"""Correct the annotations of vllm-ascend's RecomputeScheduler.

Each of the three changes is in some vllm-ascend release, but no release has all of them.
"""

from patcher.rules import Code, rule

SCHEDULER_PATH = "vllm_ascend/core/recompute_scheduler.py"


@rule(
    SCHEDULER_PATH,
    "RecomputeScheduler.schedule",
    upstreamed="def schedule(...) -> RecomputeSchedulerOutput:",
)
def narrow_return_type(schedule: Code) -> None:
    schedule.annotate_return("RecomputeSchedulerOutput")


@rule(
    SCHEDULER_PATH,
    "RecomputeScheduler.update_from_output",
    upstreamed="def update_from_output(..., scheduler_output: SchedulerOutput):",
)
def widen_parameter_type(update_from_output: Code) -> None:
    update_from_output.annotate("scheduler_output", "SchedulerOutput")


@rule(
    SCHEDULER_PATH,
    "RecomputeScheduler.update_from_output",
    upstreamed="isinstance(scheduler_output, RecomputeSchedulerOutput)",
)
def add_isinstance_test(update_from_output: Code) -> None:
    update_from_output.find("scheduler_output.recomputed_reqs is not None").replace("""
        (
            isinstance(scheduler_output, RecomputeSchedulerOutput)
            and $it
        )
    """)
