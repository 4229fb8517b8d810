"""Answer from a release's source the queries that a plugin makes about it at run time."""

import ast
from enum import Enum, auto
from typing import Any

from patcher.releases.release import Release
from patcher.semantic.hierarchy import find_instance_bindings
from patcher.semantic.module_exports import may_provide_name
from patcher.semantic.program import get_module_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.subclasses import iter_subclasses
from patcher.semantic.values import ClassValue, FunctionValue, ImportedValue, InstanceValue
from patcher.syntax.nodes import FunctionNode
from patcher.verify.checks.attributes import build_external_assignment_regex


class UnknownValue(Enum):
    """The result for an expression that cannot be evaluated statically."""

    UNRELATED = auto()
    """The expression does not depend on the release."""
    UNDECIDABLE = auto()
    """The expression may depend on the release."""


def is_upstream_name(dotted_name: str, release: Release) -> bool:
    """Return whether `dotted_name` is in one of the top-level packages of `release`."""
    return dotted_name.partition(".")[0] in release.packages


class ReleaseFacts:
    """Each method returns a Python value or an `UnknownValue`."""

    def __init__(self, resolver: Resolver, release: Release) -> None:
        self._resolver = resolver
        self._release = release

    def evaluate_upstream_global(self, module: ImportedValue, name: str) -> Any:
        """Return the global `name` of upstream's `module`. A class or function yields True."""
        if name == "__version__":
            return str(self._release.version)
        if name == "__version_tuple__":
            return self._release.version.release
        if isinstance(self._resolver.infer_attribute(module, name), ClassValue | FunctionValue):
            return True
        return UnknownValue.UNRELATED

    def evaluate_hasattr(self, base: ast.expr, name: str, scope: Scope) -> bool | UnknownValue:
        """Return the result of `hasattr(base, name)` in `scope`."""
        program = self._resolver.program
        match owner := self._resolver.infer_value(base, scope):
            case ImportedValue(module_name) if is_upstream_name(module_name, self._release):
                if (module := program.get_module(module_name)) is None:
                    return UnknownValue.UNRELATED
                if name in module.scope.bindings:
                    return True
                if may_provide_name(module_name, name, NodeSite(base, scope, None), program):
                    return UnknownValue.UNDECIDABLE
                return False
            case ClassValue(class_scope) | InstanceValue(class_scope):
                hierarchy = self._resolver.get_hierarchy(class_scope)
                classes = hierarchy.resolved_classes
                bindings = (
                    binding for ancestor in classes for binding in ancestor.bindings.get(name, ())
                )
                if any(isinstance(binding.node, FunctionNode) for binding in bindings):
                    return True
                if isinstance(owner, ClassValue) and not hierarchy.may_have_attribute(name):
                    return False
                if any(map(self._is_upstream_scope, classes)) and not hierarchy.declares_attribute(
                    name
                ):
                    return UnknownValue.UNDECIDABLE
        return UnknownValue.UNRELATED

    def evaluate_importlib_call(self, function_name: str, argument: Any) -> Any:
        """Return the result of `metadata.version(argument)` or `find_spec(argument)`."""
        if function_name.endswith("metadata.version") and argument == self._release.upstream:
            return str(self._release.version)
        if function_name.endswith("find_spec") and is_upstream_name(argument, self._release):
            return True if self._resolver.program.has_module(argument) else None
        return UnknownValue.UNRELATED

    def evaluate_instance_flag(self, class_scope: Scope, name: str) -> bool | UnknownValue:
        """Return False if the plugin's only assignment to the attribute is `self.name = False`."""
        hierarchy = self._resolver.get_hierarchy(class_scope)
        assigning_paths = self._resolver.program.search_paths(
            name, build_external_assignment_regex(name), class_scope.module
        )
        assignments = [
            binding.statement
            for ancestor in hierarchy.resolved_classes
            for binding, _ in find_instance_bindings(ancestor, name)
        ]
        match assignments:
            case [ast.Assign(_, ast.Constant(False))]:
                subclasses = iter_subclasses(class_scope, self._resolver)
                may_be_reassigned = (
                    self._is_upstream_scope(class_scope)
                    or hierarchy.unresolved_bases
                    or not all(
                        is_upstream_name(get_module_name(path), self._release)
                        for path in assigning_paths
                    )
                    or any(name in subclass.text for subclass in subclasses)
                )
                if not may_be_reassigned:
                    return False
        return UnknownValue.UNRELATED

    def _is_upstream_scope(self, scope: Scope) -> bool:
        return is_upstream_name(scope.module.name, self._release)
