"""Assert the invariants of the merge on the files of a real release, with random edits."""

import warnings
from random import Random

from helpers.merge_cases import merge_texts
from helpers.merge_invariants import assert_distant_edit_preserves_bytes, assert_no_edit_is_lost
from helpers.source_mutations import mutate_source

MUTATIONS_PER_SIDE = 2


def list_python_files(release):
    """Return the paths of the non-empty Python files in `release`."""
    return sorted(
        path for path in release.list_paths() if path.endswith(".py") and release.read(path)
    )


def check_merges(release, path):
    """Merge the file `path` with itself and with random edits, and assert the invariants.

    Return the status of the merge in which both sides are edited.
    """
    text = release.read(path).decode()
    assert merge_texts(text, text, text).text == text
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(text, path, "exec", dont_inherit=True)
        except SyntaxError:
            return "invalid syntax on this Python"
        base = text if text.endswith("\n") else text + "\n"
        random = Random(path)
        ours = mutate_source(base, random, "ours", MUTATIONS_PER_SIDE)
        theirs = mutate_source(base, random, "theirs", MUTATIONS_PER_SIDE)
        assert merge_texts(base, base, theirs).text == theirs
        assert_distant_edit_preserves_bytes(base, theirs)
        return assert_no_edit_is_lost(base, ours, theirs)
