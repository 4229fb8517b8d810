"""Resolve release specifiers to releases, and plan the cells of the matrix for them."""

from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from compat_matrix.cells import ALL_SETS, Cell, Level, get_upstream_sort_key
from patcher import BadInputError, Progress, fetch_release
from patcher.releases.references import split_pinned_contents
from patcher.releases.request import ReleaseRequest
from patcher.releases.store import get_index_cache_file
from patcher.releases.version_lists import list_versions
from patcher.sets.catalog import Selection
from patcher.sets.manifest import PatchSet
from patcher.sets.steps import select_steps
from patcher.sets.versions import get_series, matches_version

_MAX_CONCURRENT_INDEX_REQUESTS = 8


class _PlannedRelease(NamedTuple):
    upstream: str
    version: Version
    reference: str = ""
    """The pinned URL of a release that does not come from the package index."""


def plan_cells(
    selection: Selection,
    specs: Sequence[str] = (),
    levels: Collection[Level] = (),
    every_release: bool = False,
    progress: Progress | None = None,
) -> list[Cell]:
    """Return a cell for each set of `selection`, each release of `specs` and each of `levels`.

    `specs` are in the syntax of `--upstream`, and default to the upstreams of the sets. A range
    stands for the newest release of each series, unless `every_release` is set. The static level
    is always planned.
    """
    releases = _ReleaseResolver(selection, every_release, progress).resolve_specs(specs)
    has_single_upstream = len({release.upstream for release in releases}) == 1
    all_set_names = [patch_set.name for patch_set in selection.sets]
    cells = []
    for upstream, version, reference in releases:
        set_names = [
            patch_set.name for patch_set in selection.sets if patch_set.get_steps(upstream)
        ]
        if has_single_upstream or not set_names:
            set_names = all_set_names
        set_names = list(dict.fromkeys(set_names))
        if len(set_names) > 1:
            set_names.append(ALL_SETS)
        cells += [
            Cell(set_name, upstream, str(version), level, reference=reference)
            for set_name in set_names
            for level in Level
            if level is Level.STATIC or level in levels
        ]
    return cells


def list_release_specs(cells: Sequence[Cell], specs: Sequence[str]) -> list[str]:
    """Return the releases of `cells` in the syntax of `--upstream`.

    A cell pins an archive by its file name and hash, so the archive's URL is taken from `specs`.
    """
    url_paths = {
        spec: unquote(urlsplit(ReleaseRequest.parse(spec).url or "").path) for spec in specs
    }
    release_specs = []
    for cell in cells:
        file_name, content_hash = split_pinned_contents(cell.reference)
        suffix = f"/{unquote(file_name)}"
        archive_specs = [spec for spec, path in url_paths.items() if path.endswith(suffix)]
        release_specs += archive_specs if content_hash and archive_specs else [cell.release_spec]
    return list(dict.fromkeys(release_specs))


def filter_supported_versions(
    patch_set: PatchSet, upstream: str, versions: Iterable[Version]
) -> list[Version]:
    """Return the `versions` of `upstream` for which `patch_set` has a step."""
    steps = patch_set.get_steps(upstream)
    return [version for version in versions if select_steps(steps, version)]


class _ReleaseResolver:
    """Resolves specifiers to releases, with at most one index request for each upstream."""

    def __init__(
        self, selection: Selection, every_release: bool, progress: Progress | None
    ) -> None:
        self._selection = selection
        self._every_release = every_release
        self._progress = progress
        self._list_versions = cache(list_versions)

    def resolve_specs(self, specs: Sequence[str]) -> list[_PlannedRelease]:
        """Return the sorted releases of `specs`, or without any, of each upstream of the sets."""
        if specs:
            # Sequentially, because a specifier may start a download and there is one progress bar.
            releases = set(chain.from_iterable(map(self._resolve_spec, specs)))
        else:
            upstreams = dict.fromkeys(
                step.upstream for patch_set in self._selection.sets for step in patch_set.steps
            )
            with ThreadPoolExecutor(_MAX_CONCURRENT_INDEX_REQUESTS) as pool:
                releases = set(chain.from_iterable(pool.map(self._resolve_spec, upstreams)))
        return sorted(
            releases, key=lambda release: (get_upstream_sort_key(release.upstream), release)
        )

    def _resolve_spec(self, spec: str) -> list[_PlannedRelease]:
        request = ReleaseRequest.parse(spec)
        upstream = request.name
        if request.url:
            release = fetch_release(spec, self._progress)
            return [_PlannedRelease(upstream, release.version, release.reference or "")]
        if request.version:
            return [_PlannedRelease(upstream, self._resolve_pin(spec, upstream, request.version))]
        return [
            _PlannedRelease(upstream, version) for version in self._resolve_range(spec, request)
        ]

    def _resolve_pin(self, spec: str, upstream: str, version: Version) -> Version:
        """Return `version` as the index spells it, such as 1.0 for 1.0.0."""
        # A cached release needs no index request. For an unknown one, `fetch_release` raises.
        is_cached = get_index_cache_file(upstream, version).exists()
        if is_cached or version not in self._list_versions(upstream):
            return fetch_release(spec, self._progress).version
        return next(listed for listed in self._list_versions(upstream) if listed == version)

    def _resolve_range(self, spec: str, request: ReleaseRequest) -> Iterable[Version]:
        """Return the versions for a range, for `NAME==latest`, or for a name alone."""
        upstream, specifier = request.name, request.specifier
        available = self._list_versions(upstream)
        if specifier:
            matching = [version for version in available if matches_version(specifier, version)]
            if not matching:
                raise BadInputError(
                    f"No release in the package index matches {spec}. Name a range within its "
                    f"releases, {available[0]} to {available[-1]}."
                )
            return self._reduce_versions(matching)
        if "==" in spec:  # `latest` must resolve to the same release as in `vpatch apply`
            return [fetch_release(spec, self._progress).version]
        supported: set[Version] = set()
        for patch_set in self._selection.sets:
            versions = filter_supported_versions(patch_set, upstream, available)
            supported.update(self._reduce_versions(versions))
        # If no set supports any release, the newest is planned, and fails as `apply` would.
        return supported or [max(_select_newest_per_series(available))]

    def _reduce_versions(self, versions: list[Version]) -> Iterable[Version]:
        return versions if self._every_release else _select_newest_per_series(versions)


def _select_newest_per_series(versions: list[Version]) -> Iterable[Version]:
    """Return the newest final release of each series, or its newest pre-release if it has none."""
    by_preference = sorted(versions, key=lambda version: (not version.is_prerelease, version))
    return {get_series(version): version for version in by_preference}.values()
