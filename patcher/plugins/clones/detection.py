"""Determine which plugin functions are clones, of which function, and from which release."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain

from patcher._util.similarity import multiset_dice_coefficient
from patcher.plugins.analysis.history import ReleaseHistory, get_series_key
from patcher.plugins.analysis.override_index import SymbolLocation
from patcher.plugins.analysis.upstream_changes import render_compact_diff
from patcher.plugins.clones.config import CLONE_MATCHER, CloneThreshold
from patcher.plugins.clones.functions import FunctionText, is_distinctive_statement
from patcher.plugins.clones.search import CandidateSearch
from patcher.plugins.findings import CloneReport
from patcher.releases.release import Release
from patcher.semantic.program import get_module_name

type FunctionVersions = dict[Release, FunctionText]
"""One upstream function in each release that has it, oldest first."""


@dataclass(frozen=True, kw_only=True)
class Clone:
    """A plugin function that was copied from an upstream function."""

    plugin_function: FunctionText
    base: Release
    """The release that it was copied from."""
    base_function: FunctionText
    target_function: FunctionText | None
    """Upstream's function in the target release, or None if it was removed."""
    closest_function: FunctionText
    """The most similar version, which may be newer than `base` for a copy made between releases."""
    is_override: bool
    """Whether the clone overrides or patches upstream's function, and is not merely similar."""

    @property
    def origin(self) -> str:
        """The fully qualified name of upstream's function."""
        path, symbol = (self.target_function or self.base_function).location
        return f"{get_module_name(path)}.{symbol}"

    @property
    def is_stale(self) -> bool:
        """Whether upstream has changed or removed the function since `base`."""
        target = self.target_function
        return target is None or target.statements != self.base_function.statements

    def to_report(self, path: str) -> CloneReport:
        """Return the audit's entry for the clone, whose file is shown as `path`."""
        base, latest = self.base_function, self.target_function or self.base_function
        plugin_changes = self.closest_function.count_changes_to(self.plugin_function)
        upstream_changes = base.count_changes_to(latest)
        return CloneReport(
            path=path,
            line=self.plugin_function.line,
            symbol=self.plugin_function.location.symbol,
            origin=self.origin,
            base=str(self.base.version),
            lines=len(self.plugin_function.statements),
            added=plugin_changes.added,
            removed=plugin_changes.removed,
            upstream_added=upstream_changes.added,
            upstream_removed=upstream_changes.removed,
            is_gone=self.target_function is None,
            change=render_compact_diff(base.code, latest.code) if self.is_stale else "",
        )


def detect_clones(
    search: CandidateSearch,
    overridden_functions: Mapping[SymbolLocation, SymbolLocation],
    history: ReleaseHistory,
) -> Iterator[Clone]:
    """Yield the clones among the plugin functions of `search`, which covers `history.releases`."""
    last_clone: SymbolLocation | None = None
    for function in search.plugin_functions:
        if (
            last_clone
            and last_clone != function.location
            and last_clone.contains(function.location)
        ):
            continue  # a nested function is part of the enclosing clone
        overridden = overridden_functions.get(function.location)
        candidates = {
            release: release_candidates.get(function, [])
            for release, release_candidates in zip(history.releases, search.candidates, strict=True)
        }
        overridden_versions = _find_versions_at(overridden, search, history) if overridden else {}
        origin = _select_origin(function, list(overridden_versions.values()), candidates)
        if origin is None:
            continue
        versions = _track_function(origin, candidates, overridden_versions, search, history)
        closest = min(versions, key=lambda release: _count_differences(function, versions[release]))
        base = _select_base(function, closest, versions, history)
        last_clone = function.location
        yield Clone(
            plugin_function=function,
            base=base,
            base_function=versions[base],
            target_function=versions.get(history.target),
            closest_function=versions[closest],
            is_override=any(version.location == overridden for version in versions.values()),
        )


def _find_versions_at(
    location: SymbolLocation, search: CandidateSearch, history: ReleaseHistory
) -> FunctionVersions:
    return {
        release: function
        for release in history.releases
        if (function := search.find_function(release, location))
    }


def _compute_similarity(left: FunctionText, right: FunctionText) -> float:
    return multiset_dice_coefficient(left.body, right.body)


def _count_differences(left: FunctionText, right: FunctionText) -> int:
    """Return the number of statements that only one of the functions has."""
    return (Counter(left.statements) ^ Counter(right.statements)).total()


def _select_origin(
    function: FunctionText,
    overridden_versions: list[FunctionText],
    candidates: Mapping[Release, list[FunctionText]],
) -> FunctionText | None:
    """Return the upstream function that `function` is most likely a clone of, if there is one."""

    def score_candidate(candidate: FunctionText) -> float:
        bonus = CLONE_MATCHER.override_bonus if candidate in overridden_versions else 0
        if candidate.name == function.name:
            bonus += CLONE_MATCHER.same_name_bonus
        shared_words = _split_location(function.location) & _split_location(candidate.location)
        location_bonus = CLONE_MATCHER.shared_location_word_bonus * len(shared_words)
        return _compute_similarity(function, candidate) + bonus + location_bonus

    origins = (
        candidate
        for candidate in dict.fromkeys(chain(overridden_versions, *candidates.values()))
        if _is_clone_of(function, candidate, is_override=candidate in overridden_versions)
    )
    return max(origins, key=score_candidate, default=None)


def _split_location(location: SymbolLocation) -> set[str]:
    return set(f"{location.path}_{location.symbol}".lower().replace("/", "_").split("_"))


def _is_clone_of(function: FunctionText, candidate: FunctionText, *, is_override: bool) -> bool:
    thresholds: tuple[CloneThreshold, ...]
    if is_override:
        thresholds = CLONE_MATCHER.override_thresholds
    elif function.name.strip("_") == candidate.name.strip("_"):
        thresholds = (CLONE_MATCHER.same_name_threshold,)
    else:
        thresholds = (CLONE_MATCHER.different_name_threshold,)
    shared = function.body & candidate.body
    distinctive_count = sum(map(is_distinctive_statement, shared))
    upstream_ratio = shared.total() / (candidate.body.total() or 1)
    plugin_ratio = shared.total() / (function.body.total() or 1)
    return any(
        distinctive_count >= threshold.min_distinctive_count
        and upstream_ratio >= threshold.min_upstream_ratio
        and plugin_ratio >= threshold.min_plugin_ratio
        for threshold in thresholds
    )


def _track_function(
    origin: FunctionText,
    candidates: Mapping[Release, list[FunctionText]],
    overridden_versions: FunctionVersions,
    search: CandidateSearch,
    history: ReleaseHistory,
) -> FunctionVersions:
    """Return `origin` in each release: at the same location, or else moved or renamed."""
    unmoved_versions = _find_versions_at(origin.location, search, history)
    origin_release = next(
        release for release, version in unmoved_versions.items() if version is origin
    )
    overridden_locations = {version.location for version in overridden_versions.values()}

    def is_moved_origin(candidate: FunctionText) -> bool:
        has_same_name = candidate.name == origin.name
        if not has_same_name and candidate.location.path != origin.location.path:
            return False
        if has_same_name and candidate.location in overridden_locations:
            min_similarity = 0.0
        elif candidate.location.symbol == origin.location.symbol:
            min_similarity = CLONE_MATCHER.min_moved_similarity
        else:
            min_similarity = CLONE_MATCHER.min_renamed_similarity
        # A function that coexisted with `origin` is a different function, however similar.
        return _compute_similarity(
            origin, candidate
        ) >= min_similarity and not search.find_function(origin_release, candidate.location)

    versions = {}
    for release, release_candidates in candidates.items():
        if release in unmoved_versions:
            versions[release] = unmoved_versions[release]
            continue
        if release in overridden_versions:
            release_candidates = [*release_candidates, overridden_versions[release]]
        if moved_versions := list(filter(is_moved_origin, release_candidates)):
            versions[release] = max(moved_versions, key=partial(_compute_similarity, origin))
    return versions


def _select_base(
    function: FunctionText, closest: Release, versions: FunctionVersions, history: ReleaseHistory
) -> Release:
    """Return the merge base for the clone `function`, given its `closest` release.

    With a base that is too new, upstream's missing changes would look like the plugin's reverts,
    and a merge would drop them.
    """
    releases = list(versions)
    for release in releases:
        if str(release.version) == function.declared_base:
            return release

    base = closest
    for older in reversed(releases[: releases.index(closest)]):
        old_body, new_body = versions[older].body, versions[base].body
        retained_old_statements = (old_body - new_body) & (function.body - new_body)
        missing_new_statements = new_body - old_body - function.body
        if missing_new_statements and any(map(is_distinctive_statement, retained_old_statements)):
            base = older  # the function was copied between the two releases
        elif old_body != new_body:
            break

    # Of the releases with identical code, prefer the last one up to the plugin's supported series.
    statements = versions[base].statements
    identical = [release for release in releases if versions[release].statements == statements]
    series = get_series_key(history.supported_version or history.target.version)
    not_newer = [release for release in identical if get_series_key(release.version) <= series]
    return not_newer[-1] if not_newer else identical[0]
