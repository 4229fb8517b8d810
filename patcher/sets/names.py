"""Validate and derive the names of sets, which are also the names of their directories."""

import re
import unicodedata
from collections.abc import Container

from patcher.errors import BadInputError

SERIES_FILE_NAME = "series"
"""The optional file next to the sets that lists their preferred order, as in quilt."""
MAX_NAME_LENGTH = 100
MAX_DERIVED_NAME_LENGTH = 52
_DEFAULT_NAME = "change"


def validate_set_name(name: str) -> str:
    """Return `name`, or raise `BadInputError` if a set cannot have that name."""
    is_valid = len(name) <= MAX_NAME_LENGTH and re.fullmatch(r"\w[\w.+-]*", name)
    if not is_valid or name == SERIES_FILE_NAME:
        raise BadInputError(
            f"{name!r} is not a valid set name. "
            f"Use up to {MAX_NAME_LENGTH} letters, digits, '-', '_' and '.'."
        )
    return name


def derive_set_name(text: str, used_names: Container[str]) -> str:
    """Return a name that is not in `used_names`, from `text` such as a commit's subject."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).lower())
    stem = "-".join(words) or _DEFAULT_NAME
    if len(stem) > MAX_DERIVED_NAME_LENGTH:
        whole_words = stem[: MAX_DERIVED_NAME_LENGTH + 1].rpartition("-")[0]
        stem = whole_words or stem[:MAX_DERIVED_NAME_LENGTH]
    name, suffix_number = stem, 1
    while name in used_names or name == SERIES_FILE_NAME:
        suffix_number += 1
        name = f"{stem}-{suffix_number}"
    return name
