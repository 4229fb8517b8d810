"""The thresholds of clone detection."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class CloneThreshold:
    """How many body statements a plugin function must share with an upstream function."""

    min_distinctive_count: int
    """The number of different shared statements that are unlikely to be equal by chance."""
    min_upstream_ratio: float
    """The shared fraction of upstream's statements."""
    min_plugin_ratio: float = 0
    """The shared fraction of the plugin's statements."""


@dataclass(frozen=True, kw_only=True)
class CloneMatcherConfig:
    # Candidate search, which compares raw source lines.
    min_index_line_length: int = 20
    """A shorter line is too common to be an index key."""
    max_functions_per_index_line: int = 12
    """A line that more of the plugin's functions contain does not discriminate between them."""
    min_shared_line_count: int = 3
    min_shared_line_ratio: float = 1 / 8
    """The fraction of a plugin function's index lines that a candidate must contain."""
    max_candidates_per_release: int = 6

    # Classification. The less a function's role and name suggest a clone, the more it must share.
    override_thresholds: tuple[CloneThreshold, ...] = (
        CloneThreshold(min_distinctive_count=3, min_upstream_ratio=0.5),
        CloneThreshold(min_distinctive_count=8, min_upstream_ratio=0.3),
    )
    """For a function that overrides or patches the candidate. Meeting one of them suffices."""
    same_name_threshold: CloneThreshold = CloneThreshold(
        min_distinctive_count=4, min_upstream_ratio=0.5, min_plugin_ratio=0.3
    )
    different_name_threshold: CloneThreshold = CloneThreshold(
        min_distinctive_count=6, min_upstream_ratio=0.6, min_plugin_ratio=0.4
    )

    # Ranking of the candidates that pass. Each bonus is added to the Dice coefficient.
    override_bonus: float = 0.2
    same_name_bonus: float = 0.05
    shared_location_word_bonus: float = 0.01
    """For each word that the two functions share in their paths and qualified names."""

    # Tracking an upstream function across releases.
    min_moved_similarity: float = 0.4
    """For a function with the same qualified name in another file."""
    min_renamed_similarity: float = 0.7
    """For a function with another qualified name."""


CLONE_MATCHER = CloneMatcherConfig()
