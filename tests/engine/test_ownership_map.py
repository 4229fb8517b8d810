"""An owned span follows its text through later edits."""

import pytest

from patcher.ownership_map import OwnedSpan, OwnershipMap, RangeEdit


def shift_span(start, end, edits, **options):
    """Return the bounds that the span from `start` to `end` has after `edits`."""
    ownership = OwnershipMap().add_spans(OwnedSpan("owner", start, end, is_insertion=True))
    (span,) = ownership.apply_edits(*edits, **options).spans
    return span.start, span.end


@pytest.mark.parametrize(
    ("edits", "expected_bounds"),
    [
        pytest.param([RangeEdit(start=0, end=2, length=5)], (13, 23), id="before"),
        pytest.param([RangeEdit(start=10, end=10, length=5)], (15, 25), id="insertion at start"),
        pytest.param([RangeEdit(start=20, end=20, length=5)], (10, 20), id="insertion at end"),
        pytest.param([RangeEdit(start=12, end=14, length=0)], (10, 18), id="inside"),
        pytest.param([RangeEdit(start=8, end=12, length=1)], (8, 17), id="across start"),
        pytest.param([RangeEdit(start=18, end=25, length=9)], (10, 27), id="across end"),
        pytest.param(
            [RangeEdit(start=0, end=4, length=0), RangeEdit(start=15, end=15, length=2)],
            (6, 18),
            id="before and inside",
        ),
    ],
)
def test_apply_edits_shifts_or_grows_span(edits, expected_bounds):
    assert shift_span(10, 20, edits) == expected_bounds


def test_apply_edits_insertion_at_empty_span_shifts_it_only_on_request():
    edits = [RangeEdit(start=10, end=10, length=5)]
    assert shift_span(10, 10, edits) == (10, 10)
    assert shift_span(10, 10, edits, shift_empty_spans=True) == (15, 15)
