"""`vpatch export`: write sets as commits, to patch files or to a branch."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from patcher.authoring.default_release import fetch_newest_base
from patcher.diagnostics.codes import export as codes
from patcher.engine import apply_sets
from patcher.engine.application import SetApplication
from patcher.errors import BadInputError, NeedsPersonError, join_truncated
from patcher.fs.locks import lock_path
from patcher.fs.paths import StrPath
from patcher.fs.transaction import commit_edits, compute_digest, recover_interrupted_write
from patcher.git.discovery import open_repository
from patcher.git.revisions import check_new_branch, require_commit, resolve_commit
from patcher.git.runner import Repository
from patcher.patchfiles.format_patch import format_author, format_patches, is_unmodified_export
from patcher.patchfiles.mail import CommitMetadata
from patcher.patchfiles.writer import PendingCommit, write_commits
from patcher.progress import Progress
from patcher.releases.commit_snapshot import CommitSnapshot
from patcher.releases.identity import require_identity
from patcher.releases.release import Release
from patcher.releases.request import ReleaseRequest
from patcher.report import Report
from patcher.sets.catalog import Selection
from patcher.sets.manifest import MANIFEST_FILE_NAME
from patcher.targets.tree import Tree, resolve_target_release

_PATCH_FILE_GLOB = "[0-9][0-9][0-9][0-9]-*.patch"


def export_patches(
    target: Release | Tree | None,
    selection: Selection,
    *,
    out: StrPath | None = None,
    accept_review: bool = False,
    strict: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Write a numbered patch file for each set of `selection` to the directory `out`.

    The patches apply to `target`, which defaults to the newest base of the sets.
    """
    release = resolve_target_release(target or fetch_newest_base(selection.sets, progress))
    report, commits = _create_commits(release, selection, accept_review, strict, progress)
    if report.problems:
        return report
    default_directory = Path("build", f"export-{release.upstream}-{release.version}")
    output_directory = Path(out or default_directory).resolve()
    if output_directory.is_file():
        raise BadInputError(f"{output_directory} is a file. Pass a directory to --out.")
    filenames = [f"{number:04}-{name}.patch" for number, name in enumerate(commits, 1)]
    contents = format_patches(release, list(commits.values()))
    patch_files = dict(zip(filenames, contents, strict=True))
    report.tree = str(output_directory)
    report.written = _replace_patch_files(output_directory, patch_files)
    for name, filename in zip(commits, filenames, strict=True):
        report.add_diagnostics(codes.PATCH_FILE.create(name=name, filename=filename))
    return report


def export_branch(
    repository: StrPath,
    branch: str,
    selection: Selection,
    *,
    upstream: str | None = None,
    onto: str | None = None,
    accept_review: bool = False,
    strict: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Create `branch` in `repository`, with a commit for each set of `selection`.

    The branch starts at `onto`, or else at the tag of `upstream`, or else at HEAD.
    """
    clone = open_repository(repository)
    check_new_branch(clone, branch)
    request = ReleaseRequest.parse(upstream) if upstream else None
    if request and not onto:
        onto = _find_release_tag(clone, request)
        if onto is None:
            raise BadInputError(
                f"{repository} has no tag for {upstream}. "
                "Run `git fetch --tags` there, or pass a commit to --onto."
            )
    snapshot = CommitSnapshot(clone, require_commit(clone, onto or "HEAD"))
    name, version = snapshot.read_identity(request)
    release = snapshot.store_as_release(require_identity(name, version, str(repository)))
    report, commits = _create_commits(release, selection, accept_review, strict, progress)
    if not report.problems:
        write_commits(clone, branch, list(commits.values()), snapshot.commit)
        report.tree, report.written = str(clone.directory), True
    return report


def _find_release_tag(repository: Repository, request: ReleaseRequest) -> str | None:
    """Return the tag `vVERSION` or `VERSION` for an exact `request`, if `repository` has one."""
    if request.version is None:
        return None
    tags = f"refs/tags/v{request.version}", f"refs/tags/{request.version}"
    return next((tag for tag in tags if resolve_commit(repository, tag)), None)


def _replace_patch_files(directory: Path, patch_files: Mapping[str, bytes]) -> bool:
    """Replace any earlier export in `directory`, and return whether a file changed."""
    with lock_path(directory):
        recover_interrupted_write(directory)
        # `git am *.patch` would also apply a file that is left from an earlier export.
        old_files = {file.name: file.read_bytes() for file in directory.glob(_PATCH_FILE_GLOB)}
        modified_names = [
            name for name, content in old_files.items() if not is_unmodified_export(content)
        ]
        if modified_names:
            raise NeedsPersonError(
                f"{directory} contains patch files that were edited or that vpatch did not write: "
                f"{join_truncated(modified_names)}. Move them, or pass another directory to --out."
            )
        edits = {**dict.fromkeys(old_files), **patch_files}
        expected_digests = {name: compute_digest(old_files.get(name)) for name in edits}
        return commit_edits(directory, edits, expected=expected_digests)


def _create_commits(
    release: Release,
    selection: Selection,
    accept_review: bool,
    strict: bool,
    progress: Progress | None,
) -> tuple[Report, dict[str, PendingCommit]]:
    """Apply `selection` in memory. Return the report, and each non-empty commit by set name."""
    result = apply_sets(
        release,
        release.upstream,
        release.version,
        selection,
        accept_review,
        progress,
        strict=strict,
    )
    report = result.report
    commits = {
        application.name: commit
        for application in result.applications
        if (commit := _create_commit(application)).paths
    }
    if not commits and not report.problems:
        report.add_diagnostics(
            codes.NO_CHANGES.create(upstream=release.upstream, version=release.version)
        )
    if any(application.unshipped_diffs for application in result.applications):
        report.add_diagnostics(codes.UNSHIPPED_FILES_OMITTED.create())
    return report, commits


def _create_commit(application: SetApplication) -> PendingCommit:
    """Return a set's commit, dated by its manifest's `date` or else its modification time."""
    patch_set = application.planned_set.patch_set
    manifest_file = patch_set.directory / MANIFEST_FILE_NAME
    if patch_set.date:
        try:
            author_date = datetime.fromisoformat(patch_set.date)
        except ValueError:
            raise BadInputError(
                f"{manifest_file}: 'date' is {patch_set.date!r}, which is not an ISO 8601 time. "
                'Write it like "2026-01-31T09:00:00+01:00".'
            ) from None
    else:
        author_date = datetime.fromtimestamp(manifest_file.stat().st_mtime)
    return PendingCommit(
        application.after.files,
        application.after.list_changed_paths(application.before),
        CommitMetadata(patch_set.summary, patch_set.why).message,
        format_author(patch_set.author, author_date),
    )
