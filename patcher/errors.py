"""The expected errors, and helpers for their messages. Each states the cause and the remedy."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

# A password may contain an unescaped slash or space. `host:8080/repo@ref` has no credentials.
_CREDENTIALS = re.compile(r"(?<=://)(?:[^/\s:\[]+:(?!\d*/)[^@\n]{0,500}@(?:[^/\s]*@)?|[^/\s]+@)")
_QUERY = re.compile(r"""(://[^\s?]{0,2000}\?)[^\s'"#]+""")
# Some hosts take a token as a path segment: a long random word, or whatever follows /t/ or /priv/.
_TOKEN_SEGMENT = re.compile(
    r"(?:(?<=/t/)|(?<=/priv/)|(?<=/token/))[\w=-]{16,}(?=/)"
    r"|(?<=/)(?=\w*\d)(?=\w*[a-z])(?=\w*[A-Z])[A-Za-z\d]{16,200}(?=/)"
)
_HTTP_URL = re.compile(r"(?i)\bhttps?://[^\s?#]{1,2000}")
_MIN_NAME_SIMILARITY = 0.7


class VpatchError(Exception):
    """The base of all expected errors. Credentials in the message's URLs are redacted."""

    exit_code: int

    def __init__(self, message: str) -> None:
        super().__init__(redact_credentials(message))


class NeedsPersonError(VpatchError):
    """The command cannot continue without discarding or overriding a user's changes."""

    exit_code = 1


class BadInputError(VpatchError):
    """An option, a patch set or a tree is invalid."""

    exit_code = 2


class EnvironmentFailedError(VpatchError):
    """The network, the disk or git failed."""

    exit_code = 3


class UnreachableError(EnvironmentFailedError):
    """An index or a git remote is unreachable, for example because the machine is offline."""


def redact_credentials(text: str) -> str:
    """Return `text` with the user, password, query and token segments of its URLs masked."""
    text = _QUERY.sub(r"\1***", _CREDENTIALS.sub("***@", text))
    return _HTTP_URL.sub(lambda url: _TOKEN_SEGMENT.sub("***", url[0]), text)


def find_close_match(name: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate that `name` most likely misspells, ignoring letter case."""
    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=_MIN_NAME_SIMILARITY)
    return by_lower_case[matches[0]] if matches else None


def suggest_close_match(name: str, candidates: Iterable[str]) -> str:
    """Return a sentence to append to an error message, or "" if no candidate is similar."""
    match = find_close_match(name, candidates)
    return f" Did you mean '{match}'?" if match else ""


def join_truncated(items: Iterable[str], limit: int = 5) -> str:
    """Return the first `limit` of `items` in sorted order, and the count of the others."""
    sorted_items = sorted(items)
    remainder = f" and {len(sorted_items) - limit} more" if len(sorted_items) > limit else ""
    return ", ".join(sorted_items[:limit]) + remainder
