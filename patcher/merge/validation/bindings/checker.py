"""Run the binding checks on the new code of both sides."""

from collections.abc import Iterator

from patcher.diagnostics import Diagnostic
from patcher.merge.validation.accesses import sum_accesses
from patcher.merge.validation.bindings import arguments, elements, enums, names
from patcher.merge.validation.bindings.callers import (
    check_external_callers,
    list_shifted_definitions,
)
from patcher.merge.validation.bindings.origins import list_origins
from patcher.merge.validation.bindings.pairing import compare_our_side, compare_their_side
from patcher.merge.validation.bindings.resolvers import get_module, get_resolver
from patcher.merge.validation.versions import FileVersions

_CHECKS = (
    names.check_name_bindings,
    names.check_orphaned_stores,
    arguments.check_positional_arguments,
    elements.check_selected_elements,
    enums.check_enum_members,
)


def check_bindings(file: FileVersions) -> Iterator[Diagnostic]:
    """Check the new code of both sides in `file`, and the target's new callers elsewhere."""
    if file.trees.base is file.trees.ours:
        return
    definitions = list_shifted_definitions(file)
    affected_names = _collect_rebound_names(file) | _collect_unassigned_names(file)
    for definition in definitions:
        affected_names |= {definition.scope.node.name, *definition.callee_names}
    for side in compare_their_side(file), compare_our_side(file, affected_names):
        for check in _CHECKS:
            yield from check(side)
    for definition in definitions:
        yield from check_external_callers(file.trees, definition)


def _collect_rebound_names(file: FileVersions) -> set[str]:
    """Return the module-level names that the merge adds, or binds or assigns differently."""
    our_scope, result_scope = file.ours["", 0], file.result["", 0]
    ours = get_module(our_scope, get_resolver(file.trees.ours)).scope
    result = get_module(result_scope, get_resolver(file.trees.result)).scope
    our_lines = {line.code for line in our_scope.lines}
    new_statements = {line.node for line in result_scope.lines if line.code not in our_lines}
    return {
        name
        for name, bindings in result.bindings.items()
        if name != "*"
        and (
            list_origins(ours, name) != list_origins(result, name)
            or any(binding.statement in new_statements for binding in bindings)
        )
    }


def _collect_unassigned_names(file: FileVersions) -> set[str]:
    """Return the variables and attributes that the change stops assigning in some scope."""
    return {
        name.rpartition(".")[2]
        for versions in file.edited_scopes
        for name in sum_accesses(versions.base.lines).stores.keys()
        - sum_accesses(versions.theirs.lines).stores.keys()
        if "[" not in name
    }
