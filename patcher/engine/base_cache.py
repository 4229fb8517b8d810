"""Fetch, build and cache the bases of diff steps.

The base of a diff is the release that it was made on, with the sets that it requires applied.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from packaging.version import Version

from patcher.engine.application import BasedDiff
from patcher.engine.diff_files import compute_fingerprint, read_stored_diff
from patcher.engine.edits import apply_import_path_edits
from patcher.errors import VpatchError
from patcher.fs.views import Files
from patcher.patchfiles.changeset import Changeset
from patcher.progress import Progress
from patcher.releases.fetch import fetch_base
from patcher.releases.release import Release
from patcher.sets.manifest import MANIFEST_FILE_NAME, PatchSet
from patcher.sets.plan import PlannedSet
from patcher.sets.steps import Step
from patcher.workspace import Workspace
lazy from patcher.merge.file_merge import parse_python_versions
lazy from patcher.verify import find_new_faults
lazy from patcher.verify.removed_attributes import RemovedAttributeChecker

_IN_PROGRESS = sentinel("_IN_PROGRESS")


class BaseUnavailableError(Exception):
    """A base cannot be built, because a required set does not apply to the release."""


@dataclass(frozen=True, eq=False)
class ReleaseView:
    """The pristine files of a release, from an archive, a tree or an installation."""

    files: Files
    upstream: str
    version: Version

    @classmethod
    def from_release(cls, release: Release) -> ReleaseView:
        return cls(release, release.upstream, release.version)

    @property
    def label(self) -> str:
        return f"{self.upstream} {self.version}"

    @property
    def reference(self) -> str | None:
        """The URL of a release from outside the package index."""
        return self.files.reference


class BaseRelease(NamedTuple):
    """The release on which a diff's base is built."""

    release: ReleaseView
    fetch_error: VpatchError | None = None
    """If set, the real base release is unavailable, and `release` has only the same version."""


class _DiffKey(NamedTuple):
    target: ReleaseView
    set_name: str
    file_name: str
    required_sets: frozenset[str]


class BaseCache:
    """The base releases, base workspaces and parsed diffs that one operation has needed."""

    def __init__(
        self,
        target: ReleaseView,
        build_workspace: Callable[[ReleaseView, frozenset[str]], Workspace],
        progress: Progress,
    ) -> None:
        """`build_workspace` applies the named sets to a release."""
        self._upstream = target.upstream
        self._build_workspace = build_workspace
        self._progress = progress
        self._releases: dict[tuple[Version, str | None], ReleaseView] = {}
        self._workspaces: dict[tuple[ReleaseView, frozenset[str]], Workspace | _IN_PROGRESS] = {}
        self._diffs: dict[_DiffKey, BasedDiff] = {}
        # A tree may have local changes, so it cannot serve as the base with the same version.
        if isinstance(target.files, Release):
            self._releases[target.version, target.reference] = target

    def get_release_view(self, release: Release) -> ReleaseView:
        """Return the one view of `release` that this cache uses as a key."""
        return self._releases.setdefault(
            (release.version, release.reference),
            ReleaseView(release, self._upstream, release.version),
        )

    def get_workspace(self, release: ReleaseView, set_names: Collection[str]) -> Workspace:
        """Return `release` with `set_names` and their requirements applied.

        Raise `BaseUnavailableError` if one of them fails.
        """
        key = release, frozenset(set_names)
        workspace = self._workspaces.get(key)
        # Steps for different releases can require each other, which planning cannot detect.
        if workspace is _IN_PROGRESS:
            names = ", ".join(sorted(set_names))
            raise BaseUnavailableError(f"the requirements of {names} are cyclic on {release.label}")
        if workspace is None:
            self._workspaces[key] = _IN_PROGRESS
            try:
                workspace = self._build_workspace(*key)
            finally:
                del self._workspaces[key]
            self._workspaces[key] = workspace
        return workspace

    def load_diff(self, target: ReleaseView, planned_set: PlannedSet, step: Step) -> BasedDiff:
        """Return the diff of `step` with its base, to be merged into `target`."""
        patch_set = planned_set.patch_set
        key = _DiffKey(target, patch_set.name, step.file_name, planned_set.requires)
        if key not in self._diffs:
            self._diffs[key] = self._read_diff(target, patch_set, step)
        return self._diffs[key]

    def fetch_base_release(
        self, target: ReleaseView, patch_set: PatchSet, step: Step
    ) -> BaseRelease:
        """Return the release that the diff of `step` was made on.

        If that cannot be fetched and has the version of `target`, return `target` and the error.
        The caller must raise the error unless the base cannot affect its result.
        """
        assert step.base is not None
        key = step.base, step.base_from
        if key not in self._releases:
            try:
                release = fetch_base(self._upstream, step.base, step.base_from, self._progress)
            except VpatchError as cause:
                error = type(cause)(
                    f"{patch_set.directory / MANIFEST_FILE_NAME}: "
                    f"the base of {step.file_name} is needed. {cause}"
                )
                # This serves a machine that has the tree but no network. A local version label,
                # such as `+empty`, marks a build of the same source.
                if step.base == Version(target.version.public):
                    return BaseRelease(target, error)
                raise error from None
            self._releases[key] = self.get_release_view(release)
        return BaseRelease(self._releases[key])

    def invalidate_set(self, set_name: str) -> None:
        """Drop everything that was built from the set `set_name`, whose steps have changed."""
        self._workspaces = {
            key: workspace
            for key, workspace in self._workspaces.items()
            if workspace is not _IN_PROGRESS and set_name not in workspace.set_names
        }
        self._diffs = {
            key: based_diff
            for key, based_diff in self._diffs.items()
            if set_name not in (key.set_name, *key.required_sets)
        }

    def _read_diff(self, target: ReleaseView, patch_set: PatchSet, step: Step) -> BasedDiff:
        base_release, fetch_error = self.fetch_base_release(target, patch_set, step)
        base = self.get_workspace(base_release, {*patch_set.requires, *step.requires})
        changeset, stored_fingerprint = read_stored_diff(
            patch_set.directory / step.file_name, base.files, target.files
        )
        is_exact = changeset.is_exact and stored_fingerprint in (None, compute_fingerprint(base))
        if fetch_error and not (is_exact and _is_independent_of_base(changeset, base.files)):
            raise fetch_error
        return BasedDiff(base.files, changeset, base_release.label, is_base_exact=is_exact)


def _is_independent_of_base(changeset: Changeset, files: Files) -> bool:
    """Return whether `changeset` gets the same status on `files` whatever else its base contains.

    The base decides whether a fault is preexisting, and whether an attribute was removed.
    """
    if changeset.mismatched_paths or changeset.review_reasons:
        return False
    patched_files = apply_import_path_edits(files, changeset.after)
    if find_new_faults(files, patched_files, patched_files.edits, is_merge=True):
        return False
    checker = RemovedAttributeChecker(None, files, filter(None, changeset.after.values()))
    return not any(
        any(checker.find_faults(path, source)) or any(checker.find_reflection_faults(path, source))
        for path, content in patched_files.edits.items()
        for source in parse_python_versions(path, content)
    )
