"""The JSON schema of `.vpatch/rebase.json`. Its keys are released and must not change."""

from typing import NotRequired, TypedDict

FORMAT = 1


class RebaseStateJson(TypedDict):
    """The stored form of `RebaseState`, which documents the values."""

    upstream: str
    version: str
    reference: str | None
    patches: str
    sets: list[str]
    named: list[str]
    stopped_at: NotRequired[str]
    start: NotRequired[str]
    has_conflict: NotRequired[bool]
    overlapping: NotRequired[list[str]]
    replaced: NotRequired[dict[str, tuple[str | None, str | None]]]
    """By path in the sets directory: the original content in hex, and the new content's digest."""
    has_resolutions: NotRequired[bool]
    format: NotRequired[int]
