"""The steps of a set, and which of them run on a release."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from patcher.releases.references import get_content_id
from patcher.sets.versions import matches_version, sort_by_proximity

_MAX_VERSION_PART = 9999
"""Greater than any real minor or micro version, so that it denotes the end of a series."""


@dataclass(frozen=True)
class Step:
    """One `[[step]]` of a manifest: a rules file or a diff, for a range of releases."""

    requirement: Requirement
    """The upstream and the range of its versions, from the key `for`."""
    file_name: str
    """The rules file or the diff, relative to the set's directory."""
    requires: tuple[str, ...] = ()
    """The sets that this step requires, in addition to those that its set requires."""
    base: Version | None = None
    """The release that a diff was made on. A rules step has none."""
    base_from: str | None = None
    """The reference of that release, if it is not on the package index."""
    replaces: tuple[str, ...] = ()
    """The rules files that do not run when this diff does."""

    @property
    def upstream(self) -> str:
        return canonicalize_name(self.requirement.name)

    @property
    def is_diff(self) -> bool:
        return self.base is not None

    def has_base(self, upstream: str, version: Version) -> bool:
        """Return whether this is a diff that was made on `version` of `upstream`."""
        return self.upstream == upstream and self.base == version

    def is_from(self, reference: str | None) -> bool:
        """Return whether `base_from` pins the same files as `reference`."""
        return get_content_id(self.base_from) == get_content_id(reference)

    def to_json(self) -> dict[str, object]:
        """Return the step with the keys of `patch.toml`."""
        if not self.is_diff:
            return {
                "for": str(self.requirement),
                "rules": self.file_name,
                "requires": list(self.requires),
            }
        return {
            "for": str(self.requirement),
            "diff": self.file_name,
            "base": str(self.base),
            "base-from": self.base_from,
            "replaces": list(self.replaces),
            "requires": list(self.requires),
        }


def select_steps(
    steps: list[Step],
    version: Version,
    use_nearest_steps: bool = False,
    reference: str | None = None,
) -> list[Step]:
    """Return those of `steps`, all for one upstream, that run on `version`.

    These are at most one diff, and the matching rules files that it does not replace. If no step
    matches, `use_nearest_steps` selects the steps of the nearest version that has some.
    `reference` distinguishes releases with the same version, such as two commits of a branch.
    """
    matching_steps = [
        step for step in steps if matches_version(step.requirement.specifier, version)
    ]
    if not matching_steps and use_nearest_steps:
        for boundary_version in sort_by_proximity(_iter_boundary_versions(steps), version):
            if nearest_steps := select_steps(steps, boundary_version):
                return nearest_steps
        return []

    diff_step = _select_diff_step(matching_steps, version, reference)
    replaced_files = diff_step.replaces if diff_step else ()
    step_by_file: dict[str, Step] = {}
    for step in matching_steps:
        if step is diff_step or (not step.is_diff and step.file_name not in replaced_files):
            # A file that several steps name runs once, with the requirements of all of them.
            first_step = step_by_file.get(step.file_name, step)
            required_sets = tuple(dict.fromkeys(first_step.requires + step.requires))
            step_by_file[step.file_name] = replace(first_step, requires=required_sets)
    return list(step_by_file.values())


def _select_diff_step(steps: list[Step], version: Version, reference: str | None) -> Step | None:
    """Return the diff whose base is nearest to `version`, preferring those that replace rules."""
    candidates = [step for step in steps if step.replaces] or steps
    # Of several diffs with the same base, the last wins, so the one from `reference` goes last.
    candidates = sorted(candidates, key=lambda step: step.is_from(reference))
    step_by_base = {step.base: step for step in candidates if step.base}
    return step_by_base[sort_by_proximity(step_by_base, version)[0]] if step_by_base else None


def _iter_boundary_versions(steps: list[Step]) -> Iterator[Version]:
    """Yield the versions at and next to each bound. The nearest supported one is among them."""
    for step in steps:
        for specifier in step.requirement.specifier:
            if specifier.operator == "===":  # its operand need not be a version
                continue
            bound = Version(specifier.version.removesuffix(".*"))
            yield bound
            major, minor, micro = bound.major, bound.minor, bound.micro
            for parts in (
                (major, minor, micro + 1),
                (major, minor, micro - 1),
                (major, minor, _MAX_VERSION_PART),
                (major, minor - 1, _MAX_VERSION_PART),
                (major - 1, _MAX_VERSION_PART, 0),
            ):
                if min(parts) >= 0:
                    yield Version(".".join(map(str, parts)))
