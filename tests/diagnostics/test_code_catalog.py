"""The catalog of codes agrees with the code that uses it and with the manual."""

import ast
import re

import pytest
from helpers.code_table import MANUAL_PAGE, load_catalogs, render_manual_page
from helpers.support import ROOT

CATALOGS = load_catalogs()
ALL_CODES = [code for catalog in CATALOGS.values() for code in catalog.values()]


def iter_code_references():
    """Yield each code that the source refers to, with the node that contains the reference."""
    for file in (*ROOT.glob("patcher/**/*.py"), *ROOT.glob("compat_matrix/**/*.py")):
        text = file.read_text("utf-8")
        if "diagnostics.codes" not in text:
            continue
        tree = ast.parse(text)
        codes_by_expression = {}
        for statement in (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)):
            for alias in statement.names:
                local_name = alias.asname or alias.name
                for name, code in CATALOGS.get(f"{statement.module}.{alias.name}", {}).items():
                    codes_by_expression[f"{local_name}.{name}"] = code
                if code := CATALOGS.get(statement.module, {}).get(alias.name):
                    codes_by_expression[local_name] = code
        parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        for node, parent in parents.items():
            is_reference = isinstance(node, ast.Name | ast.Attribute)
            if is_reference and (code := codes_by_expression.get(ast.unparse(node))):
                yield code, parents[parent] if isinstance(parent, ast.Attribute) else parent


@pytest.fixture(scope="module")
def code_references():
    return list(iter_code_references())


def test_catalog_names_are_unique_and_well_formed():
    names = [code.name for code in {id(code): code for code in ALL_CODES}.values()]
    assert sorted(names) == sorted(set(names))
    assert [name for name in names if not re.fullmatch(r"[a-z-]+\.[a-z-]+", name)] == []


def test_catalog_blocking_code_has_an_action():
    blocking_codes = [code for code in ALL_CODES if code.status.is_blocking]
    assert [code.name for code in blocking_codes if not (code.action or code.is_aggregate)] == []


def test_catalog_every_code_is_used(code_references):
    used_codes = {code for code, _ in code_references}
    assert [code.name for code in ALL_CODES if code not in used_codes] == []


def test_create_calls_pass_the_arguments_of_their_template(code_references):
    """This covers calls on error paths that no other test reaches."""
    calls = [
        (code, node)
        for code, node in code_references
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) == "create"
    ]
    assert calls
    for code, call in calls:
        names = [keyword.arg for keyword in call.keywords]
        if None not in names:
            assert code.create(**dict.fromkeys(names, "value")).message


def test_manual_table_matches_the_catalog():
    assert MANUAL_PAGE.read_text("utf-8") == render_manual_page(), "run `nox -s code_table`"
