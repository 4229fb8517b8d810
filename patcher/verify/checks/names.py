"""Check for names that are undefined or unbound when they are read."""

import ast
from collections.abc import Iterator
from typing import Any

from patcher.diagnostics.codes import verify as codes
from patcher.fs.python_versions import PythonVersion
from patcher.semantic.bindings import Binding
from patcher.semantic.declarations import parse_annotation
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.sites import NodeSite
from patcher.syntax.nodes import DefinitionNode, FunctionNode, get_line_range
from patcher.verify.faults import CheckFinding, FaultKind
from patcher.verify.target_python import get_missing_builtin_version, is_builtin

type _LineAndColumn = tuple[int, int]

_IMPLICIT_NAMES = frozenset(
    {"__annotations__", "__class__", "__file__", "__module__", "__path__", "__qualname__"}
)
_DEFERRED_ANNOTATIONS_VERSION = PythonVersion(3, 14)


def check_name(site: NodeSite, resolver: Resolver) -> Iterator[CheckFinding]:
    """Check a name, or the names in a string annotation."""
    node, parent = site.node, site.parent and site.parent.node
    python = resolver.program.files.python_version
    is_string = isinstance(node, ast.Constant) and isinstance(node.value, str)
    if is_string and _is_annotation_of(node, parent):
        for inner_node in ast.walk(parse_annotation(node.value) or node):
            if isinstance(inner_node, ast.Name) and _is_undefined(inner_node.id, site, python):
                yield _build_undefined_finding(inner_node.id, python)
    if not isinstance(node, ast.Name):
        return
    if isinstance(node.ctx, ast.Store) and not isinstance(parent, ast.AugAssign):
        return
    name = node.id
    binding_scope = site.scope.find_binding_scope(name)
    if _is_undefined(name, site, python):
        yield _build_undefined_finding(name, python)
    # A global that shadows a builtin has the builtin's value until it is assigned.
    elif binding_scope and not (binding_scope.parent is None and is_builtin(name, python)):
        bindings = binding_scope.bindings[name]
        if all(binding.is_type_checking_only for binding in bindings):
            code = codes.TYPE_CHECKING_NAME
        elif _is_read_before_assignment(site, binding_scope, bindings):
            code = codes.UNBOUND_NAME
        else:
            return
        if is_evaluated_at_runtime(site, python):
            yield CheckFinding(FaultKind.UNSET, name, code.create(name=name))


def is_evaluated_at_runtime(site: NodeSite, python: PythonVersion | None) -> bool:
    """Return whether an unbound name at `site` would raise an unhandled error on `python`."""
    for child, parent in site.iter_child_parent_pairs():
        if isinstance(parent, ast.TypeAlias):
            return False
        if _is_annotation_of(child, parent):
            if python and python >= _DEFERRED_ANNOTATIONS_VERSION:
                return False
            is_local_variable = isinstance(parent, ast.AnnAssign) and isinstance(
                site.scope.node, FunctionNode
            )
            if is_local_variable or _has_future_annotations(site.scope.module.scope):
                return False
    return not site.is_type_checking_only and not site.catches_exception(
        "NameError", "UnboundLocalError"
    )


def _build_undefined_finding(name: str, python: PythonVersion | None) -> CheckFinding:
    version = get_missing_builtin_version(name, python)
    diagnostic = codes.UNDEFINED_NAME.create(name=name, python_version=version and str(version))
    return CheckFinding(FaultKind.UNDEFINED, name, diagnostic)


def _is_undefined(name: str, site: NodeSite, python: PythonVersion | None) -> bool:
    if site.scope.find_binding_scope(name) or is_builtin(name, python) or name in _IMPLICIT_NAMES:
        return False
    if get_missing_builtin_version(name, python) and _is_behind_version_check(site):
        return False
    type_parameter_names = (
        type_parameter.name
        for _, parent in site.iter_child_parent_pairs()
        for type_parameter in getattr(parent, "type_params", ())
    )
    return not (
        _has_dynamic_globals(site.scope.module.scope)
        or name in type_parameter_names
        or site.catches_exception("NameError")
    )


def _is_behind_version_check(site: NodeSite) -> bool:
    return any(
        isinstance(parent, ast.If | ast.IfExp) and "version_info" in ast.unparse(parent.test)
        for _, parent in site.iter_child_parent_pairs()
    )


def _is_annotation_of(node: ast.AST, parent: Any) -> bool:
    return node in (getattr(parent, "annotation", None), getattr(parent, "returns", None))


def _has_future_annotations(module_scope: Scope) -> bool:
    bindings = module_scope.bindings.get("annotations", [])
    return any(getattr(binding.statement, "module", "") == "__future__" for binding in bindings)


def _is_read_before_assignment(
    site: NodeSite, binding_scope: Scope, bindings: list[Binding]
) -> bool:
    # A class body runs immediately, as part of its enclosing scope. A function body runs later.
    executing_scope = site.scope
    while (
        executing_scope is not binding_scope and executing_scope.is_class and executing_scope.parent
    ):
        executing_scope = executing_scope.parent
    if executing_scope is not binding_scope or binding_scope.is_class:
        return False
    assignment_positions = [
        _get_assignment_position(binding)
        for binding in bindings
        if not isinstance(binding.statement, ast.AugAssign)
    ]
    read_position = (site.node.lineno, site.node.col_offset)
    if assignment_positions and min(assignment_positions) <= read_position:
        return False
    is_module = binding_scope.parent is None
    if "nonlocal " in binding_scope.text or (is_module and _has_dynamic_globals(binding_scope)):
        return False
    # In a loop, an earlier iteration may have run an assignment that is further down.
    for _, parent in site.iter_child_parent_pairs():
        if parent is binding_scope.node:
            break
        if isinstance(parent, ast.For | ast.AsyncFor | ast.While):
            read_position = (get_line_range(parent).stop, 0)
    return all(position > read_position for position in assignment_positions)


def _get_assignment_position(binding: Binding) -> _LineAndColumn:
    """Return the position in the text from which `binding` is in effect."""
    node, statement, _ = binding
    if isinstance(statement, ast.NamedExpr | ast.comprehension | ast.Global):
        return 0, 0  # these do not run in textual order
    if isinstance(statement, ast.Assign | ast.AnnAssign) or isinstance(node, DefinitionNode):
        return statement.end_lineno, statement.end_col_offset
    return node.lineno, node.col_offset


def _has_dynamic_globals(module_scope: Scope) -> bool:
    return "*" in module_scope.bindings or "globals()" in module_scope.text
