"""An index of the upstream definitions that a plugin overrides or monkey-patches."""

from typing import NamedTuple

from patcher.plugins.analysis.monkey_patches import (
    MonkeyPatch,
    get_qualified_name,
    infer_replacement,
    iter_monkey_patches,
)
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import iter_sites
from patcher.semantic.values import ClassValue, FunctionValue, ImportedValue
from patcher.syntax.nodes import FunctionNode


class SymbolLocation(NamedTuple):
    """Identifies a definition without referring to a syntax tree."""

    path: str
    """The import path of its file."""
    symbol: str
    """Its qualified name in that file."""

    def contains(self, other: SymbolLocation) -> bool:
        """Return whether `other` is this definition or is nested in it."""
        return other.path == self.path and f"{other.symbol}.".startswith(f"{self.symbol}.")


class PatchLocation(NamedTuple):
    """Where the plugin applies a monkey patch."""

    path: str
    line: int
    symbol: str
    """The qualified name of the enclosing class or function."""


class OverrideIndex:
    """Grows as modules are indexed. It holds no syntax trees, so it survives cache eviction."""

    def __init__(self) -> None:
        self.patch_locations: dict[str, PatchLocation] = {}
        """The first patch of each fully qualified target."""
        self.replaced_definitions: set[str] = set()
        """The patched functions and classes, fully qualified, unless a subclass replaces one."""
        self.overridden_functions: dict[SymbolLocation, SymbolLocation] = {}
        """For each function of the plugin, the upstream function that it overrides or patches."""
        self._indexed_paths: set[str] = set()

    def index_module(self, module: SourceModule, resolver: PluginResolver) -> list[MonkeyPatch]:
        """Index the plugin's `module`, and return its reachable patches of upstream."""
        self._indexed_paths.add(module.path)
        patches = [
            patch
            for patch in iter_monkey_patches(module, resolver)
            if resolver.is_upstream(patch.owner) and resolver.guards.may_run(patch.site)
        ]
        for patch in patches:
            self._index_patch(patch, resolver)
        for site in iter_sites(module, module.source.find_matching_lines(r"def \w")):
            if isinstance(site.node, FunctionNode) and site.scope.is_class:
                for base in resolver.get_upstream_classes(site.scope):
                    if site.node.name in base.bindings:
                        method = site.scope.get_child_scope(site.node)
                        self._add_override(method, base, site.node.name, resolver)
        return patches

    def index_patches_of(self, symbol: str, resolver: PluginResolver) -> None:
        """Index the modules that may patch `symbol` or its owner, even if they are not audited."""
        for name in symbol.split(".")[-2:]:
            patch_regex = rf"""{name}(?<=[."']{name})(?: *=[^=]|["'])"""
            for module in resolver.search_plugin_modules(name, patch_regex, self._indexed_paths):
                self.index_module(module, resolver)

    def _index_patch(self, patch: MonkeyPatch, resolver: PluginResolver) -> None:
        site, owner = patch.site, patch.owner
        location = PatchLocation(site.scope.module.path, site.node.lineno, site.scope.symbol)
        self.patch_locations.setdefault(patch.target, location)

        original = resolver.infer_attribute(owner, patch.name)
        replacement = infer_replacement(patch, resolver)
        if isinstance(original, FunctionValue | ClassValue):
            is_subclass = (
                isinstance(replacement, ClassValue)
                and original.scope in resolver.get_hierarchy(replacement.scope).mro
            )
            if not is_subclass:
                self.replaced_definitions.add(get_qualified_name(original))

        if not isinstance(replacement, FunctionValue) or resolver.is_upstream(replacement):
            return
        function = replacement.scope
        if isinstance(original, FunctionValue) and original.scope.parent:
            # A patch of an existing function takes precedence over an earlier entry.
            self.overridden_functions.pop(get_symbol_location(function, resolver), None)
            self._add_override(function, original.scope.parent, original.scope.node.name, resolver)
        elif isinstance(owner, ClassValue):
            self._add_override(function, owner.scope, patch.name, resolver)
        elif isinstance(owner, ImportedValue) and (
            module := resolver.program.get_module(owner.name)
        ):
            self._add_override(function, module.scope, patch.name, resolver)

    def _add_override(
        self, plugin_function: Scope, upstream_scope: Scope, name: str, resolver: PluginResolver
    ) -> None:
        """Record that `plugin_function` replaces `name` in the class or module `upstream_scope`."""
        path, scope_symbol = get_symbol_location(upstream_scope, resolver)
        self.overridden_functions.setdefault(
            get_symbol_location(plugin_function, resolver),
            SymbolLocation(path, f"{scope_symbol}.{name}".lstrip(".")),
        )


def get_symbol_location(scope: Scope, resolver: PluginResolver) -> SymbolLocation:
    path = scope.module.path
    import_path = resolver.release.to_import_path(path) if resolver.is_upstream(scope) else path
    return SymbolLocation(import_path, scope.symbol)
