"""Rule edits to arguments, parameters and imports."""

import ast

import pytest
from helpers.rule_cases import (
    apply_rule,
    assert_has_diagnostic,
    assert_rule_output,
    list_conflicts,
)
from hypothesis import given
from hypothesis import strategies as st

from patcher.diagnostics.codes import rules as codes

LONG_NAME = "x" * 72


@pytest.mark.parametrize(
    ("before", "edit", "expected"),
    [
        ("max()", "add_argument('1')", "max(1)"),
        ("max(1, k=2)", "add_argument('3')", "max(1, 3, k=2)"),
        ("max(1, **{})", "add_argument('k=2')", "max(1, k=2, **{})"),
        ("max(i for i in ())", "add_argument('k=2')", "max((i for i in ()), k=2)"),
        (
            "max(\n    1,  # a\n    2,  # b\n)",
            "add_argument('3')",
            "max(\n    1,  # a\n    2,  # b\n    3,\n)",
        ),
        ("max(1,\n    2)", "add_argument('3')", "max(1,\n    2,\n    3)"),
        ("max(\n    1, 2\n)", "add_argument('3')", "max(\n    1, 2, 3\n)"),
        (
            f"max('{LONG_NAME}')",
            "add_argument('key=12345')",
            f"max(\n    '{LONG_NAME}',\n    key=12345,\n)",
        ),
        (
            f"y = max('{LONG_NAME}')",
            "add_argument('k=None')",
            f"y = max(\n    '{LONG_NAME}', k=None\n)",
        ),
        ("max(1, k=2)", "change_argument('k', '$it + 1')", "max(1, k=2 + 1)"),
        ("max(1, k=2)", "change_argument(0, '5')", "max(5, k=2)"),
        ("max(1, 2, k=3)", "remove_argument(0)", "max(2, k=3)"),
        ("max(1, 2, k=3)", "remove_argument('k')", "max(1, 2)"),
        ("max(\n    1,\n)", "remove_argument(0)", "max()"),
        (
            "max(\n    1,  # a\n    2,  # b\n    3,\n)",
            "remove_argument(1)",
            "max(\n    1,  # a\n    3,\n)",
        ),
    ],
)
def test_argument_edit_preserves_the_call_layout(before, edit, expected):
    assert_rule_output(
        before=before + "\n", rule_body=f"file.find('max(...)').{edit}", expected=expected + "\n"
    )


@pytest.mark.parametrize(
    ("before", "edit", "expected"),
    [
        ("()", "add_parameter('a')", "(a)"),
        ("(a, **k)", "add_parameter('b: int = 0')", "(a, b: int = 0, **k)"),
        ("(a, /, *, c=1)", "add_parameter('b', after='a')", "(a, b, /, *, c=1)"),
        ("(\n    a,  # x\n) -> int", "add_parameter('b=1')", "(\n    a,  # x\n    b=1,\n) -> int"),
        ("(a, b=1)", "change_parameter('b', 'b: int = 2')", "(a, b: int = 2)"),
        ("(a, *, b=1)", "remove_parameter('b')", "(a)"),
        ("(a=1, *b)", "annotate('a', 'int')", "(a: int = 1, *b)"),
        ("(*b: str)", "annotate('b', 'int')", "(*b: int)"),
        ("(a)", "annotate_return('int')", "(a) -> int"),
        ("(a=()) -> str", "annotate_return('int | None')", "(a=()) -> int | None"),
        (
            f"({LONG_NAME})",
            "annotate_return('int | None')",
            f"(\n    {LONG_NAME},\n) -> int | None",
        ),
    ],
)
@pytest.mark.parametrize("body", [":\n    # Why.\n    pass\n", ":\n    @id\n    def g(): pass\n"])
def test_signature_edit_preserves_the_header_layout(before, edit, expected, body):
    assert_rule_output(
        before=f"def f{before}{body}",
        rule_body=f"file.symbol('f').{edit}",
        expected=f"def f{expected}{body}",
    )


@pytest.mark.parametrize(
    ("edit", "code", "line", "arguments"),
    [
        ("find('max(...)').add_argument('k=2')", codes.ARGUMENT_EXISTS, 2, {"keyword": "k"}),
        ("find('max(...)').change_argument('j', '2')", codes.ARGUMENT_NOT_FOUND, 2, {"key": "'j'"}),
        ("symbol('f').add_parameter('a=2')", codes.PARAMETER_EXISTS, 1, {"parameter": "a"}),
        (
            "symbol('f').annotate('b', 'int')",
            codes.PARAMETER_NOT_FOUND,
            1,
            {"parameter": "b", "existing_parameters": ("a",)},
        ),
        ("symbol('f').add_parameter('b')", codes.UNPARSABLE_RESULT, 1, {}),
        (
            "add_import('from os import f')",
            codes.IMPORT_NAME_COLLISION,
            1,
            {"name": "f", "source_line": "def f(a=1):"},
        ),
    ],
)
def test_list_edit_that_does_not_apply_is_a_conflict(edit, code, line, arguments):
    diagnostics = list_conflicts("def f(a=1):\n    max(k=1)\n", f"file.{edit}")
    assert_has_diagnostic(diagnostics, code, rule="edit", **arguments)
    assert (diagnostics[0].path, diagnostics[0].line) == ("demo/core.py", line)


IMPORT_FALLBACK = "try:\n    import a\nexcept ImportError:\n    import b as a\n"
NON_IMPORT_TRY = "try:\n    print(1)\nexcept OSError:\n    import a\n"


@pytest.mark.parametrize(
    ("before", "statement", "expected"),
    [
        ("from a import B, d\n", "from a import C, AA", "from a import AA, B, C, d\n"),
        (
            "from a import (\n    b,  # x\n    d,\n)\n",
            "from a import c",
            "from a import (\n    b,  # x\n    c,\n    d,\n)\n",
        ),
        (
            f"from a import {LONG_NAME}\n",
            "from a import b",
            f"from a import (\n    b,\n    {LONG_NAME},\n)\n",
        ),
        ("import os\nimport sys\n", "import re", "import os\nimport re\nimport sys\n"),
        (
            "import os\n\nimport demo\n",
            "import torch",
            "import os\n\nimport torch\n\nimport demo\n",
        ),
        ("# Licence\nimport torch\n", "import os", "# Licence\nimport os\n\nimport torch\n"),
        ('"""Doc."""\n\nx = 1\n', "import os", '"""Doc."""\n\nimport os\n\nx = 1\n'),
        ("", "import os", "import os\n"),
        (
            "from __future__ import annotations\n",
            "import os",
            "from __future__ import annotations\n\nimport os\n",
        ),
        ("import os\n", "import os\nimport re", "import os\nimport re\n"),
        (f"{IMPORT_FALLBACK}import os\n", "import re", f"{IMPORT_FALLBACK}import os\nimport re\n"),
        (
            f"import os\n{NON_IMPORT_TRY}import re\n",
            "import sys",
            f"import os\nimport sys\n{NON_IMPORT_TRY}import re\n",
        ),
    ],
)
def test_add_import_inserts_in_isort_order(before, statement, expected):
    assert_rule_output(
        before=before, rule_body=f"file.add_import({statement!r})", expected=expected
    )


TRIVIA = st.sampled_from(["", " ", "\n    ", "  # note\n    ", "\n    # above\n    "])


def list_arguments(call_code):
    return [ast.unparse(argument) for argument in ast.parse(call_code).body[0].value.args]


@given(st.data())
def test_argument_edit_in_any_layout_preserves_other_arguments_and_comments(data):
    values = [str(number) for number in range(data.draw(st.integers(1, 4)))]
    arguments = ",".join(data.draw(TRIVIA) + value for value in values)
    trailing_comma = data.draw(st.sampled_from(["", ","]))
    before = f"max({arguments}{trailing_comma}{data.draw(TRIVIA)})\n"

    after_addition = apply_rule(before, "file.find('max(...)').add_argument('9')").decode()
    assert list_arguments(after_addition) == [*values, "9"]
    assert after_addition.count("#") == before.count("#")

    index = data.draw(st.integers(0, len(values) - 1))
    after_removal = apply_rule(before, f"file.find('max(...)').remove_argument({index})").decode()
    assert list_arguments(after_removal) == values[:index] + values[index + 1 :]
    # The removed argument takes along at most its leading and its trailing comment.
    assert after_removal.count("#") >= before.count("#") - 2
