"""The status of an edit, a file or a set."""

from collections.abc import Iterable
from enum import StrEnum


class Status(StrEnum):
    """Members are in order of increasing severity."""

    UPSTREAMED = "upstreamed"
    APPLIED = "applied"
    REVIEW = "review"
    UNSUPPORTED = "unsupported"
    CONFLICT = "conflict"

    @property
    def is_blocking(self) -> bool:
        """Whether the status requires an action from the user."""
        return self not in (Status.UPSTREAMED, Status.APPLIED)


def get_worst_status(statuses: Iterable[Status]) -> Status:
    """Return the most severe of `statuses`."""
    return max(statuses, key=list(Status).index)
