"""Check for two members of an enum with one value, which makes the second an alias."""

import ast
from collections.abc import Hashable, Iterator

from patcher.diagnostics.codes import verify as codes
from patcher.semantic.bindings import get_last_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.sites import NodeSite
from patcher.verify.faults import CheckFinding, FaultKind, FaultSeverity

_MAX_SHIFT = 1024


def check_enum_values(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    hierarchy = resolver.get_hierarchy(site.scope.get_child_scope(site.node))
    base_names = {*hierarchy.unresolved_bases, *map(get_last_name, site.node.bases)}
    if not any(name.endswith(("Enum", "Flag")) for name in base_names):
        return
    members: dict[Hashable, ast.Name] = {}
    for target, value in _iter_members(site.node, base_names):
        first_target = members.setdefault(value, target)
        if first_target.id != target.id:
            yield CheckFinding(
                FaultKind.STRUCTURE,
                site.node.name,
                codes.DUPLICATE_ENUM_VALUE.create(member=target.id, other_member=first_target.id),
                FaultSeverity.ERROR_IF_MERGED,
                nodes=(target, first_target),
            )


def _iter_members(
    class_node: ast.ClassDef, base_names: set[str]
) -> Iterator[tuple[ast.Name, Hashable]]:
    """Yield each member with a key that is equal for equal values. Explicit aliases are omitted."""
    is_flag = any(name.endswith("Flag") for name in base_names)
    is_string_enum = any(name.endswith("StrEnum") for name in base_names)
    max_number = 0
    for statement in class_node.body:
        match statement:
            case ast.Assign([ast.Name() as target], value) | ast.AnnAssign(
                ast.Name() as target, _, ast.expr() as value
            ) if not target.id.startswith("_") and not isinstance(value, ast.Name):
                key = _evaluate_value(value)
            case _:
                continue
        if isinstance(value, ast.Call):
            if get_last_name(value) != "auto":
                continue
            next_number = 1 << max_number.bit_length() if is_flag else max_number + 1
            key = target.id.lower() if is_string_enum else next_number
        if isinstance(key, int):
            max_number = max(max_number, key)
        yield target, key


def _evaluate_value(node: ast.expr) -> Hashable:
    """Return the value of a constant, and for any other expression a key of its syntax."""
    match node:
        case ast.Constant(value):
            return value
        case ast.BinOp(ast.Constant(1), ast.LShift(), ast.Constant(int(shift))) if (
            shift < _MAX_SHIFT
        ):
            return 1 << shift
    return (ast.dump(node),)
