"""Find the files and directories that have another path on the target branch."""

import os
from collections import Counter
from functools import cached_property
from posixpath import basename, dirname

from patcher.git.commit_files import CommitFiles


class RenameDetector:
    """Maps the paths of `base` to those of `target`, using git's content-based rename detection."""

    def __init__(self, base: CommitFiles, target: CommitFiles) -> None:
        self._base = base
        self._target = target

    def find_renamed_file(self, path: str) -> str | None:
        """Return the target's path for the base's file `path`, if the file was renamed."""
        is_missing = path in self._base.entries and path not in self._target.entries
        return self._renames.get(path) if is_missing else None

    def find_path_for_new_file(self, path: str) -> str | None:
        """Return the target's path for the new file `path`, if its directory was renamed.

        A directory counts as renamed if the target lacks it, and has more than half of its files
        in one other directory.
        """
        directory = dirname(path)
        while directory and directory not in self._base.directories:
            directory = dirname(directory)
        if path in self._base.entries or not directory or directory in self._target.directories:
            return None
        moved_file_counts = Counter(
            dirname(new_path)
            for old_path, new_path in self._renames.items()
            if dirname(old_path) == directory and basename(old_path) == basename(new_path)
        )
        file_count = sum(dirname(base_path) == directory for base_path in self._base.entries)
        for new_directory, moved_file_count in moved_file_counts.items():
            if 2 * moved_file_count > file_count:
                return f"{new_directory}{path.removeprefix(directory)}".lstrip("/")
        return None

    @cached_property
    def _renames(self) -> dict[str, str]:
        """The target's path of each renamed file, by its path in the base."""
        options = "-r", "-z", "--name-status", "--find-renames", "--diff-filter=R"
        revisions = self._base.revision, self._target.revision
        output = self._base.repository.run("diff-tree", *options, *revisions)
        # Each rename has three fields: the status, the old path and the new path.
        fields = os.fsdecode(output).split("\0")
        return dict(zip(fields[1::3], fields[2::3], strict=False))
