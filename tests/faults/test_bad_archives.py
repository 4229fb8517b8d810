"""Archives, journals and receipts with paths outside the tree, and input that exceeds a limit."""

import gzip
import io
import json
import struct
import tarfile
import tracemalloc
import zipfile
from contextlib import contextmanager
from random import Random

import pytest
from helpers.demo_package import make_new_file_diff
from helpers.support import (
    CORE_PATH,
    DEMO_FILES,
    build_sdist_bytes,
    build_wheel_bytes,
    take_snapshot,
    write_files,
    write_set,
)

import patcher
from patcher.fs.cache import get_cache_root
from patcher.fs.transaction import compute_digest

MIB = 2**20
DEFAULT_MEMORY_LIMIT = 8 * MIB


@contextmanager
def expect_rejection(message, memory_limit=DEFAULT_MEMORY_LIMIT):
    """Expect a `BadInputError` that matches `message`, bounded memory use and an empty cache."""
    tracemalloc.start()
    try:
        with pytest.raises(patcher.BadInputError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < memory_limit
    finally:
        tracemalloc.stop()
    assert not list(get_cache_root().glob("releases/*/*"))


@pytest.fixture
def fetch_archive(index, work):
    def fetch_content(content, name="demo-1.0.tar.gz"):
        (work / name).write_bytes(content)
        return patcher.fetch_release(f"demo @ {(work / name).as_uri()}")

    # Trigger the lazy imports now, so that they do not count towards the memory limit.
    fetch_content(build_sdist_bytes()).file.unlink()
    return fetch_content


def make_tar_entry(name, entry_type=tarfile.REGTYPE, link_target="", size=0):
    member = tarfile.TarInfo(f"demo-1.0/{name}")
    member.type, member.linkname, member.size = entry_type, link_target, size
    return member


def build_zip_bytes(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return buffer.getvalue()


def with_declared_size(archive, size):
    """Return the zip `archive` with `size` as the declared size of its last file."""
    offset = archive.rindex(b"PK\1\2") + 24  # the size field of the central directory entry
    return archive[:offset] + struct.pack("<I", size) + archive[offset + 4 :]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([make_tar_entry("a", tarfile.SYMTYPE, "/somewhere")], "points outside its tree"),
        ([make_tar_entry("demo/a", tarfile.SYMTYPE, "../../b")], "points outside its tree"),
        ([make_tar_entry("a", tarfile.LNKTYPE, "../somewhere")], "points outside its tree"),
        (
            [make_tar_entry("é", tarfile.SYMTYPE, "demo"), make_tar_entry("e\u0301/x")],
            "outside its tree",
        ),
        ([make_tar_entry(".GIT/config")], "outside its tree"),
        (
            [make_tar_entry("a/b"), make_tar_entry("a", tarfile.SYMTYPE, "demo")],
            "directory or symlink with the same name",
        ),
        ([make_tar_entry("demo")], "directory or symlink with the same name"),
        ([make_tar_entry("caf\udce9")], "not UTF-8"),
        ([make_tar_entry("a/" * 64 + "b")], "limit of 64 directories"),
        ([make_tar_entry("a" * 256)], "255 for one name"),
    ],
)
def test_sdist_with_invalid_path_is_rejected(fetch_archive, entries, message):
    with expect_rejection(message):
        fetch_archive(build_sdist_bytes(extra=entries))


def test_sdist_with_internal_links_and_longest_path_unpacks(fetch_archive, work):
    longest_path = "a/" * 63 + "b" * 255
    links = [
        make_tar_entry("hard", tarfile.LNKTYPE, f"demo-1.0/{longest_path}"),
        make_tar_entry("demo/up", tarfile.SYMTYPE, "../hard"),
    ]
    patcher.unpack(
        fetch_archive(build_sdist_bytes(extra=[make_tar_entry(longest_path), *links])), work / "out"
    )
    assert [(work / "out" / path).read_bytes() for path in (longest_path, "hard", "demo/up")] == [
        b""
    ] * 3


@pytest.mark.parametrize("path", ["../outside.py", "/outside.py", "demo/../../outside.py"])
def test_wheel_or_zip_with_path_outside_tree_is_rejected(fetch_archive, path):
    with expect_rejection("outside its tree"):
        fetch_archive(build_wheel_bytes(tampered={path: b""}), "demo-1.0-py3-none-any.whl")
    with expect_rejection("outside its tree"):
        fetch_archive(build_zip_bytes({f"demo-1.0/{path}": b""}), "demo-1.0.zip")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (make_tar_entry("big", size=257 * MIB), "limit of 256 MiB for one file"),
        (make_tar_entry("bomb", size=200 * MIB), "limit of 200 times its size"),
        (make_tar_entry("name", tarfile.GNUTYPE_LONGNAME, size=2**32), "header over the limit"),
        (make_tar_entry("pax", tarfile.XHDTYPE, size=2**32), "header over the limit"),
    ],
)
def test_sdist_over_size_limit_is_rejected_before_unpacking(fetch_archive, header, message):
    content = gzip.compress(make_tar_entry("first").tobuf() + header.tobuf())
    content += gzip.compress(bytes(MIB)) * 300
    with expect_rejection(message):
        fetch_archive(content)


def test_decompression_bomb_of_small_files_is_rejected_early(fetch_archive, monkeypatch):
    monkeypatch.setattr("patcher.releases.members._RATIO_EXEMPT_SIZE", MIB)
    bomb = gzip.compress(make_tar_entry("file", size=MIB).tobuf() + bytes(MIB)) * 100
    with expect_rejection("200 times its size"):
        fetch_archive(
            bomb + gzip.compress(Random(0).randbytes(MIB))
        )  # the overall ratio is within the limit


def test_sdist_with_nested_pax_headers_is_rejected(fetch_archive):
    with expect_rejection("not a valid sdist"):
        fetch_archive(gzip.compress(make_tar_entry("pax", tarfile.XHDTYPE).tobuf() * 2000))


def test_zip_bomb_with_any_declared_size_is_rejected(fetch_archive):
    bomb = build_zip_bytes({"demo-1.0/bomb": bytes(24 * MIB)})
    for size, message in [
        (2**31, "200 times its size"),
        (9, "not a valid sdist"),
        (0, "not a valid sdist"),
    ]:
        with expect_rejection(message):
            fetch_archive(with_declared_size(bomb, size), "demo-1.0.zip")


def test_download_with_content_length_over_limit_is_rejected(index, monkeypatch):
    monkeypatch.setattr("patcher.releases.members.MAX_RELEASE_SIZE", 100)
    index.publish("demo-1.0.tar.gz", bytes(16 * MIB))
    with expect_rejection("over the limit", memory_limit=24 * MIB):
        patcher.fetch_release("demo==1.0")


def test_manifest_or_patch_over_limit_is_rejected(work, patches, tree):
    manifest = write_set(patches, "mine") / "patch.toml"
    for text, message in [("a = " + "[" * 10**5, "not valid TOML"), ("#" * 2 * MIB, "the limit")]:
        manifest.write_text(text)
        with expect_rejection(message):
            patcher.select_sets()
    with (work / "huge.patch").open("wb") as sparse_file:
        sparse_file.truncate(2**36)
    import_patches = patcher.import_patches  # the lazy import must not count towards the limit
    with expect_rejection("limit of 64 MiB", memory_limit=72 * MIB):
        import_patches([work / "huge.patch"], [patcher.Tree(tree)], name="huge")


@pytest.mark.parametrize("path", ["a/" * 2000 + "b", "a" * 300, " " * 10**6 + "a"], ids=len)
def test_patch_with_path_over_limit_is_rejected(work, tree, path):
    (work / "in.patch").write_text(make_new_file_diff(f"demo/{path}", "x"))
    with pytest.raises(patcher.BadInputError, match="over the limit"):
        patcher.import_patches([work / "in.patch"], [patcher.Tree(tree)], name="mine")


@pytest.mark.parametrize("path", ["../outside", "{}/outside", "link/outside", ".git/config"])
def test_journal_with_path_outside_tree_is_rejected(work, tree, path):
    write_files(work, {"outside": "mine", "tree/.git/config": "mine"})
    (tree / "link").symlink_to(work)
    journal = [
        [CORE_PATH, None, compute_digest(DEMO_FILES[CORE_PATH].encode())],
        [path.format(work), None, compute_digest(b"mine")],
    ]
    write_files(tree, {".vpatch/pending/journal.json": json.dumps(journal)})
    before = take_snapshot(work)
    with pytest.raises(patcher.BadInputError, match=r"is damaged|is a link"):
        patcher.revert(patcher.Tree(tree))
    assert take_snapshot(work) == before


def test_journal_with_corrupt_backup_is_not_restored(tree):
    journal = [[CORE_PATH, compute_digest(b"old"), compute_digest(DEMO_FILES[CORE_PATH].encode())]]
    write_files(tree / ".vpatch/pending", {"journal.json": json.dumps(journal), "0.old": "corrupt"})
    with pytest.raises(patcher.BadInputError, match=r"0\.old is damaged"):
        patcher.revert(patcher.Tree(tree))
    assert (tree / CORE_PATH).read_text() == DEMO_FILES[CORE_PATH]


def test_receipt_with_path_through_symlink_is_rejected(work, tree, patches):
    write_set(patches, "mine")
    patcher.apply(patcher.Tree(tree), patcher.select_sets())
    (tree / "demo").symlink_to((tree / "demo").rename(work / "outside"))
    before = take_snapshot(work)
    with pytest.raises(patcher.BadInputError, match="is a link"):
        patcher.revert(patcher.Tree(tree))
    assert take_snapshot(work) == before
