"""An incremental parse must give the same tree as a full parse."""

import ast

import pytest
from helpers.rule_cases import (
    assert_rule_output,
    list_conflicts,
)
from helpers.support import dedent_text
from hypothesis import example, given
from hypothesis import strategies as st

from patcher.rules.incremental_parser import reparse_source
from patcher.syntax.source import ParsedSource, ParseError

SOURCE_TEXT = dedent_text('''
    LIMIT = 1

    class Queue:
        def push(self, item):
            # Checked.
            if item is None:
                return "né"
            self.items.append(item)  # last

        @property
        def size(self): return len(
            self.items)

        async def drain(self):
            @wraps(self)
            def report(item):
                print(item)
            return """
    done"""

    if LIMIT:
        def clear(queue):
            queue.items = []
            def count():
                return 0
            return count(
            )
''')
INSERTED_LINES = [
    "\n",
    "x = 1\n",
    "def other():\n",
    "pass\n",
    '"""\n',
    "else:\n",
    "(\n",
    ")\n",
    "y = \\\n",
    "# a\r",
]
# The index, the count of removed lines, and each added line with its indentation width.
LINE_EDITS = st.tuples(
    st.integers(0, len(SOURCE_TEXT.splitlines())),
    st.integers(0, 2),
    st.lists(
        st.tuples(st.sampled_from([0, 4, 8, 12]), st.sampled_from(INSERTED_LINES)), max_size=2
    ),
)


def dump_with_positions(source):
    return ast.dump(source.tree, include_attributes=True)


@example([(9, 0, [(8, "x = 1\n")])])  # appends a statement to `push`, after a blank line
@given(st.lists(LINE_EDITS, min_size=1, max_size=6))
def test_reparse_after_any_edits_equals_a_full_parse(edits):
    source = ParsedSource(SOURCE_TEXT)
    for index, removed_count, added_lines in edits:
        lines = list(source.lines)
        lines[index : index + removed_count] = [" " * width + line for width, line in added_lines]
        text = "".join(lines)
        try:
            expected = ParsedSource(text)
        except ParseError as expected_error:
            with pytest.raises(ParseError) as error_info:
                reparse_source(source, text)
            assert str(error_info.value) == str(expected_error)
            continue
        completed_source = reparse_source(source, text)
        completed_source.parse_deferred_bodies()
        assert dump_with_positions(completed_source) == dump_with_positions(expected)
        source = reparse_source(source, text)  # the next edit starts with deferred bodies


def test_parse_deferred_bodies_with_lines_parses_only_those_functions():
    source = reparse_source(ParsedSource(SOURCE_TEXT), f"import os\n{SOURCE_TEXT}")
    source.parse_deferred_bodies([8])
    parsed_code = ast.unparse(source.tree)
    assert "self.items.append(item)" in parsed_code
    assert "queue.items" not in parsed_code


@pytest.mark.parametrize(
    ("search", "replacement"),
    [
        ('find("return 0")', "return 2"),
        ('symbol("clear.count").find("0")', "2"),
        ('find("if LIMIT:\\n def clear(queue):\\n  $_ = []\\n  ...").find("0")', "2"),
    ],
)
def test_search_after_an_edit_finds_code_in_deferred_bodies(search, replacement):
    assert_rule_output(
        before=SOURCE_TEXT,
        rule_body=f'file.add_import("import os")\nfile.{search}.replace({replacement!r})',
        expected="import os\n\n" + SOURCE_TEXT.replace("return 0", "return 2"),
    )


@pytest.mark.parametrize("search", ['find("queue.things = []")', 'symbol("clear.counts")'])
def test_conflict_after_an_edit_equals_the_conflict_without_it(search):
    (expected,) = list_conflicts(SOURCE_TEXT, f"file.{search}")
    assert "Similar" in expected.message
    assert list_conflicts(SOURCE_TEXT, f'file.add_import("import os")\nfile.{search}') == [expected]
