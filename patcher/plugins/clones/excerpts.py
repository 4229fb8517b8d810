"""Extract definitions from a parsed module as text, and splice text back into a module."""

import ast
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.merge import FunctionSource
from patcher.plugins.clones.functions import LONE_CARRIAGE_RETURN, FunctionText
from patcher.semantic.program import Program
from patcher.semantic.scopes import Scope, SourceModule
from patcher.semantic.sites import NodeSite, iter_sites
from patcher.syntax.nodes import DefinitionNode, FunctionNode, get_line_range
from patcher.syntax.source import ParsedSource, ParseError, Span
from patcher.syntax.tokens import IndentedText

type NodeReplacements = Mapping[ast.AST, str]
"""The text that replaces each of some nodes."""

_DEFAULT_INDENT_UNIT = "    "
_SUPER_CALL = re.compile(r"super\(.*?\)\.\w+")


class LineEdit(NamedTuple):
    lines: range
    """The one-based lines to replace. An empty range inserts `text` before its start."""
    text: str


def apply_line_edits(source: ParsedSource, edits: Iterable[LineEdit]) -> str:
    """Return the text of `source` after `edits`. Insertions at one line keep their order."""
    lines = list(source.lines)
    sorted_edits = sorted(edits, key=lambda edit: (edit.lines.start, edit.lines.stop))
    for edit in reversed(sorted_edits):
        lines[edit.lines.start - 1 : edit.lines.stop - 1] = [edit.text]
    return "".join(lines)


def get_function_at(module: SourceModule, line: int) -> Scope:
    """Return the function whose `def` is on `line`, where `extract_functions` found one."""
    if LONE_CARRIAGE_RETURN.search(module.source.text):
        raise ParseError("a line ends with a carriage return without a line feed")
    for site in iter_sites(module, [line]):
        if isinstance(site.node, FunctionNode) and site.node.lineno == line:
            return site.scope.get_child_scope(site.node)
    raise ParseError("a string literal contains the text of a function definition", line)


def parse_upstream_function(function: FunctionText, program: Program) -> Scope:
    """Return the scope of upstream's `function` in `program`, or raise `ParseError`."""
    module = program.get_module_at(program.files.to_tree_path(function.location.path))
    if module is None:
        raise ParseError(f"upstream's {function.location.path} cannot be parsed")
    return get_function_at(module, function.line)


def get_enclosing_name(function: Scope) -> str:
    """Return the name of the definition that encloses `function`, or a placeholder for a module."""
    return getattr(function.parent.node if function.parent else None, "name", "Module")


def find_free_names(statement: ast.stmt, scope: Scope) -> list[NodeSite]:
    """Return the reads in `statement` of names that `scope` or a scope around it binds."""
    reads = []
    for site in iter_sites(scope.module, list(get_line_range(statement))):
        is_read = isinstance(site.node, ast.Name) and isinstance(site.node.ctx, ast.Load)
        if not is_read or all(node is not statement for node, _ in site.iter_child_parent_pairs()):
            continue
        binding_scope = site.scope.find_binding_scope(site.node.id)
        # Walk outwards: the name is free if `scope` comes no later than its binding.
        current = site.scope
        while current.parent and current is not scope and current is not binding_scope:
            current = current.parent
        if binding_scope and current is scope:
            reads.append(site)
    return reads


def extract_statement(
    statement: ast.stmt,
    scope: Scope,
    new_name: str = "",
    replacements: NodeReplacements = frozendict(),
) -> FunctionSource:
    """Return the lines of `statement` after `replacements`. `new_name` renames a definition."""
    source, lines = scope.module.source, get_line_range(statement)
    edits = {source.get_span(node): text for node, text in replacements.items()}
    if new_name and isinstance(statement, DefinitionNode):
        edits[_get_name_span(statement, source)] = new_name
    offset = source.get_line_offset(lines.start)
    code = source.text[offset : source.get_line_offset(lines.stop)]
    for (start, end), text in sorted(edits.items(), reverse=True):
        code = code[: start - offset] + text + code[end - offset :]

    reads = find_free_names(statement, scope)
    indent = source.get_line_indent(statement.lineno)
    body_indent = source.get_line_indent(getattr(statement, "body", [statement])[-1].lineno)
    return FunctionSource(
        text=IndentedText(code.removesuffix("\n") + "\n", indent),
        free_names=frozenset(replacements.get(site.node, site.node.id) for site in reads),
        indent_unit=body_indent.removeprefix(indent) or _DEFAULT_INDENT_UNIT,
    )


def extract_function(
    function: Scope, new_name: str = "", replacements: NodeReplacements = frozendict()
) -> FunctionSource:
    assert function.parent
    return extract_statement(function.node, function.parent, new_name, replacements)


def check_new_super_calls(old_code: str, new_code: str) -> list[Diagnostic]:
    """Report each `super()` call that `new_code` adds, since it was written for another class."""
    new_calls = set(_SUPER_CALL.findall(new_code)) - set(_SUPER_CALL.findall(old_code))
    return [codes.SUPER_CALL_MOVED.create(call=call) for call in sorted(new_calls)]


def _get_name_span(definition: DefinitionNode, source: ParsedSource) -> Span:
    keyword = "class" if isinstance(definition, ast.ClassDef) else "def"
    keyword_end = source.text.index(keyword, source.get_span(definition).start) + len(keyword)
    start = source.text.index(definition.name, keyword_end)
    return Span(start, start + len(definition.name))
