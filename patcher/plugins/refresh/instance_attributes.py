"""Find instance attributes that a refresh may leave unset.

The verifier cannot prove these: the class may accept undeclared attributes, or its `__init__` may
skip upstream's.
"""

import ast
import re
from collections.abc import Iterator

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.analysis.torch_modules import is_torch_module_member
from patcher.semantic.hierarchy import find_instance_bindings
from patcher.semantic.scopes import Scope
from patcher.semantic.values import InstanceValue

_ATTRIBUTE_ACCESS = re.compile(r"\bself\.(\w+)")
_ATTRIBUTE_ASSIGNMENT = re.compile(r"\bself\.(\w+) *[:=][^=]")


def check_instance_attributes(
    method: Scope, merged_text: str, resolver: PluginResolver
) -> Iterator[Diagnostic]:
    """Report the attributes that may be unset once `merged_text` replaces the plugin's `method`."""
    instance = resolver.infer_value(ast.Name("self"), method)
    if not isinstance(instance, InstanceValue):
        return
    classes = resolver.get_hierarchy(instance.scope).resolved_classes
    initialized_classes = _list_initialized_classes(classes)

    def is_defined_elsewhere(name: str) -> bool:
        return any(name in class_scope.bindings for class_scope in classes) or any(
            assigning_method is not method
            for class_scope in initialized_classes
            for _, assigning_method in find_instance_bindings(class_scope, name)
        )

    old_accessed, new_accessed = (
        set(_ATTRIBUTE_ACCESS.findall(code)) for code in (method.text, merged_text)
    )
    old_assigned, new_assigned = (
        set(_ATTRIBUTE_ASSIGNMENT.findall(code)) for code in (method.text, merged_text)
    )
    for name in sorted(new_accessed - old_accessed - new_assigned):
        if not is_torch_module_member(name) and not is_defined_elsewhere(name):
            yield codes.ATTRIBUTE_UNSET.create(name=name)
    for name in sorted(old_assigned - new_assigned):
        is_read = resolver.program.search_plugin_paths(name, rf"\.{name}\b(?! *[:=][^=])")
        if is_read and not is_defined_elsewhere(name):
            yield codes.ASSIGNMENT_REMOVED.create(name=name)


def _list_initialized_classes(mro: list[Scope]) -> list[Scope]:
    """Return `mro` up to the first class whose `__init__` does not call `super().__init__`."""
    for index, class_scope in enumerate(mro):
        for binding in class_scope.bindings.get("__init__", ()):
            if "super().__init__(" not in class_scope.get_child_scope(binding.node).text:
                return mro[: index + 1]
    return mro
