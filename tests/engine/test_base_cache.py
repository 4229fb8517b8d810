"""The cache of the workspaces that diffs were made on."""

import pytest
from packaging.version import Version

from patcher.engine.base_cache import BaseCache, BaseUnavailableError, ReleaseView
from patcher.fs.views import InMemoryFiles
from patcher.progress import Progress
from patcher.workspace import Workspace

RELEASE = ReleaseView(InMemoryFiles({}), "demo", Version("1.0"))


def build_workspace(release, set_names):
    return Workspace(release.files, set_names=tuple(set_names))


def test_invalidate_set_rebuilds_only_workspaces_with_that_set():
    cache = BaseCache(RELEASE, build_workspace, Progress())
    workspace_with_a = cache.get_workspace(RELEASE, ["a", "b"])
    workspace_without_a = cache.get_workspace(RELEASE, ["b"])
    cache.invalidate_set("a")
    assert cache.get_workspace(RELEASE, ["a", "b"]) is not workspace_with_a
    assert cache.get_workspace(RELEASE, ["b"]) is workspace_without_a


def test_get_workspace_cyclic_requirement_raises_base_unavailable():
    def build_from_itself(release, set_names):
        return cache.get_workspace(release, set_names)

    cache = BaseCache(RELEASE, build_from_itself, Progress())
    with pytest.raises(BaseUnavailableError, match=r"a are cyclic on demo 1\.0"):
        cache.get_workspace(RELEASE, ["a"])
