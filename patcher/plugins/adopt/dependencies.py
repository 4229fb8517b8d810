"""Collect the imports and plugin definitions that adopted code needs in an upstream file."""

import ast
import builtins
import re
from collections.abc import Iterator
from itertools import chain, count
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.merge import FunctionSource, ImportRequest
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.clones.excerpts import LineEdit, extract_statement, find_free_names
from patcher.plugins.clones.imports import (
    LOGGER_NAME,
    build_import_requests,
    is_broken_import,
    is_equivalent_global,
)
from patcher.semantic.definition_locator import DefinitionLocator
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import NodeSite
from patcher.syntax.imports import ImportedName
from patcher.syntax.nodes import DefinitionNode, FunctionNode, get_line_range

_MAX_COPIED_DEFINITIONS = 40
"""More than this is a subsystem of the plugin, so further definitions are imported from it."""
_NESTED_IMPORT = re.compile(r"(?m)^[ \t]+(?:from|import) ([\w.]+)")


class _ModuleGlobal(NamedTuple):
    module: SourceModule
    name: str


class _CopiedDefinition(NamedTuple):
    source: FunctionSource
    is_function: bool


class DependencyCollector:
    """Makes the globals that plugin code reads available in `upstream_module`.

    Each is reused if the module has an equivalent, copied if it is self-contained, or imported.
    """

    def __init__(self, upstream_module: SourceModule, resolver: PluginResolver) -> None:
        self._module = upstream_module
        self._resolver = resolver
        self._locator = DefinitionLocator(resolver.program, resolver.program)
        self._assigned_names: dict[_ModuleGlobal, str] = {}
        """The name that each global has in the upstream module."""
        self._copied_names: set[str] = set()
        """Includes the definitions whose own dependencies are still being collected."""
        self._copied_definitions: dict[str, _CopiedDefinition] = {}
        """In dependency order."""
        self.imports: list[ImportRequest] = []
        self.diagnostics: list[Diagnostic] = []

    def plan_renames(self, statement: ast.stmt, scope: Scope) -> dict[ast.AST, str]:
        """Return a new name for each free name of `statement` that has a collision upstream."""
        renames = {}
        for site in find_free_names(statement, scope):
            new_name = self._assign_name(site.node.id, scope.module)
            if new_name != site.node.id:
                renames[site.node] = new_name
        return renames

    def collect(
        self, statement: ast.stmt, scope: Scope, adopted_text: str, function_symbol: str = ""
    ) -> None:
        """Collect the dependencies of the plugin's `statement` that `adopted_text` still uses.

        `function_symbol` is the function of the upstream module that will contain `adopted_text`.
        """
        for module_name in _NESTED_IMPORT.findall(adopted_text):
            if self._is_plugin_module(module_name):
                self.diagnostics.append(
                    codes.PLUGIN_DEPENDENCY.create(module=module_name, symbol=function_symbol)
                )
        unbound_words = set(re.findall(r"\w+", adopted_text)) - self._module.scope.bindings.keys()
        for site in find_free_names(statement, scope):
            name = site.node.id
            if site.scope.find_binding_scope(name) is not scope.module.scope:
                self.diagnostics.append(
                    codes.CLOSURE_VARIABLE.create(
                        name=name, scope=scope.symbol, symbol=function_symbol
                    )
                )
            elif (new_name := self._assign_name(name, scope.module)) in unbound_words:
                is_deferred = _is_in_function_body(site, statement)
                origin = self._resolve_origin(name, scope.module)
                self._copy_or_import(origin, new_name, function_symbol if is_deferred else "")

    def iter_definition_edits(self, first_edited_line: int) -> Iterator[LineEdit]:
        """Yield the insertions of the copied definitions.

        They precede the top-level statement at `first_edited_line`. A class or constant that needs
        that statement or a later one goes to the end of the module instead.
        """
        source, bindings = self._module.source, self._module.scope.bindings
        statement_ranges = map(get_line_range, source.tree.body)
        insertion_line = next(
            lines.start for lines in statement_ranges if lines.stop > first_edited_line
        )
        while insertion_line > 1 and source.lines[insertion_line - 2].startswith("#"):
            insertion_line -= 1
        end_line = len(source.lines) + 1
        later_names = {
            name
            for name, name_bindings in bindings.items()
            if all(binding.node.lineno >= insertion_line for binding in name_bindings)
        }
        for name, (definition, is_function) in self._copied_definitions.items():
            if is_function or definition.free_names.isdisjoint(later_names):
                yield LineEdit(range(insertion_line, insertion_line), definition.text.text + "\n\n")
            else:
                later_names.add(name)
                yield LineEdit(range(end_line, end_line), "\n\n" + definition.text.text)

    def _assign_name(self, name: str, plugin_module: SourceModule) -> str:
        """Return the name that the global `name` of `plugin_module` has in the upstream module."""
        origin = self._resolve_origin(name, plugin_module)
        if origin in self._assigned_names:
            return self._assigned_names[origin]
        resolver, upstream_bindings = self._resolver, self._module.scope.bindings
        match self._locator.resolve_origin(plugin_module.name, name):
            case (self._module.name, upstream_name):
                return upstream_name
        if name in upstream_bindings and (
            is_equivalent_global(name, plugin_module, self._module, resolver)
            or is_broken_import(name, plugin_module, resolver)
        ):
            return name
        # The plugin module whose global already has this name in the upstream module.
        other_module = next(
            (other.module for other, assigned in self._assigned_names.items() if assigned == name),
            None,
        )
        if (
            other_module
            and name in other_module.scope.bindings
            and is_equivalent_global(name, plugin_module, other_module, resolver)
        ):
            return name
        is_taken = other_module or name in upstream_bindings or hasattr(builtins, name)
        self._assigned_names[origin] = self._generate_unique_name(name) if is_taken else name
        return self._assigned_names[origin]

    def _generate_unique_name(self, name: str) -> str:
        used_names = {*self._assigned_names.values(), *re.findall(r"\w+", self._module.source.text)}
        candidates = (f"{name}_{suffix}" for suffix in count(2))
        return next(candidate for candidate in candidates if candidate not in used_names)

    def _resolve_origin(self, name: str, plugin_module: SourceModule) -> _ModuleGlobal:
        """Follow imports of `name` to its definition, if that is in the plugin."""
        if origin := self._locator.resolve_origin(plugin_module.name, name):
            module_name, defined_name = origin
            module = self._resolver.program.get_module(module_name)
            if module and not self._resolver.is_upstream(module.scope):
                return _ModuleGlobal(module, defined_name)
        return _ModuleGlobal(plugin_module, name)

    def _copy_or_import(self, origin: _ModuleGlobal, new_name: str, function_symbol: str) -> None:
        """Bind `new_name` to `origin`. An import may be deferred into `function_symbol`."""
        if new_name in self._copied_names:
            return
        if statement := self._find_copyable_statement(origin):
            self._copy_definition(statement, origin.module.scope, new_name)
            return
        for request in build_import_requests(origin.name, origin.module, self._resolver):
            imported = request.imported
            if imported.bound_name != new_name:
                imported = imported._replace(alias=new_name)
            self._add_import(imported, function_symbol)

    def _copy_definition(self, statement: ast.stmt, scope: Scope, new_name: str) -> None:
        self._copied_names.add(new_name)
        renames = self.plan_renames(statement, scope)
        renames |= dict.fromkeys(_get_assignment_targets(statement), new_name)
        source = extract_statement(statement, scope, new_name, renames)
        is_function = isinstance(statement, FunctionNode)
        self.collect(statement, scope, source.text.text, new_name if is_function else "")
        self._copied_definitions[new_name] = _CopiedDefinition(source, is_function)

    def _find_copyable_statement(self, origin: _ModuleGlobal) -> ast.stmt | None:
        """Return the only top-level definition of `origin`, unless it involves shared state."""
        bindings = self._resolver.get_effective_bindings(origin.module.scope, origin.name)
        if len(bindings) != 1 or len(self._copied_names) >= _MAX_COPIED_DEFINITIONS:
            return None
        statement: ast.stmt = bindings[0].statement
        if statement not in origin.module.source.tree.body:
            return None
        if isinstance(statement, DefinitionNode):
            rebinds_global = any(isinstance(node, ast.Global) for node in ast.walk(statement))
            return None if rebinds_global else statement
        is_only_target = _get_assignment_targets(statement) == [bindings[0].node]
        return statement if is_only_target and not self._is_mutated(origin) else None

    def _is_mutated(self, variable: _ModuleGlobal) -> bool:
        """Return whether `variable` holds a mutable object that the plugin modifies."""
        module, name = variable
        value = module.scope.bindings[name][0].statement.value
        if name == LOGGER_NAME or not isinstance(value, ast.Call | ast.List | ast.Dict | ast.Set):
            return False
        mutation_regex = (
            rf"{name}(?:\[.*\] *=[^=]|\.(?:add|append|clear|extend|pop|set\w*|update)\()"
        )
        return bool(self._resolver.program.search_plugin_paths(name, mutation_regex))

    def _is_plugin_module(self, module_name: str) -> bool:
        if module_name.startswith("."):
            return True
        module = self._resolver.program.get_module(module_name)
        return module is not None and not self._resolver.is_upstream(module.scope)

    def _add_import(self, imported: ImportedName, function_symbol: str) -> None:
        """Add `imported` at the top level, or in `function_symbol` if it may be circular."""
        module_name = imported.module or imported.name
        is_plugin_module = self._is_plugin_module(module_name)
        if is_plugin_module:
            self.diagnostics.append(
                codes.PLUGIN_DEPENDENCY.create(
                    module=module_name, name=imported.bound_name, symbol=function_symbol
                )
            )
        if not (is_plugin_module or self._may_create_cycle(module_name, imported.name)):
            self.imports.append(ImportRequest(imported))
            return
        if not function_symbol:
            self.diagnostics.append(codes.CIRCULAR_IMPORT.create(module=module_name))
        self.imports.append(ImportRequest(imported, function_symbol=function_symbol))

    def _may_create_cycle(self, module_name: str, name: str) -> bool:
        """Return whether importing `name` from `module_name` may import the upstream module."""
        is_already_imported = any(
            isinstance(binding.statement, ast.ImportFrom)
            and not binding.is_type_checking_only
            and self._module.resolve_imported_module(binding.statement) == module_name
            for binding in chain.from_iterable(self._module.scope.bindings.values())
        )
        return not is_already_imported and any(
            self._resolver.program.has_module(candidate)
            and self._locator.may_import(candidate, self._module.name)
            for candidate in (module_name, f"{module_name}.{name}")
        )


def _get_assignment_targets(statement: ast.stmt) -> list[ast.expr]:
    match statement:
        case ast.Assign(targets):
            return targets
        case ast.AnnAssign(target) | ast.AugAssign(target) | ast.For(target):
            return [target]
    return []


def _is_in_function_body(site: NodeSite, statement: ast.stmt) -> bool:
    """Return whether `site` is in the body of the function `statement`, and not in its header."""
    body = statement.body if isinstance(statement, FunctionNode) else []
    return any(node in body for node, _ in site.iter_child_parent_pairs())
