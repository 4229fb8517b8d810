"""`Code`, the object through which a rule searches and edits upstream's code.

The editing modules that load libcst are imported lazily, because libcst is slow to import.
"""

import ast
import re
import textwrap
from typing import Any

lazy from libcst import CSTTransformer

from patcher.rules import mismatch_reports, statements
from patcher.rules.anchor import Anchor
from patcher.rules.errors import InvalidRuleError, RuleConflictError
from patcher.rules.expressions import replace_expression
from patcher.rules.pattern import compile_pattern
from patcher.rules.pattern_matcher import PatternMatch, find_matches
from patcher.rules.statement_spans import get_enclosing_statement
from patcher.rules.symbols import find_definitions
from patcher.rules.template import CaptureAnchors, CodeTemplate
from patcher.syntax.nodes import FunctionNode, is_bare_string
lazy from patcher.rules.calls import add_argument, get_argument_value, remove_argument
lazy from patcher.rules.imports import add_imports
lazy from patcher.rules.operands import remove_operand
lazy from patcher.rules.signatures import SignatureEditor
lazy from patcher.rules.transform import apply_transformer

_NodeWithBody = (
    ast.Module
    | ast.ClassDef
    | FunctionNode
    | ast.If
    | ast.While
    | ast.Try
    | ast.For
    | ast.AsyncFor
    | ast.With
    | ast.AsyncWith
)


class Code:
    """A file, a definition, statements or an expression. Each edit takes effect immediately."""

    def __init__(self, anchor: Anchor, captures: CaptureAnchors, pattern: str = "") -> None:
        """`pattern` is the one that matched this code, if any."""
        self._anchor = anchor
        self._pattern = pattern
        self._editor = anchor.editor
        self._captures = captures

    # Searching

    def find(self, pattern: str) -> Code:
        """Return the only match of `pattern` in this code. None or several are a conflict."""
        return self.find_all(pattern, count=1)[0]

    def find_all(self, pattern: str, count: int | None = None) -> list[Code]:
        """Return every match of `pattern`. There must be exactly `count`, or else at least one."""
        compiled_pattern, roots = compile_pattern(pattern), self._anchor.resolve_nodes()
        matches = find_matches(compiled_pattern, self._editor.source, roots)
        if not matches:
            raise RuleConflictError(
                mismatch_reports.report_missing_pattern(self._editor, compiled_pattern, roots)
            )
        if count is not None and count != len(matches):
            raise RuleConflictError(
                mismatch_reports.report_wrong_match_count(
                    self._editor, compiled_pattern, roots, matches, count
                )
            )
        return [self._wrap_match(match, pattern) for match in matches]

    def has(self, pattern: str) -> bool:
        """Return whether `pattern` matches, to choose between variants of upstream's code."""
        compiled_pattern = compile_pattern(pattern)
        source, roots = self._editor.source, self._anchor.resolve_nodes()
        return bool(find_matches(compiled_pattern, source, roots))

    def symbol(self, name: str) -> Code:
        """Return the definition with the dotted `name` inside this file, class or function."""
        return Code(Anchor(self._editor, [self._find_definition(name)]), self._captures)

    def __getitem__(self, capture: str) -> Code:
        """Return the code that `$capture` matched."""
        if not isinstance(anchor := self._captures.get(capture), Anchor):
            raise InvalidRuleError(
                f"the pattern captures no expression or statement as ${capture}. "
                "Add that capture to the pattern."
            )
        return Code(anchor, self._captures)

    @property
    def text(self) -> str:
        """The current source text of this code."""
        nodes, source = self._anchor.resolve_nodes(), self._editor.source
        return source.text[source.get_span(nodes[0]).start : source.get_span(nodes[-1]).end]

    # Statements and expressions

    def insert_before(self, code: CodeTemplate) -> None:
        """Insert `code` above this statement, or the enclosing one, and above its comment."""
        first_statement = self._get_statements()[0]
        statements.insert_adjacent(
            self._editor,
            first_statement,
            code,
            self._captures_with_it,
            is_after=False,
            is_matched=True,
        )

    def insert_after(self, code: CodeTemplate) -> None:
        """Insert `code` below this statement, or the enclosing one."""
        last_statement = self._get_statements()[-1]
        statements.insert_adjacent(
            self._editor,
            last_statement,
            code,
            self._captures_with_it,
            is_after=True,
            is_matched=True,
        )

    def replace(self, code: CodeTemplate) -> None:
        """Replace this code with `code`, in which `$it` is the old code."""
        if isinstance(code, str) and code.strip() in ("$it", self._pattern.strip() or "$it"):
            return  # this changes nothing on any release, so it is no sign of an upstreamed edit
        node = self._anchor.resolve_nodes()[0]
        if self._is_subexpression(node):
            new_node = replace_expression(self._editor, node, code, self._captures_with_it)
            self._anchor = Anchor(self._editor, [new_node])
        else:
            self._replace_statements(code, self._captures_with_it)

    def wrap(self, header: str) -> None:
        """Indent the statement under `header`, such as `if ready:` or `with lock:`."""
        if not header.rstrip().endswith(":"):
            raise InvalidRuleError(
                f"the header {header!r} does not end in ':'. "
                "Add the colon, or use replace with $it."
            )
        body = Anchor(self._editor, self._get_statements())
        self._replace_statements(f"{header.strip()}\n    $it", {**self._captures, "it": body})

    def remove(self) -> None:
        """Delete these statements, or this operand of an `and` or an `or`."""
        node = self._anchor.resolve_nodes()[0]
        if self._is_subexpression(node):
            remove_operand(self._editor, node)
        else:
            statements.remove_statements(self._editor, self._get_statements())

    def prepend(self, code: CodeTemplate) -> None:
        """Insert `code` at the start of the body, below any docstring."""
        parent = self._require_node(_NodeWithBody, "a block")
        statements.insert_in_body(self._editor, parent, code, self._captures, after=None)

    def append(self, code: CodeTemplate) -> None:
        """Insert `code` at the end of the body."""
        parent = self._require_node(_NodeWithBody, "a block")
        last_statement = parent.body[-1] if parent.body else None
        statements.insert_in_body(self._editor, parent, code, self._captures, after=last_statement)

    # Classes and files

    def add_method(self, code: CodeTemplate, after: str | None = None) -> None:
        """Insert `code` below the method named `after`, or at the end of the class."""
        class_node = self._require_node(ast.ClassDef, "a class")
        neighbor = self._find_definition(after) if after else class_node.body[-1]
        statements.insert_adjacent(self._editor, neighbor, code, self._captures, is_after=True)

    def add_field(self, code: CodeTemplate) -> None:
        """Insert `code` below the last field of the class, and below that field's docstring."""
        class_node = self._require_node(ast.ClassDef, "a class")
        neighbor = previous_statement = None
        for statement in class_node.body:
            is_field = isinstance(statement, ast.AnnAssign | ast.Assign)
            if is_field or (is_bare_string(statement) and previous_statement is neighbor):
                neighbor = statement
            previous_statement = statement
        statements.insert_in_body(self._editor, class_node, code, self._captures, after=neighbor)

    def add_import(self, code: str) -> None:
        """Add the imports in `code` to the top of the file, except those that it already has."""
        add_imports(self._editor, code)

    def create(self, content: CodeTemplate) -> None:
        """Create the rule's file. It is a conflict if the file exists with other content."""
        if isinstance(content, str):
            self._editor.create_file(textwrap.dedent(content).removeprefix("\n").encode())
        elif content.symbol:
            raise InvalidRuleError(
                f"create takes a whole file, but got the symbol {content.symbol}. "
                "Remove the symbol from added(...)."
            )
        else:
            self._editor.create_file(content.read_file(self._editor.context.set_directory))

    # Functions

    def add_parameter(self, code: str, after: str | None = None) -> None:
        """Insert a parameter after the one named `after`, or else last but before `**kwargs`."""
        self._create_signature_editor().add_parameter(code, after)

    def change_parameter(self, name: str, code: str) -> None:
        """Replace the parameter `name`, with its annotation and default, by `code`."""
        self._create_signature_editor().change_parameter(name, code)

    def remove_parameter(self, name: str) -> None:
        self._create_signature_editor().remove_parameter(name)

    def annotate(self, parameter: str, annotation: str) -> None:
        """Add or replace the annotation of `parameter`."""
        self._create_signature_editor().annotate_parameter(parameter, annotation)

    def annotate_return(self, annotation: str) -> None:
        """Add or replace the return annotation."""
        self._create_signature_editor().annotate_return(annotation)

    # Calls

    def add_argument(self, code: str) -> None:
        """Add `value` after the positional arguments, or `name=value` after the keywords."""
        call = self._require_node(ast.Call, "a call")
        is_arity_fixed = bool(self._pattern) and "..." not in self._pattern
        add_argument(self._editor, call, code, self._captures, is_arity_fixed=is_arity_fixed)

    def change_argument(self, key: str | int, code: str) -> None:
        """Set the argument with the keyword or position `key`. In `code`, `$it` is its value."""
        value = get_argument_value(self._editor, self._require_node(ast.Call, "a call"), key)
        Code(Anchor(self._editor, [value]), self._captures).replace(code)

    def remove_argument(self, key: str | int) -> None:
        """Remove the argument with the keyword or position `key`."""
        remove_argument(self._editor, self._require_node(ast.Call, "a call"), key)

    # Arbitrary edits

    def transform(self, transformer: CSTTransformer) -> None:
        """Run the libcst `transformer`, which receives these statements as a module."""
        nodes = self._anchor.resolve_nodes()
        is_file = isinstance(nodes[0], ast.Module)
        apply_transformer(self._editor, nodes if is_file else self._get_statements(), transformer)

    @property
    def _captures_with_it(self) -> CaptureAnchors:
        return {**self._captures, "it": self._anchor}

    def _wrap_match(self, match: PatternMatch, pattern: str) -> Code:
        captures = dict(self._captures)
        for name, value in match.captures.items():
            if isinstance(value, str):
                captures[name] = value
            else:
                captures[name] = Anchor(self._editor, value if isinstance(value, list) else [value])
        return Code(Anchor(self._editor, match.nodes), captures, pattern)

    def _find_definition(self, name: str) -> Any:
        parent, source = self._anchor.resolve_nodes()[0], self._editor.source
        # The definition may be nested in a function whose body has not been parsed yet.
        last_component = re.escape(name.strip(".").rpartition(".")[2])
        source.parse_deferred_bodies(source.find_matching_lines(rf"{last_component}\b\s*[(:\[\\]"))
        definitions = find_definitions(parent, name)
        if len(definitions) != 1:
            raise RuleConflictError(
                mismatch_reports.report_unresolved_symbol(self._editor, parent, name, definitions)
            )
        return definitions[0]

    def _get_statements(self) -> list[ast.stmt]:
        """Return these statements, or the statement that encloses this expression."""
        nodes = self._anchor.resolve_nodes()
        if isinstance(nodes[0], ast.Module):
            raise InvalidRuleError(
                "this edit needs a statement, but got the whole file. Use find first, or append."
            )
        return [get_enclosing_statement(self._editor.source, node) for node in nodes]

    def _replace_statements(self, code: CodeTemplate, captures: CaptureAnchors) -> None:
        new_statements = statements.replace_statements(
            self._editor, self._get_statements(), code, captures
        )
        # Anchoring the expression lets a replaced call take further edits to its arguments.
        match new_statements:
            case [ast.Expr(expression)]:
                self._anchor = Anchor(self._editor, [expression])
            case _:
                self._anchor = Anchor(self._editor, new_statements)

    def _is_subexpression(self, node: ast.AST) -> bool:
        """Return whether `node` is an expression that is not a statement by itself."""
        return isinstance(node, ast.expr) and not isinstance(
            self._editor.source.get_node_path(node)[-2], ast.Expr
        )

    def _require_node(self, node_type: Any, description: str) -> Any:
        """Return this code's only node, which must be of `node_type`, described for the error."""
        nodes = self._anchor.resolve_nodes()
        if len(nodes) > 1 or not isinstance(nodes[0], node_type):
            location = mismatch_reports.describe_nodes(self._editor, nodes)
            raise InvalidRuleError(
                f"{location} is not {description}. Select {description} with find or symbol."
            )
        return nodes[0]

    def _create_signature_editor(self) -> SignatureEditor:
        return SignatureEditor(self._editor, self._require_node(FunctionNode, "a function"))
