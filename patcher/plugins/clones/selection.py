"""Resolve the selectors that name the part of a plugin to refresh or adopt."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from patcher.errors import BadInputError, suggest_close_match
from patcher.plugins.analysis.override_index import SymbolLocation
from patcher.plugins.clones.functions import FunctionText
from patcher.plugins.plugin import Plugin


class Selector(NamedTuple):
    """A file or directory, a class or function, or both as `FILE::NAME`."""

    text: str
    path: str
    """Consecutive components of a path. If empty, every file matches."""
    symbol: str
    """Consecutive components of a qualified name. If empty, every symbol matches."""

    @classmethod
    def parse(cls, text: str) -> Selector:
        path, _, symbol = text.rpartition("::")
        if not path and (symbol.endswith(".py") or "/" in symbol):
            return cls(text, path=symbol, symbol="")
        return cls(text, path=path, symbol=symbol)

    def may_be_patched_in(self, content: bytes) -> bool:
        """Return whether `content` assigns an attribute of this name, or has it in a string."""
        if not self.symbol:
            return False
        patch_regex = rf"""\.{re.escape(self.symbol.rpartition(".")[2])}(?: =|["'])"""
        return re.search(patch_regex.encode(errors="replace"), content) is not None


class PluginSelection:
    """The part of `plugin` that any of `selectors` matches, or all of it if there are none."""

    def __init__(self, selectors: Sequence[str], plugin: Plugin) -> None:
        self._plugin = plugin
        self._selectors = [Selector.parse(text) for text in selectors or [""]]

    def includes(self, location: SymbolLocation) -> bool:
        return any(self._matches(selector, location) for selector in self._selectors)

    def list_whole_files(self) -> list[str]:
        """Return the import paths of the files that are selected as a whole."""
        paths = self._plugin.relative_paths
        return [path for path in paths if self.includes(SymbolLocation(path, ""))]

    def list_related_files(self, functions: list[FunctionText]) -> list[str]:
        """Return the files that are selected, define `functions`, or may contain a related patch.

        A related patch installs one of `functions` or its class, or targets a selected symbol.
        """
        paths = {*self.list_whole_files(), *(function.location.path for function in functions)}
        names = {function.location.symbol.partition(".")[0] for function in functions}
        assignment_regex = rf"= [\w.(\s]*\b(?:{'|'.join(names)})\b".encode()
        for path, content in self._plugin.contents.items():
            patches_selected_symbol = any(
                selector.may_be_patched_in(content) for selector in self._selectors
            )
            if patches_selected_symbol or (names and re.search(assignment_regex, content)):
                paths.add(path)
        return sorted(paths)

    def select_functions(
        self, functions: list[FunctionText], *, allow_patch_targets: bool = False
    ) -> list[FunctionText]:
        """Return the selected `functions`. Raise `BadInputError` if a selector matches nothing.

        With `allow_patch_targets`, a selector may instead name the target of a monkey patch.
        """
        plugin = self._plugin
        locations = [function.location for function in functions]
        locations += [SymbolLocation(path, "") for path in plugin.relative_paths]
        for selector in self._selectors:
            if any(self._matches(selector, location) for location in locations):
                continue
            if allow_patch_targets and any(
                map(selector.may_be_patched_in, plugin.contents.values())
            ):
                continue
            if selector.symbol:
                suggestion = suggest_close_match(
                    selector.symbol, (symbol for _, symbol in locations)
                )
            else:
                suggestion = suggest_close_match(selector.text, plugin.relative_paths.values())
            raise BadInputError(
                f"{plugin.root}: no file, class or function matches '{selector.text}'."
                f"{suggestion} Run `vpatch audit` to list the copies."
            )
        return [function for function in functions if self.includes(function.location)]

    def _matches(self, selector: Selector, location: SymbolLocation) -> bool:
        if selector.symbol and f".{selector.symbol}." not in f".{location.symbol}.":
            return False
        if not selector.path:
            return True
        relative_path = self._plugin.relative_paths.get(location.path, location.path)
        absolute_path = (self._plugin.root / relative_path).absolute().as_posix()
        return f"/{selector.path.removeprefix('./').strip('/')}/" in f"{absolute_path}/"
