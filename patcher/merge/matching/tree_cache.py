"""Parse the files of the base and of ours on demand, and search ours for moved code."""

import re
from collections import Counter
from collections.abc import Iterable

from patcher._util.operation_cache import cache_per_operation
from patcher.fs.views import Files
from patcher.merge.matching.config import MATCHER_CONFIG
from patcher.merge.matching.move_detection import find_moved_module
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.tree.statement_parser import parse_statement_tree
from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.syntax.source import ParseError

_DEFINITION_START = re.compile(rb"\n[ \t]*+(?:async )?((?:def|class) \w+)")


class TreeCache:
    """The statement trees of one merge. A file that does not exist has an empty tree."""

    def __init__(self, base_files: Files, our_files: Files) -> None:
        self._base_files, self._our_files = base_files, our_files
        self.our_matching = NodeMatching()
        """From the base to ours, for all files."""
        self._base_modules: dict[str, StatementNode] = {}
        self._our_modules: dict[str, StatementNode] = {}
        self._added_line_indexes: dict[str, _AddedLineIndex] = {}

    def get_base_module(self, import_path: str) -> StatementNode:
        if import_path not in self._base_modules:
            content = self._base_files.read(self._base_files.to_tree_path(import_path)) or b""
            self._base_modules[import_path] = parse_statement_tree(content, import_path)
        return self._base_modules[import_path]

    def get_our_module(self, tree_path: str) -> StatementNode:
        if tree_path not in self._our_modules:
            content = self._our_files.read(tree_path) or b""
            self._our_modules[tree_path] = parse_statement_tree(content, tree_path)
        return self._our_modules[tree_path]

    def find_our_version(self, import_path: str) -> StatementNode:
        """Return our version of the base's module `import_path`.

        That is the module with the same path, unless it is empty or a shim and its code has moved.
        """
        base_module = self.get_base_module(import_path)
        our_module = self.get_our_module(self._our_files.to_tree_path(import_path))
        if not base_module.children or (
            our_module.children and not _is_shim(our_module, base_module)
        ):
            return our_module
        modules = self.search_modules(base_module.walk(), import_path)
        candidates = [module for module in modules if module is not our_module]
        return find_moved_module(base_module, candidates, self.our_matching) or our_module

    def search_modules(
        self, base_nodes: Iterable[StatementNode], import_path: str
    ) -> list[StatementNode]:
        """Return our modules that have gained most of the lines of `base_nodes`, best first.

        The search covers the package of `import_path`. Each result is matched with its base.
        """
        package = import_path.partition("/")[0]
        if package not in self._added_line_indexes:
            index = _AddedLineIndex(self._base_files, self._our_files, package)
            self._added_line_indexes[package] = index
        content = "".join(node.header.text for node in base_nodes).encode()
        modules = []
        for tree_path in self._added_line_indexes[package].search_files(content):
            try:
                base_module = self.get_base_module(self._our_files.to_import_path(tree_path))
                our_module = self.get_our_module(tree_path)
            except ParseError:
                continue  # the nodes stay unmatched, which the merge reports
            if base_module.children:
                self.our_matching.match_nodes(base_module, our_module)
            modules.append(our_module)
        return modules


class _AddedLineIndex:
    """For each Python file of a package, the lines that it has in ours and not in the base."""

    def __init__(self, base_files: Files, our_files: Files, package: str) -> None:
        base_directory = base_files.get_package_directory(package)
        our_directory = our_files.get_package_directory(package)
        self._added_keys: dict[str, set[bytes]] = {}
        for path in sorted(our_files.list_paths()):
            if path.startswith(our_directory) and path.endswith(".py"):
                base = base_files.read(base_directory + path.removeprefix(our_directory)) or b""
                if (ours := our_files.read(path) or b"") != base:
                    self._added_keys[path] = _get_added_keys(base, ours)

    def search_files(self, content: bytes) -> list[str]:
        """Return the paths of the files that have gained most of `content`, best first."""
        config = MATCHER_CONFIG
        keys = {key for key in _get_index_keys(content) if len(key) >= config.min_index_key_length}
        hits = {
            path: shared_keys
            for path, added_keys in self._added_keys.items()
            if (shared_keys := keys & added_keys)
        }
        if not hits:
            return []
        # A key counts by its length, and for less the more files have gained it.
        file_counts = Counter(key for shared_keys in hits.values() for key in shared_keys)
        scores = {
            path: sum(len(key) / file_counts[key] for key in shared_keys)
            for path, shared_keys in hits.items()
        }
        ranking = sorted(scores, key=lambda path: -scores[path])[: config.max_candidate_file_count]
        min_score = max(
            config.min_candidate_file_score,
            scores[ranking[0]] / config.max_candidate_file_score_ratio,
        )
        return [path for path in ranking if scores[path] >= min_score]


# Cached across merges, because a rebase merges each set between the same two releases.
@cache_per_operation(maxsize=8192)
def _get_added_keys(base: bytes, ours: bytes) -> set[bytes]:
    return _get_index_keys(ours) - _get_index_keys(base)


def _get_index_keys(content: bytes) -> set[bytes]:
    """Return the stripped lines of `content`, and each `def NAME` and `class NAME` in it."""
    return {*map(bytes.strip, content.split(b"\n")), *_DEFINITION_START.findall(b"\n" + content)}


def _is_shim(our_module: StatementNode, base_module: StatementNode) -> bool:
    """Return whether `our_module` has lost most of the names that `base_module` declares."""
    base_names = _get_declared_names(base_module)
    retained_count = len(base_names & _get_declared_names(our_module))
    return retained_count < MATCHER_CONFIG.min_retained_ratio * len(base_names)


def _get_declared_names(module: StatementNode) -> set[str]:
    """Return the names of the global variables of `module`, and of its definitions at any depth."""
    statements = (node for node in module.children if node.kind is StatementKind.SIMPLE)
    variable_names = {node.subject_name for node in statements if node.subject_name.isidentifier()}
    return variable_names | {node.subject_name for node in module.walk() if node.is_definition}
