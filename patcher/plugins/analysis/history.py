"""The other upstream releases that a plugin's code may have been written for."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from packaging.version import Version

from patcher.diagnostics import Diagnostic
from patcher.diagnostics.codes import plugins as codes
from patcher.plugins.analysis.release_facts import is_upstream_name
from patcher.releases.release import Release
from patcher.semantic.definition_locator import DefinitionLocator
from patcher.semantic.program import Program
from patcher.semantic.resolver import Resolver
from patcher.semantic.scopes import Scope
from patcher.semantic.values import ClassValue, ImportedValue
from patcher.sets.versions import get_series

_COMPARED_SERIES_COUNT = 4
_MEMBER_DECLARATIONS = (
    re.compile(rb"def (\w+)"),
    re.compile(rb"self\.(\w+) ="),
    re.compile(rb"\n    (\w+): "),
)


def get_series_key(version: Version) -> tuple[int, ...]:
    """Return the major and minor numbers of `version`, by which series are ordered."""
    return version.release[:2]


def select_comparison_versions(
    available: list[Version], target: Version, supported: Version | None
) -> list[Version]:
    """Return the first release of the series just before `target`, and of those near `supported`.

    `supported` is the version that the plugin was written for.
    """
    final_versions = sorted(
        (version for version in available if not version.is_prerelease), reverse=True
    )
    first_versions = sorted({get_series(version): version for version in final_versions}.values())
    earlier = [version for version in first_versions if version < target]
    selected = earlier[-_COMPARED_SERIES_COUNT:]
    if supported:
        series = get_series_key(supported)
        if up_to_supported := [
            version for version in first_versions if get_series_key(version) <= series
        ]:
            selected += up_to_supported[-_COMPARED_SERIES_COUNT - 1 :]
            # A plugin that tracks upstream's main branch has code of the next series.
            selected += [version for version in earlier if version > up_to_supported[-1]][:1]
    return sorted(set(selected) - {target})


class RemovedMember(NamedTuple):
    """A class member that only earlier releases declare."""

    qualified_name: str
    last_release: Release

    @property
    def hint(self) -> Diagnostic:
        return codes.LAST_PRESENT.create(version=self.last_release.version)


class ReleaseHistory:
    """The `target` release and the releases that it is compared with.

    `supported_version` is the version that the plugin was written for, if that is known.
    """

    def __init__(
        self, target: Release, other_releases: Iterable[Release], supported_version: Version | None
    ) -> None:
        by_version = {release.version: release for release in (*other_releases, target)}
        self.target = target
        self.supported_version = supported_version
        self.releases = [by_version[version] for version in sorted(by_version)]
        """Oldest first, including `target`."""
        self._earlier_releases = [
            release for release in reversed(self.releases) if release.version < target.version
        ]
        """Newest first."""
        self._resolvers: dict[Release, Resolver] = {}
        self._member_names: dict[Release, set[bytes]] = {}
        self._last_declaring_releases: dict[tuple[str, str, str], Release | None] = {}

    @property
    def supported_release(self) -> Release | None:
        """The release that the plugin was written for, if it is earlier than the target."""
        if self.supported_version is None:
            return None
        series = get_series_key(self.supported_version)
        releases = self._earlier_releases
        if series < get_series_key(self.target.version):
            matches = (release for release in releases if get_series_key(release.version) <= series)
        else:
            matches = (release for release in releases if release.version == self.supported_version)
        return next(matches, None)

    @property
    def parsed_size(self) -> int:
        """The size of the source text whose syntax trees are cached."""
        return sum(resolver.program.parsed_size for resolver in self._resolvers.values())

    def get_resolver(self, release: Release) -> Resolver:
        """Return a resolver for `release` alone, without the plugin."""
        if release not in self._resolvers:
            self._resolvers[release] = Resolver(Program(release))
        return self._resolvers[release]

    def clear_modules(self) -> None:
        """Free the cached syntax trees."""
        while self._resolvers:
            _, resolver = self._resolvers.popitem()
            resolver.program.clear_modules()

    def iter_earlier_classes(
        self, class_scope: Scope, name: str
    ) -> Iterator[tuple[Release, Scope]]:
        """Yield the top-level class `class_scope` in each earlier release, newest first.

        A release is skipped without parsing unless the class's file declares `name`.
        """
        declaration = rf"{name}(?:(?<=def {name})\(|(?<=class {name})|(?<=[ .]{name}) ?[:=][^=])"
        import_path = self.target.to_import_path(class_scope.module.path)
        module = ImportedValue(class_scope.module.name)
        for release in self._earlier_releases:
            content = release.read(release.to_tree_path(import_path)) or b""
            if re.search(declaration.encode(), content):
                value = self.get_resolver(release).infer_attribute(module, class_scope.symbol)
                if isinstance(value, ClassValue):
                    yield release, value.scope

    def find_removed_member(self, classes: list[Scope], name: str) -> RemovedMember | None:
        """Return the latest declaration of `name` in an earlier version of any of `classes`."""
        members = [
            RemovedMember(f"{class_scope.module.name}.{class_scope.symbol}.{name}", release)
            for class_scope in classes
            if (release := self._find_last_release_with_member(class_scope, name))
        ]
        return max(members, key=lambda member: member.last_release.version, default=None)

    def find_release_with_attribute(self, name: str) -> Release | None:
        """Return the supported release, or else the previous one, if any class in it has `name`."""
        release = self.supported_release or next(iter(self._earlier_releases), None)
        if release is None:
            return None
        if release not in self._member_names:
            self._member_names[release] = {
                member_name
                for _, content in release.iter_python_files()
                for declaration in _MEMBER_DECLARATIONS
                for member_name in declaration.findall(content)
            }
        return release if name.encode() in self._member_names[release] else None

    def find_location_hint(
        self, module_name: str, name: str, program: Program
    ) -> Diagnostic | None:
        """Return a hint about `module_name.name`, which the target's `program` lacks.

        The hint names the symbol's new module, or else the last release that had the symbol.
        """
        last_release = self._find_last_release_with_global(module_name, name)
        package = program.get_module(module_name.partition(".")[0])
        old_program = self.get_resolver(last_release).program if last_release else program
        locator = DefinitionLocator(old_program, program)
        if last_release and (new_module := locator.find_new_module(module_name, name)):
            code, modules = codes.SYMBOL_MOVED, [new_module]
        else:
            code = codes.SAME_NAME_FOUND
            modules = locator.find_defining_modules(name, package) if package else []
        match [module for module in modules if is_upstream_name(module, self.target)]:
            case [module]:
                return code.create(name=name, module=module)
        return codes.LAST_PRESENT.create(version=last_release.version) if last_release else None

    def _find_last_release_with_global(self, module_name: str, name: str) -> Release | None:
        """Return the last earlier release in which `module_name` has the global or submodule."""
        for release in self._earlier_releases:
            program = self.get_resolver(release).program
            if program.has_module(f"{module_name}.{name}".rstrip(".")):
                return release
            if (
                name
                and (module := program.get_module(module_name))
                and name in module.scope.bindings
            ):
                return release
        return None

    def _find_last_release_with_member(self, class_scope: Scope, name: str) -> Release | None:
        key = class_scope.module.path, class_scope.symbol, name
        if key not in self._last_declaring_releases:
            releases = (
                release
                for release, old_class in self.iter_earlier_classes(class_scope, name)
                if self.get_resolver(release).get_hierarchy(old_class).declares_attribute(name)
            )
            self._last_declaring_releases[key] = next(releases, None)
        return self._last_declaring_releases[key]
