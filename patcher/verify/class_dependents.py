"""Find the code that depends on a changed class without naming the member that changed."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from patcher.semantic.callees import find_call_method_name
from patcher.semantic.dynamic_attributes import get_slot_names
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.subclasses import iter_subclasses
from patcher.syntax.nodes import FunctionNode, get_line_range, overlaps_lines
from patcher.verify.breaking_changes import has_incompatible_result, has_stricter_signature
from patcher.verify.checks.overrides import list_abstract_methods
from patcher.verify.checks.stores import has_class_option

_ASSIGNMENT_SUFFIX = r" *(:[^=\n]+)?[-+*/|&]?=(?!=)"


class DependentLines(NamedTuple):
    module: SourceModule
    lines: list[int]


def iter_class_dependents(
    old_scope: Scope,
    new_scope: Scope,
    old_lines: list[int],
    old_resolver: Resolver,
    new_resolver: Resolver,
) -> Iterator[DependentLines]:
    """Yield the overrides, instance calls and stores that a change on `old_lines` can break.

    The scopes are two versions of one module or class.
    """
    for name, (old_binding, *_) in old_scope.bindings.items():
        old_node = old_binding.node
        if not (isinstance(old_node, ast.ClassDef) and overlaps_lines(old_lines, old_node)):
            continue
        new_node = next((binding.node for binding in new_scope.bindings.get(name, ())), None)
        if not isinstance(new_node, ast.ClassDef):
            continue
        old_class, new_class = (
            old_scope.get_child_scope(old_node),
            new_scope.get_child_scope(new_node),
        )
        yield from _iter_overrides(old_class, new_class, old_lines, new_resolver)
        yield from _iter_stores(old_class, new_class, new_resolver)
        if "forward" in new_class.bindings or "__call__" in new_class.bindings:
            method = find_call_method_name(new_class, new_resolver)
            if method in _list_changed_methods(old_class, new_class, old_lines) and (
                has_stricter_signature(method, old_class, new_class, old_resolver, new_resolver)
                or has_incompatible_result(method, old_class, new_class)
            ):
                yield from _iter_instance_calls(new_class, new_resolver)
        yield from iter_class_dependents(
            old_class, new_class, old_lines, old_resolver, new_resolver
        )


def _list_changed_methods(old_class: Scope, new_class: Scope, old_lines: list[int]) -> list[str]:
    """Return the methods that were removed, or whose parameters or kind of result changed."""
    names = []
    for name, (old_binding, *_) in old_class.bindings.items():
        old_node = old_binding.node
        if isinstance(old_node, FunctionNode) and overlaps_lines(old_lines, old_node):
            new_node = next((binding.node for binding in new_class.bindings.get(name, ())), None)
            if (
                not isinstance(new_node, FunctionNode)
                or ast.dump(old_node.args) != ast.dump(new_node.args)
                or has_incompatible_result(name, old_class, new_class)
            ):
                names.append(name)
    return names


def _iter_overrides(
    old_class: Scope, new_class: Scope, old_lines: list[int], resolver: Resolver
) -> Iterator[DependentLines]:
    names = set(_list_changed_methods(old_class, new_class, old_lines)) - {"__init__"}
    has_new_abstract_method = {*list_abstract_methods(new_class)} - {
        *list_abstract_methods(old_class)
    }
    if not (names or has_new_abstract_method):
        return
    for subclass in iter_subclasses(new_class, resolver):
        lines = {
            subclass.bindings[name][0].node.lineno for name in names & subclass.bindings.keys()
        }
        if has_new_abstract_method:
            lines.add(subclass.node.lineno)
        if lines:
            yield DependentLines(subclass.module, sorted(lines))


def _iter_stores(
    old_class: Scope, new_class: Scope, resolver: Resolver
) -> Iterator[DependentLines]:
    """Yield the stores to the attributes of a class that became frozen or got other slots."""
    if get_slot_names(old_class) == get_slot_names(new_class) and not any(
        has_class_option(new_class.node, option) and not has_class_option(old_class.node, option)
        for option in ("frozen", "slots")
    ):
        return
    yield DependentLines(new_class.module, list(get_line_range(new_class.node)))
    class_name = new_class.node.name
    for module in resolver.program.search_modules(class_name, class_name, near=new_class.module):
        lines = module.source.find_matching_lines(rf"\.\w+{_ASSIGNMENT_SUFFIX}")
        yield DependentLines(module, lines)


def _iter_instance_calls(class_scope: Scope, resolver: Resolver) -> Iterator[DependentLines]:
    """Yield the calls of variables that are annotated with the class or assigned an instance."""
    class_name = class_scope.node.name
    for module in resolver.program.search_modules(class_name, class_name, near=class_scope.module):
        text = module.source.text
        factories = "|".join(
            [class_name, *re.findall(rf"def (\w+)\([^>]*->.*\b{class_name}\b", text)]
        )
        variables = re.findall(rf"\b(\w+) *[:=](?=.*\b(?:{factories})\b)", text)
        regex = rf"\b({'|'.join([factories, *variables])})\("
        yield DependentLines(module, module.source.find_matching_lines(regex))
