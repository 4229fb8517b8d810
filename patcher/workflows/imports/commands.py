"""The entry points of an import: create sets from patch files, or from a fork's commits."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from patcher._util.gc import pause_gc
from patcher._util.operation_cache import operation_scope
from patcher.authoring.staging import StagingArea, open_staging_area
from patcher.diagnostics.codes import authoring as codes
from patcher.engine.applier import SetApplier
from patcher.engine.base_cache import ReleaseView
from patcher.engine.report_builder import ReportBuilder
from patcher.errors import BadInputError
from patcher.fs.paths import StrPath
from patcher.git.discovery import open_repository
from patcher.patchfiles.fork_commits import read_commit_range
from patcher.patchfiles.prefixes import convert_to_import_paths
from patcher.patchfiles.upstreams import group_by_upstream
from patcher.progress import Progress
from patcher.releases.commit_snapshot import CommitSnapshot
from patcher.releases.release import Release
from patcher.report import Report
from patcher.sets.catalog import Catalog
from patcher.statuses import Status
from patcher.workflows.imports.importer import PatchImporter
from patcher.workflows.imports.options import ImportOptions
from patcher.workflows.imports.sources import SourcePatch, convert_commits, read_patch_files
from patcher.workflows.imports.target_selection import (
    ImportTarget,
    fetch_url_targets,
    find_fork_base,
    needs_version_search,
    resolve_target_releases,
)

_PATCHES_PER_NOTICE = 20


@operation_scope()
def import_patches(
    files: Sequence[StrPath],
    targets: Sequence[ImportTarget] = (),
    *,
    name: str | None = None,
    options: ImportOptions | None = None,
    progress: Progress | None = None,
) -> Report:
    """Create a set from each of `files`, or the one set `name` from all of them.

    A set gets a step for each of the `targets` that it changes. They are inferred if not given.
    """
    options, progress = options or ImportOptions(), progress or Progress()
    paths = [Path(file) for file in files]
    path_groups = [paths] if name else [[path] for path in paths]
    patches = [read_patch_files(group, name, options.exclude) for group in path_groups]
    file_diffs = [file_diff for patch in patches for file_diff in patch.file_diffs]
    version_hint = " ".join([*map(str, files), *(patch.metadata.message for patch in patches)])
    with open_staging_area(options.patches, progress) as staging:
        _check_set_names([patch.set_name for patch in patches], staging.catalog, options)
        targets = fetch_url_targets(targets, progress, record_url=options.record_url)
        releases = resolve_target_releases(
            targets, file_diffs, version_hint, staging.catalog, progress
        )
        return _create_sets(patches, releases, staging, options, progress)


@operation_scope()
def import_commits(
    repository: StrPath,
    revisions: str,
    target: ImportTarget | None = None,
    *,
    prefix: str | None = None,
    options: ImportOptions | None = None,
    progress: Progress | None = None,
) -> Report:
    """Create a set from each commit in `revisions`, a range such as `v0.16.0..main`.

    A set's name is `prefix` and its commit's subject. `target` defaults to the range's start.
    """
    options, progress = options or ImportOptions(), progress or Progress()
    fork = open_repository(repository)
    start_commit, commits = read_commit_range(fork, revisions)
    with open_staging_area(options.patches, progress) as staging:
        existing_names = [path.name for path in staging.catalog.directory.glob("*")]
        patches, diagnostics = convert_commits(commits, prefix, existing_names, options.exclude)
        if not patches:
            raise BadInputError(f"No commit in {revisions} changes a file. Specify another range.")
        _check_not_imported(patches, staging.catalog)

        file_diffs = [file_diff for patch in patches for file_diff in patch.file_diffs]
        if target is None or (isinstance(target, str) and needs_version_search(target)):
            start = CommitSnapshot(fork, start_commit)
            target = find_fork_base(start, target, file_diffs, progress) or target
        targets = fetch_url_targets(
            [target] if target else [], progress, record_url=options.record_url
        )
        releases = resolve_target_releases(targets, file_diffs, "", staging.catalog, progress)
        # A repository is one project, so none of its files belongs to another upstream.
        options = replace(options, keep_unshipped=True)
        report = _create_sets(patches, releases[:1], staging, options, progress)
    report.add_diagnostics(*diagnostics)
    return report


def _check_set_names(set_names: list[str], catalog: Catalog, options: ImportOptions) -> None:
    """Raise `BadInputError` unless each name is unused or, with `options.add`, is a user's set."""
    for name in set_names:
        directory = catalog.directory / name
        if set_names.count(name) > 1:
            raise BadInputError(f"Two patch files would both become the set {name}. Rename one.")
        if options.add:
            if name not in catalog.user_set_names:
                raise BadInputError(f"There is no set {directory} to add a diff to. Omit --add.")
        elif directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
            raise BadInputError(
                f"{directory} already exists. Choose another --name. To add a diff for another "
                "release to that set, use `vpatch import --add`."
            )


def _check_not_imported(patches: list[SourcePatch], catalog: Catalog) -> None:
    """Raise `BadInputError` if a set has the summary, author and date of one of `patches`."""
    set_by_commit = {
        (patch_set.summary, patch_set.author, patch_set.date): patch_set
        for patch_set in map(catalog.load_set, catalog.user_set_names)
    }
    for patch in patches:
        metadata = patch.metadata
        if existing_set := set_by_commit.get((metadata.summary, metadata.author, metadata.date)):
            raise BadInputError(
                f"{patch.source_label}: already imported as {existing_set.directory}. "
                "Start the range after that commit."
            )


@pause_gc()
def _create_sets(
    patches: list[SourcePatch],
    releases: list[Release],
    staging: StagingArea,
    options: ImportOptions,
    progress: Progress,
) -> Report:
    """Import `patches` onto each of `releases`, and write the sets unless there is a problem."""
    upstreams = [release.upstream for release in releases]
    report_builder = ReportBuilder(ReleaseView.from_release(releases[0]), strict=options.strict)
    for release in releases:
        importer = PatchImporter(
            staging,
            SetApplier.from_release(staging.catalog, release, progress),
            options,
            has_other_upstreams=len(releases) > 1,
        )
        for index, patch in enumerate(_restrict_to_release(patches, release, upstreams)):
            if index and index % _PATCHES_PER_NOTICE == 0:
                progress.notice(f"Applied {index} of {len(patches)} patches.")
            if not patch.file_diffs:
                continue
            application, is_accepted = importer.import_patch(patch)
            report_builder.add_set(application, accept_review=is_accepted)
            if not is_accepted:
                if labels := [later.source_label for later in patches[index + 1 :]]:
                    report_builder.add_diagnostics(
                        codes.LATER_PATCHES_SKIPPED.create(sources=labels)
                    )
                break
    if report_builder.has_only_status(Status.UPSTREAMED):
        report_builder.add_diagnostics(codes.NOTHING_TO_IMPORT.create())
    report = report_builder.build()
    if not report.problems or (options.keep_conflicts and not report_builder.has_strict_problems):
        report.written = staging.commit()
    if not report.written:
        report.sets = [result.without_transient_diagnostics() for result in report.sets]
    return report


def _restrict_to_release(
    patches: list[SourcePatch], release: Release, upstreams: list[str]
) -> list[SourcePatch]:
    """Return `patches` with only their file diffs for `release`, converted to import paths."""
    upstream_index = upstreams.index(release.upstream)
    groups = [group_by_upstream(patch.file_diffs, upstreams)[upstream_index] for patch in patches]
    if not any(groups):
        raise BadInputError(f"The patch changes no file of {release.upstream}. Omit that upstream.")
    # The path prefix is inferred once, from the files of all patches.
    converted_diffs = iter(convert_to_import_paths(list(chain.from_iterable(groups)), release))
    return [
        replace(patch, file_diffs=list(islice(converted_diffs, len(group))))
        for patch, group in zip(patches, groups, strict=True)
    ]
