"""Callbacks through which the library reports on long-running work."""


class Progress:
    """A progress listener that ignores every event. Subclass it to display progress."""

    def downloaded(self, name: str, done: int, total: int | None) -> None:
        """Report that `done` of `total` bytes of the file `name` have been downloaded.

        `total` is None if the size is unknown.
        """

    def notice(self, message: str) -> None:
        """Report an informational `message` that does not affect the result."""
