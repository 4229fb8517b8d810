"""Choose the releases that an import applies its patches to."""

from collections.abc import Sequence
from contextlib import suppress

from patcher.errors import BadInputError, VpatchError
from patcher.fs.views import Files
from patcher.patchfiles.file_diff import FileDiff
from patcher.patchfiles.upstreams import (
    DEFAULT_UPSTREAMS,
    find_upstream_in_path,
    group_by_upstream,
    guess_upstream,
)
from patcher.progress import Progress
from patcher.releases.commit_snapshot import CommitSnapshot
from patcher.releases.fetch import fetch_release
from patcher.releases.identity import ReleaseIdentity
from patcher.releases.release import Release
from patcher.releases.request import ReleaseRequest
from patcher.sets.catalog import Catalog
from patcher.targets.tree import Tree
from patcher.workflows.imports.base_search import NoMatchingReleaseError, find_patch_base

type ImportTarget = Release | Tree | str
"""A string is as for `--upstream`. With a bare name or a range, the version is searched for."""


def needs_version_search(target: str) -> bool:
    """Return whether `target` is a bare name or a range, as opposed to one release."""
    request = ReleaseRequest.parse(target)
    return not (request.version or request.url or target.strip().lower().endswith("latest"))


def fetch_url_targets(
    targets: Sequence[ImportTarget], progress: Progress, *, record_url: bool
) -> list[ImportTarget]:
    """Return `targets` with each `NAME @ URL` replaced by its release."""
    return [
        fetch_release(target, progress, record_url=record_url)
        if isinstance(target, str) and ReleaseRequest.parse(target).url
        else target
        for target in targets
    ]


def resolve_target_releases(
    targets: Sequence[ImportTarget],
    file_diffs: list[FileDiff],
    version_hint: str,
    catalog: Catalog,
    progress: Progress,
) -> list[Release]:
    """Return a release for each of `targets`, or for each upstream that `file_diffs` change.

    A version search first tries the versions that the text `version_hint` mentions.
    """
    requested = [
        target.snapshot_release() if isinstance(target, Tree) else target
        for target in targets or _infer_upstreams(file_diffs, catalog, progress)
    ]
    upstreams = [
        ReleaseRequest.parse(target).name if isinstance(target, str) else target.upstream
        for target in requested
    ]
    if len(set(upstreams)) < len(upstreams):
        duplicate = max(upstreams, key=upstreams.count)
        raise BadInputError(
            f"Several releases of {duplicate} were specified. Specify only the one that the patch "
            "was made on."
        )
    releases = []
    for target, own_diffs in zip(requested, group_by_upstream(file_diffs, upstreams), strict=True):
        if not isinstance(target, str):
            releases.append(target)
        elif needs_version_search(target):
            request = ReleaseRequest.parse(target)
            releases.append(find_patch_base(request, own_diffs, version_hint, progress))
        else:
            releases.append(fetch_release(target, progress))
    return releases


def find_fork_base(
    start: CommitSnapshot, requested: str | None, file_diffs: list[FileDiff], progress: Progress
) -> Release | None:
    """Return the release that corresponds to the commit `start`, or None if it is unidentified.

    Prefer a published release, which other users can fetch too, if it has the same content in the
    files of `file_diffs`. Otherwise store the commit itself as a release.
    """
    upstream, version = start.read_identity(ReleaseRequest.parse(requested) if requested else None)
    if not upstream:
        return None
    import_paths = [
        start.files.to_import_path(file_diff.old_path)
        for file_diff in file_diffs
        if file_diff.old_path
    ]
    if version is None:
        try:
            request = ReleaseRequest.parse(requested or upstream)
            published = find_patch_base(request, file_diffs, "", progress)
        except NoMatchingReleaseError:
            return None
        if _has_same_files(start.files, published, import_paths):
            return published
        version = published.version
    elif not version.local:  # a version with a local label is never published
        with suppress(VpatchError):
            published = fetch_release(f"{upstream}=={version}", progress)
            if _has_same_files(start.files, published, import_paths):
                return published
            version = published.version
    return start.store_as_release(ReleaseIdentity(upstream, version))


def _infer_upstreams(
    file_diffs: list[FileDiff], catalog: Catalog, progress: Progress
) -> Sequence[str]:
    """Return the projects that the paths of `file_diffs` belong to, or else the default one."""
    known_upstreams = set(DEFAULT_UPSTREAMS)
    for patch_set in map(catalog.load_set, catalog.user_set_names):
        known_upstreams.update(step.upstream for step in patch_set.steps)
    matches = (find_upstream_in_path(file_diff.path, known_upstreams) for file_diff in file_diffs)
    if upstreams := list(dict.fromkeys(filter(None, matches))):
        return upstreams
    # A path relative to the package directory names no project or a wrong one, so check the guess.
    guesses = {guess_upstream(file_diff.path) for file_diff in file_diffs if file_diff.old_path}
    guesses.discard(None)
    if len(guesses) == 1 and (guess := guesses.pop()) and _has_package_of_own_name(guess, progress):
        return [guess]
    return DEFAULT_UPSTREAMS[:1]


def _has_package_of_own_name(upstream: str, progress: Progress) -> bool:
    """Return whether the index has a project `upstream` with an import package of that name."""
    try:
        packages = fetch_release(upstream, progress).packages
    except BadInputError:
        return False
    return upstream.replace("-", "_") in map(str.lower, packages)


def _has_same_files(commit_files: Files, published: Release, import_paths: list[str]) -> bool:
    """Return whether both have the same content at `import_paths`, ignoring unshipped files."""
    for path in import_paths:
        published_content = published.read(published.to_tree_path(path))
        is_shipped = published_content is not None or path.partition("/")[0] in published.packages
        if is_shipped and published_content != commit_files.read(commit_files.to_tree_path(path)):
            return False
    return True
