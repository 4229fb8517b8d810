"""Find the release from which an edited tree was created."""

from pathlib import Path

from packaging.version import Version

from patcher.errors import BadInputError, NeedsPersonError
from patcher.fs.transaction import compute_digest
from patcher.fs.views import DirectoryFiles
from patcher.git.commit_files import CommitFiles
from patcher.git.discovery import open_repository
from patcher.git.revisions import require_commit
from patcher.git.runner import Repository
from patcher.progress import Progress
from patcher.releases.commit_snapshot import CommitSnapshot
from patcher.releases.fetch import fetch_base, iter_cached_releases
from patcher.releases.identity import ReleaseIdentity
from patcher.releases.release import Release
from patcher.targets.tree import Tree
from patcher.trees.ownership import read_checksums
from patcher.trees.receipt import Receipt


def find_base_release(tree: Tree, receipt: Receipt | None, progress: Progress) -> Release:
    """Return the unpatched release against which the edits in `tree` are computed."""
    # An output tree has checksums, even if the user has since run `git init` in it.
    is_checkout = tree.is_git_checkout and read_checksums(tree.root) is None
    if is_checkout and not (receipt and receipt.changes):
        return tree.snapshot_release()
    if receipt:
        name, version = receipt.upstream, Version(receipt.version)
    else:
        name, version = tree.identify_release()
    if is_checkout and receipt:
        repository = open_repository(tree.root)
        commit = _find_unpatched_commit(repository, receipt)
        return CommitSnapshot(repository, commit).store_as_release(ReleaseIdentity(name, version))
    release = fetch_matching_release(tree.root, name, version, None, progress)
    is_tree_sdist = DirectoryFiles(tree.root).read("PKG-INFO") is not None
    is_release_sdist = release.read("PKG-INFO") is not None
    if is_tree_sdist != is_release_sdist:
        raise _create_mismatch_error(tree.root, release)
    return release


def fetch_matching_release(
    root: Path, name: str, version: Version, reference: str | None, progress: Progress
) -> Release:
    """Return the release that has the checksums stored in `root`, whatever the current index."""
    checksums = read_checksums(root)
    if checksums and reference is None:
        for release in iter_cached_releases(name, preferred_version=version):
            if release.version == version and release.get_checksums() == checksums:
                return release
    release = fetch_base(name, version, reference, progress)
    if checksums not in (None, release.get_checksums()):
        raise _create_mismatch_error(root, release)
    return release


def _create_mismatch_error(root: Path, release: Release) -> BadInputError:
    return BadInputError(
        f"{root} was not made from the index's {release.kind} of {release.upstream} "
        f"{release.version}, so its edits cannot be determined. Configure the index that it came "
        "from, or create a new tree with `vpatch edit` and copy the edits there."
    )


def _find_unpatched_commit(repository: Repository, receipt: Receipt) -> str:
    """Return the newest commit without the changes of `receipt`, which the user may have committed.

    Every later commit counts as the user's edit, so the search covers only local commits: it stops
    at a merge, a tag or a pushed commit.
    """
    head = require_commit(repository, "HEAD")
    options = "--first-parent", "--parents", head, "--not", "--remotes", "--tags", "--"
    candidates = [head]
    for line in repository.run_text("rev-list", *options).splitlines():
        _, *parents = line.split()
        if len(parents) != 1:
            break
        candidates += parents
    files = CommitFiles(repository)
    for commit in candidates:
        files = files.with_revision(commit)
        if all(
            compute_digest(files.read(path)) == digests.before
            for path, digests in receipt.changes.items()
        ):
            return commit
    raise NeedsPersonError(
        f"{repository.directory}: HEAD does not have the files to which the sets were applied, and "
        "a merge, a tag or a pushed commit follows the commit that does. Nothing was recorded. "
        "Return to it with `git reset --soft COMMIT`, or run `vpatch edit` and copy your edits."
    )
