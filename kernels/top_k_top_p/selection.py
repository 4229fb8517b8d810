# mypy: allow-untyped-decorators
"""The second Triton kernel: find each row's cutoff, with one program per row."""

import triton
import triton.language as tl

from .candidates import gather_candidates
from .weights import find_first_kept_tie, rank_values, sum_masses
from .windows import bisect_row, search_windows
from .workspace import (
    CANDIDATE_INDICES,
    CANDIDATES,
    CUTOFF,
    FIRST_KEPT_TIE,
    GROUP_MAXIMA,
    GROUP_SIZE,
    INF,
    LANE_COUNT,
    LANE_MAXIMA,
    LOWEST,
    MAX_CANDIDATES,
    MAX_SPLITS,
    SPLIT_MASSES,
    SPLIT_MAXIMA,
)

# The value of `candidate_count` while the candidate list is missing or incomplete.
INCOMPLETE_CANDIDATES = tl.constexpr(MAX_CANDIDATES.value + 1)


@triton.jit(do_not_specialize=["split_count"])
def select_cutoffs(
    logits: tl.tensor,
    workspaces: tl.tensor,
    row_stride: tl.tensor,
    workspace_stride: tl.tensor,
    vocab_size: tl.tensor,
    split_count: tl.tensor,
    k_values: tl.tensor,
    p_values: tl.tensor,
    WINDOW_BLOCK: tl.constexpr,
    SCAN_BLOCK: tl.constexpr,
    GATHER_GROUPS: tl.constexpr,
    RANK_PIVOTS: tl.constexpr,
    RANK_BLOCK: tl.constexpr,
) -> None:
    """Store a row's CUTOFF and FIRST_KEPT_TIE. `k_values` or `p_values` may be None."""
    row_index = tl.program_id(0).to(tl.int64)
    row = logits + row_index * row_stride
    workspace = workspaces + row_index * workspace_stride
    row_size = tl.full([], 0.0, tl.float32) + vocab_size
    k = row_size
    if k_values is not None:
        k = tl.maximum(tl.load(k_values + row_index).to(tl.float32), 1.0)
    p = 1.0
    if p_values is not None:
        p = tl.load(p_values + row_index).to(tl.float32)
    splits = tl.arange(0, MAX_SPLITS)
    is_split = splits < split_count
    maxima = tl.load(workspace + SPLIT_MAXIMA + splits, mask=is_split, other=-INF)
    masses = tl.load(workspace + SPLIT_MASSES + splits, mask=is_split, other=0.0)
    maximum = _store_lane_maxima(workspace, vocab_size, SCAN_BLOCK)
    cutoff = tl.full([], LOWEST, tl.float32)
    first_kept_tie = 0.0
    candidate_count = tl.full([], INCOMPLETE_CANDIDATES, tl.int32)
    # Stage 0 is top-k, and stage 1 is top-p. They share one inlined _find_cutoff,
    # because triton-ascend takes many minutes to compile two copies of it.
    first_stage = tl.where(k < row_size, 0, 1)
    stage_count = tl.where((p < 1.0) & (tl.abs(maximum) < INF), 2, 1)
    for stage in range(first_stage, stage_count):
        by_mass = stage == 1
        total_weight = row_size
        if by_mass:
            if candidate_count <= MAX_CANDIDATES:
                total_weight = sum_masses(
                    workspace + CANDIDATES,
                    candidate_count,
                    cutoff,
                    maximum,
                    MAX_CANDIDATES,
                )
            elif k < row_size:
                total_weight = sum_masses(row, vocab_size, cutoff, maximum, SCAN_BLOCK)
            else:
                total_weight = tl.sum(masses * tl.exp(maxima - maximum), 0)
        required_weight = tl.where(by_mass, p * total_weight, k)
        max_masked_weight = tl.where(
            by_mass, (1.0 - p) * total_weight, total_weight - k
        )
        cutoff, first_kept_tie, candidate_count = _find_cutoff(
            row,
            vocab_size,
            workspace,
            candidate_count,
            total_weight,
            required_weight,
            max_masked_weight,
            cutoff,
            maximum,
            by_mass,
            WINDOW_BLOCK,
            SCAN_BLOCK,
            GATHER_GROUPS,
            RANK_PIVOTS,
            RANK_BLOCK,
        )
    tl.store(workspace + CUTOFF, cutoff)
    tl.store(workspace + FIRST_KEPT_TIE, first_kept_tie)


@triton.jit
def _store_lane_maxima(
    workspace: tl.tensor, vocab_size: tl.tensor, BLOCK: tl.constexpr
) -> tl.tensor:
    """Reduce the group maxima to LANE_MAXIMA, and return the row's maximum."""
    group_count = (vocab_size + GROUP_SIZE - 1) // GROUP_SIZE
    maxima = tl.full([BLOCK], -INF, tl.float32)
    for start in range(0, group_count, BLOCK):
        groups = start + tl.arange(0, BLOCK)
        block = tl.load(workspace + GROUP_MAXIMA + groups, groups < group_count, -INF)
        maxima = tl.maximum(maxima, block)
    lanes = tl.max(tl.reshape(maxima, [BLOCK // LANE_COUNT, LANE_COUNT]), 0)
    tl.store(workspace + LANE_MAXIMA + tl.arange(0, LANE_COUNT), lanes)
    tl.debug_barrier()
    return tl.max(lanes, 0)


@triton.jit
def _find_cutoff(
    row: tl.tensor,
    vocab_size: tl.tensor,
    workspace: tl.tensor,
    candidate_count: tl.tensor,
    total_weight: tl.tensor,
    required_weight: tl.tensor,
    max_masked_weight: tl.tensor,
    floor: tl.tensor,
    maximum: tl.tensor,
    by_mass: tl.tensor,
    WINDOW_BLOCK: tl.constexpr,
    SCAN_BLOCK: tl.constexpr,
    GATHER_GROUPS: tl.constexpr,
    RANK_PIVOTS: tl.constexpr,
    RANK_BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Return the cutoff, the index of the first kept tie, and the candidate count.

    The cutoff keeps `required_weight` of `total_weight`, and so masks at most
    `max_masked_weight`. The count is above MAX_CANDIDATES unless the candidate list
    includes every kept logit.
    """
    low = floor
    if candidate_count > MAX_CANDIDATES:
        # The lane maxima are logits of the row, so their cutoff is a lower bound.
        lane_count = tl.minimum((vocab_size + GROUP_SIZE - 1) // GROUP_SIZE, LANE_COUNT)
        lower_bound, _ = rank_values(
            workspace + LANE_MAXIMA,
            lane_count,
            required_weight,
            floor,
            maximum,
            by_mass,
            RANK_PIVOTS,
            RANK_BLOCK,
        )
        low = tl.maximum(lower_bound, floor)
        candidate_count = gather_candidates(
            row,
            vocab_size,
            workspace,
            workspace + GROUP_MAXIMA,
            low,
            INF,
            SCAN_BLOCK,
            GATHER_GROUPS,
        )
    window_candidate_count = candidate_count
    high = maximum
    weight_below_low = 0.0
    if candidate_count > MAX_CANDIDATES:
        low, high, weight_below_low, weight_up_to_high, window_candidate_count = (
            search_windows(
                row,
                vocab_size,
                workspace,
                total_weight,
                max_masked_weight,
                floor,
                maximum,
                by_mass,
                WINDOW_BLOCK,
                SCAN_BLOCK,
                GATHER_GROUPS,
                RANK_BLOCK,
            )
        )
        required_weight = weight_up_to_high - max_masked_weight
    first_kept_tie = 0.0
    if window_candidate_count <= MAX_CANDIDATES:
        candidates = workspace + CANDIDATES
        cutoff, kept_weight = rank_values(
            candidates,
            window_candidate_count,
            required_weight,
            floor,
            maximum,
            by_mass,
            RANK_PIVOTS,
            RANK_BLOCK,
        )
        if by_mass:
            masked_count = (kept_weight - required_weight) / tl.exp(cutoff - maximum)
            if (masked_count >= 1.0) & (cutoff >= low):
                position = find_first_kept_tie(
                    candidates,
                    window_candidate_count,
                    cutoff,
                    tl.minimum(masked_count, vocab_size),
                    MAX_CANDIDATES,
                )
                first_kept_tie = tl.load(
                    workspace + CANDIDATE_INDICES + position.to(tl.int32)
                )
        cutoff = tl.maximum(cutoff, low)
    else:
        cutoff, weight_below = bisect_row(
            row,
            vocab_size,
            low,
            high,
            weight_below_low,
            max_masked_weight,
            floor,
            maximum,
            by_mass,
            SCAN_BLOCK,
        )
        if by_mass:
            masked_count = (max_masked_weight - weight_below) / tl.exp(cutoff - maximum)
            if masked_count >= 1.0:
                first_kept_tie = find_first_kept_tie(
                    row,
                    vocab_size,
                    cutoff,
                    tl.minimum(masked_count, vocab_size),
                    SCAN_BLOCK,
                )
    return cutoff, first_kept_tie, candidate_count
