"""The conservation check rejects forged merge results, and accepts correct ones."""

import pytest

from patcher.fs.views import InMemoryFiles
from patcher.merge.merged_file import MergedFile, MergedHunk
from patcher.merge.validation.validator import validate_merged_files
from patcher.merge.validation.versions import TreeVersions
from patcher.syntax.source import SourceEncoding

PATH = "module.py"


def validate_result(*, base, ours, theirs, result):
    """Return the conservation codes, without their prefix, for a matcher that wrote `result`."""
    texts = base, ours, theirs, result
    trees = TreeVersions(*(InMemoryFiles({PATH: text.encode()}) for text in texts))
    hunk = MergedHunk(change_path=PATH, line_indexes=range(0))
    file = MergedFile(result, SourceEncoding("utf-8", "\n"), [hunk])
    validate_merged_files(trees, {PATH: file})
    names = {diagnostic.code.name for hunk in file.hunks for diagnostic in hunk.diagnostics}
    return {name.partition(".")[2] for name in names if name.startswith("conservation.")}


STATEMENTS = {
    "base": "start()\nload()\nstop()\n",
    "ours": "start(1)\nload()\nstop()\n",
    "theirs": "start()\nlock()\nload()\n",
}
ARGUMENTS = {
    "base": "run('cc', 'a.c')\n",
    "ours": "run('cc', '-I', 'x', 'a.c')\n",
    "theirs": "run('cc', '-I', 'y', 'a.c')\n",
}
DEFINITIONS = {
    "base": "def a(): ...\ndef b(): ...\n",
    "ours": "def a(): ...\ndef b(): ...\ndef c(): ...\n",
    "theirs": "def d(): ...\ndef a(): ...\n",
}


@pytest.mark.parametrize(
    ("versions", "result", "expected"),
    [
        (STATEMENTS, "start(1)\nlock()\nload()\n", set()),
        (STATEMENTS, "start(1)\nload()\n", {"their-code-lost"}),
        (STATEMENTS, "start()\nlock()\nload()\n", {"our-code-lost"}),
        (STATEMENTS, "start(1)\nlock()\nload()\nstop()\n", {"unexpected-code"}),
        (STATEMENTS, "start(1)\nlock()\nlock()\nload()\n", {"unexpected-code"}),
        (STATEMENTS, "start(1)\nload()\nlock()\n", {"their-order-changed"}),
        (ARGUMENTS, "run('cc', '-I', 'x', '-I', 'y', 'a.c')\n", set()),
        (ARGUMENTS, "run('cc', '-I', 'x', 'y', 'a.c')\n", {"our-code-lost"}),
        (ARGUMENTS, "run('cc', '-I', 'x', 'a.c', '-I', 'y')\n", {"our-code-lost"}),
        (ARGUMENTS, ARGUMENTS["ours"], {"their-code-lost"}),
        (DEFINITIONS, "def d(): ...\ndef a(): ...\ndef c(): ...\n", set()),
        (DEFINITIONS, "def a(): ...\ndef c(): ...\n", {"their-code-lost"}),
        (DEFINITIONS, "def d(): ...\ndef a(): ...\n", {"our-code-lost"}),
        (DEFINITIONS, "def d(): ...\n" + DEFINITIONS["ours"], {"unexpected-code"}),
    ],
)
def test_conservation_result_is_judged_by_counts_and_order(versions, result, expected):
    assert validate_result(**versions, result=result) == expected


def test_conservation_reformatted_target_is_accepted():
    assert not validate_result(
        base="f('a', b)\nx = 1\n",
        ours='f(\n    "a",\n    b,\n)\nx = 2\n',
        theirs="f('a', b, c)\nx = 1\n",
        result='f(\n    "a",\n    b,\n    c,\n)\nx = 2\n',
    )


def test_conservation_edit_moved_out_of_its_block_is_reported():
    assert validate_result(
        base="if a:\n    f()\nx = 1\n",
        ours="if a:\n    f()\nx = 2\n",
        theirs="if a:\n    f()\n    g()\nx = 1\n",
        result="if a:\n    f()\ng()\nx = 2\n",
    ) == {"nesting-changed"}


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [("a()\nflush()\nb()\n", {"duplicate-elsewhere"}), ("a()\nb()\nflush()\n", set())],
    ids=["other position", "same position"],
)
def test_conservation_shared_addition_needs_the_same_position(theirs, expected):
    ours = "a()\nb()\nflush()\n"
    codes = validate_result(base="a()\nb()\n", ours=ours, theirs=theirs, result=ours)
    assert codes - {"their-order-changed"} == expected


def test_conservation_docstring_below_another_field_is_reported():
    assert validate_result(
        base="a = 1\n",
        ours="a = 1\nb = 2\n'About b.'\n",
        theirs="a = 1\nc = 3\n",
        result="a = 1\nb = 2\nc = 3\n'About b.'\n",
    ) == {"docstring-detached"}


def test_conservation_move_undone_by_another_move_is_reported():
    assert "their-order-changed" in validate_result(
        base="a()\nb()\nc()\nd()\n",
        ours="c()\na()\nb()\nd()\n",
        theirs="a()\nd()\nb()\nc()\n",
        result="c()\na()\nd()\nb()\n",
    )


def test_conservation_docstring_that_upstream_detached_is_accepted():
    assert not validate_result(
        base="a = 1\n'Old.'\n",
        ours="a = 1\nb = 2\n'Old.'\n",
        theirs="a = 1\n'New.'\n",
        result="a = 1\nb = 2\n'New.'\n",
    )
