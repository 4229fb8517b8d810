"""Similarity measures that the merge and the search for a plugin's copies share."""

from collections import Counter
from collections.abc import Collection, Iterable
from collections.abc import Set as AbstractSet

MIN_DISTINCTIVE_WORD_COUNT = 3
MIN_DISTINCTIVE_CHARACTER_COUNT = 16


def dice_coefficient(left: AbstractSet[object], right: AbstractSet[object]) -> float:
    """Return the Dice coefficient of two sets: 0 if they are disjoint, 1 if they are equal.

    Two empty sets are equal.
    """
    return 2 * len(left & right) / (len(left) + len(right)) if left or right else 1.0


def multiset_dice_coefficient[Item](left: Counter[Item], right: Counter[Item]) -> float:
    """Return the Dice coefficient of two multisets, or 0 if both are empty."""
    total_count = left.total() + right.total()
    return 2 * (left & right).total() / total_count if total_count else 0.0


def is_distinctive(words: Collection[str]) -> bool:
    """Return whether a statement with these distinct `words` is unlikely to repeat by chance.

    `return None`, for example, is not distinctive.
    """
    return (
        len(words) >= MIN_DISTINCTIVE_WORD_COUNT
        or sum(map(len, words)) >= MIN_DISTINCTIVE_CHARACTER_COUNT
    )


def select_unambiguous_best[Item](
    scored_items: Iterable[tuple[float, Item]], *, min_score: float = 0, min_margin: float
) -> Item | None:
    """Return the item with the highest score, or None if there is no clear best.

    Its score must be at least `min_score`, and exceed the second highest by `min_margin` or more.
    """
    ranking = sorted(scored_items, key=lambda scored_item: -scored_item[0])
    if not ranking:
        return None
    best_score, best_item = ranking[0]
    if best_score < min_score or (len(ranking) > 1 and best_score - ranking[1][0] < min_margin):
        return None
    return best_item
