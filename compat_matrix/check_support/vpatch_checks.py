"""The pytest plugin for checks: defines the `guard` mark and the fixtures, and saves results."""

import json
import os
from importlib import import_module
from pathlib import Path

import pytest

_results = {}


def pytest_configure(config):
    config.addinivalue_line("markers", "guard: passes with and without the patch set")


@pytest.fixture(scope="session")
def tree():
    """Return the root of the tree under test."""
    return Path(os.environ["VPATCH_TREE"])


@pytest.fixture(scope="session")
def baseline():
    """Return the root of the same release without the patch set."""
    return Path(os.environ["VPATCH_BASELINE"])


@pytest.fixture(scope="session")
def vllm_tree(tree):
    """Return the root of vLLM's sources: for a plugin, the unpatched release that it targets."""
    return Path(os.environ.get("VPATCH_VLLM", tree))


@pytest.fixture
def npu(monkeypatch):
    """Return the real NPU at the `device` level, and otherwise its CPU stub."""
    from npu_stand_in import RealNpu, StandIn

    return StandIn(monkeypatch) if "VPATCH_TORCH_NPU" in os.environ else RealNpu()


@pytest.fixture(scope="session")
def kernel():
    """Return a function that imports a bundled kernel's module from the tree under test.

    For example: `kernel("top_k_top_p.dispatch")`.
    """
    packages = json.loads(os.environ["VPATCH_KERNELS"])

    def import_kernel_module(name):
        kernel_name, separator, module_name = name.partition(".")
        return import_module(packages[kernel_name] + separator + module_name)

    return import_kernel_module


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.when == "call" or not report.passed:
        is_error = report.failed and report.when != "call"
        _results[item.nodeid] = {
            "outcome": "error" if is_error else report.outcome,
            "is_guard": item.get_closest_marker("guard") is not None,
        }
    return report


def pytest_sessionfinish():
    Path(os.environ["VPATCH_RESULTS"]).write_text(json.dumps(_results))
