"""Faults that appear only when a change meets upstream's edit of a definition that it uses."""

import pytest
from helpers.merge_cases import assert_has_diagnostic, merge_package

from patcher.diagnostics.codes import verify as codes
from patcher.diagnostics.codes.merge import PREEXISTING_FAULT

LIBRARY = """
    import contextlib
    import enum
    from abc import ABC, abstractmethod
    from dataclasses import dataclass

    import torch


    def fetch_rows():
        return [1]


    async def flush_rows():
        return 1


    @dataclass
    class Quota:
        limit: int = 0


    class Pool:
        def __init__(self, options):
            self.capacity = 1
            self.spare_count = 2

        def get_size(self) -> int:
            return 1

        @property
        def is_idle(self):
            return True


    class Store(ABC):
        @abstractmethod
        def read_block(self, key, offset): ...

        def close_store(self):
            return None


    class Norm(torch.nn.Module):
        def __init__(self, width):
            self.epsilon = 1

        def forward(self, hidden, residual=None):
            return hidden, residual


    class Stage:
        def __call__(self, *args, **kwargs):
            return self.process(*args, **kwargs)

        def process(self, batch, retries=0):
            return batch


    def create_stage() -> Stage:
        return Stage()


    def close_all(store):
        store.close_store()


    class Phase(enum.Enum):
        LOAD = 1
        RUN = 2
"""
CLIENT = """
    import asyncio

    from pkg import library
    from pkg.library import Norm, Pool, Quota, Store, create_stage, fetch_rows, flush_rows


    async def serve(pool: Pool, quota: Quota, norm: Norm, unknown):
        print("serving")
"""
ASYNC_FETCH = {"def fetch_rows": "async def fetch_rows"}
GENERATOR_FETCH = {"return [1]": "yield 1"}
FROZEN_QUOTA = {"@dataclass\n": "@dataclass(frozen=True)\n"}
SLOTTED_QUOTA = {"@dataclass\n": "@dataclass(slots=True)\n"}
SIZE_PROPERTY = {"    def get_size": "    @property\n    def get_size"}
IDLE_METHOD = {"    @property\n": ""}
RENAMED_CAPACITY = {"self.capacity": "self.slot_total"}
NO_RESIDUAL = {", residual=None": "", "hidden, residual\n": "hidden, None\n"}
DISK_STORE = "class Disk(Store):\n        def read_block(self, key, offset):\n            return 1"
NEW_ABSTRACT_METHOD = {
    "    def close_store": "    @abstractmethod\n    def sync(self): ...\n\n    def close_store"
}
FAULT_CASES = [
    (ASYNC_FETCH, "assert fetch_rows()", codes.MISSING_AWAIT),
    (ASYNC_FETCH, "total = 1 + len(fetch_rows())", codes.MISSING_AWAIT),
    (ASYNC_FETCH, "print(fetch_rows())", codes.MISUSED_RESULT),
    ({"async def flush": "def flush"}, "await flush_rows()", codes.MISUSED_RESULT),
    (GENERATOR_FETCH, "first = fetch_rows()[0]", codes.MISUSED_RESULT),
    (GENERATOR_FETCH, "fetch_rows()", codes.MISUSED_RESULT),
    (SIZE_PROPERTY, "pool.get_size()", codes.CALLED_ATTRIBUTE),
    (IDLE_METHOD, "count = 2 * pool.is_idle", codes.UNCALLED_FUNCTION),
    (IDLE_METHOD, "print(pool.is_idle)", codes.UNCALLED_FUNCTION),
    (FROZEN_QUOTA, "quota.limit = 3", codes.FROZEN_STORE),
    (SLOTTED_QUOTA, "quota.owner = 3", codes.MISSING_SLOT),
    (RENAMED_CAPACITY, "pool.capacity = 3", codes.UNDECLARED_ATTRIBUTE),
    (RENAMED_CAPACITY, "getattr(pool, 'capacity')", codes.MISSING_ATTRIBUTE),
    (RENAMED_CAPACITY, "getattr(pool, 'capacity', 0)", codes.UNDECLARED_ATTRIBUTE),
    (RENAMED_CAPACITY, "setattr(pool, 'capacity', 0)", codes.UNDECLARED_ATTRIBUTE),
    (RENAMED_CAPACITY, "hasattr(unknown, 'capacity')", codes.REMOVED_ATTRIBUTE),
    (NO_RESIDUAL, "norm(1, residual=2)", codes.UNKNOWN_KEYWORD),
    ({"hidden, residual\n": "hidden, residual, 0\n"}, "a, b = norm(1)", codes.UNPACKING_MISMATCH),
    ({"self, width": "self, width, dtype"}, "Norm(1)", codes.MISSING_ARGUMENT),
    ({"self.epsilon = 1": "epsilon = 1"}, "print(norm.epsilon)", codes.UNDECLARED_ATTRIBUTE),
    ({", retries=0": ""}, "stage = create_stage()\n    stage(1, 2)", codes.TOO_MANY_ARGUMENTS),
    ({"key, offset": "key, offset, size=0"}, DISK_STORE, codes.OVERRIDE_SIGNATURE),
    ({"key, offset": "offset, key"}, DISK_STORE, codes.OVERRIDE_SIGNATURE),
    ({"def read_block": "async def read_block"}, DISK_STORE, codes.OVERRIDE_KIND),
    (NEW_ABSTRACT_METHOD, DISK_STORE, codes.UNIMPLEMENTED_METHOD),
    (
        {"def close_store": "def shut_down", "store.close_store": "store.shut_down"},
        f"{DISK_STORE}\n        def close_store(self):\n            print(1)",
        codes.ORPHANED_OVERRIDE,
    ),
]


def merge_use(library_edit, code, *, is_library_ours=True, library=LIBRARY):
    """Merge an edit of the library with `code` in the client. Return the blocking diagnostics."""
    edits = [
        {"pkg/library.py": library_edit},
        {"pkg/client.py": {'print("serving")\n': f'print("serving")\n    {code}\n'}},
    ]
    ours, theirs = edits if is_library_ours else reversed(edits)
    base = {"pkg/library.py": library, "pkg/client.py": CLIENT}
    return list_blocking_diagnostics(base=base, ours=ours, theirs=theirs)


def list_blocking_diagnostics(**sides):
    results, _ = merge_package(**sides)
    diagnostics = (diagnostic for file in results.values() for diagnostic in file.diagnostics)
    return [diagnostic for diagnostic in diagnostics if diagnostic.status.is_blocking]


def merge_module(base, ours, theirs):
    path = "pkg/module.py"
    return list_blocking_diagnostics(base={path: base}, ours={path: ours}, theirs={path: theirs})


@pytest.mark.parametrize(("library_edit", "source_code", "code"), FAULT_CASES)
def test_new_use_of_a_definition_that_upstream_changed_is_reported(library_edit, source_code, code):
    diagnostics = merge_use(library_edit, source_code)
    assert_has_diagnostic(diagnostics, code)
    assert all(diagnostic.line > 8 for diagnostic in diagnostics if diagnostic.code == code)


@pytest.mark.parametrize("source_code", sorted({source_code for _, source_code, _ in FAULT_CASES}))
def test_same_use_is_applied_beside_an_unrelated_upstream_edit(source_code):
    assert not merge_use({"RUN = 2": "RUN = 3"}, source_code)


@pytest.mark.parametrize(
    ("library_edit", "source_code"),
    [
        (ASYNC_FETCH, "assert fetch_rows()"),
        (GENERATOR_FETCH, "first = fetch_rows()[0]"),
        (SIZE_PROPERTY, "pool.get_size()"),
        (IDLE_METHOD, "count = 2 * pool.is_idle"),
        (FROZEN_QUOTA, "quota.limit = 3"),
        (SLOTTED_QUOTA, "quota.owner = 3"),
        (NO_RESIDUAL, "norm(1, residual=2)"),
        ({"key, offset": "key, offset, size=0"}, DISK_STORE),
        (NEW_ABSTRACT_METHOD, DISK_STORE),
    ],
)
def test_upstream_use_of_a_definition_that_the_change_edits_is_reported(library_edit, source_code):
    diagnostics = merge_use(library_edit, source_code, is_library_ours=False)
    assert any("pkg/client.py" in diagnostic.message for diagnostic in diagnostics)


@pytest.mark.parametrize(
    ("library_edit", "source_code"),
    [
        (GENERATOR_FETCH, "print([row for row in fetch_rows()], sorted(fetch_rows()))"),
        (SLOTTED_QUOTA, "quota.limit = 3"),
        (FROZEN_QUOTA, "print(quota.limit)"),
        (NO_RESIDUAL, "norm(1).to(norm.training)"),
        (RENAMED_CAPACITY, "pool.added = getattr(pool, 'optional', None)"),
        (RENAMED_CAPACITY, "asyncio.create_task(flush_rows())\n    print(pool.get_size)"),
        (RENAMED_CAPACITY, "pending = flush_rows()\n    await pending"),
    ],
)
def test_use_that_the_upstream_edit_keeps_valid_is_applied(library_edit, source_code):
    diagnostics = merge_use(library_edit, source_code)
    assert not [item for item in diagnostics if codes.is_verification_fault(item)]


@pytest.mark.parametrize(
    ("setter", "code"),
    [
        ("setattr(self, 'label', 1)", codes.MISSING_ATTRIBUTE),
        ("setattr(self, f'{options}_label', 1)", codes.MISSING_ATTRIBUTE),
        ("print(self.__dict__)", codes.MISSING_ATTRIBUTE),
        ("setattr(self, options, 1)", codes.UNDECLARED_ATTRIBUTE),
        ("self.__dict__.update(options)", codes.UNDECLARED_ATTRIBUTE),
    ],
)
def test_dynamic_store_does_not_hide_a_removed_attribute(setter, code):
    library = LIBRARY.replace("self.spare_count = 2", setter)
    library_edit = {"self.capacity = 1": "capacity = 1"}
    assert_has_diagnostic(merge_use(library_edit, "print(pool.capacity)", library=library), code)


@pytest.mark.parametrize(
    "setter",
    [
        "setattr(self, 'capacity', 1)",
        "for name in ('capacity', 'label'):\n            setattr(self, name, 1)",
    ],
)
def test_attribute_that_setattr_names_is_declared(setter):
    assert not merge_use({"self.capacity = 1": setter}, "print(pool.capacity)")


def test_initializer_store_that_upstream_no_longer_reads_is_reported():
    base = """
        class Worker:
            def run(self):
                return getattr(self, "timeout", 0)

        class Remote(Worker):
            def __init__(self):
                print(1)
    """
    diagnostics = merge_module(
        base, {'"timeout"': '"deadline"'}, {"print(1)": "print(1)\n        self.timeout = 5"}
    )
    assert_has_diagnostic(diagnostics, codes.UNUSED_ATTRIBUTE, {"name": "timeout"})


def test_removed_setting_is_reported_although_the_module_wraps_its_getattr():
    settings = """
        import functools
        import sys

        table = {
            "OLD_FLAG": lambda: 0,
            "RANK": lambda: 1,
            "LOCAL_RANK": lambda: sys.modules[__name__].RANK,
        }

        def __getattr__(name):
            if name in table:
                return table[name]()
            raise AttributeError(name)

        def enable_cache():
            global __getattr__
            __getattr__ = functools.cache(__getattr__)

        def list_hashed_names():
            return [name for name in table if name != "OLD_FLAG"]
    """
    code = "print(library.OLD_FLAG, library.RANK)"
    (diagnostic,) = merge_use({'    "OLD_FLAG": lambda: 0,\n': ""}, code, library=settings)
    assert (diagnostic.code, diagnostic.arguments["name"]) == (codes.MISSING_ATTRIBUTE, "OLD_FLAG")


def test_conflict_in_an_unrelated_file_does_not_hide_a_fault():
    diagnostics = list_blocking_diagnostics(
        base={
            "pkg/library.py": LIBRARY,
            "pkg/client.py": CLIENT,
            "pkg/other.py": "limits = f(1)\n",
        },
        ours={"pkg/library.py": RENAMED_CAPACITY, "pkg/other.py": "limits = f(2)\n"},
        theirs={
            "pkg/client.py": {'"serving"': "pool.capacity"},
            "pkg/other.py": "limits = f(3, capacity=4)\n",
        },
    )
    assert_has_diagnostic(diagnostics, codes.MISSING_ATTRIBUTE, {"name": "capacity"})


def test_attribute_that_a_conflicting_edit_declares_is_not_a_fault():
    diagnostics = list_blocking_diagnostics(
        base={"pkg/library.py": LIBRARY, "pkg/client.py": CLIENT},
        ours={"pkg/library.py": {"spare_count = 2": "spare_count = 3"}},
        theirs={
            "pkg/library.py": {"spare_count = 2": "spare_count = self.extra = 4"},
            "pkg/client.py": {'"serving"': "pool.extra"},
        },
    )
    assert {diagnostic.path for diagnostic in diagnostics} == {"pkg/library.py"}


def test_preexisting_fault_in_an_unchanged_file_is_a_note():
    results, _ = merge_package(
        base={
            "pkg/library.py": LIBRARY,
            "pkg/client.py": CLIENT.replace('"serving"', "fetch_rows()"),
        },
        ours={"pkg/library.py": {"RUN = 2": "RUN = 3"}},
        theirs={"pkg/library.py": {"fetch_rows()": "fetch_rows(limit)"}},
    )
    (file,) = results.values()
    (diagnostic,) = file.diagnostics
    assert (file.status, diagnostic.code) == ("applied", PREEXISTING_FAULT)
    assert "pkg/client.py:8" in diagnostic.message


SPLIT_SOURCE = """
    def split_text(text, fallback):
        print(text)
        print(fallback)
        return text
"""


@pytest.mark.parametrize("value", ["fallback", "''", "text.strip()", "None"])
def test_return_of_another_shape_than_upstreams_tuple_is_reported(value):
    early_return = {
        "    print(text)\n": f"    if not text:\n        return {value}\n    print(text)\n"
    }
    tuple_return = {"return text\n": "return text, 0\n"}
    assert_has_diagnostic(
        merge_module(SPLIT_SOURCE, tuple_return, early_return), codes.MIXED_RETURNS
    )
    assert_has_diagnostic(
        merge_module(SPLIT_SOURCE, early_return, tuple_return), codes.MIXED_RETURNS
    )


@pytest.mark.parametrize(
    ("early_exit", "is_fault"), [("return", True), ("yield\n        return", False)]
)
def test_return_must_not_skip_the_yield_of_a_context_manager(early_exit, is_fault):
    diagnostics = merge_module(
        SPLIT_SOURCE,
        {
            "def split": "from contextlib import contextmanager\n@contextmanager\ndef split",
            "return text": "yield text",
        },
        {"    print(fallback)\n": f"    if text:\n        {early_exit}\n    print(fallback)\n"},
    )
    assert any(item.code == codes.RETURN_BEFORE_YIELD for item in diagnostics) == is_fault


@pytest.mark.parametrize(
    ("upstream_type", "added_type", "is_fault"),
    [
        ("OSError", "TimeoutError", True),
        ("(ValueError, LookupError)", "MissingBlock", True),
        ("Exception", "json.JSONDecodeError", True),
        ("Exception", "KeyboardInterrupt", False),
        ("MissingBlock", "KeyError", False),
    ],
)
def test_handler_that_an_earlier_one_shadows_is_reported(upstream_type, added_type, is_fault):
    base = """
        import json

        class MissingBlock(KeyError): ...

        try:
            json.loads("")
        except EOFError:
            print(1)
        except MemoryError:
            print(2)
    """
    theirs = {"print(2)\n": f"print(2)\nexcept {added_type}:\n    print(3)\n"}
    diagnostics = merge_module(base, {"EOFError": upstream_type}, theirs)
    assert any(item.code == codes.UNREACHABLE_HANDLER for item in diagnostics) == is_fault


@pytest.mark.parametrize(
    ("value", "is_fault"), [("4", True), ("1 << 2", True), ("8", False), ("LOAD", False)]
)
def test_enum_member_with_the_value_of_another_is_reported(value, is_fault):
    diagnostics = merge_module(
        LIBRARY,
        {"LOAD = 1\n": "LOAD = 1\n    WARM = 4\n"},
        {"RUN = 2\n": f"RUN = 2\n    DRAIN = {value}\n"},
    )
    assert any(item.code == codes.DUPLICATE_ENUM_VALUE for item in diagnostics) == is_fault
