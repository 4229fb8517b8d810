"""The validation of option combinations, the text form of diagnostics, and start-up imports."""

import json
import os
import re

import pytest
from helpers.support import assert_refused, run_vpatch, write_set


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("apply", "No release or tree is named"),
        ("apply --vllm 1 --upstream demo==1", "--vllm 1 and --upstream demo==1"),
        ("apply --python python3 --tree tree", "--python python3 and --tree tree"),
        ("backport --continue abc --push", "--continue cannot be combined with COMMIT, --push"),
        ("backport --continue --github", "--continue cannot be combined with --github"),
        ("backport --github --to release", "--github cannot be combined with --to"),
        ("backport abc --no-verify", "--no-verify requires --continue"),
        ("build", "No release is named"),
        ("build --wheel a.whl --vllm 1", "--wheel a.whl cannot be combined"),
        ("export --onto main", "--onto main requires --branch"),
        ("export --branch patched --out files", "--out is for patch files"),
        ("import --repo fork a..b c..d", "--repo takes one range"),
        ("rebase --continue --abort", "mutually exclusive"),
        ("rebase --no-verify", "--no-verify requires --continue"),
        ("revert --patches patches --tree tree", "--patches undoes a write to the sets"),
        ("status --patches patches", "--patches requires --python"),
        ("status", "Name a tree with --tree DIR"),
    ],
)
def test_command_invalid_options_are_rejected(patches, command_line, expected_message):
    write_set(patches, "log")
    assert_refused(run_vpatch(*command_line.split()), 2, expected_message)


def test_apply_conflict_prints_location_message_and_code(patches, tree):
    rules = """
        @rule("demo/core.py", "run")
        def log(run):
            run.find("return $_").insert_before("undefined_name()")
    """
    write_set(patches, "log", rules)
    (diagnostic,) = json.loads(run_vpatch("apply", "--tree", tree, "--json").stdout)["diagnostics"]
    first_line = diagnostic["message"].splitlines()[0]
    assert first_line.startswith("demo/core.py:3: ")
    assert f"{first_line} [{diagnostic['code']}]\n" in run_vpatch("apply", "--tree", tree).stdout


def test_list_imports_no_slow_module(patches):
    write_set(patches, "log")
    process = run_vpatch("list", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    imported_modules = set(re.findall(r"(?m)\| +([\w.]+)$", process.stderr))
    assert "typer" in imported_modules
    assert imported_modules.isdisjoint({"compat_matrix", "git", "libcst", "patcher.engine", "rich"})
