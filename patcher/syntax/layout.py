"""Formatting conventions that rules and the merge both follow when they insert code."""

from enum import IntEnum

DEFAULT_LINE_LENGTH = 88


class ArgumentRank(IntEnum):
    """The order that the grammar requires of the items of a call or a parameter list."""

    POSITIONAL = 0
    KEYWORD = 1
    """A keyword argument, or a parameter with a default."""
    STAR_PARAMETER = 2
    """`*` or `*args` in a parameter list. In a call, `*args` is positional."""
    DOUBLE_STAR = 3


def get_definition_spacing(*, is_module_level: bool) -> int:
    """Return the number of blank lines that PEP 8 puts around a function or class definition."""
    return 2 if is_module_level else 1
