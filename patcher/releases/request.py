"""Parse the release that `--vllm` or `--upstream` specifies."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from patcher.errors import BadInputError


@dataclass(frozen=True)
class ReleaseRequest:
    """A project name, with a version specifier or a URL."""

    name: str
    specifier: SpecifierSet
    url: str | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a PEP 508 requirement, in which `==latest` means any version."""
        try:
            requirement = Requirement(re.sub(r"==\s*latest\s*$", "", text, flags=re.IGNORECASE))
        except InvalidRequirement:
            raise BadInputError(
                f"'{text}' is not a valid release specifier. "
                "Write `--vllm 0.16.0`, `--vllm latest`, "
                "`--upstream NAME==VERSION` or `--upstream 'NAME @ URL'`."
            ) from None
        if requirement.url:
            check_url(requirement.url)
        return cls(canonicalize_name(requirement.name), requirement.specifier, requirement.url)

    @property
    def version(self) -> Version | None:
        """The version that the specifier pins with `==`, or None if it allows several."""
        match list(self.specifier):
            case [clause] if clause.operator == "==" and not clause.version.endswith("*"):
                return Version(clause.version)
        return None


def check_url(url: str) -> None:
    """Reject a malformed `url` without quoting it.

    The errors of HTTP libraries quote the part that they cannot parse, which is often a password.
    """
    try:
        is_valid = url.isprintable() and urlsplit(url).port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise BadInputError(
            "A URL in the command, a set or `pip config list` has no valid host and port. "
            "In a password, write / as %2F, ? as %3F, # as %23 and [ as %5B."
        )
