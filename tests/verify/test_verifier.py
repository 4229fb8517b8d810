"""Verification of the edits that a rule makes to a small package."""

import pytest
from helpers.rule_cases import (
    apply_rule,
    assert_has_diagnostic,
    list_conflicts,
)

from patcher.diagnostics.codes import verify as codes

OTHER_FILES = {
    "demo/envs.py": """
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            DEBUG: bool
        variables = {"DEBUG": lambda: False}
        def __getattr__(name):
            if name in variables:
                return variables[name]()
            raise AttributeError(f"no {name}")
    """,
    "demo/config.py": """
        from dataclasses import dataclass, field
        import torch

        @dataclass
        class Cache:
            size: int
            tags: list = field(default_factory=list)

        class Config:
            def __init__(self, cache: Cache | None = None):
                self.cache = cache
            def load(self, path, *, strict=False) -> Cache: ...

        class Special(Config):
            extra = 1

        class Layer(torch.nn.Module): ...

        def helper(a): ...
    """,
    "demo/user.py": """
        from demo.core import Engine, shared
        def use(engine: Engine):
            engine.late = 1
            return engine.step(shared), engine.count
    """,
    "demo/sub/__init__.py": "from .deep import thing\n",
    "demo/sub/deep.py": "thing = 1\n",
    "setup.py": "extensions = ['demo._C']\n",
}
CORE_SOURCE = """
    from typing import TYPE_CHECKING

    from demo import envs
    from demo.config import Cache, Config, Layer, helper

    if TYPE_CHECKING:
        from demo.config import Special

    shared = {"a": 1}


    class Engine:
        limit = 1

        def __init__(self, config: Config):
            self.config = config
            self.count = 0
            self.caches: dict[str, Cache] = {}

        def step(self, batch):
            first = old_fault
            later = batch
            return first, later
"""


def format_insertion(code):
    """Return the body of a rule that inserts `code` into `Engine.step`."""
    return f'file.find("first = $_").insert_after({code!r})'


def list_faults(rule_body, other_files=OTHER_FILES):
    return list_conflicts(CORE_SOURCE, rule_body, other_files=other_files)


@pytest.mark.parametrize(
    ("source_code", "code", "arguments"),
    [
        ("x: Optional[int] = None", codes.UNDEFINED_NAME, {"name": "Optional"}),
        ("print(old_fault)", codes.UNDEFINED_NAME, {"name": "old_fault"}),
        ("print(limit)", codes.UNDEFINED_NAME, {"name": "limit"}),
        ("print(later)", codes.UNBOUND_NAME, {"name": "later"}),
        ("total += 1", codes.UNBOUND_NAME, {"name": "total"}),
        ("isinstance(batch, Special)", codes.TYPE_CHECKING_NAME, {"name": "Special"}),
        ("from demo.missing import x", codes.MISSING_MODULE, {"module": "demo.missing"}),
        (
            "from .config import Missing",
            codes.MISSING_IMPORTED_NAME,
            {"module": "demo.config", "name": "Missing"},
        ),
        (
            "from demo.sub import missing",
            codes.MISSING_IMPORTED_NAME,
            {"module": "demo.sub", "name": "missing"},
        ),
        (
            "helper(1, 2)",
            codes.TOO_MANY_ARGUMENTS,
            {"callee": "helper", "expected_count": 1, "actual_count": 2},
        ),
        ("helper(1, a=2)", codes.DUPLICATE_ARGUMENT, {"callee": "helper", "parameter": "a"}),
        (
            "self.config.load()",
            codes.MISSING_ARGUMENT,
            {"callee": "Config.load", "parameter": "path"},
        ),
        ("self.config.load('p', lax=True)", codes.UNKNOWN_KEYWORD, {"parameter": "lax"}),
        ("Cache(tags=[])", codes.MISSING_ARGUMENT, {"callee": "Cache", "parameter": "size"}),
        ("Config(1, 2)", codes.TOO_MANY_ARGUMENTS, {"callee": "Config", "expected_count": 1}),
        ("{'k': 1, 'k': 2}", codes.DUPLICATE_KEY, {"key": "'k'"}),
        ("return", codes.UNREACHABLE_CODE, {"keyword": "return"}),
        (
            "a, b, c = self.step(batch)",
            codes.UNPACKING_MISMATCH,
            {"returned_count": 2, "unpacked_count": 3},
        ),
        ("async def wait(): pass\nwait()", codes.MISSING_AWAIT, {"callee": "Engine.step.wait"}),
    ],
)
def test_inserted_code_with_a_fault_is_a_conflict(source_code, code, arguments):
    assert_has_diagnostic(list_faults(format_insertion(source_code)), code, **arguments)


@pytest.mark.parametrize(
    ("source_code", "owner", "name"),
    [
        ("envs.USE_V1", "demo.envs", "USE_V1"),
        ("isinstance(self.count, int) and self.missing", "Engine", "missing"),
        ("[c.missing for _, c in self.caches.items()]", "Cache", "missing"),
        ("max(self.caches.values()).missing", "Cache", "missing"),
        ("self.missing()", "Engine", "missing"),
        ("self.config.cache.missing", "Cache", "missing"),
        ("self.config.load('p').missing", "Cache", "missing"),
        ("self.caches['a'].missing", "Cache", "missing"),
    ],
)
def test_inserted_read_of_a_missing_attribute_is_a_conflict(source_code, owner, name):
    (diagnostic,) = list_faults(format_insertion(source_code))
    assert diagnostic.code == codes.MISSING_ATTRIBUTE
    assert diagnostic.arguments == {"owner": owner, "name": name, "source_line": source_code}
    assert (diagnostic.path, diagnostic.line) == ("demo/core.py", 22)
    assert diagnostic.symbol == "Engine.step"


@pytest.mark.parametrize(
    ("source_code", "reason"),
    [("dict(a=1, a=2)", "keyword argument repeated"), ("continue", "not properly in loop")],
)
def test_inserted_code_that_does_not_compile_is_a_conflict(source_code, reason):
    (diagnostic,) = list_faults(format_insertion(source_code))
    assert (diagnostic.code, diagnostic.line) == (codes.COMPILE_ERROR, 22)
    assert reason in diagnostic.arguments["reason"]


@pytest.mark.parametrize(
    "code",
    [
        "print(envs.DEBUG, self.limit, self.count, self.config.cache.size, __name__)",
        "x: Special = batch.anything(1, 2).at_all",
        "Layer(1, 2).weight",
        "self.config.extra",
        "self.late",
        "isinstance(self.config, Layer) and self.config.weight",
        "[key.upper() for key in self.caches]",
        "hasattr(self, 'maybe') and self.maybe",
        "try:\n    from demo.missing import x\nexcept ImportError:\n    x = None",
        "import demo._C",
        "from demo.sub import deep, thing",
        "import numpy\nnumpy.anything",
        "helper(*batch)\nCache(**batch)\nCache(1, tags=[])",
        "for item in batch:\n    if item:\n        print(seen)\n    seen = item",
        "print([y for x in batch if (y := x)], lambda: later)",
    ],
)
def test_inserted_code_that_is_valid_or_unresolvable_is_applied(code):
    content = apply_rule(CORE_SOURCE, format_insertion(code), other_files=OTHER_FILES)
    assert code.splitlines()[0].encode() in content


@pytest.mark.parametrize(
    ("edit", "code", "arguments"),
    [
        (
            'symbol("Engine").add_method("def step(self, batch): pass")',
            codes.DUPLICATE_DEFINITION,
            {"name": "step"},
        ),
        ('symbol("Engine").add_field("limit = 2")', codes.DUPLICATE_DEFINITION, {"name": "limit"}),
        ('find("later = batch").remove()', codes.UNDEFINED_NAME, {"name": "later"}),
        (
            'find("from demo.config import Cache, Config, Layer, helper").remove()',
            codes.UNDEFINED_NAME,
            {"name": "Config"},
        ),
        (
            'find("shared = $_").remove()',
            codes.MISSING_IMPORTED_NAME,
            {"module": "demo.core", "name": "shared"},
        ),
        (
            'find("self.count = 0").remove()',
            codes.MISSING_ATTRIBUTE,
            {"owner": "Engine", "name": "count"},
        ),
        (
            'symbol("Engine.step").remove()',
            codes.MISSING_ATTRIBUTE,
            {"owner": "Engine", "name": "step"},
        ),
        (
            'symbol("Engine.step").add_parameter("size")',
            codes.MISSING_ARGUMENT,
            {"callee": "Engine.step", "parameter": "size"},
        ),
        (
            'append("import dataclasses as d\\n@d.dataclass\\nclass B(Cache):\\n    more: int")',
            codes.FIELD_WITHOUT_DEFAULT,
            {"field": "more"},
        ),
    ],
)
def test_edit_that_breaks_other_code_is_a_conflict(edit, code, arguments):
    assert_has_diagnostic(list_faults(f"file.{edit}"), code, **arguments)


def test_added_optional_parameter_breaks_no_caller():
    rule_body = 'file.symbol("Engine.step").add_parameter("size=1")'
    assert b"size=1" in apply_rule(CORE_SOURCE, rule_body, other_files=OTHER_FILES)


def test_upstream_fault_that_an_edit_only_moves_is_not_reported():
    rule_body = 'file.find("first = $_").wrap("if batch:")'
    assert b"if batch:" in apply_rule(CORE_SOURCE, rule_body, other_files=OTHER_FILES)


LIMITS_SOURCE = """
    from typing import dataclass_transform
    from pydantic import Field

    @dataclass_transform()
    def config(cls):
        return dataclass(cls, config=ConfigDict(extra="forbid"))

    @config
    class Limits:
        size: int = Field(default=1)
"""


def test_class_with_a_strict_dataclass_transform_is_verified_as_a_dataclass():
    other_files = {**OTHER_FILES, "demo/limits.py": LIMITS_SOURCE}

    def format_use(expression):
        return format_insertion(f"from demo.limits import Limits\n{expression}")

    content = apply_rule(CORE_SOURCE, format_use("Limits().size"), other_files=other_files)
    assert b"Limits().size" in content
    diagnostics = list_faults(format_use("Limits(missing=1)"), other_files)
    assert_has_diagnostic(diagnostics, codes.UNKNOWN_KEYWORD, parameter="missing")
    diagnostics = list_faults(format_use("Limits().missing"), other_files)
    assert_has_diagnostic(diagnostics, codes.MISSING_ATTRIBUTE, name="missing")
