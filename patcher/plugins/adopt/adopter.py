"""Apply an adoption plan to upstream's files in memory, and verify the result."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.fs.views import PatchedFiles
from patcher.plugins.adopt.adopted_file import AdoptedFile
from patcher.plugins.adopt.plan import plan_adoption, select_overrides
from patcher.plugins.analysis.context import AnalysisContext
from patcher.plugins.analysis.monkey_patches import MonkeyPatch
from patcher.plugins.analysis.override_index import SymbolLocation, get_symbol_location
from patcher.plugins.clones.detection import Clone, detect_clones
from patcher.plugins.clones.excerpts import get_function_at, parse_upstream_function
from patcher.plugins.clones.functions import FunctionText
from patcher.plugins.clones.search import CandidateSearch
from patcher.plugins.clones.selection import PluginSelection
from patcher.report import FileResult
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import find_site
from patcher.semantic.values import ClassValue
from patcher.statuses import Status, get_worst_status
from patcher.syntax.nodes import FunctionNode
from patcher.verify import find_new_faults


class AdoptionResult(NamedTuple):
    file_results: list[FileResult]
    diagnostics: list[Diagnostic]
    """Those that are about the whole set."""
    edits: dict[str, bytes]
    """The new content of each upstream file without a conflict, by tree path."""

    @property
    def status(self) -> Status:
        status = get_worst_status([Status.UPSTREAMED, *(file.status for file in self.file_results)])
        needs_review = any(diagnostic.status.is_blocking for diagnostic in self.diagnostics)
        return Status.REVIEW if status is Status.APPLIED and needs_review else status


def adopt_selection(
    selection: PluginSelection, plugin_functions: list[FunctionText], context: AnalysisContext
) -> AdoptionResult:
    """Return the edits of upstream's files that have the effect of the selected plugin code."""
    plan = plan_adoption(selection, plugin_functions, context)
    overridden_functions = context.overrides.overridden_functions
    search = CandidateSearch(plan.functions, context.history.releases)
    clones = {
        clone.plugin_function: clone
        for clone in detect_clones(search, overridden_functions, context.history)
    }
    adopter = _Adopter(context)
    # If there are overrides, a clone that overrides nothing is only one of their dependencies.
    for function in select_overrides(plan.functions, overridden_functions) or clones:
        adopter.adopt_function(function, clones.get(function))
    for patch in plan.value_patches:
        adopter.adopt_value_patch(patch)
    file_results, edits = adopter.finalize_files()

    diagnostics = list(plan.diagnostics)
    if remaining := list(adopter.iter_remaining_overrides()):
        note = codes.OVERRIDES_NOT_ADOPTED.create(
            overrides=sorted(symbol for _, symbol in remaining)
        )
        is_selected = any(map(selection.includes, remaining))
        diagnostics.append(note.with_status(Status.REVIEW) if is_selected else note)
    return AdoptionResult(file_results, diagnostics, edits)


class _Adopter:
    """Routes each plugin function and patch to the upstream file that it changes."""

    def __init__(self, context: AnalysisContext) -> None:
        self._context = context
        self._resolver = context.resolver
        self._files: dict[SourceModule, AdoptedFile] = {}
        self._rejections: list[FileResult] = []

    def adopt_function(self, function_text: FunctionText, clone: Clone | None) -> None:
        """Adopt a plugin function, unless a guard excludes it on this release."""
        resolver = self._resolver
        module = self._context.parse_plugin_module(function_text.location.path)
        function = get_function_at(module, function_text.line)
        if not resolver.guards.may_run(find_site(function.node, module)):
            return
        overridden = self._context.overrides.overridden_functions.get(function_text.location)
        # The function that it overrides takes precedence over one that it merely resembles.
        if clone and clone.target_function and (clone.is_override or not overridden):
            target = parse_upstream_function(clone.target_function, resolver.program)
            self._adopt_clone(function, target, clone)
        elif overridden and (overridden_function := self._find_upstream_function(overridden)):
            target = overridden_function
            self._get_file(target.module).adopt_function(function, target)
        else:
            target_name = overridden.symbol if overridden else clone and clone.origin
            self._reject(
                codes.TARGET_REMOVED.create(
                    path=module.path,
                    line=function_text.line,
                    symbol=function.symbol,
                    target=target_name,
                )
            )
            return
        bases = resolver.get_upstream_classes(function.parent)
        if target.parent in bases[1:]:  # the nearest upstream base only inherits `target`
            diagnostic = codes.INHERITED_METHOD.create(
                base_class=bases[0].symbol, method=target.symbol
            )
            self._get_file(target.module).add_diagnostics_at(target, diagnostic)

    def adopt_value_patch(self, patch: MonkeyPatch) -> None:
        """Adopt `patch` if it assigns a constant a value that does not depend on the old one."""
        site, target_scope = patch.site, self._find_target_scope(patch)
        bindings = target_scope.bindings.get(patch.name, ()) if target_scope else ()
        match site.node, [binding.statement for binding in bindings]:
            case ast.Assign([_], value), [
                (ast.Assign([ast.Name()]) | ast.AnnAssign()) as definition
            ] if target_scope and definition.value and not _reads_attribute(value, patch.name):
                self._get_file(target_scope.module).adopt_constant(
                    site.node, site.scope, definition
                )
            case _:
                self._reject(
                    codes.UNSUPPORTED_PATCH.create(
                        path=site.scope.module.path,
                        line=site.node.lineno,
                        symbol=site.scope.symbol,
                        target=patch.target,
                    )
                )

    def finalize_files(self) -> tuple[list[FileResult], dict[str, bytes]]:
        """Render and verify the files. Return all results, and the contents by tree path."""
        release = self._resolver.release
        results: dict[str, FileResult] = {}
        edits: dict[str, bytes] = {}
        for module, file in self._files.items():
            results[module.path], content = file.finalize()
            if content is not None:
                edits[module.path] = content
        for fault in find_new_faults(release, PatchedFiles(release, edits), edits):
            if fault.path not in results:
                results[fault.path] = FileResult(
                    release.to_import_path(fault.path), Status.CONFLICT
                )
            results[fault.path].add_diagnostics(fault.to_diagnostic())
        return [*results.values(), *self._rejections], edits

    def iter_remaining_overrides(self) -> Iterator[SymbolLocation]:
        """Yield the other members of the adopted methods' classes that override upstream's."""
        adopted_members = {
            (function.parent, function.node.name)
            for file in self._files.values()
            for function in file.adopted_functions
        }
        for class_scope in {parent for parent, _ in adopted_members if parent and parent.is_class}:
            bases = self._resolver.get_upstream_classes(class_scope)
            path, class_symbol = get_symbol_location(class_scope, self._resolver)
            for name, bindings in class_scope.bindings.items():
                is_annotation_only = getattr(bindings[-1].statement, "value", True) is None
                is_override = not is_annotation_only and any(
                    name in base.bindings for base in bases
                )
                if is_override and (class_scope, name) not in adopted_members:
                    yield SymbolLocation(path, f"{class_symbol}.{name}")

    def _adopt_clone(self, function: Scope, target: Scope, clone: Clone) -> None:
        base_program = self._context.history.get_resolver(clone.base).program
        base = parse_upstream_function(clone.base_function, base_program)
        file = self._get_file(target.module)
        file.adopt_function(function, target, base=base, base_label=str(clone.base.version))
        if not clone.is_override:
            diagnostic = codes.MATCHED_BY_SIMILARITY.create(
                function=function.symbol, origin=target.symbol
            )
            file.add_diagnostics_at(target, diagnostic)

    def _find_upstream_function(self, location: SymbolLocation) -> Scope | None:
        """Return the function at `location`, if each part of its name has exactly one binding."""
        resolver = self._resolver
        module = resolver.program.get_module_at(resolver.release.to_tree_path(location.path))
        if module is None:
            return None
        scope = module.scope
        for name in location.symbol.split("."):
            bindings = resolver.get_effective_bindings(scope, name)
            if len(bindings) != 1:
                return None
            scope = scope.get_child_scope(bindings[0].node)
        return scope if isinstance(scope.node, FunctionNode) else None

    def _find_target_scope(self, patch: MonkeyPatch) -> Scope | None:
        if isinstance(patch.owner, ClassValue):
            return patch.owner.scope
        module = self._resolver.program.get_module(patch.owner.name)
        return module.scope if module else None

    def _get_file(self, upstream_module: SourceModule) -> AdoptedFile:
        if upstream_module not in self._files:
            self._files[upstream_module] = AdoptedFile(upstream_module, self._resolver)
        return self._files[upstream_module]

    def _reject(self, reason: Diagnostic) -> None:
        """Record a conflict in the plugin's file that `reason` is located in."""
        assert reason.path
        self._rejections.append(FileResult(reason.path, Status.CONFLICT, diagnostics=[reason]))


def _reads_attribute(expression: ast.expr, name: str) -> bool:
    return any(
        isinstance(node, ast.Attribute) and node.attr == name for node in ast.walk(expression)
    )
