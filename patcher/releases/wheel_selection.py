"""Order an index's files as pip does for one interpreter and platform."""

from dataclasses import dataclass
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename

from patcher.fs.python_versions import KNOWN_PYTHONS, PythonVersion, list_supported_pythons

type TagKey = tuple[str, str, str]
"""The interpreter, ABI and platform of a wheel tag."""


@dataclass(frozen=True)
class WheelTarget:
    """The interpreter and platform for which a wheel is selected.

    Its `repr` is part of a cache key, so renaming the class or a field invalidates cached wheels.
    """

    python_release: tuple[int, int, int] | None = None
    """The full Python version, or None for any version that the wheel supports."""
    abi_flags: str = ""
    platform: str | None = None
    """A substring of another machine's platform tag, or None for this machine."""

    def __str__(self) -> str:
        platform = self.platform or self.tags[0].platform
        return f"Python {self.python} on {platform}" if self.python else platform

    @property
    def python(self) -> PythonVersion | None:
        return PythonVersion(*self.python_release[:2]) if self.python_release else None

    @cached_property
    def tags(self) -> list[Tag]:
        """The supported tags, most preferred first. A newer Python is preferred to an older."""
        tags: list[Tag] = []
        for version in [self.python] if self.python else reversed(KNOWN_PYTHONS):
            interpreter_tag = f"cp{version.major}{version.minor}"
            tags += cpython_tags(version, [interpreter_tag + self.abi_flags])
            tags += compatible_tags(version, interpreter_tag)
        return tags

    def satisfies(self, requires_python: SpecifierSet) -> bool:
        """Return whether `requires_python` allows the target's Python, or else any known one."""
        if self.python_release:
            return ".".join(map(str, self.python_release)) in requires_python
        return bool(list_supported_pythons(requires_python))

    def rank_wheel(self, filename: str) -> tuple[object, ...] | None:
        """Return a key that is highest for the best wheel, or None if it cannot be installed."""
        *_, build_tag, tags = parse_wheel_filename(filename)
        priorities = [
            self._tag_priorities[key]
            for tag in tags
            if (key := self._get_tag_key(tag)) in self._tag_priorities
            and (tag.platform == "any" or (self.platform or "") in tag.platform)
        ]
        return (max(priorities), build_tag, filename) if priorities else None

    @cached_property
    def _tag_priorities(self) -> dict[TagKey, int]:
        """Map each key to the negated index of its first tag, so that higher is better."""
        return {self._get_tag_key(tag): -index for index, tag in reversed([*enumerate(self.tags)])}

    def _get_tag_key(self, tag: Tag) -> TagKey:
        """Return the parts of `tag` to match exactly. An explicit `platform` is a substring."""
        return tag.interpreter, tag.abi, "" if self.platform else tag.platform
