"""The import model and the insertion planner that rules and the merge share."""

import ast

import pytest

from patcher.syntax.imports import (
    ImportedName,
    ImportPosition,
    format_import,
    list_imported_names,
    plan_import_insertion,
    resolve_relative_module,
)


def plan_insertion(code, module_name, **options):
    new_name = ImportedName(None, module_name)
    return plan_import_insertion(ast.parse(code).body, new_name, "demo", **options)


@pytest.mark.parametrize(
    "code", ["import a.b, c as d\n", "lazy from ..a import b, c as d\n", "from . import *\n"]
)
def test_format_import_of_the_listed_names_reproduces_the_statement(code):
    assert format_import(list_imported_names(ast.parse(code).body[0])) == code


@pytest.mark.parametrize(
    ("module", "import_path", "expected"),
    [
        ("os.path", "demo/core.py", "os.path"),
        (".", "demo/sub/core.py", "demo.sub"),
        ("..config", "demo/sub/core.py", "demo.config"),
        (".core", "demo/sub/__init__.py", "demo.sub.core"),
    ],
)
def test_resolve_relative_module_returns_the_absolute_name(module, import_path, expected):
    assert resolve_relative_module(module, import_path) == expected


@pytest.mark.parametrize(
    ("code", "module_name", "expected"),
    [
        ("import os\nimport sys", "re", ImportPosition(0, is_after=True)),
        ("import os\nimport torch", "numpy", ImportPosition(1, is_after=False)),
        ("import os\nimport demo", "torch", ImportPosition(0, is_after=True, starts_section=True)),
        ("import torch", "os", None),
    ],
)
def test_plan_import_insertion_follows_isort_sections(code, module_name, expected):
    assert plan_insertion(code, module_name) == expected


def test_plan_import_insertion_with_an_equal_key_follows_after_equal_keys():
    code = "import os as system"
    assert not plan_insertion(code, "os").is_after
    assert plan_insertion(code, "os", after_equal_keys=True).is_after


def test_plan_import_insertion_in_an_unsorted_section_follows_trust_section_start():
    code = "import sys\nimport os"
    assert plan_insertion(code, "re") == ImportPosition(1, is_after=True)
    assert plan_insertion(code, "re", trust_section_start=True) == ImportPosition(0, is_after=False)
