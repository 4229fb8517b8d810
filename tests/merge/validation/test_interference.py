"""A clean line merge is a review if the target's edits can change the effect of the change."""

import pytest
from helpers.merge_cases import merge_sides

from patcher.diagnostics.codes import validation as codes

BASE = """
    class Pool:
        def __init__(self, config):
            self.blocks = sorted(config.blocks)
            self.clock = make_clock(config)

        def allocate(self, requests):
            budget = self.measure(requests)
            self.prepare()
            for request in requests:
                self.touch(request)
                self.assign(request)
            self.publish()
            self.finish()
            return budget
"""


def insert_before(statement, new_lines, *, depth=2):
    indent = "    " * depth
    return {statement: f"\n{indent}".join([*new_lines.split("\n"), statement])}


READ_BUDGET = insert_before("self.finish()", "self.record(budget)")
READ_ATTRIBUTES = insert_before("self.finish()", "self.record(self.blocks, self.clock)")
EDIT_LOOP = insert_before("self.assign(request)", "self.pin(request)", depth=3)


@pytest.mark.parametrize(
    ("ours", "theirs", "code", "faulty_line"),
    [
        pytest.param(
            {"self.measure(requests)": "self.measure(requests) * 8"},
            READ_BUDGET,
            codes.DEFINITION_CHANGED,
            "self.record(budget)",
            id="local redefined",
        ),
        pytest.param(
            {"sorted(config.blocks)": "sorted(config.blocks, reverse=True)"},
            READ_ATTRIBUTES,
            codes.DEFINITION_CHANGED,
            "self.record(self.blocks, self.clock)",
            id="attribute redefined",
        ),
        pytest.param(
            insert_before("self.prepare()", "if self.is_idle:\n    return 0"),
            EDIT_LOOP,
            codes.EXIT_ADDED,
            "self.pin(request)",
            id="early return",
        ),
        pytest.param(
            insert_before("self.touch(request)", "if request.done:\n    continue", depth=3),
            EDIT_LOOP,
            codes.EXIT_ADDED,
            "self.pin(request)",
            id="continue",
        ),
        pytest.param(
            insert_before("self.prepare()", "self.sync(1)"),
            insert_before("self.finish()", "self.sync(2)"),
            codes.SAME_CALL_ADDED,
            "self.sync(2)",
            id="same call",
        ),
        pytest.param(
            insert_before("self.prepare()", "self.mode = 1"),
            insert_before("self.finish()", "self.mode = 2"),
            codes.SAME_STORE_ADDED,
            "self.mode = 2",
            id="same store",
        ),
        pytest.param(
            insert_before("self.finish()", "budget = 0"),
            {"self.measure(requests)": "self.measure(requests) - 1"},
            codes.STORE_OVERWRITTEN,
            "budget = self.measure(requests) - 1",
            id="edited store overwritten",
        ),
        pytest.param(
            insert_before("self.finish()", "self.prepare()"),
            {"self.prepare()": "self.prepare_device()"},
            codes.REMOVED_USE_ADDED,
            "self.prepare()",
            id="replaced call added again",
        ),
        pytest.param(
            insert_before("self.prepare()", "self.report(budget)"),
            insert_before("self.finish()", "budget = min(budget, 4)"),
            codes.READER_ADDED,
            "budget = min(budget, 4)",
            id="reader before the store",
        ),
        pytest.param(
            insert_before("self.assign(request)", "refresh(request)", depth=3),
            {"            self.touch(request)\n": ""},
            codes.EFFECT_RESTORED,
            "refresh(request)",
            id="effect beside a deletion",
        ),
    ],
)
def test_merge_interfering_edits_need_a_review_at_the_line(ours, theirs, code, faulty_line):
    result = merge_sides(base=BASE, ours=ours, theirs=theirs)
    assert result.status == "review", result.messages
    (diagnostic,) = (diagnostic for diagnostic in result.diagnostics if diagnostic.code == code)
    assert result.text.split("\n")[diagnostic.line - 1].strip() == faulty_line
    assert diagnostic.symbol == "Pool.allocate"
    assert diagnostic.arguments["excerpt"] in result.text


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        pytest.param({"budget = ": "budget: int = "}, READ_BUDGET, id="annotation"),
        pytest.param({"measure(requests)": "measure(requests, 0)"}, READ_BUDGET, id="argument"),
        pytest.param({"measure(": "estimate("}, READ_BUDGET, id="renamed callee"),
        pytest.param({"clock(config)": "clock(config.rate)"}, READ_ATTRIBUTES, id="same factory"),
        pytest.param(
            insert_before("return budget", "budget += 1"), READ_BUDGET, id="store after the read"
        ),
        pytest.param(
            insert_before("self.finish()", "if self.is_idle:\n    return 0"),
            EDIT_LOOP,
            id="return after the edit",
        ),
        pytest.param(
            insert_before("self.touch(request)", "if request.done:\n    continue", depth=3),
            READ_BUDGET,
            id="continue in another loop",
        ),
        pytest.param(
            insert_before("self.prepare()", "if not requests:\n    raise ValueError"),
            EDIT_LOOP,
            id="raise",
        ),
        pytest.param(
            insert_before("self.prepare()", "print(1)"),
            insert_before("self.finish()", "print(budget, requests, sep=chr(9))"),
            id="logging on both sides",
        ),
        pytest.param(
            insert_before("self.prepare()", "register('hits', int)"),
            insert_before("self.finish()", "register('evicted', kind=list, reset=True)"),
            id="calls with distinct keys",
        ),
    ],
)
def test_merge_independent_edits_are_applied(ours, theirs):
    result = merge_sides(base=BASE, ours=ours, theirs=theirs)
    assert result.status == "applied", result.messages


def test_merge_unrelated_loop_over_a_deleted_variable_is_applied():
    result = merge_sides(
        base="def f(a, b):\n    for x in a:\n        a.use(x)\n    one()\n    two()\n",
        ours={"    two()\n": "    two()\n    for x in b:\n        b.send(x)\n"},
        theirs={"    for x in a:\n        a.use(x)\n": ""},
    )
    assert result.status == "applied", result.messages
