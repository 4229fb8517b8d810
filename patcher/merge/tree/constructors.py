"""Recognize the classes of a module whose instantiation affects nothing but the new instance."""

import ast

from patcher.merge.tree.effects import is_pure_call
from patcher.merge.tree.statements import StatementKind, StatementNode
from patcher.syntax.nodes import FunctionNode, get_dotted_name

_CONSTRUCTION_METHODS = ("__init__", "__new__", "__set_name__", "__setattr__")


def is_plain_class(name: str, module: StatementNode) -> bool:
    """Return whether `module` defines the class `name` and its bases, and they only set fields."""
    pending, visited_names = [name], set()
    while pending:
        if (name := pending.pop()) in visited_names:
            continue
        visited_names.add(name)
        definitions = [node for node in module.children if node.subject_name == name]
        if [node.kind for node in definitions] != [StatementKind.CLASS]:
            return False
        class_node: ast.ClassDef = definitions[0].ast_node
        methods = [
            member
            for member in class_node.body
            if isinstance(member, FunctionNode) and member.name in _CONSTRUCTION_METHODS
        ]
        if class_node.decorator_list or class_node.keywords:
            return False
        if any(_has_external_effect(node) for method in methods for node in ast.walk(method)):
            return False
        pending += map(get_dotted_name, class_node.bases)
    return True


def _has_external_effect(node: ast.AST) -> bool:
    match node:
        case ast.Call():
            return not is_pure_call(node)
        case ast.Attribute(ast.Name("self"), _, ast.Store()):
            return False
        case ast.Attribute(_, _, context) | ast.Subscript(_, _, context):
            return not isinstance(context, ast.Load)
    return isinstance(node, ast.Global | ast.Nonlocal | ast.AugAssign)
