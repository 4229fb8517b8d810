"""The layout of the float32 workspace that the Triton kernels share, per row.

Counts and indices are stored as float32 too, which is exact up to 2**24: Ascend
compares integers on its scalar unit, and floats on its vector unit.
"""

import triton.language as tl

INF = tl.constexpr(float("inf"))
LOWEST = tl.constexpr(-3.4028234663852886e38)  # the lowest finite float32

GROUP_SIZE = tl.constexpr(32)  # consecutive logits that share a maximum
LANE_COUNT = tl.constexpr(256)  # lane i is the groups i, i + LANE_COUNT, ...
MAX_VOCAB_SIZE = 2**24
MAX_SPLITS = tl.constexpr(128)  # programs per row
MAX_CANDIDATES = tl.constexpr(1024)
SAMPLE_SIZE = tl.constexpr(2048)

# The remaining constants are offsets into a row's workspace.
# The result: a logit is masked if it is below the cutoff, or equal to it at an index
# below that of the first kept tie.
CUTOFF = tl.constexpr(0)
FIRST_KEPT_TIE = tl.constexpr(1)
SPLIT_MAXIMA = tl.constexpr(32)
SPLIT_MASSES = tl.constexpr(SPLIT_MAXIMA.value + MAX_SPLITS.value)
LANE_MAXIMA = tl.constexpr(SPLIT_MASSES.value + MAX_SPLITS.value)
CANDIDATE_GROUPS = tl.constexpr(LANE_MAXIMA.value + LANE_COUNT.value)
CANDIDATES = tl.constexpr(CANDIDATE_GROUPS.value + MAX_CANDIDATES.value)
CANDIDATE_INDICES = tl.constexpr(CANDIDATES.value + MAX_CANDIDATES.value)
SAMPLE = tl.constexpr(CANDIDATE_INDICES.value + MAX_CANDIDATES.value)
# Two arrays with an element per group: of all logits, then of those in a window.
GROUP_MAXIMA = tl.constexpr(SAMPLE.value + SAMPLE_SIZE.value)


def get_workspace_stride(vocab_size: int) -> int:
    """Return the number of workspace elements per row.

    It is padded so that both arrays of group maxima start at a multiple of 32.
    """
    padded_group_count = -(-vocab_size // (32 * GROUP_SIZE.value)) * 32
    return int(GROUP_MAXIMA.value + 2 * padded_group_count)
