"""Load the inputs that `audit`, `refresh` and `adopt` share."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from patcher.errors import BadInputError, VpatchError
from patcher.fs.paths import StrPath
from patcher.plugins.analysis.history import ReleaseHistory, select_comparison_versions
from patcher.plugins.clones.functions import FunctionText, read_functions
from patcher.plugins.plugin import Plugin, find_supported_version, read_plugin
from patcher.progress import Progress
from patcher.releases.fetch import fetch_release
from patcher.releases.release import Release
from patcher.releases.request import ReleaseRequest
from patcher.targets.tree import Tree, resolve_target_release
from patcher.workflows.imports.base_search import list_candidate_versions


class PluginInputs(NamedTuple):
    plugin: Plugin
    functions: list[FunctionText]
    """Those in the files that the user named."""
    history: ReleaseHistory


def load_plugin_inputs(
    plugin_path: StrPath,
    target: Release | Tree,
    bases: Sequence[Release],
    progress: Progress | None,
    since: Release | None = None,
) -> PluginInputs:
    """Read the plugin at `plugin_path`, and fetch releases to compare with if `bases` is empty."""
    release = resolve_target_release(target)
    other_releases = [*bases, since] if since else list(bases)
    if other_upstreams := {other.upstream for other in other_releases} - {release.upstream}:
        raise BadInputError(
            f"Cannot compare a release of {min(other_upstreams)} with {release.upstream} "
            f"{release.version}. Pass releases of one upstream."
        )
    plugin = read_plugin(Path(plugin_path), release.packages)
    functions = [
        function
        for path in plugin.relative_paths
        for function in read_functions(path, plugin.contents[path])
    ]
    supported_version = since.version if since else find_supported_version(plugin, release.upstream)
    if not bases:
        default_bases = _fetch_default_bases(
            release, supported_version, functions, progress or Progress()
        )
        other_releases = [*default_bases, *other_releases]
    return PluginInputs(
        plugin, functions, ReleaseHistory(release, other_releases, supported_version)
    )


def _fetch_default_bases(
    target: Release,
    supported_version: Version | None,
    functions: list[FunctionText],
    progress: Progress,
) -> list[Release]:
    """Fetch the releases near `target` and `supported_version`, and those `functions` declare."""
    try:
        available = list_candidate_versions(ReleaseRequest.parse(target.upstream), progress)
    except VpatchError:
        progress.notice(
            f"Cannot list the releases of {target.upstream}. Specify others with --base."
        )
        return []
    declared_bases = {function.declared_base for function in functions}
    versions = {version for version in available if str(version) in declared_bases}
    versions.update(select_comparison_versions(available, target.version, supported_version))
    releases = []
    for version in sorted(versions):
        with suppress(BadInputError):  # some old releases are invalid archives
            releases.append(fetch_release(f"{target.upstream}=={version}", progress))
    return releases
