"""A plugin's file with its merged functions and updated imports, as it is verified."""

import ast
import re
from collections.abc import Sequence

from patcher._util.line_diff import LineChange, diff_lines
from patcher.merge import edit_imports, encode_with_escapes, find_statement_lines
from patcher.plugins.analysis.program import PluginProgram
from patcher.plugins.clones.excerpts import LineEdit, apply_line_edits, get_function_at
from patcher.plugins.clones.functions import FunctionText, extract_functions
from patcher.plugins.refresh.clone_merge import CloneMerge
from patcher.semantic.program import get_module_name
from patcher.semantic.scopes import SourceModule
from patcher.syntax.nodes import get_line_range
from patcher.syntax.source import decode_source, parse_source, split_lines


class RefreshedFile:
    """The file at the import path `path`, after the `merges` of its clones.

    The constructor raises `UnicodeEncodeError` if the file's encoding cannot represent the merged
    code, and `ParseError` if the result cannot be parsed.
    """

    def __init__(self, path: str, merges: Sequence[CloneMerge], program: PluginProgram) -> None:
        self.path = path
        self.changed_merges = [merge for merge in merges if merge.is_changed]
        self.unchanged_merges = [merge for merge in merges if not merge.is_changed]
        self.original_text, self.encoding = decode_source(program.plugin_files[path])
        text = self.original_text.removesuffix("\n") + "\n"
        # Several functions may share a qualified name, as the accessors of a property do.
        functions = extract_functions(path, text)
        self._occurrence_indexes = {
            merge: _list_definition_lines(merge, functions).index(merge.clone.plugin_function.line)
            for merge in self.changed_merges
        }
        self.text = self._apply_merges(text, program)
        """Has no conflict markers: a function with a conflict keeps its original text."""
        self.line_ranges = self._find_line_ranges(self.text)
        """The lines of each changed function in `text`."""
        self.encoding.encode("".join(merge.merged_text for merge in self.changed_merges))

    def encode_text(self) -> bytes:
        return encode_with_escapes(self.text, self.encoding)

    def find_merge_at(self, line: int) -> CloneMerge | None:
        """Return the merge of the changed function that contains `line` of `text`."""
        return next((merge for merge, lines in self.line_ranges.items() if line in lines), None)

    def find_changes_at(self, merge: CloneMerge, line: int) -> list[LineChange]:
        """Return the changes of `merge` that overlap the statement at `line` of `text`."""
        function_lines = self.line_ranges[merge]
        if line not in function_lines:
            return []
        statement_indexes = find_statement_lines(self.text, line)
        function_index = function_lines.start - 1
        start = statement_indexes.start - function_index
        stop = statement_indexes.stop - function_index
        changes = list_applied_changes(merge)
        return [change for change in changes if change.new.start < stop and start < change.new.stop]

    def _apply_merges(self, text: str, program: PluginProgram) -> str:
        """Return `text` with the merged functions, their imports, and no newly unused import."""
        edits = [
            LineEdit(lines, merge.merged_text)
            for merge, lines in self._find_line_ranges(text).items()
            if not merge.has_conflict_markers
        ]
        merged_text = apply_line_edits(parse_source(text), edits)
        unused_names = _collect_used_words(text) - _collect_used_words(merged_text)
        for merge in self.changed_merges:
            # This also covers the code between conflict markers.
            unused_names -= set(re.findall(r"\w+", merge.merged_text))
        removed_names = {
            name for name in unused_names if not _may_be_reexported(name, self.path, program)
        }
        added_imports = []
        for merge in self.changed_merges:
            added_imports += merge.imports.added
            removed_names |= merge.imports.broken_names
        return edit_imports(merged_text, self.path, added_imports, removed_names)

    def _find_line_ranges(self, text: str) -> dict[CloneMerge, range]:
        module = SourceModule(get_module_name(self.path), self.path, parse_source(text))
        functions = extract_functions(self.path, text)
        line_ranges = {}
        for merge, index in self._occurrence_indexes.items():
            function = get_function_at(module, _list_definition_lines(merge, functions)[index])
            line_ranges[merge] = get_line_range(function.node)
        return line_ranges


def list_applied_changes(merge: CloneMerge) -> list[LineChange]:
    """Return the line changes that `merge` makes to its function in `RefreshedFile.text`."""
    if merge.has_conflict_markers:
        return []
    return diff_lines(split_lines(merge.original_text), split_lines(merge.merged_text))


def _list_definition_lines(merge: CloneMerge, functions: list[FunctionText]) -> list[int]:
    """Return the lines of the `functions` that have the qualified name of the merged function."""
    location = merge.clone.plugin_function.location
    return [function.line for function in functions if function.location == location]


def _collect_used_words(text: str) -> set[str]:
    """Return the names in `text`, and the words in strings, as in `__all__` or an annotation."""
    words: set[str] = set()
    for node in ast.walk(parse_source(text).tree):
        match node:
            case ast.Name(name):
                words.add(name)
            case ast.Constant(str(value)) if "\n" not in value:
                words.update(re.findall(r"\w+", value))
    return words


def _may_be_reexported(name: str, path: str, program: PluginProgram) -> bool:
    """Return whether another module may access `name` through the plugin's module at `path`."""
    module_name = get_module_name(path)
    if not module_name.replace(".", "").isidentifier():
        return False
    last_name = module_name.rpartition(".")[2]
    import_regex = (
        rf"from (?:{module_name}|\.[\w.]*{last_name}) import (?:\([^)]*|.*)(?:\b{name}\b|\*)"
    )
    access_regex = rf"{import_regex}|{last_name}\.{name}\b"
    return path.endswith("__init__.py") or bool(
        program.search_plugin_paths(last_name, access_regex)
    )
