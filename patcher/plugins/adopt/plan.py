"""Determine the functions and monkey patches that a selection asks to adopt."""

import ast
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.errors import BadInputError
from patcher.plugins.analysis.context import AnalysisContext, to_parse_error
from patcher.plugins.analysis.monkey_patches import (
    MonkeyPatch,
    get_qualified_name,
    infer_replacement,
)
from patcher.plugins.analysis.override_index import SymbolLocation, get_symbol_location
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.clones.functions import FunctionText, read_functions
from patcher.plugins.clones.selection import PluginSelection
from patcher.semantic.bindings import get_last_name
from patcher.semantic.scopes import SourceModule
from patcher.semantic.values import ClassValue, FunctionValue
from patcher.syntax.source import ParseError


class AdoptionPlan(NamedTuple):
    functions: list[FunctionText]
    """The selected functions, and those that a selected patch installs."""
    value_patches: list[MonkeyPatch]
    """The selected patches that install neither a function nor a subclass."""
    diagnostics: list[Diagnostic]
    """The ways in which a set would behave differently from the plugin."""


def plan_adoption(
    selection: PluginSelection, plugin_functions: list[FunctionText], context: AnalysisContext
) -> AdoptionPlan:
    """Return what `selection` covers, and index the modules involved in `context.overrides`.

    The plan refers to syntax trees, so the caches of `context` must not be cleared afterwards.
    """
    resolver = context.resolver
    functions = selection.select_functions(plugin_functions, allow_patch_targets=True)
    patches = _collect_related_patches(selection, functions, context)
    patch_targets = {patch.target for patch in patches}
    value_patches: list[MonkeyPatch] = []
    diagnostics: list[Diagnostic] = []
    for patch in patches:
        installed = _find_installed_definition(patch, resolver)
        installs_selected_function = installed is not None and any(
            installed.contains(function.location) for function in functions
        )
        is_selected = selection.includes(SymbolLocation(patch.site.scope.module.path, patch.target))
        if not (installs_selected_function or is_selected):
            continue
        diagnostics += _check_patch_equivalence(patch, patch_targets, resolver)
        if installed is None:
            value_patches.append(patch)
        elif not installs_selected_function:
            context.overrides.index_module(context.parse_plugin_module(installed.path), resolver)
            file_functions = read_functions(
                installed.path, context.program.plugin_files[installed.path]
            )
            functions += [
                function for function in file_functions if installed.contains(function.location)
            ]
    for path in sorted({function.location.path for function in functions}):
        diagnostics += _check_import_side_effects(context.parse_plugin_module(path), patches)
    return AdoptionPlan(functions, value_patches, diagnostics)


def select_overrides(
    functions: list[FunctionText], override_locations: Container[SymbolLocation]
) -> list[FunctionText]:
    """Return the `functions` that override or patch upstream's.

    The methods of a class that another class's override names are omitted, because that class is
    copied as a whole, as a dependency.
    """
    overrides = [function for function in functions if function.location in override_locations]
    class_names = {function: function.location.symbol.rpartition(".")[0] for function in overrides}
    words = {function: set(re.findall(r"\w+", function.code)) for function in overrides}
    return [
        function
        for function, class_name in class_names.items()
        if not any(
            class_name in words[other] for other in overrides if class_names[other] != class_name
        )
    ]


def _collect_related_patches(
    selection: PluginSelection, functions: list[FunctionText], context: AnalysisContext
) -> list[MonkeyPatch]:
    """Return the patches in the files related to `functions`. Only a selected file must parse."""
    selected_paths = {
        *selection.list_whole_files(),
        *(function.location.path for function in functions),
    }
    patches = []
    for path in selection.list_related_files(functions):
        try:
            module = context.parse_plugin_module(path)
            patches += context.overrides.index_module(module, context.resolver)
        except (ParseError, RecursionError) as error:
            if path in selected_paths:
                cause = to_parse_error(error)
                location = f"{path}:{cause.line}" if cause.line else path
                raise BadInputError(
                    f"{location}: {cause.reason}. Fix the file before adopting from it."
                ) from None
    return patches


def _find_installed_definition(
    patch: MonkeyPatch, resolver: PluginResolver
) -> SymbolLocation | None:
    """Return the plugin's function, or its subclass of the target, that `patch` installs."""
    replacement = infer_replacement(patch, resolver)
    match replacement, resolver.infer_attribute(patch.owner, patch.name):
        case ClassValue(definition), ClassValue(original):
            if original not in resolver.get_hierarchy(definition).resolved_classes[1:]:
                return None
        case FunctionValue(definition), FunctionValue() | None:
            pass
        case _:
            return None
    return None if resolver.is_upstream(definition) else get_symbol_location(definition, resolver)


def _check_patch_equivalence(
    patch: MonkeyPatch, patch_targets: Container[str], resolver: PluginResolver
) -> list[Diagnostic]:
    """Report how a set differs from `patch`: it always applies, and it changes the definition."""
    diagnostics = [
        codes.CONDITIONAL_PATCH.create(target=patch.target, condition=ast.unparse(parent.test))
        for _, parent in patch.site.iter_child_parent_pairs()
        if isinstance(parent, ast.If) and not resolver.guards.is_decided(parent.test)
    ]
    original = resolver.infer_attribute(patch.owner, patch.name)
    if isinstance(original, ClassValue | FunctionValue):
        definition = get_qualified_name(original)
        if definition not in patch_targets:
            diagnostics.append(
                codes.ALIAS_PATCHED.create(target=patch.target, definition=definition)
            )
    scope, line = patch.site.scope, patch.site.node.lineno
    return [
        diagnostic.locate(path=scope.module.path, line=line, symbol=scope.symbol)
        for diagnostic in diagnostics
    ]


def _check_import_side_effects(
    module: SourceModule, patches: list[MonkeyPatch]
) -> Iterator[Diagnostic]:
    """Report the module-level calls that do not apply `patches`.

    The adopted code may depend on one, such as a call that registers a custom operator.
    """
    patch_nodes = {patch.site.node for patch in patches}
    patching_functions = {patch.site.scope.symbol for patch in patches}
    for statement in module.source.tree.body:
        match statement:
            case ast.Expr(ast.Call() as call) if (
                call not in patch_nodes and get_last_name(call) not in patching_functions
            ):
                yield codes.IMPORT_SIDE_EFFECT.create(
                    path=module.path, line=call.lineno, callee=ast.unparse(call.func)
                )
