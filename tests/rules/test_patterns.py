"""Pattern matching, and the diagnostics of a pattern or symbol that is not found."""

import pytest
from helpers.rule_cases import (
    assert_has_diagnostic,
    get_rule_error,
    list_conflicts,
)
from helpers.support import dedent_text

from patcher.diagnostics.codes import rules as codes
from patcher.rules.pattern import compile_pattern
from patcher.rules.pattern_matcher import find_matches
from patcher.syntax.source import ParsedSource


def count_matches(pattern, code):
    source = ParsedSource(dedent_text(code))
    return len(find_matches(compile_pattern(pattern), source, [source.tree]))


@pytest.mark.parametrize(
    ("pattern", "code"),
    [
        ("f(a, 'x')", 'f(\n  a,  # why\n  "x",\n)'),
        ("f(...)", "f()"),
        ("f(a, ...)", "f(a, b, k=1)"),
        ("f(..., c)", "f(a, b, c)"),
        ("f(k=1, ...)", "f(a, j=2, k=1)"),
        ("f(j=2, k=1)", "f(k=1, j=2)"),
        ("$x + $x", "a.b + a.b"),
        ("f(..., $x, ..., k=$x)", "f(a, b, c, k=b)"),
        ("self.$name()", "self.go()"),
        ("a and ...", "a and b and c"),
        ("[1, ..., 4]", "[1, 2, 3, 4]"),
        ("x[..., 0]", "x[..., 0]"),
        ("x = ...", "x = f(1)"),
        ("if a:", "if a:\n  b\n  c\nelse:\n  d"),
        ("for $_ in y:\n  ...\n  c", "for i, j in y:\n  b\n  c"),
        ("a = 1\n...\nc = 3", "a = 1\nb = 2\nc = 3"),
        ("def f(...) -> int:", "@d\ndef f(a, *, b=1) -> int: pass"),
        ("def f(..., b: str):", "def f(a, b: str = '', c=1): pass"),
        ("def f(a=1, ...):", "def f(a=1, b=2): pass"),
        ("class A(B):", "@d\nclass A(B):\n  x = 1"),
        ("'$cost'", "x = '$cost'"),
        ("'ab'", "x = 'a' 'b'"),
        ("return $_", "def f():\n  return 1"),
    ],
)
def test_pattern_with_equivalent_code_matches_once(pattern, code):
    assert count_matches(pattern, code) == 1


@pytest.mark.parametrize(
    ("pattern", "code"),
    [
        ("f(a)", "f(a, b)"),
        ("f(a)", "f(a, k=1)"),
        ("f(k=1, ...)", "f(k=2)"),
        ("$x + $x", "a + b"),
        ("x = 1", "x = True"),
        ("x = 1", "x = 1.0"),
        ("x[..., 0]", "x[1, 0]"),
        ("a = 1\nc = 3", "a = 1\nb = 2\nc = 3"),
        ("if a:\n  b", "if a:\n  b\n  c"),
        ("def f(...) -> int:", "def f(): pass"),
        ("def f(..., b: str):", "def f(b: int): pass"),
        ("return $_", "def f():\n  return"),
        ("'word'", "def f():\n  'word'\n  # 'word'"),
        ("word", "x = 'word'  # word"),
    ],
)
def test_pattern_with_different_code_has_no_match(pattern, code):
    assert count_matches(pattern, code) == 0


SCHEDULER = """
    class Scheduler:
        def schedule(self, victim):
            self.log(victim)
            self.evict_request(victim, now=True)
            self.log(None)

        def reset(self, victim):
            self.preempt_request(victim)
"""


def test_find_without_a_match_reports_the_scope_and_similar_code():
    (diagnostic,) = list_conflicts(
        SCHEDULER, 'file.symbol("Scheduler.schedule").find("self.preempt_request(victim, ...)")'
    )
    assert diagnostic.code == codes.PATTERN_NOT_FOUND
    assert (diagnostic.path, diagnostic.line) == ("demo/core.py", 4)
    assert diagnostic.symbol == "Scheduler.schedule"
    arguments = diagnostic.arguments
    assert arguments["searched_lines"] == "2-5"
    assert arguments["similar_code"].startswith("  line 4: self.evict_request(victim, now=True)")
    assert arguments["other_matches"] == "  line 8, Scheduler.reset: self.preempt_request(victim)"


def test_find_with_two_matches_lists_both():
    assert_has_diagnostic(
        list_conflicts(SCHEDULER, 'file.find("self.log(...)").remove()'),
        codes.WRONG_MATCH_COUNT,
        expected_count=1,
        actual_count=2,
        matches="  line 3: self.log(victim)\n  line 5: self.log(None)",
    )


def test_find_all_with_a_wrong_count_is_a_conflict():
    diagnostics = list_conflicts(SCHEDULER, 'file.find_all("self.log(...)", count=3)')
    assert_has_diagnostic(diagnostics, codes.WRONG_MATCH_COUNT, expected_count=3, actual_count=2)


def test_conflict_after_earlier_edits_has_the_line_numbers_of_the_release():
    rule_body = 'file.prepend("import os\\nimport sys")\nfile.find("self.log(...)")'
    (diagnostic,) = list_conflicts(SCHEDULER, rule_body)
    assert diagnostic.line == 3
    assert "line 3: self.log(victim)" in diagnostic.arguments["matches"]


def test_symbol_that_is_missing_suggests_definitions_with_the_same_name():
    (diagnostic,) = list_conflicts(SCHEDULER, 'file.symbol("Engine.reset")')
    assert diagnostic.code == codes.SYMBOL_NOT_FOUND
    assert (diagnostic.line, diagnostic.symbol) == (7, "Engine.reset")
    assert "line 7, Scheduler.reset" in diagnostic.arguments["similar_definitions"]


def test_symbol_that_is_only_reexported_reports_the_import():
    assert_has_diagnostic(
        list_conflicts("from demo.moved import Scheduler\n", 'file.symbol("Scheduler.schedule")'),
        codes.SYMBOL_NOT_FOUND,
        import_statement="  line 1: from demo.moved import Scheduler",
    )


def test_symbol_with_two_definitions_lists_both():
    assert_has_diagnostic(
        list_conflicts(
            "if id:\n    def f(): pass\nelse:\n    def f(a): pass\n", 'file.symbol("f")'
        ),
        codes.AMBIGUOUS_SYMBOL,
        count=2,
        definitions="  line 2: def f():\n  line 4: def f(a):",
    )


@pytest.mark.parametrize("pattern", ["f(", "...", "$x", "", "x = = 1", ")"])
def test_find_with_an_invalid_pattern_is_bad_input(pattern):
    assert "rules.py:5: rule edit failed: the pattern" in get_rule_error(
        SCHEDULER, f"file.find({pattern!r})"
    )
