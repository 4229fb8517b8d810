"""Merge at the level of whole files: copies, deletions, renames and files that are not Python."""

from dataclasses import replace
from platform import python_version

from patcher._util.line_diff import split_byte_lines
from patcher._util.similarity import dice_coefficient, select_unambiguous_best
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import merge as codes
from patcher.fs.views import Edits, Files, PatchedFiles
from patcher.merge.conflict_markers import ConflictLabels, find_opening_markers
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.merged_file import MergedFile, MergedHunk
from patcher.report import FileResult
from patcher.statuses import Status
from patcher.syntax.source import ParsedSource, ParseError, decode_source, parse_source, split_lines
lazy from patcher.git.merge_file import run_merge_file

# A renamed or moved file shares this much of its lines, and leads other candidates by the margin.
MIN_RENAME_SIMILARITY = 0.5
MIN_RENAME_MARGIN = 0.1


def parse_python_versions(path: str, *contents: bytes | None) -> list[ParsedSource]:
    """Return each of `contents` parsed, or an empty list unless `path` is Python and all parse."""
    if not path.endswith((".py", ".pyi")):
        return []
    try:
        return [parse_source(decode_source(content or b"")[0]) for content in contents]
    except ParseError:
        return []


class FileMerger:
    """Merges each changed file that needs no merge of syntax trees, and lists the others.

    A `change_path` is an import path, as in `their_edits`. A `tree_path` is a path in `our_files`.
    """

    def __init__(
        self, base_files: Files, their_edits: Edits, our_files: Files, labels: ConflictLabels
    ) -> None:
        self._base_files, self._their_edits, self._our_files = base_files, their_edits, our_files
        self._labels = labels
        self.file_results: dict[str, FileResult] = {}
        """By change path."""
        self.edits: dict[str, bytes | None] = {}
        """By tree path."""
        self._copied_paths: list[str] = []
        """The change paths of the files that ours has not changed."""
        self._renames = self._detect_renames()
        """For each file that theirs renames and ours modified, its new change path."""
        self._parsed_sources: list[ParsedSource] = []
        """Strong references, which keep `parse_source` from parsing these files again."""

    def merge_files(self) -> dict[str, bytes]:
        """Merge the whole files. Return their version of each file that needs a tree merge.

        A renamed file is merged under its old path, and `apply_renames` then moves the result.
        """
        python_contents = {}
        for change_path in self._their_edits:
            if change_path in self._renames.values():
                continue
            is_renamed = change_path in self._renames
            base, ours = self._read_base(change_path), self._read_ours(change_path)
            theirs = self._their_edits[self._renames.get(change_path, change_path)]
            if ours == base and not is_renamed:
                self._take_theirs(change_path, ours=ours, theirs=theirs)
            elif theirs is None:
                self._merge_deletion(change_path, base=base or b"", ours=ours)
            elif theirs in (ours, base) and not is_renamed:
                self._record_result(change_path, Status.UPSTREAMED, has_target=ours is not None)
            elif sources := parse_python_versions(change_path, base, ours, theirs):
                self._parsed_sources += sources
                python_contents[change_path] = theirs
            else:
                self._merge_lines(change_path, base=base or b"", ours=ours, theirs=theirs)
        return python_contents

    def rename_files(self, files: Files) -> Files:
        """Return `files` with the renames of theirs, so that equal paths correspond."""
        edits: dict[str, bytes | None] = {}
        for old_path, new_path in self._renames.items():
            edits[files.to_tree_path(new_path)] = files.read(files.to_tree_path(old_path))
            edits[files.to_tree_path(old_path)] = None
        return PatchedFiles(files, edits) if edits else files

    def apply_renames(self, merged_files: dict[str, MergedFile]) -> dict[str, MergedFile]:
        """Move each renamed file to its new path. Return `merged_files` by their final paths."""
        renamed_files = dict(merged_files)
        for old_path, new_path in self._renames.items():
            old_tree_path, new_tree_path = map(self._our_files.to_tree_path, (old_path, new_path))
            self._record_result(new_path, Status.APPLIED)
            if file := renamed_files.pop(old_tree_path, None):
                hunks = [replace(hunk, change_path=new_path) for hunk in file.hunks]
                renamed_files[new_tree_path] = replace(file, hunks=hunks)
                self.edits[new_tree_path] = file.content
            else:
                self.edits[new_tree_path] = self.edits.get(old_tree_path, self._read_ours(old_path))
                old_result, new_result = self.file_results[old_path], self.file_results[new_path]
                new_result.escalate_status(old_result.status)
                for diagnostic in old_result.diagnostics:
                    new_result.add_diagnostics(diagnostic.locate(path=new_tree_path))
            self.edits[old_tree_path] = None
            self.file_results[old_path] = FileResult(old_path, Status.APPLIED, [new_tree_path])
        return renamed_files

    def get_copied_python_files(self) -> dict[str, MergedFile]:
        """Return, by tree path, each Python file that is taken from theirs, as a single hunk.

        These need verification too, because the files that they use may have changed.
        """
        files = {}
        for change_path in self._copied_paths:
            tree_path = self._our_files.to_tree_path(change_path)
            if (content := self.edits[tree_path]) and parse_python_versions(tree_path, content):
                text, encoding = decode_source(content)
                line_indexes = range(len(split_lines(text)))
                hunk = MergedHunk(change_path=change_path, line_indexes=line_indexes)
                files[tree_path] = MergedFile(text, encoding, [hunk])
        return files

    def _detect_renames(self) -> dict[str, str]:
        """Match each deleted file that ours modified with a similar file that theirs adds."""
        added_contents = {
            path: content
            for path, content in self._their_edits.items()
            if content and self._read_base(path) is None and not self._read_ours(path)
        }
        renames: dict[str, str] = {}
        for path, theirs in self._their_edits.items():
            base = self._read_base(path)
            if theirs is None and base and self._read_ours(path) not in (base, None):
                candidates = {
                    path: text
                    for path, text in added_contents.items()
                    if path not in renames.values()
                }
                if new_path := _find_most_similar_file(base, candidates):
                    renames[path] = new_path
        return renames

    def _take_theirs(self, change_path: str, *, ours: bytes | None, theirs: bytes | None) -> None:
        """Handle a file that ours has not changed since the base."""
        if theirs == ours:
            self._record_result(change_path, Status.UPSTREAMED, has_target=theirs is not None)
            return
        self.edits[self._our_files.to_tree_path(change_path)] = theirs
        self._copied_paths.append(change_path)
        diagnostics = []
        if theirs and change_path.endswith(".py") and not self._is_verifiable(change_path, theirs):
            diagnostics.append(_report_unverified_file())
        self._record_result(
            change_path, Status.APPLIED, *diagnostics, has_target=theirs is not None
        )

    def _is_verifiable(self, change_path: str, theirs: bytes) -> bool:
        """Return whether theirs or the base parses. Verification reports an error in theirs."""
        sources = parse_python_versions(change_path, theirs) or parse_python_versions(
            change_path, self._read_base(change_path)
        )
        self._parsed_sources += sources
        return bool(sources)

    def _merge_deletion(self, change_path: str, *, base: bytes, ours: bytes | None) -> None:
        """Handle a file that theirs deletes, and that ours modified, moved or deleted."""
        if ours is not None:
            diagnostic = create_diagnostic(codes.DELETED_FILE_MODIFIED)
            self._record_result(change_path, Status.CONFLICT, diagnostic)
        elif new_path := self._find_moved_file(change_path, base):
            diagnostic = create_diagnostic(
                codes.DELETED_FILE_MOVED, path=new_path, base_path=change_path
            )
            self._record_result(change_path, Status.CONFLICT, diagnostic, has_target=False)
        else:
            self._record_result(change_path, Status.UPSTREAMED, has_target=False)

    def _merge_lines(
        self, change_path: str, *, base: bytes, ours: bytes | None, theirs: bytes
    ) -> None:
        """Merge a file that is not Python, or that does not parse, line by line."""
        tree_path, review_reasons = self._our_files.to_tree_path(change_path), []
        if ours is None and (new_path := self._find_moved_file(change_path, base)):
            tree_path, ours = new_path, self._our_files.read(new_path)
            review_reasons.append(create_diagnostic(codes.FILE_MOVED, base_path=change_path))
        if ours is None:
            diagnostic = create_diagnostic(codes.MODIFIED_FILE_MISSING, path=tree_path)
            self._record_result(change_path, Status.CONFLICT, diagnostic, has_target=False)
            return

        result = self.file_results[change_path] = FileResult(
            change_path, Status.UPSTREAMED, [tree_path]
        )
        if ours == base:
            merged, is_clean = theirs, True
        elif any(b"\0" in content for content in (base, ours, theirs)):
            result.add_diagnostics(create_diagnostic(codes.BINARY_CONFLICT))
            return
        else:
            labels = self._labels
            merged, is_clean = run_merge_file(
                ours=ours,
                base=base,
                theirs=theirs,
                labels=(labels.ours, labels.base, labels.theirs),
                marker_size=labels.marker_size,
            )
        if merged == ours:
            return

        self.edits[tree_path] = merged
        if is_clean:
            if change_path.endswith(".py") and not parse_python_versions(change_path, merged):
                review_reasons.append(_report_unverified_file())
            result.escalate_status(Status.APPLIED)
            result.add_diagnostics(*review_reasons)
        else:
            result.escalate_status(Status.CONFLICT)
            for line_number in find_opening_markers(merged, self._labels):
                result.add_diagnostics(create_diagnostic(codes.LINES_CONFLICT, line=line_number))

    def _find_moved_file(self, change_path: str, base: bytes) -> str | None:
        """Return the tree path of our new file of the same name that is most like `base`."""
        file_name, our_files = change_path.rpartition("/")[2], self._our_files
        candidates = {
            path: our_files.read(path) or b""
            for path in our_files.list_paths()
            if path.rpartition("/")[2] == file_name
            and self._read_base(our_files.to_import_path(path)) is None
        }
        return _find_most_similar_file(base, candidates)

    def _read_base(self, change_path: str) -> bytes | None:
        return self._base_files.read(self._base_files.to_tree_path(change_path))

    def _read_ours(self, change_path: str) -> bytes | None:
        return self._our_files.read(self._our_files.to_tree_path(change_path))

    def _record_result(
        self, change_path: str, status: Status, *diagnostics: Diagnostic, has_target: bool = True
    ) -> None:
        """Record a file's result. `has_target` is false if the merged tree lacks the file."""
        targets = [self._our_files.to_tree_path(change_path)] if has_target else []
        self.file_results[change_path] = FileResult(change_path, status, targets)
        self.file_results[change_path].add_diagnostics(*diagnostics)


def _report_unverified_file() -> Diagnostic:
    return create_diagnostic(codes.NOT_VERIFIED, python_version=python_version())


def _find_most_similar_file(content: bytes, candidates: dict[str, bytes]) -> str | None:
    """Return the path in `candidates` whose content is clearly a version of `content`, if any."""
    lines = _get_distinct_lines(content)
    return select_unambiguous_best(
        (
            (dice_coefficient(lines, _get_distinct_lines(candidate)), path)
            for path, candidate in candidates.items()
        ),
        min_score=MIN_RENAME_SIMILARITY,
        min_margin=MIN_RENAME_MARGIN,
    )


def _get_distinct_lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in split_byte_lines(content)} - {b""}
