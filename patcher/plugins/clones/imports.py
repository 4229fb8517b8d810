"""Determine the imports that code needs when it moves between a plugin and upstream."""

import ast

from patcher.merge import ImportRequest
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.semantic.bindings import Binding
from patcher.semantic.definition_locator import DefinitionLocator
from patcher.semantic.scopes import SourceModule
from patcher.semantic.sites import find_site
from patcher.syntax.imports import ImportedName
from patcher.verify.checks.imports import find_unresolved_import

LOGGER_NAME = "logger"
"""Every module has its own logger, and moved code may use any of them."""


def build_import_requests(
    name: str, module: SourceModule, resolver: PluginResolver
) -> list[ImportRequest]:
    """Return the imports that give another module the value that `name` has in `module`."""
    bindings = resolver.get_effective_bindings(module.scope, name)
    # `import a.b` and `import a.c` both bind `a`, and both are needed.
    are_plain_imports = all(
        isinstance(binding.statement, ast.Import) and not binding.node.asname
        for binding in bindings
    )
    is_single_import = len(bindings) == 1 and isinstance(bindings[0].node, ast.alias)
    if not (are_plain_imports or is_single_import):
        return [ImportRequest(ImportedName(module.name, name))]
    return [
        ImportRequest(_build_absolute_import(binding, module), binding.is_type_checking_only)
        for binding in bindings
    ]


def is_broken_import(name: str, module: SourceModule, resolver: PluginResolver) -> bool:
    """Return whether `module` imports `name` from a module that lacks it in the release."""
    bindings = resolver.get_effective_bindings(module.scope, name)
    match [binding.node for binding in bindings if isinstance(binding.node, ast.alias)]:
        case [alias]:
            return any(find_unresolved_import(find_site(alias, module), resolver.program))
    return False


def is_equivalent_global(
    name: str, left: SourceModule, right: SourceModule, resolver: PluginResolver
) -> bool:
    """Return whether the global `name` is interchangeable between two modules.

    It is if it is a logger, resolves to one definition, or is defined by identical statements.
    """
    if name == LOGGER_NAME:
        return True
    value = resolver.infer_value(ast.Name(name), left.scope)
    if value is not None and value == resolver.infer_value(ast.Name(name), right.scope):
        return True
    locator = DefinitionLocator(resolver.program, resolver.program)
    origin = locator.resolve_origin(left.name, name)
    if origin is not None and origin == locator.resolve_origin(right.name, name):
        return True
    left_code, right_code = (
        [
            ast.dump(binding.statement)
            for binding in resolver.get_effective_bindings(module.scope, name)
        ]
        for module in (left, right)
    )
    # Identical relative imports may refer to different modules.
    return left_code == right_code and not any("ImportFrom(" in code for code in left_code)


def _build_absolute_import(binding: Binding, module: SourceModule) -> ImportedName:
    statement, alias = binding.statement, binding.node
    is_from_import = isinstance(statement, ast.ImportFrom)
    module_name = module.resolve_imported_module(statement) if is_from_import else None
    return ImportedName(module_name, alias.name, alias.asname, bool(statement.is_lazy))
