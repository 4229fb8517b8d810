"""Decide which names a module may provide, including dynamic names and built extensions."""

import ast
import re

from patcher.semantic.bindings import get_last_name
from patcher.semantic.program import Program
from patcher.semantic.scopes import ComprehensionNode, SourceModule
from patcher.semantic.sites import NodeSite, iter_sites
from patcher.syntax.nodes import FunctionNode

_BUILD_FILES = ("setup.py", "pyproject.toml", ".gitignore")
_DYNAMIC_GLOBALS = re.compile(
    r"globals\(\)(?!\.keys)"
    # Reading one public attribute from the module's own object defines nothing.
    r"|sys\.modules\[__name__(?!\]\.[^\W_]\w*+(?! *=(?!=)))"
)
_GETATTR_REPLACEMENT = re.compile(r"\b__getattr__ *=(?!.*\b__getattr__\b)")


def may_provide_name(module_name: str, name: str, site: NodeSite, program: Program) -> bool:
    """Return False only if the module certainly lacks `name` for the code at `site`."""
    module = program.get_module(module_name)
    if module is None or name.startswith("__"):
        return True
    bindings = module.scope.bindings
    if any(
        site.is_type_checking_only or not binding.is_type_checking_only
        for binding in bindings.get(name, ())
    ):
        return True
    submodule_name = f"{module_name}.{name}"
    return (
        program.has_module(submodule_name)
        or "*" in bindings
        or bool(_DYNAMIC_GLOBALS.search(module.source.text))
        or any(
            _may_return_attribute(binding.node, name, module)
            for binding in bindings.get("__getattr__", ())
        )
        or (module.path.endswith("__init__.py") and is_build_artifact(submodule_name, program))
    )


def is_build_artifact(module_name: str, program: Program) -> bool:
    """Return whether a build generates the module `module_name`, which `program` lacks.

    An sdist lacks such modules, for example `vllm._C`, but its build files mention them.
    """
    components = module_name.split(".")
    missing_index = next(
        index
        for index in range(len(components))
        if not program.has_module(".".join(components[: index + 1]))
    )
    missing_name = components[missing_index]
    if missing_name == "_version" or missing_name.endswith(("_pb2", "_pb2_grpc")):
        return True
    name_regex = "[./]".join(components[: missing_index + 1])
    parent_directory = "/".join(components[:missing_index])
    mention = re.compile(rf"\b{name_regex}\b|(?m:^/?{parent_directory}/\*$)".encode())
    files = program.files
    if any(content and mention.search(content) for content in map(files.read, _BUILD_FILES)):
        return True
    # The sources of a wheel have no build files, but RECORD lists the omitted libraries.
    record_paths = (path for path in files.list_paths() if path.endswith(".dist-info/RECORD"))
    return any(mention.search(files.read(path) or b"") for path in record_paths)


def _may_return_attribute(getattr_function: ast.AST, name: str, module: SourceModule) -> bool:
    """Return whether the module-level `__getattr__` may return a value for `name`.

    One that uses its parameter only as a key of the module's own tables, as `vllm.envs` does,
    provides only the names that occur as possible keys in the module.
    """
    if isinstance(getattr_function, ast.Global):
        # Wrapping the function, as in `__getattr__ = cache(__getattr__)`, adds no name.
        return bool(_GETATTR_REPLACEMENT.search(module.source.text))
    if not isinstance(getattr_function, ast.FunctionDef) or not getattr_function.args.args:
        return True
    if _is_possible_key(name, getattr_function, module):
        return True
    parameter = getattr_function.args.args[0].arg
    lookup_nodes: set[ast.AST] = set()
    for node in ast.walk(getattr_function):
        match node:
            case ast.Raise():
                lookup_nodes.update(ast.walk(node))
            case ast.If(ast.Compare(ast.Name(key_name), [ast.In()], [ast.Name(table_name)]), body):
                table_bindings = module.scope.bindings.get(table_name, [])
                if key_name == parameter and all(
                    _is_literal_assignment(binding.statement) for binding in table_bindings
                ):
                    for statement in body:
                        lookup_nodes.update(ast.walk(statement))
            case ast.Compare(key, _, [table]) | ast.Subscript(table, key):
                table_bindings = module.scope.bindings.get(get_last_name(table), [])
                if not any(isinstance(binding.node, ast.alias) for binding in table_bindings):
                    lookup_nodes.add(key)
    parameter_uses = {
        node
        for node in ast.walk(getattr_function)
        if isinstance(node, ast.Name) and node.id == parameter
    }
    return not parameter_uses or not parameter_uses <= lookup_nodes


def _is_possible_key(name: str, getattr_function: ast.FunctionDef, module: SourceModule) -> bool:
    """Return whether the string `name` occurs where it can become a key of a lookup table.

    That excludes a table's computed values, and other functions unless they modify a table.
    """
    global_names = {node.id for node in ast.walk(getattr_function) if isinstance(node, ast.Name)}
    table_names = "|".join(global_names & module.scope.bindings.keys())
    table_write = re.compile(rf"\b({table_names})(\[.*\] *=(?!=)|\.(add|append|update|setdefault))")
    for site in iter_sites(module, module.source.find_matching_lines(rf"""["']{name}["']""")):
        if isinstance(site.node, ast.Constant) and site.node.value == name:
            scope = site.scope
            while isinstance(scope.node, ComprehensionNode) and scope.parent:
                scope = scope.parent
            is_function = isinstance(scope.node, FunctionNode | ast.Lambda)
            if not is_function or scope.node is getattr_function or table_write.search(scope.text):
                return True
    return False


def _is_literal_assignment(statement: ast.AST) -> bool:
    return isinstance(getattr(statement, "value", None), ast.Dict | ast.Set | ast.List | ast.Tuple)
