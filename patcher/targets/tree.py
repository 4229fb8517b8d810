"""A directory that contains a release and is patched in place."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from patcher.diagnostics.codes import deploy as codes
from patcher.errors import BadInputError, NeedsPersonError, join_truncated
from patcher.fs.paths import RECEIPT_DIRECTORY
from patcher.fs.transaction import Digests, commit_edits
from patcher.fs.views import DirectoryFiles, Edits, Modes, PatchedFiles
from patcher.report import Report
from patcher.trees.drift import Drift, detect_drift
from patcher.trees.receipt import Receipt, read_receipt
from patcher.trees.staging_directory import has_staging_directory
lazy from patcher.engine import StackResult
lazy from patcher.git.discovery import open_repository
lazy from patcher.git.revisions import require_commit
lazy from patcher.releases.commit_snapshot import CommitSnapshot
lazy from patcher.releases.directory_snapshot import store_directory_snapshot
lazy from patcher.releases.identity import ReleaseIdentity, identify_release
lazy from patcher.releases.release import Release
lazy from patcher.releases.request import ReleaseRequest
lazy from patcher.trees.local_edits import LocalEdits, read_local_edits


@dataclass(frozen=True)
class Tree:
    """A checkout or an unpacked release, to be patched in place.

    `write_edits` is the only method that changes the tree. The subclasses in `installed_tree`
    represent installed distributions.
    """

    root: Path
    stated: str | None = None
    """The release as `NAME==VERSION`, for a tree whose files do not identify it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "root", Path(self.root))  # the caller may pass a string
        if self.root.is_dir():
            return
        if has_staging_directory(self.root):
            raise NeedsPersonError(
                f"A write to {self.root} was interrupted or is still in progress. "
                "Repeat the command that creates the tree."
            )
        raise BadInputError(f"There is no directory {self.root}. Pass a tree as --tree.")

    @property
    def receipt_directory(self) -> str:
        """The directory of the receipt and the journal, relative to `root`."""
        return RECEIPT_DIRECTORY

    @property
    def command_line_option(self) -> str:
        """The option that selects this target, for use in messages."""
        return f"--tree {self.root}"

    @property
    def is_git_checkout(self) -> bool:
        return (self.root / ".git").exists()

    def read_receipt(self) -> Receipt | None:
        return read_receipt(self.root, self.receipt_directory)

    def open_files(self) -> DirectoryFiles:
        return DirectoryFiles(self.root)

    def open_unpatched_files(self) -> PatchedFiles:
        """Return the tree without its patch. The view's edits are those that revert the patch.

        Raise `NeedsPersonError` if reverting is impossible or would discard a user's edit.
        """
        files, receipt = self.open_files(), self.read_receipt()
        if receipt is None:
            return PatchedFiles(files, {})
        # These reads precede the check for edits, so that the write detects any later edit.
        for path in receipt.changes:
            files.read(path)
        self._check_revertible(receipt)
        metadata_deletions = dict.fromkeys(receipt.list_metadata_paths())
        edits = {**receipt.read_originals(self.root), **metadata_deletions}
        old_modes = {path: modes.before for path, modes in receipt.modes.items()}
        return PatchedFiles(files, edits, old_modes)

    def identify_release(self) -> tuple[str, Version]:
        """Return the name and the version of the release in the tree."""
        receipt = self.read_receipt()
        request = ReleaseRequest.parse(self.stated) if self.stated else None
        # While the patched files match the receipt, the release is still the recorded one.
        if receipt and receipt.changes and not request and not detect_drift(self.root, receipt):
            return receipt.upstream, Version(receipt.version)
        return identify_release(self.open_files(), str(self.root), request)

    def snapshot_release(self) -> Release:
        """Copy the unpatched files to the cache. For a git checkout, copy those of `HEAD`."""
        identity = ReleaseIdentity(*self.identify_release())
        if not self.is_git_checkout:
            return store_directory_snapshot(self.root, self.open_unpatched_files(), identity)
        repository = open_repository(self.root)
        snapshot = CommitSnapshot(repository, require_commit(repository, "HEAD"))
        return snapshot.store_as_release(identity)

    def select_effective_edits(self, stack: StackResult) -> tuple[PatchedFiles, Report]:
        """Return the edits of `stack` that are to be written to this target, and their report."""
        report, version = stack.report, Version(stack.report.version)
        pyproject = self.open_files().read("pyproject.toml") or b""
        uses_setuptools_scm = re.search(rb"setuptools.scm", pyproject)
        if uses_setuptools_scm and self.is_git_checkout and not version.is_devrelease:
            note = codes.CHECKOUT_VERSION.create(version=version)
            report = replace(report, diagnostics=[*report.diagnostics, note])
        return stack.files, report

    def write_edits(self, edits: Edits, modes: Modes, expected: Digests) -> bool:
        """Write in one transaction, as `commit_edits` does, and return whether any file changed."""
        return commit_edits(self.root, edits, modes, self.receipt_directory, expected=expected)

    def _check_revertible(self, receipt: Receipt) -> None:
        if receipt.build_inputs:
            raise NeedsPersonError(
                f"{receipt.upstream} in {self.root} was built from a patched "
                f"{join_truncated(receipt.build_inputs)}, which cannot be changed in place. "
                "Install another wheel."
            )
        drifts = detect_drift(self.root, receipt)
        if modified_paths := [path for path in drifts if drifts[path] is Drift.MODIFIED]:
            raise NeedsPersonError(
                f"{self.root}: someone edited {join_truncated(modified_paths)} after it was "
                "patched, and that edit would be lost. Move the file out of the tree and run the "
                f"command again, or delete {self.root / receipt.directory} to keep the tree as is."
            )


def resolve_target_release(target: Release | Tree) -> Release:
    """Return `target` if it is a release, or else a snapshot of the tree's release."""
    return target.snapshot_release() if isinstance(target, Tree) else target


def read_tree_edits(root: Path, release: Release) -> LocalEdits:
    """Return all differences of the tree at `root` from `release`: vpatch's and the user's."""
    receipt = read_receipt(root)
    patched_paths = receipt.changes if receipt else ()
    return read_local_edits(root, release, release.get_checksums(), patched_paths)
