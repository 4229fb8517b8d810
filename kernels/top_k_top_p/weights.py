# mypy: allow-untyped-decorators
"""Top-k and top-p as one problem: find the highest cutoff that keeps a given weight.

For top-k, each logit has weight 1. For top-p, where `by_mass` is true, its weight is
exp(logit - `maximum`), or 0 if it is below `floor`, which is the top-k cutoff.
"""

import triton
import triton.language as tl

from .workspace import INF


@triton.jit
def compute_weights(
    values: tl.tensor, floor: tl.tensor, maximum: tl.tensor, by_mass: tl.tensor
) -> tl.tensor:
    if by_mass:
        weights = tl.where(values >= floor, tl.exp(values - maximum), 0.0)
    else:
        weights = tl.full(values.shape, 1.0, tl.float32)
    return weights


@triton.jit
def rank_values(
    values: tl.tensor,
    count: tl.tensor,
    required_weight: tl.tensor,
    floor: tl.tensor,
    maximum: tl.tensor,
    by_mass: tl.tensor,
    RANK_PIVOTS: tl.constexpr,
    RANK_BLOCK: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:
    """Return the highest cutoff that keeps `required_weight`, and the weight it keeps.

    The cutoff is one of the first `count` elements of `values`. Return (-inf, inf) if
    none qualifies. All pairs are compared, so that no comparison depends on the result
    of a reduction.
    """
    cutoffs = tl.full([RANK_PIVOTS], -INF, tl.float32)
    kept_weights = tl.full([RANK_PIVOTS], INF, tl.float32)
    for pivot_start in range(0, count, RANK_PIVOTS):
        positions = pivot_start + tl.arange(0, RANK_PIVOTS)
        pivots = tl.load(values + positions, mask=positions < count, other=-INF)
        sums = tl.full([RANK_PIVOTS, RANK_BLOCK], 0.0, tl.float32)
        for start in range(0, count, RANK_BLOCK):
            offsets = start + tl.arange(0, RANK_BLOCK)
            block = tl.load(values + offsets, mask=offsets < count, other=-INF)
            weights = compute_weights(block, floor, maximum, by_mass)
            sums += tl.where(block[None, :] >= pivots[:, None], weights[None, :], 0.0)
        kept = tl.sum(sums, 1)
        cutoffs = tl.maximum(cutoffs, tl.where(kept >= required_weight, pivots, -INF))
        kept_weights = tl.minimum(
            kept_weights, tl.where(kept >= required_weight, kept, INF)
        )
    return tl.max(cutoffs, 0), tl.min(kept_weights, 0)


@triton.jit
def sum_masses(
    values: tl.tensor,
    count: tl.tensor,
    floor: tl.tensor,
    maximum: tl.tensor,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """Return the total top-p weight of the first `count` elements of `values`."""
    masses = tl.full([BLOCK], 0.0, tl.float32)
    for start in range(0, count, BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        block = tl.load(values + offsets, mask=offsets < count, other=-INF)
        masses += compute_weights(block.to(tl.float32), floor, maximum, True)
    return tl.sum(masses, 0)


@triton.jit
def find_first_kept_tie(
    values: tl.tensor,
    count: tl.tensor,
    cutoff: tl.tensor,
    masked_count: tl.tensor,
    BLOCK: tl.constexpr,
) -> tl.tensor:
    """Return the position of the first value equal to `cutoff` that is kept.

    The first `masked_count` such values, rounded down, are masked. The last one is
    always kept.
    """
    position = 0.0
    tie_count = 0.0
    start = 0
    while (start < count) & (tie_count <= masked_count):
        offsets = start + tl.arange(0, BLOCK)
        block = tl.load(values + offsets, mask=offsets < count, other=-INF)
        is_tie = block.to(tl.float32) == cutoff
        ties = tl.where(is_tie, 1.0, 0.0)
        ranks = tl.where(is_tie, tie_count + tl.cumsum(ties, 0) - 1.0, INF)
        positions = tl.where(ranks <= masked_count, offsets.to(tl.float32), 0.0)
        position = tl.maximum(position, tl.max(positions, 0))
        tie_count += tl.sum(ties, 0)
        start += BLOCK
    return position
