"""A CPU simulation of NPU streams, events and graphs.

A stream is a queue of steps. A step is a callable that returns True if it has run, and False if
it is blocked.

Steps run only on synchronization, in the worst-case order that a device may choose: a replay runs
before its updates, and updates run before the next replay. So a missing wait, reset or
synchronization causes a wrong result or a DeviceHangError.
"""

from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from npu_stand_in.operators import ATTENTION_OPERATOR, WORKSPACE_OPERATOR

STREAM_POOL_SIZE = 32  # as on a device, Stream() cycles through a fixed pool


class DeviceHangError(RuntimeError):
    """Every stream is blocked, so a real device would deadlock."""


@dataclass
class RecordedCall:
    """A step that calls a captured operator again, and writes to the captured outputs."""

    operator: object
    args: tuple
    kwargs: dict
    result: object

    def __call__(self):
        new_outputs = tree_leaves(self.operator(*self.args, **self.kwargs))
        for captured_output, new_output in zip(tree_leaves(self.result), new_outputs, strict=True):
            if captured_output.data_ptr() != new_output.data_ptr():
                captured_output.copy_(new_output)
        return True

    def update_from(self, other):
        """Take the arguments and outputs of `other`. This is a step, and it never blocks."""
        vars(self).update(vars(other))
        return True


class CallRecorder(TorchDispatchMode):
    """Appends a `RecordedCall` to `steps` for each operator that is dispatched."""

    def __init__(self, steps):
        super().__init__()
        self.steps = steps

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("A tensor cannot be read on the host while a graph is captured.")
        kwargs = kwargs or {}
        is_attention = operator.__name__ == f"{ATTENTION_OPERATOR}.out"
        previous_output = kwargs["out"][0].clone() if is_attention else None
        result = operator(*args, **kwargs)
        if is_attention:
            # The call above validated the arguments. Only a replay may write the output.
            result[0].copy_(previous_output)
        if not operator.is_view and not operator.__name__.startswith(WORKSPACE_OPERATOR):
            self.steps.append(RecordedCall(operator, args, kwargs, result))
        return result


class StreamSimulator:
    """Implements the functions of `torch.npu`, under their real names and parameters.

    Captures, replays and `empty_cache` calls are logged in `calls`.
    """

    def __init__(self, calls):
        self._calls, self._streams = calls, [_Stream(self) for _ in range(1 + STREAM_POOL_SIZE)]
        self._default_stream = self._current_stream = self._streams[0]
        self._stream_pool = cycle(self._streams[1:])
        self._captured_steps = self._group_start = self._pending_update = None

    def Stream(self):
        return next(self._stream_pool)

    def ExternalEvent(self):
        return _Event(self)

    def NPUGraph(self):
        return _Graph(self)

    def current_stream(self):
        return self._current_stream

    def is_current_stream_capturing(self):
        return self._captured_steps is not None

    def graph_pool_handle(self):
        return (0, 1)

    def empty_cache(self):
        self._calls.append("empty_cache")

    @contextmanager
    def stream(self, stream):
        previous_stream, self._current_stream = self._current_stream, stream
        try:
            yield
        finally:
            self._current_stream = previous_stream

    @contextmanager
    def graph(self, npu_graph, pool=None, stream=None):
        if stream is self._default_stream:
            raise RuntimeError("A graph cannot be captured on the default stream.")
        self._calls.append("capture")
        self.synchronize()
        torch.npu.empty_cache()
        self._captured_steps = npu_graph.steps
        try:
            with self.stream(stream or self.Stream()), CallRecorder(npu_graph.steps):
                yield
        finally:
            self._captured_steps = None

    def graph_task_group_begin(self, stream):
        if self._captured_steps is None or stream is not self._current_stream:
            raise RuntimeError("A task group must begin on the stream that is being captured.")
        self._group_start = len(self._captured_steps)

    def graph_task_group_end(self, stream):
        (task,) = self._captured_steps[self._group_start :]
        if task.kwargs.get("workspace") is None:
            raise RuntimeError("An updatable task requires the `workspace` argument.")
        return task

    def graph_task_update_begin(self, stream, handle):
        if stream is not self._current_stream:
            raise RuntimeError("A task update must begin on the current stream.")
        self._pending_update = handle, CallRecorder([]).__enter__()

    def graph_task_update_end(self, stream):
        task, recorder = self._pending_update
        recorder.__exit__(None, None, None)
        for new_call in recorder.steps:
            if new_call.operator is not task.operator:
                raise RuntimeError(
                    f"A task that calls {task.operator} cannot be updated to {new_call.operator}."
                )
            stream.queue.append(partial(task.update_from, new_call))

    def synchronize(self):
        self.run_until_empty(self._streams)

    def run_until_empty(self, streams):
        """Run the steps of all streams until the queues of `streams` are empty."""
        while any(stream.queue for stream in streams):
            if not any(stream.run_ready_steps() for stream in self._streams):
                for stream in self._streams:
                    stream.queue.clear()
                raise DeviceHangError("A task waits for an event that no queued step records.")

    def submit_step(self, stream, step):
        """Add `step` to the graph if `stream` is being captured, and else to its queue."""
        if self._captured_steps is not None and stream in (None, self._current_stream):
            self._captured_steps.append(step)
        else:
            (stream or self._current_stream).queue.append(step)

    def replay(self, steps):
        self._calls.append("replay")
        self._current_stream.queue.extend(steps)


class _Stream:
    def __init__(self, simulator):
        self._simulator, self.queue = simulator, deque()

    def synchronize(self):
        self._simulator.run_until_empty([self])

    def run_ready_steps(self):
        """Run queued steps until one is blocked. Return whether any has run."""
        length = len(self.queue)
        while self.queue and self.queue[0]():
            self.queue.popleft()
        return len(self.queue) < length


class _Event:
    def __init__(self, simulator):
        self._simulator, self._is_set = simulator, False

    def wait(self, stream=None):
        self._simulator.submit_step(stream, lambda: self._is_set)

    def record(self, stream=None):
        self._simulator.submit_step(stream, lambda: self._set_state(True))

    def reset(self, stream=None):
        self._simulator.submit_step(stream, lambda: self._set_state(False))

    def _set_state(self, state):
        self._is_set = state
        return True


class _Graph:
    def __init__(self, simulator):
        self._simulator, self.steps = simulator, []

    def replay(self):
        self._simulator.replay(self.steps)
