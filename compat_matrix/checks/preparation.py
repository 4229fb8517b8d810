"""Prepare a run of checks: fetch the releases, write their trees and build the environment."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import patcher
from compat_matrix.checks.config import CheckConfig
from compat_matrix.checks.pytest_runner import ReleaseTree
from compat_matrix.environment.requirements import list_cpu_requirements, pin_torch
from compat_matrix.environment.venvs import provide_check_environment
from patcher import Release
from patcher.fs.python_versions import read_requires_python
from patcher.sets.catalog import Selection
from patcher.sets.steps import select_steps

_TEST_TOOL_REQUIREMENTS = ("mypy", "pytest", "pytest-asyncio", "tblib")


def fetch_check_releases(release: Release, config: CheckConfig) -> list[Release]:
    """Return `release`, followed by the companion releases that its checks import."""
    companion_specs = config.companion_specs
    if release.upstream == "vllm-ascend" and not companion_specs:
        # The plugin has the version number of the vLLM release that it is for.
        companion_specs = (f"vllm=={release.version.base_version}",)
    return [release, *map(patcher.fetch_release, companion_specs)]


def provide_check_python(
    releases: Sequence[Release], config: CheckConfig, check_python: str | None = None
) -> Path:
    """Return the interpreter of a check environment for `releases`, building it if necessary.

    `releases` is the result of `fetch_check_releases`. `check_python` names the base interpreter.
    """
    tested_release = releases[0]
    # vllm-ascend's dependencies are for an NPU. On a CPU it runs with those of its vLLM release.
    dependency_source = releases[1] if tested_release.upstream == "vllm-ascend" else tested_release
    dependencies = list_cpu_requirements(dependency_source) if config.installs_dependencies else []
    family = dependency_source.upstream if dependencies else f"{tested_release.upstream}-bare"
    requirements = pin_torch([*_TEST_TOOL_REQUIREMENTS, *dependencies, *config.packages])
    requires_python = reduce(operator.and_, map(read_requires_python, releases))
    return provide_check_environment(requirements, family, requires_python, check_python)


def write_check_trees(
    releases: Sequence[Release], selection: Selection, parent_directory: Path
) -> list[ReleaseTree]:
    """Write a tree for each of `releases`, patched with the selected sets that have a step for it.

    vLLM stays unpatched if it is only a companion, because a plugin targets the pristine release.
    """
    trees = [ReleaseTree(release, parent_directory / release.upstream) for release in releases]
    for release, directory in trees:
        is_companion_vllm = release is not releases[0] and release.upstream == "vllm"
        patch_sets = tuple(
            patch_set
            for patch_set in selection.sets
            if select_steps(patch_set.get_steps(release.upstream), release.version)
        )
        if is_companion_vllm or not patch_sets:
            patcher.unpack(release, directory)
            continue
        report = patcher.apply(release, replace(selection, sets=patch_sets), out=directory)
        if report.problems:
            raise patcher.NeedsPersonError(" ".join(report.problems))
    return trees
