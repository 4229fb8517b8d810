"""Merges of whole files: additions, deletions, renames, encodings and files that are not Python."""

import pytest
from helpers.merge_cases import LABELS, assert_has_diagnostic, merge_package, merge_texts

from patcher.diagnostics.codes import merge as codes
from patcher.diagnostics.codes import verify as verify_codes
from patcher.fs.views import InMemoryFiles
from patcher.merge import merge_three_way

BASE = "def first(job):\n    return job.first(1)\n\n\ndef second(job):\n    return job.second(2)\n"
OURS = BASE.replace("(1)", "(10)")
THEIRS = BASE.replace("(2)", "(20)")
MERGED = (
    "def first(job):\n    return job.first(10)\n\n\ndef second(job):\n    return job.second(20)\n"
)
PATH = "pkg/code.py"


def merge_contents(*, base, ours, theirs, path="file.py"):
    """Return the file's result, and its merged bytes or None if they are unchanged."""
    result = merge_three_way(
        InMemoryFiles({path: base}), {path: theirs}, InMemoryFiles({path: ours}), LABELS
    )
    return result.files[0], result.edits.get(path)


@pytest.mark.parametrize(
    "encode",
    [
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="crlf"),
        pytest.param(lambda text: text.encode("utf-8-sig"), id="bom"),
        pytest.param(lambda text: text.rstrip().encode(), id="no final newline"),
        pytest.param(lambda text: text.replace("    ", "\t").encode(), id="tabs"),
        pytest.param(lambda text: text.replace("\n\n\n", "\n\f\n").encode(), id="form feed"),
        pytest.param(
            lambda text: f"# coding: latin-1\n# \xe9\n{text}".encode("latin-1"), id="latin-1"
        ),
    ],
)
def test_merge_keeps_encoding_and_whitespace_style_of_ours(encode):
    theirs = THEIRS.replace(
        "    return job.second", "    if job:\n        job.log()\n    return job.second"
    )
    file, content = merge_contents(base=BASE.encode(), ours=encode(OURS), theirs=theirs.encode())
    assert file.status == "applied"
    assert content == encode(
        "def first(job):\n"
        "    return job.first(10)\n"
        "\n"
        "\n"
        "def second(job):\n"
        "    if job:\n"
        "        job.log()\n"
        "    return job.second(20)\n"
    )


def test_merge_with_unencodable_text_conflicts():
    file, _ = merge_contents(
        base=BASE.encode(),
        ours=f"# coding: ascii\n{OURS}".encode(),
        theirs=BASE.replace("(2)", "('\xe9')").encode(),
    )
    assert file.status == "conflict"
    assert_has_diagnostic(file.diagnostics[:1], codes.UNENCODABLE_TEXT, {"encoding": "ascii"})


def test_merge_with_unparsable_python_merges_lines_and_needs_review():
    base, ours, theirs = (f"{text}\n\nx = $new\n".encode() for text in (BASE, OURS, THEIRS))
    file, content = merge_contents(base=base, ours=ours, theirs=theirs)
    assert (file.status, content) == ("review", f"{MERGED}\n\nx = $new\n".encode())
    assert file.diagnostics[0].code == codes.NOT_VERIFIED


@pytest.mark.parametrize("suffix", [" + 1" * 700, ".a()" * 300], ids=["sum", "chain"])
def test_merge_with_deeply_nested_statement_treats_it_as_atomic(suffix):
    base = f"def run(job):\n    job.x{suffix}\n    job.size = 1\n"
    theirs = base.replace("job.x", "job.y")
    result = merge_texts(base, base.replace("= 1\n", "= 2\n"), theirs)
    assert result.text == f"def run(job):\n    job.y{suffix}\n    job.size = 2\n"
    assert merge_texts(base, base.replace("job.x", "job.z"), theirs).status == "conflict"


def test_text_file_with_disjoint_edits_merges_by_line():
    file, content = merge_contents(
        base=BASE.encode(), ours=OURS.encode(), theirs=THEIRS.encode(), path="a.txt"
    )
    assert (file.status, content) == ("applied", MERGED.encode())


def test_text_file_with_overlapping_edits_conflicts_at_marker_line():
    file, content = merge_contents(base=b"x\na\n", ours=b"x\nb\n", theirs=b"x\nc\n", path="a.txt")
    assert file.status == "conflict"
    assert content == b"x\n<<<<<<< ours\nb\n||||||| base\na\n=======\nc\n>>>>>>> theirs\n"
    (diagnostic,) = file.diagnostics
    assert (diagnostic.code, diagnostic.path, diagnostic.line) == (codes.LINES_CONFLICT, "a.txt", 2)


def test_binary_file_modified_on_both_sides_conflicts():
    file, _ = merge_contents(base=b"\0a", ours=b"\0b", theirs=b"\0c", path="a.bin")
    assert (file.status, file.diagnostics[0].code) == ("conflict", codes.BINARY_CONFLICT)


def test_text_file_moved_upstream_is_merged_at_new_path():
    files, texts = merge_package(
        base={"pkg/a.txt": BASE},
        ours={"pkg/a.txt": None, "pkg/data/a.txt": OURS},
        theirs={"pkg/a.txt": THEIRS},
    )
    assert (files["pkg/a.txt"].status, texts) == ("review", {"pkg/data/a.txt": MERGED})
    (diagnostic,) = files["pkg/a.txt"].diagnostics
    assert (diagnostic.code, diagnostic.path) == (codes.FILE_MOVED, "pkg/data/a.txt")


def test_file_renamed_by_change_keeps_upstream_edit():
    files, texts = merge_package(
        base={PATH: BASE}, ours={PATH: OURS}, theirs={PATH: None, "pkg/named.py": THEIRS}
    )
    assert {file.status for file in files.values()} == {"applied"}
    assert texts == {PATH: None, "pkg/named.py": MERGED}


@pytest.mark.parametrize(
    ("ours", "expected_status"),
    [
        pytest.param({}, "applied", id="unchanged"),
        pytest.param({PATH: None}, "upstreamed", id="deleted"),
        pytest.param({PATH: OURS}, "conflict", id="modified"),
        pytest.param({PATH: None, "pkg/core/code.py": BASE}, "conflict", id="moved"),
    ],
)
def test_file_deletion_status_depends_on_upstream_edit(ours, expected_status):
    files, _ = merge_package(base={PATH: BASE}, ours=ours, theirs={PATH: None})
    assert files[PATH].status == expected_status


def test_file_deletion_with_new_upstream_import_reports_importer():
    files, _ = merge_package(
        base={PATH: BASE},
        ours={"pkg/user.py": "from pkg.code import (\n    first,\n)\n"},
        theirs={PATH: None},
    )
    assert_has_diagnostic(
        files["pkg/user.py"].diagnostics[:1], verify_codes.MISSING_MODULE, {"module": "pkg.code"}
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "expected_status"),
    [
        pytest.param(BASE, BASE, "upstreamed", id="identical"),
        pytest.param(BASE, "LIMIT = 1\n", "review", id="disjoint"),
        pytest.param(OURS, THEIRS, "conflict", id="overlapping"),
    ],
)
def test_file_added_on_both_sides_status_depends_on_overlap(ours, theirs, expected_status):
    files, _ = merge_package(base={}, ours={PATH: ours}, theirs={PATH: theirs})
    assert files[PATH].status == expected_status
