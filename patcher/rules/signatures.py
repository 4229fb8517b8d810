"""Edit the parameters and annotations of a function."""

import ast

import libcst as cst

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import rules as codes
from patcher.rules.comma_lists import CommaList
from patcher.rules.equivalence import is_same_code
from patcher.rules.errors import InvalidRuleError, RuleConflictError
from patcher.rules.existing_code import record_if_upstreamed
from patcher.rules.expressions import rewrite_span
from patcher.rules.file_editor import FileEditor
from patcher.rules.snippets import parse_losslessly
from patcher.rules.symbols import locate_at_node
from patcher.rules.template import render_expression
from patcher.syntax.nodes import FunctionNode, get_line_range
from patcher.syntax.source import ParsedSource, Span

_STUB_BODY = "pass\n"


class SignatureEditor:
    """Makes one edit to the header of `function`, which libcst parses without the body."""

    def __init__(self, editor: FileEditor, function: FunctionNode) -> None:
        source = editor.source
        self._editor, self._function = editor, function
        self._header_span = Span(source.get_span(function).start, _get_body_start(source, function))
        header = source.text[slice(*self._header_span)]
        self._module = parse_losslessly(header + _STUB_BODY)
        self._cst_function = cst.ensure_type(self._module.body[0], cst.FunctionDef)
        self._parameters = _list_parameters(self._cst_function)
        opening_whitespace = self._module.code_for_node(self._cst_function.whitespace_before_params)
        self._parameter_list = CommaList.from_nodes(
            self._module, header, self._parameters, opening_whitespace
        )

    def add_parameter(self, code: str, after: str | None) -> None:
        name = _parse_parameter(code).name.value
        if name in self._list_names():
            is_at_position = after is None or self._get_index(after) < self._get_index(name)
            if is_at_position and self._record_if_upstreamed(name, code):
                return
            raise self._build_conflict(codes.PARAMETER_EXISTS.create(parameter=name))
        if after is not None:
            index = self._get_index(after) + 1
        elif self._function.args.kwarg:
            index = len(self._parameters) - 1
        else:
            index = len(self._parameters)
        self._parameter_list.insert_item(index, code.strip())
        self._write_header()

    def change_parameter(self, name: str, code: str) -> None:
        _parse_parameter(code)  # only to validate it
        if self._record_if_upstreamed(name, code):
            return
        self._parameter_list.items[self._get_index(name)].code = code.strip()
        self._write_header()

    def remove_parameter(self, name: str) -> None:
        index = self._get_index(name)
        self._parameter_list.remove_item(index)
        items = self._parameter_list.items
        # A bare `*` is valid only if a keyword-only parameter follows it.
        follows_bare_star = index > 0 and items[index - 1].code == "*"
        if follows_bare_star and (index == len(items) or items[index].code.startswith("**")):
            self._parameter_list.remove_item(index - 1)
        self._write_header()

    def annotate_parameter(self, name: str, annotation: str) -> None:
        parameter = cst.ensure_type(self._parameters[self._get_index(name)], cst.Param)
        code = f"{parameter.star}{name}: {self._render_annotation(annotation)}"
        if parameter.default:
            code += f" = {self._module.code_for_node(parameter.default)}"
        self.change_parameter(name, code)

    def annotate_return(self, annotation: str) -> None:
        code, function = self._render_annotation(annotation), self._function
        returns = ast.parse(code, mode="eval").body

        def has_annotation(node: ast.AST) -> bool:
            return isinstance(node, FunctionNode) and is_same_code(returns, node.returns)

        if has_annotation(function) and record_if_upstreamed(
            self._editor, [function.returns], has_annotation
        ):
            return
        expression = cst.parse_expression(code)
        if old_returns := self._cst_function.returns:
            new_returns = old_returns.with_changes(annotation=expression)
        else:
            new_returns = cst.Annotation(expression)
        new_function = self._cst_function.with_changes(returns=new_returns)
        new_header = self._module.with_changes(body=[new_function]).code.removesuffix(_STUB_BODY)
        parameter_list = self._parameter_list
        text_before_suffix = parameter_list.render().removesuffix(parameter_list.suffix)
        parameter_list.suffix = new_header.removeprefix(text_before_suffix)
        self._write_header()

    def _record_if_upstreamed(self, name: str, code: str) -> bool:
        """Return whether the release's parameter `name` already is `code`, and record it if so."""
        try:
            new_function = ast.parse(f"def f({code}): pass").body[0]
        except SyntaxError:
            return False  # the edited file's parse reports it
        expected = _find_parameter(new_function, name)

        def has_parameter(node: ast.AST) -> bool:
            return bool(expected) and is_same_code(expected, _find_parameter(node, name))

        return has_parameter(self._function) and record_if_upstreamed(
            self._editor, _find_parameter(self._function, name)[:1], has_parameter
        )

    def _render_annotation(self, code: str) -> str:
        indent = self._editor.source.get_line_indent(self._function.lineno)
        return render_expression(self._editor, code, indent, {})

    def _list_names(self) -> list[str]:
        """Return the name of each list item, which is empty for a bare `*` or `/`."""
        return [node.name.value if isinstance(node, cst.Param) else "" for node in self._parameters]

    def _get_index(self, name: str) -> int:
        names = self._list_names()
        if name not in names:
            raise self._build_conflict(
                codes.PARAMETER_NOT_FOUND.create(
                    parameter=name, existing_parameters=list(filter(None, names))
                )
            )
        return names.index(name)

    def _build_conflict(self, diagnostic: Diagnostic) -> RuleConflictError:
        return RuleConflictError(locate_at_node(diagnostic, self._editor.source, self._function))

    def _write_header(self) -> None:
        # The comments between the header and the body must not count toward the line length.
        span, parameter_list = self._header_span, self._parameter_list
        before_colon, colon_and_newline, comments = parameter_list.suffix.partition(":\n")
        if colon_and_newline:
            parameter_list.suffix = f"{before_colon}:"
            span = Span(span.start, span.end - len(f"\n{comments}"))
        new_text = parameter_list.render_wrapped(self._editor, span)
        rewrite_span(self._editor, self._function, span, new_text)


def _get_body_start(source: ParsedSource, function: FunctionNode) -> int:
    """Return the offset of the first statement in `function`, or of that statement's decorator."""
    statement = function.body[0]
    first_line = get_line_range(statement).start
    if first_line < statement.lineno:
        return source.get_line_offset(first_line) + len(source.get_line_indent(first_line))
    return source.get_span(statement).start


def _find_parameter(function: ast.AST, name: str) -> list[object]:
    """Return the node, the stars and the default of the parameter `name`, or an empty list."""
    if not isinstance(function, FunctionNode):
        return []
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + [*arguments.defaults]
    named = zip(
        [*positional, *arguments.kwonlyargs], [*defaults, *arguments.kw_defaults], strict=True
    )
    parameters = [(node, "", default) for node, default in named]
    starred = [(arguments.vararg, "*"), (arguments.kwarg, "**")]
    parameters += [(node, stars, None) for node, stars in starred if node]
    return next(([*parameter] for parameter in parameters if parameter[0].arg == name), [])


def _list_parameters(function: cst.FunctionDef) -> list[cst.CSTNode]:
    """Return the items of the parameter list, including a bare `*` or `/`."""
    return list(function.params.children)


def _parse_parameter(code: str) -> cst.Param:
    try:
        function = cst.parse_statement(f"def f({code}): pass")
        (parameter,) = _list_parameters(cst.ensure_type(function, cst.FunctionDef))
        return cst.ensure_type(parameter, cst.Param)
    except cst.ParserSyntaxError, ValueError:
        raise InvalidRuleError(
            f"{code!r} is not exactly one parameter. Write one such as 'size: int = 0'."
        ) from None
