"""Snapshot a commit of a local repository as a release, so that it can be the base of a diff."""

import os
import stat
from collections.abc import Iterator

from packaging.version import Version

from patcher.fs.paths import RECEIPT_DIRECTORY
from patcher.fs.views import FileMember, InMemoryFiles
from patcher.git.commit_files import TreeEntry
from patcher.git.commit_version import get_commit_version
from patcher.git.objects import create_missing_blob_error, read_blobs
from patcher.git.partial_clone import prefetch_blobs
from patcher.git.runner import Repository
from patcher.releases.fetch import enable_refetch
from patcher.releases.identity import ReleaseIdentity, read_partial_identity
from patcher.releases.members import SYMLINK_MODE, check_release_size
from patcher.releases.references import pin_commit
from patcher.releases.release import Release
from patcher.releases.request import ReleaseRequest
from patcher.releases.schema import ReleaseKind, ReleaseOrigin
from patcher.releases.store import get_pinned_cache_file, store_release_if_missing


class CommitSnapshot:
    """All files of one commit, in memory."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self.repository, self.commit = repository, commit
        self.members = list(self._read_members())
        self.files = InMemoryFiles({member.path: member.content for member in self.members})

    def read_identity(self, request: ReleaseRequest | None) -> tuple[str | None, Version | None]:
        """Return the project's name and version, from its metadata, `request` or else the tags."""
        name, version = read_partial_identity(self.files, str(self.repository.directory), request)
        return name, version or get_commit_version(self.repository.directory, self.commit)

    def store_as_release(self, identity: ReleaseIdentity) -> Release:
        """Cache the files under a `git+file:` reference, from which they can be fetched again."""
        reference = pin_commit(self.repository.directory.as_uri(), self.commit)
        file = get_pinned_cache_file(identity.upstream, reference)
        origin = ReleaseOrigin(identity.upstream, str(identity.version), ReleaseKind.GIT, reference)
        return enable_refetch(store_release_if_missing(file, origin, self.members))

    def _read_members(self) -> Iterator[FileMember]:
        entries = list(self._iter_blob_entries())
        object_ids = [entry.object_id for _, entry in entries]
        check_release_size(file_count=len(entries), total_size=0)
        prefetch_blobs(self.repository, object_ids)
        check_release_size(file_count=len(entries), total_size=self._measure_blobs(object_ids))
        blobs = read_blobs(self.repository, object_ids)
        for path, (mode, object_id) in entries:
            if object_id not in blobs:
                raise create_missing_blob_error(self.repository, path)
            if not path.startswith(f"{RECEIPT_DIRECTORY}/"):
                # git stores no permission bits for a symlink.
                member_mode = SYMLINK_MODE if stat.S_ISLNK(mode) else mode
                yield FileMember(path, member_mode, blobs[object_id])

    def _iter_blob_entries(self) -> Iterator[tuple[str, TreeEntry]]:
        """Yield the path and entry of each file and symlink. Submodules are omitted."""
        output = self.repository.run("ls-tree", "-r", "-z", self.commit)
        for row in filter(None, output.split(b"\0")):
            header, path = row.split(b"\t", 1)
            mode, object_type, object_id = header.decode().split()
            if object_type == "blob":
                yield os.fsdecode(path), TreeEntry(int(mode, 8), object_id)

    def _measure_blobs(self, object_ids: list[str]) -> int:
        """Return the total size in bytes of those `object_ids` that the repository has."""
        stdin = "\n".join(object_ids).encode()
        output = self.repository.run("cat-file", "--batch-check=%(objectsize)", stdin=stdin)
        return sum(int(line) for line in output.splitlines() if line.isdigit())
