"""Helpers that run a three-way merge on texts and assert its result.

A side (`ours` or `theirs`) is either a complete text, or a dict of replacements to make in `base`.
"""

from typing import NamedTuple

from helpers.support import dedent_text, encode_content
from patcher.diagnostics import Diagnostic
from patcher.fs.views import InMemoryFiles
from patcher.merge import ConflictLabels, merge_three_way

LABELS = ConflictLabels("ours", "base", "theirs")
FILE_NAME = "file.py"


class TextMergeResult(NamedTuple):
    text: str
    status: str
    diagnostics: list[Diagnostic]

    @property
    def messages(self):
        return "\n".join(diagnostic.message for diagnostic in self.diagnostics)


def merge_texts(base, ours, theirs):
    """Merge three exact texts as versions of one Python file."""
    base_files, our_files = (InMemoryFiles({FILE_NAME: text.encode()}) for text in (base, ours))
    result = merge_three_way(base_files, {FILE_NAME: theirs.encode()}, our_files, LABELS)
    (file,) = result.files
    text = result.edits.get(FILE_NAME, ours.encode()).decode()
    return TextMergeResult(text, file.status, file.diagnostics)


def merge_sides(*, base, ours, theirs):
    """Dedent `base`, build the two sides from it, and merge them."""
    base_text = dedent_text(base)
    return merge_texts(base_text, _build_side(base_text, ours), _build_side(base_text, theirs))


def apply_replacements(text, replacements):
    """Return `text` with each key of `replacements`, which must occur once, replaced."""
    for old, new in replacements.items():
        assert text.count(old) == 1, f"expected 1 occurrence of {old!r}, found {text.count(old)}"
        text = text.replace(old, new)
    return text


def assert_has_diagnostic(diagnostics, code, arguments=None):
    """Assert that one of `diagnostics` has `code` and at least these `arguments`."""
    assert any(
        diagnostic.code == code and (arguments or {}).items() <= diagnostic.arguments.items()
        for diagnostic in diagnostics
    ), [(diagnostic.code.name, diagnostic.arguments) for diagnostic in diagnostics]


def assert_merges_to(*, base, ours, theirs, expected, status="applied", code=None, arguments=None):
    """Assert the merged text and status, and a diagnostic with `code` if one is given."""
    result = merge_sides(base=base, ours=ours, theirs=theirs)
    assert result.text == dedent_text(expected), result.messages
    assert result.status == status, result.messages
    if code:
        assert_has_diagnostic(result.diagnostics, code, arguments)


def assert_conflicts(*, base, ours, theirs, code, arguments=None):
    """Assert a conflict with markers and a diagnostic with `code`. Return the marked text."""
    result = merge_sides(base=base, ours=ours, theirs=theirs)
    assert result.status == "conflict", result.text
    assert_has_diagnostic(result.diagnostics, code, arguments)
    assert "<<<<<<< ours\n" in result.text
    return result.text


def merge_package(*, base, ours, theirs):
    """Merge versions of the package `pkg`. Return the file results and the new texts, by path.

    Each side maps the paths that it changes to their version, or to None to delete the file.
    """
    base_texts = {"pkg/__init__.py": "", **{path: dedent_text(text) for path, text in base.items()}}

    def build_edits(side):
        return {
            path: None
            if version is None
            else encode_content(_build_side(base_texts.get(path), version))
            for path, version in side.items()
        }

    base_contents = {path: text.encode() for path, text in base_texts.items()}
    our_contents = {
        path: content
        for path, content in (base_contents | build_edits(ours)).items()
        if content is not None
    }
    result = merge_three_way(
        InMemoryFiles(base_contents), build_edits(theirs), InMemoryFiles(our_contents), LABELS
    )
    texts = {path: content and content.decode() for path, content in result.edits.items()}
    return {file.path: file for file in result.files}, texts


def _build_side(base_text, side):
    return apply_replacements(base_text, side) if isinstance(side, dict) else dedent_text(side)
