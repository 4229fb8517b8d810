from dataclasses import dataclass, field

from vllm.v1.core.sched.output import SchedulerOutput


@dataclass
class RecomputeNotice:
    # Plain ids, because scheduler outputs are pickled to the workers.
    request_id: str
    client_index: int


@dataclass
class RecomputeSchedulerOutput(SchedulerOutput):
    # Requests that finished in this step, to be recomputed on a prefill node.
    recomputed_reqs: list[RecomputeNotice] = field(default_factory=list)
