"""Each side's new code must refer to the same things in the result as on its own side."""

import pytest
from helpers.merge_cases import assert_has_diagnostic, merge_package, merge_sides

from patcher.diagnostics.codes import bindings as codes

both_directions = pytest.mark.parametrize("is_swapped", [False, True], ids=["theirs", "ours"])


def merge_edits(base, *, use, declaration, is_swapped):
    """Merge with `use` as the change and `declaration` as the target, or the reverse."""
    ours, theirs = (use, declaration) if is_swapped else (declaration, use)
    return merge_sides(base=base, ours=ours, theirs=theirs)


def assert_review(result, code, **arguments):
    assert result.status == "review", result.messages
    assert_has_diagnostic(result.diagnostics, code, arguments)


def assert_applied(result):
    assert result.status == "applied", result.messages


POOL = """
    import time
    from math import floor

    capacity = 8
    hits = 0


    def acquire(pool):
        global hits
        hits = floor(0.5)
        pool.lock()
        pool.scan()
        pool.unlock()
        return pool


    def release(pool):
        return time.time()
"""
AFTER_UNLOCK = "    pool.unlock()\n"


@both_directions
@pytest.mark.parametrize(
    ("statement", "declaration", "arguments"),
    [
        (
            "pool.resize(capacity)",
            {"acquire(pool)": "acquire(pool, capacity=1)"},
            {"name": "capacity", "expected": "a module-level name", "actual": "a parameter"},
        ),
        (
            "pool.resize([capacity for _ in pool])",
            {"    pool.lock()\n": "    capacity = pool.lock()\n"},
            {"name": "capacity", "actual": "a local variable"},
        ),
        (
            "pool.tag(id(pool))",
            {"capacity = 8\n": "capacity = 8\nid = 3\n"},
            {"name": "id", "expected": "a builtin"},
        ),
        (
            "hits = pool.count",
            {"    global hits\n    hits = floor(0.5)\n": ""},
            {"name": "hits", "actual": "a local variable"},
        ),
        (
            "pool.stamp(time.monotonic())",
            {"import time\n": "from time import time\n", "time.time()": "time()"},
            {"name": "time", "expected": "`time`", "actual": "`time.time`"},
        ),
        (
            "pool.resize(floor(pool.load))",
            {"from math import": "from numpy import"},
            {"expected": "`math.floor`", "actual": "`numpy.floor`"},
        ),
    ],
)
def test_name_with_another_binding_needs_review(statement, declaration, arguments, is_swapped):
    use = {AFTER_UNLOCK: f"{AFTER_UNLOCK}    {statement}\n"}
    result = merge_edits(POOL, use=use, declaration=declaration, is_swapped=is_swapped)
    assert_review(result, codes.NAME_REBOUND, **arguments)
    (line,) = {item.line for item in result.diagnostics if item.code == codes.NAME_REBOUND}
    assert result.text.splitlines()[line - 1].strip() == statement


@both_directions
def test_removed_nonlocal_declaration_needs_review(is_swapped):
    base = """
        def build_counter(source):
            total = 0
            errors = 0

            def update():
                nonlocal total, errors
                total += 1
                source.poll()

            return update, lambda: (total, errors)
    """
    use = {"source.poll()\n": "source.poll()\n        errors = source.errors\n"}
    declaration = {"nonlocal total, errors": "nonlocal total"}
    result = merge_edits(base, use=use, declaration=declaration, is_swapped=is_swapped)
    assert_review(result, codes.NAME_REBOUND, name="errors", actual="a local variable")


@both_directions
@pytest.mark.parametrize(
    "declaration",
    [
        {"release(pool)": "release(pool, capacity=1)"},
        {"    pool.lock()\n": "    pool.lock([capacity for capacity in pool])\n"},
        {"    pool.lock()\n": "    from math import floor as round_down\n    pool.lock()\n"},
    ],
)
def test_same_name_in_unrelated_scope_is_applied(declaration, is_swapped):
    use = {AFTER_UNLOCK: f"{AFTER_UNLOCK}    pool.resize(floor(capacity))\n"}
    assert_applied(merge_edits(POOL, use=use, declaration=declaration, is_swapped=is_swapped))


def test_typing_alias_from_another_module_is_applied():
    base = "from typing import Iterable\n\nKINDS = [Iterable]\n\n\ndef check(x):\n    return x\n"
    ours = {"from typing": "from collections.abc"}
    theirs = {"return x": "return isinstance(x, Iterable)"}
    assert_applied(merge_sides(base=base, ours=ours, theirs=theirs))


CLAMP = "def clamp(value):\n    return max(value, 0)\n"
CLAMP_USER = """
    from pkg.utils import clamp


    def scale(value):
        return clamp(value)


    def shift(value):
        return value
"""


@pytest.mark.parametrize(
    ("old_module", "status"),
    [("", "applied"), ("from pkg.maths import clamp\n", "applied"), (CLAMP, "review")],
    ids=["moved", "reexported", "distinct"],
)
def test_import_from_another_module_must_be_the_moved_definition(old_module, status):
    files, _ = merge_package(
        base={"pkg/utils.py": CLAMP, "pkg/user.py": CLAMP_USER},
        ours={
            "pkg/utils.py": old_module,
            "pkg/maths.py": CLAMP,
            "pkg/user.py": {"pkg.utils": "pkg.maths"},
        },
        theirs={"pkg/user.py": {"return value": "return clamp(value + 1)"}},
    )
    assert files["pkg/user.py"].status == status


RETRY = """
    class Client:
        def __init__(self):
            self.backoff = 1

        def send(self, request):
            delay = request.delay
            request.sign()
            request.encode()
            request.flush()
            return request.wait(delay, self.backoff)

        def reset(self):
            self.close()
"""


@both_directions
@pytest.mark.parametrize(
    ("use", "declaration", "name"),
    [
        (
            {"request.encode()\n": "request.encode()\n        delay = 0\n"},
            {"delay = request": "timeout = request", "wait(delay": "wait(timeout"},
            "delay",
        ),
        (
            {"self.close()\n": "self.close()\n        self.backoff = 1\n"},
            {"self.backoff = 1": "self.factor = 1", "self.backoff)": "self.factor)"},
            "self.backoff",
        ),
    ],
)
def test_store_to_renamed_name_is_followed_or_reported(use, declaration, name, is_swapped):
    result = merge_edits(RETRY, use=use, declaration=declaration, is_swapped=is_swapped)
    assert result.status != "applied"
    if f" {name} = " in result.text:
        assert_has_diagnostic(result.diagnostics, codes.STORE_ORPHANED, {"name": name})


def test_reuse_of_removed_loop_variable_is_applied():
    base = """
        def drain(queue):
            for item in queue.pending:
                item.cancel()
            queue.sync()
            queue.close()
    """
    use = {"queue.close()\n": "queue.close()\n    for item in queue.done:\n        item.free()\n"}
    declaration = {"    for item in queue.pending:\n        item.cancel()\n": ""}
    assert_applied(merge_sides(base=base, ours=declaration, theirs=use))


CALLS = """
    from dataclasses import dataclass
    from typing import NamedTuple


    @dataclass
    class Block:
        size: int
        owner: str = ""


    class Span(NamedTuple):
        start: int
        stop: int = 0


    class Cache:
        def store(self, key, ttl=0):
            return key, ttl


    def emit(event, *details):
        return event, details


    def run(cache: Cache):
        pass
"""
INSERT_FIELD = {"    size: int\n": "    size: int\n    tier: int = 0\n"}
INSERT_PARAMETER = {"key, ttl=0": "key, tier=0, ttl=0"}


@both_directions
@pytest.mark.parametrize(
    ("call", "declaration", "expected", "actual"),
    [
        ("Block(4, 'gpu')", INSERT_FIELD, "owner", "tier"),
        ("Span(1, 9)", {"    start: int\n": "    start: int\n    step: int = 1\n"}, "stop", "step"),
        ("cache.store('a', 60)", INSERT_PARAMETER, "ttl", "tier"),
        ("cache.store(*cache.entry)", INSERT_PARAMETER, "ttl", "tier"),
        ("cache.store('a', 60)", {"key, ttl=0": "ttl, key=0"}, "key", "ttl"),
        ("emit('a', 1)", {"event, *details": "event, level=0, *details"}, "*args", "level"),
    ],
)
def test_argument_that_reaches_another_parameter_needs_review(
    call, declaration, expected, actual, is_swapped
):
    use = {"pass": f"return {call}"}
    result = merge_edits(CALLS, use=use, declaration=declaration, is_swapped=is_swapped)
    assert_review(result, codes.ARGUMENT_REBOUND, expected=expected, actual=actual)


@both_directions
@pytest.mark.parametrize(
    ("call", "declaration"),
    [
        ("Block(4, owner='gpu')", INSERT_FIELD),
        ("cache.store('a')", INSERT_PARAMETER),
        ("cache.store('a', 60)", {"ttl=0": "ttl=0, tier=0"}),
        ("cache.store('a', 60)", {"ttl=0": "lifetime=0", "key, ttl\n": "key, lifetime\n"}),
    ],
)
def test_argument_that_keeps_its_parameter_is_applied(call, declaration, is_swapped):
    use = {"pass": f"return {call}"}
    assert_applied(merge_edits(CALLS, use=use, declaration=declaration, is_swapped=is_swapped))


CALLER = "from pkg.cache import Block, Cache\n\n\ndef fill(cache: Cache):\n    pass\n"


@pytest.mark.parametrize(
    ("call", "declaration"),
    [("Block(4, 'gpu')", INSERT_FIELD), ("cache.store('a', 60)", INSERT_PARAMETER)],
)
def test_call_and_declaration_in_different_files_need_review(call, declaration):
    base = {"pkg/cache.py": CALLS, "pkg/fill.py": CALLER}
    use, edit = {"pkg/fill.py": {"pass": f"return {call}"}}, {"pkg/cache.py": declaration}

    files, _ = merge_package(base=base, ours=edit, theirs=use)
    assert_review_of_file(files["pkg/fill.py"], codes.ARGUMENT_REBOUND)

    files, _ = merge_package(base=base, ours=use, theirs=edit)
    arguments = {"caller_path": "pkg/fill.py", "excerpt": f"return {call}"}
    assert_review_of_file(files["pkg/cache.py"], codes.CALLER_REBOUND, arguments)


def test_call_in_new_file_needs_review():
    files, _ = merge_package(
        base={"pkg/cache.py": CALLS},
        ours={"pkg/cache.py": INSERT_FIELD},
        theirs={"pkg/fill.py": CALLER.replace("pass", "return Block(4, 'gpu')")},
    )
    assert_review_of_file(files["pkg/fill.py"], codes.ARGUMENT_REBOUND)


def assert_review_of_file(file, code, arguments=None):
    assert file.status == "review"
    assert_has_diagnostic(file.diagnostics, code, arguments)


STATS = """
    COLUMNS = ("name", "size")


    def measure(batch):
        return batch.low, batch.high


    def report(batch):
        pass
"""
SWAP_RESULTS = {"batch.low, batch.high": "batch.high, batch.low"}


@both_directions
@pytest.mark.parametrize(
    ("code", "declaration"),
    [
        ("low, _ = measure(batch)\n    return low", SWAP_RESULTS),
        ("*_, high = measure(batch)\n    return high", SWAP_RESULTS),
        ("bounds = measure(batch)\n    return bounds[0]", SWAP_RESULTS),
        ("return measure(batch)[-1]", {"batch.high": "batch.high, batch.mean"}),
        ("return COLUMNS[1]", {'"name", ': '"name", "kind", '}),
    ],
)
def test_selection_of_another_element_needs_review(code, declaration, is_swapped):
    result = merge_edits(STATS, use={"pass": code}, declaration=declaration, is_swapped=is_swapped)
    assert_review(result, codes.ELEMENT_REBOUND)


@both_directions
@pytest.mark.parametrize(
    ("code", "declaration"),
    [
        ("low, _ = measure(batch)\n    return low", {"batch.high": "batch.peak"}),
        ("return measure(batch)[0]", {"batch.low": "batch.get_low()"}),
        ("return COLUMNS[1]", {'"size"': '"size", "kind"'}),
    ],
)
def test_selection_of_the_same_element_is_applied(code, declaration, is_swapped):
    use = {"pass": code}
    assert_applied(merge_edits(STATS, use=use, declaration=declaration, is_swapped=is_swapped))


PHASES = """
    from enum import IntEnum, auto


    class Phase(IntEnum):
        QUEUED = auto()
        PREFILL = auto()
        DECODE = auto()
        FINISHED = auto()


    def describe(phase):
        return EXPRESSION
"""
ORDER_COMPARISON = "phase >= Phase.DECODE"


def merge_members(expression, *, our_predecessor):
    anchor, our_anchor = "DECODE = auto()\n", f"{our_predecessor} = auto()\n"
    return merge_sides(
        base=PHASES.replace("EXPRESSION", expression),
        ours={our_anchor: f"{our_anchor}    LOADING = auto()\n"},
        theirs={anchor: f"{anchor}    VERIFY = auto()\n"},
    )


@pytest.mark.parametrize(
    ("expression", "our_predecessor", "code"),
    [
        (ORDER_COMPARISON, "DECODE", codes.ENUM_RANK_CHANGED),
        ("phase.value", "QUEUED", codes.ENUM_VALUE_CHANGED),
        ("Phase(phase)", "QUEUED", codes.ENUM_VALUE_CHANGED),
    ],
)
def test_observable_change_of_enum_member_needs_review(expression, our_predecessor, code):
    assert_review(merge_members(expression, our_predecessor=our_predecessor), code, member="VERIFY")


@pytest.mark.parametrize("expression", ["phase is Phase.DECODE", ORDER_COMPARISON])
def test_unobservable_change_of_enum_value_is_applied(expression):
    assert_applied(merge_members(expression, our_predecessor="QUEUED"))


def test_deeply_nested_new_code_gives_no_traceback():
    use = {"pass": "return cache" + ".store('a')" * 400}
    result = merge_edits(CALLS, use=use, declaration=INSERT_FIELD, is_swapped=False)
    assert result.status in ("applied", "review")


@pytest.mark.parametrize(
    ("caller", "declaration"),
    [
        ("from pkg.pinned import Pinned\n\nBLOCK = Pinned(4, 'gpu')\n", INSERT_FIELD),
        (
            "from pkg.cache import emit\n\nevent, details = emit('a')\n",
            {"return event, details": "return details, event"},
        ),
    ],
    ids=["subclass", "result"],
)
def test_new_file_of_the_target_that_relies_on_positions_needs_review(caller, declaration):
    subclass = "from pkg.cache import Block\n\n\nclass Pinned(Block):\n    pass\n"
    files, _ = merge_package(
        base={"pkg/cache.py": CALLS, "pkg/pinned.py": subclass},
        ours={"pkg/fill.py": caller},
        theirs={"pkg/cache.py": declaration},
    )
    assert_review_of_file(files["pkg/cache.py"], codes.CALLER_REBOUND)


LAYERS = """
    import torch


    class Norm(torch.nn.Module):
        def __init__(self, size, eps=0):
            pass

        def forward(self, hidden, residual=None):
            return hidden

        @torch.compile
        def fuse(self, weight, bias=None):
            return weight


    @torch.compile
    def rotate(query, key=None):
        return query


    def build(layer):
        return layer
"""


@both_directions
@pytest.mark.parametrize(
    ("call", "parameter"),
    [
        ("Norm(8, 1)", "eps"),
        ("Norm(8)(layer, 1)", "residual"),
        ("Norm(8).fuse(layer, 1)", "bias"),
        ("layer.fuse(2, 1)", "bias"),
        ("rotate(layer, 1)", "key"),
    ],
)
def test_argument_of_decorated_or_untyped_callee_needs_review(call, parameter, is_swapped):
    use = {"return layer": f"return {call}"}
    declaration = {f" {parameter}=": f" scale=1, {parameter}="}
    result = merge_edits(LAYERS, use=use, declaration=declaration, is_swapped=is_swapped)
    assert_review(result, codes.ARGUMENT_REBOUND, expected=parameter, actual="scale")


def test_new_call_of_instance_in_another_file_needs_review():
    model = """
        from pkg.layers import Norm


        class Model:
            def __init__(self):
                self.norm = Norm(8)

            def run(self, hidden):
                return hidden
    """
    files, _ = merge_package(
        base={"pkg/layers.py": LAYERS, "pkg/model.py": model},
        ours={"pkg/model.py": {"return hidden": "return self.norm(hidden, 1)"}},
        theirs={"pkg/layers.py": {" residual=": " scale=1, residual="}},
    )
    assert_review_of_file(files["pkg/layers.py"], codes.CALLER_REBOUND)


def test_copy_of_removed_statements_is_not_an_orphaned_store():
    base = """
        def poll(job):
            job.start()
            job.step()
            job.sync()
            if job.failed:
                reason = job.error
                job.abort(reason)
    """
    early_abort = "    if job.expired:\n        reason = 'timeout'\n        job.abort(reason)\n"
    result = merge_sides(
        base=base,
        ours={"reason = job.error\n        job.abort(reason)": "job.fail()"},
        theirs={"job.start()\n": f"job.start()\n{early_abort}"},
    )
    assert codes.STORE_ORPHANED not in [diagnostic.code for diagnostic in result.diagnostics]
