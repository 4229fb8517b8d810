"""Git sources: versions from tags, inherited environment variables, and partial clones."""

import os
import shutil

import pytest
from helpers.support import (
    CORE_PATH,
    DEMO_FILES,
    create_checkout,
    run_git,
    run_vpatch,
    take_snapshot,
    write_files,
    write_set,
)

import patcher
from patcher.git.commit_version import get_commit_version
from patcher.git.runner import Repository


def create_commit(root, *tags, files=None):
    write_files(root, files or {})
    run_git(root, "add", "--all")
    run_git(root, "commit", "--allow-empty", "-m", f"Commit {os.urandom(4).hex()}")
    for tag in tags:
        run_git(root, "tag", tag)
    return run_git(root, "rev-parse", "HEAD")


def create_release_branch(root, series, *tags):
    run_git(root, "switch", "-c", f"releases/v{series}")
    for tag in tags:
        create_commit(root, tag)
    run_git(root, "switch", "main")


@pytest.fixture
def tagged_repository(work):
    """A repository with v1.0 on main, and with 1.1 and 1.2 tagged on release branches."""
    root = create_checkout(work / "upstream")
    for series, tags in {"1.1": ["v1.1.0rc1", "v1.1.0", "v1.1.1"], "1.2": ["v1.2.0rc1"]}.items():
        create_commit(root, f"before-{series}")
        create_commit(root, f"branch-point-{series}")
        create_release_branch(root, series, *tags)
    create_commit(root)
    return root


@pytest.mark.parametrize(
    ("revision", "expected"),
    [
        ("main", "1.3.0.dev5"),
        ("before-1.2", "1.2.0.dev3"),
        ("before-1.1", "1.1.dev1"),
        ("v1.1.0", "1.1.0"),
        ("v1.0", "1.0"),
    ],
)
def test_main_version_is_above_releases_branched_from_it(tagged_repository, revision, expected):
    assert get_commit_version(tagged_repository, revision).public == expected


@pytest.mark.parametrize(
    ("start", "expected"), [("v1.1.0", "1.1.1.dev1"), ("before-1.2", "1.2.0.dev4")]
)
def test_branch_version_is_below_later_releases(tagged_repository, start, expected):
    run_git(tagged_repository, "switch", "-c", "mine", start)
    assert (
        get_commit_version(tagged_repository, create_commit(tagged_repository)).public == expected
    )


def test_fork_main_version_is_below_later_releases(tagged_repository):
    run_git(tagged_repository, "switch", "-C", "main", "v1.0")
    assert (
        get_commit_version(tagged_repository, create_commit(tagged_repository)).public == "1.1.dev1"
    )


def test_old_tag_on_main_does_not_lower_version(tagged_repository):
    create_commit(tagged_repository, "v1.1.1.post1")
    assert (
        get_commit_version(tagged_repository, create_commit(tagged_repository)).public
        == "1.3.0.dev1"
    )


def test_cached_branch_after_new_tag_gets_new_version(tagged_repository):
    request = f"demo @ git+{tagged_repository.as_uri()}@main"
    assert patcher.fetch_release(request).version.base_version == "1.3.0"
    run_git(tagged_repository, "switch", "-c", "releases/v1.3", "main")
    create_commit(tagged_repository, "v1.3.0")
    assert patcher.fetch_release(request).version.base_version == "1.4.0"


@pytest.mark.parametrize(
    ("variable", "path"),
    [
        ("GIT_DIR", ".git"),
        ("GIT_COMMON_DIR", ".git"),
        ("GIT_WORK_TREE", ""),
        ("GIT_INDEX_FILE", ".git/index"),
        ("GIT_OBJECT_DIRECTORY", ".git/objects"),
        ("GIT_NAMESPACE", None),
    ],
)
def test_inherited_variable_does_not_redirect_git(work, patches, monkeypatch, variable, path):
    repository, other_repository = (
        create_checkout(work / "own"),
        create_checkout(work / "other", tag="v7.0"),
    )
    write_set(patches, "mine")
    before = take_snapshot(other_repository)
    monkeypatch.setenv(variable, "other" if path is None else str(other_repository / path))
    release = patcher.fetch_release(f"demo @ git+{repository.as_uri()}@main")
    assert str(release.version) == "1.0"
    assert release.read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()
    assert str(patcher.Tree(repository).snapshot_release().version) == "1.0"
    assert b"+    print(task)" in patcher.diff(release, patcher.select_sets())[1]
    assert take_snapshot(other_repository) == before


def test_unsafe_option_and_protocol_are_rejected(work):
    repository = create_checkout(work / "own")
    with pytest.raises(patcher.BadInputError, match="--upload-pack is not allowed"):
        Repository(repository).run("fetch", "--upload-pack=touch executed", ".")
    with pytest.raises(patcher.BadInputError, match="protocol 'helper' is not supported"):
        patcher.fetch_release("demo @ git+helper://host/repo@main")
    with pytest.raises(patcher.BadInputError, match="is not a git ref"):
        patcher.fetch_release(f"demo @ git+{repository.as_uri()}@--upload-pack=x")
    assert not (repository / "executed").exists()


@pytest.fixture
def blobless_clone(work):
    """A clone with the blobs of main, and none of the 40 files of `v1.0`, `stable` or `fork`."""
    origin = create_checkout(work / "origin", tag=None)
    run_git(origin, "config", "uploadpack.allowFilter", "true")
    run_git(origin, "config", "uploadpack.allowAnySHA1InWant", "true")
    paths = [f"demo/m{number}.{extension}" for number in range(20) for extension in ("py", "txt")]
    create_commit(origin, "v1.0", files={path: f"A = {path!r}\n" for path in paths})
    run_git(origin, "branch", "stable")
    run_git(origin, "switch", "-c", "fork")
    for path in paths[:12]:
        create_commit(origin, files={path: f"A = {path!r}\nB = 1\n"})
    run_git(origin, "switch", "main")
    create_commit(origin, "all-files", files={path: f"A = {path!r}\nC = 1\n" for path in paths})
    create_commit(origin, files={path: f"D = {path!r}\n" for path in paths})
    run_git(work, "clone", "--filter=blob:none", origin.as_uri(), "clone")
    for key, value in {"user.name": "Test", "user.email": "test@example.org"}.items():
        run_git(work / "clone", "config", key, value)
    return work / "clone"


PARTIAL_CLONE_COMMANDS = [
    ["import", "--repo=clone", "v1.0..origin/fork"],
    ["backport", "--repo=clone", "all-files", "--to=stable"],
    ["backport", "--repo=clone", "v1.0..origin/fork", "--to=stable"],
]


@pytest.mark.parametrize("arguments", PARTIAL_CLONE_COMMANDS)
def test_blobless_clone_fetches_in_batches(blobless_clone, work, arguments):
    result = run_vpatch(*arguments, env={**os.environ, "GIT_TRACE": str(work / "trace")})
    assert result.returncode == 0, result.stdout + result.stderr
    assert 1 <= (work / "trace").read_text().count("built-in: git fetch") <= 3


@pytest.mark.parametrize("arguments", PARTIAL_CLONE_COMMANDS[:2])
def test_blob_that_cannot_be_fetched_is_an_error(blobless_clone, work, arguments):
    shutil.rmtree(work / "origin")
    result = run_vpatch(*arguments)
    assert result.returncode == 3
    assert "is a partial clone that lacks" in result.stderr


def test_blob_missing_from_a_full_clone_is_an_error(work):
    repository = create_checkout(work / "own")
    object_id = run_git(repository, "rev-parse", f"HEAD:{CORE_PATH}")
    (repository / ".git/objects" / object_id[:2] / object_id[2:]).unlink()
    with pytest.raises(patcher.EnvironmentFailedError, match=f"lacks the blob of {CORE_PATH}"):
        patcher.Tree(repository).snapshot_release()
