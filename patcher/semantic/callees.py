"""Find the function that a call runs, including calls of instances, and its overrides."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.subclasses import iter_subclasses
from patcher.semantic.values import FunctionValue, InferredValue, InstanceValue


class CallTarget(NamedTuple):
    callee: InferredValue
    receiver: InstanceValue | None = None
    """The instance on which the method is dispatched, if a subclass may override it."""


def infer_call_target(call: ast.Call, scope: Scope, resolver: Resolver) -> CallTarget:
    """Infer what `call` runs. For an instance, that is `__call__` or the method it delegates to."""
    callee = resolver.infer_value(call.func, scope)
    if isinstance(callee, InstanceValue):
        method_name = find_call_method_name(callee.scope, resolver)
        return CallTarget(resolver.infer_attribute(callee, method_name), callee)
    if isinstance(call.func, ast.Attribute) and isinstance(callee, FunctionValue):
        receiver = resolver.infer_value(call.func.value, scope)
        if isinstance(receiver, InstanceValue) and not receiver.is_super:
            return CallTarget(callee, receiver)
    return CallTarget(callee)


def iter_overrides(target: CallTarget, resolver: Resolver) -> Iterator[InferredValue]:
    """Yield the other methods to which `target` dispatches if its receiver is of a subclass."""
    if target.receiver and isinstance(target.callee, FunctionValue):
        name = target.callee.scope.node.name
        for subclass in iter_subclasses(target.receiver.scope, resolver):
            if name in subclass.bindings or len(subclass.node.bases) > 1:
                method = resolver.infer_attribute(InstanceValue(subclass), name)
                if method != target.callee and (method or name in subclass.bindings):
                    yield method


def find_call_method_name(class_scope: Scope, resolver: Resolver) -> str:
    """Return the name of the method that receives the arguments of a call of an instance."""
    hierarchy = resolver.get_hierarchy(class_scope)
    if hierarchy.is_torch_module and not hierarchy.defines_member("__call__"):
        return "forward"
    method = resolver.infer_attribute(InstanceValue(class_scope), "__call__")
    delegate_name = isinstance(method, FunctionValue) and _find_delegate_name(method.scope.node)
    return delegate_name or "__call__"


def _find_delegate_name(method: ast.FunctionDef) -> str | None:
    """Return `f` if `method(self, *args, **kwargs)` calls only `self.f(*args, **kwargs)` so."""
    match method.args:
        case ast.arguments([], [receiver], ast.arg(args_name), [], _, ast.arg(kwargs_name)):
            suffix = f"(*{args_name}, **{kwargs_name})"
        case _:
            return None
    names = {
        node.func.attr
        for node in ast.walk(method)
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and ast.unparse(node) == f"{receiver.arg}.{node.func.attr}{suffix}"
    }
    return names.pop() if len(names) == 1 else None
