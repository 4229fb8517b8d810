"""Find the attribute names that a class may create other than by a plain assignment."""

import ast
import re
from collections.abc import Iterator

from patcher.semantic.bindings import get_last_name
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite, iter_sites
from patcher.syntax.nodes import get_line_range

_ANY_NAME = ".*"
_SETTER_CALL = r"setattr(__)?\(|(register_(buffer|parameter|module)|add_module)\("
_SETTER_METHODS = frozenset(
    {"__setattr__", "add_module", "register_buffer", "register_module", "register_parameter"}
)
_NAMESPACE_WRITE = re.compile(
    r"(__dict__|vars\(self\))(\.update|\.setdefault|\[.*\] *=(?!=)| *\|?=(?!=))"
    r"|= *(self\.__dict__|vars\(self\))\s*\n"
)


def may_create_attribute(class_scope: Scope, name: str, *, include_unknown: bool = True) -> bool:
    """Return whether the class's own code may create `name` dynamically.

    Without `include_unknown`, ignore the code that creates attributes whose names are unknown.
    """
    if class_scope.bindings.keys() & {"__getattr__", "__getattribute__"}:
        return True
    return any(
        re.fullmatch(pattern, name)
        for pattern in _iter_name_patterns(class_scope)
        if include_unknown or pattern != _ANY_NAME
    )


def get_slot_names(class_scope: Scope) -> set[str] | None:
    """Return the names in the class's own `__slots__`, or None unless it is one literal."""
    match class_scope.bindings.get("__slots__"):
        case [binding] if value := getattr(binding.statement, "value", None):
            return _get_string_literals(value)
    return None


def _iter_name_patterns(class_scope: Scope) -> Iterator[str]:
    """Yield regexes that together match every name that the class may create."""
    if "__slots__" in class_scope.bindings:
        slot_names = get_slot_names(class_scope)
        yield from [_ANY_NAME] if slot_names is None else map(re.escape, slot_names)
    if _NAMESPACE_WRITE.search(class_scope.text):
        yield _ANY_NAME
    if not re.search(_SETTER_CALL, class_scope.text):
        return
    module, class_lines = class_scope.module, get_line_range(class_scope.node)
    lines = [
        line for line in module.source.find_matching_lines(_SETTER_CALL) if line in class_lines
    ]
    for site in iter_sites(module, lines):
        match site.node:
            case ast.Call(callee, [ast.Name("self" | "cls"), name, _]) if get_last_name(callee) in (
                "setattr",
                "__setattr__",
            ):
                yield from _list_argument_patterns(name, site)
            case ast.Call(ast.Attribute(receiver, method), [name, *_]) if (
                method in _SETTER_METHODS and get_last_name(receiver) in ("self", "super")
            ):
                yield from _list_argument_patterns(name, site)


def _list_argument_patterns(name: ast.expr, site: NodeSite) -> list[str]:
    """Return regexes for the new attributes that the call at `site` creates through `name`."""
    match name:
        case ast.Constant(str(text)):
            return [re.escape(text)]
        case ast.JoinedStr(parts) if any(isinstance(part, ast.Constant) for part in parts):
            texts = (part.value if isinstance(part, ast.Constant) else None for part in parts)
            return ["".join(re.escape(text) if isinstance(text, str) else ".*" for text in texts)]
    code = ast.unparse(name)
    for child, parent in site.iter_child_parent_pairs():
        match parent:
            case ast.For(target, iterable) if ast.unparse(target) == code:
                if (names := _get_string_literals(iterable)) is not None:
                    return list(map(re.escape, names))
            # The remaining forms only overwrite an attribute that exists.
            case ast.For(target, iterable) if f"{ast.unparse(target)}.name" == code:
                if ast.unparse(iterable).endswith(("fields(self)", "fields(cls)")):
                    return []
            case ast.If(test, body) if child in body:
                if ast.unparse(test) == f"hasattr(self, {code})":
                    return []
            case ast.FunctionDef("__setattr__", ast.arguments(args=[_, parameter, _])):
                if parameter.arg == code:
                    return []
    return [_ANY_NAME]


def _get_string_literals(node: ast.expr) -> set[str] | None:
    """Return the strings in a string literal or a display of them, and otherwise None."""
    elements = node.keys if isinstance(node, ast.Dict) else getattr(node, "elts", [node])
    values = [element.value if isinstance(element, ast.Constant) else None for element in elements]
    return set(map(str, values)) if all(isinstance(value, str) for value in values) else None
