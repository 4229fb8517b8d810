"""Importing a patch that was made on other files than the target's, and finding its base."""

import pytest
from helpers.fork_cases import (
    CORE_PATH,
    CORE_TEXT,
    CORE_WITH_OPEN_EDIT,
    RELEASE_FILES,
    UTIL_PATH,
    apply_in_memory,
    find_diagnostics,
    get_arguments,
    get_set_statuses,
    import_edits,
    import_patch_text,
    load_patch_set,
    make_git_diff,
    publish_release,
    read_patched_file,
    rebase_onto,
    replace_once,
)
from helpers.support import build_sdist_bytes

import patcher
from patcher.diagnostics.codes import engine as engine_codes
from patcher.diagnostics.codes import patchfiles as patchfiles_codes
from patcher.diagnostics.codes import verify as verify_codes


def make_diff_on(base_text, old, new):
    """Return a diff that replaces `old` with `new` in `base_text`, a version of the core file."""
    return make_git_diff(
        {CORE_PATH: replace_once(old, new, base_text)},
        files={**RELEASE_FILES, CORE_PATH: base_text},
    )


def test_import_different_context_applies():
    publish_release()
    base_text = replace_once("task.count = 0", "task.total = 0", "# Moved down.\n\n" + CORE_TEXT)
    report = import_patch_text(
        make_diff_on(base_text, "task.open(path)", "task.open(path, shared=True)")
    )
    assert get_set_statuses(report) == [("mine", "applied")]
    assert read_patched_file() == CORE_WITH_OPEN_EDIT


def test_import_import_next_to_unreleased_import_applies():
    publish_release()
    base_text = replace_once("import os\n", "import os\nimport sys\n")
    assert not import_patch_text(
        make_diff_on(base_text, "import sys\n", "import sys\nimport time\n")
    ).problems
    assert read_patched_file() == replace_once("import os\n", "import os\nimport time\n")


def test_import_insertion_next_to_unreleased_line_needs_review(patches):
    publish_release()
    base_text = replace_once("    task.close()\n", "    task.close()\n    task.unlock()\n")
    patch_text = make_diff_on(
        base_text, "    task.unlock()\n", "    task.unlock()\n    task.log()\n"
    )
    assert get_set_statuses(import_patch_text(patch_text)) == [("mine", "review")]
    assert not patches.exists()
    assert not import_patch_text(patch_text, accept_review=True).problems
    assert read_patched_file() == replace_once(
        "    task.close()\n", "    task.close()\n    task.log()\n"
    )


def test_import_edit_of_unreleased_line_is_kept_only_with_keep_conflicts(work, patches):
    publish_release()
    base_text = replace_once("    task.close()\n", "    task.close()\n    task.unlock()\n")
    patch_text = make_diff_on(base_text, "task.unlock()", "task.release()")
    assert get_set_statuses(import_patch_text(patch_text)) == [("mine", "conflict")]
    assert not patches.exists()

    assert import_patch_text(patch_text, keep_conflicts=True).written
    assert apply_in_memory().report.problems
    tree = work / rebase_onto("1.0").tree
    assert "task.release()" in (tree / CORE_PATH).read_text()
    (tree / CORE_PATH).write_text(CORE_WITH_OPEN_EDIT)
    assert not patcher.continue_rebase(tree).problems
    assert (read_patched_file(), len(load_patch_set().steps)) == (CORE_WITH_OPEN_EDIT, 1)


def test_import_unmatched_hunk_and_missing_module_conflict():
    publish_release()
    files = {UTIL_PATH: "ALPHA = 1\nBETA = 2\n", "demo/later.py": "X = 1\n"}
    report = import_patch_text(
        make_git_diff({UTIL_PATH: "ALPHA = 3\nBETA = 2\n", "demo/later.py": "X = 2\n"}, files=files)
    )
    assert [file.status for file in report.sets[0].files] == ["conflict", "conflict"]
    assert get_arguments(report, engine_codes.BASE_FILE_MISSING)["old_path"] == "demo/later.py"
    assert get_arguments(report, engine_codes.HUNK_NOT_FOUND) == {
        "release": "demo 1.0",
        "hunk_line": 1,
    }


BODY = "".join(f"    os.{name}()\n" for name in ("a", "b", "c", "save", "log", "d", "e"))


def make_two_functions(second_body):
    """Return a module with `first`, which has `BODY`, and `second`, which has `second_body`."""
    return f"import os\ndef first():\n{BODY}\n\ndef second():\n{second_body}"


def test_import_identical_lines_in_other_function_are_not_patched():
    patch_text = make_git_diff(
        {CORE_PATH: make_two_functions(BODY.replace("save", "keep"))},
        files={CORE_PATH: make_two_functions(BODY)},
    )
    publish_release("1.0", {CORE_PATH: make_two_functions(BODY.replace("log", "note"))})
    report = import_patch_text(patch_text)
    assert report.problems or "keep" in read_patched_file().partition("second")[2]

    publish_release("2.0", {CORE_PATH: f"import os\ndef second():\n{BODY}\n\ndef first():\n{BODY}"})
    assert not import_patch_text(patch_text, "moved", ["demo==2.0"]).problems
    assert "keep" in read_patched_file("2.0", "moved").partition("first")[0]


def test_import_ambiguous_hunk_needs_review():
    block = "a\nb\nc\nd\ne\nf\ng\n"
    publish_release("1.0", {"demo/x.txt": block + "-\n" * 20 + block})
    base_text = "-\n" * 12 + block
    report = import_patch_text(
        make_git_diff(
            {"demo/x.txt": replace_once("d", "D", base_text)}, files={"demo/x.txt": base_text}
        )
    )
    assert get_set_statuses(report) == [("mine", "review")]
    assert get_arguments(report, patchfiles_codes.AMBIGUOUS_POSITION)["match_count"] == 2


def test_import_unreleased_name_needs_review():
    publish_release()
    base_text = "import sys\n" + "#\n" * 5 + CORE_TEXT
    report = import_patch_text(make_diff_on(base_text, "task.close()", "task.close(sys.stderr)"))
    assert get_arguments(report, verify_codes.UNDEFINED_NAME)["name"] == "sys"
    assert (
        get_set_statuses(report)
        == get_set_statuses(apply_in_memory().report)
        == [("mine", "review")]
    )


def test_import_syntax_error_conflicts(patches):
    publish_release()
    assert get_set_statuses(import_patch_text(make_git_diff({CORE_PATH: CORE_TEXT + "def ("}))) == [
        ("mine", "conflict")
    ]
    assert not patches.exists()


@pytest.mark.parametrize(
    "patched_text", [CORE_WITH_OPEN_EDIT, CORE_TEXT + "LAST = 1\n"], ids=["edit", "append"]
)
def test_import_upstreamed_change_creates_no_set(patches, patched_text):
    publish_release("1.0", {CORE_PATH: patched_text})
    report = import_patch_text(make_git_diff({CORE_PATH: patched_text}))
    assert get_set_statuses(report) == [("mine", "upstreamed")]
    assert report.problems
    assert not patches.exists()


def test_import_deletion_of_changed_line_is_not_upstreamed():
    publish_release("1.0", {UTIL_PATH: "A = 1\nB = 2\nC = 3\nLAST = 5\n"})
    old_text, new_text = "A = 1\nB = 2\nC = 3\nLAST = 4\n", "A = 1\nB = 2\nC = 3\n"
    report = import_patch_text(make_git_diff({UTIL_PATH: new_text}, files={UTIL_PATH: old_text}))
    assert report.sets[0].status in ("review", "conflict")


def test_import_append_inside_function_is_a_problem():
    publish_release("1.0", {UTIL_PATH: "def run(task):\n    task.a()\n\n    task.b()\n"})
    old_text = "def run(task):\n    task.a()\n"
    patch_text = make_git_diff(
        {UTIL_PATH: old_text + "\n\ndef other(task):\n    task.c()\n"}, files={UTIL_PATH: old_text}
    )
    report = import_patch_text(patch_text)
    assert find_diagnostics(report, patchfiles_codes.NOT_AT_END_OF_FILE)
    assert report.problems


def make_release_files(minor):
    """Return the files of 1.`minor`. Each release adds a header line, and 1.20 renames `open`."""
    core_text = "".join(f"# {line}\n" for line in range(minor)) + CORE_TEXT
    return {
        **RELEASE_FILES,
        CORE_PATH: core_text
        if minor < 20
        else replace_once("task.open(path)", "task.use(path)", core_text),
    }


@pytest.fixture
def index_with_releases(index):
    for minor in range(32):
        index.publish(
            f"demo-1.{minor}.tar.gz", build_sdist_bytes(f"1.{minor}", make_release_files(minor))
        )
    return index


def count_downloads(index):
    return sum(path.startswith("/files/") for path, _ in index.requests)


@pytest.mark.parametrize(("minor", "targets"), [(13, ()), (0, ["demo<1.5"])])
def test_base_search_finds_release_with_few_downloads(index_with_releases, minor, targets):
    files = make_release_files(minor)
    import_edits(
        {CORE_PATH: replace_once("task.open(path)", "task.open()", files[CORE_PATH])},
        files=files,
        targets=targets,
    )
    assert str(load_patch_set().steps[0].base) == f"1.{minor}"
    assert count_downloads(index_with_releases) < 13


def test_base_search_version_in_file_name_is_tried_first(index_with_releases):
    files = make_release_files(7)
    import_edits(
        {CORE_PATH: files[CORE_PATH] + "X = 1\n"}, "fix-1.7", files=files, targets=["demo"]
    )
    assert (str(load_patch_set("fix-1.7").steps[0].base), count_downloads(index_with_releases)) == (
        "1.7",
        1,
    )


def test_base_search_no_match_names_nearest_release(index_with_releases):
    patch_text = make_diff_on(
        replace_once("task.count = 0", "task.total = 0"), "task.open(path)", "task.open()"
    )
    with pytest.raises(patcher.BadInputError, match=r"The nearest is 1\.0"):
        import_patch_text(patch_text, targets=["demo<1.3"])
