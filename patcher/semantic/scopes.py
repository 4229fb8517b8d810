"""Modules and their lexical scopes, with the names that each scope binds."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from patcher.semantic.bindings import (
    NON_BINDING_TYPES,
    Binding,
    find_self_assignments,
    iter_bindings,
)
from patcher.syntax.imports import get_imported_module, resolve_relative_module
from patcher.syntax.nodes import DefinitionNode, FunctionNode, iter_scope_statements
from patcher.syntax.source import ParsedSource

ComprehensionNode = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
ScopeNode = DefinitionNode | ast.Lambda | ComprehensionNode
_POSSIBLY_ASSIGNED_ATTRIBUTE = re.compile(r"\.(\w++)\s*+(?:[:,)]|=(?!=))")


@dataclass(eq=False)
class SourceModule:
    """A parsed Python file, with its dotted module name and its path in the tree."""

    name: str
    path: str
    source: ParsedSource

    @cached_property
    def scope(self) -> Scope:
        return Scope(self.source.tree, None, self)

    def break_reference_cycles(self) -> None:
        """Empty this module and its scopes, so that reference counting frees the syntax tree.

        The garbage collector would take several times as long.
        """
        scopes = [self.scope]
        for scope in scopes:
            scopes += scope._child_scopes.values()
            vars(scope).clear()
        vars(self).clear()

    def resolve_imported_module(self, statement: ast.ImportFrom) -> str:
        """Return the absolute name of the module that `statement` imports from."""
        import_path = self.name.replace(".", "/")
        if self.path.endswith("__init__.py"):
            import_path += "/__init__.py"
        return resolve_relative_module(get_imported_module(statement), import_path)


@dataclass(eq=False)
class Scope:
    """The scope of a module, class, function, lambda or comprehension."""

    node: Any
    parent: Scope | None
    module: SourceModule
    _child_scopes: dict[ast.AST, Scope] = field(default_factory=dict)

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def symbol(self) -> str:
        """The qualified name within the module, such as `Scheduler.schedule`."""
        parent_symbol = self.parent.symbol if self.parent else ""
        return ".".join(filter(None, [parent_symbol, getattr(self.node, "name", "")]))

    @cached_property
    def text(self) -> str:
        return self.module.source.get_code(self.node)

    @cached_property
    def narrowed_names(self) -> set[str]:
        """The variables and attributes whose type this function or an enclosing one narrows.

        They are found by a text search for `isinstance`, `match` and `cast`.
        """
        if self.parent is None or self.is_class:
            return set()
        cast_calls = " ".join(re.findall(r"cast\(.*", self.text))
        cast_names = re.findall(r", *([\w.]++)\)", cast_calls)
        tested_names = re.findall(r"(?:isinstance\(\s*|match )([\w.]++)\s*[,:]", self.text)
        return {*tested_names, *cast_names, *self.parent.narrowed_names}

    @cached_property
    def candidate_setters(self) -> dict[str, list[Scope]]:
        """For a class, the methods that may assign each attribute, according to a text search."""
        methods_by_attribute = defaultdict(list)
        for statement in iter_scope_statements(self.node):
            if isinstance(statement, FunctionNode):
                method = self.get_child_scope(statement)
                for attribute in set(_POSSIBLY_ASSIGNED_ATTRIBUTE.findall(method.text)):
                    methods_by_attribute[attribute].append(method)
        return dict(methods_by_attribute)

    @cached_property
    def self_assignments(self) -> list[Binding]:
        """For a method, each `self.name = ...` in it."""
        return find_self_assignments(self.node)

    def get_child_scope(self, node: ast.AST) -> Scope:
        """Return the scope of `node`, which is nested directly in this one."""
        if node not in self._child_scopes:
            self._child_scopes[node] = Scope(node, self, self.module)
        return self._child_scopes[node]

    def find_binding_scope(self, name: str) -> Scope | None:
        """Return the scope that a read of `name` in this one resolves to, if any binds it."""
        scope: Scope | None = self
        while scope:
            if name in scope.bindings and (scope is self or not scope.is_class):
                return scope
            scope = scope.parent
        return None

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        """The bindings of each name. For a module, they include every `global` statement."""
        bindings: dict[str, list[Binding]] = defaultdict(list)
        node = self.node
        if isinstance(node, FunctionNode | ast.Lambda):
            for parameter in ast.iter_child_nodes(node.args):
                if isinstance(parameter, ast.arg):
                    bindings[parameter.arg].append(Binding(parameter, node))
        nonlocal_names = set()
        # Skipping these expressions avoids most of the nodes.
        skipped_types = () if ":=" in self.text else NON_BINDING_TYPES
        is_comprehension = isinstance(node, ComprehensionNode)
        for child in node.generators if is_comprehension else list_scoped_children(node):
            for name, binding in iter_bindings(child, child, False, skipped_types):
                if type(binding.node) in (ast.Global, ast.Nonlocal):
                    nonlocal_names.add(name)
                else:
                    bindings[name].append(binding)
        if self.parent:
            return {name: bindings[name] for name in bindings if name not in nonlocal_names}
        source = self.module.source
        for line in source.find_matching_lines(r"global[ \t\\]"):
            for *_, statement in source.iter_node_paths(line):
                if isinstance(statement, ast.Global):
                    for name in statement.names:
                        bindings[name].append(Binding(statement, statement))
        return dict(bindings)


def list_scoped_children(node: Any) -> list[Any]:
    """Return the children of the scope node `node` that are evaluated inside its scope."""
    if isinstance(node, ComprehensionNode):
        return list(ast.iter_child_nodes(node))
    return node.body if isinstance(node.body, list) else [node.body]
