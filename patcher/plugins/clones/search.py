"""Find clone candidates: upstream functions that share source lines with a plugin function."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from heapq import nlargest
from typing import NamedTuple

from patcher._util.operation_cache import operation_scope
from patcher._util.process import run_in_subprocess
from patcher.plugins.analysis.override_index import SymbolLocation
from patcher.plugins.clones.config import CLONE_MATCHER
from patcher.plugins.clones.functions import FunctionText, extract_index_lines, read_functions
from patcher.releases.release import Release

MIN_FUNCTIONS_FOR_SUBPROCESS = 200
"""A plugin with fewer functions is audited before a second interpreter has started."""

type _FileKey = tuple[str, bytes]
"""The import path of a file and the digest of its content."""


class _LineMatch(NamedTuple):
    plugin_function: FunctionText
    upstream_function: FunctionText
    shared_line_count: int


class CandidateSearch:
    """The candidates in each of `releases` for each of `plugin_functions`.

    Most files are identical in consecutive releases, so results are cached by content.
    """

    def __init__(self, plugin_functions: list[FunctionText], releases: Sequence[Release]) -> None:
        self.plugin_functions = plugin_functions
        self._functions_by_line = _build_line_index(plugin_functions)
        self._matches_by_file: dict[_FileKey, list[_LineMatch]] = {}
        self._functions_by_file: dict[_FileKey, dict[str, FunctionText]] = {}
        self.candidates = [self._search_release(release) for release in releases]
        """For each release, in order, the best candidates for each plugin function."""

    def find_function(self, release: Release, location: SymbolLocation) -> FunctionText | None:
        """Return the function at `location` in `release`. Equal files give the same instance."""
        content = release.read(release.to_tree_path(location.path)) or b""
        if f"def {location.symbol.rpartition('.')[2]}".encode() not in content:
            return None
        return self._get_file_functions(location.path, content).get(location.symbol)

    def _search_release(self, release: Release) -> dict[FunctionText, list[FunctionText]]:
        matches_by_function = defaultdict(list)
        for tree_path, content in release.iter_python_files():
            path = release.to_import_path(tree_path)
            key = path, sha256(content).digest()
            if key not in self._matches_by_file:
                self._matches_by_file[key] = list(self._search_file(path, content))
            for match in self._matches_by_file[key]:
                matches_by_function[match.plugin_function].append(match)
        limit = CLONE_MATCHER.max_candidates_per_release
        return {
            function: [
                match.upstream_function for match in nlargest(limit, matches, key=_score_match)
            ]
            for function, matches in matches_by_function.items()
        }

    def _search_file(self, path: str, content: bytes) -> Iterator[_LineMatch]:
        file_lines = self._functions_by_line.keys() & map(bytes.strip, content.split(b"\n"))
        if not any(self._iter_matching_functions(file_lines)):
            return
        for upstream_function in self._get_file_functions(path, content).values():
            lines = file_lines & extract_index_lines(upstream_function.code)
            for plugin_function, shared_line_count in self._iter_matching_functions(lines):
                yield _LineMatch(plugin_function, upstream_function, shared_line_count)

    def _iter_matching_functions(self, lines: set[bytes]) -> Iterator[tuple[FunctionText, int]]:
        """Yield each plugin function that contains enough of `lines`, with their count."""
        counts = Counter(function for line in lines for function in self._functions_by_line[line])
        for function, count in counts.items():
            if (
                count >= CLONE_MATCHER.min_shared_line_count
                and count >= CLONE_MATCHER.min_shared_line_ratio * len(function.index_lines)
            ):
                yield function, count

    def _get_file_functions(self, path: str, content: bytes) -> dict[str, FunctionText]:
        """Return a file's functions by symbol. Of overloads or property accessors, the longest."""
        key = path, sha256(content).digest()
        if key not in self._functions_by_file:
            functions = sorted(
                read_functions(path, content), key=lambda function: len(function.code)
            )
            self._functions_by_file[key] = {
                function.location.symbol: function for function in functions
            }
        return self._functions_by_file[key]


@contextmanager
def start_candidate_search(
    plugin_functions: list[FunctionText], releases: Sequence[Release]
) -> Iterator[Callable[[], CandidateSearch]]:
    """Yield a function that returns the search. For a large plugin, it runs in a subprocess."""
    search = partial(_search_and_tokenize, plugin_functions, releases)
    if len(plugin_functions) < MIN_FUNCTIONS_FOR_SUBPROCESS:
        yield search
    else:
        with run_in_subprocess(search, "searches for copies") as wait_for_search:
            yield wait_for_search


def _search_and_tokenize(
    plugin_functions: list[FunctionText], releases: Sequence[Release]
) -> CandidateSearch:
    """Run the search, and fill the cached `statements` that the caller will compare."""
    with operation_scope():
        search = CandidateSearch(plugin_functions, releases)
        for release_candidates in search.candidates:
            for plugin_function, candidates in release_candidates.items():
                for function in (plugin_function, *candidates):
                    _ = function.statements
    return search


def _build_line_index(functions: list[FunctionText]) -> dict[bytes, list[FunctionText]]:
    """Return the functions that contain each index line, omitting lines that too many contain."""
    functions_by_line = defaultdict(list)
    for function in functions:
        for line in function.index_lines:
            functions_by_line[line].append(function)
    return {
        line: containing_functions
        for line, containing_functions in functions_by_line.items()
        if len(containing_functions) <= CLONE_MATCHER.max_functions_per_index_line
    }


def _score_match(match: _LineMatch) -> int:
    """Return the number of shared lines. An equal name counts as one more."""
    if match.plugin_function.name == match.upstream_function.name:
        return match.shared_line_count + 1
    return match.shared_line_count
