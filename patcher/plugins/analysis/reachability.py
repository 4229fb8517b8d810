"""Interprocedural reachability: a guard may enclose each call of a function, or each import."""

import ast
from collections.abc import Iterator

from patcher.plugins.analysis.guards import Reachability, recovers_from_exception
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.semantic.bindings import get_last_name
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import NodeSite, iter_sites
from patcher.syntax.nodes import DefinitionNode
from patcher.verify.checks.imports import IMPORT_ERRORS

_MAX_REFERENCING_FILES = 8
"""A name that more of the plugin's files use is assumed not to be specific to one release."""


class ReachabilityAnalyzer:
    """Combines the guards around a node with those around the references to its scopes."""

    def __init__(self, resolver: PluginResolver) -> None:
        self._resolver = resolver
        self._scope_reachability: dict[Scope, Reachability] = {}

    def get_reachability(self, site: NodeSite) -> Reachability:
        local_reachability = self._resolver.guards.get_reachability(site)
        if local_reachability is Reachability.UNREACHABLE:
            return local_reachability
        return min(local_reachability, self._get_scope_reachability(site.scope))

    def _get_scope_reachability(self, scope: Scope) -> Reachability:
        """Return the reachability of the most reachable reference to `scope`, within its parent."""
        if scope not in self._scope_reachability:
            self._scope_reachability[scope] = Reachability.REACHABLE  # breaks cycles
            references: Iterator[Reachability] = iter(())
            if scope.parent is None:
                references = self._evaluate_imports(scope.module)
            elif isinstance(scope.node, DefinitionNode):
                references = self._evaluate_references(scope)
            reachability = _get_highest_reachability(references)
            if scope.parent:
                reachability = min(reachability, self._get_scope_reachability(scope.parent))
            self._scope_reachability[scope] = reachability
        return self._scope_reachability[scope]

    def _evaluate_references(self, definition: Scope) -> Iterator[Reachability]:
        """Yield the reachability of each reference to the class or function `definition`."""
        if self._is_called_implicitly(definition):
            return
        name = definition.node.name
        for site in self._search_sites(name, rf"{name}\b(?<!def {name})(?<!class {name})"):
            is_reference = isinstance(site.node, ast.Name | ast.Attribute)
            if (is_reference and get_last_name(site.node) == name) or _is_string_reference(
                site, name
            ):
                yield self.get_reachability(site)

    def _is_called_implicitly(self, definition: Scope) -> bool:
        """Return whether `definition` is a special method, an override or a registered hook."""
        name = definition.node.name
        bases = self._resolver.get_upstream_classes(definition.parent)
        return (
            name.startswith("__")
            or any(name in base.bindings for base in bases)
            or any("register" in ast.unparse(node) for node in definition.node.decorator_list)
        )

    def _evaluate_imports(self, module: SourceModule) -> Iterator[Reachability]:
        """Yield the reachability of each import of `module` by the plugin's other modules."""
        last_name = module.name.rpartition(".")[2]
        if not last_name.isidentifier():
            return
        for site in self._search_sites(last_name, rf"{last_name}\b"):
            if site.scope.module is module:
                continue
            if _imports_module(site, module.name) and not site.is_type_checking_only:
                reachability = self.get_reachability(site)
                if recovers_from_exception(site, *IMPORT_ERRORS):
                    reachability = min(reachability, Reachability.UNDECIDABLE)
                yield reachability
            elif _is_string_reference(site, module.name):
                yield self.get_reachability(site)

    def _search_sites(self, identifier: str, regex: str) -> Iterator[NodeSite]:
        """Yield the sites on the plugin's lines that match `regex`, which contains `identifier`."""
        program = self._resolver.program
        paths = program.get_plugin_paths_containing(identifier)
        if len(paths) <= _MAX_REFERENCING_FILES:
            for module in program.iter_modules(paths):
                yield from iter_sites(module, module.source.find_matching_lines(regex))


def _get_highest_reachability(references: Iterator[Reachability]) -> Reachability:
    """Return the maximum, without consuming more than needed. No reference means reachable."""
    results = []
    for reachability in references:
        if reachability is Reachability.REACHABLE:
            return reachability
        results.append(reachability)
    return max(results, default=Reachability.REACHABLE)


def _imports_module(site: NodeSite, module_name: str) -> bool:
    """Return whether `site` is a statement that imports `module_name` or a name inside it."""
    match site.node:
        case ast.Import(aliases):
            prefix = ""
        case ast.ImportFrom(_, aliases):
            prefix = f"{site.scope.module.resolve_imported_module(site.node)}."
        case _:
            return False
    return any(f"{prefix}{alias.name}.".startswith(f"{module_name}.") for alias in aliases)


def _is_string_reference(site: NodeSite, name: str) -> bool:
    """Return whether `site` is a string such as "package.module:name" that contains `name`."""
    match site.node:
        case ast.Constant(str(text)):
            return name in text and not any(map(str.isspace, text))
    return False
