"""Check monkey patches whose target is missing, has changed, or is also bound elsewhere."""

import ast
import re
from collections.abc import Collection, Iterator
from itertools import chain

from patcher.diagnostics.codes import plugins as codes
from patcher.plugins.analysis.history import ReleaseHistory
from patcher.plugins.analysis.monkey_patches import (
    MonkeyPatch,
    get_qualified_name,
    infer_replacement,
)
from patcher.plugins.analysis.program import PluginProgram
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.analysis.upstream_changes import has_symbol_changed
from patcher.plugins.checks.candidates import CandidateFinding
from patcher.plugins.checks.signatures import SignaturePair, find_signature_mismatch
from patcher.semantic.module_exports import may_provide_name
from patcher.semantic.parameters import get_call_signature
from patcher.semantic.program import get_module_name
from patcher.semantic.scopes import SourceModule
from patcher.semantic.sites import NodeSite, iter_sites
from patcher.semantic.values import ClassValue, FunctionValue, ImportedValue, InstanceValue
from patcher.syntax.source import ParsedSource
from patcher.verify.checks.attributes import (
    is_attribute_guarded,
)
from patcher.verify.faults import FaultKind

_TOP_LEVEL_FROM_IMPORT = re.compile(rb"\nfrom [\w.]+ import (?:\((?:[\w\s,]|#[^\n]*+)*+\)|[\w ,]+)")


def check_monkey_patch(
    patch: MonkeyPatch, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check that the target of `patch` exists, is compatible with its replacement and unchanged."""
    if not _target_exists(patch, resolver):
        yield from _check_missing_target(patch, resolver, history)
        return
    yield from _check_replacement_signature(patch, resolver)
    release = history.supported_release
    if release and has_symbol_changed(
        patch.target, history.get_resolver(release).program, resolver.program
    ):
        problem = codes.PATCH_TARGET_CHANGED.create(name=patch.name, version=release.version)
        yield CandidateFinding(patch.site, FaultKind.PATCH, patch.target, problem, is_certain=False)


def find_unpatched_importers(
    target: str, patched_targets: Collection[str], program: PluginProgram
) -> set[str]:
    """Return upstream's modules that import `target` by name, unless that name is patched too."""
    module_name, _, name = target.rpartition(".")
    module = program.get_module(module_name)
    if module is None or name not in module.scope.bindings:
        return set()
    return {
        get_module_name(path)
        for path in program.search_paths(name, name)
        if path not in program.plugin_files
        and f"{get_module_name(path)}.{name}" not in patched_targets
        and module_name in _iter_source_modules(name, path, program)
    }


def _iter_source_modules(name: str, path: str, program: PluginProgram) -> Iterator[str]:
    """Yield each module from which upstream's file `path` imports `name` at its top level.

    Only the matching import statements are parsed, not the whole file.
    """
    for statement in _TOP_LEVEL_FROM_IMPORT.findall(program.release.read(path) or b""):
        if name.encode() in re.findall(rb"\w+", statement.partition(b" import ")[2]):
            source = ParsedSource(statement.decode(errors="replace"))
            importer = SourceModule(get_module_name(path), path, source)
            for binding in chain.from_iterable(importer.scope.bindings.values()):
                if binding.node.name == name:
                    yield importer.resolve_imported_module(binding.statement)


def _target_exists(patch: MonkeyPatch, resolver: PluginResolver) -> bool:
    owner, name = patch.owner, patch.name
    if isinstance(owner, ImportedValue):
        return may_provide_name(owner.name, name, patch.site, resolver.program)
    return name.startswith("__") or resolver.get_hierarchy(owner.scope).declares_attribute(name)


def _check_replacement_signature(
    patch: MonkeyPatch, resolver: PluginResolver
) -> Iterator[CandidateFinding]:
    patched_class = patch.owner.scope if isinstance(patch.owner, ClassValue) else None
    receiver = InstanceValue(patched_class) if patched_class else patch.owner
    original = resolver.infer_attribute(receiver, patch.name)
    upstream_signature = get_call_signature(original, resolver)
    plugin_signature = get_call_signature(infer_replacement(patch, resolver), resolver)
    if not (isinstance(original, FunctionValue) and upstream_signature and plugin_signature):
        return
    signatures = SignaturePair(upstream=upstream_signature, plugin=plugin_signature)
    if mismatch := find_signature_mismatch(original, signatures, patched_class, resolver):
        # Another module that imported a function before the patch keeps calling the original.
        failing_call = mismatch.failing_call
        defining_path = resolver.release.to_import_path(original.scope.module.path)
        is_certain = failing_call is not None and (
            patched_class is not None or failing_call.path == defining_path
        )
        yield CandidateFinding(
            patch.site,
            FaultKind.PATCH,
            patch.target,
            codes.INCOMPATIBLE_PATCH.create(function=original.scope.symbol, **mismatch.description),
            is_certain=is_certain,
            hint=failing_call if is_certain else None,
        )


def _check_missing_target(
    patch: MonkeyPatch, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Report the code that fails on the missing target, or else that `patch` has no effect."""
    owner, name = patch.owner, patch.name
    if is_attribute_guarded(name, patch.site):
        return
    if isinstance(owner, ImportedValue):
        hint = history.find_location_hint(owner.name, name, resolver.program)
        has_unresolved_bases = False
    else:
        removed = history.find_removed_member(resolver.get_upstream_classes(owner.scope), name)
        hint = removed.hint if removed else None
        has_unresolved_bases = bool(resolver.get_hierarchy(owner.scope).unresolved_bases)

    failing_site = patch.site if patch.requires_target else _find_first_read(patch, resolver)
    if failing_site:
        problem = codes.MISSING_PATCH_TARGET.create(owner=get_qualified_name(owner), name=name)
        is_certain = hint is not None or not has_unresolved_bases
        yield CandidateFinding(
            failing_site, FaultKind.PATCH, patch.target, problem, is_certain=is_certain, hint=hint
        )
    elif hint or not _is_name_read(name, resolver.program):
        problem = codes.INEFFECTIVE_PATCH.create(owner=get_qualified_name(owner), name=name)
        yield CandidateFinding(
            patch.site, FaultKind.PATCH, patch.target, problem, is_certain=False, hint=hint
        )


def _find_first_read(patch: MonkeyPatch, resolver: PluginResolver) -> NodeSite | None:
    """Return the first read of the target before `patch`, as in `original = module.function`."""
    scope, module = patch.site.scope, patch.site.scope.module
    matching_lines = module.source.find_matching_lines(rf"\.{patch.name}\b")
    preceding_lines = [line for line in matching_lines if line <= patch.site.node.end_lineno]
    reads = (
        site
        for site in iter_sites(module, preceding_lines)
        if isinstance(site.node, ast.Attribute)
        and site.node.attr == patch.name
        and isinstance(site.node.ctx, ast.Load)
        and site.scope in (scope, module.scope)
        and resolver.infer_value(site.node.value, site.scope) == patch.owner
        and not site.catches_exception("AttributeError")
    )
    return min(reads, key=lambda site: site.node.lineno, default=None)


def _is_name_read(name: str, program: PluginProgram) -> bool:
    """Return whether any file reads `name`.

    A patch may add a new attribute on purpose, for the plugin itself or as a hook for upstream.
    """
    read_regex = rf"""\.{name}\b(?! *=[^=])|["']{name}["']|import .*\b{name}\b"""
    return any(program.search_paths(name, read_regex))
