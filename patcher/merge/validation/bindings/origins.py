"""Follow imports to the definition that a name refers to."""

import ast
from typing import NamedTuple

from patcher.semantic.bindings import Binding, get_last_name
from patcher.semantic.declarations import is_none_assignment
from patcher.semantic.program import Program
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.values import ClassValue, ImportedValue, InstanceValue

# These export the same objects, or aliases of them, under the same names.
_TYPING_MODULES = frozenset({"typing", "typing_extensions", "collections", "collections.abc"})


class Variable(NamedTuple):
    scope: Scope
    name: str

    @property
    def is_local(self) -> bool:
        return self.scope.parent is not None and not self.scope.is_class

    @property
    def assigned_value(self) -> ast.expr | None:
        """The value, if the only binding is a plain assignment that runs."""
        match self.scope.bindings.get(self.name):
            case [Binding(node, ast.Assign(targets, value), False)] if node in targets:
                return value
            case [Binding(node, ast.AnnAssign(target, _, value), False)] if node is target:
                return value
        return None


def list_origins(scope: Scope, name: str) -> list[str]:
    """Return the dotted names of the imports and module-level definitions that `name` can be.

    An unconditional binding at module level replaces the earlier ones.
    """
    origins: list[str] = []
    for binding in scope.bindings.get(name, ()):
        if is_none_assignment(binding) or isinstance(binding.statement, ast.Global):
            continue
        if scope.parent is None and getattr(binding.statement, "col_offset", None) == 0:
            origins.clear()
        match binding:
            case Binding(ast.alias(module_name, alias), ast.Import()):
                origins.append(module_name if alias else name)
            case Binding(ast.alias(imported_name), ast.ImportFrom() as statement):
                module_name = scope.module.resolve_imported_module(statement)
                origins.append(f"{module_name}.{imported_name}")
            case _ if scope.parent is None:
                origins.append(f"{scope.module.name}.{name}")
    return origins


def follow_reexports(origin: str, program: Program) -> str | None:
    """Return the dotted name under which `origin` is defined, or None if `program` lost it."""
    seen = set()
    while origin not in seen and program.is_first_party(origin):
        seen.add(origin)
        module_name, _, name = origin.rpartition(".")
        module = program.get_module(module_name)
        if module and (origins := list_origins(module.scope, name)):
            origin = origins[0]
        elif not program.has_module(origin):
            return None
    module_name, _, name = origin.rpartition(".")
    return f"typing.{name}" if module_name in _TYPING_MODULES else origin


def find_variable(node: ast.AST, scope: Scope, resolver: Resolver) -> Variable | None:
    """Return the variable or class constant that `node` reads, following imports."""
    match node:
        case ast.Name(name) if binding_scope := scope.find_binding_scope(name):
            if not any(isinstance(b.node, ast.alias) for b in binding_scope.bindings[name]):
                return Variable(binding_scope, name)
            origin = list_origins(binding_scope, name)[-1]
        case ast.Attribute(base, name):
            value = resolver.infer_value(base, scope)
            if isinstance(value, ClassValue | InstanceValue):
                return _find_class_constant(value.scope, name, resolver)
            if not isinstance(value, ImportedValue):
                return None
            origin = f"{value.name}.{name}"
        case _:
            return None
    module_name, _, name = (follow_reexports(origin, resolver.program) or "").rpartition(".")
    module = resolver.program.get_module(module_name)
    return Variable(module.scope, name) if module else None


def _find_class_constant(class_scope: Scope, name: str, resolver: Resolver) -> Variable | None:
    """Return the uppercase attribute `name`, unless it is an enum member, which is symbolic."""
    classes = resolver.get_hierarchy(class_scope).resolved_classes
    base_names = (get_last_name(base) for scope in classes for base in scope.node.bases)
    if not name.isupper() or any(base.endswith(("Enum", "Flag")) for base in base_names):
        return None
    return next((Variable(scope, name) for scope in classes if name in scope.bindings), None)
