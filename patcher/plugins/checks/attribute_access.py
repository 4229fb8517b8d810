"""Check a plugin's accesses to attributes of upstream's modules, classes and instances."""

import ast
import re
from collections.abc import Iterator

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.plugins.analysis.history import ReleaseHistory, RemovedMember
from patcher.plugins.analysis.monkey_patches import (
    get_qualified_name,
)
from patcher.plugins.analysis.program import PluginProgram
from patcher.plugins.analysis.resolver import PluginResolver
from patcher.plugins.analysis.torch_modules import TORCH_MODULE_NAMES, is_torch_module_member
from patcher.plugins.checks.candidates import CandidateFinding
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.subclasses import iter_subclasses
from patcher.semantic.values import ClassValue, ImportedValue, InstanceValue
from patcher.verify.checks.attributes import (
    build_external_assignment_regex,
    check_attribute,
    is_assigned_externally,
    is_attribute_guarded,
)
from patcher.verify.faults import FaultKind

_FOREIGN_SELF = re.compile(rb"\ndef \w+\(\s*self\b|\.__init__ = ")
"""Matches a module in which `self` may be an instance of a class that it patches."""


def check_attribute_access(
    site: NodeSite, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check the `ast.Attribute` at `site`."""
    name = site.node.attr
    match owner := resolver.infer_value(site.node.value, site.scope):
        case ImportedValue(module_name) if resolver.is_upstream(owner):
            if any(check_attribute(site, resolver)):
                yield CandidateFinding(
                    site,
                    FaultKind.ATTRIBUTE,
                    f"{module_name}.{name}",
                    codes.MISSING_ATTRIBUTE.create(owner=module_name, name=name),
                    is_certain=True,
                    hint=history.find_location_hint(module_name, name, resolver.program),
                )
        case ClassValue() | InstanceValue() if resolver.get_upstream_classes(owner.scope):
            if name.startswith("__"):
                return
            if isinstance(owner, InstanceValue) and owner.is_super:
                yield from _check_super_attribute(site, owner.scope, resolver, history)
            else:
                yield from _check_member(site, owner.scope, resolver, history)
        case None if isinstance(site.node.ctx, ast.Load):
            yield from _check_attribute_of_unknown_type(site, resolver.program, history)


def _check_super_attribute(
    site: NodeSite, class_scope: Scope, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check `super().name` in a method of `class_scope`."""
    name, hierarchy = site.node.attr, resolver.get_hierarchy(class_scope)
    if any(name in base.bindings for base in hierarchy.resolved_classes[1:]):
        return
    upstream_classes = resolver.get_upstream_classes(class_scope)
    removed = history.find_removed_member(upstream_classes, name)
    if is_attribute_guarded(name, site) or (hierarchy.unresolved_bases and not removed):
        return
    # If the class is used as a mixin, the next class in the MRO is unknown.
    is_certain = (
        not hierarchy.unresolved_bases
        or _is_absent_from_unresolved_bases(name, class_scope, resolver)
    ) and not any(
        len(subclass.node.bases) > 1 for subclass in iter_subclasses(class_scope, resolver)
    )
    problem = codes.MISSING_ATTRIBUTE.create(owner=upstream_classes[0].symbol, name=name)
    yield _build_member_finding(site, upstream_classes[0], removed, problem, is_certain=is_certain)


def _check_member(
    site: NodeSite, class_scope: Scope, resolver: PluginResolver, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check an attribute of `class_scope` or of one of its instances."""
    name, hierarchy = site.node.attr, resolver.get_hierarchy(class_scope)
    if hierarchy.declares_attribute(name):
        return
    upstream_classes = resolver.get_upstream_classes(class_scope)
    removed = history.find_removed_member(upstream_classes, name)
    is_read = isinstance(site.node.ctx, ast.Load)
    if (
        (not removed and hierarchy.may_have_attribute(name))
        or is_attribute_guarded(name, site)
        or (is_read and _is_assigned_by_plugin(name, resolver.program))
    ):
        return

    code = codes.MISSING_ATTRIBUTE
    if any(check_attribute(site, resolver)):
        is_certain = removed is not None or not _may_have_wrong_type(site, resolver.program)
    elif not removed:
        return
    # From here on, the class may have undeclared attributes, but upstream removed this declaration.
    elif not is_read:
        code, is_certain = codes.INEFFECTIVE_ASSIGNMENT, False
    else:
        declaring_subclasses = [
            subclass
            for subclass in iter_subclasses(class_scope, resolver)
            if resolver.get_hierarchy(subclass).declares_attribute(name)
        ]
        if not all(map(resolver.is_upstream, declaring_subclasses)):
            return
        is_certain = (
            not declaring_subclasses
            and _is_absent_from_unresolved_bases(name, class_scope, resolver)
            and not any(_may_define_dynamically(base, name) for base in hierarchy.resolved_classes)
            and not is_assigned_externally(name, site, resolver)
        )
    problem = code.create(owner=class_scope.symbol, name=name)
    yield _build_member_finding(site, upstream_classes[0], removed, problem, is_certain=is_certain)


def _check_attribute_of_unknown_type(
    site: NodeSite, program: PluginProgram, history: ReleaseHistory
) -> Iterator[CandidateFinding]:
    """Check for a read of an attribute that only an earlier release mentions."""
    name = site.node.attr
    if not _is_only_read_by_plugin(name, program):
        return
    release = history.find_release_with_attribute(name)
    if release and not is_attribute_guarded(name, site):
        problem = codes.REMOVED_ATTRIBUTE.create(name=name)
        hint = codes.LAST_PRESENT.create(version=release.version)
        # The object may belong to another library.
        yield CandidateFinding(
            site, FaultKind.ATTRIBUTE, name, problem, is_certain=False, hint=hint
        )


def _build_member_finding(
    site: NodeSite,
    upstream_class: Scope,
    removed: RemovedMember | None,
    problem: Diagnostic,
    *,
    is_certain: bool,
) -> CandidateFinding:
    symbol = f"{get_qualified_name(ClassValue(upstream_class))}.{site.node.attr}"
    return CandidateFinding(
        site,
        FaultKind.ATTRIBUTE,
        removed.qualified_name if removed else symbol,
        problem,
        is_certain=is_certain,
        hint=removed.hint if removed else None,
    )


def _is_absent_from_unresolved_bases(
    name: str, class_scope: Scope, resolver: PluginResolver
) -> bool:
    """Return whether any base without source is `torch.nn.Module`, which lacks `name`."""
    unresolved_bases = resolver.get_hierarchy(class_scope).unresolved_bases
    return unresolved_bases <= TORCH_MODULE_NAMES and not is_torch_module_member(name)


def _is_only_read_by_plugin(name: str, program: PluginProgram) -> bool:
    """Return whether the release never mentions `name`, and the plugin never defines it.

    A name without an underscore is too generic to be attributed to upstream.
    """
    paths = program.get_paths_containing(name)
    if "_" not in name or not paths or paths[-1] not in program.plugin_files:
        return False
    definition_regex = rf"""{name}(?:["']| *[:=][^=]|(?<=def {name}))"""
    return not program.search_plugin_paths(name, definition_regex)


def _may_define_dynamically(class_scope: Scope, name: str) -> bool:
    """Return whether the class has `__getattr__`, or has `name` as a string, as for `setattr`."""
    code = class_scope.text
    return "__getattr" in code or re.search(rf"""["']{name}["']""", code) is not None


def _is_assigned_by_plugin(name: str, program: PluginProgram) -> bool:
    """Return whether the plugin assigns `name` outside a class, or in a function it patches in."""
    self_assigning_paths = program.search_plugin_paths(name, rf"self\.{name} *[:=][^=]")
    if any(_FOREIGN_SELF.search(program.plugin_files[path]) for path in self_assigning_paths):
        return True
    return bool(program.search_plugin_paths(name, build_external_assignment_regex(name)))


def _may_have_wrong_type(site: NodeSite, program: PluginProgram) -> bool:
    """Return whether the attribute's base is a variable, and some other class declares it.

    The variable's annotation may then be wrong, or the method may be patched into another class.
    """
    name = site.node.attr
    declaration_regex = rf"(?:self\.|def |\n    ){name} *[:=(]"
    is_variable = isinstance(site.node.value, ast.Name)
    return is_variable and any(program.search_paths(name, declaration_regex))
