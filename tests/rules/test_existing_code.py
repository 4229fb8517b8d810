"""A rule whose code the release already has."""

import pytest
from helpers.rule_cases import (
    apply_rule,
    apply_rule_sets,
    format_rule,
    list_conflicts,
    list_file_diagnostics,
)
from helpers.support import CORE_PATH, dedent_text

from patcher.diagnostics.codes import rules as codes

SOURCE = dedent_text("""
    from os import sep


    class Queue:
        size: int = 0
        name: str = ""

        def push(self, item, priority=0, **options):
            count = item.measure(sep)
            if item.is_ready and count:
                item.start(count, retries=1)
            return count

        def clear(self):
            self.size = 0
            self.name = ""
""")
RULE_BODIES = [
    'file.find("count = $_").insert_after("count -= 1")',
    'file.find("return count").insert_before("item.log()\\ncount += 2  # padding")',
    'file.symbol("Queue.push").prepend("item.check()")',
    'file.symbol("Queue.clear").append("print(self)")',
    'file.symbol("Queue.clear").prepend(\'"Remove all items."\')',
    'file.append("QUEUE = Queue()")',
    'file.symbol("Queue").add_field("limit: int = 1")',
    'file.symbol("Queue").add_method("def pop(self):\\n    print(1)\\n    return 1", after="push")',
    'file.add_import("from os import path")',
    'file.add_import("from os import *")',
    'file.find("item.start(...)").wrap("with item.lock:")',
    'file.find("item.start(...)").replace("item.prepare()\\n$it")',
    'file.find("item.start(...)").replace("try:\\n    $it\\nfinally:\\n    item.stop()")',
    'file.find("count = $_").replace("count = 5")',
    'file.find("item.measure(...)").replace("max($it, 1)")',
    'file.find("item.is_ready").replace("$it and self.size")',
    'file.find("if $condition:")["condition"].replace("$it or self.size")',
    'file.find("item.start(...)").add_argument("timeout=2")',
    'file.find("item.start(...)").add_argument("priority, timeout=2, **options")',
    'file.find("item.start(...)").change_argument("retries", "3")',
    'file.symbol("Queue.push").add_parameter("limit: int = 1")',
    'file.symbol("Queue.push").add_parameter("limit=1", after="item")',
    'file.symbol("Queue.push").change_parameter("priority", "priority=1")',
    'file.symbol("Queue.push").annotate("priority", "int")',
    'file.symbol("Queue.push").annotate_return("int")',
    """
        file.add_import("import sys")
        file.symbol("Queue.push").add_parameter("limit=1")
        file.symbol("Queue").add_method("def pop(self):\\n    print(1)\\n    return sys.argv")
    """,
]


def apply_to_text(text, *rule_bodies):
    result = apply_rule_sets({CORE_PATH: text}, *map(format_rule, rule_bodies))
    return result, [set_result.status for set_result in result.report.sets]


@pytest.mark.parametrize("rule_body", RULE_BODIES)
def test_rule_on_its_own_result_is_upstreamed(rule_body):
    result, statuses = apply_to_text(apply_rule(SOURCE, rule_body), rule_body)
    assert statuses == ["upstreamed"], list(map(str, list_file_diagnostics(result)))
    assert not result.edits


def test_layout_comments_and_docstrings_of_the_release_are_ignored():
    text = SOURCE + "\n    def pop(self):\n        'Pop.'\n        return (  # one\n  'a')\n"
    rule_body = """file.symbol("Queue").add_method('def pop(self): return "a"', after="push")"""
    result, statuses = apply_to_text(text, rule_body)
    assert statuses == ["upstreamed"]
    (note,) = list_file_diagnostics(result)
    assert (note.code, note.line, note.symbol) == (codes.EDIT_UPSTREAMED, 18, "Queue")


def test_partly_upstreamed_rule_makes_only_its_other_edits():
    rule_body = 'file.find("item.start(...)").add_argument("retries=1, timeout=2")'
    expected = SOURCE.replace("retries=1", "retries=1, timeout=2")
    assert apply_rule(SOURCE, rule_body).decode() == expected


@pytest.mark.parametrize(
    "rule_body",
    [
        'file.find("return count").insert_before("item.start(count, retries=1)")',
        'file.symbol("Queue.clear").append("self.size = 0")',
        'file.find("item.start(...)").insert_after("count = item.measure(sep)\\nprint()")',
        'file.find("return count").replace("count = item.measure(sep)\\n$it")',
        'file.find("count = $value")["value"].replace("$it.measure(sep)")',
    ],
)
def test_same_code_elsewhere_in_the_function_is_a_review(rule_body):
    result, statuses = apply_to_text(SOURCE, rule_body)
    assert statuses == ["review"]
    (diagnostic,) = list_file_diagnostics(result)
    assert diagnostic.code == codes.REPEATED_CODE
    line = result.edits[CORE_PATH].decode().splitlines()[diagnostic.line - 1]
    assert diagnostic.arguments["code"] in line


@pytest.mark.parametrize(
    "rule_body",
    [
        'file.find("return $value").replace("result = abs($value)\\nreturn result")',
        'call = file.find("item.start(...)")\n'
        'call.insert_before("if count:\\n    handle = $it")\ncall.replace("print()")',
    ],
)
def test_rule_that_matches_within_its_own_result_is_a_review(rule_body):
    result, statuses = apply_to_text(apply_rule(SOURCE, rule_body), rule_body)
    assert statuses == ["review"]
    assert codes.REPEATED_CODE in [diagnostic.code for diagnostic in list_file_diagnostics(result)]


def test_wrap_inside_a_larger_block_with_the_same_header_is_a_review():
    text = "def run(task):\n    with task.lock:\n        task.start()\n        task.stop()\n"
    assert apply_to_text(text, 'file.find("task.stop()").wrap("with task.lock:")')[1] == ["review"]


@pytest.mark.parametrize(
    "rule_body",
    [
        'file.symbol("Queue.push").prepend("self.size = 0")',
        'file.find("item.start(...)").insert_after("return count")',
        'file.find("item.start(...)").insert_after("$it")',
        'file.find("item.measure(sep)").add_argument("sep")',
        'file.find("self.size = 0").replace("self.size = 0  # reset")',
        'file.find("self.size = $_").replace("self.size = False")',
        'file.find("item.is_ready").replace("count and $it")',
        'file.find_all("item.$_(...)")[0].insert_after("print()")\n'
        'file.find("return $_").insert_before("print()")',
        'old = file.find("self.size = 0")\n'
        'file.symbol("Queue.clear").append(old.text)\nold.remove()',
    ],
)
def test_edit_that_only_resembles_existing_code_is_applied(rule_body):
    assert apply_rule(SOURCE, rule_body).decode() != SOURCE


@pytest.mark.parametrize(
    "rule_body",
    [
        'file.find("item.start(...)").add_argument("retries=2")',
        'file.symbol("Queue.push").add_parameter("priority=1")',
        'file.symbol("Queue.push").add_parameter("item", after="priority")',
        'file.symbol("Queue").add_method("def clear(self): pass")',
    ],
)
def test_same_name_with_other_code_is_a_conflict(rule_body):
    assert list_conflicts(SOURCE, rule_body)


def test_same_code_from_another_set_is_not_upstreamed():
    assert apply_to_text(SOURCE, RULE_BODIES[0], RULE_BODIES[0])[1] == ["applied", "review"]


def test_star_import_gets_its_own_statement():
    rule_body = 'file.add_import("from os import *")\nfile.add_import("from sys import *")'
    lines = apply_rule("from os import sep\n", rule_body).decode().splitlines()
    assert sorted(lines) == ["from os import *", "from os import sep", "from sys import *"]
