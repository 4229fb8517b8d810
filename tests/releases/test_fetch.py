"""Fetching a release from an index, an archive or a git repository."""

import base64
import os
import tarfile

import pytest
from helpers.support import (
    CORE_PATH,
    DEMO_FILES,
    assert_refused,
    build_sdist_bytes,
    build_wheel_bytes,
    create_checkout,
    run_git,
    run_vpatch,
    take_snapshot,
    write_set,
)

import patcher
from patcher.releases import members
from patcher.releases.network import download


class RecordingProgress(patcher.Progress):
    def __init__(self):
        self.download_events, self.notices = [], []

    def downloaded(self, name, done, total):
        self.download_events.append((done, total))

    def notice(self, message):
        self.notices.append(message)


@pytest.fixture
def assert_apply_fails(patches, work):
    """A function that asserts that `vpatch apply` fails for an upstream and writes no file."""
    write_set(patches, "mine")

    def run_and_check(upstream, exit_code, *phrases):
        before = take_snapshot(work)
        result = run_vpatch("apply", "--upstream", upstream)
        assert_refused(result, exit_code, *phrases)
        assert take_snapshot(work) == before
        assert not any(path.is_file() for path in (work.parent / "cache/releases").rglob("*"))
        return result

    return run_and_check


def test_fetch_prefers_sdist_and_then_uses_cache(index):
    index.publish("demo-1.0-py3-none-any.whl", build_wheel_bytes())
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    progress = RecordingProgress()
    assert patcher.fetch_release("demo==1.0", progress).kind == "sdist"
    size = len(index.files["demo-1.0.tar.gz"])
    assert progress.download_events[-1] == (size, size)
    index.requests.clear()
    assert patcher.fetch_release("Demo==1.0.0").read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()
    assert not index.requests


def test_latest_is_resolved_each_time_and_cached_for_offline_use(index):
    index.publish("demo-1.9.tar.gz", build_sdist_bytes("1.9"))
    assert str(patcher.fetch_release("demo==latest").version) == "1.9"
    index.publish("demo-1.10.tar.gz", build_sdist_bytes("1.10"))
    index.publish("demo-2.0rc1.tar.gz", build_sdist_bytes("2.0rc1"))
    index.publish("demo-3.0.tar.gz", build_sdist_bytes("3.0"), 'data-yanked="bad"')
    assert str(patcher.fetch_release("demo==latest").version) == "1.10"
    assert str(patcher.fetch_release("demo==3.0").version) == "3.0"
    index.stop()
    progress = RecordingProgress()
    assert str(patcher.fetch_release("demo", progress).version) == "1.10"
    assert "cannot be reached" in progress.notices[0]


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_large_wheel_download_skips_compiled_libraries(index, monkeypatch, serves_ranges):
    monkeypatch.setattr(download, "PARTIAL_DOWNLOAD_THRESHOLD", 2**20)
    index.publish("demo-1.0-cp38-abi3-linux_x86_64.whl", build_wheel_bytes(library=bytes(2**22)))
    index.serves_ranges, progress = serves_ranges, RecordingProgress()
    release = patcher.fetch_release("demo==1.0", progress)
    assert release.read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()
    assert "demo/_C.abi3.so" not in release.list_paths()
    assert (progress.download_events[-1][0] < 10_000) == serves_ranges
    assert len(index.requests) < 10


def test_partly_downloaded_wheel_is_verified_against_record(index, monkeypatch):
    monkeypatch.setattr(download, "PARTIAL_DOWNLOAD_THRESHOLD", 0)
    index.publish(
        "demo-1.0-py3-none-any.whl", build_wheel_bytes(tampered={CORE_PATH: b"tampered = 1\n"})
    )
    with pytest.raises(patcher.EnvironmentFailedError, match="does not match its hash"):
        patcher.fetch_release("demo==1.0")


@pytest.mark.parametrize(
    ("upstream", "message"),
    [
        ("demo==1.5", "has no demo==1.5. The nearest are 1.0"),
        ("other==1.0", "has no project 'other'"),
        ("demo==one", "not a valid release specifier"),
    ],
)
def test_unknown_release_is_bad_input(index, assert_apply_fails, upstream, message):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    assert_apply_fails(upstream, 2, message)


def test_download_with_hash_mismatch_is_rejected(index, assert_apply_fails):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    index.files["demo-1.0.tar.gz"] = build_sdist_bytes("6.6")
    assert_apply_fails("demo==1.0", 3, "is corrupt: its sha256")


def test_truncated_archive_with_matching_hash_is_rejected(index, assert_apply_fails):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes()[:-60])
    assert_apply_fails("demo==1.0", 3, "is corrupt")


def test_dropped_connection_is_an_environment_error(index, assert_apply_fails):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    index.truncate_at = 50
    assert_apply_fails("demo==1.0", 3, "Cannot get")


def test_unreachable_index_is_an_environment_error(index, assert_apply_fails):
    index.stop()
    assert_apply_fails("demo==1.0", 3, "Check the network")


@pytest.mark.parametrize("status", [401, 503])
def test_index_error_reports_status_without_password(
    index, assert_apply_fails, monkeypatch, status
):
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", "//me:s3cret@"))
    index.status = status
    assert "s3cret" not in assert_apply_fails("demo==1.0", 3, f"HTTP {status}").stderr


def test_index_and_password_are_read_from_pip_config(index, work, monkeypatch):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    index.authorization = "Basic " + base64.b64encode(b"me:s3cret").decode()
    (work / "pip.conf").write_text(
        f"[global]\nindex_url = {index.url.replace('//', '//me:s3cret@')}\n"
    )
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(work / "pip.conf"))
    assert b"s3cret" not in patcher.fetch_release("demo==1.0").file.read_bytes()


def test_uv_index_is_used_if_pip_has_none(index, monkeypatch):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    monkeypatch.setenv("UV_DEFAULT_INDEX", os.environ["PIP_INDEX_URL"])
    monkeypatch.delenv("PIP_INDEX_URL")
    assert patcher.fetch_release("demo==1.0").read(CORE_PATH)


def test_find_links_are_used_without_index(work, monkeypatch):
    (work / "demo-1.0.tar.gz").write_bytes(build_sdist_bytes())
    monkeypatch.setenv("PIP_FIND_LINKS", str(work))
    assert patcher.fetch_release("demo").read(CORE_PATH)


def make_tar_entry(name, link_target=None):
    member = tarfile.TarInfo(name)
    if link_target:
        member.type, member.linkname = tarfile.SYMTYPE, link_target
    return member


@pytest.mark.parametrize(
    "entries",
    [
        [make_tar_entry("demo-1.0/../outside")],
        [make_tar_entry("demo-1.0//outside")],
        [make_tar_entry("demo-1.0/.vpatch/receipt.json")],
        [
            make_tar_entry("demo-1.0/link", link_target="demo"),
            make_tar_entry("demo-1.0/Link/outside"),
        ],
    ],
)
def test_archive_with_path_outside_tree_is_rejected(index, assert_apply_fails, entries):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes(extra=entries))
    assert_apply_fails("demo==1.0", 2, "outside its tree")


def test_archive_over_file_count_limit_is_rejected(index, monkeypatch):
    monkeypatch.setattr(members, "MAX_RELEASE_FILE_COUNT", 2)
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    with pytest.raises(patcher.BadInputError, match="over the limit"):
        patcher.fetch_release("demo==1.0")


def test_corrupt_cache_file_is_fetched_again(index):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    file = patcher.fetch_release("demo==1.0").file
    file.write_bytes(file.read_bytes()[:100])
    assert patcher.fetch_release("demo==1.0").read(CORE_PATH)
    file.write_bytes(file.read_bytes().replace(b"prepare", b"corrupt"))
    assert patcher.fetch_release("demo==1.0").read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()


def test_file_reference_reflects_current_contents(work):
    file = work / "any-name.tar.gz"
    for version in ("1.0", "2.0"):
        file.write_bytes(build_sdist_bytes(version))
        assert str(patcher.fetch_release(f"demo @ {file.as_uri()}").version) == version


def test_git_reference_resolves_tag_branch_and_commit(work):
    repository = create_checkout(work / "repository")
    first_commit = run_git(repository, "rev-parse", "HEAD")
    (repository / CORE_PATH).write_text("x = 2\n")
    run_git(repository, "commit", "-am", "Second")

    def fetch_ref(ref):
        return patcher.fetch_release(f"demo @ git+{repository.as_uri()}{ref}")

    for ref in ("@v1.0", f"@{first_commit}", f"@{first_commit[:8]}"):
        assert str(fetch_ref(ref).version) == "1.0"
        assert fetch_ref(ref).read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()
    assert str(fetch_ref("@main").version).startswith("1.1.dev1+g")
    assert fetch_ref("").read(CORE_PATH) == b"x = 2\n"
    with pytest.raises(patcher.BadInputError, match="no tag or branch 'missing'"):
        fetch_ref("@missing")
