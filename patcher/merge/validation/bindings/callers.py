"""Check the target's new calls, in other files, of definitions whose positions a merge shifts."""

import ast
import re
from collections.abc import Iterator
from copy import replace
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import bindings as codes
from patcher.fs.views import Files
from patcher.merge.validation.bindings.arguments import check_positional_arguments
from patcher.merge.validation.bindings.callees import INSTANCE_CALL_METHODS, infer_signature
from patcher.merge.validation.bindings.elements import (
    Layout,
    check_selected_elements,
    list_returned_layouts,
    shifts_elements,
)
from patcher.merge.validation.bindings.pairing import compare_our_side
from patcher.merge.validation.bindings.resolvers import (
    get_definition,
    get_module,
    get_resolver,
    list_subclasses,
)
from patcher.merge.validation.outline import Scope, index_scopes
from patcher.merge.validation.versions import FileVersions, ScopeIndex, TreeVersions, report_line
from patcher.semantic.bindings import get_last_name
from patcher.semantic.values import ClassValue, FunctionValue
from patcher.syntax.source import parse_source

_PARENTHESIS = re.compile(rb"[()]")
_NO_POSITIONAL_ARGUMENT = re.compile(rb"\s*(\)|\*\*|\w+\s*=[^=])")


class ShiftedDefinition(NamedTuple):
    """A function or class of the result in which a parameter, field or element changed index."""

    scope: Scope
    callee_names: frozenset[str]
    """The names by which code calls it. For a constructor, they include the subclasses."""
    has_shifted_elements: bool


def list_shifted_definitions(file: FileVersions) -> list[ShiftedDefinition]:
    definitions = []
    for key, result in file.result.items():
        ours = file.ours.get(key)
        if not (result.symbol and ours and ours.raw_text != result.raw_text):
            continue
        our_parameters, our_layouts = _describe_positions(file.trees.ours, ours)
        parameters, layouts = _describe_positions(file.trees.result, result)
        has_shifted_elements = shifts_elements(our_layouts, layouts)
        if has_shifted_elements or parameters[: len(our_parameters)] != our_parameters:
            callee_names = _collect_callee_names(file.trees.result, result)
            definitions.append(ShiftedDefinition(result, callee_names, has_shifted_elements))
    return definitions


def check_external_callers(
    trees: TreeVersions, definition: ShiftedDefinition
) -> Iterator[Diagnostic]:
    """Report at `definition` each new use in another file that the merge rebinds."""
    names = definition.callee_names | {definition.scope.node.name}

    def is_node_relevant(node: ast.AST) -> bool:
        if isinstance(node, ast.Call):
            return get_last_name(node) in names
        return definition.has_shifted_elements

    for path in _list_caller_paths(trees, definition, names):
        base, ours, theirs, result = (_load_scopes(files, path) for files in trees)
        file = FileVersions(
            trees=trees, base=base, ours=ours, theirs=theirs, result=result, is_same_file=True
        )
        side = replace(compare_our_side(file, names), is_node_relevant=is_node_relevant)
        for fault in (*check_positional_arguments(side), *check_selected_elements(side)):
            yield report_line(
                codes.CALLER_REBOUND,
                definition.scope,
                None,
                caller_path=path,
                fault=fault,
                excerpt=result["", 0].source.lines[(fault.line or 1) - 1].strip(),
            )


def _describe_positions(files: Files, scope: Scope) -> tuple[list[str], set[Layout]]:
    """Return the positional parameters of `scope`, and the layouts of its results."""
    resolver = get_resolver(files)
    definition = get_definition(scope, resolver)
    callee = FunctionValue(definition) if scope.is_function else ClassValue(definition)
    signature = infer_signature(callee, resolver)
    parameters = [parameter.name for parameter in signature.positional] if signature else []
    if signature and signature.has_var_positional:
        parameters.append("*")
    return parameters, list_returned_layouts(definition, resolver) if scope.is_function else set()


def _collect_callee_names(files: Files, scope: Scope) -> frozenset[str]:
    resolver = get_resolver(files)
    definition = get_definition(scope, resolver)
    name, owner = scope.node.name, definition if definition.is_class else definition.parent
    is_instance_call = name in INSTANCE_CALL_METHODS
    is_constructor = definition.is_class or name == "__init__"
    if not (owner and owner.is_class and (is_constructor or is_instance_call)):
        return frozenset({name})
    names = {callee.node.name for callee in (owner, *list_subclasses(owner, resolver))}
    if is_instance_call:
        # An instance is called by the name of the variable or attribute that holds it.
        for class_name in list(names):
            holder = re.compile(rf"\b(\w+) *[:=] *{class_name}\b".encode())
            for _, content in resolver.program.iter_candidate_files(class_name, owner.module):
                names.update(map(bytes.decode, holder.findall(content)))
    return frozenset(names)


def _list_caller_paths(
    trees: TreeVersions, definition: ShiftedDefinition, names: frozenset[str]
) -> list[str]:
    """Return the other files in which the target may have added a use, by a text search."""
    resolver = get_resolver(trees.result)
    near = get_module(definition.scope, resolver)
    candidates = {
        path
        for name in definition.callee_names
        for path, _ in resolver.program.iter_candidate_files(name, near)
    }
    paths = []
    for path in sorted(candidates - {near.path}):
        base, ours = trees.base.read(path) or b"", trees.ours.read(path) or b""
        if base != ours and any(
            _has_new_call(base, ours, name, definition.has_shifted_elements) for name in names
        ):
            paths.append(path)
    return paths


def _has_new_call(base: bytes, ours: bytes, name: str, includes_old_calls: bool) -> bool:
    """Return whether `ours` calls `name` with positional arguments more often than `base` does.

    With `includes_old_calls` any call counts, since new code may index the result of an old one.
    """
    for match in re.finditer(rf"{name}\((?<!\w{name}\()(?<!def {name}\()".encode(), ours):
        if includes_old_calls:
            return True
        if _NO_POSITIONAL_ARGUMENT.match(ours, match.end()):
            continue
        call = ours[match.start() : _find_call_end(ours, match.end())]
        if ours.count(call) > base.count(call):
            return True
    return False


def _find_call_end(content: bytes, arguments_offset: int) -> int:
    """Return the offset after the parenthesis that closes the arguments at `arguments_offset`."""
    depth = 1
    for parenthesis in _PARENTHESIS.finditer(content, arguments_offset):
        depth += 1 if parenthesis[0] == b"(" else -1
        if not depth:
            return parenthesis.end()
    return len(content)


def _load_scopes(files: Files, path: str) -> ScopeIndex:
    """Return the scopes at `path`. A missing or invalid file counts as empty."""
    module = get_resolver(files).program.get_module_at(path)
    return index_scopes(path, module.source if module else parse_source(""))
