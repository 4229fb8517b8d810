"""Match versions against a step's `for` range, and order them by distance from a target."""

from collections.abc import Iterable

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version


def matches_version(specifiers: SpecifierSet, version: Version) -> bool:
    """Return whether `version` is in the range `specifiers`.

    Unlike in pip, `0.16.0rc2` counts as `0.16.0`, unless the bound itself has such a suffix.
    """
    return all(
        specifier.contains(
            version if _has_version_suffix(specifier) else version.base_version, prereleases=True
        )
        for specifier in specifiers
    )


def sort_by_proximity(versions: Iterable[Version], target: Version) -> list[Version]:
    """Return the distinct `versions`, nearest to `target` first.

    First come those with the target's release number, then older ones, then newer ones.
    """
    ascending = sorted(set(versions))
    older = [version for version in reversed(ascending) if version <= target]
    newer = [version for version in ascending if version > target]
    target_number = Version(target.base_version)
    return sorted(older + newer, key=lambda version: Version(version.base_version) != target_number)


def get_series(version: Version) -> str:
    """Return the major and minor version, such as `0.16`."""
    return f"{version.major}.{version.minor}"


def _has_version_suffix(specifier: Specifier) -> bool:
    """Return whether `specifier` distinguishes versions that have the same release number."""
    return specifier.operator == "===" or bool(specifier.version.strip("v0123456789.*!"))
