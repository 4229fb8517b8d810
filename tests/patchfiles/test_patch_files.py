"""A patch file in any published form imports as the same set as a clean `git diff`."""

import codecs
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from helpers.fork_cases import (
    CORE_PATH,
    CORE_TEXT,
    CORE_WITH_OPEN_EDIT,
    RELEASE_FILES,
    UTIL_PATH,
    apply_in_memory,
    get_all_notes,
    import_edits,
    import_patch_text,
    load_patch_set,
    make_git_diff,
    publish_release,
    read_patched_file,
    replace_once,
)
from helpers.support import assert_refused, run_vpatch, take_snapshot, write_files
from hypothesis import given, settings
from hypothesis import strategies as st

import patcher
from patcher.fs.views import InMemoryFiles
from patcher.patchfiles import parser
from patcher.patchfiles.changeset import Changeset
from patcher.patchfiles.writer import render_git_diff
from patcher.sets.manifest_writer import create_manifest

CORE_WITH_TWO_EDITS = replace_once("task.size", "task.size or 0", CORE_WITH_OPEN_EDIT)
EDITS = {
    CORE_PATH: CORE_WITH_TWO_EDITS,
    UTIL_PATH: "def double(number):\n    return number + number",
    "demo/new.py": "X = 1\n",
}


@pytest.fixture(autouse=True)
def release(isolated):
    return publish_release()


@pytest.fixture(scope="module")
def clean_patch():
    return make_git_diff(EDITS)


def read_recorded_diff(name):
    return Path(f"patches/{name}/1.0.diff").read_bytes()


def assert_imports_like_clean_patch(text, clean_patch):
    assert not import_patch_text(clean_patch, "clean").problems
    assert not import_patch_text(text, "odd").problems
    assert read_recorded_diff("odd") == read_recorded_diff("clean")
    assert read_patched_file("1.0", "odd") == CORE_WITH_TWO_EDITS


def strip_git_headers(text):
    return re.sub(rb"(?m)^(diff --git|index|new file mode) .*\n", b"", text)


def make_prefix_replacer(prefix):
    return lambda text: re.sub(rb"\b[ab]/demo/", prefix, text)


ALTERATIONS = {
    "prose above": lambda text: b"Apply this:\n- with care\n+ and hope\n\n" + text,
    "prose below": lambda text: text + b"\nThanks!\n",
    "a list below": lambda text: text + b"\n- tested\n- works\n------\n",
    "a bare signature": lambda text: text + b"-- \n\n",
    "an invalid mail header": lambda text: b"From: a@\nSubject: [PATCH] Fix\nDate: soon\n\n" + text,
    "CR": lambda text: text.replace(b"\n", b"\r"),
    "backslashes": lambda text: (
        strip_git_headers(text).replace(b"/demo/", b"\\demo\\").replace(b"lib/", b"lib\\")
    ),
    "a code fence": lambda text: b"```diff\n" + text + b"```\n",
    "a byte-order mark": lambda text: codecs.BOM_UTF8 + text,
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "UTF-16": lambda text: text.replace(b"\n", b"\r\n").decode().encode("utf-16"),
    "no last newline": lambda text: text.removesuffix(b"\n"),
    "blank lines at the end": lambda text: text + b"\n\n\n",
    "stripped blank context": lambda text: text.replace(b"\n \n", b"\n\n"),
    "counts too low": lambda text: re.sub(rb"(@@ -\d+),7 (\+\d+),7", rb"\1,3 \2,4", text),
    "counts too high": lambda text: re.sub(rb"(@@ -\d+),7 (\+\d+),7", rb"\1,9 \2,12", text),
    "wrong line numbers": lambda text: text.replace(b"@@ -7,7 +7,7", b"@@ -2,7 +2,7"),
    "no git headers": strip_git_headers,
    "no prefix": make_prefix_replacer(b"demo/"),
    "./": make_prefix_replacer(b"./demo/"),
    "../../": make_prefix_replacer(b"../../demo/"),
    "python/": lambda text: re.sub(rb"\b([ab])/demo/", rb"\1/python/demo/", text),
    "site-packages": make_prefix_replacer(b"/opt/env/lib/python3.11/site-packages/demo/"),
    "inside the package": lambda text: re.sub(rb"\b([ab])/demo/", rb"\1/", text),
    "inside, with no prefix": lambda text: make_prefix_replacer(b"")(strip_git_headers(text)),
    ".orig names": lambda text: re.sub(rb"--- a/(.*)", rb"--- \1.orig", strip_git_headers(text)),
}


@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_import_altered_patch_equals_clean_import(clean_patch, alteration):
    text = ALTERATIONS[alteration](clean_patch)
    assert text != clean_patch
    assert_imports_like_clean_patch(text, clean_patch)


@pytest.mark.parametrize("options", [["-U0"], ["-U1"], ["-U20"], ["--no-prefix"]], ids=str)
def test_import_git_diff_option_equals_clean_import(clean_patch, options):
    assert_imports_like_clean_patch(
        make_git_diff(EDITS, command=("diff", *options, "v1.0")), clean_patch
    )


@pytest.mark.parametrize(
    "command", [("format-patch", "--stdout", "v1.0"), ("log", "-p", "--reverse", "v1.0..")], ids=str
)
def test_import_several_commits_of_one_file_gives_one_set(clean_patch, command):
    steps = (
        {CORE_PATH: CORE_WITH_OPEN_EDIT, "demo/new.py": "X = 0\n"},
        {UTIL_PATH: EDITS[UTIL_PATH]},
        EDITS,
    )
    assert_imports_like_clean_patch(make_git_diff(*steps, command=command), clean_patch)
    assert (load_patch_set("odd").summary, load_patch_set("odd").author) == (
        "Step 1",
        "Test <test@example.org>",
    )
    assert "Why 3." in load_patch_set("odd").why


@pytest.mark.parametrize("timezone", ["UTC", "America/Los_Angeles"])
@pytest.mark.parametrize("directories", [("old", "new"), ("old/demo", "new/demo")], ids=str)
def test_import_recursive_diff_equals_clean_import(work, timezone, directories):
    edits = {**EDITS, "demo/run.sh": None}
    write_files(work / "old", RELEASE_FILES)
    write_files(
        work / "new",
        {p: text for p, text in {**RELEASE_FILES, **edits}.items() if text is not None},
    )
    process = subprocess.run(
        ["diff", "-ruN", *directories], capture_output=True, env={**os.environ, "TZ": timezone}
    )
    assert_imports_like_clean_patch(process.stdout, make_git_diff(edits))


def test_import_lf_patch_preserves_crlf_of_file():
    publish_release("2.0", {CORE_PATH: CORE_TEXT.replace("\n", "\r\n").encode()})
    import_edits({CORE_PATH: CORE_WITH_OPEN_EDIT}, targets=["demo==2.0"])
    assert read_patched_file("2.0") == CORE_WITH_OPEN_EDIT.replace("\n", "\r\n")


def test_import_whitespace_only_change_is_preserved():
    text = replace_once("LIMIT = 10\n", "LIMIT = 10  \r\n")
    import_edits({CORE_PATH: text.encode()})
    assert read_patched_file() == text


def test_import_hunk_lines_resembling_headers_are_content():
    before, after = "a\n-- x\n- \nb\n", "a\n++ x\nb\n"
    publish_release("2.0", {"demo/q.sql": before})
    import_edits({"demo/q.sql": after}, files={"demo/q.sql": before}, targets=["demo==2.0"])
    assert read_patched_file("2.0", path="demo/q.sql") == after


def test_import_removed_dash_is_not_a_mail_signature():
    publish_release("2.0", {"demo/list.md": "a\n- \n"})
    text = make_git_diff({"demo/list.md": "a\n"}, files={"demo/list.md": "a\n- \n"})
    import_patch_text(text + b"Thanks!\n", targets=["demo==2.0"])
    assert read_patched_file("2.0", path="demo/list.md") == "a\n"


@given(st.text(st.sampled_from("a\"\\\n\t\x1b #'é"), max_size=12))
def test_manifest_arbitrary_message_round_trips(text):
    manifest = tomllib.loads(create_manifest({"why": f"a{text}a", "summary": text}, []).decode())
    assert manifest["why"].strip() == f"a{text}a".replace("\x1b", "")


@pytest.mark.parametrize("name", ["with space.txt", "größe.txt", 'quote".txt', "-dash.txt"])
def test_import_special_file_names_are_preserved(name):
    import_edits({f"demo/{name}": "text\n", f"demo/empty {name}": ""})
    assert apply_in_memory().edits == {f"demo/{name}": b"text\n", f"demo/empty {name}": b""}


def test_import_new_file_relative_to_package_gets_package_prefix():
    import_patch_text("--- /dev/null\n+++ b/lib/more.py\n@@ -0,0 +1 @@\n+X = 1\n")
    assert list(apply_in_memory().edits) == ["demo/lib/more.py"]


def test_import_ambiguous_path_is_rejected():
    publish_release("2.0", {"demo/other/util.py": RELEASE_FILES[UTIL_PATH]})
    text = make_git_diff({UTIL_PATH: EDITS[UTIL_PATH]}).replace(b"demo/lib/", b"")
    with pytest.raises(patcher.BadInputError, match="several directories: demo/lib, demo/other"):
        import_patch_text(text, targets=["demo==2.0"])


def test_import_unshipped_file_is_not_matched_by_basename():
    files = {**RELEASE_FILES, "docs/core.py": CORE_TEXT}
    report = import_edits({"docs/core.py": CORE_WITH_OPEN_EDIT}, files=files)
    unshipped = [d for _, d in report.iter_diagnostics() if d.code.name == "set.unshipped-files"]
    assert [diagnostic.arguments["paths"] for diagnostic in unshipped] == [("docs/core.py",)]
    assert not apply_in_memory().edits


PLUGIN_FILES = {"demo_plugin/__init__.py": "", "demo_plugin/hook.py": "ON = False\n"}


@pytest.mark.parametrize("directories", [("", ""), ("demo/", "demo-plugin/")], ids=str)
def test_import_two_upstreams_gives_one_step_each(directories):
    publish_release("3.0", name="demo-plugin", files=PLUGIN_FILES)
    upstream_prefix, plugin_prefix = directories
    files = {
        upstream_prefix + CORE_PATH: CORE_TEXT,
        plugin_prefix + "demo_plugin/hook.py": "ON = False\n",
    }
    text = make_git_diff(
        dict(zip(files, [CORE_WITH_OPEN_EDIT, "ON = True\n"], strict=True)), files=files
    )
    with pytest.raises(patcher.BadInputError, match="--upstream demo-plugin==VERSION"):
        import_patch_text(text)

    assert not import_patch_text(text, targets=["demo==1.0", "demo-plugin==3.0"]).problems
    assert [str(step.requirement) for step in load_patch_set().steps] == [
        "demo>=1.0",
        "demo-plugin>=3.0",
    ]
    assert apply_in_memory().edits == {CORE_PATH: CORE_WITH_OPEN_EDIT.encode()}
    assert apply_in_memory("3.0", upstream="demo-plugin").edits == {
        "demo_plugin/hook.py": b"ON = True\n"
    }
    assert "hook.py" in get_all_notes(import_patch_text(text, "kept", keep_unshipped=True))
    assert "hook.py" not in get_all_notes(import_patch_text(text, "less", exclude=["demo_plugin"]))


def make_new_file_diff(path, mode="100644"):
    header = f"diff --git a/{path} b/{path}\nnew file mode {mode}\n"
    return f"{header}--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n".encode()


INVALID_PATCHES = {
    "outside the tree": lambda text: text + make_new_file_diff("../evil.py"),
    "is outside": lambda text: text + make_new_file_diff("demo/../../evil.py"),
    "'/tmp/evil.py'": lambda text: text + b"--- /dev/null\n+++ /tmp/evil.py\n@@ -0,0 +1 @@\n+x\n",
    "'.git/config'": lambda text: text + make_new_file_diff(".git/config"),
    "is a link": lambda text: text + make_new_file_diff("demo/link", "120000"),
    "git diff --binary": lambda text: (
        text + b"Binary files a/demo/table.bin and b/demo/table.bin differ\n"
    ),
    "changes no file": lambda text: b"",
    "terminal colours": lambda text: re.sub(rb"(?m)^", b"\x1b[1m", text),
    "indented": lambda text: re.sub(rb"(?m)^", b"    ", text),
    "web page": lambda text: b"<!DOCTYPE html>\n<p>Sign in</p>",
    "ends inside a hunk": lambda text: text[: text.index(b"+    task.open")],
    "starts with no space": lambda text: text.replace(b"\n def describe", b"\ndef describe"),
    "no hunk follows": lambda text: text[: text.index(b"--- a/")],
    "invalid hunk header": lambda text: text.replace(b"@@ -7,7 +7,7 @@", b"@@ ... @@"),
}


@pytest.mark.parametrize("message", INVALID_PATCHES)
def test_import_invalid_patch_is_rejected_without_writing(clean_patch, patches, message):
    with pytest.raises(patcher.BadInputError, match=re.escape(message)) as raised:
        import_patch_text(INVALID_PATCHES[message](clean_patch))
    assert "mine.patch" in str(raised.value)
    assert not patches.exists()


def test_import_path_through_symlink_is_rejected(work):
    tree = write_files(work / "tree", {**RELEASE_FILES, "PKG-INFO": "Name: demo\nVersion: 1.0\n"})
    (work / "outside").mkdir()
    (tree / "demo/out").symlink_to(work / "outside")
    with pytest.raises(patcher.BadInputError, match=r"is a (sym)?link"):
        import_patch_text(make_new_file_diff("demo/out/x.py"), targets=[patcher.Tree(tree)])
    import_patch_text(make_new_file_diff("demo/out/x.txt"))
    with pytest.raises(patcher.BadInputError, match=r"is a (sym)?link"):
        patcher.apply(patcher.Tree(tree), patcher.select_sets())
    assert not take_snapshot(work / "outside")


def test_import_oversized_patch_is_rejected(clean_patch, monkeypatch):
    monkeypatch.setattr(parser, "MAX_PATCH_SIZE", 100)
    with pytest.raises(patcher.BadInputError, match="over the limit"):
        import_patch_text(clean_patch)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.patch"], "gone.patch: no such file"),
        (["in.patch", "--name", "../up"], "is not a valid set name"),
        (["in.patch", "--name", "mine"], "already exists"),
        (["in.patch", "--name", "mine", "--add"], "already has a diff for demo 1.0"),
        (["in.patch", "--requires", "mien"], "Did you mean 'mine'?"),
    ],
)
def test_import_invalid_arguments_write_nothing(work, clean_patch, arguments, message):
    import_patch_text(clean_patch)
    (work / "in.patch").write_bytes(clean_patch)
    before = take_snapshot(work)
    assert_refused(run_vpatch("import", *arguments, "--upstream", "demo==1.0"), 2, message)
    assert take_snapshot(work) == before


LINES = st.sampled_from(
    [b"a\n", b"b\n", b"\n", b" \n", b"-- \n", b"- \n", b"++ x\n", b"@@\n", b"c\r\n"]
)
FILE_CONTENTS = st.builds(
    lambda lines, end: b"".join(lines) + end,
    st.lists(LINES, max_size=25),
    st.sampled_from([b"", b"z"]),
)


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.none() | FILE_CONTENTS, st.none() | FILE_CONTENTS), min_size=1, max_size=5
    )
)
def test_parse_patch_git_output_round_trips(pairs):
    old, new = (
        InMemoryFiles(
            {f"f{n}": pair[side] for n, pair in enumerate(pairs) if pair[side] is not None}
        )
        for side in (0, 1)
    )
    paths = old.list_differing_paths(new, {*old.list_paths(), *new.list_paths()})
    file_diffs = parser.parse_patch(render_git_diff(old, new, paths), "patch").file_diffs
    reparsed = parser.parse_patch(
        b"".join(file_diff.render() for file_diff in file_diffs), ""
    ).file_diffs
    changeset = Changeset().apply_file_diffs(reparsed, old)
    assert changeset.is_exact
    assert changeset.after == {path: new.read(path) for path in paths}
