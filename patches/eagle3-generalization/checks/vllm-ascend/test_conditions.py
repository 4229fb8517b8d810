"""Evaluate vllm-ascend's two padding conditions from its source: importing it requires an NPU."""

import ast
from types import SimpleNamespace

import pytest


def compile_condition(file, text):
    """Compile the condition of the innermost `if` in `file` that contains `text`."""
    nodes = ast.walk(ast.parse(file.read_text()))
    branches = [node for node in nodes if isinstance(node, ast.If) and text in ast.unparse(node)]
    return compile(ast.Expression(branches[-1].test), file.name, "eval")


def evaluate_conditions(tree, method, is_consumer=True):
    """Return whether the plugin imports its worker patch, and whether that records drafts."""
    speculative_config = SimpleNamespace(method=method) if method else None
    state = SimpleNamespace(
        speculative_config=speculative_config,
        kv_transfer_config=is_consumer,
        is_kv_consumer=is_consumer,
        use_async_scheduling=True,
    )
    package_directory = tree / "vllm_ascend"
    import_condition = compile_condition(
        package_directory / "platform.py", "patch.worker.patch_model_runner"
    )
    record_condition = compile_condition(
        package_directory / "patch/worker/patch_model_runner.py", "is_kv_consumer"
    )
    return [
        bool(eval(condition, {"vllm_config": state, "self": state}))
        for condition in (import_condition, record_condition)
    ]


@pytest.mark.parametrize("method", ["eagle3", "eagle"])
def test_conditions_with_eagle_methods_are_true(tree, method):
    assert evaluate_conditions(tree, method) == [True, True]


@pytest.mark.guard
def test_conditions_with_other_configurations_are_unchanged(tree):
    assert evaluate_conditions(tree, "mtp") == [True, True]
    assert evaluate_conditions(tree, None) == [False, False]
    assert evaluate_conditions(tree, "mtp", is_consumer=False) == [False, False]
