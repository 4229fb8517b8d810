"""Three-way merges: on syntax trees for Python, and on lines for other files.

The three versions have git's names. Ours receives the result, and is usually an upstream release.
Theirs is the base with the change that is merged. `merge_three_way` runs these steps:

1. `file_merge`: copy, delete and rename files, and merge those that are not Python.
2. `tree`: parse each version of a Python file into a lossless tree of statements.
3. `matching`: match the statements of the base with those of ours and of theirs.
4. `edit_script`: compute the edits from the base to theirs, and apply each to our tree.
5. `expressions`: merge within a statement that both sides edited.
6. `repair`: verify the result, and repair its imports.
7. `validation`: check the result against both sides, independently of steps 2 to 5.
8. `merged_file`: insert the conflict markers, and give each diagnostic its line.
"""

lazy from patcher.merge.conflict_markers import (
    ConflictLabels,
    has_conflict_markers,
    has_new_conflict_markers,
)
lazy from patcher.merge.diagnostics import SideNames
lazy from patcher.merge.function_merge import FunctionMergeResult, FunctionSource, merge_function
lazy from patcher.merge.import_editing import ImportRequest, edit_imports
lazy from patcher.merge.merged_file import add_conflict_markers, encode_with_escapes
lazy from patcher.merge.repair.verifier import find_statement_lines
lazy from patcher.merge.three_way import MergeResult, merge_three_way

__all__ = [
    "ConflictLabels",
    "FunctionMergeResult",
    "FunctionSource",
    "ImportRequest",
    "MergeResult",
    "SideNames",
    "add_conflict_markers",
    "edit_imports",
    "encode_with_escapes",
    "find_statement_lines",
    "has_conflict_markers",
    "has_new_conflict_markers",
    "merge_function",
    "merge_three_way",
]
