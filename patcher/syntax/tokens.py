"""Lexical operations on fragments of Python source: tokens, comments and reindentation.

They use regular expressions, because a fragment need not be valid input for `tokenize`.
"""

import re
from typing import NamedTuple

_STRING_PATTERN = "|".join(
    [rf"{q * 3}(?:[^{q}\\]|\\.|{q}(?!{q}{q}))*+{q * 3}" for q in "\"'"]
    + [rf"{q}(?:[^{q}\\\n]|\\.)*+{q}" for q in "\"'"]
)
COMMENT_OR_STRING = re.compile(
    rf"(?P<comment>#[^\r\n]*)|(?P<string>(?:\b[rbuftRBUFT]{{1,2}})?(?:{_STRING_PATTERN}))",
    re.DOTALL,
)
COMMENT_OR_UNPREFIXED_STRING = re.compile(rf"#[^\r\n]*|{_STRING_PATTERN}", re.DOTALL)
"""Does not match a string's prefix, which makes a search several times as fast."""
BUILTIN_GENERICS = frozendict(
    {name: name.lower() for name in ("Dict", "List", "Set", "Tuple", "Type")}
)
"""The builtin type for each deprecated alias in `typing`."""

_TOKEN = re.compile(rf"{COMMENT_OR_STRING.pattern}|\w+|[^\s\\]", re.DOTALL)
_WORD_OR_OPERATOR = re.compile(r"\w+|[-+*/%<>=!]")
# Syntax that formatters and pyupgrade add or remove without changing the meaning.
_STYLE_SYNTAX = re.compile(r"\b(?:Optional|Union)\[|\| *None\b|\bNone *\||\b[rf]{1,2}(?=[\"'])")
# Every match of `_STYLE_SYNTAX` needs one of these characters, which are much faster to search for.
_STYLE_SYNTAX_CHARACTER = re.compile(r"[\[|\"']")


class IndentedText(NamedTuple):
    """Complete lines, and the indentation of the block that they were written in."""

    text: str
    indent: str

    def reindent(self, indent: str) -> str:
        """Return the text as it reads in a block with the indentation `indent`."""
        if indent == self.indent:
            return self.text
        return reindent_continuation_lines("\n" + self.text, self.indent, indent)[1:]


def reindent_continuation_lines(code: str, old_indent: str, new_indent: str) -> str:
    """Replace `old_indent` with `new_indent` in each line of `code` after the first.

    Lines inside a string literal keep their indentation, unless `code` is a docstring.
    """
    if old_indent == new_indent or "\n" not in code:
        return code
    line_start = re.compile(rf"\n{old_indent}(?=[ \t]*\S)")
    pieces, offset = [], 0
    if not _is_docstring(code):
        for literal in COMMENT_OR_STRING.finditer(code):
            if "\n" in literal[0]:
                # The pattern looks ahead, so it needs the literal's first character.
                preceding_code = code[offset : literal.start() + 1]
                pieces += [line_start.sub("\n" + new_indent, preceding_code), literal[0][1:]]
                offset = literal.end()
    return "".join([*pieces, line_start.sub("\n" + new_indent, code[offset:])])


def _is_docstring(code: str) -> bool:
    return code.endswith("\n") and not strip_comments_and_strings(code).strip()


def find_tokens(code: str, start: int, end: int) -> list[re.Match[str]]:
    """Return the tokens of `code` between the offsets `start` and `end`, without comments."""
    return [token for token in _TOKEN.finditer(code, start, end) if not token["comment"]]


def find_comments(code: str) -> list[str]:
    """Return each comment in `code`, with its `#` and without trailing whitespace."""
    if "#" not in code:
        return []
    return [match[0].rstrip() for match in COMMENT_OR_STRING.finditer(code) if match["comment"]]


def strip_comments(code: str) -> str:
    if "#" not in code:
        return code
    return COMMENT_OR_STRING.sub(lambda match: match["string"] or "", code)


def strip_comments_and_strings(code: str) -> str:
    return COMMENT_OR_STRING.sub("", code)


def normalize_tokens(code: str) -> tuple[str, ...]:
    """Return the words and operators of `code`, which do not depend on how it is formatted.

    Brackets, commas and quotes are dropped, and `Optional[List[x]]` equals `list[x] | None`.
    """
    if _STYLE_SYNTAX_CHARACTER.search(code):
        code = _STYLE_SYNTAX.sub(" ", code)
    tokens = _WORD_OR_OPERATOR.findall(code)
    return tuple(map(BUILTIN_GENERICS.get, tokens, tokens, strict=True))


def get_dotted_prefixes(dotted_name: str) -> list[str]:
    """Return `["a.b.c", "a.b", "a"]` for `"a.b.c"`."""
    parts = dotted_name.split(".")
    return [".".join(parts[:length]) for length in range(len(parts), 0, -1)]
