"""The JSON that the cache stores and prints keeps its released keys."""

import shutil
import zipfile

import pytest
from helpers.support import DEMO_FILES, ROOT, build_sdist_bytes
from packaging.version import Version

import patcher
from patcher.releases.schema import decode_version_list, encode_version_list
from patcher.releases.store import open_cached_release
from patcher.workflows.cache import measure_or_clear_cache

STORED_RELEASE = ROOT / "tests/stored/format-1/cache/demo-1.0.zip"


def test_release_cached_by_released_version_opens(work):
    release = open_cached_release(shutil.copy(STORED_RELEASE, work))
    assert (release.upstream, str(release.version), release.kind) == ("demo", "1.0", "sdist")
    assert {member.path: member.content.decode() for member in release.iter_members()} == DEMO_FILES


def test_archive_comment_equals_that_of_released_version(index):
    index.publish("demo-1.0.tar.gz", build_sdist_bytes())
    file = patcher.fetch_release("demo==1.0").file
    with zipfile.ZipFile(file) as actual, zipfile.ZipFile(STORED_RELEASE) as expected:
        assert actual.comment == expected.comment


@pytest.mark.parametrize(
    "comment",
    [
        b"",
        b"1",
        b'["upstream", "version", "kind"]',
        b'{"upstream": "demo", "version": "1.0"}',
        b'{"upstream": "demo", "version": "1.0", "kind": "sdist", "checksun": 1}',
        b'{"upstream": "demo", "version": "1.0", "kind": "sdist", "checksum": 1}',
    ],
)
def test_release_with_corrupt_comment_is_not_opened(work, comment):
    file = shutil.copy(STORED_RELEASE, work)
    with zipfile.ZipFile(file, "a") as archive:
        archive.comment = comment
    assert open_cached_release(file) is None


def test_version_list_round_trips():
    content, versions = b'{"versions": ["1.0", "2.0rc1"]}', [Version("1.0"), Version("2.0rc1")]
    assert encode_version_list(versions) == content
    assert decode_version_list(content) == versions


@pytest.mark.parametrize("content", [b"", b"[]", b"{}", b'{"versions": [1]}', b'{"versions": "1"}'])
def test_corrupt_version_list_is_rejected(content):
    with pytest.raises(ValueError):
        decode_version_list(content)


def test_cache_usage_json_has_released_keys():
    (usage,) = measure_or_clear_cache(["locks"])
    assert {key: type(value) for key, value in usage.to_json().items()} == {
        "name": str,
        "summary": str,
        "entries": int,
        "size": int,
        "cleared": bool,
        "in_use": bool,
    }
