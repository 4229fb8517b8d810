"""Name resolution for an environment in which a plugin and a release are both installed."""

import ast
from collections.abc import Container
from typing import override

from patcher.plugins.analysis.guards import GuardEvaluator
from patcher.plugins.analysis.monkey_patches import get_decorator_lines, iter_monkey_patches
from patcher.plugins.analysis.program import PluginProgram
from patcher.plugins.analysis.release_facts import is_upstream_name
from patcher.semantic.bindings import Binding, get_last_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import find_site
from patcher.semantic.values import (
    ClassValue,
    FunctionValue,
    ImportedValue,
    InferredValue,
    InstanceValue,
)
from patcher.syntax.nodes import FunctionNode, get_dotted_name, strip_call

_MAX_GUARDED_BINDINGS = 20
"""A name with more bindings is an ordinary variable, so their guards are not evaluated."""
_SIGNATURE_PRESERVING_DECORATORS = frozenset({"compile", "deprecated", "disable", "no_type_check"})


class PluginResolver(Resolver):
    """A resolver that also understands version guards, dynamic imports and monkey patches."""

    program: PluginProgram

    def __init__(self, program: PluginProgram) -> None:
        super().__init__(program)
        self.release = program.release
        self.guards = GuardEvaluator(self, program.release)

    def is_upstream(self, value: InferredValue | Scope) -> bool:
        """Return whether the release defines `value`."""
        match value:
            case ImportedValue(name):
                return is_upstream_name(name, self.release)
            case (
                ClassValue(scope) | InstanceValue(scope) | FunctionValue(scope) | (Scope() as scope)
            ):
                return scope.module.path not in self.program.plugin_files
        return False

    def get_upstream_classes(self, scope: Scope | None) -> list[Scope]:
        """Return the release's classes in the MRO of `scope`, or none if it is not a class."""
        if scope is None or not scope.is_class:
            return []
        return list(filter(self.is_upstream, self.get_hierarchy(scope).resolved_classes))

    def search_plugin_modules(
        self, identifier: str, regex: str, excluded_paths: Container[str] = ()
    ) -> list[SourceModule]:
        """Return the plugin's modules that match `regex`. Every match must contain `identifier`."""
        paths = self.program.search_plugin_paths(identifier, regex)
        return list(self.program.iter_modules(path for path in paths if path not in excluded_paths))

    @override
    def preserves_signature(self, decorator: ast.expr, scope: Scope) -> bool:
        """Also accept a decorator whose wrapper forwards all arguments without inspecting them."""
        if super().preserves_signature(decorator, scope):
            return True
        if get_last_name(decorator) in _SIGNATURE_PRESERVING_DECORATORS:
            return True
        function = self.infer_value(strip_call(decorator), scope)
        if not isinstance(function, FunctionValue):
            return False
        code = function.scope.text
        inspects_arguments = "kwargs" in code.replace("*args, **kwargs)", "")
        return "wraps(" in code and "(*args, **kwargs)" in code and not inspects_arguments

    @override
    def get_effective_bindings(self, scope: Scope, name: str) -> list[Binding]:
        """Omit the plugin's bindings that cannot take effect on the release.

        For example, only one of `if old: from a import X` and `else: from b import X` does.
        """
        bindings = super().get_effective_bindings(scope, name)
        if not 1 < len(bindings) <= _MAX_GUARDED_BINDINGS or self.is_upstream(scope):
            return bindings
        return [
            binding
            for binding in bindings
            if self.guards.can_bind(find_site(binding.node, scope.module))
        ]

    @override
    def infer_value(self, node: ast.AST, scope: Scope) -> InferredValue:
        """Also resolve a module that `import_module` or `sys.modules` looks up by a literal."""
        match node:
            case ast.Call(callee, [ast.Constant(str(module_name))]) if (
                get_last_name(callee) == "import_module"
                or get_dotted_name(callee) == "sys.modules.get"
            ):
                return self._infer_module(module_name)
            case ast.Subscript(mapping, ast.Constant(str(module_name))) if (
                get_dotted_name(mapping) == "sys.modules"
            ):
                return self._infer_module(module_name)
        return super().infer_value(node, scope)

    @override
    def infer_parameter(self, arg: ast.arg, scope: Scope) -> InferredValue:
        """Also infer `self` in a free function that the plugin patches into exactly one class."""
        function, module = scope.node, scope.module
        is_free_function = (
            isinstance(function, FunctionNode) and scope.parent and not scope.parent.is_class
        )
        if arg.arg != "self" or arg.annotation or not is_free_function or self.is_upstream(scope):
            return super().infer_parameter(arg, scope)
        reference_lines = module.source.find_matching_lines(rf"\b{function.name}\b")
        lines = sorted({*reference_lines, *get_decorator_lines(function)})
        patched_owners = {
            patch.owner
            for patch in iter_monkey_patches(module, self, lines)
            if patch.value is function or get_dotted_name(patch.value) == function.name
        }
        match list(patched_owners):
            case [ClassValue(class_scope)]:
                return InstanceValue(class_scope)
        return None

    def _infer_module(self, module_name: str) -> InferredValue:
        return ImportedValue(module_name) if self.program.has_module(module_name) else None
