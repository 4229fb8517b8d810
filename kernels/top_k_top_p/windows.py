# mypy: allow-untyped-decorators
"""Find the cutoff of a row that keeps more logits than the candidate list holds.

A window is a range of logit values. Weights are summed from the lowest logit up, so
that a small `max_masked_weight` keeps its precision. Estimates only select the windows
to measure: the result depends on the measured weights alone.
"""

import math

import triton
import triton.language as tl

from .candidates import gather_candidates
from .weights import compute_weights
from .workspace import (
    GROUP_MAXIMA,
    GROUP_SIZE,
    INF,
    LOWEST,
    MAX_CANDIDATES,
    SAMPLE,
    SAMPLE_SIZE,
)

LOG_GROUP_SIZE = tl.constexpr(math.log(GROUP_SIZE.value))
MAX_WINDOWS = tl.constexpr(4)
# The first window extends by this fraction of the masked or the kept weight.
SAMPLE_MARGIN = tl.constexpr(0.12)
# A later window extends by about this many logits on each side of the estimate.
WINDOW_MARGIN = tl.constexpr(128.0)
# float32 spans 278 halvings. The bound ends the search in a row that contains NaN.
MAX_BISECTIONS = tl.constexpr(300)


@triton.jit
def search_windows(
    row: tl.tensor,
    vocab_size: tl.tensor,
    workspace: tl.tensor,
    total_weight: tl.tensor,
    max_masked_weight: tl.tensor,
    floor: tl.tensor,
    maximum: tl.tensor,
    by_mass: tl.tensor,
    WINDOW_BLOCK: tl.constexpr,
    SCAN_BLOCK: tl.constexpr,
    GATHER_GROUPS: tl.constexpr,
    RANK_BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """Narrow the cutoff's bounds until the logits between them fit the candidate list.

    Return the lower and upper bounds, the weight below the lower bound, the weight up
    to the upper bound, and the candidate count. That count is above MAX_CANDIDATES if
    no window was narrow enough.
    """
    padded_group_count = (vocab_size + 32 * GROUP_SIZE - 1) // (32 * GROUP_SIZE) * 32
    window_maxima = workspace + GROUP_MAXIMA + padded_group_count
    start, end = _estimate_window(
        row,
        vocab_size,
        workspace,
        total_weight,
        max_masked_weight,
        floor,
        maximum,
        by_mass,
        RANK_BLOCK,
    )
    low = floor
    high = maximum
    weight_below_low = 0.0
    weight_up_to_end = 0.0
    candidate_count = MAX_CANDIDATES + 1
    window_count = 0
    while (
        (candidate_count > MAX_CANDIDATES)
        & (window_count < MAX_WINDOWS)
        & (start <= end)
    ):
        weight_below_start, weight_up_to_end = _measure_window(
            row,
            vocab_size,
            window_maxima,
            start,
            end,
            floor,
            maximum,
            by_mass,
            WINDOW_BLOCK,
        )
        if weight_below_start > max_masked_weight:
            high = start
        elif (weight_up_to_end <= max_masked_weight) & (end < maximum):
            low = end
            weight_below_low = weight_up_to_end
        else:
            low = start
            high = end
            weight_below_low = weight_below_start
            max_weight = compute_weights(end, floor, maximum, by_mass)
            if weight_up_to_end - weight_below_start <= max_weight * MAX_CANDIDATES:
                candidate_count = gather_candidates(
                    row,
                    vocab_size,
                    workspace,
                    window_maxima,
                    low,
                    high,
                    SCAN_BLOCK,
                    GATHER_GROUPS,
                )
        # The log-odds of the weight below a value are nearly linear in that value.
        start_log_odds = _compute_log_odds(weight_below_start, total_weight)
        slope = (end - start) / (
            _compute_log_odds(weight_up_to_end, total_weight) - start_log_odds
        )
        center = start + slope * (
            _compute_log_odds(max_masked_weight, total_weight) - start_log_odds
        )
        center = tl.minimum(tl.maximum(center, low), high)
        margin = WINDOW_MARGIN * compute_weights(center, floor, maximum, by_mass)
        margin *= slope * (
            1.0 / max_masked_weight + 1.0 / (total_weight - max_masked_weight)
        )
        is_usable = (slope > 0.0) & (slope < INF) & (margin > 0.0) & (low < high)
        start = tl.where(is_usable, tl.maximum(center - margin, low), INF)
        end = tl.where(is_usable, tl.minimum(center + margin, high), -INF)
        window_count += 1
    return low, high, weight_below_low, weight_up_to_end, candidate_count


@triton.jit
def _compute_log_odds(weight: tl.tensor, total_weight: tl.tensor) -> tl.tensor:
    return tl.log(tl.maximum(weight, 1e-20) / tl.maximum(total_weight - weight, 0.5))


@triton.jit
def _estimate_window(
    row: tl.tensor,
    vocab_size: tl.tensor,
    workspace: tl.tensor,
    total_weight: tl.tensor,
    max_masked_weight: tl.tensor,
    floor: tl.tensor,
    maximum: tl.tensor,
    by_mass: tl.tensor,
    RANK_BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Return a window that probably contains the cutoff, from evenly spaced groups."""
    RUNS: tl.constexpr = SAMPLE_SIZE // GROUP_SIZE
    runs = tl.arange(0, RUNS)
    columns = tl.arange(0, GROUP_SIZE)
    groups = (2 * runs + 1) * (vocab_size // GROUP_SIZE) // (2 * RUNS)
    sample = tl.load(row + groups[:, None] * GROUP_SIZE + columns).to(tl.float32)
    tl.store(workspace + SAMPLE + runs[:, None] * GROUP_SIZE + columns, sample)
    # Maxima of 1 to GROUP_SIZE logits: their ranks are spread on a logarithmic scale.
    lengths = tl.exp(runs.to(tl.float32) * (LOG_GROUP_SIZE / RUNS))
    is_in_prefix = columns.to(tl.float32) < lengths[:, None]
    pivots = tl.max(tl.where(is_in_prefix, sample, -INF), 1)
    has_weight = compute_weights(sample, floor, maximum, by_mass) > 0.0
    lowest = tl.min(tl.min(tl.where(has_weight & (sample >= floor), sample, INF), 1), 0)
    tl.debug_barrier()
    sums = tl.full([RUNS, RANK_BLOCK], 0.0, tl.float32)
    for start in range(0, SAMPLE_SIZE, RANK_BLOCK):
        block = tl.load(workspace + SAMPLE + start + tl.arange(0, RANK_BLOCK))
        weights = compute_weights(block, floor, maximum, by_mass)
        sums += tl.where(block[None, :] < pivots[:, None], weights[None, :], 0.0)
    weight_below = tl.sum(sums, 1) * (vocab_size / SAMPLE_SIZE)
    margin = SAMPLE_MARGIN * tl.minimum(
        max_masked_weight, total_weight - max_masked_weight
    )
    low = tl.max(tl.where(weight_below <= max_masked_weight - margin, pivots, -INF), 0)
    high = tl.min(tl.where(weight_below > max_masked_weight + margin, pivots, INF), 0)
    high = tl.maximum(tl.minimum(high, maximum), floor)
    # Where no pivot is low enough, `floor` would be too far away to interpolate.
    return tl.maximum(low, tl.where(lowest <= high, lowest, floor)), high


@triton.jit
def _measure_window(
    row: tl.tensor,
    vocab_size: tl.tensor,
    window_maxima: tl.tensor,
    low: tl.tensor,
    high: tl.tensor,
    floor: tl.tensor,
    maximum: tl.tensor,
    by_mass: tl.tensor,
    BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Return the weight below `low` and the weight up to `high`.

    Also store, in `window_maxima`, each group's largest logit that is at most `high`.
    """
    group_count = (vocab_size + GROUP_SIZE - 1) // GROUP_SIZE
    weight_below_low = tl.full([BLOCK], 0.0, tl.float32)
    weight_up_to_high = tl.full([BLOCK], 0.0, tl.float32)
    for start in range(0, vocab_size, BLOCK):
        indices = start + tl.arange(0, BLOCK)
        # The padding is above every finite `high`.
        block = tl.load(row + indices, mask=indices < vocab_size, other=INF)
        block = block.to(tl.float32)
        weights = compute_weights(block, floor, maximum, by_mass)
        weight_below_low += tl.where(block < low, weights, 0.0)
        weight_up_to_high += tl.where(block <= high, weights, 0.0)
        block = tl.where(block <= high, block, -INF)
        maxima = tl.max(tl.reshape(block, [BLOCK // GROUP_SIZE, GROUP_SIZE]), 1)
        groups = start // GROUP_SIZE + tl.arange(0, BLOCK // GROUP_SIZE)
        tl.store(window_maxima + groups, maxima, mask=groups < group_count)
    tl.debug_barrier()
    weight_below = tl.sum(weight_below_low, 0)
    weight_up_to = tl.sum(weight_up_to_high, 0)
    return weight_below, tl.where(high < INF, weight_up_to, vocab_size)


@triton.jit
def bisect_row(
    row: tl.tensor,
    vocab_size: tl.tensor,
    low: tl.tensor,
    high: tl.tensor,
    weight_below_low: tl.tensor,
    max_masked_weight: tl.tensor,
    floor: tl.tensor,
    maximum: tl.tensor,
    by_mass: tl.tensor,
    BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Return the cutoff in [`low`, `high`] and the weight below it, by bisection.

    This works for any distribution. Each pass moves a bound to a logit of the row, so
    ties and gaps between logits shorten the search.
    """
    pass_count = 0
    while (low < high) & (pass_count < MAX_BISECTIONS):
        pivot = 0.5 * low + 0.5 * tl.minimum(high, -LOWEST)
        pivot = tl.where((pivot < low) | (pivot >= high), low, pivot)
        sums = tl.full([BLOCK], 0.0, tl.float32)
        lower = tl.full([BLOCK], -INF, tl.float32)
        upper = tl.full([BLOCK], INF, tl.float32)
        for start in range(0, vocab_size, BLOCK):
            indices = start + tl.arange(0, BLOCK)
            block = tl.load(row + indices, mask=indices < vocab_size, other=INF)
            block = block.to(tl.float32)
            weights = compute_weights(block, floor, maximum, by_mass)
            sums += tl.where(block <= pivot, weights, 0.0)
            lower = tl.maximum(lower, tl.where(block <= pivot, block, -INF))
            upper = tl.minimum(upper, tl.where(block > pivot, block, INF))
        weight = tl.sum(sums, 0)
        if weight > max_masked_weight:
            high = tl.max(lower, 0)
        else:
            low = tl.min(upper, 0)
            weight_below_low = weight
        pass_count += 1
    return low, weight_below_low
