"""`vpatch adopt`: convert a plugin's copies and monkey patches to a set with only their changes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from patcher._util.gc import pause_gc
from patcher.diagnostics.codes import plugins as codes
from patcher.errors import BadInputError, join_truncated
from patcher.fs.paths import StrPath
from patcher.fs.views import PatchedFiles
from patcher.patchfiles.writer import render_import_path_diff
from patcher.plugins.adopt.adopter import adopt_selection
from patcher.plugins.analysis.context import AnalysisContext, to_parse_error
from patcher.plugins.clones.selection import PluginSelection
from patcher.progress import Progress
from patcher.releases.release import Release
from patcher.report import Report, SetResult
from patcher.sets.names import derive_set_name, validate_set_name
from patcher.statuses import Status
from patcher.syntax.source import ParseError
from patcher.targets.tree import Tree
from patcher.workflows.imports.commands import import_patches
from patcher.workflows.imports.options import ImportOptions
from patcher.workflows.plugin_inputs import load_plugin_inputs

_INITIAL_SET_VERSION = "1.0.0"
_MAX_SELECTORS_IN_SUMMARY = 3


@pause_gc()
def adopt(
    plugin: StrPath,
    target: Release | Tree,
    what: Sequence[str] = (),
    *,
    name: str | None = None,
    patches: StrPath | None = None,
    bases: Sequence[Release] = (),
    accept_review: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Write the new set `name` for `target` from the files, classes or functions `what`.

    `what` may be empty if the path `plugin` is a file. The plugin is never modified, and nothing
    is written if the report has problems.
    """
    plugin_path = Path(plugin)
    if not what and plugin_path.is_dir():
        raise BadInputError(f"{plugin_path}: nothing is selected. Name a file, class or function.")
    inputs = load_plugin_inputs(plugin_path, target, bases, progress)
    release, selectors = inputs.history.target, what or [plugin_path.name]
    name = validate_set_name(_derive_default_name(selectors[0]) if name is None else name)
    try:
        context = AnalysisContext(inputs.plugin.contents, inputs.history)
        adoption = adopt_selection(
            PluginSelection(selectors, inputs.plugin), inputs.functions, context
        )
    except (ParseError, RecursionError) as error:
        raise BadInputError(
            f"Cannot adopt {join_truncated(selectors)}: {to_parse_error(error)}. "
            "Fix the code first."
        ) from None
    if not adoption.file_results:
        raise BadInputError(
            f"{join_truncated(selectors)}: contains no copy, override or monkey patch of "
            f"{release.upstream} {release.version}. Run `vpatch audit` to list the copies."
        )

    result = SetResult(
        name,
        _INITIAL_SET_VERSION,
        adoption.status,
        adoption.file_results,
        diagnostics=adoption.diagnostics,
    )
    report = Report(release.upstream, str(release.version), sets=[result])
    if result.status is Status.UPSTREAMED:
        report.add_diagnostics(codes.NOTHING_TO_ADOPT.create())
    elif result.status is Status.CONFLICT:
        report.add_diagnostics(codes.SET_HAS_CONFLICT.create(name=name))
    elif result.status is Status.REVIEW and not accept_review:
        report.add_diagnostics(codes.SET_NEEDS_REVIEW.create(name=name))
    if report.problems:
        return report

    plugin_name = inputs.plugin.root.resolve().name
    summary = f"Adopted from {plugin_name}: {join_truncated(selectors, _MAX_SELECTORS_IN_SUMMARY)}"
    with TemporaryDirectory(prefix="vpatch-") as directory:
        patch_file = Path(directory, "adopted.patch")
        patch_file.write_bytes(_render_patch(summary, release, adoption.edits))
        import_report = import_patches(
            [patch_file], [release], name=name, options=ImportOptions(patches), progress=progress
        )
    report.written = import_report.written
    report.add_diagnostics(
        *(diagnostic for diagnostic in import_report.diagnostics if diagnostic.status.is_blocking)
    )
    result.add_diagnostics(*import_report.sets[0].diagnostics)
    return report


def _derive_default_name(selector: str) -> str:
    """Return a set name such as `recompute-scheduler` for a file or a class in `selector`."""
    stem = Path(selector.rpartition("::")[2]).name.removesuffix(".py")
    return derive_set_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem), ())


def _render_patch(summary: str, release: Release, edits: Mapping[str, bytes]) -> bytes:
    """Return `edits` of `release` as a patch file, with `summary` on one line as its subject."""
    header = f"Subject: {' '.join(summary.split())}\n\n".encode(errors="replace")
    return header + render_import_path_diff(release, PatchedFiles(release, edits), edits)
