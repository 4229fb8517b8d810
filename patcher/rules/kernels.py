"""Declare the rules that copy a bundled kernel into the tree."""

from collections.abc import Sequence
from pathlib import Path

from patcher.errors import suggest_close_match
from patcher.rules.code import Code
from patcher.rules.declarations import RuleFunction, UpstreamMarker, rule
from patcher.rules.errors import InvalidRuleError
from patcher.sets.kernels import get_kernel_package_path, list_kernel_files, list_kernel_names


def add_kernel(name: str, parent: str, *, upstreamed: Sequence[UpstreamMarker] = ()) -> None:
    """Declare one rule for each file of the package `npu_NAME` in the directory `parent`."""
    kernel_names = list_kernel_names()
    if name not in kernel_names:
        raise InvalidRuleError(
            f"no kernel is named '{name}'. Use one of: {', '.join(kernel_names)}."
            f"{suggest_close_match(name, kernel_names)}"
        )
    package_path = get_kernel_package_path(name, parent)
    for source_path in list_kernel_files(name):
        register_rule = rule(f"{package_path}/{source_path.name}", upstreamed=upstreamed)
        register_rule(_build_copy_function(source_path))


def _build_copy_function(source_path: Path) -> RuleFunction:
    # Diagnostics show this function's name as the name of the rule.
    def add_kernel(file: Code) -> None:
        file.create(source_path.read_text("utf-8"))

    return add_kernel
