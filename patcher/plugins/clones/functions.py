"""Extract functions from source text with regexes. Parsing a dozen releases would take minutes."""

import re
from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from packaging.version import Version

from patcher._util.operation_cache import cache_per_operation
from patcher._util.similarity import is_distinctive
from patcher.plugins.analysis.override_index import SymbolLocation
from patcher.plugins.clones.config import CLONE_MATCHER
from patcher.syntax.source import ParseError, decode_source
from patcher.syntax.tokens import COMMENT_OR_UNPREFIXED_STRING, normalize_tokens, strip_comments

type StatementTokens = tuple[str, ...]
"""The normalized tokens of a logical line, which do not depend on its formatting."""

LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")
_DEFINITION_HEADER = re.compile(
    r"\n(?P<indent>[ \t]*+)(?:async )?(?P<keyword>def|class) (?P<name>\w+)"
)
_BASE_COMMENT = re.compile(r"# Copied from [\w.-]+ (\d[\w.+]*)\n")
_MAX_BASE_COMMENT_DISTANCE = 2000
"""How many characters before a `def` are searched for its base comment."""
_NON_DISTINCTIVE_WORDS = frozenset({"self", "if"})


class StatementCounts(NamedTuple):
    added: int
    removed: int


@dataclass(frozen=True, eq=False)
class FunctionText:
    """The source of one function. Instances compare by identity."""

    location: SymbolLocation
    line: int
    """The line of the `def`."""
    code: str
    """The text from the `def` line on, without decorators."""
    declared_base: str = ""
    """The version in a `# Copied from` comment above the function."""

    @property
    def name(self) -> str:
        return self.location.symbol.rpartition(".")[2]

    @cached_property
    def statements(self) -> list[StatementTokens]:
        """The header without the function's name, followed by the body."""
        header, *body = _tokenize_statements(self.code) or [()]
        return [tuple(token for token in header if token != self.name), *body]

    @cached_property
    def body(self) -> Counter[StatementTokens]:
        """The statements of the body as a multiset."""
        return Counter(self.statements[1:])

    @cached_property
    def index_lines(self) -> set[bytes]:
        return extract_index_lines(self.code)

    def count_changes_to(self, other: FunctionText) -> StatementCounts:
        """Return how many statements `other` adds to this function, and how many it removes."""
        matcher = SequenceMatcher(None, self.statements, other.statements)
        shared_count = sum(block.size for block in matcher.get_matching_blocks())
        return StatementCounts(
            added=len(other.statements) - shared_count, removed=len(self.statements) - shared_count
        )


def format_base_comment(upstream: str, version: Version) -> str:
    """Return the comment line that records the base of a clone for the next refresh."""
    return f"# Copied from {upstream} {version}\n"


def is_base_comment(line: str) -> bool:
    return _BASE_COMMENT.fullmatch(line.lstrip()) is not None


def extract_index_lines(code: str) -> set[bytes]:
    """Return the stripped lines of `code` that are long enough to serve as search keys."""
    lines = map(bytes.strip, code.encode(errors="replace").split(b"\n"))
    return {line for line in lines if len(line) >= CLONE_MATCHER.min_index_line_length}


def is_distinctive_statement(statement: StatementTokens) -> bool:
    words = {token for token in statement if token[0].isalpha() or token[0] == "_"}
    return is_distinctive(words - _NON_DISTINCTIVE_WORDS)


def read_functions(path: str, content: bytes) -> list[FunctionText]:
    """Return the functions of the file `path`, or none if `content` cannot be decoded."""
    try:
        text, _ = decode_source(content)
    except ParseError:
        return []
    return extract_functions(path, text)


def extract_functions(path: str, text: str) -> list[FunctionText]:
    """Return the functions and methods in `text`, including nested ones, in source order."""
    # The added newline lets a header on the first line match, and makes line numbers one-based.
    text = "\n" + LONE_CARRIAGE_RETURN.sub("\n", text)
    masked_text = _mask_comments_and_strings(text)
    has_base_comments = _BASE_COMMENT.search(text) is not None
    functions = []
    open_definitions: list[tuple[str, int]] = []  # the name and the end offset of each
    line = previous_start = 0
    for header in _DEFINITION_HEADER.finditer(masked_text):
        start, end = header.start() + 1, _find_definition_end(header, text)
        line += text.count("\n", previous_start, start)
        previous_start = start
        open_definitions = [(name, stop) for name, stop in open_definitions if stop > start]
        open_definitions.append((header["name"], end))
        if header["keyword"] == "def":
            location = SymbolLocation(path, ".".join(name for name, _ in open_definitions))
            declared_base = _find_declared_base(text, start) if has_base_comments else ""
            functions.append(FunctionText(location, line, text[start:end], declared_base))
    return functions


def _find_definition_end(header: re.Match[str], text: str) -> int:
    """Return the offset after the last code line of the definition that starts with `header`.

    `header` is a match in the masked form of `text`.
    """
    masked_text, start = header.string, header.start() + 1
    # The first line that is not indented more than the header, and does not close a bracket.
    dedent_pattern = re.compile(rf"\n[ \t]{{0,{len(header['indent'])}}}+[^\s)\]}}]")
    dedent = dedent_pattern.search(masked_text, header.end())
    code_length = len(masked_text[start : dedent.start() if dedent else None].rstrip())
    newline_offset = text.find("\n", start + code_length)
    return len(text) if newline_offset < 0 else newline_offset + 1


def _find_declared_base(text: str, definition_offset: int) -> str:
    """Return the version in the last base comment of the paragraph before `definition_offset`."""
    preceding_text = text[
        max(definition_offset - _MAX_BASE_COMMENT_DISTANCE, 0) : definition_offset
    ]
    versions: list[str] = _BASE_COMMENT.findall(re.split(r"\n\s*\n|def ", preceding_text)[-1])
    return versions[-1] if versions else ""


def _mask_comments_and_strings(text: str) -> str:
    """Return `text` with comments replaced by spaces and strings by quotes, at equal offsets."""
    return COMMENT_OR_UNPREFIXED_STRING.sub(
        lambda match: (" " if match[0][0] == "#" else '"') * len(match[0]), text
    )


@cache_per_operation(maxsize=4096)
def _tokenize_statements(code: str) -> list[StatementTokens]:
    """Return the tokens of each logical line of `code`, omitting blank lines and docstrings."""
    statements = []
    start = end = bracket_depth = 0
    masked_code = _mask_comments_and_strings(code)
    for line in masked_code.split("\n"):
        end += len(line) + 1
        bracket_depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
        if bracket_depth <= 0 and not line.endswith("\\"):
            # A raw docstring leaves only its prefix.
            if masked_code[start:end].strip(' \t\r\n"') not in ("", "r"):
                statements.append(normalize_tokens(strip_comments(code[start:end])))
            start = end
    return statements
