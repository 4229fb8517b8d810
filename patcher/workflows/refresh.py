"""`vpatch refresh`: merge upstream's changes into the functions that a plugin has copied."""

from collections.abc import Iterator, Mapping, Sequence

from patcher._util.gc import pause_gc
from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.errors import BadInputError
from patcher.fs.locks import lock_path
from patcher.fs.paths import StrPath
from patcher.fs.transaction import commit_edits, compute_digest, recover_interrupted_write
from patcher.plugins.clones.selection import PluginSelection
from patcher.plugins.plugin import Plugin
from patcher.plugins.refresh.refresher import refresh_clones
from patcher.progress import Progress
from patcher.releases.release import Release
from patcher.report import Report
from patcher.statuses import Status
from patcher.targets.tree import Tree
from patcher.workflows.plugin_inputs import load_plugin_inputs


@pause_gc()
def refresh(
    plugin: StrPath,
    target: Release | Tree,
    only: Sequence[str] = (),
    *,
    bases: Sequence[Release] = (),
    accept_review: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Update the copies in the plugin at the path `plugin` to `target`, in place.

    `only` restricts this to some files, classes or functions. Each copy is one of the report's
    `sets`, with the release that it was copied from as its version.
    """
    inputs = load_plugin_inputs(plugin, target, bases, progress)
    release, compared_releases = inputs.history.target, inputs.history.releases
    if len(compared_releases) == 1:
        raise BadInputError(
            f"There is no other release of {release.upstream} to merge from. "
            "Pass the release that the code was copied from with --base."
        )
    selection = PluginSelection(only, inputs.plugin)
    result = refresh_clones(inputs.plugin, inputs.functions, selection, inputs.history)

    report = Report(
        release.upstream, str(release.version), str(inputs.plugin.root), result.clone_results
    )
    report.add_diagnostics(
        *_summarize_problems(report, accept_review=accept_review),
        *result.diagnostics,
        codes.COMPARED_RELEASES.create(versions=[other.version for other in compared_releases]),
    )
    if not dry_run:
        report.written = _write_edits(inputs.plugin, result.edits)
    return report


def _summarize_problems(report: Report, *, accept_review: bool) -> Iterator[Diagnostic]:
    for result in report.sets:
        if result.status is Status.CONFLICT:
            yield codes.COPY_HAS_CONFLICT.create(function=result.name)
        elif result.status is Status.REVIEW and not accept_review:
            yield codes.COPY_NEEDS_REVIEW.create(function=result.name)
    if {result.status for result in report.sets} == {Status.UNSUPPORTED}:
        yield codes.ALL_COPIES_UNSUPPORTED.create(version=report.version)


def _write_edits(plugin: Plugin, edits: Mapping[str, bytes]) -> bool:
    """Write `edits`, which are keyed by import path, unless a file has changed since it was read.

    Return whether anything was written.
    """
    relative_paths, root = plugin.relative_paths, plugin.root.resolve()
    contents = {relative_paths[path]: content for path, content in edits.items()}
    digests = {relative_paths[path]: compute_digest(plugin.contents[path]) for path in edits}
    with lock_path(root):
        recover_interrupted_write(root)
        return commit_edits(root, contents, expected=digests)
