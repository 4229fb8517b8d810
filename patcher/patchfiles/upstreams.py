"""Infer from a patch's paths which upstream distributions it changes."""

from collections.abc import Collection, Sequence

from packaging.utils import canonicalize_name

from patcher.fs.views import IMPORT_ROOTS, NON_PACKAGE_DIRECTORIES, Files
from patcher.patchfiles.file_diff import FileDiff
from patcher.patchfiles.prefixes import split_path

DEFAULT_UPSTREAMS = ("vllm", "vllm-ascend")
_SITE_DIRECTORIES = ("site-packages", "dist-packages")


def find_upstream_in_path(path: str, upstreams: Collection[str]) -> str | None:
    """Return the first directory in `path` whose normalized name is one of `upstreams`."""
    names = map(canonicalize_name, split_path(path)[:-1])
    return next((name for name in names if name in upstreams), None)


def guess_upstream(path: str) -> str | None:
    """Return the distribution that the top-level package of the Python file `path` suggests."""
    parts = split_path(path)[:-1]
    site_offsets = [index + 1 for index, part in enumerate(parts) if part in _SITE_DIRECTORIES]
    directories = [
        part
        for part in parts[max(site_offsets, default=0) :]
        if part.strip(".") and part + "/" not in IMPORT_ROOTS
    ]
    if not path.endswith(".py") or not directories or directories[0] in NON_PACKAGE_DIRECTORIES:
        return None
    package = directories[0]
    if package.isascii() and package.isidentifier() and not package.startswith("_"):
        return canonicalize_name(package)
    return None


def group_by_upstream(file_diffs: list[FileDiff], upstreams: Sequence[str]) -> list[list[FileDiff]]:
    """Return the diffs of each of `upstreams`. A path that names none joins the previous diff's."""
    groups: dict[str, list[FileDiff]] = {upstream: [] for upstream in upstreams}
    named_upstreams = [find_upstream_in_path(diff.path, upstreams) for diff in file_diffs]
    current_upstream = next(filter(None, named_upstreams), upstreams[0])
    for file_diff, upstream in zip(file_diffs, named_upstreams, strict=True):
        current_upstream = upstream or current_upstream
        groups[current_upstream].append(file_diff)
    return list(groups.values())


def find_foreign_upstreams(
    unshipped: list[FileDiff], files: Files, upstream: str
) -> dict[str, str]:
    """Return each other distribution that `unshipped` seems to change, with an example path."""
    example_paths: dict[str, str] = {}
    for file_diff in unshipped:
        top_directory = file_diff.path.partition("/")[0]
        candidates: list[str] = [*DEFAULT_UPSTREAMS]
        # A plugin's repository directory, such as demo-plugin/, can precede its package.
        if top_directory.startswith(f"{upstream}-"):
            candidates.append(canonicalize_name(top_directory))
        name = find_upstream_in_path(f"{top_directory}/file", candidates)
        name = name or guess_upstream(file_diff.path)
        if name and name != upstream and top_directory not in files.directories:
            example_paths.setdefault(name, file_diff.path)
    return example_paths
