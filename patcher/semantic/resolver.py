"""Infer the values of names and expressions from imports, assignments and annotations."""

import ast
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial

from patcher.semantic.bindings import Binding, get_last_name
from patcher.semantic.containers import (
    get_subscript_item,
    infer_builtin_result,
    infer_loop_variable,
    infer_method_result,
)
from patcher.semantic.declarations import (
    get_receiver_type,
    is_none_assignment,
    is_overload,
    parse_annotation,
    strip_subscript,
)
from patcher.semantic.function_kinds import PROPERTY_DECORATORS
from patcher.semantic.hierarchy import ClassHierarchy, find_instance_bindings
from patcher.semantic.program import Program
from patcher.semantic.scopes import Scope
from patcher.semantic.values import (
    ClassValue,
    ContainerValue,
    FunctionValue,
    ImportedValue,
    InferredValue,
    InstanceValue,
)
from patcher.syntax.nodes import FunctionNode, get_decorator_names, get_dotted_name

_ITERABLE_TYPE_NAMES = frozenset(
    {"list", "List", "set", "Set", "deque", "Sequence", "Iterable", "Iterator"}
)
_MAPPING_TYPE_NAMES = frozenset({"dict", "Dict", "defaultdict", "Mapping"})
_SIGNATURE_PRESERVING_DECORATORS = frozenset(
    {
        "abstractmethod",
        "asynccontextmanager",
        "cache",
        "classmethod",
        "contextmanager",
        "dataclass_transform",
        "final",
        "inference_mode",
        "lru_cache",
        "no_grad",
        "override",
        "staticmethod",
    }
)


class Resolver:
    """Flow-insensitive inference for one program. Every method returns None if it is unsure."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._inferred_values: dict[Hashable, InferredValue] = {}
        self._hierarchies: dict[Scope, ClassHierarchy] = {}

    def get_hierarchy(self, scope: Scope) -> ClassHierarchy:
        """Return the hierarchy of the class `scope`."""
        if scope not in self._hierarchies:
            # This placeholder ends the recursion if a base class leads back to `scope`.
            self._hierarchies[scope] = ClassHierarchy([scope, ""], set())
            bases = [
                self.infer_value(strip_subscript(base), scope.parent or scope)
                for base in scope.node.bases
            ]
            self._hierarchies[scope] = ClassHierarchy.from_bases(scope, bases, self.get_hierarchy)
        return self._hierarchies[scope]

    def infer_value(self, node: ast.AST, scope: Scope) -> InferredValue:
        """Infer the expression `node`, evaluated in `scope`."""
        match node:
            case ast.Name(name):
                return self._infer_variable(name, scope)
            case ast.Attribute() if (
                scope.narrowed_names and get_dotted_name(node) in scope.narrowed_names
            ):
                return None
            case ast.Attribute(base, name):
                return self.infer_attribute(self.infer_value(base, scope), name)
            case ast.Call(ast.Name("super"), []) if scope.parent and scope.parent.is_class:
                is_instance_method = get_receiver_type(scope) is InstanceValue
                return InstanceValue(scope.parent, is_super=True) if is_instance_method else None
            case ast.Call(ast.Attribute(base, name), arguments):
                receiver = self.infer_value(base, scope)
                if isinstance(receiver, ContainerValue):
                    return infer_method_result(receiver, name, arguments)
                return self._infer_call_result(self.infer_attribute(receiver, name))
            case ast.Call(function, arguments):
                callee = self.infer_value(function, scope)
                return self._infer_call_result(callee) or infer_builtin_result(
                    callee, arguments, partial(self.infer_value, scope=scope)
                )
            case ast.Subscript(base, index) if not isinstance(index, ast.Slice):
                return get_subscript_item(self.infer_value(base, scope))
        return None

    def infer_attribute(self, base: InferredValue, name: str) -> InferredValue:
        """Infer the attribute `name` of the value `base`."""
        match base:
            case ImportedValue(module_name):
                return self._infer_module_attribute(module_name, name)
            case ClassValue() | InstanceValue():
                return self._memoize_value((base, name), lambda: self._infer_member(base, name))
        return None

    def infer_parameter(self, parameter: ast.arg, scope: Scope) -> InferredValue:
        """Infer `parameter` of the function `scope` from its annotation, or as `self` or `cls`."""
        arguments = scope.node.args
        if parameter in (arguments.vararg, arguments.kwarg) or not scope.parent:
            return None
        is_first = [parameter] == [*arguments.posonlyargs, *arguments.args][:1]
        if is_first and not parameter.annotation and (receiver_type := get_receiver_type(scope)):
            return receiver_type(scope.parent)
        return self._infer_from_annotation(parameter.annotation, scope.parent)

    def get_effective_bindings(self, scope: Scope, name: str) -> list[Binding]:
        """Return the bindings of `name` in `scope` that can supply its value at run time."""
        bindings = scope.bindings.get(name, [])
        if len(bindings) > 1:
            return [binding for binding in bindings if not is_overload(binding.node)]
        return bindings

    def preserves_signature(self, decorator: ast.expr, scope: Scope) -> bool:
        """Return whether `decorator` is known not to change how its function is called."""
        return get_last_name(decorator) in _SIGNATURE_PRESERVING_DECORATORS

    def _memoize_value(self, key: Hashable, infer: Callable[[], InferredValue]) -> InferredValue:
        if key not in self._inferred_values:
            self._inferred_values[key] = None  # a value that depends on itself is unknown
            self._inferred_values[key] = infer()
        return self._inferred_values[key]

    def _infer_module_attribute(self, module_name: str, name: str) -> InferredValue:
        module = self.program.get_module(module_name)
        if module and name in module.scope.bindings:
            if value := self._infer_variable(name, module.scope):
                return value
            # In a package, `from . import name` depends on itself, and means the submodule.
            bindings = module.scope.bindings[name]
            if not all(isinstance(binding.node, ast.alias) for binding in bindings):
                return None
        qualified_name = f"{module_name}.{name}"
        if self.program.is_first_party(module_name) and not self.program.has_module(qualified_name):
            return None
        return ImportedValue(qualified_name)

    def _infer_variable(self, name: str, scope: Scope) -> InferredValue:
        binding_scope = scope.find_binding_scope(name)
        if binding_scope is None:
            return ImportedValue(f"builtins.{name}")
        return self._memoize_value(
            (binding_scope, name), lambda: self._infer_from_bindings(name, binding_scope)
        )

    def _infer_from_bindings(self, name: str, scope: Scope) -> InferredValue:
        bindings = self.get_effective_bindings(scope, name)
        if name in scope.narrowed_names:
            return None
        if annotated := [binding for binding in bindings if _is_annotated(binding)]:
            return _get_common_value(self._infer_binding(binding, scope) for binding in annotated)
        # An import under TYPE_CHECKING is more precise than its run-time placeholder.
        type_checking_bindings = [binding for binding in bindings if binding.is_type_checking_only]
        return _get_common_value(
            self._infer_binding(binding, scope)
            for binding in type_checking_bindings or bindings
            if not is_none_assignment(binding)
        )

    def _infer_binding(self, binding: Binding, scope: Scope) -> InferredValue:
        node, statement, _ = binding
        match statement:
            case ast.Import():
                return ImportedValue(node.name if node.asname else node.name.partition(".")[0])
            case ast.ImportFrom():
                module_name = scope.module.resolve_imported_module(statement)
                return self.infer_attribute(ImportedValue(module_name), node.name)
            case ast.FunctionDef() | ast.AsyncFunctionDef() if isinstance(node, ast.arg):
                return self.infer_parameter(node, scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                decorators = statement.decorator_list
                if all(self.preserves_signature(decorator, scope) for decorator in decorators):
                    return FunctionValue(scope.get_child_scope(statement))
            case ast.ClassDef():
                return ClassValue(scope.get_child_scope(statement))
            case ast.AnnAssign():
                return self._infer_from_annotation(statement.annotation, scope)
            case ast.Assign(targets, value) if node in targets:
                return self.infer_value(value, scope)
            case ast.For(target, iterable) | ast.comprehension(target, iterable):
                infer = partial(self.infer_value, scope=scope)
                return infer_loop_variable(node, target, iterable, infer)
        return None

    def _infer_from_annotation(self, annotation: ast.AST | None, scope: Scope) -> InferredValue:
        """Infer a value that has `annotation`, treating `T | None` as `T`."""
        type_name = get_last_name(annotation) if isinstance(annotation, ast.Subscript) else ""
        match annotation:
            case ast.Constant(str(text)):
                return self._infer_from_annotation(parse_annotation(text), scope)
            case ast.BinOp(value_type, ast.BitOr(), ast.Constant(None)):
                return self._infer_from_annotation(value_type, scope)
            case ast.Subscript(_, value_type) if type_name == "Optional":
                return self._infer_from_annotation(value_type, scope)
            case ast.Subscript(_, item_type) if type_name in _ITERABLE_TYPE_NAMES:
                item = self._infer_from_annotation(item_type, scope)
                return ContainerValue(item, is_mapping=False)
            case ast.Subscript(_, ast.Tuple([_, item_type])) if type_name in _MAPPING_TYPE_NAMES:
                item = self._infer_from_annotation(item_type, scope)
                return ContainerValue(item, is_mapping=True)
            case ast.Name() | ast.Attribute():
                match self.infer_value(annotation, scope):
                    case ClassValue(class_scope) if not self.get_hierarchy(class_scope).is_protocol:
                        return InstanceValue(class_scope)
        return None

    def _infer_member(self, base: ClassValue | InstanceValue, name: str) -> InferredValue:
        is_instance = isinstance(base, InstanceValue)
        is_super = isinstance(base, InstanceValue) and base.is_super
        mro = self.get_hierarchy(base.scope).mro
        for scope in mro[1:] if is_super else mro:
            if scope is None:
                return None
            assignments = (
                find_instance_bindings(scope, name) if is_instance and not is_super else []
            )
            match self.get_effective_bindings(scope, name):
                case [Binding(ast.FunctionDef() | ast.AsyncFunctionDef() as function)]:
                    return None if assignments else self._infer_method(function, scope, is_instance)
                case [Binding(_, ast.AnnAssign() | ast.ClassDef()) as binding]:
                    return self._infer_binding(binding, scope)
                case [_, *_]:
                    return None
            if assignments:
                annotated = [pair for pair in assignments if _is_annotated(pair[0])]
                return _get_common_value(
                    self._infer_binding(binding, method)
                    for binding, method in annotated or assignments
                    if not is_none_assignment(binding)
                )
        return None

    def _infer_method(
        self, function: FunctionNode, class_scope: Scope, is_on_instance: bool
    ) -> InferredValue:
        decorators = get_decorator_names(function)
        if decorators & PROPERTY_DECORATORS:
            if not is_on_instance:
                return None
            return self._infer_from_annotation(function.returns, class_scope)
        value = self._infer_binding(Binding(function, function), class_scope)
        is_bound = "classmethod" in decorators or (
            is_on_instance and "staticmethod" not in decorators
        )
        return replace(value, is_bound=is_bound) if isinstance(value, FunctionValue) else None

    def _infer_call_result(self, callee: InferredValue) -> InferredValue:
        match callee:
            case ClassValue(scope) if not self.get_hierarchy(scope).defines_member("__new__"):
                return InstanceValue(scope)
            case FunctionValue(Scope(ast.FunctionDef() as function, Scope() as enclosing_scope)):
                if "contextmanager" not in get_decorator_names(function):
                    return self._infer_from_annotation(function.returns, enclosing_scope)
        return None


def _is_annotated(binding: Binding) -> bool:
    return isinstance(binding.statement, ast.AnnAssign)


def _get_common_value(values: Iterable[InferredValue]) -> InferredValue:
    """Return the value if all of `values` are known and equal, and otherwise None."""
    common_value = None
    for value in values:
        if value is None or common_value not in (None, value):
            return None
        common_value = value
    return common_value
