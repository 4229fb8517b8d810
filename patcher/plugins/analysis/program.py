"""A plugin and a release as one program, with an inverted index for text searches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, takewhile

from patcher.fs.views import PatchedFiles
from patcher.releases.release import Release
from patcher.semantic.program import Program, split_words
from patcher.semantic.scopes import SourceModule


class PluginProgram(Program):
    """The modules of `release`, and `plugin_files` by import path.

    Searches cover both, because either may subclass the other or assign its attributes.
    """

    def __init__(self, release: Release, plugin_files: Mapping[str, bytes]) -> None:
        # Make each top-level directory of the plugin importable as a package.
        package_markers = {
            f"{path.partition('/')[0]}/__init__.py": b"" for path in plugin_files if "/" in path
        }
        super().__init__(PatchedFiles(release, {**package_markers, **plugin_files}))
        self.release = release
        self.plugin_files = plugin_files
        self._search_results: dict[tuple[str, str], list[str]] = {}

    def iter_candidate_files(
        self, word: str, near: SourceModule | None
    ) -> Iterator[tuple[str, bytes]]:
        """Yield the files that contain the last identifier in `word`, which must be complete."""
        for path in self.get_paths_containing(re.findall(r"\w+", word)[-1]):
            yield path, self.files.read(path) or b""

    def get_paths_containing(self, identifier: str) -> list[str]:
        """Return the files that contain `identifier`, with the plugin's files first."""
        return self._paths_by_word.get(identifier.encode(), [])

    def get_plugin_paths_containing(self, identifier: str) -> list[str]:
        return [path for path in self.get_paths_containing(identifier) if path in self.plugin_files]

    def search_plugin_paths(self, identifier: str, regex: str) -> list[str]:
        """Return the plugin's files that match `regex`. Every match must contain `identifier`."""
        key = identifier, regex
        if key not in self._search_results:
            paths = takewhile(self.plugin_files.__contains__, self.get_paths_containing(identifier))
            search = re.compile(regex.encode()).search
            self._search_results[key] = [path for path in paths if search(self.plugin_files[path])]
        return self._search_results[key]

    def iter_modules(self, paths: Iterable[str]) -> Iterator[SourceModule]:
        """Yield the module at each of `paths` that can be parsed."""
        return filter(None, map(self.get_module_at, paths))

    @cached_property
    def _paths_by_word(self) -> dict[bytes, list[str]]:
        """The inverted index. An audit searches too often to scan every file each time."""
        paths_by_word = defaultdict(list)
        for path, content in chain(self.plugin_files.items(), self.release.iter_python_files()):
            for word in set(split_words(content)):
                paths_by_word[word].append(path)
        return paths_by_word
