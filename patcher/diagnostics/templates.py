"""Render the message templates of diagnostic codes.

A template is a `str.format` string, or a tuple of such fragments. In a tuple, a fragment after the
first is optional: it is omitted if one of its arguments is absent or empty.

| placeholder | renders |
| --- | --- |
| `{name}` | the value; a tuple joined with commas; the summary of a nested diagnostic |
| `{names:5}` | the first five items of a tuple in sorted order, and the count of the others |
| `{old:code}` | source code on one line in backticks, truncated |
| `{old:code/new}` | the same, truncated around its first difference from the argument `new` |
"""

from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from functools import cache
from itertools import takewhile
from operator import eq
from string import Formatter
from typing import Protocol, runtime_checkable

from patcher.errors import join_truncated

MAX_CODE_LENGTH = 72
_COMMON_PREFIX_LENGTH = 24
"""The characters of shared context that stay before the first difference of two texts."""
_LOCATION_FIELDS = frozenset({"path", "line", "symbol"})


@runtime_checkable
class HasSummary(Protocol):
    @property
    def summary(self) -> str: ...


type Template = str | tuple[str, ...]
type Argument = str | int | tuple[str, ...] | HasSummary | None


def check_arguments(templates: tuple[Template, ...], names: AbstractSet[str], code: str) -> None:
    """Raise `TypeError` if `names` lack a required placeholder or include an unknown one."""
    required, known = _collect_placeholders(templates)
    if not required <= names <= known:
        raise TypeError(f"{code} takes the arguments {sorted(known)}, got {sorted(names)}")


def render_template(template: Template, arguments: Mapping[str, Argument]) -> str:
    first, *optional = _get_fragments(template)
    fragments = [first]
    for fragment in optional:
        if all(arguments.get(name) not in (None, "", ()) for name in _list_fields([fragment])):
            fragments.append(fragment)
    parts = []
    for literal, name, format_spec, _ in Formatter().parse("".join(fragments)):
        parts.append(literal)
        if name:
            parts.append(_format_value(arguments[name], format_spec or "", arguments))
    return "".join(parts)


def abbreviate_code(code: str, other: str = "") -> str:
    """Return `code` on one line, truncated so that its first difference from `other` is visible."""
    text, other_text = " ".join(code.split()), " ".join(other.split())
    if other and text == other_text and code != other:
        text, other_text = repr(code), repr(other)  # they differ only in whitespace
    if max(len(text), len(other_text)) > MAX_CODE_LENGTH:
        common_length = sum(1 for _ in takewhile(bool, map(eq, text, other_text, strict=False)))
        start = common_length - _COMMON_PREFIX_LENGTH
        if start > 0:
            text = f"...{text[start:]}"
    return text if len(text) <= MAX_CODE_LENGTH else f"{text[: MAX_CODE_LENGTH - 3]}..."


def _format_value(value: Argument, format_spec: str, arguments: Mapping[str, Argument]) -> str:
    if isinstance(value, tuple):
        return join_truncated(value, int(format_spec)) if format_spec else ", ".join(value)
    if isinstance(value, str) and format_spec:
        other = arguments.get(format_spec.partition("/")[2])
        return f"`{abbreviate_code(value, str(other or ''))}`"
    return value.summary if isinstance(value, HasSummary) else str(value)


def _get_fragments(template: Template) -> tuple[str, ...]:
    return (template,) if isinstance(template, str) else template


def _list_fields(fragments: Iterable[str]) -> frozenset[str]:
    return frozenset(
        name for text in fragments for _, name, _, _ in Formatter().parse(text) if name
    )


@cache
def _collect_placeholders(templates: tuple[Template, ...]) -> tuple[frozenset[str], frozenset[str]]:
    """Return the required placeholders of `templates`, and all of them."""
    fragment_lists = [_get_fragments(template) for template in templates]
    required = _list_fields(fragments[0] for fragments in fragment_lists)
    known = _list_fields(text for fragments in fragment_lists for text in fragments)
    return required - _LOCATION_FIELDS, known - _LOCATION_FIELDS
