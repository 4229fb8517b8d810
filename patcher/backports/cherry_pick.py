"""Cherry-pick one commit onto the tip of a branch, without an index or a working tree."""

import stat
from dataclasses import dataclass, replace
from typing import NamedTuple

from patcher._util.gc import pause_gc
from patcher._util.line_diff import count_changed_lines
from patcher.backports.git_objects import write_blob
from patcher.backports.renames import RenameDetector
from patcher.backports.source_commit import SourceCommit, abbreviate_commit_id
from patcher.diagnostics.codes import backport as codes
from patcher.errors import BadInputError
from patcher.fs.modes import DEFAULT_FILE_MODE
from patcher.fs.paths import list_parent_directories
from patcher.fs.views import Edits, PatchedFiles
from patcher.git.commit_files import CommitFiles, TreeEntry
from patcher.git.partial_clone import prefetch_blobs
from patcher.merge import ConflictLabels, merge_three_way
from patcher.patchfiles.parser import MAX_PATCH_SIZE
from patcher.report import FileResult
from patcher.statuses import Status, get_worst_status
from patcher.verify import find_new_faults

_NEW_FILE_MODE = stat.S_IFREG | DEFAULT_FILE_MODE


class IndexStages(NamedTuple):
    """The versions of one file, as stages 1 to 3 of git's index. None means that it is absent."""

    base: TreeEntry | None
    """In the parent of the commit."""
    ours: TreeEntry | None
    """On the target branch."""
    theirs: TreeEntry | None
    """In the commit."""


@dataclass(frozen=True)
class CherryPickResult:
    files: list[FileResult]
    changed_entries: dict[str, TreeEntry | None]
    """The new tree entries, or None for a deletion. Their blobs include any conflict markers."""
    unmerged_entries: dict[str, IndexStages]
    """The index entries of each file that has a conflict."""

    @property
    def status(self) -> Status:
        return get_worst_status([Status.UPSTREAMED, *(file.status for file in self.files)])


@pause_gc()
def cherry_pick_commit(
    source: SourceCommit, target: CommitFiles, target_label: str
) -> CherryPickResult:
    """Merge the change of `source` into `target`. Conflict markers name it `target_label`.

    The only side effect is that the merged blobs are stored in the repository.
    """
    base = target.with_revision(source.parent)
    theirs = base.with_revision(source.id)
    changed_paths = base.list_changed_paths(theirs)
    base, target = _allow_package_relocation(base, target, changed_paths)
    short_id = abbreviate_commit_id(source.id)
    labels = ConflictLabels(target_label, f"parent of {short_id}", short_id)
    return _CherryPicker(base, theirs, target, changed_paths, labels).merge_commit()


def _allow_package_relocation(
    base: CommitFiles, target: CommitFiles, changed_paths: list[str]
) -> tuple[CommitFiles, CommitFiles]:
    """Return views of `base` and `target` in which a shared package may be under any import root.

    The merge then also looks for a file under `src/` and `python/`, which is correct only for a
    package. Relocation stays disabled if it would make one of `changed_paths` ambiguous.
    """
    packages = base.packages & target.packages
    relocatable_base = replace(base, relocatable_packages=packages)
    for path in changed_paths:
        if relocatable_base.to_tree_path(relocatable_base.to_import_path(path)) != path:
            return base, target
    return relocatable_base, replace(target, relocatable_packages=packages)


class _CherryPicker:
    """Merges one commit. A `path` is in the commit, and a `target_path` is on the target branch."""

    def __init__(
        self,
        base: CommitFiles,
        theirs: CommitFiles,
        target: CommitFiles,
        changed_paths: list[str],
        labels: ConflictLabels,
    ) -> None:
        self._base = base
        self._theirs = theirs
        self._target = target
        self._changed_paths = changed_paths
        self._labels = labels
        self._results_by_path: dict[str, FileResult] = {}
        self._new_entries: dict[str, TreeEntry | None] = {}

    def merge_commit(self) -> CherryPickResult:
        regular_paths, link_paths = [], []
        for path in self._changed_paths:
            if all(stat.S_ISREG(entry.mode) for entry in self._get_stages(path, path) if entry):
                regular_paths.append(path)
            else:
                link_paths.append(path)
        self._merge_regular_files(regular_paths)
        for path in link_paths:
            self._merge_link_or_submodule(path)
        for path in regular_paths:
            self._merge_mode(path)
        self._reject_file_directory_collisions()
        unmerged_entries = self._collect_unmerged_entries()
        for target_path, stages in unmerged_entries.items():
            # Like git, leave the commit's version of a file that the target branch has deleted.
            if stages.base and not stages.ours:
                self._new_entries.setdefault(target_path, stages.theirs)
        changed_entries = {
            target_path: entry
            for target_path, entry in self._new_entries.items()
            if entry != self._target.entries.get(target_path)
        }
        results = list(self._results_by_path.values())
        return CherryPickResult(results, changed_entries, unmerged_entries)

    def _to_target_path(self, path: str) -> str:
        """Return `path` under the import root that its package has on the target branch."""
        return self._target.to_tree_path(self._base.to_import_path(path))

    def _get_stages(self, path: str, target_path: str) -> IndexStages:
        return IndexStages(
            base=self._base.entries.get(path),
            ours=self._target.entries.get(target_path),
            theirs=self._theirs.entries.get(path),
        )

    def _merge_regular_files(self, paths: list[str]) -> None:
        entries = (entry for path in paths for entry in self._get_stages(path, path) if entry)
        prefetch_blobs(self._target.repository, (entry.object_id for entry in entries))
        detector = RenameDetector(self._base, self._target)
        new_file_renames = {
            path: target_path
            for path in paths
            if self._to_target_path(path) == path
            and (target_path := detector.find_path_for_new_file(path))
        }
        self._merge_contents(paths, new_file_renames)
        # A conflict may be a file that the merge did not find. git detects a rename by content,
        # whatever the file's name and directory have become.
        conflict_renames = {
            path: target_path
            for path in paths
            if self._results_by_path[path].status is Status.CONFLICT
            and (target_path := detector.find_renamed_file(path))
        }
        if conflict_renames:
            self._merge_contents(paths, new_file_renames | conflict_renames)

    def _merge_contents(self, paths: list[str], renames: dict[str, str]) -> None:
        """Merge `paths`, replacing any earlier result. `renames` maps some to target paths."""
        base, target = self._base, self._target
        renames = {
            path: target_path
            for path, target_path in renames.items()
            if target_path not in self._changed_paths
        }
        paths_by_import_path = {
            base.to_import_path(renames.get(path, path)): path for path in paths
        }
        new_contents = {
            import_path: self._theirs.read(path)
            for import_path, path in paths_by_import_path.items()
        }
        self._check_size_limit(new_contents)
        renamed_base = base.with_renames(
            {
                path: base.to_tree_path(import_path)
                for import_path, path in paths_by_import_path.items()
                if path in renames
            }
        )
        merged = merge_three_way(renamed_base, new_contents, target, self._labels)

        self._new_entries = {
            target_path: self._write_entry(target_path, content)
            for target_path, content in merged.edits.items()
        }
        self._results_by_path = {
            paths_by_import_path.get(result.path, result.path): result for result in merged.files
        }
        for path, result in self._results_by_path.items():
            result.path = path
            for target_path in merged.edits.keys() & {*result.targets, self._to_target_path(path)}:
                old_content, new_content = target.read(target_path), merged.edits[target_path]
                added_count, removed_count = count_changed_lines(old_content, new_content)
                result.added += added_count
                result.removed += removed_count
            if path in renames and result.status is not Status.UPSTREAMED:
                moved = codes.FILE_MOVED.create(path=renames[path], original_path=path)
                result.add_diagnostics(moved)
        results = self._results_by_path.values()
        if renames and all(result.status is not Status.CONFLICT for result in results):
            self._verify_after_renames(merged.edits)

    def _check_size_limit(self, contents: Edits) -> None:
        if sum(len(content or b"") for content in contents.values()) > MAX_PATCH_SIZE:
            raise BadInputError(
                f"The files of commit {self._labels.theirs} are over the limit of "
                f"{MAX_PATCH_SIZE // 2**20} MiB. Use `git cherry-pick -x` for it."
            )

    def _write_entry(self, target_path: str, content: bytes | None) -> TreeEntry | None:
        if content is None:
            return None
        old_entry = self._target.entries.get(target_path)
        mode = old_entry.mode if old_entry else _NEW_FILE_MODE
        return TreeEntry(mode, write_blob(self._target.repository, content))

    def _verify_after_renames(self, edits: Edits) -> None:
        """Report every fault that `edits` add to the target.

        The merge ignores a fault that the change also has on its base, but renaming the base's
        files may be what caused it.
        """
        for fault in find_new_faults(self._target, PatchedFiles(self._target, edits), list(edits)):
            diagnostic = fault.to_diagnostic().with_status(Status.CONFLICT)
            self._get_or_create_result(fault.changed_path).add_diagnostics(diagnostic)

    def _get_or_create_result(self, target_path: str) -> FileResult:
        """Return the result of the file that changes `target_path`, or else a new conflict."""
        for result in self._results_by_path.values():
            if target_path in result.targets:
                return result
        conflict = FileResult(target_path, Status.CONFLICT, [target_path])
        return self._results_by_path.setdefault(target_path, conflict)

    def _merge_link_or_submodule(self, path: str) -> None:
        stages = self._get_stages(path, path)
        result = self._results_by_path[path] = FileResult(path, Status.UPSTREAMED, [path])
        if stages.ours == stages.base:
            result.status = Status.APPLIED
            self._new_entries[path] = stages.theirs
        elif stages.ours != stages.theirs:
            result.add_diagnostics(codes.LINK_CONFLICT.create(path=path))

    def _merge_mode(self, path: str) -> None:
        """Give the target's file the mode that the commit sets for `path`, if it sets one."""
        base_entry, _, their_entry = self._get_stages(path, path)
        if their_entry is None or (base_entry and base_entry.mode == their_entry.mode):
            return
        result = self._results_by_path[path]
        target_path = result.targets[0] if len(result.targets) == 1 else self._to_target_path(path)
        entry = self._new_entries.get(target_path, self._target.entries.get(target_path))
        if entry is None:
            result.add_diagnostics(codes.MODE_OF_MISSING_FILE.create(path=target_path))
        elif entry.mode != their_entry.mode:
            self._new_entries[target_path] = entry._replace(mode=their_entry.mode)
            result.escalate_status(Status.APPLIED)

    def _reject_file_directory_collisions(self) -> None:
        """Report a path that is both a file and a directory, of which git silently drops one."""
        merged = self._target.with_entries(self._new_entries)
        for target_path in [path for path in self._new_entries if path in merged.entries]:
            is_below_file = any(
                parent in merged.entries for parent in list_parent_directories([target_path])
            )
            if is_below_file or target_path in merged.directories:
                del self._new_entries[target_path]
                conflict = codes.FILE_DIRECTORY_CONFLICT.create(path=target_path)
                self._get_or_create_result(target_path).add_diagnostics(conflict)

    def _collect_unmerged_entries(self) -> dict[str, IndexStages]:
        return {
            target_path: self._get_stages(path, target_path)
            for path, result in self._results_by_path.items()
            if result.status is Status.CONFLICT
            for target_path in result.targets or [self._to_target_path(path)]
        }
