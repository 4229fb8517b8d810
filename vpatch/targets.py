"""Resolve --vllm, --upstream, --tree and --python to a release, a tree or an installation."""

from pathlib import Path

import patcher
from patcher.errors import BadInputError, join_truncated
from vpatch.progress import TerminalProgress
lazy from patcher.fs.paths import RECEIPT_DIRECTORY
lazy from patcher.releases.request import ReleaseRequest
lazy from patcher.trees.output import get_default_output_directory


def get_release_spec(vllm: str | None, upstream: str | None) -> str | None:
    """Return the release that --vllm or --upstream names, in the syntax of --upstream."""
    if vllm is not None and upstream is not None:
        raise BadInputError(
            f"--vllm {vllm} and --upstream {upstream} both name the release. Omit one of them."
        )
    return upstream if vllm is None else f"vllm=={vllm}"


def resolve_target(
    vllm: str | None, upstream: str | None, tree: Path | None, *, record_url: bool = False
) -> patcher.Release | patcher.Tree:
    """Return the tree that --tree names, or else fetch the named release."""
    release_spec = get_release_spec(vllm, upstream)
    if tree:
        return patcher.Tree(tree, release_spec)
    if release_spec is None:
        raise BadInputError(
            "No release or tree is named. Pass --vllm 0.16.0, --upstream NAME==VERSION "
            "or --tree DIR."
        )
    return _fetch_release(release_spec, record_url=record_url)


def resolve_optional_target(
    vllm: str | None, upstream: str | None, tree: Path | None
) -> patcher.Release | patcher.Tree | None:
    """Like `resolve_target`, but return None if none of the options is given."""
    if vllm is None and upstream is None and tree is None:
        return None
    return resolve_target(vllm, upstream, tree)


def resolve_apply_target(
    vllm: str | None, upstream: str | None, tree: Path | None, python: str | None
) -> patcher.Release | patcher.Tree | patcher.Installation:
    """Return the target of `apply` and `diff`."""
    if python is not None:
        return _resolve_installation(vllm, upstream, tree, python)
    return resolve_target(vllm, upstream, tree)


def resolve_patched_target(
    vllm: str | None, upstream: str | None, tree: Path | None, python: str | None
) -> patcher.Tree | patcher.Installation:
    """Return the target of `status` and `revert`: what `apply` wrote with the same options."""
    if python is not None:
        return _resolve_installation(vllm, upstream, tree, python)
    release_spec = get_release_spec(vllm, upstream)
    if tree:
        return patcher.Tree(tree, release_spec)
    if release_spec:
        return patcher.Tree(_find_output_directory(release_spec), release_spec)
    return patcher.Tree(_find_only_patched_tree())


def _resolve_installation(
    vllm: str | None, upstream: str | None, tree: Path | None, python: str
) -> patcher.Installation:
    if tree:
        raise BadInputError(
            f"--python {python} and --tree {tree} both name the target. Omit one of them."
        )
    return patcher.Installation(python, get_release_spec(vllm, upstream))


def _find_output_directory(release_spec: str) -> Path:
    """Return the directory that `apply` writes the release `release_spec` to by default."""
    request = ReleaseRequest.parse(release_spec)
    if request.version:
        directory = get_default_output_directory(request.name, request.version)
        if directory.is_dir():
            return directory
    # The directory is named after the resolved version, such as 0.16.0 for `latest` or `0.16`.
    return get_default_output_directory(request.name, _fetch_release(release_spec).version)


def _find_only_patched_tree() -> Path:
    """Return the working directory if it has a receipt, or else the one such tree in build/."""
    if Path(RECEIPT_DIRECTORY).is_dir():
        return Path()
    trees = [receipt.parent for receipt in Path("build").glob(f"[!.]*/{RECEIPT_DIRECTORY}")]
    if len(trees) == 1:
        return trees[0]
    if trees:
        cause = f"build/ holds several patched trees: {join_truncated(map(str, trees))}"
    else:
        cause = "Neither the working directory nor a directory in build/ is a patched tree"
    raise BadInputError(f"{cause}. Name a tree with --tree DIR.")


def _fetch_release(release_spec: str, *, record_url: bool = False) -> patcher.Release:
    with TerminalProgress() as progress:
        return patcher.fetch_release(release_spec, progress, record_url=record_url)
