"""Releases and rules of a small demo package, and helpers that run `vpatch matrix` on them."""

import json

from helpers.support import CORE_PATH, DEMO_FILES, build_sdist_bytes, run_vpatch

# Versions of demo/core.py.
ORIGINAL_CORE = DEMO_FILES[CORE_PATH]
RENAMED_CORE = ORIGINAL_CORE.replace("def run(", "def execute(")
"""A rule that targets the function `run` has a conflict here."""
UPSTREAMED_CORE = ORIGINAL_CORE.replace("    return", "    print(task)\n    return")
"""This already has the change of `UPSTREAMABLE_RULE`."""

UPSTREAMABLE_RULE = """
    @rule("demo/core.py", "run", upstreamed="print(task)")
    def log(run):
        run.find("return $_").insert_before("print(task)")
"""
LIMIT_RULE = """
    @rule("demo/other.py")
    def raise_limit(file):
        file.find("1").replace("2")
"""


def publish_releases(index, core_by_version):
    """Publish an sdist for each version, with the given text as its demo/core.py."""
    for version, core_text in core_by_version.items():
        sdist = build_sdist_bytes(version, {**DEMO_FILES, CORE_PATH: core_text})
        index.publish(f"demo-{version}.tar.gz", sdist)


def run_matrix_json(*arguments, exit_code=0):
    """Run `vpatch matrix --json`, assert that it exits with `exit_code`, and return the JSON."""
    process = run_vpatch("matrix", "--json", *arguments)
    assert process.returncode == exit_code, process.stdout + process.stderr
    return json.loads(process.stdout)


def get_statuses(results, set_name, level="static"):
    """Return the status of the set `set_name` at `level`, by version."""
    return {cell["version"]: cell["status"] for cell in _filter_cells(results, set_name, level)}


def get_cell(results, set_name, level="static"):
    """Return the cell of the set `set_name` at `level`, in `results` for a single release."""
    (cell,) = _filter_cells(results, set_name, level)
    return cell


def _filter_cells(results, set_name, level):
    return [cell for cell in results["cells"] if (cell["set"], cell["level"]) == (set_name, level)]
