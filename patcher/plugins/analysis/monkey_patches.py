"""Find monkey patches: code that rebinds an attribute of a module or a class."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from patcher.semantic.bindings import get_last_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import NodeSite, iter_sites
from patcher.semantic.values import ClassValue, FunctionValue, ImportedValue, InferredValue
from patcher.syntax.nodes import (
    DefinitionNode,
    FunctionNode,
    get_decorator_names,
    get_dotted_name,
    get_line_range,
)

_CANDIDATE_LINE_REGEX = r"\.(?<!\bself\.)\w++ *+(?::[^=\n]++)?=(?!=)|setattr\(|[Pp]atch[\w.]*+\("
"""Matches an assignment to an attribute other than of `self`, `setattr(` or `patch...(`."""
_PATCH_FUNCTION_NAME = re.compile(r"(?i)setattr$|patch")


class MonkeyPatch(NamedTuple):
    """The rebinding of `owner.name` to `value` at `site`."""

    site: NodeSite
    owner: ImportedValue | ClassValue
    name: str
    value: Any
    """An expression, or the definition under a decorator such as `@patch("vllm.a.b")`."""
    requires_target: bool
    """Whether the patch raises if the attribute is missing, as `unittest.mock.patch` does."""

    @property
    def target(self) -> str:
        """The fully qualified name of the patched attribute."""
        return f"{get_qualified_name(self.owner)}.{self.name}"


def get_qualified_name(value: ImportedValue | ClassValue | FunctionValue) -> str:
    """Return the dotted name of `value`, including its module."""
    if isinstance(value, ImportedValue):
        return value.name
    return f"{value.scope.module.name}.{value.scope.symbol}"


def get_decorator_lines(function: FunctionNode) -> list[int]:
    return list(range(get_line_range(function).start, function.lineno))


def is_method(function: Scope) -> bool:
    return function.parent is not None and function.parent.is_class


def iter_monkey_patches(
    module: SourceModule, resolver: Resolver, lines: list[int] | None = None
) -> Iterator[MonkeyPatch]:
    """Yield the patches of known modules and classes in `module`, or only those on `lines`."""
    if lines is None:
        lines = module.source.find_matching_lines(_CANDIDATE_LINE_REGEX)
    for site in iter_sites(module, lines):
        for owner, name, value in _iter_rebindings(site, resolver):
            if isinstance(owner, ClassValue) or (
                isinstance(owner, ImportedValue) and resolver.program.has_module(owner.name)
            ):
                yield MonkeyPatch(site, owner, name, value, _is_strict_mock_patch(site, resolver))


def infer_replacement(patch: MonkeyPatch, resolver: Resolver) -> InferredValue:
    """Return the value that `patch` installs. In a class, a function becomes a bound method."""
    node, scope = patch.value, patch.site.scope
    descriptors = set()
    if isinstance(node, ast.Call) and get_last_name(node) in ("staticmethod", "classmethod"):
        descriptors.add(get_last_name(node))
        node = node.args[0] if node.args else None
    if isinstance(node, ast.ClassDef):
        return None
    if isinstance(node, FunctionNode):
        value: InferredValue = FunctionValue(scope.get_child_scope(node))
    else:
        value = resolver.infer_value(node, scope)
    if (
        isinstance(value, FunctionValue)
        and not value.is_bound
        and isinstance(patch.owner, ClassValue)
    ):
        if not is_method(value.scope):
            descriptors |= get_decorator_names(value.scope.node)
        return replace(value, is_bound="staticmethod" not in descriptors)
    return value


def _iter_rebindings(
    site: NodeSite, resolver: Resolver
) -> Iterator[tuple[InferredValue, str, Any]]:
    """Yield the owner, the name and the new value of each attribute that `site` rebinds."""
    match site.node:
        case ast.Assign(targets, value):
            for target in targets:
                if isinstance(target, ast.Attribute):
                    yield _infer_owner(target.value, site.scope, resolver), target.attr, value
        case ast.AnnAssign(ast.Attribute(base, name), _, value) if value:
            yield _infer_owner(base, site.scope, resolver), name, value
        case ast.Call(callee, args, keywords) if _PATCH_FUNCTION_NAME.search(
            get_dotted_name(callee)
        ):
            parent = site.parent.node if site.parent else None
            decorated = parent if isinstance(parent, DefinitionNode) else None
            keyword_values = {keyword.arg: keyword.value for keyword in keywords}
            default_value = keyword_values.get("new", decorated)
            if "target" in keyword_values:
                args = [keyword_values["target"], *args]
            match args:
                case [ast.Constant(str(dotted_name)), *values]:
                    owner, name = _resolve_dotted_target(dotted_name, resolver)
                    yield owner, name, values[0] if values else default_value
                case [base, ast.Constant(str(name)), *values] if name.isidentifier():
                    owner = _infer_owner(base, site.scope, resolver)
                    yield owner, name, values[0] if values else default_value


def _infer_owner(node: ast.expr, scope: Scope, resolver: Resolver) -> InferredValue:
    """Infer `node`, unless it is `self`, `cls` or their attribute: assigning those is no patch."""
    if get_dotted_name(node).partition(".")[0] in ("self", "cls"):
        return None
    return resolver.infer_value(node, scope)


def _resolve_dotted_target(dotted_name: str, resolver: Resolver) -> tuple[InferredValue, str]:
    """Return the longest prefix of a name such as `vllm.a.B.c` that exists, and the next part.

    The prefix is None if `dotted_name` cannot be resolved.
    """
    package, *names = dotted_name.split(".")
    if not names or not all(map(str.isidentifier, names)):
        return None, ""
    owner: InferredValue = ImportedValue(package)
    for name in names[:-1]:
        attribute = resolver.infer_attribute(owner, name)
        if attribute is None:
            return (owner, name) if _is_missing_from_module(owner, name, resolver) else (None, "")
        owner = attribute
    return owner, names[-1]


def _is_missing_from_module(owner: InferredValue, name: str, resolver: Resolver) -> bool:
    module = resolver.program.get_module(owner.name) if isinstance(owner, ImportedValue) else None
    return module is not None and name not in module.scope.bindings


def _is_strict_mock_patch(site: NodeSite, resolver: Resolver) -> bool:
    """Return whether `site` calls `mock.patch` or `mock.patch.object` without `create`."""
    call = site.node
    if not isinstance(call, ast.Call) or any(keyword.arg == "create" for keyword in call.keywords):
        return False
    callee = resolver.infer_value(call.func, site.scope)
    return (
        get_last_name(call) in ("patch", "object")
        and isinstance(callee, ImportedValue)
        and callee.name.startswith("unittest.mock")
    )
