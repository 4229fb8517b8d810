"""Verification of syntax and builtins against the target's Python version, and lazy imports."""

import ast
import builtins
import itertools
import subprocess
import sys

import pytest
from helpers.demo_package import VirtualEnvironment, make_new_file_diff, make_wheel
from helpers.fork_cases import find_diagnostics, import_patch_text
from helpers.merge_cases import merge_texts
from helpers.rule_cases import (
    assert_rule_output,
)
from helpers.support import CORE_PATH, DEMO_FILES, build_sdist_bytes, run_vpatch, write_set

import patcher
from patcher.diagnostics.codes import verify as codes
from patcher.fs.views import InMemoryFiles, PatchedFiles
from patcher.releases.uv import list_installed_pythons
from patcher.verify import find_new_faults
from patcher.verify.target_python import is_builtin

# The first minor version of Python 3 that runs each piece of code.
FIRST_MINOR_VERSION_BY_CODE = {
    "lazy import os": 15,
    "x = [*row for row in []]": 15,
    "x = sentinel('X')": 15,
    "x = frozendict()": 15,
    "x = t'{1}'": 14,
    "try: pass\nexcept OSError, KeyError: pass": 14,
    "def f(a: Later): pass\nclass Later: pass": 14,
    "class A[T = int]: pass": 13,
    "type X = int": 12,
    'x = f"{dict(a=1)["a"]}"': 12,
    "x = f\"{'\\n'.join([])}\"": 12,
    "try: pass\nexcept* OSError: pass": 11,
    "x = ExceptionGroup": 11,
    "match 1:\n    case _: pass": 10,
}


def find_faults(code, metadata_files, old_code=""):
    """Return the faults of appending `code` to `old_code`, in a project with `metadata_files`."""
    contents = {"a.py": old_code, **metadata_files}
    old_files = InMemoryFiles({path: text.encode() for path, text in contents.items()})
    new_files = PatchedFiles(old_files, {"a.py": f"{old_code}{code}\n".encode()})
    return find_new_faults(old_files, new_files, ["a.py"])


@pytest.mark.parametrize(("code", "minor"), FIRST_MINOR_VERSION_BY_CODE.items())
def test_new_feature_is_a_fault_only_before_the_version_that_added_it(code, minor):
    assert find_faults(code, {"PKG-INFO": f"Requires-Python: >=3.{minor - 1}\n"})
    assert not find_faults(code, {"PKG-INFO": f"Requires-Python: >=3.{minor}\n"})


@pytest.mark.parametrize(
    "metadata_files",
    [
        {"demo-1.0.dist-info/METADATA": "Name: demo\r\nrequires-python: <3.14, >=3.10.2\r\n"},
        {"pyproject.toml": '\ufeff[project]\nrequires-python = "~=3.10"\n'},
        {"python/pyproject.toml": '[project]\nrequires-python = ">3.9"\n'},
        {"setup.py": "setup(python_requires='>=3.10')\n"},
        {"setup.cfg": "[options]\npython_requires = >=3.10\n"},
    ],
)
def test_requires_python_in_each_metadata_format_is_enforced(metadata_files):
    (fault,) = find_faults("\nlazy import os", metadata_files)
    assert (fault.line, fault.source_line) == (2, "lazy import os")


def test_project_without_requires_python_accepts_any_syntax_but_not_sentinel():
    assert not find_faults("lazy import os\nx = ExceptionGroup", {})
    assert find_faults("x = sentinel", {})


def test_newer_builtin_behind_a_version_check_is_no_fault():
    code = "import sys\nif sys.version_info >= (3, 11):\n    x = ExceptionGroup"
    metadata_files = {"PKG-INFO": "Requires-Python: >=3.10\n"}
    assert not find_faults(code, metadata_files)
    assert find_faults(code.replace("ExceptionGroup", "undefined_name"), metadata_files)


def test_unsupported_syntax_that_upstream_already_has_is_no_fault():
    metadata_files = {"PKG-INFO": "Requires-Python: >=3.10\n"}
    assert not find_faults("y = 1", metadata_files, old_code="type X = int\n")
    assert find_faults("type Y = int", metadata_files, old_code="type X = int\n")


def test_is_builtin_agrees_with_each_installed_interpreter():
    code = "import builtins; print(dir(builtins))"
    for version, executable in list_installed_pythons().items():
        if version >= (3, 8):
            names = set(
                ast.literal_eval(subprocess.check_output([executable, "-c", code], text=True))
            )
            assert {name for name in dir(builtins) if is_builtin(name, version)} - {"_"} <= names
            assert all(is_builtin(name, version) for name in names), version


@pytest.mark.parametrize("code", ["lazy import os", "x = sentinel"])
def test_feature_that_the_oldest_python_lacks_fails_every_command(index, work, patches, code):
    files = {**DEMO_FILES, "pyproject.toml": '[project]\nrequires-python = ">=3.10"\n'}
    index.publish("demo-1.0.tar.gz", build_sdist_bytes(files=files))
    wheel = make_wheel(work, requires_python=">=3.10")
    index.publish(wheel.name, wheel.read_bytes())
    write_set(patches, "mine", f"@rule({CORE_PATH!r})\ndef add(file): file.append({code!r})")
    for command in ("apply", "build", "matrix", "rebase"):
        result = run_vpatch(command, "--upstream=demo==1.0")
        assert result.returncode == 1, command
        assert "Python 3.15" in result.stdout, command

    environment = VirtualEnvironment(work / "env")
    environment.install(wheel)
    assert not patcher.apply(
        patcher.Installation(environment.python), patcher.select_sets()
    ).problems
    assert patcher.build_wheel(wheel, patcher.select_sets(), python=sys.executable).written


def test_diff_with_newer_syntax_imports_and_is_a_conflict_without_an_interpreter(work):
    wheel = make_wheel(work, requires_python=">=3.10")
    upstream = f"demo @ {wheel.as_uri()}"
    report = import_patch_text(
        make_new_file_diff("demo/new.py", "type X = int"), targets=[upstream]
    )
    assert report.written
    (diagnostic,) = find_diagnostics(report, codes.UNSUPPORTED_SYNTAX)
    assert "Python 3.12" in diagnostic.arguments["reason"]
    assert patcher.apply(patcher.fetch_release(upstream), patcher.select_sets()).problems
    assert patcher.build_wheel(wheel, patcher.select_sets(), python=sys.executable).written


@pytest.mark.parametrize(
    ("before", "statement", "expected"),
    [
        ("import os\n", "lazy import sys", "import os\nlazy import sys\n"),
        (
            "lazy from os import path\n",
            "lazy from os import sep",
            "lazy from os import path, sep\n",
        ),
        (
            "from os import path\n",
            "lazy from os import sep",
            "from os import path\nlazy from os import sep\n",
        ),
        (
            "lazy from os import path\n",
            "from os import sep",
            "from os import sep\nlazy from os import path\n",
        ),
        ("lazy import os\n", "import os", "import os\nlazy import os\n"),
    ],
)
def test_add_import_keeps_lazy_and_eager_imports_separate(before, statement, expected):
    assert_rule_output(
        before=before, rule_body=f"file.add_import({statement!r})", expected=expected
    )


@pytest.mark.parametrize("prefix", ["from m import", "import"])
def test_merge_of_lazy_imports_keeps_the_edits_of_both_sides(prefix):
    def format_file(is_lazy, names):
        return f"{'lazy ' if is_lazy else ''}{prefix} {', '.join(names)}\n\nX = 1\n"

    booleans = [False, True]
    for is_base_lazy, is_ours_lazy, is_theirs_lazy, our_names, their_names in itertools.product(
        booleans, booleans, booleans, ["ab", "abc", "a"], ["ab", "abd", "b"]
    ):
        is_lazy = is_ours_lazy if is_theirs_lazy == is_base_lazy else is_theirs_lazy
        removed_names = set("ab") - (set(our_names) & set(their_names))
        names = sorted({*our_names, *their_names} - removed_names)
        result = merge_texts(
            format_file(is_base_lazy, "ab"),
            format_file(is_ours_lazy, our_names),
            format_file(is_theirs_lazy, their_names),
        )
        assert result.text.lstrip() == (format_file(is_lazy, names) if names else "X = 1\n")
        # A review is needed if one side added a module whose laziness the other side changed.
        expects_review = prefix == "import" and (
            ("c" in names and is_ours_lazy != is_lazy)
            or ("d" in names and is_theirs_lazy != is_lazy)
        )
        assert (result.status == "review") == expects_review, result
