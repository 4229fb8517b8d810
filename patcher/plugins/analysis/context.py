"""The state of one analysis of a plugin against a release, with a bound on its memory."""

import gc
from collections.abc import Mapping

from patcher.merge import has_conflict_markers
from patcher.plugins.analysis.history import ReleaseHistory
from patcher.plugins.analysis.override_index import OverrideIndex
from patcher.plugins.analysis.program import PluginProgram
from patcher.plugins.analysis.reachability import ReachabilityAnalyzer
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.semantic.scopes import SourceModule
from patcher.syntax.source import ParseError, decode_source, parse_source

MAX_PARSED_SIZE = 10 * 2**20
"""The size of source text whose syntax trees stay cached. A tree takes about 35 times as much."""


class AnalysisContext:
    """Owns the caches for analyzing `plugin_files` against the target of `history`.

    Clearing the caches replaces `resolver` and `reachability`, and invalidates every module, scope
    and site that was obtained before. `overrides` stays valid.
    """

    def __init__(self, plugin_files: Mapping[str, bytes], history: ReleaseHistory) -> None:
        self.history = history
        self.program = PluginProgram(history.target, plugin_files)
        self.overrides = OverrideIndex()
        self.resolver = PluginResolver(self.program)
        self.reachability = ReachabilityAnalyzer(self.resolver)

    def parse_plugin_module(self, import_path: str) -> SourceModule:
        """Return the plugin's module at `import_path`, or raise `ParseError` with the reason."""
        if module := self.program.get_module_at(import_path):
            return module
        content = self.program.plugin_files[import_path]
        if has_conflict_markers(content):
            raise ParseError("the file has conflict markers")
        parse_source(decode_source(content)[0])  # raises the error that `get_module_at` suppressed
        raise ParseError("the file cannot be parsed")

    def evict_if_over_limit(self) -> None:
        """Clear the caches if the parsed source exceeds `MAX_PARSED_SIZE`."""
        if self.program.parsed_size + self.history.parsed_size > MAX_PARSED_SIZE:
            self.clear_caches()

    def clear_caches(self) -> None:
        """Free the syntax trees of the plugin and of every release."""
        self.program.clear_modules()
        self.history.clear_modules()
        self.resolver = PluginResolver(self.program)
        self.reachability = ReachabilityAnalyzer(self.resolver)
        gc.collect()


def to_parse_error(error: ParseError | RecursionError) -> ParseError:
    """Return `error` as a `ParseError`. Analyzing deeply nested code raises `RecursionError`."""
    if isinstance(error, RecursionError):
        return ParseError("the code is nested too deeply")
    return error
