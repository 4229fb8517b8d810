"""Expand a patch's file diffs to the full content of each file, before and after."""

import stat
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace

from patcher.diagnostics import Diagnostic
from patcher.errors import BadInputError
from patcher.fs.modes import is_executable
from patcher.fs.paths import is_patchable_path
from patcher.fs.views import NON_PACKAGE_DIRECTORIES, Files
from patcher.git.runner import create_temporary_repository
from patcher.patchfiles.file_diff import FileDiff
from patcher.patchfiles.hunk_locator import HunkApplication, apply_hunks, matches_blob_hash


@dataclass
class Changeset:
    """The files that a patch changes, keyed by import path. None stands for a missing file."""

    before: dict[str, bytes | None] = field(default_factory=dict)
    """The content that the patch was made on, as far as its hunks determine that."""
    after: dict[str, bytes | None] = field(default_factory=dict)
    executable: dict[str, bool] = field(default_factory=dict)
    """The new executable bit of each file whose mode the patch sets."""
    unshipped: list[FileDiff] = field(default_factory=list)
    """The diffs of files that the release omits, such as its documentation."""
    review_reasons: dict[str, list[Diagnostic]] = field(default_factory=dict)
    """Their line numbers refer to the content in `before`."""
    rejected: list[FileDiff] = field(default_factory=list)
    """The diffs that do not apply, each reduced to its rejected hunks."""
    is_exact: bool = True
    """Whether every hunk matched with all of its context."""
    mismatched_paths: set[str] = field(default_factory=set)
    """The files whose blob hash or hunk offsets show that the patch was made on other content."""

    @classmethod
    def from_files(cls, old: Files, new: Files, paths: Iterable[str]) -> Changeset:
        """Return the differences between `old` and `new` among the tree paths `paths`."""
        changeset = cls()
        for path in old.list_differing_paths(new, paths):
            import_path = (old if new.read(path) is None else new).to_import_path(path)
            changeset.before[import_path] = old.read(path)
            changeset.after[import_path] = new.read(path)
            if is_executable(new.get_mode(path)) != is_executable(old.get_mode(path)):
                changeset.executable[import_path] = is_executable(new.get_mode(path))
        return changeset

    def copy(self) -> Changeset:
        return deepcopy(self)

    def apply_file_diffs(
        self, file_diffs: Iterable[FileDiff], files: Files, blobs: Mapping[str, bytes] | None = None
    ) -> Changeset:
        """Add the result of applying `file_diffs` to `files`, and return this changeset.

        `blobs` maps a blob hash to the original content, where that is known.
        """
        for file_diff in file_diffs:
            _validate_file_diff(file_diff, files)
            self._apply_file_diff(file_diff, files, blobs or {})
        return self

    def _apply_file_diff(
        self, file_diff: FileDiff, files: Files, blobs: Mapping[str, bytes]
    ) -> None:
        old_path, new_path = file_diff.old_path, file_diff.new_path
        if old_path and self._read_current(old_path, files) is None and _is_creation(file_diff):
            old_path = None  # some tools name a new file on both sides
        current = self._read_current(old_path, files) if old_path else b""
        if file_diff.is_copy:
            # git expresses a copy relative to the source's content before the whole patch.
            initial = self.before.get(old_path or "")
            if initial and _is_old_blob(file_diff, initial):
                current = initial
        if current is None and not is_package_module(file_diff.old_path or "", files):
            self.unshipped.append(file_diff)
            return
        is_already_patched = old_path in self.after
        original = blobs.get(file_diff.blob_hashes[0]) if file_diff.blob_hashes else None
        content = current if original is None or is_already_patched else original
        if content is None:
            self._reject(file_diff)
            return

        result = _apply_to_content(file_diff, content)
        # After an earlier diff, a fuzzy match's old text cannot be told from that diff's changes.
        is_ambiguous = is_already_patched and result.before != content
        is_incomplete_deletion = not new_path and result.after
        if is_ambiguous or is_incomplete_deletion:
            self._reject(file_diff)
            return
        is_binary_mismatch = file_diff.binary is not None and not result.is_exact and new_path
        if result.rejected_hunks or is_binary_mismatch:
            self._reject(replace(file_diff, hunks=tuple(result.rejected_hunks)))
            if len(result.rejected_hunks) == len(file_diff.hunks):
                return
        self.is_exact &= result.is_exact and content == current
        has_old_hash = old_path and file_diff.blob_hashes
        if (has_old_hash and not _is_old_blob(file_diff, current or b"")) or any(result.offsets):
            self.mismatched_paths.add(file_diff.path)
        if result.review_reasons:
            self.review_reasons.setdefault(file_diff.path, []).extend(result.review_reasons)
        self._record_result(replace(file_diff, old_path=old_path), result, files)

    def _record_result(self, file_diff: FileDiff, result: HunkApplication, files: Files) -> None:
        old_path, new_path = file_diff.old_path, file_diff.new_path
        if old_path and not file_diff.is_copy:
            self.before.setdefault(old_path, result.before)
            self.after[old_path] = None
        if not new_path:
            return
        if old_path != new_path and self._read_current(new_path, files) is not None:
            self.is_exact = False
        self.before.setdefault(new_path, None)
        self.after[new_path] = result.after
        if file_diff.new_mode:
            self.executable[new_path] = is_executable(file_diff.new_mode)
        elif old_path and old_path != new_path:
            was_executable = is_executable(files.get_mode(files.to_tree_path(old_path)))
            self.executable[new_path] = self.executable.get(old_path, was_executable)

    def _read_current(self, import_path: str, files: Files) -> bytes | None:
        """Return the file's content after the diffs that were applied so far."""
        if import_path in self.after:
            return self.after[import_path]
        return files.read(files.to_tree_path(import_path))

    def _reject(self, file_diff: FileDiff) -> None:
        self.rejected.append(file_diff)
        self.is_exact = False


def is_package_module(path: str, files: Files) -> bool:
    """Return whether a file at `path` would be in every form of the release, wheel or sdist."""
    top_directory, *remaining_parts = path.split("/")
    if (
        NON_PACKAGE_DIRECTORIES.intersection(remaining_parts)
        and files.to_tree_path(path).rpartition("/")[0] not in files.directories
    ):
        return False
    return path.endswith(".py") and top_directory in files.packages


def _is_creation(file_diff: FileDiff) -> bool:
    """Return whether `file_diff` has no blob hash and only inserts lines into an empty file."""
    if file_diff.blob_hashes or len(file_diff.hunks) != 1:
        return False
    return file_diff.hunks[0].start == 0 and not file_diff.hunks[0].old_lines


def _is_old_blob(file_diff: FileDiff, content: bytes) -> bool:
    """Return whether `file_diff` has blob hashes, and the old one is that of `content`."""
    hashes = file_diff.blob_hashes
    return hashes is not None and matches_blob_hash(content, hashes[0])


def _validate_file_diff(file_diff: FileDiff, files: Files) -> None:
    for path in filter(None, (file_diff.old_path, file_diff.new_path)):
        if not is_patchable_path(path):
            raise BadInputError(f"The path {path!r} is outside the tree. Correct the patch.")
        files.check_writable(files.to_tree_path(path))
    if not all(stat.S_ISREG(mode) for mode in (file_diff.old_mode, file_diff.new_mode) if mode):
        raise BadInputError(
            f"{file_diff.path} is a link or a submodule, which a set cannot contain. "
            "Omit it with --exclude."
        )
    if file_diff.binary == b"" and file_diff.new_path:
        raise BadInputError(
            f"The patch has no data for the binary file {file_diff.path}. "
            "Create the patch with `git diff --binary`, or omit the file with --exclude."
        )


def _apply_to_content(file_diff: FileDiff, content: bytes) -> HunkApplication:
    if file_diff.binary is None:
        result = apply_hunks(file_diff, content)
        # `git diff -D` omits the text of a deleted file, and identifies it by its blob hash.
        if not file_diff.new_path and not file_diff.hunks and _is_old_blob(file_diff, content):
            return replace(result, after=b"")
        return result
    if file_diff.old_path and not _is_old_blob(file_diff, content):
        return HunkApplication(content, content, is_exact=False)
    if not file_diff.new_path:
        return HunkApplication(content, b"")
    return HunkApplication(content, _apply_binary_diff(file_diff, content))


def _apply_binary_diff(file_diff: FileDiff, content: bytes) -> bytes:
    with create_temporary_repository() as repository:
        file = repository.directory / "file"
        if file_diff.old_path:
            file.write_bytes(content)
        renamed_diff = FileDiff(
            file_diff.old_path and file.name,
            file.name,
            blob_hashes=file_diff.blob_hashes,
            binary=file_diff.binary,
        )
        try:
            repository.run("apply", stdin=renamed_diff.render(), error_type=BadInputError)
        except BadInputError:
            raise BadInputError(
                f"The patch's binary data for {file_diff.path} is corrupt. Get the patch again."
            ) from None
        return file.read_bytes()
