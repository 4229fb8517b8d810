"""A view of a commit's files that reads blobs from the repository on demand."""

import os
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from patcher.fs.modes import DEFAULT_FILE_MODE
from patcher.fs.views import Files
from patcher.git.objects import create_missing_blob_error, read_blobs
from patcher.git.partial_clone import list_missing_blobs, prefetch_blobs
from patcher.git.runner import Repository

_BULK_READ_THRESHOLD = 32
"""The number of cached blobs from which all Python files are read at once.

Each read starts a git process, and a caller that needs more files is searching the whole package.
"""


class TreeEntry(NamedTuple):
    mode: int
    object_id: str


@dataclass
class CommitFiles(Files):
    """The files of a commit or tree. It starts empty; `with_revision` selects a revision."""

    repository: Repository
    revision: str = ""
    """The commit or tree that has exactly `entries`, or "" if none is known."""
    entries: dict[str, TreeEntry] = field(default_factory=dict)
    relocatable_packages: frozenset[str] = frozenset()
    """The packages that `to_tree_path` also looks for under src/ and python/."""
    blob_cache: dict[str, bytes] = field(default_factory=dict)
    """Contents by object id, shared with every view that is derived from this one."""

    def with_revision(self, revision: str | None) -> CommitFiles:
        """Return a view of another commit or tree of the repository. None is the empty tree."""
        revision = revision or self._create_empty_tree()
        # A diff against this revision is much faster than a listing of the whole tree.
        old_revision = self.revision or self._create_empty_tree()
        options = "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"
        output = self.repository.run("diff-tree", *options, old_revision, revision, "--")
        fields = os.fsdecode(output).split("\0")[:-1]
        entries = dict(self.entries) if self.revision else {}
        for header, path in zip(fields[::2], fields[1::2], strict=True):
            _, new_mode, _, new_object_id, status_letter = header.split()
            if status_letter == "D":
                del entries[path]
            else:
                entries[path] = TreeEntry(int(new_mode, 8), new_object_id)
        return CommitFiles(self.repository, revision, entries, blob_cache=self.blob_cache)

    def with_entries(self, changes: Mapping[str, TreeEntry | None]) -> CommitFiles:
        """Return a view with `changes` applied. None deletes a path."""
        entries = {path: entry for path, entry in {**self.entries, **changes}.items() if entry}
        return replace(self, revision="", entries=entries)

    def with_renames(self, renames: Mapping[str, str]) -> CommitFiles:
        """Return a view in which each key of `renames` has moved to its value."""
        moved = {new_path: self.entries.get(old_path) for old_path, new_path in renames.items()}
        return self.with_entries({**dict.fromkeys(renames), **moved})

    def read(self, path: str) -> bytes | None:
        entry = self.entries.get(path)
        if entry is None or not stat.S_ISREG(entry.mode):
            return None
        if entry.object_id not in self.blob_cache:
            self._load_blob(entry.object_id)
        if entry.object_id not in self.blob_cache:
            raise create_missing_blob_error(self.repository, path)
        return self.blob_cache[entry.object_id]

    def list_paths(self) -> Collection[str]:
        return self.entries.keys()

    def get_mode(self, path: str) -> int:
        return stat.S_IMODE(self.entries[path].mode) if path in self.entries else DEFAULT_FILE_MODE

    def to_tree_path(self, import_path: str) -> str:
        is_relocatable = import_path.partition("/")[0] in self.relocatable_packages
        return super().to_tree_path(import_path) if is_relocatable else import_path

    def list_changed_paths(self, other: CommitFiles) -> list[str]:
        """Return the sorted paths whose content or mode differs in `other`."""
        return sorted({path for path, _ in self.entries.items() ^ other.entries.items()})

    def _load_blob(self, object_id: str) -> None:
        """Add a blob to `blob_cache`, along with all Python files if single reads would be slow."""
        object_ids = {object_id}
        needs_fetch = bool(list_missing_blobs(self.repository, object_ids))
        if needs_fetch or len(self.blob_cache) >= _BULK_READ_THRESHOLD:
            object_ids.update(
                entry.object_id for path, entry in self.entries.items() if path.endswith(".py")
            )
            prefetch_blobs(self.repository, object_ids)
        self.blob_cache.update(read_blobs(self.repository, object_ids - self.blob_cache.keys()))

    def _create_empty_tree(self) -> str:
        return self.repository.run_text("mktree")
