"""Assertions that hold for every merge of randomly mutated source."""

import re
from collections import Counter

from helpers.merge_cases import merge_texts
from patcher.merge import has_conflict_markers
from patcher.verify import is_verification_fault

_LAST_FUNCTION = "\n\ndef last():\n    pass\n"
_UPSTREAM_FUNCTION = "\n\ndef added_by_upstream():\n    pass\n"


def count_edit_tags(text):
    """Count the unique words that random mutations insert."""
    return Counter(re.findall(r"\b(?:ours|theirs)\d+x\b", text))


def assert_no_edit_is_lost(base, ours, theirs):
    """Assert that each edit is in the result once, or in a diagnostic. Return the status."""
    result = merge_texts(base, ours, theirs)
    expected_tags = count_edit_tags(ours) + count_edit_tags(theirs)
    actual_tags = count_edit_tags(result.text)
    if result.status == "conflict":
        assert result.diagnostics
        assert has_conflict_markers(result.text.encode())
    else:
        compile(result.text, "merged", "exec", dont_inherit=True)
        assert not actual_tags - expected_tags, "an edit is duplicated"
    for tag in expected_tags - actual_tags:
        assert result.status != "applied" and tag in result.messages, f"{tag} is lost"
    return result.status


def assert_distant_edit_preserves_bytes(base, changed):
    """Assert that a function appended by one side leaves the other side's text exact.

    Unlike an unchanged side, the appended function forces the merge to apply each edit.
    """
    appended, changed = base + _LAST_FUNCTION + _UPSTREAM_FUNCTION, changed + _LAST_FUNCTION
    for ours, theirs in [(appended, changed), (changed, appended)]:
        result = merge_texts(base + _LAST_FUNCTION, ours, theirs)
        conflicts = (
            diagnostic for diagnostic in result.diagnostics if diagnostic.status == "conflict"
        )
        if not any(map(is_verification_fault, conflicts)):
            assert result.text == changed + _UPSTREAM_FUNCTION
