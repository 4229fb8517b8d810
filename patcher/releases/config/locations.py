"""A location at which an installer looks for a project's files."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from patcher.releases.request import check_url

HTTP_FORBIDDEN = 403


@dataclass(frozen=True)
class IndexLocation:
    """A package index or a find-links location."""

    url: str
    """Empty for the installers' default index."""
    is_flat: bool = False
    """Whether it is one page or directory of files, as for `--find-links`, rather than an index."""
    ignored_statuses: frozenset[int] = frozenset()
    """HTTP statuses that mean, like 404, that it does not have the project."""

    @classmethod
    def parse(cls, text: str, directory: Path = Path(), *, is_flat: bool = False) -> Self:
        """Parse `text`, which is a URL or a path relative to `directory`."""
        if "://" not in text and not text.startswith("file:"):
            text = (directory / Path(text).expanduser()).absolute().as_uri()
        check_url(text)
        return cls(text, is_flat)

    def without_credentials(self) -> Self:
        """Return a copy whose URL has no user name, password or trailing slash."""
        parts = urlsplit(self.url)
        url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return replace(self, url=url.rstrip("/"))
