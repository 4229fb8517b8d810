"""Generic algorithms that match the items of two sequences."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import takewhile

from patcher.merge.matching.config import MATCHER_CONFIG


def match_by_unique_key[Item](
    base_items: Iterable[Item], target_items: Iterable[Item], get_key: Callable[[Item], Hashable]
) -> list[tuple[Item, Item]]:
    """Return the pairs of items whose key occurs once on each side. A falsy key never matches."""
    groups: dict[Hashable, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
    for item in base_items:
        groups[get_key(item)][0].append(item)
    for item in target_items:
        groups[get_key(item)][1].append(item)
    return [
        (base_group[0], target_group[0])
        for key, (base_group, target_group) in groups.items()
        if key and len(base_group) == len(target_group) == 1
    ]


def find_longest_increasing(pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return a longest subsequence of `pairs` whose second elements increase."""
    # `smallest_ends[n]` is the smallest value that ends an increasing subsequence of length n + 1.
    smallest_ends: list[int] = []
    ranks = []
    for _, value in pairs:
        rank = bisect_left(smallest_ends, value)
        smallest_ends[rank : rank + 1] = [value]
        ranks.append(rank)
    subsequence: list[tuple[int, int]] = []
    for pair, rank in zip(reversed(pairs), reversed(ranks), strict=True):
        if rank == len(smallest_ends) - 1 - len(subsequence):
            subsequence.append(pair)
    return subsequence[::-1]


def iter_gaps[Item](
    base_items: Sequence[Item],
    target_items: Sequence[Item],
    get_target: Callable[[Item], Item | None],
) -> Iterator[tuple[slice, slice]]:
    """Yield the slices of both sequences between matched items that kept their relative order.

    One slice of a pair may be empty, and a slice includes matched items that were reordered.
    """
    target_indexes = {id(item): index for index, item in enumerate(target_items)}
    index_pairs = [
        (base_index, target_index)
        for base_index, item in enumerate(base_items)
        if (target_index := target_indexes.get(id(get_target(item)))) is not None
    ]
    anchors = [*find_longest_increasing(index_pairs), (len(base_items), len(target_items))]
    base_start = target_start = 0
    for base_index, target_index in anchors:
        if base_index > base_start or target_index > target_start:
            yield slice(base_start, base_index), slice(target_start, target_index)
        base_start, target_start = base_index + 1, target_index + 1


def align_by_similarity[Item](
    base_items: Sequence[Item],
    target_items: Sequence[Item],
    compute_similarity: Callable[[Item, Item], float],
    min_similarity: float,
) -> list[tuple[Item, Item]]:
    """Return the order-preserving pairs with the highest sum of squared similarities.

    Squaring makes one close pair outweigh two loose ones. Each pair has at least `min_similarity`.
    """
    if len(base_items) * len(target_items) > MATCHER_CONFIG.max_comparison_count:
        return _align_common_affixes(base_items, target_items, compute_similarity)
    # `scores[i][j]` is the best sum for `base_items[:i]` and `target_items[:j]`.
    scores = [[0.0] * (len(target_items) + 1) for _ in range(len(base_items) + 1)]
    for i, base_item in enumerate(base_items):
        for j, target_item in enumerate(target_items):
            similarity = compute_similarity(base_item, target_item)
            score = scores[i][j] + similarity * similarity if similarity >= min_similarity else 0.0
            scores[i + 1][j + 1] = max(score, scores[i][j + 1], scores[i + 1][j])
    pairs = []
    i, j = len(base_items), len(target_items)
    while scores[i][j]:
        if scores[i][j] == scores[i][j - 1]:
            j -= 1
        elif scores[i][j] == scores[i - 1][j]:
            i -= 1
        else:
            i, j = i - 1, j - 1
            pairs.append((base_items[i], target_items[j]))
    return pairs[::-1]


def _align_common_affixes[Item](
    base_items: Sequence[Item],
    target_items: Sequence[Item],
    compute_similarity: Callable[[Item, Item], float],
) -> list[tuple[Item, Item]]:
    """Return the pairs of identical items at the start and at the end, in linear time."""

    def is_identical(pair: tuple[Item, Item]) -> bool:
        return compute_similarity(*pair) == 1

    prefix = list(takewhile(is_identical, zip(base_items, target_items, strict=False)))
    suffix = list(takewhile(is_identical, zip(base_items[::-1], target_items[::-1], strict=False)))
    max_suffix_length = min(len(base_items), len(target_items)) - len(prefix)
    return prefix + suffix[:max_suffix_length][::-1]
