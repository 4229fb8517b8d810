"""Three-way merge of one function, outside the file that defines it."""

from typing import NamedTuple

from patcher._util.operation_cache import operation_scope
from patcher.diagnostics import Diagnostic
from patcher.fs.views import InMemoryFiles
from patcher.merge.conflict_markers import ConflictLabels
from patcher.merge.diagnostics import DEFAULT_SIDE_NAMES, SideNames, rename_sides
from patcher.merge.matching.node_matching import NodeMatching
from patcher.merge.three_way import merge_three_way
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.equivalence import has_equivalent_header
from patcher.merge.tree.statement_parser import parse_statement_tree
from patcher.statuses import Status
from patcher.syntax.source import split_lines
from patcher.syntax.tokens import IndentedText, find_comments

_STUB_PATH = "f.py"
# A target that equals the base would be replaced without a merge, so this line makes it differ.
_OURS_ONLY_LINE = "import the_target\n"


class FunctionSource(NamedTuple):
    """One version of a function."""

    text: IndentedText
    free_names: frozenset[str]
    """The names that the function reads from enclosing scopes."""
    indent_unit: str = ""
    """The indentation of its body, relative to its header."""


class FunctionMergeResult(NamedTuple):
    text: str
    """The merged function, with conflict markers around each conflict."""
    status: Status
    diagnostics: list[Diagnostic]
    """Their lines count within `text`, and their path is a placeholder."""


@operation_scope()
def merge_function(
    *,
    base: FunctionSource,
    ours: FunctionSource,
    theirs: FunctionSource,
    class_name: str,
    labels: ConflictLabels,
    side_names: SideNames = DEFAULT_SIDE_NAMES,
) -> FunctionMergeResult:
    """Merge the change from `base` to `theirs` into `ours`.

    Each version is wrapped in a stub module that defines its free names. If `ours` is indented,
    the stub makes it a method of the class `class_name`. The diagnostics call the two sides by
    `side_names`.
    """
    indent = ours.text.indent
    free_names = {"Base", *base.free_names, *ours.free_names, *theirs.free_names}
    stub_lines = [f"{' = '.join(sorted(filter(str.isidentifier, free_names)))} = unknown()\n"]
    if indent:
        stub_lines.append(f"class {class_name}(Base):\n")
    stub = "".join(stub_lines)

    # Each version keeps its own indent unit, from which the merge derives how to reindent it.
    depth = max(len(indent) // len(ours.indent_unit), 1 if indent else 0)
    base_content, their_content = (
        (stub + version.text.reindent(version.indent_unit * depth)).encode()
        for version in (base, theirs)
    )
    our_content = (_OURS_ONLY_LINE + stub + ours.text.text).encode()
    result = merge_three_way(
        InMemoryFiles({_STUB_PATH: base_content}),
        {_STUB_PATH: _revert_formatting_changes(base_content, their_content)},
        InMemoryFiles({_STUB_PATH: our_content}),
        labels,
    )

    lines = split_lines((result.edits.get(_STUB_PATH) or our_content).decode())
    diagnostics = [
        rename_sides(diagnostic, side_names) for diagnostic in result.files[0].diagnostics
    ]
    for stub_line in (_OURS_ONLY_LINE, *stub_lines):
        index = lines.index(stub_line)
        del lines[index]
        diagnostics = [_shift_line(diagnostic, index + 1) for diagnostic in diagnostics]
    return FunctionMergeResult("".join(lines), result.files[0].status, diagnostics)


def _shift_line(diagnostic: Diagnostic, removed_line_number: int) -> Diagnostic:
    """Return `diagnostic` with its line after the removal of the line `removed_line_number`."""
    if diagnostic.line is None or diagnostic.line <= removed_line_number:
        return diagnostic
    return diagnostic.locate(line=diagnostic.line - 1)


def _revert_formatting_changes(base_content: bytes, their_content: bytes) -> bytes:
    """Return `their_content` with the base's text for each statement that was only reformatted."""
    base_module = parse_statement_tree(base_content, _STUB_PATH)
    their_module = parse_statement_tree(their_content, _STUB_PATH)
    matching, editor = NodeMatching(), TreeEditor()
    matching.match_nodes(base_module, their_module)
    matching.match_loosely_similar_nodes()
    for base, theirs in matching.target_of.items():
        if base is base_module:
            continue
        has_same_comments = find_comments(base.header.text) == find_comments(theirs.header.text)
        if has_same_comments and has_equivalent_header(base, theirs):
            editor.set_header(theirs, base.header)
        if base.leading_comments == theirs.leading_comments:
            editor.set_leading_trivia(theirs, base.leading_trivia)
    return editor.render_module(their_module).text.encode()
