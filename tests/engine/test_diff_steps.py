"""Sets that consist of diffs, through `apply`, `diff`, `status` and `revert`."""

import shutil
import stat
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers.fork_cases import (
    CORE_PATH,
    CORE_TEXT,
    CORE_WITH_CLOSE_EDIT,
    CORE_WITH_OPEN_EDIT,
    RELEASE_FILES,
    UTIL_PATH,
    apply_in_memory,
    commit_edits,
    create_repository,
    get_all_notes,
    get_arguments,
    get_set_statuses,
    import_edits,
    import_patch_text,
    load_patch_set,
    make_git_diff,
    publish_release,
    read_patched_file,
    replace_once,
)
from helpers.support import build_sdist_bytes, take_snapshot, write_set

import patcher
from patcher.diagnostics.codes import deploy as deploy_codes
from patcher.diagnostics.codes import engine as engine_codes

EDITS_OF_EVERY_KIND = {
    CORE_PATH: CORE_WITH_OPEN_EDIT,
    UTIL_PATH: None,
    "demo/lib/maths.py": RELEASE_FILES[UTIL_PATH],
    "demo/run.sh": None,
    "demo/empty.py": "",
    "demo/table.bin": RELEASE_FILES["demo/table.bin"] + b"\0more",
    "demo/new.bin": b"\0\1",
    "pyproject.toml": 0o755,
}


@pytest.fixture(autouse=True)
def release(isolated):
    return publish_release()


class FileState(NamedTuple):
    content: bytes
    is_executable: bool


def read_file_states(root):
    """Return the state of each file below `root`, without vpatch's metadata."""
    return {
        path.relative_to(root).as_posix(): FileState(
            path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR)
        )
        for path in root.rglob("*")
        if path.is_file() and not path.is_relative_to(root / ".vpatch")
    }


@pytest.mark.parametrize("in_place", [False, True])
def test_apply_every_kind_of_edit_matches_git_apply(work, release, in_place):
    import_edits(EDITS_OF_EVERY_KIND)
    for name in ("by-git", "tree"):
        patcher.unpack(release, work / name)
    pristine_snapshot = take_snapshot(work / "tree")
    tree, selection = patcher.Tree(work / "tree"), patcher.select_sets()
    target, out = (tree, None) if in_place else (release, tree.root)
    diff_text = patcher.diff(target, selection)[1]
    assert b"rename from demo/lib/util.py" in diff_text
    subprocess.run(["git", "apply"], input=diff_text, cwd=work / "by-git", check=True)

    assert patcher.apply(target, selection, out=out).written
    assert read_file_states(tree.root) == read_file_states(work / "by-git")
    assert read_file_states(tree.root)["pyproject.toml"].is_executable
    assert read_file_states(tree.root)["demo/table.bin"].content.endswith(b"more")
    assert not patcher.apply(target, selection, out=out).written
    assert not patcher.status(tree).problems
    patcher.revert(tree)
    assert take_snapshot(tree.root) == pristine_snapshot


def test_status_reverted_mode_and_recreated_file_are_reported(work, release):
    import_edits(EDITS_OF_EVERY_KIND)
    tree = patcher.Tree(Path(patcher.apply(release, patcher.select_sets()).tree))
    (tree.root / "pyproject.toml").chmod(0o644)
    (tree.root / "demo/run.sh").write_text("mine\n")
    assert [
        (diagnostic.code, diagnostic.path) for diagnostic in patcher.status(tree).diagnostics
    ] == [
        (deploy_codes.FILE_MODIFIED, "demo/run.sh"),
        (deploy_codes.FILE_REVERTED, "pyproject.toml"),
    ]
    with pytest.raises(patcher.NeedsPersonError):
        patcher.revert(tree)


def test_apply_reverted_mode_is_restored(release):
    import_edits({"pyproject.toml": 0o755})
    file = Path(patcher.apply(release, patcher.select_sets()).tree, "pyproject.toml")
    file.chmod(0o644)
    assert patcher.apply(release, patcher.select_sets()).written
    assert file.stat().st_mode & stat.S_IXUSR


def test_apply_renamed_script_stays_executable():
    import_edits({"demo/run.sh": None, "demo/go": "echo run\n", "demo/./go": 0o755})
    assert apply_in_memory().files.get_mode("demo/go") == 0o755


def test_import_file_replaced_by_directory_is_refused(work, release):
    patch_text = make_git_diff({"demo/run.sh": None}, {"demo/run.sh/inner.txt": "x\n"})
    with pytest.raises(patcher.BadInputError, match="a file and a directory"):
        import_patch_text(patch_text)


def test_apply_unshipped_files_change_only_in_checkout(work):
    files = {**RELEASE_FILES, "docs/guide.md": "Old\n", ".github/ci.yml": "on: push\n"}
    report = import_edits(
        {CORE_PATH: CORE_WITH_OPEN_EDIT, "docs/guide.md": "New\n", ".github/ci.yml": None},
        files=files,
    )
    for set_report in (report, apply_in_memory().report):
        assert get_arguments(set_report, engine_codes.UNSHIPPED_FILES) == {
            "paths": (".github/ci.yml", "docs/guide.md")
        }
    assert list(apply_in_memory().edits) == [CORE_PATH]

    checkout = create_repository(work / "checkout", files)
    assert not patcher.apply(patcher.Tree(checkout), patcher.select_sets()).problems
    assert (checkout / "docs/guide.md").read_text() == "New\n"
    assert not (checkout / ".github").exists()
    patcher.revert(patcher.Tree(checkout))
    (checkout / "docs/guide.md").write_text("Rewritten\n")
    assert patcher.apply(patcher.Tree(checkout), patcher.select_sets()).problems


def test_apply_omitted_directory_is_skipped_but_deleted_file_conflicts():
    test_files = {"tests/test_a.py": "A = 1\n", "tests/test_b.py": "B = 1\n"}
    publish_release("1.1", test_files)
    publish_release("1.2")
    publish_release("1.3", {"tests/test_b.py": "B = 1\n"})
    import_edits(
        {CORE_PATH: CORE_WITH_OPEN_EDIT, "tests/test_a.py": "A = 2\n"},
        files=RELEASE_FILES | test_files,
        targets=["demo==1.1"],
    )
    assert read_patched_file("1.2") == CORE_WITH_OPEN_EDIT
    assert get_arguments(apply_in_memory("1.2").report, engine_codes.UNSHIPPED_FILES) == {
        "paths": ("tests/test_a.py",)
    }
    assert get_set_statuses(apply_in_memory("1.3").report) == [("mine", "conflict")]


def test_apply_src_layout_uses_same_diff(work):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT, "demo/new.py": "X = 1\n"})
    checkout = create_repository(
        work / "checkout", {f"src/{path}": content for path, content in RELEASE_FILES.items()}
    )
    patcher.apply(patcher.Tree(checkout), patcher.select_sets())
    assert (checkout / "src" / CORE_PATH).read_text() == CORE_WITH_OPEN_EDIT
    assert (checkout / "src/demo/new.py").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('base = "1.0"', "", "'base' in step 1 must be the version"),
        ('base = "1.0"', 'base = "1.0"\nrules = "1.0.diff"', "either 'rules' or 'diff'"),
        ('base = "1.0"', 'base = "1.0"\nreplaces = ["r.py"]', "which no step has"),
        ('base = "1.0"', 'base = "0.9"', "the base of 1.0.diff is needed"),
        ('"1.0.diff"', '"patch.toml"', "not a patch"),
        (
            "[[step]]",
            '[[step]]\nfor = "demo"\ndiff = "1.0.diff"\nbase = "1"\n[[step]]',
            "two diffs",
        ),
    ],
)
def test_apply_invalid_diff_step_raises_bad_input(patches, old, new, message):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT})
    file = patches / "mine/patch.toml"
    file.write_text(replace_once(old, new, file.read_text()))
    with pytest.raises(patcher.BadInputError, match=message):
        apply_in_memory()


def test_apply_set_with_crlf_gives_same_edits(patches):
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT, "demo/new.bin": b"\0\1"})
    expected_edits = apply_in_memory().edits
    for file in (patches / "mine").iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert apply_in_memory().edits == expected_edits


def test_apply_base_from_archive_is_fetched_again(work, tmp_path):
    archive = work / "demo-7.0.tar.gz"
    archive.write_bytes(build_sdist_bytes("7.0", RELEASE_FILES))
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, targets=[f"demo @ {archive.as_uri()}"])
    shutil.rmtree(tmp_path / "cache")
    publish_release("8.0")
    assert read_patched_file("8.0") == CORE_WITH_OPEN_EDIT

    archive.write_bytes(
        build_sdist_bytes("7.0", {**RELEASE_FILES, CORE_PATH: CORE_WITH_CLOSE_EDIT})
    )
    assert read_patched_file("8.0") == CORE_WITH_OPEN_EDIT
    shutil.rmtree(tmp_path / "cache")
    publish_release("8.0")
    with pytest.raises(patcher.BadInputError, match="now has different contents"):
        apply_in_memory("8.0")


def test_apply_base_from_branch_stays_pinned_to_commit(work, tmp_path):
    upstream = create_repository(work / "upstream")
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, targets=[f"demo @ git+{upstream.as_uri()}@main"])
    commit_edits(upstream, {CORE_PATH: "moved = True\n"})
    shutil.rmtree(tmp_path / "cache")
    publish_release("8.0")
    assert read_patched_file("8.0") == CORE_WITH_OPEN_EDIT


def test_diff_tree_of_base_version_needs_no_download(work, release, tmp_path):
    import_edits({CORE_PATH: replace_once("LIMIT = 10", "LIMIT = os.cpu_count()")})
    patcher.unpack(release, work / "tree")
    shutil.rmtree(tmp_path / "cache")
    tree = patcher.Tree(work / "tree")
    assert get_set_statuses(patcher.diff(tree, patcher.select_sets())[0]) == [("mine", "applied")]


def insert_line(line, after="    task.open(path)\n"):
    """Return `CORE_TEXT` with `line` inserted after the line `after`."""
    return replace_once(after, after + line)


def make_rule(code):
    return f'@rule("demo/core.py")\ndef edit(file):\n    file.{code}'


REPLACE_OPEN_RULE = make_rule('find("task.open(path)").replace("task.open(path, fast=True)")')


@pytest.mark.parametrize(
    ("first", "second", "expected_code"),
    [
        pytest.param(
            CORE_WITH_OPEN_EDIT,
            replace_once("task.open(path)", "task.reopen(path)"),
            engine_codes.SAME_STATEMENT,
            id="same statement",
        ),
        pytest.param(
            insert_line("    task.lock()\n"),
            insert_line("    task.mark()\n"),
            engine_codes.SAME_INSERTION_POINT,
            id="same insertion point",
        ),
        pytest.param(
            CORE_WITH_OPEN_EDIT, CORE_WITH_OPEN_EDIT, engine_codes.SAME_CHANGE, id="same change"
        ),
        pytest.param(
            CORE_WITH_OPEN_EDIT,
            replace_once("task.close()", "task.close(1)", CORE_WITH_OPEN_EDIT),
            engine_codes.SAME_CHANGE,
            id="one shared hunk",
        ),
        pytest.param(
            REPLACE_OPEN_RULE,
            CORE_WITH_OPEN_EDIT,
            engine_codes.SAME_STATEMENT,
            id="rule, then diff",
        ),
        pytest.param(
            replace_once("task.open(path)", "task.open(path)  # now"),
            REPLACE_OPEN_RULE,
            engine_codes.SAME_STATEMENT,
            id="diff, then rule",
        ),
        pytest.param(
            insert_line("    task.lock()\n"),
            make_rule('find("task.open(path)").insert_after("task.mark()")'),
            engine_codes.SAME_INSERTION_POINT,
            id="insertions by a diff and a rule",
        ),
    ],
)
def test_apply_overlapping_unrelated_sets_reports_both(patches, first, second, expected_code):
    for name, change in {"first": first, "second": second}.items():
        if change.startswith("@rule"):
            write_set(patches, name, change)
        else:
            import_edits({CORE_PATH: change}, name)
    report = apply_in_memory().report
    assert report.sets[1].status in ("review", "conflict")
    assert get_arguments(report, expected_code) == {"earlier_set": "first", "later_set": "second"}
    assert report.problems


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (CORE_WITH_OPEN_EDIT, CORE_WITH_CLOSE_EDIT),
        (insert_line("import re\n", "import os\n"), insert_line("import sys\n", "import os\n")),
        (
            CORE_TEXT + "\n\ndef one():\n    return 1\n",
            CORE_TEXT + "\n\ndef two():\n    return 2\n",
        ),
    ],
    ids=["separate functions", "imports", "definitions"],
)
def test_apply_independent_unrelated_sets_keeps_all_edits(first, second):
    import_edits({CORE_PATH: first}, "first")
    import_edits({CORE_PATH: second}, "second")
    assert not load_patch_set("second").requires
    added_lines = {*first.splitlines(), *second.splitlines()} - set(CORE_TEXT.splitlines())
    assert added_lines <= set(read_patched_file().splitlines())


def test_apply_rules_separated_by_diff_still_overlap(patches):
    write_set(patches, "a", REPLACE_OPEN_RULE)
    import_edits({CORE_PATH: '"""' + "A long docstring. " * 9 + '"""\n' + CORE_TEXT}, "b")
    write_set(patches, "c", make_rule('find("task.open").replace("task.reopen")'))
    assert get_arguments(apply_in_memory().report, engine_codes.SAME_STATEMENT) == {
        "earlier_set": "a",
        "later_set": "c",
    }


def test_import_patch_on_top_of_set_requires_it():
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, "first")
    import_edits({UTIL_PATH: "X = 1\n"}, "unrelated")
    final_text = replace_once("shared=True", "shared=False", CORE_WITH_OPEN_EDIT)
    import_edits(
        {CORE_PATH: final_text}, "second", files={**RELEASE_FILES, CORE_PATH: CORE_WITH_OPEN_EDIT}
    )
    assert load_patch_set("second").requires == ("first",)
    assert read_patched_file("1.0", "second") == final_text


def test_import_patch_using_name_from_set_requires_it():
    import_edits(
        {UTIL_PATH: RELEASE_FILES[UTIL_PATH] + "\n\ndef half(number):\n    return number / 2\n"},
        "first",
    )
    import_edits(
        {CORE_PATH: insert_line("from demo.lib.util import half\n", "import os\n")}, "second"
    )
    assert load_patch_set("second").requires == ("first",)

    # Once `first` no longer defines the name, the base has changed, so the fault needs a review.
    shutil.rmtree("patches/first")
    import_edits({UTIL_PATH: RELEASE_FILES[UTIL_PATH] + "X = 1\n"}, "first")
    assert get_set_statuses(apply_in_memory().report)[1] == ("second", "review")
    assert "half" in get_all_notes(apply_in_memory().report)
