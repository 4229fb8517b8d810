"""Apply rules to a made-up package in memory, and assert on the outcome.

`rule_body` is the body of a rule function whose parameter `file` is the file `CORE_PATH`.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from packaging.version import Version

import patcher
from helpers.support import CORE_PATH, dedent_text, encode_content, write_set
from patcher.engine import apply_sets
from patcher.fs.views import InMemoryFiles


def apply_rule_sets(files, *rules_texts, requires=None, added=None):
    """Apply one set for each of `rules_texts`, named a, b and c, to the release `files`."""
    contents = {
        path: encode_content(text) for path, text in {"demo/__init__.py": "", **files}.items()
    }
    with TemporaryDirectory() as directory:
        for name, rules in zip("abc", rules_texts, strict=False):
            required_sets = (requires or {}).get(name, ())
            write_set(Path(directory), name, rules, requires=required_sets, files=added)
        selection = patcher.select_sets(patches=Path(directory))
        return apply_sets(
            InMemoryFiles(contents), "demo", Version("1.0"), selection, accept_review=False
        )


def format_rule(rule_body, path=CORE_PATH):
    """Return the text of a rules file with one rule, named `edit`."""
    indented_body = "".join(f"    {line}\n" for line in dedent_text(rule_body).splitlines())
    return f"import libcst as cst\n@rule({path!r})\ndef edit(file):\n{indented_body}"


def list_file_diagnostics(result):
    return [
        diagnostic
        for set_result in result.report.sets
        for file in set_result.files
        for diagnostic in file.diagnostics
    ]


def apply_rule(before, rule_body, *, other_files=None, added=None):
    """Assert that the rule applies, and return the bytes of the edited file."""
    files = {CORE_PATH: before, **(other_files or {})}
    result = apply_rule_sets(files, format_rule(rule_body), added=added)
    assert result.report.sets[0].status == "applied", list(map(str, list_file_diagnostics(result)))
    return result.edits[CORE_PATH]


def assert_rule_output(*, before, rule_body, expected, added=None):
    assert apply_rule(before, rule_body, added=added).decode() == dedent_text(expected)


def list_conflicts(before, rule_body, *, other_files=None):
    """Assert that the rule conflicts and edits nothing, and return its diagnostics."""
    result = apply_rule_sets({CORE_PATH: before, **(other_files or {})}, format_rule(rule_body))
    assert result.report.sets[0].status == "conflict"
    assert not result.edits
    return list_file_diagnostics(result)


def assert_has_diagnostic(diagnostics, code, **arguments):
    """Assert that one of `diagnostics` has `code` and at least these `arguments`."""
    assert any(
        diagnostic.code == code and arguments.items() <= diagnostic.arguments.items()
        for diagnostic in diagnostics
    ), list(map(str, diagnostics))


def get_rule_error(before, rule_body):
    """Assert that the rule is rejected as bad input, and return the error message."""
    with pytest.raises(patcher.BadInputError) as error_info:
        apply_rule_sets({CORE_PATH: before}, format_rule(rule_body))
    return str(error_info.value)
