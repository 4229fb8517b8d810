"""Compile a pattern, which is Python with `$name` captures and `...` wildcards, to syntax nodes."""

import ast
import keyword
import re
import textwrap
import tokenize
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from io import StringIO

from patcher._util.operation_cache import cache_per_operation
from patcher.rules.errors import InvalidRuleError
from patcher.syntax.nodes import FunctionNode
from patcher.syntax.source import ParsedSource, ParseError
from patcher.syntax.tokens import COMMENT_OR_UNPREFIXED_STRING

# Identifiers with this prefix stand for the syntax that Python's parser rejects.
_RESERVED_PREFIX = "__vpatch"
CAPTURE_PREFIX = f"{_RESERVED_PREFIX}_capture_"
ANY_ITEMS_NAME = f"{_RESERVED_PREFIX}_any_items"

_CAPTURE_OR_SKIPPED_TEXT = re.compile(
    rf"{COMMENT_OR_UNPREFIXED_STRING.pattern}|\$(?P<name>\w+)", re.DOTALL
)


class _EllipsisReplacement(StrEnum):
    """The valid syntax that stands for `...` in each kind of parenthesized list."""

    ARGUMENT = f"*{ANY_ITEMS_NAME}"
    PARAMETER = ANY_ITEMS_NAME


@dataclass(frozen=True, eq=False)
class CodePattern:
    text: str
    nodes: list[ast.AST]
    """One expression, or a sequence of statements."""

    @cached_property
    def prefilter_regex(self) -> str | None:
        """A regex that occurs in the text of every match, so that a search can skip other lines."""
        identifiers = [
            getattr(node, "id", None) or getattr(node, "attr", "")
            for node in ast.walk(self.nodes[0])
        ]
        # The parser normalizes non-ASCII identifiers, so their text may differ.
        literal_identifiers = [
            name for name in identifiers if name.isascii() and not name.startswith(_RESERVED_PREFIX)
        ]
        if longest_identifier := max(literal_identifiers, key=len, default=""):
            return longest_identifier
        is_string = isinstance(getattr(self.nodes[0], "value", None), str)
        return "[\"']" if is_string else None

    @cached_property
    def may_span_functions(self) -> bool:
        """Whether a match can depend on the body of a function that lacks `prefilter_regex`."""
        return any(
            isinstance(node, FunctionNode)
            or (isinstance(node, ast.Expr) and get_capture_name(node.value))
            for root in self.nodes
            for node in ast.walk(root)
        )

    def __str__(self) -> str:
        return " ".join(self.text.split())


@cache_per_operation(maxsize=None)
def compile_pattern(text: str) -> CodePattern:
    """Compile `text`. A header without a body, such as `if ready:`, matches any body."""
    code = encode_captures(textwrap.dedent(text).strip())
    if code.endswith(":"):
        code += " ..."
    try:
        body = ParsedSource(_encode_list_ellipses(code)).tree.body
    except (ParseError, SyntaxError, tokenize.TokenError) as error:
        raise InvalidRuleError(
            f"the pattern {text!r} is not valid Python: {error}. Correct the pattern."
        ) from None
    match body:
        case [ast.Expr(expression)]:
            nodes: list[ast.AST] = [expression]
        case _:
            nodes = [*body]
    if not nodes or is_wildcard(nodes[0]) or is_wildcard(nodes[-1]):
        raise InvalidRuleError(
            f"the pattern {text!r} is empty, or starts or ends with a wildcard. "
            "Start and end it with code."
        )
    return CodePattern(text, nodes)


def encode_captures(code: str) -> str:
    """Replace each `$name` outside strings and comments with a reserved identifier."""
    return _CAPTURE_OR_SKIPPED_TEXT.sub(
        lambda match: CAPTURE_PREFIX + match["name"] if match["name"] else match[0], code
    )


def get_capture_name(node: object) -> str | None:
    """Return `name` if `node` is the node or the identifier that encodes `$name`."""
    identifier = node.id if isinstance(node, ast.Name) else node
    if isinstance(identifier, str) and identifier.startswith(CAPTURE_PREFIX):
        return identifier.removeprefix(CAPTURE_PREFIX)
    return None


def is_wildcard(node: ast.AST) -> bool:
    """Return whether the expression or statement `node` is only `...` or a capture."""
    expression = node.value if isinstance(node, ast.Expr) else node
    return is_ellipsis(expression) or get_capture_name(expression) is not None


def is_ellipsis(node: object) -> bool:
    return isinstance(node, ast.Constant) and node.value is Ellipsis


def _encode_list_ellipses(code: str) -> str:
    """Replace `...` in argument and parameter lists.

    Python rejects it among parameters and after a keyword argument.
    """
    tokens = [
        token
        for token in tokenize.generate_tokens(StringIO(code).readline)
        if token.type not in (tokenize.NL, tokenize.COMMENT)
    ]
    # The replacement that applies inside each open bracket, innermost last.
    bracket_stack: list[_EllipsisReplacement | None] = []
    replacements = []
    for index, token in enumerate(tokens):
        preceding = [previous.string for previous in tokens[max(index - 2, 0) : index]]
        if token.string == "(":
            bracket_stack.append(_select_replacement(preceding))
        elif token.string in ("[", "{"):
            bracket_stack.append(None)
        elif token.string in (")", "]", "}") and bracket_stack:
            bracket_stack.pop()
        elif token.string == "..." and bracket_stack and bracket_stack[-1]:
            starts_item = preceding[-1] in ("(", ",")
            if starts_item:
                replacements.append((token.start, bracket_stack[-1]))
    lines = StringIO(code).readlines()
    for (line, column), replacement in reversed(replacements):
        text = lines[line - 1]
        lines[line - 1] = text[:column] + replacement + text[column + len("...") :]
    # After a parameter with a default, the replacement needs a default too.
    return re.sub(rf"(=[^()]*,\s*{ANY_ITEMS_NAME})\b", r"\1=0", "".join(lines))


def _select_replacement(preceding_tokens: list[str]) -> _EllipsisReplacement | None:
    """Return the replacement inside a `(` that follows at most two `preceding_tokens`."""
    if preceding_tokens[:-1] == ["def"]:
        return _EllipsisReplacement.PARAMETER
    token = preceding_tokens[-1] if preceding_tokens else ""
    ends_callee = token in (")", "]") or (token.isidentifier() and not keyword.iskeyword(token))
    return _EllipsisReplacement.ARGUMENT if ends_callee else None
