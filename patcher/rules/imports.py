"""Add imports to the top of a file, in isort's order."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

import libcst as cst

from patcher.diagnostics.codes import rules as codes
from patcher.rules.comma_lists import CommaList
from patcher.rules.errors import InvalidRuleError, RuleConflictError
from patcher.rules.expressions import rewrite_span
from patcher.rules.file_editor import FileEditor
from patcher.rules.snippets import parse_losslessly
from patcher.rules.statements import insert_adjacent, insert_in_body
from patcher.rules.template import parse_statements, render_statements
from patcher.syntax.imports import (
    ImportedName,
    ImportNode,
    format_import,
    get_name_insertion_index,
    list_imported_names,
    plan_import_insertion,
)
from patcher.syntax.nodes import DefinitionNode, is_bare_string
from patcher.syntax.source import ParsedSource, ParseError, decode_source, parse_source


def add_imports(editor: FileEditor, code: str) -> None:
    """Add each name that the import statements in `code` import, unless the file has it."""
    for statement in parse_statements(render_statements(editor, code, "", {})):
        if not isinstance(statement, ImportNode):
            raise InvalidRuleError(
                f"{code!r} is not an import. Pass only import statements to add_import."
            )
        for name in list_imported_names(statement):
            _add_imported_name(editor, name)


def _add_imported_name(editor: FileEditor, new_name: ImportedName) -> None:
    tree = editor.source.tree
    body = [statement for statement in tree.body if not is_bare_string(statement)]
    # Only the leading imports are certain to run before the rest of the file.
    leading_imports = [
        statement
        for statement in takewhile(_has_only_imports, body)
        if isinstance(statement, ImportNode)
    ]
    if any(_already_imports(statement, new_name) for statement in leading_imports):
        editor.has_upstreamed_import = editor.has_upstreamed_import or _is_imported_by_release(
            editor, new_name
        )
        return
    if new_name.name != "*":
        _check_name_collision(editor.source, new_name)

    for statement in leading_imports:
        if isinstance(statement, ast.ImportFrom) and _can_extend(statement, new_name):
            _extend_statement(editor, statement, new_name)
            return

    text = format_import([new_name])
    package = editor.import_path.partition("/")[0]
    if position := plan_import_insertion(leading_imports, new_name, package):
        neighbor = leading_imports[position.neighbor_index]
        # Rendering drops a template's first newline, so two give one blank line.
        template = f"\n\n{text}" if position.starts_section else text
        insert_adjacent(editor, neighbor, template, {}, is_after=position.is_after)
    elif body:
        insert_adjacent(editor, body[0], f"{text}\n", {}, is_after=False)
    else:
        insert_in_body(editor, tree, text, {}, after=None)


def _already_imports(statement: ImportNode, new_name: ImportedName) -> bool:
    """Return whether `statement` makes `new_name` redundant.

    A lazy import does not replace an eager one, which may be needed for its side effects.
    """
    return any(name in (new_name, new_name.to_eager()) for name in list_imported_names(statement))


def _is_imported_by_release(editor: FileEditor, new_name: ImportedName) -> bool:
    with suppress(ParseError):
        body = parse_source(decode_source(editor.release_content or b"")[0]).tree.body
        imports = (statement for statement in body if isinstance(statement, ImportNode))
        return any(_already_imports(statement, new_name) for statement in imports)
    return False


def _has_only_imports(statement: ast.stmt) -> bool:
    """Return whether `statement` is an import, or a `try` that falls back to another import."""
    if isinstance(statement, ast.Try):
        nested_statements = (node for node in ast.walk(statement) if isinstance(node, ast.stmt))
        return all(isinstance(node, ImportNode | ast.Try) for node in nested_statements)
    return isinstance(statement, ImportNode)


def _can_extend(statement: ast.ImportFrom, new_name: ImportedName) -> bool:
    """Return whether `new_name` belongs in `statement`. isort keeps aliases and `*` separate."""
    return all(
        name.can_share_statement(new_name) and name.name != "*" and not name.alias
        for name in (new_name, *list_imported_names(statement))
    )


def _extend_statement(
    editor: FileEditor, statement: ast.ImportFrom, new_name: ImportedName
) -> None:
    code, span = editor.source.get_code(statement), editor.source.get_span(statement)
    module = parse_losslessly(code + "\n")
    node = cst.ensure_type(module.body[0], cst.SimpleStatementLine).body[0]
    assert isinstance(node, cst.ImportFrom | cst.LazyImportFrom)
    assert not isinstance(node.names, cst.ImportStar)
    opening_whitespace = module.code_for_node(node.lpar.whitespace_after) if node.lpar else ""
    closing_whitespace = module.code_for_node(node.rpar.whitespace_before) if node.rpar else ""
    name_list = CommaList.from_nodes(
        module, code, node.names, opening_whitespace, closing_whitespace
    )
    index = get_name_insertion_index(list_imported_names(statement), new_name)
    name_list.insert_item(index, new_name.name)
    rewrite_span(editor, statement, span, name_list.render_wrapped(editor, span), is_shared=True)


def _check_name_collision(source: ParsedSource, new_name: ImportedName) -> None:
    """Raise a conflict if a top-level statement binds the same name to something else."""
    for statement in source.tree.body:
        for bound_name, bound_target in _iter_bound_names(statement):
            if bound_name == new_name.bound_name and bound_target != new_name.bound_target:
                raise RuleConflictError(
                    codes.IMPORT_NAME_COLLISION.create(
                        line=statement.lineno,
                        imported_name=new_name.bound_target,
                        name=bound_name,
                        source_line=source.lines[statement.lineno - 1].strip(),
                    )
                )


def _iter_bound_names(statement: ast.stmt) -> Iterator[tuple[str, str | None]]:
    """Yield each name that `statement` binds, with the dotted name that it imports, if any."""
    if isinstance(statement, ImportNode):
        for name in list_imported_names(statement):
            yield name.bound_name, name.bound_target
    elif isinstance(statement, DefinitionNode):
        yield statement.name, None
    else:
        for target in getattr(statement, "targets", [getattr(statement, "target", None)]):
            if isinstance(target, ast.Name):
                yield target.id, None
