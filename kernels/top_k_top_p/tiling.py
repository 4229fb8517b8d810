"""Block sizes and launch parameters of the Triton kernels, for each kind of device."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StreamTiling:
    """The tiling of a kernel whose programs each process one split of a row."""

    block: int  # logits per iteration
    program_count: int  # rows are split until a launch has about this many programs
    warp_count: int = 4

    def split_row(self, row_count: int, vocab_size: int, limit: int) -> tuple[int, int]:
        """Return the size and the count of a row's splits.

        The size is a multiple of `block`, and the count is at most `limit`.
        """
        max_splits = max(1, min(self.program_count // row_count, limit))
        split_size = -(-vocab_size // (self.block * max_splits)) * self.block
        return split_size, -(-vocab_size // split_size)


@dataclass(frozen=True)
class SelectionTiling:
    """The elements per iteration of each loop of `select_cutoffs`."""

    window_block: int  # logits, when a window is measured
    scan_block: int  # group maxima, and logits in every other pass
    gather_groups: int
    rank_pivots: int
    rank_block: int  # values that are compared with `rank_pivots` pivots
    warp_count: int = 4


@dataclass(frozen=True)
class Tiling:
    """The tilings of `summarize_rows`, `select_cutoffs` and `mask_rows`."""

    summary: StreamTiling
    selection: SelectionTiling
    masking: StreamTiling


# An A2 or A3 has 40 or 48 vector cores, each with 192 KiB of on-chip memory. Where a
# larger SelectionTiling nears that limit, triton-ascend compiles it for many minutes.
ASCEND_TILING = Tiling(
    summary=StreamTiling(block=4096, program_count=40),
    selection=SelectionTiling(
        window_block=2048,
        scan_block=1024,
        gather_groups=32,
        rank_pivots=32,
        rank_block=32,
    ),
    masking=StreamTiling(block=4096, program_count=40),
)
# Chosen from the register use of the code for sm_90. It has not been timed.
CUDA_TILING = Tiling(
    summary=StreamTiling(block=2048, program_count=4096),
    selection=SelectionTiling(
        window_block=8192,
        scan_block=2048,
        gather_groups=64,
        rank_pivots=64,
        rank_block=64,
        warp_count=16,
    ),
    masking=StreamTiling(block=2048, program_count=65536),
)
