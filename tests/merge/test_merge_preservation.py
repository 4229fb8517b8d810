"""The merge keeps edits that normalization hides, edits the right class, and writes valid code."""

import ast

import pytest
from helpers.merge_cases import (
    assert_conflicts,
    assert_has_diagnostic,
    assert_merges_to,
    merge_package,
    merge_sides,
)

from patcher.diagnostics.codes import merge as codes
from patcher.merge.edit_script import imports
from patcher.merge.expressions.errors import ExpressionConflictError
from patcher.merge.tree.editor import TreeEditor
from patcher.merge.tree.statement_parser import parse_statement_tree
from patcher.syntax.tokens import IndentedText

FIELDS = '''
    class Limits:
        depth: int = 1
        """Levels of the search."""
        width: int = 2
'''
OPEN_METHOD = """
    def open(self, path):
        handle = self.storage.open_handle(path, self.mode, self.timeout)
        self.handles.register(handle, path, self.owner)
        return handle
"""
CLOSE_METHOD = """
    def close(self, handle):
        self.journal.write_entry(handle.name, handle.offset, self.clock)
        self.metrics.count_release(handle.size, handle.kind)
        return handle.size
"""


@pytest.mark.parametrize(
    ("template", "base", "theirs"),
    [
        ("def run(a: {}, size={}):\n    pass\n", "Optional[str]", "str | None"),
        ("def run(a: {}, size={}):\n    pass\n", "str | None", "Optional[str]"),
        ("def run(a: {}, size={}):\n    pass\n", "dict[str, int]", "Dict[str, int]"),
        ("print({}, {})\n", "'text'", '"text"'),
        ("print({}, end={})\n", "sep='', file=None", "file=None, sep=''"),
        ("TABLE = {{{}, 'z': {}}}\n", "'x': 0, 'y': 0", "'y': 0, 'x': 0"),
        ("TABLE = {{{}, 'z': {}}}\n", "'x': 0, **vars()", "**vars(), 'x': 0"),
    ],
)
def test_respelling_survives_an_edit_of_the_same_statement(template, base, theirs):
    template = "from typing import Dict, Optional\n\n" + template
    versions = template.format(base, 2), template.format(theirs, 1)
    for our_text, their_text in (versions, versions[::-1]):
        assert_merges_to(
            base=template.format(base, 1),
            ours=our_text,
            theirs=their_text,
            expected=template.format(theirs, 2),
        )


def test_parentheses_added_to_handler_survive():
    template = "try:\n    pass\nexcept {}:\n    pass\n"
    assert_merges_to(
        base=template.format("EOFError, OSError"),
        ours=template.format("EOFError, ValueError"),
        theirs=template.format("(EOFError, OSError)"),
        expected=template.format("(EOFError, ValueError)"),
    )


def test_fields_added_on_both_sides_keep_their_docstrings():
    our_field, their_field = (f'    {name}: int = 0\n    """The {name}."""\n' for name in "ab")
    result = merge_sides(
        base=FIELDS,
        ours={"    width": f"{our_field}    width"},
        theirs={"    width": f"{their_field}    width"},
    )
    assert our_field + their_field in result.text
    assert result.status == "applied", result.messages


def test_docstring_added_to_field_precedes_upstream_field():
    result = merge_sides(
        base=FIELDS,
        ours={"= 2\n": '= 2\n    height: int = 3\n    """Rows."""\n'},
        theirs={"= 2\n": '= 2\n    """Columns."""\n'},
    )
    assert result.text.endswith('= 2\n    """Columns."""\n    height: int = 3\n    """Rows."""\n')


def test_removed_field_that_the_other_side_documents_is_a_conflict():
    removal, documentation = {"    width: int = 2\n": ""}, {"= 2\n": '= 2\n    """Columns."""\n'}
    assert_conflicts(
        base=FIELDS, ours=documentation, theirs=removal, code=codes.REMOVED_CODE_EXTENDED
    )
    assert_conflicts(
        base=FIELDS, ours=removal, theirs=documentation, code=codes.PRECEDING_STATEMENT_MISSING
    )


def test_docstring_moves_with_field_that_the_other_side_moves():
    first, others = "    low: int = 0\n", "    middle: int = 1\n    high: int = 2\n"
    documented = first + '    """The minimum."""\n'
    versions = f"class Range:\n{documented}{others}", f"class Range:\n{others}{first}"
    for ours, theirs in (versions, versions[::-1]):
        result = merge_sides(base=f"class Range:\n{first}{others}", ours=ours, theirs=theirs)
        assert result.text == f"class Range:\n{others}{documented}", result.messages


def test_respelling_of_annotation_that_upstream_changed_is_a_conflict():
    assert_conflicts(
        base="from typing import Optional\n\nsize: Optional[int] = None\n",
        ours={"[int]": "[float]"},
        theirs={"Optional[int]": "int | None"},
        code=codes.BOTH_MODIFIED,
    )


def test_integer_with_too_many_digits_for_repr_merges():
    template = "TABLE = [{}, 0x" + "a" * 4000 + ", {}]\n"
    result = merge_sides(
        base=template.format(0, 0), ours=template.format(1, 0), theirs=template.format(0, 1)
    )
    assert result.text == template.format(1, 1)


def test_change_whose_code_upstream_has_is_upstreamed_despite_comment():
    assert_merges_to(
        base="LIMIT = 1\nDELAY = 2\n",
        ours="LIMIT = 5\nDELAY = 2\n",
        theirs="LIMIT = 5\n# Seconds.\nDELAY = 2\n",
        expected="LIMIT = 5\nDELAY = 2\n",
        status="upstreamed",
        code=codes.COMMENT_OMITTED,
    )


def test_change_of_only_a_comment_is_applied():
    assert_merges_to(
        base="LIMIT = 1\nDELAY = 2\n",
        ours="LIMIT = 5\nDELAY = 2\n",
        theirs="LIMIT = 1\n# Seconds.\nDELAY = 2\n",
        expected="LIMIT = 5\n# Seconds.\nDELAY = 2\n",
    )


def test_docstring_line_is_never_written_after_the_closing_quotes():
    assert_conflicts(
        base='def run():\n    """Run the job.\n\n    It blocks.\n    """\n',
        ours={'It blocks.\n    """': 'It waits."""'},
        theirs={"It blocks.\n": "It blocks.\n    It may time out.\n"},
        code=codes.BOTH_MODIFIED,
    )


def test_move_that_empties_a_clause_is_a_conflict_with_valid_sides():
    text = assert_conflicts(
        base="""
            def run(job):
                if job.is_done:
                    job.report_result(job.output, 1)
                else:
                    job.cancel_timer(job.timer, 2)
                    job.release_slot(job.slot, 3)
        """,
        ours={"        job.cancel_timer(job.timer, 2)\n": ""},
        theirs={"        job.release_slot": "    job.release_slot"},
        code=codes.BLOCK_EMPTIED,
    )
    marker_prefixes = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")
    ast.parse("\n".join(line for line in text.splitlines() if line[:7] not in marker_prefixes))


@pytest.mark.parametrize(("bases", "status"), [("", "conflict"), ("(Reader)", "review")])
def test_edits_of_one_class_are_not_scattered_over_unrelated_classes(bases, status):
    padding = "".join(f"    {name} = {name!r}\n" for name in "abcdefghijklmnopqrstuvwxyz")
    result = merge_sides(
        base=f"class Store:{OPEN_METHOD}{CLOSE_METHOD}",
        ours=f"class Reader:\n{padding}{OPEN_METHOD}\n\n"
        f"class Logger{bases}:\n{padding}{CLOSE_METHOD}",
        theirs={"self.owner)": "self.owner, True)", "handle.kind)": "handle.kind, True)"},
    )
    assert result.status == status, result.messages


def test_removal_does_not_delete_equal_lines_of_another_class():
    lines = "".join(CLOSE_METHOD.splitlines(keepends=True)[2:4])
    lines += "        self.cache.evict_entry(handle.key, handle.generation)\n"
    header = "class Store:\n    def close(self, handle):\n"
    footer = "        return handle.size\n"
    other_class = f"\n\nclass Archive:\n    def seal(self, handle):\n{lines}"
    result = merge_sides(
        base=header + lines + footer, ours=header + footer + other_class, theirs=header + footer
    )
    assert other_class in result.text.replace("<<<<<<< ours\n", "")
    assert_has_diagnostic(result.diagnostics, codes.REMOVED_CODE_ELSEWHERE)


def test_definition_moved_under_its_own_name_is_applied():
    store = f"class Store:{OPEN_METHOD}{CLOSE_METHOD}"
    functions = "def first():\n    pass\n\n\ndef second():\n    pass\n"
    files, texts = merge_package(
        base={"pkg/old.py": f"{functions}\n\n{store}"},
        ours={"pkg/old.py": functions, "pkg/new.py": store},
        theirs={"pkg/old.py": {"self.owner)": "self.owner, True)"}},
    )
    assert (files["pkg/old.py"].status, files["pkg/old.py"].targets) == ("applied", ["pkg/new.py"])
    assert "self.owner, True)" in texts["pkg/new.py"]


def test_statement_counts_predate_insertion_into_updated_block():
    module = parse_statement_tree(b"def run():\n    step()\n", "file.py")
    (function,) = module.children
    (statement,) = function.children
    editor = TreeEditor()
    editor.origins[function] = function
    editor.insert_nodes(function, 0, [editor.copy_node(statement, module)])
    assert editor.count_statements(function, statement.tokens) == 1


def test_imported_names_are_replaced_if_the_layout_cannot_be_kept(monkeypatch):
    def raise_conflict(*_arguments, **_options):
        raise ExpressionConflictError

    monkeypatch.setattr(imports, "merge_header", raise_conflict)
    names = imports.parse_imported_names(IndentedText("from os import path, sep\n", ""))
    header = imports.replace_imported_names(IndentedText("from os import (path)\n", ""), names)
    assert header.text == "from os import path, sep\n"
