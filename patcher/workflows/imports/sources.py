"""Read patch files and commits into the patches that an import turns into sets."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import authoring as codes
from patcher.errors import BadInputError
from patcher.patchfiles.file_diff import FileDiff
from patcher.patchfiles.fork_commits import ForkCommit
from patcher.patchfiles.mail import CommitMetadata, combine_metadata, parse_mailbox
from patcher.patchfiles.parser import explain_empty_patch, parse_patch, read_patch_file
from patcher.sets.names import derive_set_name, validate_set_name

_FORMAT_PATCH_NUMBER = re.compile(r"^\d{4}-")
_USABLE_FILE_STEM = re.compile(r"\w[\w.+-]*")


@dataclass(frozen=True, kw_only=True)
class SourcePatch:
    """A patch that is to become the set `set_name`."""

    set_name: str
    metadata: CommitMetadata
    source_label: str
    """The files or the commit that it came from, for messages."""
    file_diffs: list[FileDiff]
    old_blobs: Mapping[str, bytes] = frozendict()
    """The contents that the patch was made on, by git blob hash, as far as they are known."""
    diagnostics: Sequence[Diagnostic] = ()


def read_patch_files(
    paths: Sequence[Path], set_name: str | None, exclude_patterns: Sequence[str]
) -> SourcePatch:
    """Return the files at `paths` as one patch. `set_name` defaults to the first file's stem."""
    file_diffs: list[FileDiff] = []
    metadata_entries: list[CommitMetadata] = []
    diagnostics: list[Diagnostic] = []
    for path in paths:
        patch_text, mail_metadata = parse_mailbox(read_patch_file(path))
        patch = parse_patch(patch_text, str(path))
        if not patch.file_diffs:
            raise BadInputError(f"{path}: not a patch: {explain_empty_patch(patch_text)}")
        file_diffs += _remove_excluded(patch.file_diffs, exclude_patterns)
        metadata_entries += mail_metadata
        diagnostics += patch.diagnostics
    first_path = paths[0]
    if not file_diffs:
        raise BadInputError(
            f"{first_path}: --exclude matches every file of the patch. Use narrower patterns."
        )
    metadata = combine_metadata(metadata_entries)
    return SourcePatch(
        set_name=validate_set_name(set_name or _derive_name_from_file(first_path)),
        metadata=metadata._replace(summary=metadata.summary or f"From {first_path.name}"),
        source_label=", ".join(map(str, paths)),
        file_diffs=file_diffs,
        diagnostics=diagnostics,
    )


def convert_commits(
    commits: Iterable[ForkCommit],
    name_prefix: str | None,
    existing_names: Iterable[str],
    exclude_patterns: Sequence[str],
) -> tuple[list[SourcePatch], list[Diagnostic]]:
    """Return a patch for each commit that changes a file, and a note on each other commit."""
    patches, diagnostics = [], []
    used_names = set(existing_names)
    for commit in commits:
        file_diffs = _remove_excluded(commit.file_diffs, exclude_patterns)
        if not file_diffs:
            diagnostics.append(codes.EMPTY_COMMIT.create(commit=commit.label))
            continue
        metadata = commit.description
        set_name = derive_set_name(f"{name_prefix or ''} {metadata.summary}", used_names)
        used_names.add(set_name)
        patches.append(
            SourcePatch(
                set_name=set_name,
                metadata=metadata._replace(summary=metadata.summary or set_name),
                source_label=commit.label,
                file_diffs=file_diffs,
                old_blobs=commit.old_blobs,
                diagnostics=[codes.MERGE_COMMIT.create()] if commit.is_merge else [],
            )
        )
    return patches, diagnostics


def _derive_name_from_file(path: Path) -> str:
    stem = _FORMAT_PATCH_NUMBER.sub("", path.stem)
    return stem if _USABLE_FILE_STEM.fullmatch(stem) else derive_set_name(stem, ())


def _remove_excluded(file_diffs: list[FileDiff], patterns: Sequence[str]) -> list[FileDiff]:
    """Omit each file that a pattern matches, at any depth, or whose directory it matches."""
    globs = [
        prefix + pattern.rstrip("/") + suffix
        for pattern in patterns
        for prefix in ("", "*/")
        for suffix in ("", "/*")
    ]
    return [
        file_diff
        for file_diff in file_diffs
        if not any(fnmatchcase(file_diff.path, glob) for glob in globs)
    ]
