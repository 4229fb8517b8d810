"""How a diff's base is recorded, and what happens when it cannot be fetched."""

import re
import shutil
from pathlib import Path

import pytest
from helpers.demo_package import make_new_file_diff
from helpers.fork_cases import import_patch_text
from helpers.matrix_cases import RENAMED_CORE, run_matrix_json
from helpers.support import CORE_PATH, DEMO_FILES, build_sdist_bytes, write_set

import patcher
from patcher.fs.cache import get_cache_root

SDIST_NAME = "demo-1.0.tar.gz"
NEW_FILE_DIFF = make_new_file_diff("demo/new.py", "x = 1")


def get_statuses(target):
    return [result.status for result in patcher.diff(target, patcher.select_sets())[0].sets]


def clear_cache():
    shutil.rmtree(get_cache_root())


@pytest.fixture
def archive_specifier(index):
    """A specifier for a release that the index does not list, with a token in its URL."""
    index.files[f"s3cret/{SDIST_NAME}"] = build_sdist_bytes()
    index.publish("demo-2.0.tar.gz", build_sdist_bytes("2.0"))
    return f"demo @ {index.url.replace('simple', 'files')}/s3cret/{SDIST_NAME}?x=s3cret"


def test_archive_is_recorded_by_file_name_and_hash(archive_specifier, tmp_path, patches):
    import_patch_text(NEW_FILE_DIFF, targets=[archive_specifier])
    manifest = (patches / "mine/patch.toml").read_text()
    assert re.search(rf'base-from = "{SDIST_NAME}#contents=[0-9a-f]{{32}}"', manifest)
    assert run_matrix_json("--upstream", archive_specifier)["cells"][0]["status"] == "pass"
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        assert b"s3cret" not in file.read_bytes(), file
    assert run_matrix_json("--plan", "--upstream", archive_specifier)["releases"] == [
        archive_specifier
    ]


@pytest.mark.parametrize("source", ["cache", "url", "working directory", "index", "renamed"])
def test_recorded_archive_is_found_again(archive_specifier, index, source):
    import_patch_text(NEW_FILE_DIFF, targets=[archive_specifier], record_url=source == "url")
    if source != "cache":
        clear_cache()
    if source == "working directory":
        Path(SDIST_NAME).write_bytes(build_sdist_bytes())
    elif source in ("index", "renamed"):
        index.publish(SDIST_NAME if source == "index" else "demo-1.0.0.tar.gz", build_sdist_bytes())
    assert get_statuses(patcher.fetch_release("demo==2.0")) == ["applied"]


def test_release_with_different_contents_is_not_used_as_base(archive_specifier, index):
    import_patch_text(NEW_FILE_DIFF, targets=[archive_specifier])
    clear_cache()
    with pytest.raises(patcher.EnvironmentFailedError, match=f"Put the original {SDIST_NAME}"):
        get_statuses(patcher.fetch_release("demo==2.0"))
    index.publish(SDIST_NAME, build_sdist_bytes(files={**DEMO_FILES, CORE_PATH: RENAMED_CORE}))
    with pytest.raises(patcher.BadInputError, match="has different contents"):
        get_statuses(patcher.fetch_release("demo==2.0"))


@pytest.mark.parametrize(
    ("line", "is_base_needed"),
    [("x = 1", False), ("x = undefined_name", True), ("def f(a): return a.unknown_field", True)],
)
def test_offline_status_is_unchanged_or_an_error(index, tree, line, is_base_needed):
    index.publish(SDIST_NAME, build_sdist_bytes())
    import_patch_text(make_new_file_diff("demo/new.py", line))
    assert get_statuses(patcher.Tree(tree)) == ["applied"]
    index.stop()
    clear_cache()
    if is_base_needed:
        with pytest.raises(
            patcher.EnvironmentFailedError, match=r"the base of 1\.0\.diff is needed"
        ):
            get_statuses(patcher.Tree(tree))
    else:
        assert get_statuses(patcher.Tree(tree)) == ["applied"]


def test_modified_tree_is_not_used_as_base(index, tree):
    index.publish(SDIST_NAME, build_sdist_bytes())
    import_patch_text(
        "--- a/demo/other.py\n+++ b/demo/other.py\n@@ -1 +1,2 @@\n LIMIT = 1\n+X = 1\n"
    )
    (tree / "demo/other.py").write_text("LIMIT = 1\nY = 1\n")
    index.stop()
    clear_cache()
    with pytest.raises(patcher.EnvironmentFailedError, match="is needed"):
        get_statuses(patcher.Tree(tree))


def test_rebase_with_unreachable_fallback_release_is_an_error(index, patches):
    index.publish(SDIST_NAME, build_sdist_bytes())
    index.publish(
        "demo-2.0.tar.gz", build_sdist_bytes("2.0", {**DEMO_FILES, CORE_PATH: RENAMED_CORE})
    )
    write_set(patches, "log")
    release = patcher.fetch_release("demo==2.0")
    index.stop()
    with pytest.raises(patcher.EnvironmentFailedError, match="Cannot get"):
        patcher.rebase(release, patcher.select_sets(), dry_run=True)
