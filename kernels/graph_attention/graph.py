"""An NPU graph whose attention tasks are updated during each replay.

The operator takes its sequence lengths as host lists, which a plain graph would
capture as constants. So each call is captured as a task that waits for an event, and
`replay` records that event after it has updated the task's lengths.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch

from .task import (
    LayerArguments,
    SequenceLengths,
    allocate_max_workspace,
    build_length_arguments,
    call_operator,
)

capturing_graph: "ContextVar[AttentionGraph | None]" = ContextVar(
    "capturing_graph", default=None
)


class _AttentionTask(NamedTuple):
    """A captured operator call, with its update handle and the event it waits for."""

    layer: LayerArguments
    workspace: torch.Tensor
    handle: Any
    event: Any


class AttentionGraph:
    """An NPU graph that can capture `paged_attention` calls if `is_full` is true.

    Otherwise it is a plain NPU graph, for piecewise capture.
    """

    def __init__(self, is_full: bool = True) -> None:
        import torch_npu

        self._npu, self._create_weak_ref = torch_npu.npu, torch_npu._C._weak_ref_tensor
        self._graph = self._npu.NPUGraph()
        self._is_full = is_full
        self._update_stream: Any = None
        self._tasks: list[_AttentionTask] = []
        self._workspaces: dict[tuple[object, ...], torch.Tensor] = {}

    @contextmanager
    def capture(self, pool: Any = None) -> Iterator[None]:
        """Capture the operators called in the `with` block, allocating from `pool`."""
        token = capturing_graph.set(self if self._is_full else None)
        try:
            # Capture needs a non-default stream, which torch_npu creates itself.
            with self._npu.graph(self._graph, pool=pool):
                yield
        finally:
            capturing_graph.reset(token)

    def add_task(self, layer: LayerArguments, lengths: SequenceLengths) -> None:
        """Capture the operator call of `layer` as a task that `replay` can update."""
        length_arguments = build_length_arguments(layer, lengths)
        # Layers run sequentially, so layers with equal shapes share a workspace.
        tensors = layer.query, layer.key_cache, layer.value_cache, layer.block_table
        workspace_key = tuple((tensor.shape, tensor.dtype) for tensor in tensors)
        if workspace_key not in self._workspaces:
            self._workspaces[workspace_key] = allocate_max_workspace(
                layer, length_arguments
            )
        stream, event = self._npu.current_stream(), self._npu.ExternalEvent()
        event.wait(stream)
        event.reset(stream)
        self._npu.graph_task_group_begin(stream)
        call_operator(layer, length_arguments, self._workspaces[workspace_key])
        handle = self._npu.graph_task_group_end(stream)
        # Strong references would stop the pool from reusing each layer's activations.
        weak_layer = layer._replace(
            query=self._create_weak_ref(layer.query),
            output=self._create_weak_ref(layer.output),
        )
        self._tasks.append(
            _AttentionTask(weak_layer, self._workspaces[workspace_key], handle, event)
        )

    def replay(self, by_layer: Mapping[str, SequenceLengths] | None = None) -> None:
        """Replay the graph with the lengths in `by_layer`, keyed by layer name.

        Raise ValueError before the replay starts if a layer's lengths are missing or
        invalid.
        """
        if not self._tasks:
            self._graph.replay()
            return
        # A task that is not updated blocks the device, so validate all lengths first.
        updates = [_build_task_lengths(task.layer, by_layer) for task in self._tasks]
        replay_stream = self._npu.current_stream()
        # Streams are reused from a small pool. Updates on the replay's own stream
        # would be queued behind the replay, which waits for them.
        while self._update_stream is None or self._update_stream == replay_stream:
            self._update_stream = self._npu.Stream()
        replay_stream.synchronize()  # the previous replay may still read the tasks
        self._graph.replay()
        stream, updated_count = self._update_stream, 0
        try:
            with self._npu.stream(stream):
                for task, lengths in zip(self._tasks, updates, strict=True):
                    self._update_task(task, lengths)
                    task.event.record(stream)
                    updated_count += 1
        finally:
            # After an error, unblock the remaining tasks so that the replay ends.
            # The exception propagates, so the caller does not use the output.
            for task in self._tasks[updated_count:]:
                task.event.record(stream)

    def _update_task(self, task: _AttentionTask, lengths: dict[str, list[int]]) -> None:
        self._npu.graph_task_update_begin(self._update_stream, task.handle)
        try:
            call_operator(task.layer, lengths, task.workspace)
        finally:
            self._npu.graph_task_update_end(self._update_stream)


def _build_task_lengths(
    layer: LayerArguments, by_layer: Mapping[str, SequenceLengths] | None
) -> dict[str, list[int]]:
    if not isinstance(by_layer, Mapping) or layer.name not in by_layer:
        raise ValueError(f"The attention metadata has no entry for layer {layer.name}.")
    return build_length_arguments(layer, by_layer[layer.name])
