"""Convert the paths in a patch, whatever their prefix, to import paths."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from patcher._util.line_diff import count_common_affixes
from patcher.errors import BadInputError, join_truncated
from patcher.fs.views import IMPORT_ROOTS, NON_PACKAGE_DIRECTORIES, Files
from patcher.patchfiles.file_diff import FileDiff
from patcher.patchfiles.hunk_locator import apply_hunks

type PathParts = tuple[str, ...]

_MAX_SAMPLED_FILES = 20


class _PrefixRewrite(NamedTuple):
    """Replaces the leading components `removed` of a path with `added`."""

    removed: PathParts = ()
    added: PathParts = ()


_NO_REWRITE = _PrefixRewrite()


@dataclass(order=True)
class _RewriteScore:
    exact_match_count: int = 0
    """The number of files whose hunks match exactly under the rewrite."""
    common_part_count: int = 0


def split_path(path: str) -> PathParts:
    """Return the components of `path` without `.`. The first is empty if `path` is absolute."""
    first, *rest = path.split("/" if "/" in path else "\\")
    parts = tuple(part for part in rest if part not in ("", "."))
    return parts if first == "." else (first, *parts)


def convert_to_import_paths(file_diffs: list[FileDiff], files: Files) -> list[FileDiff]:
    """Return `file_diffs` with import paths.

    The prefix is inferred from the paths that exist in `files`, and is applied to the others too.
    """
    default_rewrite = (
        _infer_from_package_paths(file_diffs, files)
        or _infer_from_content(file_diffs, files)
        or _infer_from_directories(file_diffs, files)
    )

    def convert_path(path: str | None) -> str | None:
        if path is None:
            return None
        parts = split_path(path)
        removed, added = _find_package_prefix(parts, files) or default_rewrite
        if parts[: len(removed)] == removed:
            return "/".join(added + parts[len(removed) :])
        # A directory such as docs/ is a sibling of an import root such as python/.
        project_root = removed[:-1]
        if removed[-1] + "/" in IMPORT_ROOTS and parts[: len(project_root)] == project_root:
            return "/".join(parts[len(project_root) :])
        return "/".join(parts)

    return [
        replace(diff, old_path=convert_path(diff.old_path), new_path=convert_path(diff.new_path))
        for diff in file_diffs
    ]


def _find_package_prefix(
    parts: PathParts, files: Files, must_exist: bool = True
) -> _PrefixRewrite | None:
    """Return the rewrite that removes the components before a package of `files`."""
    if not parts or parts[0] in NON_PACKAGE_DIRECTORIES:
        return None
    for index, part in enumerate(parts[:-1]):
        if part not in files.packages:
            continue
        if must_exist:
            is_package = files.read(files.to_tree_path("/".join(parts[index:]))) is not None
        else:
            is_package = parts[index + 1] != part  # in vllm/vllm/, the first is the repository
        if is_package:
            return _PrefixRewrite(parts[:index])
    return None


def _infer_from_package_paths(file_diffs: list[FileDiff], files: Files) -> _PrefixRewrite | None:
    old_paths = (split_path(diff.old_path) for diff in file_diffs if diff.old_path)
    votes = Counter(_find_package_prefix(parts, files) for parts in old_paths)
    del votes[None]
    return votes.most_common(1)[0][0] if votes else None


def _infer_from_content(file_diffs: list[FileDiff], files: Files) -> _PrefixRewrite | None:
    """Infer the prefix of paths that name no package, by matching file names and hunks."""
    paths_by_basename = defaultdict(list)
    for path in files.list_paths():
        paths_by_basename[path.rpartition("/")[2]].append(path)
    scores: defaultdict[_PrefixRewrite, _RewriteScore] = defaultdict(_RewriteScore)
    for file_diff in [diff for diff in file_diffs if diff.old_path][:_MAX_SAMPLED_FILES]:
        parts = split_path(file_diff.old_path or "")
        if not parts or files.packages & set(parts[:-1]):
            continue  # upstream removed this file of the package, so no other prefix can match
        for path in paths_by_basename[parts[-1]]:
            candidate = split_path(files.to_import_path(path))
            suffix_length = count_common_affixes(parts[::-1], candidate[::-1])[0]
            rewrite = _PrefixRewrite(parts[:-suffix_length], candidate[:-suffix_length])
            if NON_PACKAGE_DIRECTORIES & set(rewrite.removed[-1:]):
                continue
            is_exact = file_diff.hunks and apply_hunks(file_diff, files.read(path) or b"").is_exact
            if is_exact or rewrite == _NO_REWRITE or (suffix_length > 1 and not rewrite.removed):
                score = scores[rewrite]
                score.common_part_count += suffix_length
                if is_exact:
                    score.exact_match_count += 1
                if rewrite == _NO_REWRITE:
                    score.common_part_count += 1  # breaks a tie in favour of the path as given
    best_rewrites = [rewrite for rewrite, score in scores.items() if score == max(scores.values())]
    if len(best_rewrites) > 1:
        directories = join_truncated("/".join(rewrite.added) or "." for rewrite in best_rewrites)
        raise BadInputError(
            f"The patch matches files in several directories: {directories}. "
            "Write the full path in its --- and +++ lines."
        )
    return best_rewrites[0] if best_rewrites else None


def _infer_from_directories(file_diffs: list[FileDiff], files: Files) -> _PrefixRewrite:
    """Infer the prefix of a patch that only adds files."""
    paths = [split_path(file_diff.path) for file_diff in file_diffs]
    for parts in paths:
        if rewrite := _find_package_prefix(parts, files, must_exist=False):
            return rewrite
    top_directories = {parts[0] for parts in paths if len(parts) > 1}
    if top_directories and not top_directories & (files.directories | NON_PACKAGE_DIRECTORIES):
        for package in sorted(files.packages):
            package_directory = files.get_package_directory(package)
            if all(package_directory + name in files.directories for name in top_directories):
                return _PrefixRewrite(added=(package,))
    return _NO_REWRITE
