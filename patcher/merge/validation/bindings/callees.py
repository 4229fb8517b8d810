"""Find the definition that a call most likely reaches.

The checks only compare two versions of a callee, so they can accept guesses that verification,
which reports hard faults, cannot.
"""

import ast
import re

from patcher.merge.validation.bindings.origins import find_variable
from patcher.semantic.declarations import get_receiver_type
from patcher.semantic.parameters import CallSignature, get_call_signature
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import iter_sites
from patcher.semantic.values import ClassValue, FunctionValue, InferredValue, InstanceValue
from patcher.syntax.nodes import FunctionNode, get_decorator_names

INSTANCE_CALL_METHODS = ("forward", "__call__")
"""What a call of an instance runs. A `torch.nn.Module` passes its arguments to `forward`."""


def infer_callee(
    node: ast.expr, scope: Scope, resolver: Resolver
) -> FunctionValue | ClassValue | None:
    """Return the function or class that a call of `node` in `scope` runs, ignoring decorators."""
    value = resolver.infer_value(node, scope)
    if isinstance(value, FunctionValue | ClassValue):
        return value
    if isinstance(value, InstanceValue):
        methods = (_find_method(value, name, resolver) for name in INSTANCE_CALL_METHODS)
        return next(filter(None, methods), None)
    if value is not None:
        return None
    if isinstance(node, ast.Attribute):
        receiver = resolver.infer_value(node.value, scope)
        if isinstance(receiver, ClassValue | InstanceValue):
            return _find_method(receiver, node.attr, resolver)
        if receiver is None:
            return _find_only_method(node.attr, scope)
    variable = find_variable(node, scope, resolver)
    function = variable and _get_function(variable.scope, variable.name)
    return FunctionValue(function) if function else None


def infer_signature(callee: InferredValue, resolver: Resolver) -> CallSignature | None:
    """Return the signature of `callee`, even for a class with an external base class."""
    signature = get_call_signature(callee, resolver)
    return signature or get_call_signature(find_initializer(callee, resolver), resolver)


def find_initializer(callee: InferredValue, resolver: Resolver) -> FunctionValue | None:
    """Return the bound `__init__` of the class `callee`, if a class of the tree defines it."""
    if not isinstance(callee, ClassValue):
        return None
    return _find_method(InstanceValue(callee.scope), "__init__", resolver)


def _find_method(
    receiver: ClassValue | InstanceValue, name: str, resolver: Resolver
) -> FunctionValue | None:
    classes = resolver.get_hierarchy(receiver.scope).resolved_classes
    is_instance = isinstance(receiver, InstanceValue)
    if isinstance(receiver, InstanceValue) and receiver.is_super:
        classes = classes[1:]
    owner = next((scope for scope in classes if name in scope.bindings), None)
    method = owner and _get_function(owner, name)
    return _bind_method(method, is_on_instance=is_instance) if method else None


def _find_only_method(name: str, scope: Scope) -> FunctionValue | None:
    """Return the method `name`, if the module of `scope` has exactly one."""
    source = scope.module.source
    if source.text.count(f"def {name}(") != 1:
        return None
    for site in iter_sites(scope.module, source.find_matching_lines(re.escape(f"def {name}("))):
        if isinstance(site.node, FunctionNode) and site.node.name == name and site.scope.is_class:
            return _bind_method(site.scope.get_child_scope(site.node), is_on_instance=True)
    return None


def _bind_method(method: Scope, *, is_on_instance: bool) -> FunctionValue | None:
    """Return None for a property, whose value is what the caller calls."""
    if any("property" in name for name in get_decorator_names(method.node)):
        return None
    receiver_type = get_receiver_type(method)
    is_bound = receiver_type is ClassValue or (is_on_instance and receiver_type is InstanceValue)
    return FunctionValue(method, is_bound)


def _get_function(scope: Scope, name: str) -> Scope | None:
    """Return the function that the last binding of `name` in `scope` defines."""
    nodes = [binding.node for binding in scope.bindings.get(name, ())]
    is_function = bool(nodes) and isinstance(nodes[-1], FunctionNode)
    return scope.get_child_scope(nodes[-1]) if is_function else None
