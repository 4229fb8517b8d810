"""Two insertions at one position are applied only if their order has no effect."""

import pytest
from helpers.merge_cases import assert_has_diagnostic, assert_merges_to, merge_sides

from patcher.diagnostics.codes import merge as codes

METHOD = """
    class Pool:
        def __init__(self, jobs, spare, parser):
            self.size = 0
            self.is_open = True
"""
MODULE = """
    import sys


    class Option:
        def __init__(self, default):
            self.default = default


    class Column:
        def __init__(self, default):
            sys.columns.append(self)


    FIRST = 1
    LAST = 2
"""
HANDLER = """
    def load(reader):
        try:
            reader.read()
        except EOFError:
            reader.rewind()
"""


def merge_insertions(base, anchor, indent, ours, theirs):
    our_edit, their_edit = ({anchor: f"{anchor}{indent}{code}\n"} for code in (ours, theirs))
    return merge_sides(base=base, ours=our_edit, theirs=their_edit)


def merge_statements(template, base, ours, theirs):
    return merge_sides(
        base=template.format(base), ours=template.format(ours), theirs=template.format(theirs)
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("spare.sort()", "head = jobs[0]"),
        ("taken = spare.get()", "is_empty = not jobs"),
        ("spare[0] = None", "count = len(jobs)"),
        ("peak = max(jobs)", "copies = [job for job in jobs]"),
        ("assert parser", "width = parser.width"),
        ("spare.reset()", "self.limit = parser.limit"),
        ("parser.add_argument('source')", "parser.add_argument('target')"),
        ("low = 0; spare.clear()", "count = len(jobs)"),
    ],
)
def test_statements_with_possible_effect_need_review(first, second):
    for ours, theirs in ((first, second), (second, first)):
        result = merge_insertions(METHOD, "self.size = 0\n", " " * 8, ours, theirs)
        assert_has_diagnostic(result.diagnostics, codes.ORDER_UNCERTAIN)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("self.low = parser.low", "self.high = parser.high"),
        ("spare.sort()", "self.pending = []"),
        ("spare.sort()", "self.jobs = jobs"),
        ("count = len(jobs)", "head = spare[0]"),
        ("parser.add_argument('--low')", "parser.add_argument('--high')"),
    ],
)
def test_independent_statements_need_no_order_review(ours, theirs):
    result = merge_insertions(METHOD, "self.size = 0\n", " " * 8, ours, theirs)
    assert codes.ORDER_UNCERTAIN not in [diagnostic.code for diagnostic in result.diagnostics]
    assert ours in result.text and theirs in result.text


@pytest.mark.parametrize(
    ("ours", "theirs", "status"),
    [
        ("import json", "import re", "applied"),
        ("LOW = Option(0)", "HIGH = Option(9)", "applied"),
        ("@staticmethod\ndef low(): pass", "def high(): pass", "applied"),
        ("LOW = Column(0)", "HIGH = Column(9)", "review"),
        ("sys.path.insert(0, 'vendor')", "import json", "review"),
        ("import json", "sys.dont_write_bytecode = True", "review"),
        ("@Column\ndef low(): pass", "@Column\ndef high(): pass", "review"),
    ],
)
def test_module_level_insertions(ours, theirs, status):
    result = merge_insertions(MODULE, "FIRST = 1\n", "", ours, theirs)
    assert result.status == status, result.messages


@pytest.mark.parametrize(
    ("template", "status"),
    [
        ("STAGES = [{}]\n", "review"),
        ("STAGES = ({},)\n", "review"),
        ("STAGES = {{{}}}\n", "applied"),
        ("STAGES = frozenset([{}])\n", "applied"),
        ("from typing import Literal\n\nStage = Literal['x', {}]\n", "applied"),
        ("load = parse = save = 0\n__all__ = [{}]\n", "applied"),
        ("def is_known(stage):\n    return stage in ({},)\n", "applied"),
    ],
)
def test_entries_at_one_position_are_applied_only_if_unordered(template, status):
    result = merge_statements(template, "'load'", "'load', 'parse'", "'load', 'save'")
    assert result.text == template.format("'load', 'parse', 'save'")
    assert result.status == status, result.messages


@pytest.mark.parametrize(
    ("ours", "theirs", "expected", "status"),
    [
        ("'cc', '-I', 'a'", "'cc', '-I', 'b'", "'cc', '-I', 'a', '-I', 'b'", "review"),
        ("'cc', '-g'", "'-g', 'cc'", "'-g', 'cc', '-g'", "review"),
        ("'cc', '-g', '-I', 'a'", "'cc', '-I', 'a'", "'cc', '-g', '-I', 'a'", "upstreamed"),
        ("'cc', '-g'", "'env', 'cc'", "'env', 'cc', '-g'", "applied"),
    ],
)
def test_sequence_entries_are_deduplicated_only_as_whole_runs(ours, theirs, expected, status):
    result = merge_statements("COMMAND = [{}]\n", "'cc'", ours, theirs)
    assert (result.text, result.status) == (f"COMMAND = [{expected}]\n", status)


@pytest.mark.parametrize(
    ("template", "base", "ours", "theirs", "status"),
    [
        ("def run({}):\n    pass\n", "a", "a, b=0", "a, c=0", "review"),
        ("def run({}):\n    pass\n", "a, *, z", "a, *, z, b=0", "a, *, z, c=0", "applied"),
        ("DIMENSIONS = [{}]\n", "4, 8", "2, 4, 8", "4, 8, 16", "review"),
        ("A = {{}}\nB = {{{}}}\n", "'a': 1", "'a': 1, 'b': 2", "'a': 1, **A", "review"),
        ("print({})\n", "1, 2", "3, 2", "1, 4", "applied"),
        ("print({})\n", "1, 2", "0, 1, 2", "1, 4", "review"),
        ("print(dict({}))\n", "a=1", "a=1, b=2", "a=1, c=3", "applied"),
    ],
)
def test_list_edits_of_both_sides(template, base, ours, theirs, status):
    result = merge_statements(template, base, ours, theirs)
    assert result.status == status, result.messages


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "status"),
    [
        ("s.a and s.b", "s.a and s.c", "s.a and s.b and s.d", "applied"),
        ("s.a in (1, 2)", "s.a in (1, 2) or s.b", "s.a in (1, 2, 3)", "applied"),
        ("s.a > 0", "s.a > 0 and 1 / s.a", "s.a > -1", "review"),
        ("s.a and s.b", "s.a and s.b and s.c", "s.a and s.b and s.d", "review"),
    ],
)
def test_operand_edits_of_both_sides(base, ours, theirs, status):
    result = merge_statements("def check(s):\n    return {}\n", base, ours, theirs)
    assert result.status == status, result.messages


def test_handler_added_after_handler_that_upstream_changed_needs_review():
    result = merge_sides(
        base=HANDLER,
        ours={"EOFError": "(EOFError, OSError)"},
        theirs={"rewind()\n": "rewind()\n    except TimeoutError:\n        reader.retry()\n"},
    )
    assert_has_diagnostic(result.diagnostics, codes.CLAUSES_COMPETE)


def test_handler_added_while_upstream_edits_a_body_is_applied():
    result = merge_sides(
        base=HANDLER,
        ours={"rewind()": "rewind(0)"},
        theirs={"rewind()\n": "rewind()\n    except TimeoutError:\n        reader.retry()\n"},
    )
    assert result.status == "applied", result.messages


def test_insertion_with_one_neighbor_in_place_is_applied():
    assert_merges_to(
        base="def run(log, job):\n    log.open()\n    job.start()\n",
        ours={"    log.open()\n": ""},
        theirs={"    job.start": "    print('starting')\n    job.start"},
        expected="def run(log, job):\n    print('starting')\n    job.start()\n",
    )


def test_insertion_that_depends_on_removed_neighbor_needs_review():
    result = merge_sides(
        base="def run(jobs, log):\n    jobs.sort()\n    log.flush()\n",
        ours={"    jobs.sort()\n": ""},
        theirs={"    log.flush": "    print(jobs[0])\n    log.flush"},
    )
    assert_has_diagnostic(result.diagnostics, codes.ADJACENT_STATEMENT_MISSING)


@pytest.mark.parametrize(("code", "status"), [("print(1)", "applied"), ("print(limit)", "review")])
def test_insertion_after_assignment_that_became_conditional(code, status):
    result = merge_sides(
        base="def run(job, limit):\n    limit = job.get_limit(job.kind, 8)\n    job.start(limit)\n",
        ours={"    limit = ": "    if not limit:\n        limit = "},
        theirs={"    job.start": f"    {code}\n    job.start"},
    )
    assert result.status == status, result.messages
