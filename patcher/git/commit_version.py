"""Derive a commit's version from the tags of its repository."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from packaging.version import InvalidVersion, Version

from patcher.git.runner import Repository

_TAG_PATTERNS = ("v[0-9]*", "[0-9]*")
# In order of preference: upstream's release branches do not start from a fork's own main branch.
_MAINLINE_REFS = [
    f"refs/{namespace}/{branch}"
    for namespace in ("remotes/upstream", "remotes/origin", "heads")
    for branch in ("main", "master", "develop", "trunk")
] + ["refs/remotes/origin/HEAD"]


def get_commit_version(checkout: Path, commit: str = "HEAD") -> Version | None:
    """Return the version of `commit`, or None if no version tag precedes it.

    As in setuptools-scm, five commits past v0.16.0 is 0.16.1.dev5+g…. A tag on a release branch
    is no ancestor of main, so main after the branch point of v0.16.0 is 0.17.0.devN+g….
    """
    repository = Repository(checkout)
    options = ["--tags", "--long", "--always", "--abbrev=9"]
    options += [f"--match={pattern}" for pattern in _TAG_PATTERNS]
    description = repository.run_text("describe", *options, commit)  # TAG-DISTANCE-gID, or ID
    tag_and_distance, _, abbreviated_id = description.rpartition("-g")
    tag, _, distance = tag_and_distance.rpartition("-")
    ancestor_version = _parse_version(tag)
    if ancestor_version and distance == "0":
        return ancestor_version

    history = _ReleaseHistory(repository, commit, ancestor_version)
    if branched_versions := history.find_branched_releases():
        next_version = history.get_next_release(max(branched_versions))
        distance = distance or repository.run_text("rev-list", "--count", commit, "--")
    elif ancestor_version:
        next_version = _increment_version(ancestor_version)
    else:
        return None
    return Version(f"{next_version}.dev{distance}+g{abbreviated_id}")


class _ReleaseHistory:
    """The tags above `ancestor_version`, which is the nearest tag among `commit`'s ancestors."""

    def __init__(
        self, repository: Repository, commit: str, ancestor_version: Version | None
    ) -> None:
        self._repository = repository
        self._commit = repository.run_text("rev-parse", f"{commit}^{{commit}}")
        # The last field of a line is the commit, also for an annotated tag.
        format_option = "--format=%(refname) %(objectname) %(*objectname)"
        tag_refs = [f"refs/tags/{pattern}" for pattern in _TAG_PATTERNS]
        output = repository.run_text("for-each-ref", format_option, *tag_refs, *_MAINLINE_REFS)
        commits_by_ref = {
            ref: object_ids[-1] for ref, *object_ids in map(str.split, output.splitlines())
        }
        self._mainline_tip = next(
            (commits_by_ref[ref] for ref in _MAINLINE_REFS if ref in commits_by_ref), None
        )
        self._commits_by_version = {
            version: tagged_commit
            for ref, tagged_commit in commits_by_ref.items()
            if (version := _parse_version(ref.removeprefix("refs/tags/")))
            and (ancestor_version is None or version > ancestor_version)
        }

    def find_branched_releases(self) -> list[Version]:
        """Return the releases whose branch left the mainline before the commit did."""
        if not self._mainline_tip or not self._commits_by_version:
            return []
        tips = [self._commit, *self._commits_by_version.values()]
        parents = self._map_first_parents(tips, self._mainline_tip)

        def find_branch_root(commit: str) -> str:
            """Return the oldest first-parent ancestor of `commit` that is not on the mainline."""
            while parents[commit] in parents:
                commit = parents[commit]
            return commit

        versions_by_root = defaultdict(list)
        for version, tagged_commit in self._commits_by_version.items():
            if tagged_commit in parents:
                versions_by_root[find_branch_root(tagged_commit)].append(version)
        branch_points = [parents[root] for root in versions_by_root if parents[root]]
        # Exclude unrelated histories, branch points that are no ancestors of the commit, and the
        # commit's own branch point.
        excluded_points = {"", *self._map_first_parents(branch_points, self._commit)}
        if self._commit in parents:
            excluded_points.add(parents[find_branch_root(self._commit)])
        return [
            version
            for root, versions in versions_by_root.items()
            if parents[root] not in excluded_points and _is_single_series(versions)
            for version in versions
        ]

    def get_next_release(self, previous: Version) -> str:
        """Return the series after `previous`, or an earlier release that contains the commit."""
        epoch = f"{previous.epoch}!" if previous.epoch else ""
        next_series = Version(f"{epoch}{previous.major}.{previous.minor + 1}.0")
        for version, tagged_commit in sorted(self._commits_by_version.items()):
            if (
                Version(previous.base_version) < Version(version.base_version) < next_series
                and not version.is_prerelease
                and not self._map_first_parents([self._commit], tagged_commit)
            ):
                return version.base_version
        return str(next_series)

    def _map_first_parents(self, tips: list[str], excluded_tip: str) -> dict[str, str]:
        """Map each commit that `tips` reach and `excluded_tip` does not to its first parent.

        A root commit maps to "".
        """
        stdin = "\n".join([*tips, f"^{excluded_tip}"]).encode()
        output = self._repository.run("rev-list", "--parents", "--stdin", stdin=stdin).decode()
        rows = map(str.split, output.splitlines())
        return {commit: parents[0] if parents else "" for commit, *parents in rows}


def _is_single_series(versions: list[Version]) -> bool:
    """Return whether `versions` share their major and minor number, as on a release branch.

    A branch with several series is upstream's main branch, seen from the main branch of a fork.
    """
    return len({version.release[:2] for version in versions}) == 1


def _increment_version(version: Version) -> str:
    """Return `version` with its last number incremented, or without its `.devN` suffix."""
    without_dev_suffix = re.sub(r"\.dev\d+$", "", version.public)
    if version.is_devrelease:
        return without_dev_suffix
    return re.sub(r"\d+$", lambda match: str(int(match[0]) + 1), without_dev_suffix)


def _parse_version(tag: str) -> Version | None:
    with suppress(InvalidVersion):
        return Version(tag)
    return None
