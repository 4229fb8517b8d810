"""Compare the definition of an upstream symbol in two releases."""

import ast
import textwrap
from difflib import unified_diff
from itertools import islice

from patcher.semantic.definition_locator import DefinitionLocator
from patcher.semantic.hierarchy import find_instance_bindings
from patcher.semantic.program import Program
from patcher.semantic.scopes import SourceModule
from patcher.syntax.nodes import DefinitionNode, FunctionNode, get_line_range, is_bare_string
from patcher.syntax.source import split_lines
from patcher.verify.faults import FaultKind

_CONTEXT_LINE_COUNT = 2
_DIFF_HEADER_LINE_COUNT = 3
"""The two file headers and the first hunk header."""
_MAX_REMOVED_INTERFACE_LINES = 12


def render_compact_diff(old_text: str, new_text: str) -> str:
    """Return a unified diff without headers, with `...` between hunks."""
    lines = unified_diff(split_lines(old_text), split_lines(new_text), n=_CONTEXT_LINE_COUNT)
    body_lines = islice(lines, _DIFF_HEADER_LINE_COUNT, None)
    return "".join("...\n" if line.startswith("@@") else line for line in body_lines)


def render_symbol_diff(symbol: str, kind: FaultKind, old: Program, new: Program) -> str:
    """Return the diff of `symbol` from `old` to `new` that explains a finding of `kind`.

    A monkey patch or a call's result depends on the body. Other uses depend on the interface only.
    """
    include_body = kind in (FaultKind.PATCH, FaultKind.RESULT)
    old_text = _get_definition_text(symbol, old, include_body=include_body)
    new_text = _get_definition_text(symbol, new, include_body=include_body)
    if not new_text and not include_body:
        old_text = "".join(split_lines(old_text)[:_MAX_REMOVED_INTERFACE_LINES])
    if not old_text and old.has_module(symbol):
        old_text = f"# the module {symbol}\n"
    return render_compact_diff(old_text, new_text)


def has_symbol_changed(symbol: str, old: Program, new: Program) -> bool:
    """Return whether both programs define `symbol`, with different syntax trees."""
    old_code, new_code = (
        [_dump_without_docstrings(statement) for _, statement in _find_definitions(symbol, program)]
        for program in (old, new)
    )
    return bool(old_code and new_code) and old_code != new_code


def _dump_without_docstrings(node: ast.AST) -> list[str]:
    if not isinstance(node, DefinitionNode):
        return [ast.dump(node)]
    children = (child for child in ast.iter_child_nodes(node) if not is_bare_string(child))
    return [dump for child in children for dump in _dump_without_docstrings(child)]


def _find_definitions(symbol: str, program: Program) -> list[tuple[SourceModule, ast.stmt]]:
    """Return the statements that define the fully qualified `symbol`, following re-exports."""
    parts = symbol.split(".")
    for module_length in range(len(parts) - 1, 0, -1):
        if program.get_module(module_name := ".".join(parts[:module_length])):
            global_name, *member_names = parts[module_length:]
            break
    else:
        return []
    origin = DefinitionLocator(program, program).resolve_origin(module_name, global_name)
    if origin is None:
        return []
    module_name, global_name = origin
    if (module := program.get_module(module_name)) is None:
        return []

    scope, bindings = module.scope, module.scope.bindings[global_name]
    for name in member_names:
        if not bindings or not isinstance(bindings[-1].node, ast.ClassDef):
            return []
        scope = scope.get_child_scope(bindings[-1].node)
        bindings = scope.bindings.get(name) or [
            binding for binding, _ in find_instance_bindings(scope, name)[:1]
        ]
    statements = (binding.statement for binding in bindings)
    return [(module, statement) for statement in statements if isinstance(statement, ast.stmt)]


def _get_definition_text(symbol: str, program: Program, *, include_body: bool) -> str:
    texts = []
    for module, statement in _find_definitions(symbol, program):
        lines = get_line_range(statement) if include_body else _list_interface_lines(statement)
        text = "".join(module.source.lines[line - 1].rstrip() + "\n" for line in lines)
        texts.append(textwrap.dedent(text))
    return "".join(texts)


def _list_interface_lines(statement: ast.stmt) -> list[int]:
    """Return the lines of a definition's header. A class adds its fields and `__init__` header."""
    line_range = get_line_range(statement)
    if not isinstance(statement, DefinitionNode):
        return list(line_range)
    header_stop = max(get_line_range(statement.body[0]).start, statement.lineno + 1)
    lines = list(range(line_range.start, header_stop))
    if isinstance(statement, ast.ClassDef):
        for member in statement.body:
            is_initializer = isinstance(member, FunctionNode) and member.name == "__init__"
            if is_initializer or isinstance(member, ast.AnnAssign):
                lines += _list_interface_lines(member)
    return lines
