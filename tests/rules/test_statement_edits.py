"""Rule edits to statements and expressions."""

import pytest
from helpers.rule_cases import (
    apply_rule,
    assert_has_diagnostic,
    assert_rule_output,
    get_rule_error,
    list_conflicts,
)

from patcher.diagnostics.codes import rules as codes

RUN_FUNCTION = """
    def run(task, lock):
        # Start it.
        task.start()  # first
        return task
"""


def test_insert_before_a_commented_statement_inserts_above_the_comment():
    assert_rule_output(
        before=RUN_FUNCTION,
        rule_body='file.find("task.start()").insert_before("lock.take()")',
        expected="""
        def run(task, lock):
            lock.take()
            # Start it.
            task.start()  # first
            return task
        """,
    )


def test_insert_after_substitutes_captures_outside_strings():
    assert_rule_output(
        before=RUN_FUNCTION,
        rule_body=r'''
        start = file.find("$who.start()")
        start.insert_after('if lock:\n    $who.log("""a\n b""", "$who")')
        ''',
        expected='''
        def run(task, lock):
            # Start it.
            task.start()  # first
            if lock:
                task.log("""a
         b""", "$who")
            return task
        ''',
    )


def test_wrap_reindents_comments_but_not_string_contents():
    assert_rule_output(
        before='''
        def run(lock):
            for name in lock:
                # Tell.

                print("""x
          y""",
                      name)  # end
        ''',
        rule_body='file.find("for name in lock:").wrap("with lock:")',
        expected='''
        def run(lock):
            with lock:
                for name in lock:
                    # Tell.

                    print("""x
          y""",
                          name)  # end
        ''',
    )


def test_replace_with_it_keeps_the_trailing_comment_on_the_old_statement():
    assert_rule_output(
        before=RUN_FUNCTION,
        rule_body=r"""
        file.find("task.start()").replace("try:\n    $it\nfinally:\n    lock.free()")
        """,
        expected="""
        def run(task, lock):
            # Start it.
            try:
                task.start()  # first
            finally:
                lock.free()
            return task
        """,
    )


def test_replace_without_it_keeps_the_trailing_comment():
    result = apply_rule(RUN_FUNCTION, 'file.find("task.start()").replace("task.begin()")')
    assert b"    # Start it.\n    task.begin()  # first\n" in result


def test_replace_with_a_captured_block_reindents_it():
    assert_rule_output(
        before="def run(a):\n    if a:\n        a.x()\n        a.y()\n",
        rule_body='file.find("if a:\\n    $body").replace("$body")',
        expected="def run(a):\n    a.x()\n    a.y()\n",
    )


@pytest.mark.parametrize(
    ("before", "pattern", "replacement", "expected"),
    [
        ("x = a * 2", "a", "a + 1", "x = (a + 1) * 2"),
        ("x = a + 2", "a", "a * 3", "x = a * 3 + 2"),
        ("x = a or b", "$l or $r", "$it and b", "x = (a or b) and b"),
        ("x = a and b", "$l and $r", "$it and x", "x = a and b and x"),
        ("x = -(a + b)", "a + b", "$it + 1", "x = -(a + b + 1)"),
        ("x = max(a + b)", "max($v)", "$v.real", "x = (a + b).real"),
        ("x = max(i for i in a)", "(i for i in a)", "b", "x = max(b)"),
        ("x = 'é' + a", "a", "b", "x = 'é' + b"),
    ],
)
def test_replace_expression_adds_only_required_parentheses(before, pattern, replacement, expected):
    header = "def f(a, b, x):\n    "
    assert_rule_output(
        before=f"{header}{before}\n",
        rule_body=f"file.find({pattern!r}).replace({replacement!r})",
        expected=f"{header}{expected}\n",
    )


@pytest.mark.parametrize(
    ("operand", "expected"),
    [("a", "(b or x) and c"), ("b or x", "a and c"), ("c", "a and (b or x)")],
)
def test_remove_operand_keeps_the_other_operands(operand, expected):
    header = "def f(a, b, c, x):\n    return "
    assert_rule_output(
        before=f"{header}a and (b or x) and c\n",
        rule_body=f"file.find({operand!r}).remove()",
        expected=f"{header}{expected}\n",
    )


def test_remove_only_statement_of_a_block_leaves_pass():
    assert_rule_output(
        before="if id:\n    x = 1\n",
        rule_body='file.find("x = 1").remove()',
        expected="if id:\n    pass\n",
    )


def test_remove_function_leaves_two_blank_lines():
    code = "def a():\n    pass\n\n\ndef b():\n    pass\n\n\ndef c():\n    pass\n"
    assert_rule_output(
        before=code,
        rule_body='file.symbol("b").remove()',
        expected="def a():\n    pass\n\n\ndef c():\n    pass\n",
    )


def test_match_after_other_edits_stays_valid():
    assert_rule_output(
        before="def f(a):\n    a.one().two()\n    a.one(1)\n",
        rule_body="""
        first, second = file.find_all("a.one(...)")
        outer = file.find("$_.two()")
        first.insert_before("a.zero()")
        first.add_argument("k=0")
        outer.add_argument("2")
        second.wrap("if a:")
        second.insert_after("a.done()")
        """,
        expected="""
        def f(a):
            a.zero()
            a.one(k=0).two(2)
            if a:
                a.one(1)
            a.done()
        """,
    )


def test_match_in_replaced_code_is_bad_input():
    rule_body = """
        inner = file.find("task.start")
        file.find("task.start()").replace("task.start(1)")
        inner.replace("task.stop")
    """
    assert "Find it again" in get_rule_error(RUN_FUNCTION, rule_body)


@pytest.mark.parametrize(
    ("code", "pattern"),
    [
        ("if id: x = 1\n", "x = 1"),
        ("x = 1; y = 2\n", "x = 1"),
        ("if id:\n  1\nelif dir:\n  2\n", "if dir:"),
    ],
)
def test_insert_before_a_statement_that_shares_its_line_is_a_conflict(code, pattern):
    diagnostics = list_conflicts(code, f"file.find({pattern!r}).insert_before('z = 0')")
    assert_has_diagnostic(diagnostics, codes.SHARED_LINE)


def test_prepend_and_append_skip_the_docstring_and_nested_comments():
    assert_rule_output(
        before='def f(a):\n    """Doc."""\n    if a:\n        a.x()\n        # Why.\n',
        rule_body='f = file.symbol("f")\nf.prepend("a.first()")\nf.append("a.last()")',
        expected='''
        def f(a):
            """Doc."""
            a.first()
            if a:
                a.x()
                # Why.
            a.last()
        ''',
    )


def test_add_field_and_add_method_follow_the_class_indentation():
    assert_rule_output(
        before='''
        class Config:
          size: int = 1
          """How many."""

          def a(self):
            pass
        ''',
        rule_body="""
        config = file.symbol("Config")
        config.add_field("depth: int = 2")
        config.add_method(added("new.py", "Config.b"))
        """,
        expected='''
        class Config:
          size: int = 1
          """How many."""

          depth: int = 2

          def a(self):
            pass

          # Why.
          @property
          def b(self):
            return self.depth
        ''',
        added={
            "added/new.py": """
                class Config:
                    # Why.
                    @property
                    def b(self):
                        return self.depth
            """
        },
    )


def test_transform_on_a_symbol_edits_only_that_definition():
    assert_rule_output(
        before="""
        class A:
            def f(s):
                return 1  # one
            def g(s):
                return 1
        """,
        rule_body="""
        class ReplaceIntegers(cst.CSTTransformer):
            def leave_Integer(self, old, new):
                return cst.Integer("2")
        file.symbol("A.f").transform(ReplaceIntegers())
        """,
        expected="""
        class A:
            def f(s):
                return 2  # one
            def g(s):
                return 1
        """,
    )


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        (b"if id:\r\n    x = 1\r\n", b"if id:\r\n    x = 1\r\n    if x:\r\n        y = 2\r\n"),
        (b"\xef\xbb\xbfx = 1\n", b"\xef\xbb\xbfx = 1\nif x:\n    y = 2\n"),
        (
            b"# coding: latin-1\nx = 1 # \xe9\n",
            b"# coding: latin-1\nx = 1 # \xe9\nif x:\n    y = 2\n",
        ),
        (b"x = 1", b"x = 1\nif x:\n    y = 2"),
        (b"z = 0\r\n\x0c\nx = 1\n", b"z = 0\r\n\x0c\nx = 1\nif x:\n    y = 2\n"),
        (b"def f():\n\tx = 1\n", b"def f():\n\tx = 1\n\tif x:\n\t\ty = 2\n"),
    ],
    ids=["crlf", "bom", "latin-1", "no-final-newline", "mixed", "tabs"],
)
def test_edit_preserves_encoding_line_endings_and_indentation(before, expected):
    assert apply_rule(before, 'file.find("x = 1").insert_after("if x:\\n    y = 2")') == expected


@pytest.mark.parametrize(
    ("content", "line", "reason"),
    [
        (b"def f(:\n", 1, "invalid syntax"),
        (b"x = '\xff'\n", None, "cannot be decoded"),
        (b"x = " + b"(" * 5000 + b")" * 5000, 1, "too many nested parentheses"),
        (b"x = " + b"1 + " * 200_000 + b"1", None, "nested too deeply"),
        (b"#" * (17 * 2**20), None, "exceeds the limit"),
    ],
    ids=["syntax", "encoding", "brackets", "chain", "size"],
)
def test_edit_to_an_unparsable_file_is_one_conflict(content, line, reason):
    (diagnostic,) = list_conflicts(content, 'file.append("y = 2")')
    assert (diagnostic.code, diagnostic.line) == (codes.UNPARSABLE_FILE, line)
    assert reason in diagnostic.arguments["reason"]


def test_edit_that_the_file_encoding_cannot_represent_is_a_conflict():
    diagnostics = list_conflicts(b"# coding: ascii\nx = 1\n", r"""file.append("y = '\xe9'")""")
    assert_has_diagnostic(diagnostics, codes.UNENCODABLE_CODE, encoding="ascii")


@pytest.mark.parametrize(
    ("rule_body", "expected"),
    [
        ("pass", "it changed nothing"),
        ('file.find("task.start()").replace("task.start()")', "it changed nothing"),
        ("1 / 0", "rules.py:5: rule edit failed: ZeroDivisionError"),
        ("raise SystemExit(0)", "SystemExit"),
        ('file.find("task.start()").replace("$other")', "$other is not captured"),
        ('file.find("task.start()").insert_after("if:")', "is not valid Python"),
        ('file.find("task.start").replace("x = 1")', "is not an expression"),
        ('file.add_method("def f(): pass")', "is not a class"),
        ('file.append(added("gone.py"))', "no file added/gone.py"),
    ],
)
def test_invalid_rule_is_bad_input_with_its_reason(rule_body, expected):
    assert expected in get_rule_error(RUN_FUNCTION, rule_body)
