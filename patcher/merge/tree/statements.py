"""The statement tree: a lossless tree of a module's logical lines.

A compound statement has one node for each clause. `elif`, `else`, `except` and `finally` are
siblings of the clause that they continue, so turning an `if` into an `elif` changes only one node.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from patcher.syntax.nodes import get_dotted_name
from patcher.syntax.tokens import (
    IndentedText,
    find_comments,
    normalize_tokens,
    strip_comments,
    strip_comments_and_strings,
)

type Tokens = tuple[str, ...]

EMPTY_TEXT = IndentedText("", "")
_STOP_WORDS = frozenset({"self", "if", "def", "class", *"-+*/%<>=!"})
_CONTINUATION_KEYWORD = re.compile(r"\s*(elif|else|except|finally)\b")
_TEXT_TOKEN = re.compile(r"\w+|[^\w\s#'\"]")


class StatementKind(StrEnum):
    """The value of a definition or a clause is its keyword."""

    MODULE = "module"
    COMMENT = "comment"
    """A paragraph of comment lines that is not attached to a statement."""
    DOCSTRING = "docstring"
    """Any statement that is only a string literal."""
    IMPORT = "import"
    SIMPLE = "simple"
    """Any other statement without a block, or several that share a line."""
    FUNCTION = "def"
    CLASS = "class"
    IF = "if"
    """Also `elif`."""
    ELSE = "else"
    FOR = "for"
    WHILE = "while"
    WITH = "with"
    TRY = "try"
    EXCEPT = "except"
    FINALLY = "finally"
    MATCH = "match"
    CASE = "case"
    OTHER_CLAUSE = "other clause"
    """A clause whose keyword is not on its first line, because of a backslash."""


_DEFINITION_KINDS = frozenset({StatementKind.FUNCTION, StatementKind.CLASS})
_TEXT_KINDS = frozenset({StatementKind.COMMENT, StatementKind.DOCSTRING})
_KINDS_WITH_SUBJECT = _DEFINITION_KINDS | {StatementKind.IMPORT, StatementKind.SIMPLE}
NAMESPACE_KINDS = frozenset({StatementKind.MODULE, StatementKind.CLASS})
"""The scopes whose statements mostly declare names, so that their order matters little."""
FINAL_CLAUSE_KINDS = frozenset({StatementKind.ELSE, StatementKind.FINALLY})
"""The clauses that a compound statement has at most once, at its end."""


@dataclass(eq=False, repr=False, kw_only=True)
class StatementNode:
    """A module, a simple statement, a clause or a comment. Nodes compare by identity."""

    kind: StatementKind
    leading_trivia: IndentedText = EMPTY_TEXT
    """The blank lines and comments above the node. For a module, the blank lines at its end."""
    header: IndentedText = EMPTY_TEXT
    """The whole of a simple statement, or a clause up to its colon, with any decorators."""
    ast_node: Any = None
    """None for a comment, `else` and `finally`."""
    line_number: int = 0
    path: str = ""
    parent: StatementNode | None = None
    children: list[StatementNode] = field(default_factory=list)
    source_text: str = ""
    """The leading trivia, header and children as they were parsed. Edits do not update it."""
    documented_name: str = ""
    """For a docstring that follows an assignment, such as that of a field, the assigned name."""

    @property
    def indent(self) -> str:
        return self.header.indent

    @property
    def is_definition(self) -> bool:
        return self.kind in _DEFINITION_KINDS

    @property
    def is_function(self) -> bool:
        return self.kind is StatementKind.FUNCTION

    @property
    def is_import(self) -> bool:
        return self.kind is StatementKind.IMPORT

    @property
    def is_comment(self) -> bool:
        return self.kind is StatementKind.COMMENT

    @property
    def is_docstring(self) -> bool:
        return self.kind is StatementKind.DOCSTRING

    @property
    def is_code(self) -> bool:
        """Whether the node is neither a comment nor a docstring."""
        return self.kind not in _TEXT_KINDS

    @property
    def is_non_import_code(self) -> bool:
        return self.is_code and not self.is_import

    @property
    def is_continuation(self) -> bool:
        """Whether the node was parsed as `elif`, `else`, `except` or `finally`."""
        return starts_with_continuation(self.header.text)

    @property
    def has_continuation(self) -> bool:
        """Whether the next sibling is another clause of the same compound statement."""
        next_sibling = self.next_sibling
        return next_sibling is not None and next_sibling.is_continuation

    @cached_property
    def tokens(self) -> Tokens:
        """The header's normalized tokens, which are equal for headers that differ in format."""
        if not self.is_code:
            return tuple(_TEXT_TOKEN.findall(self.header.text))
        tokens = normalize_tokens(strip_comments(self.header.text))
        return ("if", *tokens[1:]) if self.kind is StatementKind.IF else tokens

    @cached_property
    def words(self) -> frozenset[str]:
        """The header's tokens, without operators and the most frequent keywords."""
        return frozenset(self.tokens) - _STOP_WORDS

    @cached_property
    def subtree_words(self) -> frozenset[str]:
        """The words of the node and its descendants, without those of comments and docstrings."""
        if not self.is_code:
            return frozenset()
        return self.words.union(*(child.subtree_words for child in self.children))

    @cached_property
    def descendant_tokens(self) -> frozenset[Tokens]:
        """The `tokens` of each descendant."""
        return frozenset(node.tokens for child in self.children for node in child.walk())

    @cached_property
    def identifiers(self) -> frozenset[str]:
        """The tokens of `source_text` outside its comments and strings."""
        return frozenset(normalize_tokens(strip_comments_and_strings(self.source_text)))

    @cached_property
    def leading_comments(self) -> tuple[str, ...]:
        return tuple(find_comments(self.leading_trivia.text))

    @cached_property
    def subject_name(self) -> str:
        """What the statement defines, assigns, imports from or calls, or else an empty string.

        For example `run`, `self.size`, `from os`, `logger.info()` or `return`.
        """
        match self.ast_node if self.kind in _KINDS_WITH_SUBJECT else None:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                return name
            case ast.ImportFrom(module, names, level):
                subject_name = f"from {'.' * level}{module or ''}"
                return f"{subject_name} *" if names[0].name == "*" else subject_name
            case ast.Assign([target, *_]) | ast.AnnAssign(target) | ast.AugAssign(target):
                return _format_expression(target)
            case ast.Expr(ast.Call(callee) | ast.Await(ast.Call(callee))):
                return _format_expression(callee) + "()"
            case ast.Return():
                return "return"
        return ""

    @property
    def enclosing_scope(self) -> StatementNode:
        """The nearest definition or module above the node, or the node itself if it is a root."""
        for ancestor in self.iter_ancestors():
            if ancestor.is_definition or not ancestor.parent:
                return ancestor
        return self

    @property
    def body_scope(self) -> StatementNode:
        """The scope in which the node's children run."""
        return self if self.is_definition else self.enclosing_scope

    @property
    def class_scope(self) -> StatementNode:
        """The nearest class that is or contains the node, or the node itself if there is none."""
        classes = (
            node for node in self.iter_self_and_ancestors() if node.kind is StatementKind.CLASS
        )
        return next(classes, self)

    @property
    def root(self) -> StatementNode:
        return self.parent.root if self.parent else self

    @property
    def symbol(self) -> str:
        """The qualified name of the nearest definition that is or contains the node."""
        names = [node.subject_name for node in self.iter_self_and_ancestors() if node.is_definition]
        return ".".join(reversed(names))

    @property
    def sibling_index(self) -> int:
        """The index of the node among its parent's children."""
        assert self.parent
        return self.parent.children.index(self)

    @property
    def next_sibling(self) -> StatementNode | None:
        if self.parent is None:
            return None
        siblings, index = self.parent.children, self.sibling_index + 1
        return siblings[index] if index < len(siblings) else None

    @property
    def previous_sibling(self) -> StatementNode | None:
        if self.parent is None:
            return None
        index = self.sibling_index
        return self.parent.children[index - 1] if index else None

    @property
    def header_code(self) -> str:
        """The header for a diagnostic: without its comments, unless it is only comments."""
        return strip_comments(self.header.text).strip() or self.header.text.strip()

    @property
    def display_name(self) -> str:
        """The node for a diagnostic: a module's path, a definition's symbol, or else its code."""
        if self.parent is None:
            return self.path
        return self.symbol if self.is_definition else self.header_code

    def iter_ancestors(self) -> Iterator[StatementNode]:
        """Yield the parent first and the root last."""
        node = self.parent
        while node:
            yield node
            node = node.parent

    def iter_self_and_ancestors(self) -> Iterator[StatementNode]:
        yield self
        yield from self.iter_ancestors()

    def walk(self) -> Iterator[StatementNode]:
        """Yield the node and its descendants, in source order."""
        yield self
        for child in self.children:
            yield from child.walk()

    def iter_scope_nodes(self) -> Iterator[StatementNode]:
        """Yield the descendants in source order, without entering nested definitions."""
        for child in self.children:
            yield child
            if not child.is_definition:
                yield from child.iter_scope_nodes()

    def find_child_containing(self, descendant: StatementNode) -> StatementNode:
        """Return the child that is `descendant` or one of its ancestors."""
        return next(node for node in descendant.iter_self_and_ancestors() if node.parent is self)


def starts_with_continuation(code: str) -> bool:
    """Return whether `code` starts with `elif`, `else`, `except` or `finally`."""
    return bool(_CONTINUATION_KEYWORD.match(code))


def filter_code(nodes: Sequence[StatementNode]) -> list[StatementNode]:
    """Return `nodes` without comments and docstrings."""
    return [node for node in nodes if node.is_code]


def find_common_ancestor(nodes: Sequence[StatementNode]) -> StatementNode | None:
    """Return the deepest proper ancestor of all `nodes`, or None if they are in different trees."""
    for ancestor in nodes[0].iter_ancestors():
        if all(ancestor in node.iter_ancestors() for node in nodes):
            return ancestor
    return None


def _format_expression(expression: ast.expr) -> str:
    try:
        return get_dotted_name(expression) or ast.unparse(expression)
    except RecursionError, ValueError:  # too deep, or an integer with too many digits
        return ""
