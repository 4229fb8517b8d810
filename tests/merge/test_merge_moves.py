"""Merges into code that upstream renamed, extracted or moved, and verification of the result."""

import pytest
from helpers.merge_cases import (
    apply_replacements,
    assert_conflicts,
    assert_has_diagnostic,
    assert_merges_to,
    merge_package,
)
from helpers.support import dedent_text

from patcher.diagnostics.codes import merge as codes
from patcher.diagnostics.codes import verify as verify_codes
from patcher.fs.views import InMemoryFiles
from patcher.verify import find_new_faults

QUEUE = dedent_text("""
    import json


    class Queue:
        def __init__(self, limit):
            self.limit = limit
            self.waiting = []

        def admit(self, request):
            budget = self.limit - len(self.waiting)
            request.record_arrival(budget, self.limit)
            self.waiting.append(request.prepare(budget))
            return json.dumps(request.summary(budget))
""")
# `QUEUE` up to the method `admit`, which is the only part that most tests change.
QUEUE_START = QUEUE.partition("    def admit")[0]
RECORD_LINE = "        request.record_arrival(budget, self.limit)\n"
APPEND_LINE = "        self.waiting.append(request.prepare(budget))\n"
SIZE_METHOD = "\n    def size(self):\n        return 0\n"
ADD_LOG = {RECORD_LINE: RECORD_LINE + "        request.log(budget, self.waiting)\n"}
ADD_SLEEP = {
    "import json\n": "import json\nimport time\n",
    RECORD_LINE: RECORD_LINE + "        time.sleep(budget)\n",
}
ADD_RETRY = {
    "        return json": f"        if request.is_retry:\n    {RECORD_LINE}        return json"
}
OLD_PATH, NEW_PATH = "pkg/queue.py", "pkg/core/queue.py"

LIBRARY = dedent_text("""
    USE_V1 = True


    class Pool:
        def free(self, block, eager=False):
            return block, eager

        def drain(self):
            self.spare_blocks = []
""")
CALLER = "from pkg import library\n\n\ndef run(pool: library.Pool, other):\n    pass\n"


def test_insertion_in_renamed_method_needs_review():
    assert_merges_to(
        base=QUEUE,
        ours={"admit": "accept"},
        theirs=ADD_LOG,
        expected=QUEUE_START
        + "    def accept(self, request):\n"
        + "        budget = self.limit - len(self.waiting)\n"
        + "        request.record_arrival(budget, self.limit)\n"
        + "        request.log(budget, self.waiting)\n"
        + "        self.waiting.append(request.prepare(budget))\n"
        + "        return json.dumps(request.summary(budget))\n",
        status="review",
        code=codes.SCOPE_CHANGED,
        arguments={"base_scope": "Queue.admit", "our_scope": "Queue.accept"},
    )


def test_inserted_code_with_renamed_variable_uses_new_name():
    assert_merges_to(
        base=QUEUE,
        ours=QUEUE.replace("budget", "room"),
        theirs=ADD_LOG,
        expected=QUEUE_START
        + "    def admit(self, request):\n"
        + "        room = self.limit - len(self.waiting)\n"
        + "        request.record_arrival(room, self.limit)\n"
        + "        request.log(room, self.waiting)\n"
        + "        self.waiting.append(request.prepare(room))\n"
        + "        return json.dumps(request.summary(room))\n",
        status="review",
        code=codes.NAME_REPLACED,
        arguments={"old_name": "budget", "new_name": "room"},
    )


def test_inserted_code_with_renamed_attribute_uses_new_name():
    assert_merges_to(
        base=QUEUE,
        ours=QUEUE.replace("self.waiting", "self.pending"),
        theirs=ADD_LOG,
        expected="""
            import json


            class Queue:
                def __init__(self, limit):
                    self.limit = limit
                    self.pending = []

                def admit(self, request):
                    budget = self.limit - len(self.pending)
                    request.record_arrival(budget, self.limit)
                    request.log(budget, self.pending)
                    self.pending.append(request.prepare(budget))
                    return json.dumps(request.summary(budget))
        """,
        status="review",
        code=codes.NAME_REPLACED,
        arguments={"old_name": "self.waiting", "new_name": "self.pending"},
    )


def test_receiver_replaced_on_both_sides_conflicts():
    assert_conflicts(
        base="def run(job):\n    job.left.send(job.size, job.mode)\n",
        ours={"left": "right"},
        theirs={"left": "middle"},
        code=codes.BOTH_MODIFIED,
    )


def test_upstream_rename_does_not_affect_locals_of_added_method():
    method = "\n    def extra(self, budget):\n        return budget\n"
    ours = QUEUE.replace("budget", "room")
    assert_merges_to(base=QUEUE, ours=ours, theirs=QUEUE + method, expected=ours + method)


def test_insertion_in_code_extracted_to_helper_goes_to_helper():
    ours = QUEUE.replace(RECORD_LINE + APPEND_LINE, "        self._enter(request, budget)\n")
    ours += f"\n    def _enter(self, request, budget):\n{RECORD_LINE}{APPEND_LINE}"
    assert_merges_to(
        base=QUEUE,
        ours=ours,
        theirs=ADD_LOG,
        expected=QUEUE_START
        + "    def admit(self, request):\n"
        + "        budget = self.limit - len(self.waiting)\n"
        + "        self._enter(request, budget)\n"
        + "        return json.dumps(request.summary(budget))\n"
        + "\n"
        + "    def _enter(self, request, budget):\n"
        + "        request.record_arrival(budget, self.limit)\n"
        + "        request.log(budget, self.waiting)\n"
        + "        self.waiting.append(request.prepare(budget))\n",
        status="review",
        code=codes.SCOPE_CHANGED,
        arguments={"our_scope": "Queue._enter"},
    )


@pytest.mark.parametrize(
    "old_module", [None, "from pkg.core.queue import Queue  # noqa\n"], ids=["deleted", "shim"]
)
def test_moved_module_receives_edit_and_its_import(old_module):
    files, texts = merge_package(
        base={OLD_PATH: QUEUE},
        ours={OLD_PATH: old_module, NEW_PATH: QUEUE, "pkg/core/__init__.py": ""},
        theirs={OLD_PATH: ADD_SLEEP},
    )
    assert (files[OLD_PATH].status, files[OLD_PATH].targets) == ("applied", [NEW_PATH])
    assert list(texts) == [NEW_PATH]
    assert "import time\n" in texts[NEW_PATH]
    assert "time.sleep(budget)" in texts[NEW_PATH]


def test_class_moved_to_other_file_receives_import_there():
    functions = "\n\ndef first():\n    pass\n\n\ndef second():\n    pass\n"
    files, texts = merge_package(
        base={OLD_PATH: QUEUE + functions},
        ours={OLD_PATH: functions, "pkg/other.py": QUEUE},
        theirs={OLD_PATH: ADD_SLEEP},
    )
    assert files[OLD_PATH].status == "applied"
    assert texts["pkg/other.py"].startswith("import json\nimport time\n")
    assert "import time" not in texts.get(OLD_PATH, "")


def test_similar_preexisting_method_in_other_file_is_not_a_move():
    clone = QUEUE.replace("Queue", "TpuQueue")
    files, texts = merge_package(
        base={OLD_PATH: QUEUE, "pkg/tpu.py": clone},
        ours={
            OLD_PATH: QUEUE.partition("\n    def admit")[0],
            "pkg/tpu.py": clone.replace("admit", "take"),
        },
        theirs={OLD_PATH: ADD_LOG},
    )
    assert files[OLD_PATH].status == "conflict"
    assert "pkg/tpu.py" not in texts


def test_move_with_two_equal_candidates_conflicts():
    files, _ = merge_package(
        base={OLD_PATH: QUEUE},
        ours={OLD_PATH: None, "pkg/a.py": QUEUE, "pkg/b.py": QUEUE},
        theirs={OLD_PATH: ADD_LOG},
    )
    assert files[OLD_PATH].status == "conflict"


def test_edit_to_deleted_file_is_written_between_markers():
    files, texts = merge_package(
        base={OLD_PATH: QUEUE}, ours={OLD_PATH: None}, theirs={OLD_PATH: ADD_LOG}
    )
    assert files[OLD_PATH].status == "conflict"
    assert "=======\nrequest.log(budget, self.waiting)\n>>>>>>>" in texts[OLD_PATH]


def test_import_of_moved_name_is_redirected():
    helper = "def round_up(n):\n    return n + 1\n"
    files, texts = merge_package(
        base={"pkg/utils.py": helper, OLD_PATH: QUEUE},
        ours={"pkg/utils.py": "", "pkg/maths.py": helper},
        theirs={"pkg/new.py": "from pkg.utils import round_up\n\nSIZE = round_up(1)\n"},
    )
    assert files["pkg/new.py"].status == "applied"
    assert texts["pkg/new.py"] == "from pkg.maths import round_up\n\nSIZE = round_up(1)\n"
    assert_has_diagnostic(
        files["pkg/new.py"].diagnostics,
        codes.IMPORT_REDIRECTED,
        {"name": "round_up", "module": "pkg.maths"},
    )


def test_import_removed_upstream_is_restored_for_new_use():
    assert_merges_to(
        base="import os\nfrom typing import Optional\n\n\nclass A:\n    a: Optional[int] = os\n",
        ours="import os\n\n\nclass A:\n    a: int | None = os\n",
        theirs={"= os\n": "= os\n    b: Optional[int] = None\n"},
        expected="""
            import os
            from typing import Optional


            class A:
                a: int | None = os
                b: Optional[int] = None
        """,
    )


WITHOUT_SIZE = "def run(job):\n    job.start(job.path)\n    job.finish(job.path)\n"
USE_SIZE = {"finish(job.path)\n": "finish(job.path)\n    print(size.total)\n"}


def test_use_of_variable_removed_upstream_conflicts():
    assert_conflicts(
        base="""
            def run(job):
                size = job.count * 2
                job.start(job.path, size)
                job.finish(job.path)
        """,
        ours=WITHOUT_SIZE,
        theirs=USE_SIZE,
        code=verify_codes.UNDEFINED_NAME,
        arguments={"name": "size"},
    )


def test_use_of_alias_removed_upstream_restores_alias():
    assert_merges_to(
        base="""
            def run(job):
                size = job.size
                job.start(job.path, size)
                job.finish(job.path)
        """,
        ours=WITHOUT_SIZE,
        theirs=USE_SIZE,
        expected=WITHOUT_SIZE + "    size = job.size\n    print(size.total)\n",
        status="review",
        code=codes.ALIAS_RESTORED,
        arguments={"code": "size = job.size"},
    )


@pytest.mark.parametrize(
    ("library_edit", "statement", "expected_code", "expected_arguments"),
    [
        (
            {"USE_V1 = True\n": ""},
            "print(library.USE_V1)",
            verify_codes.MISSING_ATTRIBUTE,
            {"name": "USE_V1"},
        ),
        ({"drain": "empty"}, "pool.drain()", verify_codes.MISSING_ATTRIBUTE, {"name": "drain"}),
        (
            {", eager=False": "", ", eager\n": ", 0\n"},
            "pool.free(1, eager=True)",
            verify_codes.UNKNOWN_KEYWORD,
            {"parameter": "eager"},
        ),
        (
            {"block, eager\n": "block, eager, 0\n"},
            "a, b = pool.free(1)",
            verify_codes.UNPACKING_MISMATCH,
            {"returned_count": 3, "unpacked_count": 2},
        ),
        ({"def drain": "async def drain"}, "pool.drain()", verify_codes.MISSING_AWAIT, {}),
        (
            {"spare_blocks": "spare"},
            "print(other.spare_blocks)",
            verify_codes.REMOVED_ATTRIBUTE,
            {"name": "spare_blocks"},
        ),
    ],
)
def test_use_of_interface_changed_upstream_conflicts(
    library_edit, statement, expected_code, expected_arguments
):
    base = {"pkg/library.py": LIBRARY, "pkg/user.py": CALLER}
    theirs = {"pkg/user.py": {"pass": statement}}
    files, _ = merge_package(base=base, ours={}, theirs=theirs)
    assert files["pkg/user.py"].status == "applied"
    files, texts = merge_package(base=base, ours={"pkg/library.py": library_edit}, theirs=theirs)
    assert files["pkg/user.py"].status == "conflict"
    assert_has_diagnostic(files["pkg/user.py"].diagnostics[:1], expected_code, expected_arguments)
    assert "<<<<<<<" in texts["pkg/user.py"]


def test_attribute_of_third_party_module_is_not_reported_as_removed():
    files, _ = merge_package(
        base={"pkg/library.py": LIBRARY, "pkg/user.py": "import torch\n" + CALLER},
        ours={"pkg/library.py": {"spare_blocks": "spare"}},
        theirs={"pkg/user.py": {"pass": "print(torch.spare_blocks)"}},
    )
    assert files["pkg/user.py"].status == "applied"


def test_signature_change_that_breaks_new_upstream_caller_conflicts():
    files, _ = merge_package(
        base={"pkg/library.py": LIBRARY, "pkg/user.py": CALLER},
        ours={"pkg/user.py": {"pass": "pool.free(1)"}},
        theirs={"pkg/library.py": {"block, eager=": "block, owner, eager="}},
    )
    assert files["pkg/user.py"].status == "conflict"
    assert_has_diagnostic(
        files["pkg/user.py"].diagnostics[:1], verify_codes.MISSING_ARGUMENT, {"parameter": "owner"}
    )


def test_fault_that_change_has_on_its_base_is_only_a_note():
    files, _ = merge_package(
        base={OLD_PATH: QUEUE},
        ours={OLD_PATH: {"limit = limit": "limit = limit + 1"}},
        theirs={OLD_PATH: QUEUE + "\n\nprint(missing)\n"},
    )
    assert files[OLD_PATH].status == "applied"
    (diagnostic,) = files[OLD_PATH].diagnostics
    assert diagnostic.code == codes.PREEXISTING_FAULT
    assert_has_diagnostic(
        [diagnostic.arguments["fault"]], verify_codes.UNDEFINED_NAME, {"name": "missing"}
    )


def test_insertion_that_upstream_has_with_renamed_variable_is_upstreamed():
    ours = apply_replacements(QUEUE, ADD_LOG).replace("budget", "room")
    assert_merges_to(base=QUEUE, ours=ours, theirs=ADD_LOG, expected=ours, status="upstreamed")


def test_copy_of_statement_modified_upstream_gets_same_edit():
    assert_merges_to(
        base=QUEUE,
        ours={"(budget, self.limit)": "(budget, self.limit, 0)"},
        theirs=ADD_RETRY,
        expected=QUEUE_START
        + "    def admit(self, request):\n"
        + "        budget = self.limit - len(self.waiting)\n"
        + "        request.record_arrival(budget, self.limit, 0)\n"
        + "        self.waiting.append(request.prepare(budget))\n"
        + "        if request.is_retry:\n"
        + "            request.record_arrival(budget, self.limit, 0)\n"
        + "        return json.dumps(request.summary(budget))\n",
        status="review",
        code=codes.COPIED_CODE_MODIFIED,
    )


def test_copy_of_statement_rewritten_upstream_in_several_steps_is_unchanged():
    rewritten = "        most = self.limit + 1\n        request.record_arrival(budget, most)\n"
    assert_merges_to(
        base=QUEUE,
        ours={RECORD_LINE: rewritten},
        theirs=ADD_RETRY,
        expected=QUEUE_START
        + "    def admit(self, request):\n"
        + "        budget = self.limit - len(self.waiting)\n"
        + "        most = self.limit + 1\n"
        + "        request.record_arrival(budget, most)\n"
        + "        self.waiting.append(request.prepare(budget))\n"
        + "        if request.is_retry:\n"
        + "            request.record_arrival(budget, self.limit)\n"
        + "        return json.dumps(request.summary(budget))\n",
    )


def test_fault_in_long_insertion_marks_only_its_statement():
    faulty_call = "        request.c(\n            self.limit,\n        )\n"
    inserted = (
        f"        request.a()\n        request.b()\n{faulty_call}"
        "        request.d()\n        request.e()\n        request.f()\n"
    )
    text = assert_conflicts(
        base=QUEUE,
        ours=QUEUE.replace("        self.limit = limit\n", "").replace("self.limit", "10"),
        theirs={APPEND_LINE: APPEND_LINE + inserted},
        code=verify_codes.MISSING_ATTRIBUTE,
        arguments={"name": "limit"},
    )
    assert f"b()\n<<<<<<< ours\n||||||| base\n=======\n{faulty_call}>>>>>>> theirs\n" in text


def test_inconsistent_return_lengths_are_a_fault_only_in_a_merge():
    base = "def split(job):\n    job.start(job.path)\n    return job.head, job.tail\n"
    add_early_return = {
        "    job.start": "    if not job:\n        return None, None\n    job.start"
    }
    assert_conflicts(
        base=base,
        ours=add_early_return,
        theirs={"job.tail": "job.tail, job.size"},
        code=verify_codes.INCONSISTENT_RETURNS,
        arguments={"lengths": ("2", "3")},
    )
    authored = apply_replacements(base, add_early_return | {"tail": "a, 1"})
    before, after = (InMemoryFiles({"a.py": text.encode()}) for text in (base, authored))
    assert find_new_faults(before, after, ["a.py"]) == []


def test_entry_added_to_moved_table_goes_to_new_module():
    table = (
        "MODELS = {\n    'first_model': 'first.module',\n    'second_model': 'second.module',\n}\n"
    )
    files, texts = merge_package(
        base={OLD_PATH: table},
        ours={OLD_PATH: "from pkg.tables import MODELS  # noqa\n", "pkg/tables.py": table},
        theirs={OLD_PATH: {"\n}": "\n    'third_model': 'third.module',\n}"}},
    )
    expected = dedent_text("""
        MODELS = {
            'first_model': 'first.module',
            'second_model': 'second.module',
            'third_model': 'third.module',
        }
    """)
    assert (files[OLD_PATH].status, texts) == ("applied", {"pkg/tables.py": expected})


@pytest.mark.parametrize(
    ("our_module", "addition"),
    [
        pytest.param(None, "\n\ndef size():\n    return 0\n", id="deleted"),
        pytest.param("class Queue(dict):\n    pass\n", SIZE_METHOD, id="shim"),
    ],
)
def test_addition_to_scope_that_upstream_emptied_needs_review(our_module, addition):
    files, _ = merge_package(
        base={OLD_PATH: QUEUE}, ours={OLD_PATH: our_module}, theirs={OLD_PATH: QUEUE + addition}
    )
    assert files[OLD_PATH].status == "review"
    assert files[OLD_PATH].diagnostics[0].code == codes.SCOPE_REDUCED


def test_added_method_named_like_new_upstream_attribute_needs_review():
    ours = QUEUE.replace("= []\n", "= []\n        self.size = 0\n")
    assert_merges_to(
        base=QUEUE,
        ours=ours,
        theirs=QUEUE + SIZE_METHOD,
        expected=ours + SIZE_METHOD,
        status="review",
        code=codes.SAME_NAME_ADDED,
        arguments={"name": "self.size"},
    )


SUBCLASS = "from pkg.queue import Queue\n\n\nclass Fast(Queue):\n    speed = 2\n"


def test_added_method_that_overrides_new_upstream_method_needs_review():
    files, _ = merge_package(
        base={OLD_PATH: QUEUE, "pkg/fast.py": SUBCLASS},
        ours={OLD_PATH: QUEUE + SIZE_METHOD},
        theirs={"pkg/fast.py": SUBCLASS + SIZE_METHOD},
    )
    assert files["pkg/fast.py"].status == "review"
    assert files["pkg/fast.py"].diagnostics[0].code == verify_codes.ACCIDENTAL_OVERRIDE


def test_added_method_that_overrides_method_of_base_is_applied():
    files, _ = merge_package(
        base={OLD_PATH: QUEUE + SIZE_METHOD, "pkg/fast.py": SUBCLASS},
        ours={},
        theirs={"pkg/fast.py": SUBCLASS + SIZE_METHOD},
    )
    assert (files["pkg/fast.py"].status, files["pkg/fast.py"].diagnostics) == ("applied", [])
