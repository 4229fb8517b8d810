"""Decode and parse Python files, and convert between nodes, lines and text offsets."""

import ast
import re
import tokenize
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from io import BytesIO, StringIO
from itertools import accumulate
from platform import python_version
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from patcher._util.operation_cache import cache_per_operation
from patcher.syntax.nodes import list_child_nodes

MAX_SOURCE_SIZE = 16 * 2**20
_CACHED_SOURCE_COUNT = 24


class ParseError(Exception):
    """A file cannot be decoded, parsed or compiled by this interpreter."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason, line)
        self.reason = reason
        self.line = line

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}" if self.line else self.reason


class Span(NamedTuple):
    """A half-open range of character offsets."""

    start: int
    end: int


class SourceEncoding(NamedTuple):
    """The codec and the line ending that turn decoded text back into a file's bytes."""

    name: str
    newline: str

    def encode(self, text: str) -> bytes:
        return text.replace("\n", self.newline).encode(self.name)


def decode_source(content: bytes) -> tuple[str, SourceEncoding]:
    """Return the text of the Python file `content`, and its encoding.

    CRLF becomes LF only if every line has it. Mixed line endings stay in the text, so that each
    line keeps its own.
    """
    try:
        codec, _ = tokenize.detect_encoding(BytesIO(content).readline)
        text = content.decode(codec)
    except (SyntaxError, UnicodeError) as error:
        raise ParseError(f"the content cannot be decoded: {error}") from None
    if "\r" in text and 0 < text.count("\r\n") == text.count("\n"):
        return text.replace("\r\n", "\n"), SourceEncoding(codec, "\r\n")
    return text, SourceEncoding(codec, "\n")


def compile_without_warnings(code: str | ast.Module, flags: int = 0) -> Any:
    """Compile `code`, suppressing warnings about upstream's code. Raise `ParseError` on failure."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return compile(code, "<source>", "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        raise ParseError(f"{error.msg} (for Python {python_version()})", error.lineno) from None
    except RecursionError, MemoryError:
        raise ParseError("the code is nested too deeply for Python's parser") from None
    except ValueError as error:
        raise ParseError(str(error)) from None


class ParsedSource:
    """The text of a Python file with its syntax tree. Line numbers are one-based."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_SOURCE_SIZE:
            raise ParseError(f"the size exceeds the limit of {MAX_SOURCE_SIZE >> 20} MiB")
        self.text = text
        self.tree: ast.Module = compile_without_warnings(text, ast.PyCF_ONLY_AST)

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def _line_offsets(self) -> list[int]:
        return [0, *accumulate(map(len, self.lines))]

    def get_line_offset(self, line: int) -> int:
        """Return the offset at which `line` starts."""
        return self._line_offsets[line - 1]

    def get_line_number(self, offset: int) -> int:
        """Return the line that contains `offset`, or the last line if `offset` is past the end."""
        return min(bisect_right(self._line_offsets, offset), len(self.lines))

    def find_matching_lines(self, regex: str) -> list[int]:
        """Return the sorted numbers of the lines on which a match of `regex` starts."""
        matches = re.finditer(regex, self.text)
        return sorted({self.get_line_number(match.start()) for match in matches})

    def get_line_indent(self, line: int) -> str:
        return get_indent(self.lines[line - 1])

    def get_span(self, node: Any) -> Span:
        """Return the offsets of `node`. The span of a definition starts after its decorators."""
        if isinstance(node, ast.Module):
            return Span(0, len(self.text))
        return Span(
            self._get_offset(node.lineno, node.col_offset),
            self._get_offset(node.end_lineno, node.end_col_offset),
        )

    def get_code(self, node: ast.AST) -> str:
        return self.text[slice(*self.get_span(node))]

    def parse_deferred_bodies(self, lines: list[int] | None = None) -> None:
        """Ensure that `tree` has the bodies of the functions on the sorted `lines`, or of all.

        This class parses everything at once. The incremental parser's subclass defers bodies.
        """

    def iter_node_paths(self, line: int) -> Iterator[tuple[ast.AST, ...]]:
        """Yield the path from the module to each node that spans `line`, parents first."""
        self.parse_deferred_bodies([line])
        pending: list[tuple[ast.AST, ...]] = [(self.tree,)]
        while pending:
            node_path = pending.pop()
            yield node_path
            pending += [(*node_path, child) for child in list_child_nodes([line], node_path[-1])]

    def get_node_path(self, node: ast.AST) -> tuple[ast.AST, ...]:
        """Return the nodes from the module down to `node`, inclusive."""
        node_paths = self.iter_node_paths(getattr(node, "lineno", 0))
        return next(node_path for node_path in node_paths if node_path[-1] is node)

    def _get_offset(self, line: int, utf8_column: int) -> int:
        column = len(self.lines[line - 1].encode()[:utf8_column].decode())
        return self.get_line_offset(line) + column


# Weak references only: this finds a source that something else still holds, and keeps none alive.
_live_sources: WeakValueDictionary[str, ParsedSource] = WeakValueDictionary()


@cache_per_operation(maxsize=_CACHED_SOURCE_COUNT)
def parse_source(text: str) -> ParsedSource:
    """Return the shared parse of `text`, since rules, merges and verification read one file."""
    source = _live_sources[text] = _live_sources.get(text) or ParsedSource(text)
    return source


def split_lines(text: str) -> list[str]:
    """Split `text` into lines with their endings, as Python's tokenizer does.

    `str.splitlines` would also split at a form feed.
    """
    return StringIO(text, newline="").readlines()


def get_indent(text: str) -> str:
    """Return the leading spaces and tabs of `text`."""
    return text[: len(text) - len(text.lstrip(" \t"))]
