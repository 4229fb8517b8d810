"""Check that a function, a property or a call's result is used as what it is."""

import ast
from collections.abc import Iterator

from patcher.diagnostics.codes import verify as codes
from patcher.semantic.bindings import get_last_name
from patcher.semantic.callees import infer_call_target, iter_overrides
from patcher.semantic.function_kinds import FunctionKind, classify_function, is_stub
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.semantic.usages import Usage, classify_usage
from patcher.semantic.values import FunctionValue, InstanceValue
from patcher.syntax.nodes import FunctionNode, iter_scope_statements
from patcher.verify.faults import CheckFinding, FaultKind, FaultSeverity

_EXPECTED_USAGES = frozendict(
    {
        FunctionKind.COROUTINE: Usage.AWAITED,
        FunctionKind.GENERATOR: Usage.ITERATED,
        FunctionKind.ASYNC_GENERATOR: Usage.ASYNC_ITERATED,
        FunctionKind.CONTEXT_MANAGER: Usage.ENTERED,
        FunctionKind.ASYNC_CONTEXT_MANAGER: Usage.ASYNC_ENTERED,
    }
)
_GENERATOR_METHODS = frozenset({"aclose", "asend", "athrow", "close", "send", "throw"})
_FUNCTION_ATTRIBUTE_PREFIXES = ("__", "cache_")
_NON_CALLABLE_TYPE_NAMES = frozenset(
    {"bool", "bytes", "dict", "float", "frozenset", "int", "list", "set", "str", "tuple", "tensor"}
)


def check_result_usage(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check that a coroutine is awaited, a generator iterated and a context manager entered."""
    target = infer_call_target(site.node, site.scope, resolver)
    if not isinstance(callee := target.callee, FunctionValue):
        return
    kind, usage = classify_function(callee.scope), classify_usage(site)
    severity = _get_result_severity(callee.scope.node, kind, usage, site)
    if severity is None:
        return
    name = get_last_name(site.node)
    if severity is FaultSeverity.ERROR and any(
        not isinstance(override, FunctionValue) or classify_function(override.scope) is not kind
        for override in iter_overrides(target, resolver)
    ):
        severity = FaultSeverity.REVIEW_IF_MERGED
    if severity is FaultSeverity.ERROR and kind is FunctionKind.COROUTINE:
        diagnostic = codes.MISSING_AWAIT.create(callee=callee.scope.symbol)
    else:
        diagnostic = codes.MISUSED_RESULT.create(callee=name, kind=str(kind), usage=str(usage))
    yield CheckFinding(FaultKind.RESULT, name, diagnostic, severity, subject=callee)


def check_called_attribute(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check for a call of a property, or of a field whose type is not callable."""
    callee = site.node.func
    if not isinstance(callee, ast.Attribute):
        return
    owner = resolver.infer_value(callee.value, site.scope)
    if not isinstance(owner, InstanceValue):
        return
    name = callee.attr
    class_scope = resolver.get_hierarchy(owner.scope).find_defining_class(name, owner.is_super)
    if class_scope is None:
        return
    match definition := class_scope.bindings[name][0].statement:
        case ast.FunctionDef(returns=annotation):
            kind = classify_function(class_scope.get_child_scope(definition))
            if kind is not FunctionKind.PROPERTY:
                return
        case ast.AnnAssign(_, annotation):
            pass
        case _:
            return
    if _is_non_callable_type(annotation):
        severity = FaultSeverity.ERROR
    elif isinstance(definition, ast.FunctionDef) and not _is_callable(definition, site, resolver):
        severity = FaultSeverity.REVIEW_IF_MERGED
    else:
        return
    diagnostic = codes.CALLED_ATTRIBUTE.create(name=name)
    yield CheckFinding(FaultKind.CALL, name, diagnostic, severity, subject=owner)


def check_uncalled_function(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check for a function or a method that is read as if it were a variable or a property."""
    node = site.node
    if not isinstance(node.ctx, ast.Load):
        return
    usage, name = classify_usage(site), get_last_name(node)
    if site.parent and _compares_variables(site.parent.node):
        usage = Usage.FORWARDED
    if usage is Usage.CALLED or (usage is Usage.FORWARDED and isinstance(node, ast.Name)):
        return
    if _get_accessed_attribute(site).startswith(_FUNCTION_ATTRIBUTE_PREFIXES):
        return
    function = resolver.infer_value(node, site.scope)
    if not isinstance(function, FunctionValue) or not _is_only_value(function.scope, name):
        return
    if usage is not Usage.FORWARDED or function.is_bound:
        diagnostic = codes.UNCALLED_FUNCTION.create(name=name, usage=str(usage))
        severity = FaultSeverity.REVIEW_IF_MERGED
        if usage not in (Usage.FORWARDED, Usage.DEREFERENCED):
            severity = FaultSeverity.ERROR_IF_MERGED
        yield CheckFinding(FaultKind.CALL, name, diagnostic, severity, subject=function)


def _compares_variables(node: ast.AST) -> bool:
    """Return whether `node` is an equality test without a constant, which may compare functions."""
    match node:
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
            return not isinstance(left, ast.Constant) and not isinstance(right, ast.Constant)
    return False


def _get_result_severity(
    function: FunctionNode, kind: FunctionKind, usage: Usage, site: NodeSite
) -> FaultSeverity | None:
    """Return None if `usage` is valid for the result of `function`."""
    if kind is FunctionKind.PLAIN:
        # A plain function may return an awaitable, an iterable or a context manager.
        is_suspect = usage is Usage.AWAITED or (
            usage in _EXPECTED_USAGES.values() and _returns_only_none(function)
        )
        return FaultSeverity.REVIEW_IF_MERGED if is_suspect else None
    attribute = _get_accessed_attribute(site)
    if usage is _EXPECTED_USAGES.get(kind, usage) or attribute in _GENERATOR_METHODS:
        return None
    if usage in (Usage.FORWARDED, Usage.CALLED) or attribute.startswith("__"):
        return FaultSeverity.REVIEW_IF_MERGED
    return FaultSeverity.ERROR


def _returns_only_none(function: FunctionNode) -> bool:
    return not is_stub(function) and not any(
        isinstance(statement, ast.Return) and statement.value
        for statement in iter_scope_statements(function)
    )


def _get_accessed_attribute(site: NodeSite) -> str:
    """Return `name` if the expression at `site` is followed by `.name`."""
    return getattr(site.parent and site.parent.node, "attr", "")


def _is_only_value(function: Scope, name: str) -> bool:
    """Return whether `name` is the function's own name, and nothing else is assigned to it."""
    assert function.parent
    return function.node.name == name and len(function.parent.bindings.get(name, ())) == 1


def _is_non_callable_type(annotation: ast.expr | None) -> bool:
    match annotation:
        case ast.BinOp(value_type, ast.BitOr(), ast.Constant(None)):
            return _is_non_callable_type(value_type)
        case ast.Subscript(wrapper, value_type) if get_last_name(wrapper) == "Optional":
            return _is_non_callable_type(value_type)
    return get_last_name(annotation).lower() in _NON_CALLABLE_TYPE_NAMES


def _is_callable(getter: ast.FunctionDef, site: NodeSite, resolver: Resolver) -> bool:
    """Return whether the property `getter`, which the call at `site` reads, declares a callable."""
    value = resolver.infer_value(site.node.func, site.scope)
    if isinstance(value, InstanceValue):
        hierarchy = resolver.get_hierarchy(value.scope)
        return None in hierarchy.mro or hierarchy.defines_member("__call__")
    annotation = ast.unparse(getter.returns) if getter.returns else ""
    return any(word in annotation for word in ("Callable", "Module", "type[", "Type["))
