"""Check the annotations with mypy.

mypy is given vLLM's sources. Without them the base classes would be Any, and any code would pass.
"""

import re
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

PLUGIN_FILE = "vllm_ascend/core/recompute_scheduler.py"
USAGE_TEMPLATE = """
from {module} import {scheduler}

def count_notices(scheduler: {scheduler}) -> int:
    return len(scheduler.schedule().recomputed_reqs or [])
"""


@cache
def count_mypy_errors(tree, vllm_tree):
    """Return a Counter of (file name, message), without line numbers, which a patch shifts."""
    if (tree / PLUGIN_FILE).exists():
        files = [vllm_tree / "vllm/v1/core/sched", tree / PLUGIN_FILE]
        module, scheduler = "vllm_ascend.core.recompute_scheduler", "RecomputeScheduler"
    else:
        files = [tree / "vllm/v1/core/sched"]
        module, scheduler = "vllm.v1.core.sched.scheduler", "Scheduler"
    options = ["--config-file=", "--follow-imports=skip", "--ignore-missing-imports"]
    with TemporaryDirectory() as directory:
        Path(directory, "probe.py").write_text(
            USAGE_TEMPLATE.format(module=module, scheduler=scheduler)
        )
        command = [sys.executable, "-m", "mypy", *options, "--no-site-packages", "probe.py", *files]
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True, env={})
    assert process.returncode in (0, 1), process.stdout + process.stderr
    assert re.search(r"\d+ source files", process.stdout), process.stdout + process.stderr
    return Counter(re.findall(r"(\w+\.py):\d+: error: (.*)", process.stdout))


def test_mypy_accepts_use_of_recomputed_reqs(tree, vllm_tree):
    related_errors = [
        (file, message)
        for file, message in count_mypy_errors(tree, vllm_tree)
        if file == "probe.py"
        or re.search(r"recomputed_reqs|SchedulerOutput|update_from_output", message)
    ]
    assert not related_errors


@pytest.mark.guard
def test_mypy_reports_no_new_error(tree, baseline, vllm_tree):
    assert not count_mypy_errors(tree, vllm_tree) - count_mypy_errors(baseline, vllm_tree)


@pytest.mark.guard
def test_patch_adds_no_type_check_suppression(tree, baseline):
    def count_suppressions(root):
        files = [*root.glob("vllm/v1/core/sched/*.py"), *root.glob(PLUGIN_FILE)]
        text = "".join(file.read_text() for file in files)
        return Counter(re.findall(r"\bcast\(|\bgetattr\(|\bAny\b|type: *ignore", text))

    assert not count_suppressions(tree) - count_suppressions(baseline)
