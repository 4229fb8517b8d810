"""A transaction on the user's sets: changes are made on copies, and then written together."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import authoring as codes
from patcher.fs.paths import StrPath
from patcher.fs.transaction import Digests, check_unchanged, compute_digest
from patcher.fs.views import DirectoryFiles, Edits
from patcher.patchfiles.mail import CommitMetadata
from patcher.progress import Progress
from patcher.sets.catalog import Catalog
from patcher.sets.directory import get_sets_directory, lock_for_writing, write_sets
from patcher.sets.manifest import MANIFEST_FILE_NAME, PatchSet
from patcher.sets.manifest_writer import add_manifest_step, create_manifest
from patcher.sets.names import SERIES_FILE_NAME
from patcher.sets.steps import Step


@dataclass
class StagingArea:
    """Copies of the sets that a command changes. `catalog` reads a staged set from its copy."""

    catalog: Catalog
    temporary_directory: Path
    initial_digests: Digests
    """The digests of the files of the user's sets when the transaction began."""
    diagnostics: list[Diagnostic] = field(default_factory=list)
    new_set_names: list[str] = field(default_factory=list)
    """The staged sets that the user's directory does not have yet, in order."""

    def create_set(self, name: str, metadata: CommitMetadata, required_sets: Sequence[str]) -> None:
        """Stage a new set. It cannot be loaded until it has a step."""
        manifest_values = {
            "summary": metadata.summary,
            "why": metadata.why,
            "author": metadata.author,
            "date": metadata.date,
        }
        set_directory = self.temporary_directory / name
        set_directory.mkdir()
        manifest = create_manifest(manifest_values, required_sets)
        (set_directory / MANIFEST_FILE_NAME).write_bytes(manifest)
        self.new_set_names.append(name)

    def copy_bundled_sets(self, patch_sets: Sequence[PatchSet]) -> None:
        """Stage all of `patch_sets` as the user's first sets, in that order."""
        for patch_set in patch_sets:
            if not self._is_staged(patch_set.name):
                self._copy_set(patch_set)
        self.new_set_names = [patch_set.name for patch_set in patch_sets]

    def add_step(
        self,
        set_name: str,
        step: Step,
        diff: bytes | None = None,
        replaced_index: int | None = None,
    ) -> None:
        """Stage `step` and its `diff`. It overwrites the step at `replaced_index`, if given."""
        if not self._is_staged(set_name):
            self._copy_set(self.catalog.load_set(set_name))
        set_directory = self.temporary_directory / set_name
        manifest_path = set_directory / MANIFEST_FILE_NAME
        manifest = add_manifest_step(manifest_path.read_bytes(), step, replaced_index)
        manifest_path.write_bytes(manifest)
        if diff is not None:
            (set_directory / step.file_name).write_bytes(diff)
        self.catalog.register_set(set_directory)

    def compute_edits(self) -> dict[str, bytes]:
        """Return the staged files that differ, by path in the user's sets directory."""
        user_files = DirectoryFiles(self.catalog.directory)
        members = DirectoryFiles(self.temporary_directory).iter_members()
        contents = {member.path: member.content for member in members}
        # Sets that the series does not list run in order of name, not in order of creation.
        old_series = user_files.read(SERIES_FILE_NAME) or b""
        if len(self.new_set_names) > 1 or (self.new_set_names and old_series):
            contents[SERIES_FILE_NAME] = self._extend_series(old_series)
        return {
            path: content for path, content in contents.items() if user_files.read(path) != content
        }

    def check_unchanged(self) -> None:
        """Raise if a set was modified since the transaction began, for example in an editor."""
        directory = self.catalog.directory
        expected_digests = self._get_expected_digests(self.compute_edits())
        check_unchanged(directory, expected_digests, DirectoryFiles(directory))

    def commit(self) -> bool:
        """Write the staged sets, and return whether any file changed."""
        edits = self.compute_edits()
        return write_sets(self.catalog.directory, edits, self._get_expected_digests(edits))

    @contextmanager
    def commit_with_rollback(self) -> Iterator[None]:
        """Write the staged sets, and restore the old ones if the body of the `with` raises."""
        directory, edits = self.catalog.directory, self.compute_edits()
        original_contents = {path: DirectoryFiles(directory).read(path) for path in edits}
        self.commit()
        try:
            yield
        except Exception:
            written_digests = {path: compute_digest(content) for path, content in edits.items()}
            write_sets(directory, original_contents, written_digests)
            raise

    def _is_staged(self, set_name: str) -> bool:
        return (self.temporary_directory / set_name).exists()

    def _copy_set(self, patch_set: PatchSet) -> None:
        staged_directory = self.temporary_directory / patch_set.name
        shutil.copytree(
            patch_set.directory,
            staged_directory,
            ignore=shutil.ignore_patterns("__pycache__", ".*"),
            copy_function=shutil.copyfile,
        )
        self.catalog.register_set(staged_directory)
        if patch_set.name not in self.catalog.user_set_names:
            self.new_set_names.append(patch_set.name)
            self.diagnostics.append(
                codes.BUNDLED_SET_COPIED.create(
                    set_name=patch_set.name, directory=self.catalog.directory
                )
            )

    def _extend_series(self, series: bytes) -> bytes:
        """Return the content `series` with a line for each set that it does not list."""
        listed_names = self.catalog.read_series() if series else []
        if series and not series.endswith(b"\n"):
            series += b"\n"
        set_names = [*self.catalog.user_set_names, *self.new_set_names]
        new_lines = [f"{name}\n" for name in set_names if name not in listed_names]
        return series + "".join(new_lines).encode()

    def _get_expected_digests(self, edits: Edits) -> Digests:
        """Return the state that a commit must find: old files unchanged, and new files absent."""
        return {**dict.fromkeys(edits), **self.initial_digests}


@contextmanager
def open_staging_area(patches: StrPath | None, progress: Progress | None) -> Iterator[StagingArea]:
    """Start a transaction on the sets directory `patches`, which stays locked until it ends."""
    directory = get_sets_directory(patches)
    with (
        lock_for_writing(directory) as was_interrupted,
        TemporaryDirectory(prefix="vpatch-") as temporary_directory,
    ):
        if was_interrupted and progress:
            progress.notice(f"An interrupted write to {directory} was rolled back.")
        catalog = Catalog(patches, may_be_empty=True)
        yield StagingArea(catalog, Path(temporary_directory), _compute_set_digests(catalog))


def _compute_set_digests(catalog: Catalog) -> Digests:
    """Return the digests of the series file and of the files of the user's sets."""
    paths = [
        f"{set_name}/{path}"
        for set_name in catalog.user_set_names
        for path in DirectoryFiles(catalog.directory / set_name).list_paths()
        if not _is_hidden(path)  # such as an editor's swap file, which is not part of the set
    ]
    return {
        path: compute_digest(DirectoryFiles(catalog.directory).read(path))
        for path in (SERIES_FILE_NAME, *paths)
    }


def _is_hidden(path: str) -> bool:
    return any(part.startswith(".") for part in path.split("/"))
