"""Refresh the selected clones of a plugin in memory: detect, merge, verify and render."""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.plugins.analysis.context import AnalysisContext, to_parse_error
from patcher.plugins.analysis.history import ReleaseHistory
from patcher.plugins.clones.detection import Clone, detect_clones
from patcher.plugins.clones.functions import FunctionText
from patcher.plugins.clones.search import CandidateSearch
from patcher.plugins.clones.selection import PluginSelection
from patcher.plugins.plugin import Plugin
from patcher.plugins.refresh.clone_merge import CloneMerge, merge_clone
from patcher.plugins.refresh.refreshed_file import RefreshedFile
from patcher.plugins.refresh.renderer import build_file_result, render_file
from patcher.plugins.refresh.verification import verify_refreshed_files
from patcher.report import FileResult, SetResult
from patcher.syntax.source import ParseError

_MAX_REFERENCING_FILES = 8
"""A name that more of the plugin's files contain is too common to find its patches by."""


class RefreshResult(NamedTuple):
    clone_results: list[SetResult]
    """One for each clone, with the clone's base as its version."""
    diagnostics: list[Diagnostic]
    """Those that are not about one clone."""
    edits: dict[str, bytes]
    """The new content of each changed file, by import path."""


def refresh_clones(
    plugin: Plugin,
    functions: list[FunctionText],
    selection: PluginSelection,
    history: ReleaseHistory,
) -> RefreshResult:
    """Merge upstream's changes into the clones among the selected `functions` of `plugin`."""
    context = AnalysisContext(plugin.contents, history)
    clones_by_path = _detect_clones_by_path(selection.select_functions(functions), context)
    merges: list[CloneMerge] = []
    files: list[RefreshedFile] = []
    diagnostics: list[Diagnostic] = []
    # A selected file without clones is parsed too, because a syntax error may be hiding them.
    for path in dict.fromkeys([*clones_by_path, *selection.list_whole_files()]):
        relative_path = plugin.relative_paths[path]
        try:
            context.evict_if_over_limit()
            context.parse_plugin_module(path)
            file_merges = [
                merge_clone(clone, relative_path, context.resolver, history)
                for clone in clones_by_path.get(path, ())
            ]
            if any(merge.is_changed for merge in file_merges):
                files.append(RefreshedFile(path, file_merges, context.program))
            merges += file_merges
        except (ParseError, RecursionError) as error:
            cause = to_parse_error(error)
            diagnostics.append(
                codes.FILE_UNPARSABLE.create(
                    path=relative_path, line=cause.line, reason=cause.reason
                )
            )
        except UnicodeEncodeError as error:
            diagnostics.append(
                codes.FILE_UNENCODABLE.create(path=relative_path, encoding=error.encoding)
            )

    verifications = verify_refreshed_files(files, context)
    edits: dict[str, bytes] = {}
    file_results: dict[CloneMerge, FileResult] = {}
    for file in files:
        rendered = render_file(
            file, verifications[file.path], plugin.relative_paths, history.target
        )
        edits[file.path] = rendered.content
        file_results |= rendered.results
        diagnostics += rendered.diagnostics
    clone_results = [
        _build_clone_result(merge, file_results.get(merge), plugin) for merge in merges
    ]
    return RefreshResult(clone_results, diagnostics, edits)


def _detect_clones_by_path(
    functions: list[FunctionText], context: AnalysisContext
) -> dict[str, list[Clone]]:
    _index_related_modules(functions, context)
    search = CandidateSearch(functions, context.history.releases)
    clones_by_path = defaultdict(list)
    for clone in detect_clones(search, context.overrides.overridden_functions, context.history):
        clones_by_path[clone.plugin_function.location.path].append(clone)
    return clones_by_path


def _index_related_modules(functions: list[FunctionText], context: AnalysisContext) -> None:
    """Index the modules that define `functions`, or that may install them as monkey patches."""
    paths = {function.location.path for function in functions}
    for name in {function.location.symbol.partition(".")[0] for function in functions}:
        referencing_paths = context.program.search_plugin_paths(name, name)
        if len(referencing_paths) <= _MAX_REFERENCING_FILES:
            paths.update(referencing_paths)
    for path in sorted(paths):
        with suppress(ParseError, RecursionError):
            context.evict_if_over_limit()
            context.overrides.index_module(context.parse_plugin_module(path), context.resolver)


def _build_clone_result(
    merge: CloneMerge, file_result: FileResult | None, plugin: Plugin
) -> SetResult:
    """Return the result of `merge`. `file_result` is None if its whole file is unchanged."""
    path, symbol = merge.clone.plugin_function.location
    if file_result is None:
        relative_path = plugin.relative_paths[path]
        file_result = build_file_result(merge, relative_path, merge.first_line, merge.merged_text)
    return SetResult(symbol, str(merge.clone.base.version), file_result.status, [file_result])
