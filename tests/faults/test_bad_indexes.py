"""Indexes that send faulty responses, and the redaction of credentials in their URLs."""

import base64
import io
import re
import tarfile
from pathlib import Path
from random import Random

import pytest
from faults.write_scenarios import apply_all_sets, fetch_demo_release
from helpers.demo_package import make_new_file_diff, make_wheel
from helpers.support import (
    CORE_PATH,
    DEMO_FILES,
    assert_refused,
    build_sdist_bytes,
    build_wheel_bytes,
    run_vpatch,
    write_set,
)

import patcher
from patcher.errors import redact_credentials
from patcher.fs.cache import get_cache_root
from patcher.releases.network import download
from patcher.releases.references import pin_commit

SDIST_NAME = "demo-1.0.tar.gz"
WHEEL_NAME = "demo-1.0-py3-none-any.whl"
JSON_HEADERS = {"Content-Type": "application/vnd.pypi.simple.v1+json"}


pytestmark = pytest.mark.usefixtures("index")


def assert_fetch_fails(message):
    """Assert that the fetch fails with an error that matches `message`, and caches nothing."""
    with pytest.raises(patcher.EnvironmentFailedError, match=message):
        fetch_demo_release()
    assert not list(get_cache_root().glob("releases/*/*"))


def fetch_contents():
    return {member.path: member.content for member in fetch_demo_release().iter_members()}


def remove_link_hashes(index):
    index.links = {name: re.sub(r"#sha256=\w+", "", link) for name, link in index.links.items()}


@pytest.mark.parametrize("stalled_resource", ["page", "file"])
def test_stalled_index_fails_after_pip_timeout(index, monkeypatch, stalled_resource):
    monkeypatch.setenv("PIP_TIMEOUT", "0.1")
    index.publish(SDIST_NAME, build_sdist_bytes())
    index.truncate_at, index.stalls_after_body = 50, True
    if stalled_resource == "page":
        index.on_request = index.wait_until_stopped
    assert_fetch_fails("timed out")


@pytest.mark.parametrize("name", [SDIST_NAME, WHEEL_NAME])
def test_connection_dropped_at_any_offset_caches_nothing(index, monkeypatch, name):
    monkeypatch.setattr(download, "PARTIAL_DOWNLOAD_THRESHOLD", 0)
    index.publish(name, build_sdist_bytes() if name == SDIST_NAME else build_wheel_bytes())
    for offset in (0, 1, 21, 200):
        index.truncate_at = offset
        assert_fetch_fails("Cannot get")
    index.truncate_at = None
    assert fetch_demo_release().read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()


@pytest.mark.parametrize("range_request_count", range(2, 5))
def test_index_that_stops_serving_ranges_yields_each_file_once(
    index, monkeypatch, range_request_count
):
    monkeypatch.setattr(download, "PARTIAL_DOWNLOAD_THRESHOLD", 0)
    index.publish(WHEEL_NAME, build_wheel_bytes(library=bytes(2**19)))
    index.on_request = lambda _: setattr(
        index, "serves_ranges", len(index.requests) <= range_request_count
    )
    assert [member.path for member in fetch_demo_release().iter_members()].count(CORE_PATH) == 1
    assert fetch_demo_release().read(CORE_PATH) == DEMO_FILES[CORE_PATH].encode()


@pytest.mark.parametrize("name", [SDIST_NAME, WHEEL_NAME])
def test_unhashed_archive_with_flipped_bit_is_rejected_or_unchanged(index, monkeypatch, name):
    monkeypatch.setattr(download, "PARTIAL_DOWNLOAD_THRESHOLD", 0)
    valid_content = build_sdist_bytes() if name == SDIST_NAME else build_wheel_bytes()
    index.publish(name, valid_content)
    remove_link_hashes(index)
    expected, rejection_count = fetch_contents(), 0
    for offset in Random(0).sample(range(len(valid_content)), 25):
        for file in get_cache_root().glob("releases/*/*"):
            file.unlink()
        corrupt_content = bytearray(valid_content)
        corrupt_content[offset] ^= 1 << (offset % 8)
        index.files[name] = bytes(corrupt_content)
        try:
            assert fetch_contents() == expected, offset
        except patcher.VpatchError:
            rejection_count += 1
    assert rejection_count > 10


def test_unhashed_sdist_with_wrong_version_or_truncation_is_rejected(index):
    index.publish(SDIST_NAME, build_sdist_bytes("6.6"))
    remove_link_hashes(index)
    assert_fetch_fails("has version 6.6, not 1.0")
    with tarfile.open(fileobj=io.BytesIO(build_sdist_bytes())) as archive:
        header_offset = archive.getmembers()[2].offset
        archive.fileobj.seek(0)
        tar_bytes = archive.fileobj.read()
    truncated = tar_bytes[:header_offset]
    for content in (truncated, truncated + b"x" + tar_bytes[header_offset + 1 :]):
        index.files[SDIST_NAME] = content
        assert_fetch_fails("truncated, or has a corrupt header")


def test_unhashed_corrupt_wheel_is_not_cached_for_build(index, work, patches):
    write_set(patches, "mine")
    valid_content = make_wheel(work).read_bytes()
    offset = valid_content.index(CORE_PATH.encode()) + len(CORE_PATH) + 9
    index.publish(WHEEL_NAME, valid_content[:offset] + b"\0" + valid_content[offset + 1 :])
    remove_link_hashes(index)
    with pytest.raises(patcher.EnvironmentFailedError, match="is corrupt"):
        patcher.build_wheel("demo==1.0", patcher.select_sets())
    index.files[WHEEL_NAME] = valid_content
    assert patcher.build_wheel("demo==1.0", patcher.select_sets()).written


@pytest.mark.parametrize(
    "page",
    [
        (b"<html>", JSON_HEADERS),
        (b"[]", JSON_HEADERS),
        (b'{"files": [1]}', JSON_HEADERS),
        (b"\xff", {"Content-Type": "text/html"}),
    ],
)
def test_malformed_project_page_is_an_error(index, page):
    index.page = page
    assert_fetch_fails("Cannot parse the project page of demo")


@pytest.mark.parametrize(
    "url_template",
    [
        "//me:s3cret@{}",
        "//s3cret@{}",
        "//me:a@s3cret@{}",
        "//me:s3cret/s3cret@{}",
        "//me:s3cret#s3cret@{}",
        "//me:s3cret?s3cret@{}",
        "//me:s3cret s3cret@{}",
        "//me:[s3cret]@{}",
        "//{}/s3cret",
        "//{}?token=s3cret",
    ],
)
def test_index_error_omits_credentials(index, monkeypatch, capfd, url_template):
    url = "http:" + url_template.format(index.url.removeprefix("http://"))
    monkeypatch.setenv("PIP_INDEX_URL", url)
    for status in (401, 404, 500):
        index.status = status
        with pytest.raises(patcher.VpatchError) as raised:
            fetch_demo_release()
        assert "s3cret" not in f"{raised.value} {capfd.readouterr()}"


@pytest.mark.parametrize("upstream", ["demo @ {}/x.zip", "demo @ git+{}/x@v1", "demo {}"])
def test_direct_reference_error_omits_password(index, upstream):
    with pytest.raises(patcher.VpatchError) as raised:
        patcher.fetch_release(upstream.format(index.url.replace("//", "//me:s3cret@")))
    assert "s3cret" not in str(raised.value)


def test_invalid_pip_config_error_omits_line(work, patches, monkeypatch):
    write_set(patches, "mine")
    (work / "pip.conf").write_text("proxy = me:s3cret@localhost\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(work / "pip.conf"))
    result = run_vpatch("apply", "--upstream", "demo==1.0", "--json")
    assert_refused(result, 3, "pip config list")
    assert "s3cret" not in result.stdout + result.stderr


@pytest.mark.parametrize("is_reference", [False, True])
def test_reports_and_written_files_omit_credentials(index, monkeypatch, tmp_path, is_reference):
    index.publish(SDIST_NAME, build_sdist_bytes())
    index.authorization = "Basic " + base64.b64encode(b"me:s3cret").decode()
    url = index.url.replace("//", "//me:s3cret@")
    monkeypatch.setenv("PIP_INDEX_URL", url)
    file_url = url.replace("simple", f"files/{SDIST_NAME}?token=s3cret")
    upstream = f"demo @ {file_url}" if is_reference else "demo==1.0"
    Path("mine.patch").write_text(make_new_file_diff("demo/new.py", "x = 1"))
    reports = [patcher.import_patches([Path("mine.patch")], [upstream], name="mine")]
    reports.append(apply_all_sets(patcher.fetch_release(upstream)))
    assert reports[1].written and "s3cret" not in repr(reports)
    for file in tmp_path.rglob("*"):
        assert b"s3cret" not in bytes(file) + (file.read_bytes() if file.is_file() else b"")


def test_credential_removal_preserves_other_text():
    assert pin_commit("ssh://git:s3cret@host/repo", "abc") == "git+ssh://git@host/repo@abc"
    assert pin_commit("HTTPS://s3cret@host/repo", "abc") == "git+HTTPS://host/repo@abc"
    for text in ("git+https://host:8443/repo@v1 failed", "Is it https://host/a? Mail a@host."):
        assert redact_credentials(text) == text


@pytest.mark.parametrize(
    "directory", ["s3cretAbCdEfGh12", "t/ab-s3cret-0000-0000", "priv/s3cret" + "0" * 42]
)
def test_token_in_url_path_is_redacted(directory):
    assert redact_credentials(f"Cannot get https://host/{directory}/a.zip").endswith("/***/a.zip")


def test_stalled_git_server_times_out(index, monkeypatch):
    index.on_request = index.wait_until_stopped
    monkeypatch.setenv("GIT_HTTP_LOW_SPEED_TIME", "1")
    with pytest.raises(patcher.EnvironmentFailedError, match="too slow"):
        patcher.fetch_release(f"demo @ git+{index.url}/x@v1")
