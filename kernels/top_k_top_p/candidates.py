# mypy: allow-untyped-decorators
"""Gather the logits within a range of values into the workspace's candidate list."""

import triton
import triton.language as tl

from .workspace import (
    CANDIDATE_GROUPS,
    CANDIDATE_INDICES,
    CANDIDATES,
    GROUP_SIZE,
    INF,
    MAX_CANDIDATES,
)


@triton.jit
def gather_candidates(
    row: tl.tensor,
    vocab_size: tl.tensor,
    workspace: tl.tensor,
    group_maxima: tl.tensor,
    low: tl.tensor,
    high: tl.tensor,
    BLOCK: tl.constexpr,
    GATHER_GROUPS: tl.constexpr,
) -> tl.tensor:
    """Store the logits in [`low`, `high`] and their indices, and return their count.

    They are stored in index order. Only groups whose entry in `group_maxima` is at
    least `low` are read. A count above MAX_CANDIDATES means that the list is
    incomplete.
    """
    group_count = (vocab_size + GROUP_SIZE - 1) // GROUP_SIZE
    selected_group_count = 0
    for start in range(0, group_count, BLOCK):
        groups = start + tl.arange(0, BLOCK)
        maxima = tl.load(group_maxima + groups, mask=groups < group_count, other=-INF)
        slots, has_slot, selected_group_count = _allocate_slots(
            maxima >= low, selected_group_count
        )
        tl.store(workspace + CANDIDATE_GROUPS + slots, groups.to(tl.float32), has_slot)
    tl.debug_barrier()
    count = tl.where(selected_group_count > MAX_CANDIDATES, selected_group_count, 0)
    columns = tl.arange(0, GROUP_SIZE)
    padding_size = group_count * GROUP_SIZE - vocab_size
    for start in range(0, selected_group_count - count, GATHER_GROUPS):
        positions = start + tl.arange(0, GATHER_GROUPS)
        selected_groups = tl.load(
            workspace + CANDIDATE_GROUPS + positions,
            positions < selected_group_count,
            -1.0,
        )
        # Ascend ignores the mask of a gather, so every address has to be in the row:
        # the padding reads group 0, and a partial last group is shifted to the left.
        offsets = tl.maximum(selected_groups, 0.0).to(tl.int32) * GROUP_SIZE
        offsets -= tl.where(selected_groups == group_count - 1, padding_size, 0)
        values = tl.load(row + offsets[:, None] + columns).to(tl.float32)
        indices = offsets.to(tl.float32)[:, None] + columns.to(tl.float32)
        first_indices = tl.where(
            selected_groups < 0.0, INF, selected_groups * GROUP_SIZE
        )
        values = tl.where(indices >= first_indices[:, None], values, -INF)
        values = tl.reshape(values, [GATHER_GROUPS * GROUP_SIZE])
        indices = tl.reshape(indices, [GATHER_GROUPS * GROUP_SIZE])
        is_candidate = (values >= low) & (values <= high)
        candidate_slots, has_candidate_slot, count = _allocate_slots(
            is_candidate, count
        )
        tl.store(workspace + CANDIDATES + candidate_slots, values, has_candidate_slot)
        tl.store(
            workspace + CANDIDATE_INDICES + candidate_slots, indices, has_candidate_slot
        )
    tl.debug_barrier()
    return count


@triton.jit
def _allocate_slots(
    is_selected: tl.tensor, count: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Assign consecutive list slots, from `count`, to the elements in `is_selected`.

    Return the slots, the mask of the elements that got a slot, and the new count.
    """
    flags = tl.where(is_selected, 1.0, 0.0)
    slots = tl.cumsum(flags, 0).to(tl.int32) + (count - 1)
    has_slot = is_selected & (slots < MAX_CANDIDATES)
    return slots, has_slot, count + tl.sum(flags, 0).to(tl.int32)
