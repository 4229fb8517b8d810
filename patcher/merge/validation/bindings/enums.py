"""Compare the value and the rank of each `auto()` member that a side adds to an enum."""

import ast
import re
from collections.abc import Iterator

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import bindings as codes
from patcher.merge.diagnostics import create_diagnostic
from patcher.merge.validation.bindings.pairing import ScopeSides, SideComparison
from patcher.merge.validation.bindings.resolvers import get_module
from patcher.merge.validation.outline import Scope
from patcher.semantic.bindings import get_last_name

_ORDER_USE = (
    r"(?<![-=])[<>]=?\s*(\w+\.)*{name}\.\w|\b{name}\.\w+(\.value)?\s*[<>]"
    r"|\b(list|tuple|sorted|enumerate|min|max)\({name}\)"
)
_NUMERIC_USE = (
    r"(?<!class )\b{name}\(|\b{name}\.\w+(\.value\b|\s*([-+*%]|[=!]=)\s*\d)"
    r"|(\bint\(|\w\[)(\w+\.)*{name}\.\w+[])]"
)
# In the enum's own file, these count whatever the type of the operand is.
_LOCAL_NUMERIC_USE = re.compile(r"\.value\b|\bint\((self|\w)\)")
_LOCAL_ORDER_USE = re.compile(r"\b(self|cls)(\.\w+)?\s*[<>]|(?<!-)[<>]=?\s*(self|cls)\b")


def check_enum_members(side: SideComparison) -> Iterator[Diagnostic]:
    """Report the first added member of each enum whose changed value or rank is observable."""
    for sides in side.edited_scopes:
        if not (isinstance(sides.own.node, ast.ClassDef) and sides.base):
            continue
        own, result, base = map(_number_members, (sides.own, sides.result, sides.base))
        for member, line in _index_auto_members(sides.result).items():
            if member in base or member not in own:
                continue
            if own[member] != result[member] and _is_used_as_number(sides, side):
                code = codes.ENUM_VALUE_CHANGED
            elif _is_rank_changed(member, own, result, base) and _is_ordered(sides, side):
                code = codes.ENUM_RANK_CHANGED
            else:
                continue
            scope = sides.result
            yield create_diagnostic(
                code, path=scope.path, line=line, symbol=scope.symbol, member=member
            )
            break


type _Members = dict[str, int]


def _iter_members(scope: Scope) -> Iterator[tuple[str, ast.expr]]:
    for statement in scope.node.body:
        match statement:
            case ast.Assign([ast.Name(name)], value) if not name.startswith("_"):
                yield name, value


def _index_auto_members(scope: Scope) -> dict[str, int]:
    """Return the line of each member whose value is a number from `auto()`."""
    base_names = {get_last_name(base) for base in scope.node.bases}
    if "StrEnum" in base_names or "_generate_next_value_" in scope.source.get_code(scope.node):
        return {}
    return {name: value.lineno for name, value in _iter_members(scope) if _is_auto(value)}


def _is_auto(value: ast.expr) -> bool:
    return isinstance(value, ast.Call) and get_last_name(value) == "auto"


def _number_members(scope: Scope) -> _Members:
    """Return the integer members in order. `auto()` gives the greatest earlier value plus one."""
    members: _Members = {}
    greatest = 0
    for name, value in _iter_members(scope):
        match value:
            case ast.Constant(int(number)):
                members[name] = number
            case _ if _is_auto(value):
                members[name] = greatest + 1
        greatest = max(greatest, members.get(name, 0))
    return members


def _is_rank_changed(member: str, own: _Members, result: _Members, base: _Members) -> bool:
    """Return whether `member` changed order with a known member, or no side defines its order.

    The order of two added members is defined only if a member of the base lies between them.
    """
    for other, value in result.items():
        if other in own:
            if (own[other] < own[member]) != (value < result[member]):
                return True
        elif other not in base:
            low, high = sorted((value, result[member]))
            if not any(low < result[name] < high for name in base.keys() & result.keys()):
                return True
    return False


def _is_used_as_number(sides: ScopeSides, side: SideComparison) -> bool:
    is_used_locally = bool(_LOCAL_NUMERIC_USE.search(sides.result.source.text))
    return is_used_locally or _search_package(_NUMERIC_USE, sides.result, side)


def _is_ordered(sides: ScopeSides, side: SideComparison) -> bool:
    enum = sides.result
    is_ordered_locally = bool(_LOCAL_ORDER_USE.search(enum.source.get_code(enum.node)))
    return is_ordered_locally or _search_package(_ORDER_USE, enum, side)


def _search_package(regex_template: str, enum: Scope, side: SideComparison) -> bool:
    name, resolver = enum.node.name, side.result_resolver
    regex = regex_template.format(name=name)
    return any(resolver.program.search_paths(name, regex, get_module(enum, resolver)))
