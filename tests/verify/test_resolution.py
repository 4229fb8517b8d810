"""Method resolution, dispatch to overrides, and the locations of faults."""

import pytest
from helpers.merge_cases import merge_texts
from helpers.support import dedent_text

from patcher.diagnostics.codes import verify as codes
from patcher.fs.views import InMemoryFiles
from patcher.semantic.program import Program
from patcher.semantic.resolver import Resolver
from patcher.verify import find_new_faults

PATH = "pkg/module.py"


def create_files(text):
    return InMemoryFiles({"pkg/__init__.py": b"", PATH: text.encode()})


def list_faults(old_text, new_text):
    return find_new_faults(create_files(old_text), create_files(new_text), [PATH])


def test_method_resolution_order_equals_the_interpreters():
    text = dedent_text("""
        class Reader: ...
        class Writer: ...
        class Seeker: ...
        class Stream(Reader, Writer): ...
        class Cursor(Reader, Seeker): ...
        class File(Stream, Cursor): ...
    """)
    namespace = {}
    exec(text, namespace)
    program = Program(create_files(text))
    module = program.get_module_at(PATH)
    hierarchy = Resolver(program).get_hierarchy(
        module.scope.get_child_scope(module.source.tree.body[-1])
    )
    expected = [ancestor.__name__ for ancestor in namespace["File"].__mro__[:-1]]
    assert [scope.symbol for scope in hierarchy.mro] == expected


@pytest.mark.parametrize(
    ("call", "expected_codes"),
    [("queue.push(1, priority=2)", []), ("queue.push(1, delay=2)", [codes.UNKNOWN_KEYWORD])],
)
def test_keyword_is_accepted_if_an_implementation_of_the_interface_takes_it(call, expected_codes):
    text = dedent_text("""
        class Queue:
            def push(self, item):
                raise NotImplementedError

        class Heap(Queue):
            def push(self, item, priority=0):
                print(item)

        def submit(queue: Queue):
            pass
    """)
    faults = list_faults(text, text.replace("pass", call))
    assert [fault.finding.diagnostic.code for fault in faults] == expected_codes


@pytest.mark.parametrize(
    ("old", "new", "code", "line", "symbol"),
    [
        ("return 1\n", "return 1\n        print(2)\n", codes.UNREACHABLE_CODE, 5, "Job.run"),
        ("print(1)\n", "raise OSError\n", codes.UNREACHABLE_CODE, 3, "Job.run"),
        ("return 1\n", "return 1\n    def run(self): ...\n", codes.DUPLICATE_DEFINITION, 5, "Job"),
        ("return 1\n", "return 1\nclass Job: ...\n", codes.DUPLICATE_DEFINITION, 5, ""),
    ],
)
def test_structural_fault_is_at_the_offending_statement(old, new, code, line, symbol):
    text = "class Job:\n    def run(self):\n        print(1)\n        return 1\n"
    (fault,) = list_faults(text, text.replace(old, new))
    assert (fault.finding.diagnostic.code, fault.line, fault.symbol) == (code, line, symbol)


def test_markers_of_a_compile_error_surround_its_statement():
    base = "import os\n\n\ndef run(rows):\n    for row in rows:\n        print(row)\n"
    result = merge_texts(base, base.replace("os", "sys"), f"{base}    continue\n")
    (diagnostic,) = result.diagnostics
    lines = result.text.splitlines()
    assert (diagnostic.code, diagnostic.line) == (codes.COMPILE_ERROR, 7)
    assert lines[6] == "<<<<<<< ours"
    assert lines[-2:] == ["    continue", ">>>>>>> theirs"]
