"""Statically evaluate conditions that depend on the release's version or its definitions."""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from patcher.plugins.analysis.release_facts import ReleaseFacts, UnknownValue, is_upstream_name
from patcher.releases.release import Release
from patcher.semantic.bindings import Binding, get_last_name
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite, find_site
from patcher.semantic.values import FunctionValue, ImportedValue, InferredValue, InstanceValue
from patcher.syntax.nodes import get_dotted_name, iter_scope_statements, strip_call

type ArgumentValues = Mapping[str, Any]
"""The values of the parameters of the helper function that is being evaluated."""

_MAX_EVALUATION_DEPTH = 40
_RELEASE_PROBE = re.compile(r"(?i)version|signature|find_spec|__annotations__|fields")
"""Matches names which suggest that code inspects the installed release."""
_COMPARISONS: Mapping[type[ast.cmpop], Callable[[Any, Any], Any]] = frozendict(
    {
        ast.Eq: operator.eq,
        ast.NotEq: operator.ne,
        ast.Lt: operator.lt,
        ast.LtE: operator.le,
        ast.Gt: operator.gt,
        ast.GtE: operator.ge,
        ast.Is: operator.is_,
        ast.IsNot: operator.is_not,
        ast.In: lambda item, container: item in container,
        ast.NotIn: lambda item, container: item not in container,
    }
)
_VERSION_ATTRIBUTES = frozenset({"major", "minor", "micro", "release", "public", "base_version"})
_PURE_FUNCTIONS: Mapping[str, Callable[[Any], Any]] = frozendict(
    Version=Version,
    parse=Version,
    parse_version=Version,
    SpecifierSet=SpecifierSet,
    VersionRange=SpecifierSet,
    str=str,
    bool=bool,
)
_PURE_METHODS = frozenset({"startswith", "endswith", "split", "contains"})


class ConditionEvaluator:
    """A partial evaluator for expressions. Each result is a Python value or an `UnknownValue`.

    `may_run` tells whether a statement is reachable, which selects the `return` of a helper.
    """

    def __init__(
        self, resolver: Resolver, release: Release, may_run: Callable[[NodeSite], bool]
    ) -> None:
        self._resolver = resolver
        self._release = release
        self._may_run = may_run
        self._facts = ReleaseFacts(resolver, release)
        self._depth = 0
        self._variable_values: dict[tuple[Scope, str], Any] = {}

    def evaluate(
        self, node: ast.expr | None, scope: Scope, arguments: ArgumentValues = frozendict()
    ) -> Any:
        """Return the value of `node` in `scope`."""
        if self._depth >= _MAX_EVALUATION_DEPTH:
            return UnknownValue.UNRELATED
        self._depth += 1
        try:
            return self._evaluate_node(node, scope, arguments)
        except TypeError, ValueError, LookupError, AttributeError:
            return UnknownValue.UNDECIDABLE
        finally:
            self._depth -= 1

    def _evaluate_node(self, node: ast.expr | None, scope: Scope, arguments: ArgumentValues) -> Any:
        if node is None:
            return None

        def apply(function: Callable[..., Any], *operands: ast.expr | None) -> Any:
            values = [self.evaluate(operand, scope, arguments) for operand in operands]
            return self._propagate_unknown(node, values) or function(*values)

        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name in arguments:
                return arguments[name]
            case ast.Name(name) if binding_scope := scope.find_binding_scope(name):
                return self._evaluate_variable(name, binding_scope, arguments)
            case ast.Tuple(elements):
                return apply(lambda *values: values, *elements)
            case ast.UnaryOp(ast.Not(), operand):
                return apply(operator.not_, operand)
            case ast.BoolOp():
                return self._evaluate_boolean_operation(node, scope, arguments)
            case ast.Compare(left, operators, comparators):
                operands = map(_convert_display_to_tuple, comparators)
                return apply(lambda *values: _compare_chain(operators, values), left, *operands)
            case ast.Subscript(base, ast.Slice(lower, upper, None)):
                return apply(lambda value, start, stop: value[start:stop], base, lower, upper)
            case ast.Subscript(base, index):
                return apply(operator.getitem, base, index)
            case ast.Attribute(base, name) if name in _VERSION_ATTRIBUTES:
                return apply(operator.attrgetter(name), base)
            case ast.Attribute(base, name):
                owner = self._resolver.infer_value(base, scope)
                if isinstance(owner, InstanceValue) and not _RELEASE_PROBE.search(name):
                    return self._facts.evaluate_instance_flag(owner.scope, name)
                return self._evaluate_module_attribute(owner, name)
            case ast.Call(ast.Name("hasattr"), [base, ast.Constant(str(name))]):
                return self._facts.evaluate_hasattr(base, name, scope)
            case ast.Call(ast.Name("getattr"), [base, ast.Constant(str(name)), default]):
                match self._facts.evaluate_hasattr(base, name, scope):
                    case True:
                        owner = self._resolver.infer_value(base, scope)
                        return self._evaluate_module_attribute(owner, name)
                    case False:
                        return self.evaluate(default, scope, arguments)
                    case unknown:
                        return unknown
            case ast.Call(ast.Attribute(base, name), args, []) if name in _PURE_METHODS:
                return apply(lambda value, *values: getattr(value, name)(*values), base, *args)
            case ast.Call(function, args):
                callee = self._resolver.infer_value(function, scope)
                if get_last_name(function) in _PURE_FUNCTIONS and len(args) == 1:
                    return apply(_PURE_FUNCTIONS[get_last_name(function)], *args)
                if isinstance(callee, FunctionValue) and not is_upstream_name(
                    callee.scope.module.name, self._release
                ):
                    return self._evaluate_helper_call(node, callee, scope, arguments)
                if isinstance(callee, ImportedValue) and len(args) == 1:
                    return apply(partial(self._facts.evaluate_importlib_call, callee.name), *args)
        return self._propagate_unknown(node, [UnknownValue.UNRELATED])

    def _evaluate_boolean_operation(
        self, node: ast.BoolOp, scope: Scope, arguments: ArgumentValues
    ) -> Any:
        """Return the value of `and` or `or`. One known operand may decide it alone."""
        values = [self.evaluate(operand, scope, arguments) for operand in node.values]
        deciding_truth = isinstance(node.op, ast.Or)
        for value in values:
            if not isinstance(value, UnknownValue) and bool(value) == deciding_truth:
                return value
        return self._propagate_unknown(node, values) or values[-1]

    def _propagate_unknown(self, node: ast.expr, operand_values: list[Any]) -> UnknownValue | None:
        """Return the `UnknownValue` of `node`, or None if all of `operand_values` are known."""
        if not any(isinstance(value, UnknownValue) for value in operand_values):
            return None
        name = get_dotted_name(strip_call(node)) or get_last_name(node)
        depends_on_release = _RELEASE_PROBE.search(name) or any(
            value is UnknownValue.UNDECIDABLE or self._is_release_version(value)
            for value in operand_values
        )
        return UnknownValue.UNDECIDABLE if depends_on_release else UnknownValue.UNRELATED

    def _evaluate_variable(self, name: str, scope: Scope, arguments: ArgumentValues) -> Any:
        key = scope, name
        if key in self._variable_values:
            return self._variable_values[key]
        self._variable_values[key] = UnknownValue.UNRELATED  # breaks cycles
        bindings = self._resolver.get_effective_bindings(scope, name)
        values = [self._evaluate_binding(binding, scope, arguments) for binding in bindings]
        # Prefer the release's version to a user's override, such as vllm-ascend's VLLM_VERSION.
        versions = [value for value in values if self._is_release_version(value)]
        if versions or len(values) == 1:
            result = (versions or values)[0]
        else:
            is_guarded = len(bindings) < len(scope.bindings[name])
            is_module_flag = scope.parent is None and all(
                isinstance(value, bool) for value in values
            )
            depends_on_release = is_guarded or is_module_flag or UnknownValue.UNDECIDABLE in values
            result = UnknownValue.UNDECIDABLE if depends_on_release else UnknownValue.UNRELATED
        if arguments:
            self._variable_values.pop(key, None)  # the value holds for this call only
        else:
            self._variable_values[key] = result
        return result

    def _evaluate_binding(self, binding: Binding, scope: Scope, arguments: ArgumentValues) -> Any:
        match binding.statement:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value) if (
                target is binding.node and value
            ):
                return self.evaluate(value, scope, arguments)
            case ast.ImportFrom() as statement:
                module = ImportedValue(scope.module.resolve_imported_module(statement))
                return self._evaluate_module_attribute(module, binding.node.name)
        return UnknownValue.UNRELATED

    def _evaluate_module_attribute(self, owner: InferredValue, name: str) -> Any:
        """Return the value of `owner.name`, which is unknown unless `owner` is a module."""
        if isinstance(owner, ImportedValue):
            if is_upstream_name(owner.name, self._release):
                return self._facts.evaluate_upstream_global(owner, name)
            module = self._resolver.program.get_module(owner.name)
            if module and name in module.scope.bindings:
                return self._evaluate_variable(name, module.scope, {})
        return UnknownValue.UNDECIDABLE if _RELEASE_PROBE.search(name) else UnknownValue.UNRELATED

    def _evaluate_helper_call(
        self, call: ast.Call, helper: FunctionValue, scope: Scope, arguments: ArgumentValues
    ) -> Any:
        """Return the result of `call` to the plugin's function `helper`.

        It is known only if exactly one `return` outside exception handlers is reachable.
        """
        positional_values = [self.evaluate(argument, scope, arguments) for argument in call.args]
        keyword_values = {
            keyword.arg or "**": self.evaluate(keyword.value, scope, arguments)
            for keyword in call.keywords
        }
        function, code = helper.scope.node, helper.scope.text
        may_probe_release = (
            _RELEASE_PROBE.search(code)
            or "attr(" in code
            or any(map(self._is_release_version, positional_values))
        )
        if not may_probe_release:
            return UnknownValue.UNRELATED

        parameters = function.args.args[1:] if helper.is_bound else function.args.args
        names = (parameter.arg for parameter in parameters)
        helper_arguments = dict(zip(names, positional_values, strict=False)) | keyword_values
        match self._find_normal_returns(helper.scope):
            case [statement]:
                result = self.evaluate(statement.value, helper.scope, helper_arguments)
            case _:
                result = UnknownValue.UNRELATED
        mentions_upstream = any(package in code.lower() for package in self._release.packages)
        is_release_probe = mentions_upstream and _RELEASE_PROBE.search(function.name)
        if result is UnknownValue.UNRELATED and is_release_probe:
            return UnknownValue.UNDECIDABLE
        return result

    def _find_normal_returns(self, function: Scope) -> list[ast.Return]:
        """Return the reachable `return` statements of `function` outside exception handlers."""
        sites = [
            find_site(statement, function.module)
            for statement in iter_scope_statements(function.node)
            if isinstance(statement, ast.Return)
        ]
        return [site.node for site in sites if self._may_run(site) and not _is_in_handler(site)]

    def _is_release_version(self, value: Any) -> bool:
        return isinstance(value, str | Version) and str(value) == str(self._release.version)


def _convert_display_to_tuple(node: ast.expr) -> ast.expr:
    """Return a list or set display as a tuple, which the evaluator supports."""
    return ast.Tuple(node.elts) if isinstance(node, ast.List | ast.Set) else node


def _compare_chain(operators: list[ast.cmpop], values: Sequence[Any]) -> bool:
    return all(
        _COMPARISONS[type(comparison)](left, right)
        for comparison, (left, right) in zip(operators, pairwise(values), strict=True)
    )


def _is_in_handler(site: NodeSite) -> bool:
    parents = (parent for _, parent in site.iter_child_parent_pairs())
    return any(isinstance(parent, ast.ExceptHandler) for parent in parents)
