"""Find the release that a patch was made on, downloading few releases.

A release's similarity to the patch rises toward the right version. The search therefore samples
the versions evenly, and then bisects around the best sample.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from packaging.version import Version

from patcher._util.line_diff import split_byte_lines
from patcher.errors import BadInputError
from patcher.patchfiles.changeset import is_package_module
from patcher.patchfiles.file_diff import FileDiff
from patcher.patchfiles.fuzzy_match import strip_line_ends
from patcher.patchfiles.hunk_locator import apply_hunks, matches_blob_hash
from patcher.patchfiles.prefixes import convert_to_import_paths
from patcher.progress import Progress
from patcher.releases.fetch import fetch_release
from patcher.releases.release import Release
from patcher.releases.request import ReleaseRequest
from patcher.releases.version_lists import list_last_known_versions

_VERSION_IN_TEXT = re.compile(r"\d+\.\d+(?:\.\d+)*(?:rc\d+|\.post\d+)?")


@dataclass(frozen=True, kw_only=True)
class _BaseSearchConfig:
    sample_count: int = 8
    max_similarity_drop: float = 0.1
    """Sampling stops at a release whose similarity is this far below the best one's."""
    similarity_digits: int = 6
    """Similarities are rounded, so that equal releases tie."""

    applied_similarity: float = 0.6
    """The minimum for a file to which every hunk applies."""
    position_weight: float = 0.4
    """Added in full if every hunk is at the line that the patch states."""
    position_weight_if_hash_differs: float = 0.3
    """Lower, since the patch's blob hash proves that it was made on another version."""
    half_weight_offset: int = 20
    """The mean offset of the hunks, in lines, that halves the position weight."""

    rejected_similarity: float = 0.1
    """The minimum for a file that exists, but to which a hunk does not apply."""
    shared_lines_weight: float = 0.5
    """Added in full if that file has every old line of the hunks."""


_CONFIG = _BaseSearchConfig()


class NoMatchingReleaseError(BadInputError):
    """The search found no release that the patch was made on."""


class _MatchScore(NamedTuple):
    """How well a patch matches a release or a file. A greater score is a better match."""

    applies: bool
    similarity: float
    """1 if every file has the patch's blob hash, or has each hunk at its stated line."""


_NO_MATCH = _MatchScore(applies=False, similarity=0)
_EXACT_MATCH = _MatchScore(applies=True, similarity=1)

type _ScoresByIndex = dict[int, _MatchScore]
"""The scores computed so far, by index in the ascending list of versions."""


def find_patch_base(
    request: ReleaseRequest, file_diffs: list[FileDiff], version_hint: str, progress: Progress
) -> Release:
    """Return the release in the range of `request` that `file_diffs` match best.

    An exact match that the text `version_hint` mentions wins. Of other ties, the oldest wins.
    """
    upstream, versions = request.name, list_candidate_versions(request, progress)
    if not any(file_diff.old_path for file_diff in file_diffs):
        raise NoMatchingReleaseError(
            "The patch only adds files, so it applies to every release. "
            f"Specify one with `--upstream {upstream}==VERSION`."
        )
    scores: _ScoresByIndex = {}

    def score_version(index: int) -> _MatchScore:
        if index not in scores:
            try:
                release = fetch_release(f"{upstream}=={versions[index]}", progress)
                scores[index] = _score_release(file_diffs, release)
            except BadInputError:  # some old releases are invalid archives
                scores[index] = _NO_MATCH
        return scores[index]

    hinted_versions = set(map(Version, _VERSION_IN_TEXT.findall(version_hint)))
    for index, version in enumerate(versions):
        if version in hinted_versions and score_version(index) == _EXACT_MATCH:
            best_index = index
            break
    else:
        progress.notice(f"Searching for the release of {upstream} that the patch was made on.")
        best_index = _search_versions(len(versions), score_version, scores)

    best_version, best_score = versions[best_index], scores[best_index]
    if not best_score.applies:
        if best_score.similarity:
            advice = (
                f"The nearest is {best_version}: to merge the patch into it, "
                f"add `--upstream {upstream}=={best_version}`."
            )
        else:
            advice = "Specify its release with `--upstream NAME==VERSION`."
        raise NoMatchingReleaseError(
            f"The patch applies unchanged to no release of {upstream}. {advice}"
        )
    tied_indexes = _list_best_indexes(scores)
    if len(tied_indexes) > 1:
        progress.notice(
            f"The patch matches {versions[tied_indexes[-1]]} as well as {best_version}."
        )
    return fetch_release(f"{upstream}=={best_version}", progress)


def list_candidate_versions(request: ReleaseRequest, progress: Progress) -> list[Version]:
    """Return the versions in the range of `request` in ascending order, including pre-releases."""
    known_versions = list_last_known_versions(request.name, progress)
    versions = list(request.specifier.filter(known_versions, prereleases=True))
    if not versions:
        raise BadInputError(
            f"No release matches {request.name}{request.specifier}. Correct the range."
        )
    return versions


def _search_versions(
    version_count: int, score_version: Callable[[int], _MatchScore], scores: _ScoresByIndex
) -> int:
    """Return the index of the best version. `score_version` adds its results to `scores`."""
    sample_interval = max(version_count // _CONFIG.sample_count, 1)
    for index in range(version_count - 1, -1, -sample_interval):
        similarity = score_version(index).similarity
        if similarity < max(scores.values()).similarity - _CONFIG.max_similarity_drop:
            break
    while (next_index := _choose_next_index(scores, version_count)) is not None:
        score_version(next_index)
    return _list_best_indexes(scores)[0]


def _list_best_indexes(scores: _ScoresByIndex) -> list[int]:
    best_score = max(scores.values())
    return sorted(index for index, score in scores.items() if score == best_score)


def _choose_next_index(scores: _ScoresByIndex, version_count: int) -> int | None:
    """Return the middle of the widest unscored gap next to the best versions, if one is left."""
    best_indexes = _list_best_indexes(scores)
    first_best, last_best = best_indexes[0], best_indexes[-1]
    if not scores[first_best].similarity:
        return None
    previous_scored = max((index for index in scores if index < first_best), default=-1)
    next_scored = min((index for index in scores if index > last_best), default=version_count)
    gaps = [(previous_scored, first_best)]
    if scores[first_best] != _EXACT_MATCH:
        gaps.append((last_best, next_scored))
        # Two tied versions may lie on either side of the right one. A third tie rules that out.
        if len(best_indexes) == 2 and (first_best + last_best) // 2 not in scores:
            gaps.append((first_best, last_best))
    low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
    return (low + high) // 2 if high - low > 1 else None


def _score_release(file_diffs: list[FileDiff], release: Release) -> _MatchScore:
    """Return whether all of `file_diffs` apply to `release`, and their mean similarity."""
    file_scores = []
    seen_paths: set[str] = set()
    for file_diff in convert_to_import_paths(file_diffs, release):
        path = file_diff.old_path or file_diff.path
        # A later diff to the same file is made on the result of the first, not on the release.
        is_first_diff = path not in seen_paths
        seen_paths |= {path, file_diff.path}
        if not is_first_diff:
            continue
        content = release.read(release.to_tree_path(path))
        if content is not None:
            file_scores.append(_score_file(file_diff, content))
        elif file_diff.old_path and is_package_module(path, release):
            file_scores.append(_NO_MATCH)
    if not file_scores:
        return _NO_MATCH
    mean_similarity = sum(score.similarity for score in file_scores) / len(file_scores)
    return _MatchScore(
        applies=all(score.applies for score in file_scores),
        similarity=round(mean_similarity, _CONFIG.similarity_digits),
    )


def _score_file(file_diff: FileDiff, content: bytes) -> _MatchScore:
    """Return how well `file_diff` matches the existing file `content`."""
    if file_diff.old_path is None:  # the patch adds a file that already exists
        return _NO_MATCH
    if file_diff.blob_hashes and matches_blob_hash(content, file_diff.blob_hashes[0]):
        return _EXACT_MATCH
    result = apply_hunks(file_diff, content)
    if result.is_exact:
        mean_offset = sum(map(abs, result.offsets)) / max(len(result.offsets), 1)
        weight = _CONFIG.position_weight
        if file_diff.blob_hashes:
            weight = _CONFIG.position_weight_if_hash_differs
        position_bonus = weight / (1 + mean_offset / _CONFIG.half_weight_offset)
        return _MatchScore(applies=True, similarity=_CONFIG.applied_similarity + position_bonus)
    old_lines = {line for hunk in file_diff.hunks for line in strip_line_ends(hunk.old_lines)}
    shared_lines = old_lines.intersection(strip_line_ends(split_byte_lines(content)))
    shared_bonus = _CONFIG.shared_lines_weight * len(shared_lines) / max(len(old_lines), 1)
    return _MatchScore(applies=False, similarity=_CONFIG.rejected_similarity + shared_bonus)
