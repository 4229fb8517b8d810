"""Compare the results of vLLM's scheduler tests, patched and unpatched: `nox -s upstream`."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import patcher
from compat_matrix.checks.config import CheckConfig
from compat_matrix.checks.preparation import provide_check_python
from compat_matrix.checks.pytest_runner import CheckTarget, run_pytest

pytestmark = pytest.mark.releases


def test_upstream_scheduler_tests_have_same_results_when_patched(work, vllm_version):
    release = patcher.fetch_release(f"vllm=={vllm_version}")
    patcher.unpack(release, work / "pristine")
    assert patcher.apply(release, patcher.select_sets(), out=work / "patched").written

    def run_scheduler_tests(tree):
        # Append to sys.path, so that the "+cpu" version metadata precedes the tree's egg-info.
        arguments = ["--import-mode=append", tree / "tests/v1/core/test_scheduler.py"]
        return run_pytest(
            CheckTarget(provide_check_python([release], CheckConfig()), [(release, tree)]),
            tree,
            arguments,
        )

    with ThreadPoolExecutor() as pool:
        pristine, patched = pool.map(run_scheduler_tests, [work / "pristine", work / "patched"])
    outcomes = Counter(check.outcome for check in pristine.checks.values())
    print(f"\nvLLM {vllm_version}, pristine: {dict(outcomes)}")
    assert not pristine.failure, pristine.log
    assert outcomes.keys() <= {"passed", "skipped"}, pristine.log
    assert patched.checks == pristine.checks, patched.log
