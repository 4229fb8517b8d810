"""The state of one file while a rule edits it: its text, its syntax tree and its ownership map."""

import ast
import re
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from patcher._util.line_diff import diff_lines, map_line_number
from patcher.diagnostics import Diagnostic, DiagnosticCode
from patcher.diagnostics.codes import rules as codes
from patcher.diagnostics.codes.engine import SAME_INSERTION_POINT, SAME_STATEMENT
from patcher.ownership_map import OwnedSpan, OwnershipMap, RangeEdit
from patcher.rules.errors import MissingFileError, RuleConflictError
from patcher.rules.incremental_parser import reparse_source
from patcher.rules.symbols import get_qualified_name
from patcher.syntax.layout import DEFAULT_LINE_LENGTH
from patcher.syntax.source import (
    ParsedSource,
    ParseError,
    SourceEncoding,
    Span,
    decode_source,
    parse_source,
    split_lines,
)

_DEFAULT_INDENT_UNIT = "    "
_FIRST_BODY_INDENT = re.compile(r"^(?:def|class) .*:\r?\n\s*?^([ \t]+)\S", re.MULTILINE)
# A file uses the wide limit if more than the given percentage of its lines are long.
_WIDE_LINE_LENGTH = 120
_LONG_LINE_LENGTH = 100
_MAX_LONG_LINE_PERCENT = 1


@dataclass(frozen=True)
class RuleContext:
    """The set whose rules are running."""

    set_name: str
    required_sets: frozenset[str]
    set_directory: Path


class InsertedStatement(NamedTuple):
    """A statement that a rule added to the scope `symbol`, which already had a copy of it."""

    symbol: str
    statement: ast.stmt


@dataclass
class FileEditor:
    """Applies one rule's text edits to one file, and records overlaps with unrelated sets."""

    context: RuleContext
    import_path: str
    _: KW_ONLY
    release_content: bytes | None
    """The file in the pristine release."""
    initial_content: bytes | None
    """The file before this rule, with the edits of earlier rules and sets."""
    ownership: OwnershipMap
    cached_source: ParsedSource | None = None
    """The latest parse of any version of the file, from which the next is derived."""
    edits: list[RangeEdit] = field(default_factory=list, init=False)
    is_created_by_rule: bool = field(default=False, init=False)
    inserted_statements: list[InsertedStatement] = field(default_factory=list, init=False)
    has_upstreamed_import: bool = field(default=False, init=False)
    """Whether the release has an import that the rule adds. That is too common for a note."""
    _diagnostics: list[tuple[Diagnostic, str]] = field(default_factory=list, init=False)
    """Each diagnostic with the version of the text that its line refers to."""

    @property
    def content(self) -> bytes | None:
        """The bytes of the edited file."""
        return self._encoding.encode(self.text) if self.edits else self.initial_content

    @cached_property
    def text(self) -> str:
        """The edited text. It is decoded on first use, because a created file may be binary."""
        if self.initial_content is None:
            raise MissingFileError
        return decode_source(self.initial_content)[0]

    @cached_property
    def _encoding(self) -> SourceEncoding:
        return decode_source(self.initial_content or b"")[1]

    @property
    def source(self) -> ParsedSource:
        """The parse of `text`."""
        if self.cached_source is None:
            self.cached_source = parse_source(self.text)
        elif self.cached_source.text != self.text:
            self.cached_source = reparse_source(self.cached_source, self.text)
        return self.cached_source

    @cached_property
    def indent_unit(self) -> str:
        """One level of indentation, as in the body of the file's first top-level definition."""
        match = _FIRST_BODY_INDENT.search(self.text)
        return match[1] if match else _DEFAULT_INDENT_UNIT

    @cached_property
    def max_line_length(self) -> int:
        """The limit that the file's formatter appears to use."""
        lines = self.source.lines
        long_line_count = sum(len(line) > _LONG_LINE_LENGTH for line in lines)
        is_wide = 100 * long_line_count > _MAX_LONG_LINE_PERCENT * len(lines)
        return _WIDE_LINE_LENGTH if is_wide else DEFAULT_LINE_LENGTH

    def check_encodable(self) -> None:
        """Raise `UnicodeEncodeError` if the file's encoding lacks a character of `text`."""
        if self.edits:
            self._encoding.encode(self.text)

    def create_file(self, content: bytes) -> None:
        """Create the file, unless it already exists with exactly `content`."""
        if self.initial_content not in (None, content):
            raise RuleConflictError(codes.FILE_EXISTS.create())
        self.is_created_by_rule = True
        if self.initial_content is None:
            self.initial_content = content
            self._add_owned_span(0, len(content), is_insertion=True)

    def replace_unowned(self, span: Span, text: str) -> None:
        """Replace `span` without owning it, for an edit that cannot affect another set.

        One more name in an import statement is such an edit.
        """
        edit = RangeEdit(*span, len(text))
        self.text = self.text[: span.start] + text + self.text[span.end :]
        self.ownership = self.ownership.apply_edits(edit)
        self.edits.append(edit)

    def replace_in_statement(
        self, span: Span, text: str, statement_span: Span, *, is_insertion: bool = False
    ) -> None:
        """Replace `span`, which is all or part of `statement_span`, and own that statement.

        With `is_insertion`, the result counts as new code rather than as modified upstream code.
        """
        for owned_span in self._get_unrelated_ownership().find_overlapping(*statement_span):
            self._record_overlap(SAME_STATEMENT, owned_span.owner, statement_span.start)
        self.replace_unowned(span, text)
        end = max(statement_span.end, span.end) + self.edits[-1].length_delta
        self._add_owned_span(statement_span.start, end, is_insertion=is_insertion)

    def insert_text(self, offset: int, text: str, neighbor_offsets: list[int]) -> None:
        """Insert and own `text`.

        `neighbor_offsets` are the starts of the adjacent statements, if the order of `text`
        relative to them matters.
        """
        for owner, start, end, is_insertion in self._get_unrelated_ownership().spans:
            owns_neighbor = any(start <= neighbor < end for neighbor in neighbor_offsets)
            if is_insertion and (start < offset < end or owns_neighbor):
                self._record_overlap(SAME_INSERTION_POINT, owner, offset)
        self.replace_unowned(Span(offset, offset), text)
        self._add_owned_span(offset, offset + len(text), is_insertion=True)

    def to_release_line(self, line: int) -> int:
        """Return the number that `line` of the edited text has in the pristine release."""
        return map_line(line, self.text, self.release_content)

    def to_initial_line(self, line: int) -> int:
        """Return the number that `line` of the edited text had before this rule."""
        return map_line(line, self.text, self.initial_content) if self.edits else line

    def record_diagnostic(self, diagnostic: Diagnostic) -> None:
        """Record `diagnostic`, whose line refers to the current `text`."""
        self._diagnostics.append((diagnostic, self.text))

    def list_diagnostics(self) -> list[Diagnostic]:
        """Return the recorded diagnostics, with their lines in the edited file."""
        diagnostics = (
            diagnostic.locate(
                line=diagnostic.line and map_line(diagnostic.line, text, self.content)
            )
            for diagnostic, text in self._diagnostics
        )
        return list(dict.fromkeys(diagnostics))

    def _add_owned_span(self, start: int, end: int, *, is_insertion: bool) -> None:
        owned_span = OwnedSpan(self.context.set_name, start, end, is_insertion)
        self.ownership = self.ownership.add_spans(owned_span)

    def _get_unrelated_ownership(self) -> OwnershipMap:
        """Return the spans of the sets other than the running one and those that it requires."""
        return self.ownership.exclude_owners({self.context.set_name, *self.context.required_sets})

    def _record_overlap(self, code: DiagnosticCode, earlier_set: str, offset: int) -> None:
        line = self.source.get_line_number(offset)
        innermost_symbol = max(map(get_qualified_name, self.source.iter_node_paths(line)), key=len)
        diagnostic = code.create(
            line=line,
            symbol=innermost_symbol,
            earlier_set=earlier_set,
            later_set=self.context.set_name,
        )
        self.record_diagnostic(diagnostic)


def map_line(line: int, text: str, other_version: bytes | None) -> int:
    """Return the line of `other_version` that corresponds to the one-based `line` of `text`.

    Return `line` itself if `other_version` is missing or cannot be decoded.
    """
    if other_version is None:
        return line
    try:
        other_lines = split_lines(decode_source(other_version)[0])
    except ParseError:
        return line
    return map_line_number(line, diff_lines(split_lines(text), other_lines))
