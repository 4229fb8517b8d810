"""Merges of the items of imports, parameters, arguments, fields, decorators and collections."""

import pytest
from helpers.merge_cases import assert_conflicts, assert_merges_to

from patcher.diagnostics.codes import merge as codes

CALL = """
    def run(task):
        return task.start(
            task.first,  # why
            speed=1,
        )
"""
SIGNATURE = "def run(task, speed=1, **options):\n    pass\n"


def test_import_names_edited_on_both_sides_merge_as_set():
    assert_merges_to(
        base="from os import path, sep\n",
        ours="from os import environ, path, sep\n",
        theirs="from os import path, walk\n",
        expected="from os import environ, path, walk\n",
    )


def test_import_added_on_both_sides_appears_once():
    assert_merges_to(
        base="import os\n\nprint(os)\n",
        ours="import json\nimport os\n\nprint(os, json)\n",
        theirs="import os\nimport json\nimport re\n\nprint(os)\nprint(json, re)\n",
        expected="import json\nimport os\nimport re\n\nprint(os, json)\nprint(json, re)\n",
    )


def test_import_removed_upstream_is_recreated_for_added_name():
    assert_merges_to(
        base="import os\nfrom typing import Any\n\nx: Any = os\n",
        ours="import os\n\nx = os\n",
        theirs="import os\nfrom typing import Any, cast\n\nx: Any = os\ncast(int, x)\n",
        expected="import os\nfrom typing import cast\n\nx = os\ncast(int, x)\n",
    )


def test_import_removed_by_change_stays_if_upstream_uses_it():
    assert_merges_to(
        base="import os\nimport re\n\n\ndef a():\n    return os.sep, re\n",
        ours={"os.sep, re\n": "os.sep, re\n\n\ndef b():\n    return os.name\n"},
        theirs={"import os\n": "", "os.sep": "'/'"},
        expected="""
            import os
            import re


            def a():
                return '/', re


            def b():
                return os.name
        """,
    )


def test_import_moved_by_change_is_not_treated_as_duplicate():
    assert_merges_to(
        base="import a\nimport b\nimport c\n\nx = 1\n",
        ours="import a\nimport b\nimport c\n\nx = 2\n",
        theirs="import b\nimport c\nimport a\n\nx = 1\n",
        expected="import b\nimport c\nimport a\n\nx = 2\n",
    )


def test_import_name_added_next_to_star_import_gets_own_statement():
    assert_merges_to(
        base="from os import sep\n\nx = 1\n",
        ours="from os import *\n\nx = 1\n",
        theirs="from os import path, sep\n\nx = 1\nprint(path)\n",
        expected="from os import *\nfrom os import path\n\nx = 1\nprint(path)\n",
    )


def test_keyword_arguments_added_on_both_sides_keep_layout_and_comments():
    assert_merges_to(
        base=CALL,
        ours={"speed=1,\n": "speed=1,\n        size=2,  # ours\n"},
        theirs={"speed=1,\n": "speed=1,\n        # above\n        name=3,  # theirs\n"},
        expected="""
            def run(task):
                return task.start(
                    task.first,  # why
                    speed=1,
                    size=2,  # ours
                    # above
                    name=3,  # theirs
                )
        """,
    )


def test_argument_added_to_reformatted_call_uses_upstream_layout():
    assert_merges_to(
        base="call = print(1, sep='',\n             end='')\n",
        ours='call = print(\n    1,\n    sep="",\n    end="",\n)\n',
        theirs={"end='')": "end='', flush=True)"},
        expected='call = print(\n    1,\n    sep="",\n    end="",\n    flush=True,\n)\n',
    )


def test_parameters_added_on_both_sides_follow_grammar_order():
    assert_merges_to(
        base=SIGNATURE,
        ours={"task, ": "task, size=2, "},
        theirs={"task, ": "task, name, ", "=1": "=1, late=None"},
        expected="def run(task, name, size=2, speed=1, late=None, **options):\n    pass\n",
    )


def test_positional_arguments_added_on_both_sides_need_review():
    assert_merges_to(
        base="print(1)\n",
        ours="print(1, 2)\n",
        theirs="print(1, 3)\n",
        expected="print(1, 2, 3)\n",
        status="review",
        code=codes.EDITS_COMBINED,
    )


def test_annotation_in_equivalent_syntax_is_not_an_edit():
    assert_merges_to(
        base="from typing import Optional\n\n\ndef run(a: Optional[int]):\n    pass\n",
        ours="def run(a: int | None):\n    pass\n",
        theirs={"Optional[int]": "Optional[int] = None"},
        expected="def run(a: int | None = None):\n    pass\n",
    )


def test_field_is_inserted_after_upstream_fields_and_before_methods():
    assert_merges_to(
        base="class A:\n    a: int\n",
        ours="class A:\n    a: int\n    b: int\n\n    def run(self):\n        pass\n",
        theirs="class A:\n    a: int\n    c: int\n",
        expected="""
            class A:
                a: int
                b: int
                c: int

                def run(self):
                    pass
        """,
    )


def test_decorators_added_on_both_sides_need_review():
    assert_merges_to(
        base="import a\n\n\n@a.old\ndef run():\n    pass\n",
        ours={"@a.old": "@a.ours\n@a.old"},
        theirs={"@a.old": "@a.old\n@a.theirs"},
        expected="import a\n\n\n@a.ours\n@a.old\n@a.theirs\ndef run():\n    pass\n",
        status="review",
    )


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("{'a': 1}", "{'a': 1, 'b': 2}", "{'a': 3, 'c': 4}", "{'a': 3, 'b': 2, 'c': 4}"),
        ("['a', 'b']", "['c', 'a', 'b']", "['a', 'b', 'd']", "['c', 'a', 'b', 'd']"),
        ("{'a'}", "{'a', 'b'}", "{'a', 'b', 'c'}", "{'a', 'b', 'c'}"),
        ("{}", "{'a': 1}", "{'b': 2}", "{'a': 1, 'b': 2}"),
    ],
)
def test_collection_entries_edited_on_both_sides_merge_cleanly(base, ours, theirs, expected):
    assert_merges_to(
        base=f"TABLE = {base}\n",
        ours=f"TABLE = {ours}\n",
        theirs=f"TABLE = {theirs}\n",
        expected=f"TABLE = {expected}\n",
    )


def test_added_item_gets_suffix_that_upstream_gave_all_items():
    assert_merges_to(
        base="def get(s):\n    return (s.a, s.b, s.c)\n",
        ours={"s.a, s.b, s.c": "s.a.copy(), s.b.copy(), s.c.copy()"},
        theirs={"s.c": "s.c, s.d"},
        expected="def get(s):\n    return (s.a.copy(), s.b.copy(), s.c.copy(), s.d.copy())\n",
        status="review",
    )


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("s.a and s.b", "s.a and s.c", "s.a and s.b and s.b.d", "s.a and s.c and s.b.d"),
        ("s.a", "s.a or s.b", "s.a and s.c", "(s.a or s.b) and s.c"),
        ("s.a", "s.b + 1", "2 * s.a", "2 * (s.b + 1)"),
        ("s.a and s.b", "s.a", "s.a and s.b and s.c", "s.a and s.c"),
    ],
)
def test_operands_edited_on_both_sides_keep_precedence(base, ours, theirs, expected):
    assert_merges_to(
        base=f"def run(s):\n    s.result = {base}\n",
        ours=f"def run(s):\n    s.result = {ours}\n",
        theirs=f"def run(s):\n    s.result = {theirs}\n",
        expected=f"def run(s):\n    s.result = {expected}\n",
        status="review",
        code=codes.EDITS_COMBINED,
    )


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        ("s.f(a=1)", "s.f(b=2, a=1)", "s.f(a=1, b=3)"),
        ("s.x = {'a': 1}", "s.x = {'b': 2, 'a': 1}", "s.x = {'a': 1, 'b': 3}"),
        ("s.f(a=1, b=2)", "s.f(a=1)", "s.f(a=1, b=3)"),
        ("s.f(s.a, s.b)", "s.f(s.a, b=s.b)", "s.f(s.a, s.b, s.c)"),
        ("a, b = s.f()", "a, b, c = s.f()", "a, b, *rest = s.f()"),
        ("s.limit = 1", "s.limit = 2", "s.limit = 3"),
    ],
)
def test_incompatible_edits_to_one_statement_conflict(base, ours, theirs):
    assert_conflicts(
        base=f"def run(s):\n    {base}\n",
        ours=f"def run(s):\n    {ours}\n",
        theirs=f"def run(s):\n    {theirs}\n",
        code=codes.BOTH_MODIFIED,
        arguments={"our_code": ours, "their_code": theirs},
    )


def test_parameter_added_at_two_positions_conflicts():
    assert_conflicts(
        base=SIGNATURE,
        ours={"task, ": "task, size=2, "},
        theirs={"=1": "=1, size=3"},
        code=codes.BOTH_MODIFIED,
    )


def test_conflict_markers_surround_only_differing_lines():
    text = assert_conflicts(
        base=CALL,
        ours={"speed=1": "speed=2"},
        theirs={"speed=1": "speed=3"},
        code=codes.BOTH_MODIFIED,
    )
    assert text == (
        "def run(task):\n"
        "    return task.start(\n"
        "        task.first,  # why\n"
        "<<<<<<< ours\n"
        "        speed=2,\n"
        "||||||| base\n"
        "        speed=1,\n"
        "=======\n"
        "        speed=3,\n"
        ">>>>>>> theirs\n"
        "    )\n"
    )
